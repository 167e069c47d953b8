"""Whether the residuals are equally loud everywhere, where one unknown level was assumed."""

from typing import NamedTuple

import numpy as np
from scipy import spatial, special

from ...contracts.arrays import Array
from ..problem import Problem
from .arrangements import sampled_rows, standardised

BANDS, FEWEST_IN_A_BAND = 5, 10
FALSE_ALARM = 0.005
#: Levels that differ by less than this factor cost little.
LEVEL_RATIO = 1.6
#: The very nearest point is left out, because the fit ties its residual to one's own.
NEIGHBOURS = range(3, 9)


class Unevenness(NamedTuple):
    """Where the residuals are louder.

    Attributes:
        ratio: The loudest band's level over the quietest's.
        along: A column of x; or "fit"; or "place", for loud patches of a surface.
        inflation: The residuals' power over that outside the loudest band.
    """

    ratio: float
    along: int | str
    inflation: float


def find_unevenness(problem: Problem, fit: Array) -> tuple[Unevenness, ...]:
    """Levene's contrast of the loudest fifth against the rest, in each order of the samples; patches first."""
    design = problem.design
    if design.noise.known or not design.noise.is_white or problem.focus is not None or problem.unweighted:
        return ()
    rows = sampled_rows(problem)
    sizes = np.abs(standardised(problem, fit, design.noise.sigma**2, lambda v: v.ravel()[rows]))
    if len(rows) < BANDS * FEWEST_IN_A_BAND or not sizes.any():
        return ()
    orders: dict[int | str, Array] = {"fit": fit.ravel()[rows]}
    if design.x is not None:
        x = design.x.reshape(design.size, -1)[rows]
        orders.update(enumerate(x.T))
    found = [_contrast(sizes, values, name, BANDS * len(orders)) for name, values in orders.items()]
    if design.x is not None and design.x.ndim > 1 and not problem.capabilities.additive:
        around = sizes[spatial.KDTree(x).query(x, k=NEIGHBOURS)[1]].mean(axis=1)
        found.append(_contrast(sizes, around, "place", 1))
    return tuple(sorted(filter(None, found), key=lambda each: (each.along != "place", -each.ratio)))


def _contrast(sizes: Array, values: Array, along: int | str, tests: int) -> Unevenness | None:
    """With one test, only the last band is suspected."""
    bands = np.searchsorted(np.sort(values)[np.arange(1, BANDS) * len(values) // BANDS], values)
    counts = np.bincount(bands)
    held = np.flatnonzero(counts >= FEWEST_IN_A_BAND)
    means = np.bincount(bands, sizes)[held] / counts[held]
    loud = bands == held[-1 if tests == 1 else np.argmax(means)]
    if len(held) < 2 or not means.min() > 0:
        return None
    score = (sizes[loud].mean() - sizes[~loud].mean()) * np.sqrt(loud.var() * len(sizes)) / sizes.std()
    ratio = float(sizes[loud].mean() / means.min())
    if special.ndtr(-score) > FALSE_ALARM / tests or ratio < LEVEL_RATIO:
        return None
    return Unevenness(ratio, along, float(np.mean(sizes**2) / np.mean(sizes[~loud] ** 2)))
