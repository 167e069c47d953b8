"""A bare function as a family."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..contracts.arrays import Array, H
from ..contracts.design import Design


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
        # Copies, because the function may work in place or hand out a buffer that it reuses.
        return np.array(self.function(v.copy(), h))
