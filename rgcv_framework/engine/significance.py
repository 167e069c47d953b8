"""Tests of an additive model's terms. They do not rest on the term's chosen h, which has seen the data."""

from typing import NamedTuple

import numpy as np
from scipy import special

from ..contracts.arrays import Array
from ..contracts.reduced import Evidence

#: Directions with less information than this are those that other terms duplicate.
LEAST_INFORMATION = 1e-7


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
    bend = _likelihood_ratio(powers / variance, values[kept])
    statistic = float(scores @ scores / variance) + bend

    def tail(value: float, count: int) -> float:
        return float(special.fdtrc(count, min(freedom, 1e7), value / count)) if count else float(value <= 0)

    if not kept.any():
        return TermTest(statistic, tail(statistic, len(scores)), 1.0)
    p_value = (tail(statistic, len(scores)) + tail(statistic, len(scores) + 1)) / 2
    return TermTest(statistic, p_value, (tail(bend, 0) + tail(bend, 1)) / 2)


def _likelihood_ratio(powers: Array, values: Array) -> float:
    """Twice its log, for independent scores whose variances are 1 plus a common factor times these values."""
    if not len(values):
        return 0.0
    ratios = np.geomspace(1e-2 / values.max(), (1 + powers.max()) / values.min(), 300)[:, None] * values
    return max(float(np.max(ratios / (1 + ratios) @ powers - np.log1p(ratios).sum(axis=1))), 0.0)


def term_edf(evidence: Evidence, h: Array) -> float:
    """At these values of its own parameters, with the other terms' held."""
    _, information, penalties = evidence
    matrix = information + np.diag(penalties @ h + 0.1 * LEAST_INFORMATION)
    return float(np.trace(np.linalg.solve(matrix, information)))
