"""Whether the fit of a smoother of unknown kind is closer to the truth than the data are."""

import math

import numpy as np

from ..contracts.arrays import Array
from ..contracts.criterion import Terms
from ..contracts.verdict import Finding, Verdict
from .problem import Problem
from .reference import Reference
from .terms import residual_variance

#: A fit that removes this share of the noise has gained, though the level is in doubt.
CLEAR_GAIN = 0.5
#: The standard errors by which a lesser gain must lie above zero.
SURE_GAIN = 2.0
#: How many smoother fits stand in for the signal.
STAND_INS = 4
UNREAD_LEVEL = Finding(
    Verdict.UNRELIABLE,
    "What this fit cannot follow cannot be told from noise, so it may be further from the truth than the data "
    "are. Give sigma, or give x, with many more rows than columns, so that the noise level can be read.",
)


def _gain(problem: Problem, terms: Terms, variance: float) -> float:
    """The data's squared error less the fit's, by C_L."""
    return float(2 * variance * (problem.probe_power - terms.edf) - terms.rss)


def gains_clearly(problem: Problem, terms: Terms, variance: float) -> bool:
    return _gain(problem, terms, variance) >= CLEAR_GAIN * variance * problem.probe_power


def gains_surely(problem: Problem, terms: Terms, variance: float) -> bool:
    """For a known level. Never for a fit that is the data, whose gain is only rounding."""
    gain, doubt = _gain(problem, terms, variance), np.mean((Reference(problem).level_factors - 1) ** 2)
    error = math.sqrt(4 * variance * terms.rss + doubt * (gain + terms.rss) ** 2)
    return gains_clearly(problem, terms, variance) or gain > SURE_GAIN * error + variance


def hides_misfit(problem: Problem, log_h: Array, terms: Terms) -> bool:
    """Whether a linear smoother's residuals may be signal, to judge by what it misses of signals without noise.

    Those are its own smoother fits, scaled up to the data. They are easier to follow than the truth, so what
    is missed of them must be within the stated error, and well below the half of the residuals that leaves no gain.
    """
    h, missed = problem.h(log_h), 0.0
    ones = np.ones(problem.y.shape)
    for smoother_h in problem.hs(np.linspace(log_h, problem.log_bounds[:, 1], STAND_INS, endpoint=False)):
        fit = problem.apply(problem.y, smoother_h)
        signal = fit - problem.inner(fit, ones) / problem.inner(ones, ones)
        if (power := problem.inner(signal, signal)) > 1e-12 * problem.inner(fit, fit):
            signal = signal * problem.inner(signal, problem.y) / power
            errors = problem.apply(signal, h) - signal
            missed = max(missed, problem.inner(errors, errors))
    return bool(missed > min(residual_variance(terms) * max(terms.edf, 1.0), terms.rss / 4))
