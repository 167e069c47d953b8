"""With few samples and an unknown noise level, the choice is judged against plausible truths.

Girard's replicates take the pilot's residuals for noise, which thirty points cannot vouch for. A Gaussian process's
posterior weighs that reading against those with more signal, and at this size it can be summed on a grid.
"""

import itertools
import math
from dataclasses import replace

import numpy as np
from scipy import linalg, special

from ..contracts.arrays import Array
from ..contracts.noise import WorkingNoise
from .corrections import SMALL_SAMPLE
from .evaluators import Evaluator
from .outcome import Choices, Outcome, Truths
from .problem import Problem
from .reference import Reference
from .search.interpolation import minimisers
from .streams import Stream, even_shares

#: A fit with a greater chance than this to be worse than the data promises nothing.
MOST_CHANCE = 0.25
DRAWS, NODES = 400, 50
#: How many lengths are tried along each of one, two or three columns.
LENGTHS = (9, 7, 5)
#: The signal's power over the noise's. Its prior is flat in the log, and beyond the usual flat in the noise's sd,
#: since the likelihood cannot tell faint noise from none.
RATIOS, USUAL_RATIO = np.geomspace(0.03, 3e6, 25), 300.0
#: How many independent cells a uniform column spans, if the kernel's length is its standard deviation.
CELLS = math.sqrt(12 / (2 * math.pi))
#: Kernels with less than this log of the greatest prior are left out.
NEGLIGIBLE = -5.0


def has_few_samples(problem: Problem) -> bool:
    """Whether this is a short curve or a small surface, in independent noise that GCV has to read."""
    design = problem.design
    columns = 1 if design.is_curve else 0 if design.x is None else design.x.size // design.size
    if not (0 < columns <= len(LENGTHS) and columns + 4 < problem.observed <= SMALL_SAMPLE):
        return False
    is_white = design.noise.is_white and not isinstance(design.noise, WorkingNoise)
    has_one_h = problem.linear and not (problem.is_vector or problem.on_nodes or problem.is_regression)
    return bool((problem.replicates or problem.steady) and problem.may_collapse and is_white and has_one_h)


def with_truths(evaluator: Evaluator, outcome: Outcome) -> Outcome:
    """The truths' best h become replicates. A steady choice that may be worse than the data gives way.

    The choice is then the smoothest fit that has half the chance allowed.
    """
    problem, reference = evaluator.problem, Reference(evaluator.problem)
    rows, mask, ones = problem.order, problem.design.mask, np.ones(problem.y.shape)
    rows = rows if mask is None else rows[mask.ravel()[rows]]
    noises = _posterior_noises(problem, rows)
    weights, even = (each.weigh(ones).ravel()[rows] / problem.n for each in (problem.plain, problem))
    truths = Truths(rows, weights, problem.y.ravel()[rows] - noises, noises**2 @ weights)
    nodes = np.linspace(problem.log_bounds[0, 0], problem.log_bounds[0, 1], NODES)
    fits = np.array([evaluator.fit(h).ravel() for h in problem.hs(nodes[:, None])])
    losses = truths.losses(fits)
    best = minimisers(nodes, losses, problem.traits.smooth_in_h)[:, None]
    # The process knows no correlation, so replicates that have drawn some stay as they are.
    replaced = reference.level_factors[: problem.replicates] <= 1
    if problem.steady and truths.chance_worse(evaluator.fit(problem.h(outcome.pilot)).ravel()) > MOST_CHANCE:
        chances = truths.chance_worse(fits)
        choice = nodes[chances <= max(MOST_CHANCE / 2, chances.min())][-1:]
        if choice < outcome.pilot:
            variance = float(np.median(noises**2 @ even))
            outcome, replaced = _overruled(problem, outcome, choice, variance), np.ones_like(replaced)
    rand, aug = outcome.replicates
    return replace(
        outcome,
        replicates=Choices(rand, np.where(replaced[:, None], np.resize(best, aug.shape), aug)),
        truths=truths._replace(best=best, least=losses.min(axis=1), replaced=replaced),
    )


