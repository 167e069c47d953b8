"""The noise level of a regression on several columns, as a Gaussian process reads it.

GCV counts as noise whatever the family cannot follow. For a tree or for neighbours in several dimensions that is
often most of what it sees, and the fit that it then chooses is further from the truth than the data are.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from .. import registry
from ..contracts.arrays import Array
from ..contracts.criterion import Terms
from ..contracts.noise import WhiteNoise
from ..contracts.verdict import Finding, Verdict
from .girard import chi_square_quantile
from .problem import Problem
from .streams import Stream, even_shares
from .terms import residual_variance

MOST_ROWS, ROWS_FOR_A_PARAMETER, MOST_STEPS = 400, 5, 40
#: The prior standard deviation of each column's log relevance about their mean.
RELEVANCE_SPREAD = 3.0
#: The rate of an exponential prior on each inverse length: one in twenty is shorter than its column's spread.
ROUGHNESS_RATE = math.log(20)


@dataclass(frozen=True, kw_only=True, eq=False)
class EstimatedNoise(WhiteNoise):
    """White noise whose variance rests on so many degrees of freedom."""

    freedom: float

    def level_factors(self, rng: np.random.Generator, count: int) -> Array:
        return np.asarray(self.freedom / chi_square_quantile(self.freedom, even_shares(rng, count)))


class ProcessLevel(NamedTuple):
    """The noise's variance, the degrees of freedom behind it, and the mean squared error on left-out rows."""

    variance: float
    freedom: float
    left_out: float


def process_level(problem: Problem) -> ProcessLevel | None:
    """None unless this is a regression by a smoother of unknown kind, with enough rows for its columns."""
    design = problem.design
    if design.x is None or problem.constant or not problem.is_regression:
        return None
    rows = problem.order[problem.streams.generator(Stream.SAMPLE).permutation(design.size)]
    rows = (rows if design.mask is None else rows[design.mask[rows]])[:MOST_ROWS]
    x, y = design.x[rows], problem.y[rows]
    x = x[:, np.ptp(x, axis=0) > 0]
    parameters = x.shape[1] + 3
    if len(rows) < ROWS_FOR_A_PARAMETER * parameters or not (x.size and np.ptp(y)):
        return None
    weights = np.ones(len(rows)) if design.weights is None else design.weights[rows]
    level = _fit((x - x.mean(axis=0)) / x.std(axis=0), (y - y.mean()) / y.std(), weights / weights.mean())
    # Each parameter that was tuned flatters the fit, as a degree of freedom does.
    unit, flattery = y.var() * weights.mean(), len(rows) / (len(rows) - parameters)
    return ProcessLevel(level.variance * unit * flattery, level.freedom, level.left_out * unit * flattery**2)


def quieter_noise(problem: Problem, level: ProcessLevel, own: Terms) -> EstimatedNoise | None:
    """The process's noise, if it both predicts better and finds less noise than the family where its GCV is least."""
    seen = residual_variance(own)
    # In standard errors. The two levels share their chance errors only as far as they share their rows.
    margin = 1 + 2 * math.sqrt(max(1 - MOST_ROWS / problem.observed, 0.0))
    if level.left_out > own.gcv or seen < level.variance * math.exp(margin * math.sqrt(2 / level.freedom)):
        return None
    sigma = math.sqrt(level.variance)
    text = (
        f"This family leaves a scatter of {math.sqrt(seen):.3g}, but a Gaussian process finds only {sigma:.3g} of "
        "noise, and predicts better. That level was used, and the stated error counts what the family misses."
    )
    return EstimatedNoise(
        shape=problem.design.shape,
        sigma=sigma,
        freedom=level.freedom,
        findings=(Finding(Verdict.RELIABLE, text),),
    )


def for_prediction(problem: Problem) -> Problem:
    """Under the process's noise, but with GCV's choice, which counts what is missed as an error on new rows."""
    text = (
        "No h brings this family's fit surely closer to the truth than the data are, so h was chosen to predict new "
        "rows best. For the closest fit at these rows, pass criterion='cl'; for better predictions, try another family."
    )
    noise = problem.given_design.noise
    noise = replace(noise, findings=(Finding(Verdict.UNRELIABLE, text), *noise.findings))
    return replace(problem.under(noise), criterion=registry.criterion("gcv"), automatic=False)


def _fit(x: Array, y: Array, weights: Array) -> ProcessLevel:
    """A plane, plus a squared-exponential kernel with a length for each column, at the mode of their posterior.

    A kernel too short to link any rows is as likely as noise. The priors decide for noise: they charge for
    roughness, and are flat in the noise's variance, not in its logarithm.
    """
    count, columns = x.shape
    plane = x @ x.T / columns + 1

    def parts(logs: Array) -> tuple[Array, Array, Array, float]:
        noise, flat, curved = np.exp(logs[:3])
        scaled = x * np.exp(logs[3:] / 2)
        squares = np.sum(scaled**2, axis=1) / 2
        kernel = curved * np.exp(scaled @ scaled.T - squares - squares[:, None])
        factor = linalg.cholesky(kernel + flat * plane + np.diag(noise / weights), lower=True)
        lower = np.tril(linalg.lapack.dpotri(factor, lower=True)[0])
        return scaled, kernel, lower + np.tril(lower, -1).T, float(np.log(np.diag(factor)).sum())

    def cost(logs: Array) -> tuple[float, Array]:
        scaled, kernel, inverse, half_log_det = parts(logs)
        solved, departures = inverse @ y, (logs[3:] - logs[3:].mean()) / RELEVANCE_SPREAD
        slopes = (inverse - np.outer(solved, solved)) / 2
        on_kernel = slopes * kernel
        on_lengths = np.sum(scaled * (on_kernel @ scaled - on_kernel.sum(axis=1)[:, None] * scaled), axis=0)
        on_levels = np.exp(logs[:2]) * [np.diag(slopes) @ (1 / weights), np.sum(slopes * plane)]
        roughness = ROUGHNESS_RATE * np.exp(logs[3:] / 2)
        prior = departures @ departures / 2 + roughness.sum() - logs[0]
        on_prior = np.r_[-1.0, 0.0, 0.0, departures / RELEVANCE_SPREAD + roughness / 2]
        return y @ solved / 2 + half_log_det + prior, np.r_[on_levels, on_kernel.sum(), on_lengths] + on_prior

    start = np.log([0.2, 0.3, 0.5, *[1 / columns] * columns])
    bounds = [(-12.0, 1.0), (-12.0, 4.0), (-12.0, 6.0), *[(-12.0, 4.0)] * columns]
    options = {"maxfun": MOST_STEPS, "ftol": 0.01 / count}
    logs = optimize.minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    inverse, variance = parts(logs)[2], math.exp(logs[0])
    slack = variance * np.diag(inverse) / weights
    left_out = np.mean(weights * (inverse @ y / np.diag(inverse)) ** 2)
    return ProcessLevel(variance, max(float(slack @ slack), 1.0), float(left_out))
