"""When a spline's basis limits its fit, and how large the next one should be."""

import math

import numpy as np

from rgcv_framework import Residuals
from rgcv_framework.contracts.arrays import Array, chunks

from .spline_solvers import SplineSmoother
from .spline_space import SplineSpace

#: With this many knots for each degree of freedom, fits across the whole interval for h are as if exact.
KNOTS_PER_EDF = 4


def next_knots(spline: SplineSmoother, y: Array, h: float, most: int) -> int:
    """How many knots the next basis should have; 0 if this one will do, or can grow no further."""
    space = spline.space
    if space.complete or space.asked >= most:
        return 0
    wanted = knots_wanted(space, spline.trace(h), y, (y - spline.apply(y, spline.bounds[0])).ravel())
    return 0 if wanted <= len(space.basis.knots) else min(max(wanted, 2 * space.asked), most)


def is_cramped(spline: SplineSmoother, h: float, most: int) -> bool:
    """Whether a basis that can grow no further limits the fit."""
    space = spline.space
    return not space.complete and most <= space.asked < KNOTS_PER_EDF * spline.trace(h)


def knots_wanted(space: SplineSpace, edf: float, y: Array, residuals: Array) -> int:
    """How many knots the data call for; `residuals` are those that no h on this basis removes."""
    knots = len(space.basis.knots)
    left = Residuals(space.design, y, residuals, knots)
    if left.noiseless:
        return knots
    wanted = math.ceil(KNOTS_PER_EDF * edf)
    if wanted > knots:
        wanted = max(2 * wanted, 3 * knots if edf > 0.7 * knots else 0)
    return max(wanted, left.hidden_cells(*_cells(space), knots - 1))


def _cells(space: SplineSpace) -> tuple[Array, int]:
    """Each sample's part of its knot interval, and how many parts there are."""
    intervals = len(space.basis.knots) - 1
    splits = 2 ** max(int(math.log2(len(space.values) / intervals / 1.5)), 1)
    starts, scales = space.basis.knots[:-1], splits / np.diff(space.basis.knots)
    cells = np.empty(len(space.x), np.intp)
    for part in chunks(len(cells)):
        own = space.intervals[part].astype(np.intp)
        within = (space.scaled(space.x[part]) - starts.take(own)) * scales.take(own)
        # The offset keeps equally spaced samples off the cells' borders, where rounding would place them.
        cells[part] = np.clip(within + 1e-6, 0, splits - 1).astype(np.intp) + splits * own
    return cells, intervals * splits
