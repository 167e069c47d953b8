"""Tests of an additive model's terms. They do not rest on the term's chosen h, which has seen the data."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ...contracts.arrays import Array
from ...contracts.reduced import Evidence, FittedTerms
from ...contracts.terms import Part
from ..study import ROUNDING
from .scoring import MOST_STEPS, Working

#: Directions with less information than this are those that other terms duplicate.
LEAST_INFORMATION = 1e-7
#: In deviance: the last step of a fit that is only tested against.
NEAR_NULL = 0.01
# A fit with more degrees of freedom is visibly curved, however weak the evidence for it; one with fewer is not.
MOST_LINEAR_EDF, LEAST_CURVED_EDF = 3.0, 1.5
# An effect must be this unlikely to arise from noise to count as present, and its bends to count as such.
PRESENT, CURVED = 0.01, 0.05
# A p-value that needs no second test; and an effect, on the link's scale, that changes the rows' weights markedly.
DECISIVE, STRONG_EFFECT = 1e-6, 0.5


class TermTest(NamedTuple):
    """Against no effect: the statistic and its p-value. Against the term's limit, such as a line: the p-value."""

    statistic: float
    p_value: float
    p_bend: float


@dataclass(frozen=True, eq=False)
class TermTests:
    """Of a fitted model.

    Attributes:
        working: One whose smoother offers `evidence`, and `h` its parameters.
        variance: The dispersion, and `freedom` the degrees of freedom behind it.
    """

    working: Working
    h: Array
    parts: Sequence[Part]
    fitted: FittedTerms
    variance: float
    freedom: float

    @functools.cached_property
    def evidence(self) -> list[Evidence]:
        problem = self.working.problem
        assert problem.capabilities.evidence
        return problem.capabilities.evidence(problem.y, self.h)

    @functools.cached_property
    def results(self) -> list[TermTest]:
        working, problem = self.working, self.working.problem
        assert problem.design.x is not None
        x = problem.design.x.reshape(problem.design.size, -1)[working.data.rows]
        variance = self.variance + ROUNDING**2 * problem.inner(problem.y, problem.y) + 1e-300
        tests = [term_test(evidence, variance, self.freedom) for evidence in self.evidence]
        for term, (test, part) in enumerate(zip(tests, self.parts, strict=True)):
            if not working.response.discrete or test.p_value < DECISIVE:
                continue
            # A strong effect takes the weight from the very rows that show it (Hauck and Donner 1977).
            if np.abs(self.fitted.effect(term, x[:, list(part.columns)])).max() > STRONG_EFFECT:
                evidence = null_evidence(working, term, self.h, 1 + float(self.fitted.edf.sum()))
                tests[term] = term_test(evidence, variance, self.freedom)._replace(p_bend=test.p_bend)
        return tests

    def status(self, term: int) -> Any:
        """What the data show of it: "absent", "linear", or its kind."""
        part, test = self.parts[term], self.results[term]
        # One for a straight line, and more for any bends of the fit.
        edf = self.fitted.edf[term] + 1 - (plainest := plain_edf(self.evidence[term]))
        if part.kind == "smooth" and max(test.p_bend, test.p_value) < CURVED and edf > LEAST_CURVED_EDF:
            return "smooth"
        if test.p_value > PRESENT:
            return "absent"
        if part.kind != "smooth":
            return part.kind
        return "linear" if plainest and edf < MOST_LINEAR_EDF else "smooth"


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
