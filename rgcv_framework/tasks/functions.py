"""A bare function as a family."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..contracts.arrays import Array, H
from ..contracts.design import Design
from ..contracts.errors import InputError


@dataclass(frozen=True)
class FunctionFamily:
    """Any `f(v, h)`; it is its own smoother."""

    function: Callable[[Array, H], Any]
    bounds: Array | range = field(repr=False)
    any_shape = True

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", "function")

    def bind(self, design: Design) -> "FunctionFamily":
        return self

    def apply(self, v: Array, h: H) -> Array:
        try:
            # Copies, because the function may work in place or hand out a buffer that it reuses.
            return np.array(self.function(v.copy(), h))
        except Exception as error:
            if isinstance(h, float) and self._takes_only_integers(v):
                low, high = math.ceil(np.min(self.bounds)), math.floor(np.max(self.bounds))
                raise InputError(
                    f"the smoother {self.name!r} takes only an integer h; pass bounds=range({low}, {high + 1}), "
                    "with a step of 2 from an odd start if h must be odd"
                ) from error
            raise

    def _takes_only_integers(self, v: Array) -> bool:
        """Whether one value fails as a float and serves as an int. It is odd, as many windows must be."""

        def serves(h: float) -> bool:
            try:
                self.function(v.copy(), h)
            except Exception:
                return False
            return True

        odd = int(np.sqrt(np.min(self.bounds) * np.max(self.bounds))) | 1
        return serves(odd) and not serves(float(odd))
