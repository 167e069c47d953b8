"""A prior that knows only the operator: the unknown's power decays from mode to mode.

The i-th mode, which the h `s_i` halves, has a power in the unknown in proportion to `s_i^m / i^p`. The power
m is the source condition of regularisation theory. The power p serves a blur, whose leading `s_i` are all alike.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import special, stats

from ...contracts.arrays import Array
from .evidence import GREATEST_RATIO, LEAST_RATIO, Hypothesis, ModalData

CHAINS, STEPS = 400, 120
#: At these early steps the likelier half of the chains replaces the other, so that none stays on a plateau.
CULLS = (8, 16, 24, 32, 40)
#: The flat prior of the log of the first signal-to-noise ratio, of m and of p. A negative m counts as 0, so it is
#: as likely as not that the unknown owes nothing to the operator's singular values.
LOWEST, HIGHEST = np.array([LEAST_RATIO, -1.0, 0.0]), np.array([GREATEST_RATIO, 1.0, 3.0])
#: Modes whose ranks and whose `s_i` lie this close, in logs, share a term of the likelihood.
GROUP_WIDTH = 0.25


def decaying(data: ModalData) -> tuple[Hypothesis, float]:
    """And the share of the last mode's coefficient that is signal."""
    modes, penalised, rng = data.modes, data.penalised, data.rng
    sizes, squares = modes.halving[penalised], data.coefficients[penalised] ** 2
    passed = 1 / np.sum(modes.unknowns[:, penalised] ** 2, axis=0)
    # Equal modes come in no order, and so share a rank.
    ranks = np.searchsorted(-sizes, -sizes * (1 + 1e-9)) + 1.0
    logs = np.log([*(each / each.max(initial=0.0) for each in (passed, sizes)), 1 / ranks])
    groups = np.unique(np.round(logs / GROUP_WIDTH), axis=1, return_inverse=True)[1].ravel()
    counts, powers = np.bincount(groups), np.bincount(groups, squares)
    group_logs = np.array([np.bincount(groups, row) / counts for row in logs])

    def log_ratios(points: Array, logs: Array) -> Array:
        return np.asarray(points[:, :1] + logs[0] + np.maximum(points[:, 1:], 0.0) @ logs[1:])

    def misfit(points: Array) -> tuple[Array, Array]:
        loudness = 1 + np.exp(log_ratios(points, group_logs))
        return np.log(loudness) @ counts, (1 / loudness) @ powers + data.rest

    def log_likelihood(points: Array) -> Array:
        return data.log_likelihood(*misfit(points))

    points = _sample(log_likelihood, rng)
    kept = np.ones((CHAINS, len(penalised)))
    kept[:, penalised] = special.expit(log_ratios(points, logs))

    def draw(count: int) -> Array:
        chains = np.resize(rng.permutation(CHAINS), count)
        variances = data.variances(misfit(points[chains])[1])
        return np.asarray(data.drawn(data.coefficients, kept[chains], variances) @ modes.unknowns.T)

    return Hypothesis(_log_evidence(log_likelihood, points, rng), draw), float(kept[:, -1].mean())


def _is_inside(points: Array) -> Array:
    return np.asarray(np.all((points >= LOWEST) & (points <= HIGHEST), axis=1))


def _log_evidence(log_likelihood: Callable[[Array], Array], points: Array, rng: np.random.Generator) -> float:
    """By importance sampling from a normal law that is a little wider than the posterior."""
    spread = 2 * np.cov(points.T) + 1e-8 * np.eye(len(LOWEST))
    proposal = stats.multivariate_normal(points.mean(axis=0), spread, allow_singular=True)
    trials = proposal.rvs(CHAINS, rng)
    trials = trials[_is_inside(trials)]
    total = special.logsumexp(log_likelihood(trials) - proposal.logpdf(trials))
    return float(total - math.log(CHAINS * np.prod(HIGHEST - LOWEST)))


def _sample(log_likelihood: Callable[[Array], Array], rng: np.random.Generator) -> Array:
    """Differential-evolution Metropolis (ter Braak, 2006), from the likeliest tenth of draws from the prior."""
    points = rng.uniform(LOWEST, HIGHEST, (10 * CHAINS, len(LOWEST)))
    points = points[np.sort(np.argsort(-log_likelihood(points))[:CHAINS])]
    values = log_likelihood(points)
    for step in range(STEPS):
        if step in CULLS:
            fitter = np.flatnonzero(values >= np.median(values))
            survivors = np.resize(fitter, CHAINS)
            points, values = points[survivors], values[survivors]
        jumps = rng.random((CHAINS, 1)) * (rng.permutation(points) - rng.permutation(points))
        proposed = points + jumps * _is_inside(points + jumps)[:, None]
        new = log_likelihood(proposed)
        taken = new - values > -rng.exponential(size=CHAINS)
        points[taken], values[taken] = proposed[taken], new[taken]
    return points
