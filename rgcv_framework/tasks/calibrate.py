"""The noise of an instrument, from repeated exposures."""

from typing import Any

import numpy as np

from .. import registry
from ..contracts.errors import InputError
from ..contracts.layout import Layout
from ..contracts.noise import Noise
from . import inputs


def calibrate(frames: Any, channel_axis: int | None = None) -> Noise:
    """Measure the noise from two or more exposures of one scene. Pass the result as `noise=`.

    The brightness may drift between them. Up to eight frames are read, from the middle of a longer series.
    Whatever repeats in every frame, such as a sensor's fixed pattern, counts as picture.

    Args:
        frames: The exposures along the first axis; each an image or a stack. NaN marks a missing pixel.
        channel_axis: The axis of `frames` that holds colours or channels, if there is one.
    """
    data = inputs.observations(frames, None)
    axis = inputs.channel_axis(channel_axis, data.y.ndim)
    if data.y.ndim - (axis is not None) < 3 or len(data.y) < 2 or axis == 0:
        raise InputError(
            f"frames must hold two or more images along its first axis, but has shape {data.y.shape}"
        )
    mask = None if data.mask is None else np.logical_and.reduce(data.mask)
    layout = Layout(
        shape=data.y.shape[1:],
        mask=mask,
        weights=None if mask is None else mask.astype(float),
        channel_axis=None if axis is None else axis - 1,
    )
    model: Any = registry.noise("auto")
    noise: Noise = model.calibrate(data.y, layout)
    return noise
