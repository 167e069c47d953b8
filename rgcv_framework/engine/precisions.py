"""Where the noise's level varies along a curve, each sample is weighted by its estimated precision."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..contracts.arrays import Array, H
from ..contracts.errors import InputError
from ..contracts.noise import Noise
from .problem import Problem
from .streams import Stream

PROBES = 32
#: Bias shows in the residuals' means over this many samples.
SLOW_WIDTH = 10
#: The standard errors by which residuals must be smoother than the noise's before that counts as bias.
MIN_Z = 3.5


@dataclass(frozen=True, kw_only=True, eq=False)
class EvenedNoise(Noise):
    """`uneven` as it is at unit weight, once the weights hold its changes of level."""

    uneven: Noise

    @property
    def independent(self) -> bool:
        return self.uneven.independent

    @property
    def is_white(self) -> bool:
        return self.uneven.independent

    def texture(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return self.uneven.texture(shape, rng)

    def level_factors(self, rng: np.random.Generator, count: int) -> Array:
        return self.uneven.level_factors(rng, count)


def weighted(problem: Problem) -> Problem:
    """The problem with its weights times precisions of mean 1; unchanged unless it is such a curve's."""
    design, noise = problem.design, problem.design.noise
    variances = np.asarray(noise.variance())
    # A bare function is never told the weights, and a nonlinear smoother reads the variances for itself.
    takes_weights = problem.traits.linear or problem.capabilities.spectral
    if not (design.is_curve and takes_weights and variances.shape == design.shape and variances.min() > 0):
        return problem
    precisions = variances.min() / variances
    mean = float(np.mean(precisions, where=True if design.mask is None else design.mask))
    evened = EvenedNoise(
        shape=design.shape,
        sigma=float(np.sqrt(variances.min() / mean)),
        known=noise.known,
        findings=noise.findings,
        uneven=noise,
    )
    weights = precisions / mean * (1.0 if design.weights is None else design.weights)
    even = replace(design, weights=weights, noise=evened)
    try:
        return replace(problem, design=even, smoother=problem.bound_to(even), unweighted=design)
    except InputError:
        return problem


class PlainError(NamedTuple):
    """The squared error of a weighted fit, in the user's own loss.

    Attributes:
        scale: Its ratio to the error in the weighted loss.
        variance: The part that is noise in the fit.
        bias: The part that the residuals clearly show; else 0.
    """

    scale: float = 1.0
    variance: float = 0.0
    bias: float = 0.0


def plain_error(problem: Problem, h: H, fit: Array, variance: float) -> PlainError:
    """From draws of the noise, whose variance at unit weight this is."""
    if problem.unweighted is None:
        return PlainError()
    plain = problem.plain
    roots = np.sqrt(plain.weigh(np.ones(fit.shape)))

    def smoothness(residuals: Array) -> float:
        """It shows bias without trusting the variances, which are least sure where they are largest."""
        values = (roots * residuals).ravel()[problem.order]
        slow = ndimage.uniform_filter1d(values, SLOW_WIDTH, mode="constant")
        return float(np.log((slow @ slow + 1e-300) / (np.sum(np.diff(values) ** 2) + 1e-300)))

    rows = []
    for index in range(PROBES):
        probe = problem.probe(1 + index, Stream.CHECK) * (np.sqrt(variance) / problem.design.noise.sigma)
        kept = problem.apply(probe, h)
        left = probe - kept
        rows.append(
            [problem.inner(kept, kept), plain.inner(kept, kept), plain.inner(left, left), smoothness(left)]
        )
    even, uneven, removed, of_noise = np.transpose(rows)
    scale = uneven.sum() / even.sum()
    residuals = problem.y - fit
    shows = smoothness(residuals) > of_noise.mean() + MIN_Z * of_noise.std(ddof=1)
    bias = max(plain.inner(residuals, residuals) - removed.mean(), 0.0) * shows
    return PlainError(float(scale), float(uneven.mean() / problem.n), float(bias / problem.n))
