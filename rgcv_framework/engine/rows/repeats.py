"""Values that repeat without being new measurements: copied rows, held values and coarse rounding.

Rows come in order of x, and where that ties, of y.
"""

import numpy as np
from scipy import special

from ...contracts.arrays import Array, Mask

FALSE_ALARM = 1e-4
#: Chance rates of equal values are rough, so repeats must be this many times as common.
MARGIN = 2.0
#: Fewer flat stretches than this are a step function, and under this share of the rows they do no harm.
FEWEST_HOLDS, LEAST_HELD_SHARE = 12, 0.02
#: In steps of the rounding. With more scatter than this, rounding errors no longer follow the signal.
DITHERED = 0.4


def copies(tied: Mask, y: Array) -> Mask:
    """The rows that repeat the one before in x and y, if chance cannot explain them. `tied` says so of x alone."""
    steps = np.diff(y)
    equal = tied & (steps == 0)
    if not equal.any() or tied.all():
        return np.zeros(len(y), dtype=bool)
    # Tied rows are sorted by y, so the more of them share an x, the smaller their steps and the likelier a repeat.
    apart = steps[tied & ~equal]
    chance = max(np.mean(steps[~tied] == 0), _chance_of_equal(y, apart if len(apart) else steps))
    return np.append(False, equal & _is_too_often(int(equal.sum()), int(tied.sum()), chance))


def held(tied: Mask, y: Array) -> Mask:
    """The rows that hold the value before them, as a logger does between readings."""
    steps = np.diff(y)
    equal = steps == 0
    if np.sum(equal & ~tied) < max(FEWEST_HOLDS, LEAST_HELD_SHARE * len(y)):
        return np.zeros(len(y), dtype=bool)
    readings = y[np.append(True, ~equal)]
    # Zeros and clipped values repeat of their own accord.
    equal &= ~np.isin(y[1:], (0, y.min(), y.max()))
    if len(np.unique(y[1:][equal])) < FEWEST_HOLDS:
        return np.zeros(len(y), dtype=bool)
    chance = max(np.mean(readings[2:] == readings[:-2]), _chance_of_equal(y, steps))
    return np.append(False, equal & _is_too_often(int(np.sum(equal & ~tied)), int(np.sum(~tied)), chance))


def coarse_step(y: Array, residuals: Array) -> float | None:
    """The step that y is rounded to, if the noise is too faint to make the rounding errors independent."""
    if np.mean(y[1:] == y[:-1]) < 0.5:
        return None
    gaps = np.diff(np.unique(y))
    if len(gaps) < 2 or not np.allclose(gaps, step := float(gaps.min()), rtol=1e-3, atol=0):
        return None
    return step if np.abs(residuals).max() < 1.1 * step and residuals.std() < DITHERED * step else None


def _chance_of_equal(y: Array, steps: Array) -> float:
    """For two values that are typically these steps apart, at y's resolution."""
    sizes = np.abs(steps[steps != 0])
    return float(np.diff(np.unique(y)).min() / np.median(sizes) / 2) if len(sizes) else 1.0


def _is_too_often(count: int, pairs: int, chance: float) -> bool:
    return bool(special.bdtrc(count - 1, pairs, min(MARGIN * chance, 1.0)) < FALSE_ALARM)
