"""Differences in risk between fits of the same data, and their standard errors."""

import itertools
from collections.abc import Sequence

import numpy as np

from ..contracts.arrays import Array
from .evaluators import tile_labels
from .reference import Reference
from .selection import Selection
from .streams import Stream
from .study import Study

# How many probe values pass through each smoother.
PROBE_VALUES = 2**18
MOST_PROBES = 64


def risk_differences(fits: Sequence[Selection]) -> tuple[Array, Array]:
    """Each fit's risk by C_L under one noise model, and the matrix of standard errors of their differences.

    A difference of two unbiased risks errs by twice `<noise, g> - E <e, J e>`, where g is the difference of the
    fits and J its Jacobian. The variance of that is `E <e, g>^2 + E <e, J J e>`, by Stein's identity, and the
    last term is at most the variance of `<e', J e>`.
    """
    # A fitted noise model is trusted over a level that GCV left; among those, a poor fit leaves too much.
    judge = min(fits, key=lambda fit: (not fit.noise.known, 0.0 if fit.noise.known else fit.score))
    problem, variance = judge.study.problem.plain, judge.sigma**2
    scale = judge.sigma / judge.noise.sigma
    count = int(np.clip(PROBE_VALUES // problem.design.size, 1, MOST_PROBES))
    probes = scale * problem.probes(range(count), Stream.CHECK)
    hs = [fit.study.problem.h(fit.log_h) for fit in fits]
    # A model's own `fit` includes its offset, which the problem's y has lost.
    values = [Study.fit(fit.study, h) for fit, h in zip(fits, hs, strict=True)]
    responses = [
        fit.study.problem.responses(probes, value, h) for fit, value, h in zip(fits, values, hs, strict=True)
    ]
    traces = np.array([problem.inner(probes, response) for response in responses])
    traces *= variance * problem.probe_power / max(problem.inner(probes, probes), 1e-300)
    scores = np.array([problem.inner(problem.y - value, problem.y - value) for value in values]) + 2 * traces

    factors = Reference(problem).level_factors
    level_variance = np.mean((factors - 1) ** 2) if judge.noise.known else 2 / problem.n
    partners = problem.weigh(scale * problem.probes(range(count), Stream.PARTNER))
    labels = tile_labels(problem).ravel()

    def noise_variance(difference: Array) -> float:
        """The variance of the noise's inner product with a difference, from sums over tiles."""
        return float(
            np.mean([np.sum(np.bincount(labels, row.ravel()) ** 2) for row in partners * difference])
        )

    errors = np.zeros((len(fits), len(fits)))
    for i, j in itertools.combinations(range(len(fits)), 2):
        jacobian = noise_variance(responses[i] - responses[j]) * (1 + 2 / count)
        total = (
            noise_variance(values[i] - values[j]) + jacobian + level_variance * (traces[i] - traces[j]) ** 2
        )
        errors[i, j] = errors[j, i] = 2 * np.sqrt(total) / problem.n
    # Differences are known far better than the level of the risk, which the best fit's own estimate supplies.
    best = int(np.argmin(scores))
    return fits[best].risk + (scores - scores[best]) / problem.n, errors
