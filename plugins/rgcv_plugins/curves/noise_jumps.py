"""Jumps in the signal, which GCV would count as noise."""

from dataclasses import replace

import numpy as np

from .series import Series

#: A jump is this many times the noise's standard step, and the typical one among its neighbours.
JUMP = 5.0
NEIGHBOURS = np.r_[-6:0, 1:7]
#: A step across a gap this many times the usual may be a mere slope.
WIDE_GAP = 3.0
#: Jumps mislead GCV once their squares add up to this share of the noise's.
MISLEADING = 0.1


def without_jumps(series: Series, variance: float) -> Series | None:
    """The series with its jumps closed; None if it has none that matter beside noise of this variance."""
    steps, gaps = np.diff(series.y), np.diff(series.x)
    at = np.flatnonzero(np.abs(steps) > JUMP * np.sqrt(2 * variance))
    # At an end, a jump cannot be told from an outlier.
    at = at[(at > 1) & (at < len(steps) - 2)]
    around = np.abs(at[:, None] + NEIGHBOURS)
    around = np.where(around < len(steps), around, 2 * len(steps) - 2 - around)
    sizes = np.abs(steps[at]) * np.sqrt(2) / np.hypot(1 / series.roots[at], 1 / series.roots[at + 1])
    lone = steps[at] ** 2 > JUMP**2 * np.mean(steps[around] ** 2, axis=1)
    real = (
        lone & (gaps[at] < WIDE_GAP * np.mean(gaps[around], axis=1)) & (sizes > JUMP * np.sqrt(2 * variance))
    )
    if np.sum(sizes[real] ** 2) <= MISLEADING * len(series) * variance:
        return None
    rises = np.zeros(len(series))
    rises[at[real] + 1] = steps[at[real]] - np.mean(steps[around[real]], axis=1)
    return replace(series, y=series.y - np.cumsum(rises))
