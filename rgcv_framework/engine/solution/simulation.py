"""Plausible truths for any inverse problem: its own solutions, from which new data are simulated and solved."""

import math

import numpy as np
from scipy import special

from ...contracts.arrays import Array
from ..outcome import Outcome, SolutionLosses
from ..problem import Problem
from ..streams import Stream, even_shares
from .walks import FINE_STEP, STEP, continued, smoothest_plausible, solutions_for, walk

#: The pilots' h, relative to the best. A solution is smoother than the truth. At half its h, a linear one has
#: the truth's power where the penalty acts, so the pilots lie on both sides of that.
PILOTS = np.log([0.5, 0.8, 0.3])
#: An iteration with momentum cuts off more sharply, and has that power at 0.6 times its h; and a nonlinear smoother
#: takes a pilot's noise for sources.
NONLINEAR_PILOTS = np.log([0.7, 1.0, 0.5])
#: In log h, the standard deviation by which texture that neither estimate sees moves a photograph's best h.
TEXTURE_DOUBT = 0.5
MOST_ROUNDS, DRAWS, MOST_FREEDOM = 12, 400, 0.9


def simulated_losses(whole: Problem, problem: Problem, outcome: Outcome, log_bounds: Array) -> SolutionLosses:
    """`problem` is the `whole`, or the part of it on which h is chosen."""
    solutions, fits = solutions_for(problem, problem.y), problem.path(problem.y[None])
    noise, pilots = problem.design.noise, PILOTS if problem.linear else NONLINEAR_PILOTS
    weights = np.ones(1) if problem.design.weights is None else problem.design.weights
    level = outcome.variance / whole.design.noise.sigma**2

    def experiment(log_h: float, index: int) -> tuple[Array, Array]:
        h = math.exp(np.clip(log_h + pilots[index], *log_bounds))
        truth, fit = solutions(h), fits(h)[0]
        variances = level * noise.variance_at(fit) / np.where(weights > 0, weights, np.inf)
        texture = noise.texture(fit.shape, problem.streams.generator(Stream.SOLUTION, index))
        simulated = solutions_for(problem, fit + np.sqrt(variances) * texture)
        nodes, logs = walk(
            lambda at: np.array([np.sum((simulated(math.exp(at)) - truth) ** 2)]), log_h, log_bounds
        )
        return nodes, logs[0]

    log_h = smoothest_plausible(whole, outcome, log_bounds[1])
    # The best solution may need far more smoothing than the best fit, so the pilot follows it until it rests.
    for _ in range(MOST_ROUNDS):
        nodes, losses = first = experiment(log_h, 0)
        best = float(nodes[np.argmin(losses)])
        if settled := abs(best - log_h) < STEP * 0.75:
            break
        log_h = best
    curves = [first, *(experiment(log_h, index) for index in range(1, len(pilots)))]
    # Near interpolation GCV has too few residuals to tell the level at which to simulate.
    has_level = noise.known or bool(outcome.terms(outcome.centre).t < MOST_FREEDOM)
    return _spread(whole, outcome, curves, log_bounds, settled and has_level)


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
    centre = best.mean()
    if problem.traits.erases_texture:
        # Truths without texture call for too much smoothing, and the best fit for too little.
        centre, doubt = (centre + outcome.centre[0]) / 2, doubt + TEXTURE_DOUBT**2
    shares = even_shares(problem.streams.generator(Stream.LEVELS, 3), DRAWS)
    shifts = special.ndtri(shares) * math.sqrt(best.var(ddof=1) + doubt)
    nodes = np.linspace(log_bounds[0], log_bounds[1], int(np.ptp(log_bounds) / FINE_STEP) + 5)
    rises = [
        continued(own - least, losses - losses.min(), nodes - centre - shifts[:, None])
        for (own, losses), least in zip(curves, best, strict=True)
    ]
    return SolutionLosses.of(nodes, np.exp(np.mean(rises, axis=0)), float(centre), settled)
