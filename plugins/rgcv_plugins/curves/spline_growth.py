"""When a spline's basis limits its fit, and how large the next one should be."""

import math

import numpy as np

from rgcv_framework.contracts.arrays import Array

from .spline_space import SplineSpace

#: With this many knots for each degree of freedom, fits across the whole interval for h are as if exact.
KNOTS_PER_EDF = 4
#: To repay its own noise, a component must put at least this much power, in noise variances, in each cell.
WORTHWHILE_POWER = 0.2
#: Residuals this small beside y's range are those of data without noise, which no basis would satisfy.
NOISELESS = 1e-7
PROBE_PURPOSE = 0xBA515


def knots_wanted(space: SplineSpace, edf: float, y: Array, residuals: Array) -> int:
    """How many knots the data call for; `residuals` are those that no h on this basis removes."""
    knots = len(space.basis.knots)
    variance = float(space.weighted(residuals) @ residuals) / max(space.count - knots, 1)
    weight = 1.0 if space.weights is None else space.weights.sum() / space.count
    if math.sqrt(variance / weight) <= NOISELESS * np.ptp(y):
        return knots
    wanted = math.ceil(KNOTS_PER_EDF * edf)
    if wanted > knots:
        wanted = max(2 * wanted, 3 * knots if edf > 0.7 * knots else 0)
    return max(wanted, _hidden_cells(space, residuals / math.sqrt(variance)))


def _hidden_cells(space: SplineSpace, residuals: Array) -> int:
    """The number of cells at which the residuals show most structure worth fitting; 0 if they show none."""
    intervals = len(space.basis.knots) - 1
    splits = 2 ** max(int(math.log2(len(space.values) / intervals / 1.5)), 1)
    starts, widths = space.basis.knots[:-1], np.diff(space.basis.knots)
    within = space.x - starts.take(space.intervals)
    within *= (splits / widths).take(space.intervals)
    # The offset keeps equally spaced samples off the cells' borders, where rounding would place them.
    cells = np.clip(within + 1e-6, 0, splits - 1, out=within).astype(np.intp) + splits * space.intervals

    def sums(values: Array | None) -> Array:
        return np.bincount(cells, values, intervals * splits)

    weights, totals = sums(space.weights), sums(space.weighted(residuals))
    noise, probe_totals = space.design.noise, None
    if not noise.independent:
        probe = noise.draw(space.design.generator(PROBE_PURPOSE)).ravel() / noise.sigma
        probe_totals = sums(probe if space.weights is None else probe * np.sqrt(space.weights))
    best, most = 0, 0.0
    while len(totals) > intervals:
        held = weights > 0
        count = int(np.count_nonzero(held))
        level = 1.0 if probe_totals is None else float(np.mean(probe_totals[held] ** 2 / weights[held]))
        power = float(np.sum(totals[held] ** 2 / weights[held])) / level
        expected = count - 0.7 * intervals
        if (excess := power - expected - WORTHWHILE_POWER * count - 4 * math.sqrt(2 * count)) > most:
            best, most = count, excess
        weights, totals = weights[::2] + weights[1::2], totals[::2] + totals[1::2]
        if probe_totals is not None:
            probe_totals = probe_totals[::2] + probe_totals[1::2]
    return best
