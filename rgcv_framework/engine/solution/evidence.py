"""The likelihood of a Gaussian prior on the unknown, which every such prior shares."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ...contracts.arrays import Array
from ...contracts.modes import SolutionModes
from ...contracts.noise import Noise
from ..problem import Problem
from ..streams import Stream

#: The flat prior of the log of the greatest signal-to-noise ratio.
LEAST_RATIO, GREATEST_RATIO = -5.0, 70.0
#: Draws of correlated noise, which give its variance in each mode to a tenth.
PROBES = 200


class Hypothesis(NamedTuple):
    """A prior's log marginal likelihood, and a function that gives so many posterior draws of the unknown."""

    log_evidence: float
    draw: Callable[[int], Array]


@dataclass(frozen=True, eq=False)
class ModalData:
    """The data's coefficients, and the sum of the squares that the modes leave."""

    modes: SolutionModes
    coefficients: Array
    rest: float
    freedom: float
    noise: Noise
    rng: np.random.Generator

    @classmethod
    def of(cls, problem: Problem, modes: SolutionModes, rng: np.random.Generator) -> Self:
        outside, free = problem.y, np.isinf(modes.halving)
        coefficients = np.zeros(len(free))
        # The unpenalised part goes first, so that rounding cannot spill a large offset into the other modes.
        for part in (free, ~free):
            coefficients[part] = problem.weigh(outside).ravel() @ modes.values[:, part]
            outside = outside - (modes.values[:, part] @ coefficients[part]).reshape(outside.shape)
        # An unknown sigma has a flat prior (Gelman, 2006), which takes one degree of freedom. A flat prior of its
        # log would put nearly all its weight on data without noise, wherever those cannot be ruled out.
        freedom = max(problem.observed - int(free.sum()) - 1, 1)
        return cls(modes, coefficients, problem.inner(outside, outside), freedom, problem.design.noise, rng)

    def whitened(self, problem: Problem) -> Self:
        """For stationary noise of a known level. The modes are nearly waves, and so nearly uncorrelated under it."""
        modes = self.modes
        draws = [
            problem.weigh(problem.probe(index, Stream.CHECK)).ravel() @ modes.values
            for index in range(PROBES)
        ]
        sds = np.sqrt(np.mean(np.square(draws), axis=0)) / self.noise.sigma
        modes = modes._replace(unknowns=modes.unknowns * sds, rows=modes.rows / sds[:, None])
        return replace(self, modes=modes, coefficients=self.coefficients / sds)

    @property
    def penalised(self) -> Array:
        return np.asarray(np.isfinite(self.modes.halving))

    def log_likelihood(self, log_det: Array, scatter: Array) -> Array:
        """Of the penalised modes, whose covariance over the noise's has this determinant and quadratic form."""
        noise = self.noise
        return -(log_det + (scatter / noise.sigma**2 if noise.known else self.freedom * np.log(scatter))) / 2

    def variances(self, scatter: Array) -> Array:
        """A draw of the noise's variance for each quadratic form, as a column."""
        if self.noise.known:
            return np.reshape(self.noise.sigma**2 * self.noise.level_factors(self.rng, len(scatter)), (-1, 1))
        return (scatter / self.rng.chisquare(self.freedom, len(scatter)))[:, None]

    def drawn(self, coefficients: Array, kept: Array, variances: Array) -> Array:
        """The signal in coefficients of which these shares are signal. A mode's sign is arbitrary, and drops out."""
        normals = self.rng.standard_normal((len(variances), len(coefficients))) * np.copysign(1, coefficients)
        return np.asarray(kept * coefficients + np.sqrt(kept * variances) * normals)
