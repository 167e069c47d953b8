"""Hot and dead pixels."""

import math

import numpy as np

from rgcv_framework.contracts.arrays import Array

from .survey import Survey
from .tiles import plane_axes

#: A lone pixel stands out of its neighbours by this many times its noise, and by this many times their own range.
NOISE_MULTIPLE, RANGE_MULTIPLE = 8.0, 4.0
#: Samples scanned at a time, which stay in the cache.
CHUNK = 1 << 15


def lone_pixels(survey: Survey, unread: float) -> tuple[tuple[Array, ...], Array]:
    """The indices of those that neither noise nor the finest detail explains, and how far each stands out.

    The noise is `unread` times the independent reading's.
    """
    y, layout = survey.y, survey.layout
    down, across = plane_axes(layout)
    limit = NOISE_MULTIPLE * unread * min(level.sigma for level in survey.levels)
    flat, stride, turns = y.ravel(), math.prod(y.shape[across + 1 :]), [np.empty(0, np.intp)]
    for start in range(0, len(flat) - 2 * stride, CHUNK):
        part = flat[start : start + CHUNK + 2 * stride]
        steps = part[stride:] - part[:-stride]
        if steps.max() > limit:
            rows = np.flatnonzero(np.abs(steps[:-stride]) > limit)
            turns.append(start + stride + rows[np.sign(steps[rows]) * steps[rows + stride] < -limit])
    at = np.array(np.unravel_index(np.concatenate(turns), y.shape))
    at = at[:, (at[across] > 0) & (at[across] < y.shape[across] - 1)]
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
    lone &= heights > NOISE_MULTIPLE * unread * noise
    return tuple(at[:, lone]), heights[lone]
