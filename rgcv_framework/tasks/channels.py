"""Whether an image's channels are the colours of one photograph, or stains that must not leak into each other."""

from typing import Any

import numpy as np
from scipy import ndimage

from ..contracts.arrays import Array
from ..contracts.errors import InputError
from ..contracts.layout import Layout

CHOICES = ("auto", "separate", "joint")
#: The middle of a larger image is read, up to this side.
SIDE = 768
#: A photograph's colours show the same outlines, and a camera's share their finest grain too.
ALIKE = 0.6
#: In fluorescence, half of the pixels lie within this share of the range from the darkest.
DARK_FIELD = 0.15


def are_joint(y: Array, layout: Layout, channels: Any) -> bool:
    if not (isinstance(channels, str) and channels in CHOICES):
        raise InputError(f"channels must be 'auto', 'separate' or 'joint', not {channels!r}")
    if channels != "auto" or layout.channel_axis is None or not layout.is_image:
        return channels != "separate"
    return layout.shape[layout.channel_axis] == 3 and _is_photograph(y, layout)


def _is_photograph(y: Array, layout: Layout) -> bool:
    sides = dict.fromkeys(sorted(layout.axes, key=lambda axis: layout.shape[axis])[-2:], SIDE)
    halves = (
        length if axis == layout.channel_axis else sides.get(axis, 1) / 2
        for axis, length in enumerate(layout.shape)
    )
    middle = tuple(
        slice(max(int(n / 2 - half), 0), int(n / 2 + half + 0.5))
        for n, half in zip(layout.shape, halves, strict=True)
    )
    planes = np.moveaxis(y[middle], (layout.channel_axis or 0, *sides), (0, -2, -1))
    planes = planes.reshape(3, -1, *planes.shape[-2:])[:, 0]
    if _least_correlation(np.sign(np.diff(np.diff(planes, axis=1), axis=2))) > ALIKE / 2:
        return True
    blurred = ndimage.gaussian_filter(planes, (0, 1.5, 1.5))
    darkest, median, brightest = np.quantile(blurred, [0.01, 0.5, 0.999], axis=(1, 2))
    if np.all(median - darkest < DARK_FIELD * (brightest - darkest)):
        return False
    return _least_correlation(blurred - ndimage.uniform_filter(blurred, (1, 13, 13))) > ALIKE


def _least_correlation(planes: Array) -> float:
    flat = planes.reshape(3, -1) / (np.abs(planes).max() or 1.0)
    products = flat @ flat.T
    return float(np.min(products / (np.sqrt(np.outer(np.diag(products), np.diag(products))) + 1e-300)))
