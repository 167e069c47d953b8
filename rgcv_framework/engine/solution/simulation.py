"""Plausible truths for any inverse problem: its own solutions, from which new data are simulated and solved."""

import functools
import math
from collections.abc import Callable

import numpy as np
from scipy import interpolate, special

from ...contracts.arrays import Array
from ..outcome import Outcome, SolutionLosses
from ..problem import Problem
from ..reference import Reference
from ..search.bracket import CLEARLY_WORSE
from ..streams import Stream, even_shares

#: The pilots' h, relative to the best. A solution is smoother than the truth. At half its h, a linear one has
#: the truth's power where the penalty acts, so the pilots lie on both sides of that.
PILOTS = np.log([0.5, 0.8, 0.3])
#: In log h: the spacing of solves, and that of the interpolated losses.
STEP, FINE_STEP = math.log(2), 0.05
#: A walk ends this many steps past the least loss, or where the loss has doubled.
STEPS_PAST = 2
MOST_ROUNDS, DRAWS, MOST_FREEDOM = 12, 400, 0.9


def simulated_losses(whole: Problem, problem: Problem, outcome: Outcome, log_bounds: Array) -> SolutionLosses:
    """`problem` is the `whole`, or the part of it on which h is chosen."""
    solutions, fits = _solutions(problem, problem.y), problem.path(problem.y[None])
    noise = problem.design.noise
    weights = np.ones(1) if problem.design.weights is None else problem.design.weights
    level = outcome.variance / whole.design.noise.sigma**2

    def experiment(log_h: float, index: int) -> tuple[Array, Array]:
        h = math.exp(np.clip(log_h + PILOTS[index], *log_bounds))
        truth, fit = solutions(h), fits(h)[0]
        variances = level * noise.variance_at(fit) / np.where(weights > 0, weights, np.inf)
        texture = noise.texture(fit.shape, problem.streams.generator(Stream.SOLUTION, index))
        simulated = _solutions(problem, fit + np.sqrt(variances) * texture)
        return _walk(lambda at: float(np.sum((simulated(math.exp(at)) - truth) ** 2)), log_h, log_bounds)

    log_h = _smoothest_plausible(whole, outcome, log_bounds[1])
    # The best solution may need far more smoothing than the best fit, so the pilot follows it until it rests.
    for _ in range(MOST_ROUNDS):
        nodes, losses = first = experiment(log_h, 0)
        best = float(nodes[np.argmin(losses)])
        if settled := abs(best - log_h) < STEP * 0.75:
            break
        log_h = best
    curves = [first, *(experiment(log_h, index) for index in range(1, len(PILOTS)))]
    # Near interpolation GCV has too few residuals to tell the level at which to simulate.
    has_level = noise.known or bool(outcome.terms(outcome.centre).t < MOST_FREEDOM)
    return _spread(whole, outcome, curves, log_bounds, settled and has_level)


def _smoothest_plausible(problem: Problem, outcome: Outcome, top: float) -> float:
    """The greatest log h that fits about as well as any. A pilot that is mostly noise would vouch for itself."""
    reference, log_h = Reference(problem), float(outcome.centre[0])

    def loss(at: float) -> float:
        return float(reference.loss(outcome.terms(np.array([at])), outcome.variance))

    allowed = loss(log_h) + CLEARLY_WORSE * reference.error_unit(outcome.variance)
    while log_h + 2 * STEP < top and loss(log_h + 2 * STEP) < allowed:
        log_h += 2 * STEP
    return log_h


def _solutions(problem: Problem, v: Array) -> Callable[[float], Array]:
    solve, solutions = problem.capabilities.solve, problem.capabilities.solutions
    assert solve
    return solutions(problem.filled(v)) if solutions else functools.partial(solve, problem.filled(v))


def _walk(loss: Callable[[float], float], start: float, log_bounds: Array) -> tuple[Array, Array]:
    """A fine grid of log h around the least loss, and the log of the loss there."""
    seen = {start: loss(start)}
    for step, end in ((STEP, log_bounds[1]), (-STEP, log_bounds[0])):
        at = start
        while at != end and (at - min(seen, key=seen.__getitem__)) / step < STEPS_PAST - 0.5:
            if seen[at] > 2 * min(seen.values()):
                break
            at = end if (end - at) / step < 1.25 else at + step
            seen[at] = loss(at)
    nodes = np.array(sorted(seen))
    logs = np.log(np.maximum([seen[node] for node in nodes], np.finfo(float).tiny))
    fine = np.linspace(nodes[0], nodes[-1], int(np.ptp(nodes) / FINE_STEP) + 2)
    return fine, interpolate.CubicSpline(nodes, logs)(fine)


def _spread(
    problem: Problem, outcome: Outcome, curves: list[tuple[Array, Array]], log_bounds: Array, settled: bool
) -> SolutionLosses:
    """Draws of the mean loss curve, shifted by as much as the pilots disagree and the best fit's h is in doubt."""
    best = np.array([nodes[np.argmin(losses)] for nodes, losses in curves])
    # Only upwards, since fits go on being alike far below any h that suits the solution.
    doubt = (
        np.ptp(np.quantile(outcome.replicates.aug, [0.5, special.ndtr(1)])) ** 2
        if problem.replicates > 1
        else 0.0
    )
    if problem.design.is_image and not problem.linear:
        # Such a smoother favours its own kind of truth, so the best fit's h stays within two standard errors.
        doubt += (best.mean() - outcome.centre[0]) ** 2 / 4
    shares = even_shares(problem.streams.generator(Stream.LEVELS, 3), DRAWS)
    shifts = special.ndtri(shares) * math.sqrt(best.var(ddof=1) + doubt)
    nodes = np.linspace(log_bounds[0], log_bounds[1], int(np.ptp(log_bounds) / FINE_STEP) + 5)
    rises = [
        _continued(own - least, losses - losses.min(), nodes - best.mean() - shifts[:, None])
        for (own, losses), least in zip(curves, best, strict=True)
    ]
    return SolutionLosses.of(nodes, np.exp(np.mean(rises, axis=0)), float(best.mean()), settled)


def _continued(nodes: Array, values: Array, at: Array) -> Array:
    """Beyond the nodes the values go on rising as they did at that end, or stay level, so that a minimum stands."""
    slopes = np.maximum((values[[0, -1]] - values[[1, -2]]) / (nodes[1] - nodes[0]), 1e-6)
    beyond = slopes[0] * np.maximum(nodes[0] - at, 0) + slopes[1] * np.maximum(at - nodes[-1], 0)
    return np.asarray(np.interp(at, nodes, values) + beyond)
