"""Plausible truths from the posterior of several Gaussian priors, each weighed by its evidence."""

import functools
import math

import numpy as np
from scipy import special

from ...contracts.arrays import Array
from ..outcome import Outcome, SolutionLosses
from ..problem import Problem
from ..streams import Stream, even_shares
from . import shapes
from .decay import decaying
from .evidence import Hypothesis, ModalData
from .walks import STEP, continued, smoothest_plausible, solutions_for, walk

DRAWS = 400
#: In log h.
NODE_STEP = 0.2
#: The loss may stay level between two modes for this many steps of a walk.
LONGEST_PLATEAU = 12
#: The leading modes are enough if no more than this share of the last is signal.
MOST_SIGNAL = 0.25
#: The power to which evidence is raised. None of the priors is true, and Bayes's rule would stake all on the
#: least wrong (Grünwald and van Ommen, 2017). At this power, 2% of simulated errors exceed their 98% bound.
TEMPER = 0.1


def posterior_losses(problem: Problem, outcome: Outcome, log_bounds: Array) -> SolutionLosses | None:
    """The solution's error at every h, for each draw of the truth. None if the modes that matter are not to be had."""
    solution_modes = problem.capabilities.solution_modes
    noise = problem.design.noise
    is_stationary = noise.known and problem.design.is_curve and np.ndim(noise.variance()) == 0
    if not (solution_modes and (noise.is_white or is_stationary)):
        return None
    start = smoothest_plausible(problem, outcome, log_bounds[1])
    if not (modes := solution_modes(float(outcome.terms(np.array([start])).edf))):
        return None
    data = ModalData.of(problem, modes, problem.streams.generator(Stream.SOLUTION))
    data = data if noise.is_white else data.whitened(problem)
    decay, last_share = decaying(data)
    if last_share > MOST_SIGNAL and not modes.is_complete:
        return None
    kinds = [[decay], shapes.curves(data) if data.penalised.any() else []]
    nodes = np.linspace(log_bounds[0], log_bounds[1], int(np.ptp(log_bounds) / NODE_STEP) + 5)
    if problem.capabilities.spectral:
        solutions = (data.coefficients / (1 + np.exp(nodes)[:, None] / modes.halving)) @ data.modes.unknowns.T
        return SolutionLosses.of(nodes, _distances(_truths(data, kinds), solutions))
    path = solutions_for(problem, problem.y)
    solution = functools.cache(lambda at: path(math.exp(at)).ravel())
    if modes.nonnegative:
        ladder = [*np.arange(start, log_bounds[0], -4 * STEP), log_bounds[0]]
        kinds.append(list(shapes.supports(data, map(solution, ladder))))
    truths = _truths(data, kinds)
    walked, logs = walk(
        lambda at: np.sum((truths - solution(at)) ** 2, axis=1), start, log_bounds, LONGEST_PLATEAU
    )
    rises = np.array([continued(walked, row - row.min(), nodes) for row in logs])
    return SolutionLosses.of(nodes, np.exp(np.minimum(rises, math.log(np.finfo(float).max) / 2)))


def _truths(data: ModalData, kinds: list[list[Hypothesis]]) -> Array:
    """Beforehand each kind is as likely as any other, and so is each of a kind."""
    logs = [TEMPER * each.log_evidence - math.log(len(kind)) for kind in kinds for each in kind]
    hypotheses = [each for kind in kinds for each in kind]
    picks = np.searchsorted(np.cumsum(special.softmax(logs)), even_shares(data.rng, DRAWS))
    truths = np.empty((DRAWS, len(data.modes.unknowns)))
    for pick in np.unique(picks):
        truths[picks == pick] = hypotheses[pick].draw(int(np.sum(picks == pick)))
    return np.maximum(truths, 0.0) if data.modes.nonnegative else truths


def _distances(first: Array, second: Array) -> Array:
    """Squared, between all pairs of rows."""
    centre = first.mean(axis=0)
    first, second = first - centre, second - centre
    return np.asarray(np.sum(first**2, axis=1)[:, None] - 2 * first @ second.T + np.sum(second**2, axis=1))
