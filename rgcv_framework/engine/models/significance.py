"""Tests of an additive model's terms. They do not rest on the term's chosen h, which has seen the data."""

from typing import NamedTuple

import numpy as np
from scipy import special

from ...contracts.arrays import Array
from ...contracts.reduced import Evidence
from .scoring import MOST_STEPS, Working

#: Directions with less information than this are those that other terms duplicate.
LEAST_INFORMATION = 1e-7
#: In deviance: the last step of a fit that is only tested against.
NEAR_NULL = 0.01


class TermTest(NamedTuple):
    """Against no effect: the statistic and its p-value. Against the term's limit, such as a line: the p-value."""

    statistic: float
    p_value: float
    p_bend: float


def term_test(evidence: Evidence, variance: float, freedom: float) -> TermTest:
    """Wald's test of what is never penalised, plus the restricted likelihood ratio for the variance of the rest.

    That variance is 0 under the null, so the ratio is at most an even mixture of 0 and a chi-square (Self and Liang
    1987; Crainiceanu and Ruppert 2004).
    """
    scores, powers, values = _independent(evidence)
    bend = max(float(_profile(powers / variance, values)[1].max()), 0.0) if len(values) else 0.0
    statistic = float(scores @ scores / variance) + bend

    def tail(value: float, count: int) -> float:
        return float(special.fdtrc(count, min(freedom, 1e7), value / count)) if count else float(value <= 0)

    if not len(values):
        return TermTest(statistic, tail(statistic, len(scores)), 1.0)
    p_value = (tail(statistic, len(scores)) + tail(statistic, len(scores) + 1)) / 2
    return TermTest(statistic, p_value, (tail(bend, 0) + tail(bend, 1)) / 2)


def least_likely_h(evidence: Evidence, variance: float, level: float) -> float:
    """For a term of one parameter, the lower end of the restricted likelihood's interval for h."""
    _, powers, values = _independent(evidence)
    if not len(values):
        return np.inf
    factors, ratios = _profile(powers / variance, values, 1e4)
    likely = ratios >= max(ratios.max(), 0.0) - special.chdtri(1, 1 - level)
    return float(
        1 / (factors[likely].max(initial=factors[0]) * evidence.penalties[evidence.penalties > 0].min())
    )


def _independent(evidence: Evidence) -> tuple[Array, Array, Array]:
    """The scores of what is never penalised; the squared scores of the rest, and their sensitivity to its variance."""
    moments, information, penalties = evidence
    # Several parameters count alike in their smoothest modes.
    roughness = np.sum(penalties / np.min(penalties, axis=0, where=penalties > 0, initial=np.inf), axis=1)
    free = roughness == 0
    values, vectors = np.linalg.eigh(information[np.ix_(free, free)])
    roots = vectors[:, values > LEAST_INFORMATION] / np.sqrt(values[values > LEAST_INFORMATION])
    scores, overlap = moments[free] @ roots, roots.T @ information[np.ix_(free, ~free)]
    scales = roughness[~free] ** -0.5
    rest = (information[np.ix_(~free, ~free)] - overlap.T @ overlap) * scales * scales[:, None]
    values, vectors = np.linalg.eigh(rest)
    kept = values > 1e-13
    powers = ((moments[~free] - scores @ overlap) * scales @ vectors[:, kept]) ** 2 / values[kept]
    return scores, powers, values[kept]


def null_evidence(working: Working, term: int, h: Array, edf: float) -> Evidence:
    """At the fit without this term, so that `term_test` is a score test."""
    working, last = working.restarted(), np.inf
    for _ in range(MOST_STEPS):
        problem, data = working.problem, working.data
        assert problem.capabilities.apply_without and problem.design.weights is not None
        fit = problem.capabilities.apply_without(term, problem.y, h)
        fit = working.whitening.undo(fit) if working.whitening else fit
        step = np.clip(fit[data.rows] + data.offset, *data.response.reach) - working.eta
        change = float(problem.design.weights[data.rows] @ step**2)
        if change < NEAR_NULL:
            break
        working, last = working.moved(step if change < last else step / 2, h, edf, refit=False), change
    assert working.problem.capabilities.evidence
    return working.problem.capabilities.evidence(working.problem.y, h)[term]


def plain_edf(evidence: Evidence) -> int:
    """The degrees of freedom that no penalty takes from the term, and that no plainer term has."""
    free = ~evidence.penalties.any(axis=1)
    return int(np.sum(np.linalg.eigvalsh(evidence.information[np.ix_(free, free)]) > LEAST_INFORMATION))


def _profile(powers: Array, values: Array, reach: float = 1.0) -> tuple[Array, Array]:
    """Factors, and twice the log likelihood ratio if the scores' variances are 1 plus each times these values."""
    factors = np.geomspace(1e-2 / values.max(), reach * (1 + powers.max()) / values.min(), 300)
    excess = factors[:, None] * values
    return factors, excess / (1 + excess) @ powers - np.log1p(excess).sum(axis=1)


def term_edf(evidence: Evidence, h: Array) -> float:
    """At these values of its own parameters, with the other terms' held."""
    _, information, penalties = evidence
    matrix = information + np.diag(penalties @ h + 0.1 * LEAST_INFORMATION)
    return float(np.trace(np.linalg.solve(matrix, information)))
