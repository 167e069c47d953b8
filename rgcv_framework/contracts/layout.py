"""Where the samples are."""

import math
from dataclasses import dataclass

import numpy as np

from .arrays import Array, Mask


@dataclass(frozen=True, kw_only=True, eq=False)
class Layout:
    """Where the samples are, and how much each counts.

    Attributes:
        shape: The shape of y.
        x: Finite positions, `(n,)` or `(n, d)`, in the caller's row order; None on a grid.
        weights: Precisions shaped like y, zero where y is missing; None if all are 1.
        mask: True where y is observed and has a positive weight; None if that is everywhere.
        channel_axis: A non-negative axis of colours or channels, which is not smoothed along.
        threads: How many threads one computation may use.
        seed: The user's `rng`; draw from `generator`.
    """

    shape: tuple[int, ...]
    x: Array | None = None
    weights: Array | None = None
    mask: Mask | None = None
    channel_axis: int | None = None
    threads: int = 1
    seed: int = 0

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def axes(self) -> tuple[int, ...]:
        """The axes to smooth along: all but the channel axis and those of length 1."""
        return tuple(i for i, length in enumerate(self.shape) if i != self.channel_axis and length > 1)

    @property
    def is_image(self) -> bool:
        """Whether this is a grid of two or more dimensions."""
        return self.x is None and len(self.axes) >= 2

    def generator(self, purpose: int = 0) -> np.random.Generator:
        """Random numbers that follow the user's `rng`, and are the same at every call with this `purpose`.

        Give probes a purpose other than 0, whose numbers may be those that the user simulated noise with.
        """
        return np.random.default_rng([purpose, self.seed])

    def order(self, y: Array | None = None) -> Array:
        """The rows sorted by x, and where that ties, by y and by weight: the same however the caller had them."""
        assert self.x is not None
        columns = self.x.reshape(len(self.x), -1).T
        order = np.argsort(columns[0])
        if np.diff(columns[0, order]).all():
            return order
        return np.lexsort((*(key for key in (self.weights, y) if key is not None), *columns[::-1]))
