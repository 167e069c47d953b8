"""Everything about the data except their values."""

from dataclasses import dataclass

import numpy as np

from .layout import Layout
from .noise import Noise

__all__ = ["Design", "Layout"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Design(Layout):
    """What a family is told: the layout and the fitted noise, never y.

    Attributes:
        noise: Its `sigma` is always positive, but only a rough scale unless `noise.known`.
        seed: The user's `rng`; draw from `generator`.
    """

    noise: Noise
    seed: int = 0

    def generator(self, purpose: int = 0) -> np.random.Generator:
        """Random numbers that follow the user's `rng`, and are the same at every call with this `purpose`.

        Give probes a purpose other than 0, whose numbers may be those that the user simulated noise with.
        """
        return np.random.default_rng([purpose, self.seed])
