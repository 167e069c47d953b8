"""Plausible truths from a Bayesian model of a factorised problem's coefficients.

The i-th mode, which the h `s_i` halves, has a power in the unknown in proportion to `s_i^m / i^p`. The power
m is the source condition of regularisation theory. The power p serves a blur, whose leading `s_i` are all alike.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial import distance

from ...contracts.arrays import Array
from ..outcome import SolutionLosses
from ..problem import Problem
from ..streams import Stream

DRAWS, STEPS = 400, 120
#: At these early steps the likelier half of the chains replaces the other, so that none stays on a plateau.
CULLS = (8, 16, 24, 32, 40)
#: The flat prior of the log of the first signal-to-noise ratio, of m and of p.
LOWEST, HIGHEST = np.array([-5.0, 0.0, 0.0]), np.array([70.0, 1.0, 3.0])
#: Modes whose ranks and whose `s_i` lie this close, in logs, share a term of the likelihood.
GROUP_WIDTH = 0.25
#: In log h.
NODE_STEP = 0.2


def posterior_losses(problem: Problem, log_bounds: Array) -> SolutionLosses:
    """The solution's error at every h, for each draw of the truth."""
    spectral, solution_modes = problem.capabilities.spectral, problem.capabilities.solution_modes
    assert spectral and solution_modes
    (unknowns, halving), coefficients = solution_modes(), spectral.analyze(problem.y)
    rng = problem.streams.generator(Stream.SOLUTION)
    kept, variances = _shrinkage(problem, coefficients, halving, 1 / np.sum(unknowns**2, axis=0), rng)
    # A mode's sign is arbitrary, so the draws follow that of its coefficient.
    errors = np.sqrt(kept * variances) * rng.standard_normal(kept.shape) * np.copysign(1, coefficients)
    nodes = np.linspace(log_bounds[0], log_bounds[1], int(np.ptp(log_bounds) / NODE_STEP) + 5)
    solutions = (coefficients / (1 + np.exp(nodes)[:, None] / halving)) @ unknowns.T
    losses = distance.cdist((kept * coefficients + errors) @ unknowns.T, solutions, "sqeuclidean")
    return SolutionLosses.of(nodes, losses)


def _shrinkage(
    problem: Problem, coefficients: Array, halving: Array, passed: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """For each draw, the share of each coefficient that is signal, and the noise's variance.

    `passed` is the factor by which the operator multiplies each mode's power.
    """
    noise, spectral, penalised = problem.design.noise, problem.capabilities.spectral, np.isfinite(halving)
    assert spectral
    sizes, squares = halving[penalised], coefficients[penalised] ** 2
    outside = problem.y - spectral.synthesize(coefficients, 0.0)
    rest, freedom = problem.inner(outside, outside), max(problem.observed - np.sum(~penalised), 1)
    # Equal modes come in no order, and so share a rank.
    ranks = np.searchsorted(-sizes, -sizes * (1 + 1e-9)) + 1.0
    logs = np.log([*(each / each.max(initial=0.0) for each in (passed[penalised], sizes)), 1 / ranks])
    groups = np.unique(np.round(logs / GROUP_WIDTH), axis=1, return_inverse=True)[1].ravel()
    counts, powers = np.bincount(groups), np.bincount(groups, squares)
    group_logs = np.array([np.bincount(groups, row) / counts for row in logs])

    def log_ratios(points: Array, logs: Array) -> Array:
        return np.asarray(points[:, :1] + logs[0] + points[:, 1:] @ logs[1:])

    def misfit(points: Array) -> tuple[Array, Array]:
        loudness = 1 + np.exp(log_ratios(points, group_logs))
        return np.log(loudness) @ counts, (1 / loudness) @ powers + rest

    def log_likelihood(points: Array) -> Array:
        log_det, scatter = misfit(points)
        return -(log_det + (scatter / noise.sigma**2 if noise.known else freedom * np.log(scatter))) / 2

    points = _sample(log_likelihood, rng)
    kept = np.ones((DRAWS, len(halving)))
    kept[:, penalised] = 1 - 1 / (1 + np.exp(log_ratios(points, logs)))
    variances = (
        noise.sigma**2 * noise.level_factors(rng, DRAWS)
        if noise.known
        else misfit(points)[1] / rng.chisquare(freedom, DRAWS)
    )
    return kept, variances[:, None]


def _sample(log_likelihood: Callable[[Array], Array], rng: np.random.Generator) -> Array:
    """Differential-evolution Metropolis (ter Braak, 2006), from the likeliest tenth of draws from the prior."""
    points = rng.uniform(LOWEST, HIGHEST, (10 * DRAWS, len(LOWEST)))
    points = points[np.sort(np.argsort(-log_likelihood(points))[:DRAWS])]
    values = log_likelihood(points)
    for step in range(STEPS):
        if step in CULLS:
            fitter = np.flatnonzero(values >= np.median(values))
            survivors = np.resize(fitter, DRAWS)
            points, values = points[survivors], values[survivors]
        jumps = rng.random((DRAWS, 1)) * (rng.permutation(points) - rng.permutation(points))
        inside = np.all((points + jumps >= LOWEST) & (points + jumps <= HIGHEST), axis=1)
        proposed = points + jumps * inside[:, None]
        new = log_likelihood(proposed)
        taken = new - values > -rng.exponential(size=DRAWS)
        points[taken], values[taken] = proposed[taken], new[taken]
    return points