def _overruled(problem: Problem, outcome: Outcome, choice: Array, variance: float) -> Outcome:
    rand = np.clip(outcome.replicates.rand + choice - outcome.centre, *problem.log_bounds[0])
    return replace(
        outcome,
        choice=choice,
        score=float(Reference(problem).score(outcome.terms(choice))),
        centre=choice,
        pilot=choice,
        variance=variance,
        replicates=outcome.replicates._replace(rand=rand),
        rivals=(),
        collapse=None,
        overruled=outcome.pilot,
    )


def _posterior_noises(problem: Problem, rows: Array) -> Array:
    """Draws of the noise in these rows, if the truth is a plane plus a Gaussian process.

    That has a length for each column. A kernel too short to link any rows is as likely as noise, so the prior on
    the number of its independent cells is exponential, with a mean of one for every two rows.
    """
    design, count = problem.design, len(rows)
    x = rows[:, None] if design.x is None else design.x.reshape(design.size, -1)[rows]
    x = (x - x.mean(axis=0)) / np.maximum(x.std(axis=0), 1e-300)
    axis = np.geomspace(0.25, count / 2 / CELLS, LENGTHS[x.shape[1] - 1])
    inverse_lengths = np.array(list(itertools.product(axis, repeat=x.shape[1])))
    log_priors = -np.prod(1 + CELLS * inverse_lengths, axis=1) / (count / 2)
    likely = log_priors > log_priors.max() + NEGLIGIBLE
    kernels = _kernels(x, inverse_lengths[likely])

    roots = np.ones((count, 1)) if design.weights is None else np.sqrt(design.weights.ravel()[rows, None])
    contrasts = linalg.null_space((roots * np.column_stack([np.ones(count), x])).T, 1e-10)
    powers, vectors = np.linalg.eigh((roots * contrasts).T @ kernels @ (roots * contrasts))
    powers = np.maximum(powers, 0.0) / np.maximum(
        powers.mean(axis=1, keepdims=True), 1e-9 * np.mean(roots**2)
    )
    y = roots[:, 0] * (problem.y.ravel()[rows] - problem.y.ravel()[rows].mean())
    rng = problem.streams.generator(Stream.TRUTHS)
    return np.asarray(_white_noises(y, contrasts @ vectors, powers, log_priors[likely], rng) / roots.T)


def _kernels(x: Array, inverse_lengths: Array) -> Array:
    """Squared-exponential for a curve, whose noise model has looked for a rough signal. Nothing has for a surface,
    which takes Matérn's 3/2, as terrain does."""
    squares = np.einsum("ijc,kc->kij", (x[:, None] - x) ** 2, inverse_lengths**2)
    if x.shape[1] == 1:
        return np.asarray(np.exp(-squares / 2))
    distances = np.sqrt(3 * squares)
    return np.asarray((1 + distances) * np.exp(-distances))


def _white_noises(
    y: Array, modes: Array, powers: Array, log_priors: Array, rng: np.random.Generator
) -> Array:
    """By the restricted likelihood, given each kernel's modes and their powers."""
    coefficients, freedom = y @ modes, powers.shape[1]
    noise_shares = 1 / (1 + RATIOS[:, None, None] * powers)
    squares = np.sum(noise_shares * coefficients**2, axis=2) + 1e-300
    log_priors = log_priors - np.log1p(RATIOS[:, None] / USUAL_RATIO) / 2
    chances = special.softmax(log_priors + (np.log(noise_shares).sum(axis=2) - freedom * np.log(squares)) / 2)
    ratio, kernel = np.divmod(np.searchsorted(np.cumsum(chances), even_shares(rng, DRAWS)), len(powers))
    levels = np.sqrt(squares[ratio, kernel] / rng.chisquare(freedom, DRAWS))
    # Fresh noise, put right by what the data say of it. The signs of the modes then do not matter.
    noises = levels[:, None] * rng.standard_normal((DRAWS, len(y)))
    for k in np.unique(kernel):
        own = kernel == k
        shares, fresh = noise_shares[ratio[own], k], noises[own] @ modes[k]
        noises[own] += (shares * coefficients[k] + (np.sqrt(1 - shares) - 1) * fresh) @ modes[k].T
    return np.asarray(noises)
