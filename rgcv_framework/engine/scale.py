"""Between the h that a smoother takes and the amount of smoothing, which is what the engine searches."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..contracts.arrays import Array
from ..contracts.errors import InputError


@dataclass(frozen=True)
class Scale:
    """An amount is positive, and a larger one smooths more. For most smoothers it is h itself.

    Attributes:
        integers: The only values that h takes, in rising order; None if it takes any.
        falling: Whether a smaller h smooths more, as a tree's depth does.
    """

    integers: range | None = None
    falling: bool = False

    @property
    def is_plain(self) -> bool:
        return self.integers is None and not self.falling

    @property
    def _offset(self) -> int:
        return int(self.integers is not None and self.integers[0] == 0)

    def amount(self, h: Any) -> Array:
        shifted = np.asarray(h, dtype=float) + self._offset
        with np.errstate(divide="ignore"):
            return np.asarray(1 / shifted if self.falling else shifted)

    def bounds(self, bounds: Any) -> Array:
        """Bounds on h, as bounds on the amount."""
        return np.sort(self.amount((bounds[0], bounds[-1]) if isinstance(bounds, range) else bounds))

    def h(self, amounts: Any) -> Array:
        """The nearest h that the smoother takes; an array of integers if it takes only those."""
        h = np.asarray(amounts, dtype=float)
        if self.falling:
            # Rounded, so that a bound or a given h comes back exactly.
            with np.errstate(divide="ignore"):
                h = np.reshape([float(f"{value:.15g}") for value in 1 / h.ravel()], h.shape)
        if (integers := self.integers) is None:
            return h
        places = np.clip(np.rint((h - self._offset - integers.start) / integers.step), 0, len(integers) - 1)
        return np.asarray(integers.start + integers.step * places.astype(np.int64))

    def snapped(self, log_amounts: Array) -> Array:
        """Each moved to the nearest that stands for one of the integers."""
        return log_amounts if self.integers is None else np.log(self.amount(self.h(np.exp(log_amounts))))

    def check(self, h: Array) -> None:
        if self.integers is not None and not np.array_equal(self.h(self.amount(h)), h):
            raise InputError(f"h takes only the integers of {self.integers}, not {h.flat[0]:g}")
