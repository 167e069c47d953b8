"""Hot and dead pixels."""

import numpy as np

from rgcv_framework.contracts.arrays import Array

from .survey import Survey
from .tiles import plane_axes

#: A lone pixel stands out of its neighbours by this many times its noise, and by this many times their own range.
NOISE_MULTIPLE, RANGE_MULTIPLE = 8.0, 4.0


def lone_pixels(survey: Survey) -> tuple[tuple[Array, ...], Array]:
    """The indices of those that neither noise nor the finest detail explains, and how far each stands out."""
    y, layout = survey.y, survey.layout
    down, across = plane_axes(layout)
    limit = NOISE_MULTIPLE * min(level.sigma for level in survey.levels)
    steps = np.moveaxis(np.diff(y, axis=across), across, 0)
    rises, falls = steps > limit, steps < -limit
    turns = np.moveaxis((rises[:-1] & falls[1:]) | (falls[:-1] & rises[1:]), 0, across)
    at = np.array(np.unravel_index(np.flatnonzero(turns), turns.shape))
    at[across] += 1
    around = np.repeat(at[:, None], 8, axis=1)
    around[[down, across]] += np.delete(np.indices((3, 3)).reshape(2, -1, 1) - 1, 4, axis=1)
    last = y.shape[down] - 1
    around[down] = last - np.abs(last - np.abs(around[down]))
    own, low, high = y[*at], y[*around].min(axis=0), y[*around].max(axis=0)
    heights = np.maximum(own - high, low - own)
    lone = heights > RANGE_MULTIPLE * (high - low)
    if layout.mask is not None:
        lone &= layout.mask[*at] & layout.mask[*around].all(axis=0)
    noise = np.full(len(own), np.inf)
    for index, channel in survey.noisy.items():
        rows = lone if layout.channel_axis is None else lone & (at[layout.channel_axis] == index)
        # One photon among none is noise, so the level is that halfway up.
        brightness = ((own + high)[rows] / 2 - channel.tiles.origin) / channel.tiles.unit
        noise[rows] = channel.tiles.unit * np.sqrt(channel.level.law.variance(brightness))
    lone &= heights > NOISE_MULTIPLE * noise
    return tuple(at[:, lone]), heights[lone]
