"""Following the solution's error along h, where each h costs a solve."""

import functools
import math
from collections.abc import Callable

import numpy as np
from scipy import interpolate

from ...contracts.arrays import Array
from ..outcome import Outcome
from ..problem import Problem
from ..reference import Reference
from ..search.bracket import CLEARLY_WORSE

#: In log h: the spacing of solves, and that of the interpolated losses.
STEP, FINE_STEP = math.log(2), 0.05
#: A walk ends where all but this share of the truths are past their least loss.
STRAGGLERS = 0.02


def smoothest_plausible(problem: Problem, outcome: Outcome, top: float) -> float:
    """The greatest log h that fits about as well as any. A pilot that is mostly noise would vouch for itself."""
    reference, log_h = Reference(problem), float(outcome.centre[0])

    def loss(at: float) -> float:
        return float(reference.loss(outcome.terms(np.array([at])), outcome.variance))

    allowed = loss(log_h) + CLEARLY_WORSE * reference.error_unit(outcome.variance)
    while log_h + 2 * STEP < top and loss(log_h + 2 * STEP) < allowed:
        log_h += 2 * STEP
    return log_h


def solutions_for(problem: Problem, v: Array) -> Callable[[float], Array]:
    solve, solutions = problem.capabilities.solve, problem.capabilities.solutions
    assert solve
    return solutions(problem.filled(v)) if solutions else functools.partial(solve, problem.filled(v))


def walk(
    losses: Callable[[float], Array], start: float, log_bounds: Array, steps_past: float = 2
) -> tuple[Array, Array]:
    """A fine grid of log h, and the log of each truth's loss there, as a row.

    A truth is past its least loss once that has doubled, or lies `steps_past` behind.
    """
    seen = {start: losses(start)}
    for step, end in ((STEP, log_bounds[1]), (-STEP, log_bounds[0])):
        at = start
        while at != end:
            table = np.array(list(seen.values()))
            behind = (at - np.array(list(seen))[table.argmin(axis=0)]) / step
            if np.mean((behind < steps_past - 0.5) & (seen[at] <= 2 * table.min(axis=0))) <= STRAGGLERS:
                break
            at = end if (end - at) / step < 1.25 else at + step
            seen[at] = losses(at)
    nodes = np.array(sorted(seen))
    logs = np.log(np.maximum([seen[node] for node in nodes], np.finfo(float).tiny))
    fine = np.linspace(nodes[0], nodes[-1], int(np.ptp(nodes) / FINE_STEP) + 2)
    return fine, interpolate.CubicSpline(nodes, logs)(fine).T


def continued(nodes: Array, values: Array, at: Array) -> Array:
    """Beyond the nodes the values go on rising as they did at that end, or stay level, so that a minimum stands."""
    slopes = np.maximum((values[[0, -1]] - values[[1, -2]]) / (nodes[1] - nodes[0]), 1e-6)
    beyond = slopes[0] * np.maximum(nodes[0] - at, 0) + slopes[1] * np.maximum(at - nodes[-1], 0)
    return np.asarray(np.interp(at, nodes, values) + beyond)
