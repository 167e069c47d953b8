"""Choosing a type that holds a fit, and saying what one that does not has cost."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...contracts.arrays import Array
from .picture import Picture

#: How much storing a fit may add to its squared error, and how far it may move its total.
MAX_ADDED_ERROR, MAX_TOTAL_SHIFT = 0.10, 0.005
#: Relative to the values, differences below this are those of floating-point arithmetic.
_ARITHMETIC = 1e-10


class Loss(NamedTuple):
    """Both as shares, in the frame or channel that suffers most."""

    added_error: float
    total_shift: float

    @property
    def matters(self) -> bool:
        return self.added_error > MAX_ADDED_ERROR or abs(self.total_shift) > MAX_TOTAL_SHIFT

    def __str__(self) -> str:
        added = f"{self.added_error:.0%}" if self.added_error < 100 else "over 10000%"
        return f"{added} on the fit's squared error and {self.total_shift:+.1%} on its total"


@dataclass(frozen=True)
class Fit:
    """New values for a picture.

    Attributes:
        values: Laid out as `Picture.values()`, with NaN where the picture is to stay missing.
        errors: Each frame's mean squared error; of length 1 along the axes within a frame.
        channel_axis: The axis of channels that each have a total of their own, unlike a photograph's colours.
    """

    values: Array
    errors: Array
    channel_axis: int | None = None

    def loss(self, picture: Picture) -> Loss:
        """What the values have lost in becoming this picture's."""
        present = ~np.isnan(self.values)
        fit, stored = (np.where(present, values, 0.0) for values in (self.values, picture.values()))
        frame = tuple(axis for axis, length in enumerate(self.errors.shape) if length == 1)
        change, negligible = stored - fit, _ARITHMETIC * np.abs(fit).max() or math.ulp(1.0)
        counts = np.maximum(present.sum(frame, keepdims=True), 1)
        added = (
            np.square(change).sum(frame, keepdims=True) / counts / np.maximum(self.errors, 10 * negligible**2)
        )
        plane = tuple(axis for axis in frame if axis != self.channel_axis)
        # Signed values may well sum to nothing, so their sizes set the scale.
        totals = np.abs((np.abs(fit) if stored.min() < 0 else fit).sum(plane))
        shifts = np.ravel(change.sum(plane) / np.maximum(totals, negligible * fit.size / MAX_TOTAL_SHIFT))
        return Loss(float(added.max()), float(shifts[np.argmax(np.abs(shifts))]))


def in_floats(source: Picture, fit: Fit) -> Picture:
    """The fit in float32, or in float64 where large integers need that."""
    single = source.as_type(np.float32).with_values(fit.values)
    if source.samples.itemsize > 2 and fit.loss(single).matters:
        return source.as_type(np.float64).with_values(fit.values)
    return single


def type_name(picture: Picture) -> str:
    dtype = picture.samples.dtype
    return dtype.name if picture.bits == 8 * dtype.itemsize else f"{picture.bits}-bit integers"
