"""An h or degrees of freedom that a user gives, and the way from each to the other."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize

from ..contracts.arrays import Array, H
from ..contracts.errors import InputError
from .evaluators import Evaluator
from .outcome import Outcome
from .problem import Problem
from .term_errors import term_errors

# An end of the range only comes close to its limit, such as the 2 of a straight line.
NEAR_END = 0.02
MOST_SWEEPS = 20


def positive_values(given: Any, name: str) -> Array:
    """A user's h or edf, as an array of floats."""
    try:
        values = np.asarray(given, dtype=float)
    except (TypeError, ValueError):
        values = np.array(np.nan)
    if not np.all((values > 0) & np.isfinite(values)):
        raise InputError(f"{name} must be positive and finite, not {given!r}")
    return values


def h_values(problem: Problem, h: H) -> Array:
    """A user's h, with one value for each parameter; 0 and inf are allowed."""
    count = len(problem.bounds)
    try:
        values = np.broadcast_to(np.asarray(h, dtype=float), (count,))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"h must be {'a number' if count == 1 else f'{count} numbers'}, not {h!r}"
        ) from error
    if not np.all(values >= 0):
        raise InputError(f"h must be positive, not {h!r}")
    return values


def taken_h(problem: Problem, h: H) -> Array:
    """The same as the smoother takes them, with the ends of the range for 0 and inf."""
    values, (low, high) = h_values(problem, h), problem.h_bounds.T
    values = np.where(values == 0, low, np.where(np.isinf(values), high, values))
    problem.scale.check(values)
    return values if problem.scale.integers is None else values.astype(int)


def edf_at(evaluator: Evaluator, outcome: Outcome, log_h: Array) -> float:
    """tr A_h; of a mosaic, that of the part which counts."""
    edf = None if evaluator.problem.mosaic else evaluator.edf(evaluator.problem.h(log_h))
    return float(outcome.terms(log_h).edf if edf is None else edf)


def log_h_with(evaluator: Evaluator, outcome: Outcome, edf: Array) -> Array:
    """For one number, all parameters move from the choice by one factor. An additive model takes one for each."""
    problem, start = evaluator.problem, outcome.choice
    low, high = problem.log_bounds.T
    tolerance = 1e-2 if problem.costly else 1e-8
    if edf.ndim == 0:
        reach = float(np.max(high - low, initial=0.0))

        def moved(shift: float) -> Array:
            return np.asarray(np.clip(start + shift, low, high))

        return moved(_root(lambda at: edf_at(evaluator, outcome, moved(at)), edf, -reach, reach, tolerance))
    if not problem.capabilities.additive or edf.shape != start.shape:
        each = f", or one for each of the {len(start)} smooth terms" if problem.capabilities.additive else ""
        raise InputError(f"edf must be one number{each}")
    log_h = start.copy()

    def term_edf(axis: int, columns: Any, node: float) -> Any:
        log_h[axis] = node
        return term_errors(problem, problem.h(log_h)).edf[columns]

    # A parameter's term is the one whose freedom it takes away.
    columns = [np.argmax(term_edf(k, ..., low[k]) - term_edf(k, ..., high[k])) for k in range(len(start))]
    for _ in range(MOST_SWEEPS):
        before = log_h.copy()
        for k, column in enumerate(columns):
            log_h[k] = _root(partial(term_edf, k, column), edf[k], low[k], high[k], 1e-4)
        if np.allclose(log_h, before, rtol=0, atol=1e-3):
            break
    return log_h


def _root(edf_of: Callable[[float], float], edf: Array, low: float, high: float, tolerance: float) -> float:
    most, least = edf_of(low), edf_of(high)
    if not least * (1 - NEAR_END) <= edf <= most * (1 + NEAR_END):
        raise InputError(f"edf must lie between {least:.4g} and {most:.4g} here, not {edf:g}")
    if not least < edf < most:
        return high if edf <= least else low
    return float(optimize.brentq(lambda at: edf_of(at) - edf, low, high, xtol=tolerance))
