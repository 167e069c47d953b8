"""What the noise models return."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.noise import Noise, WhiteNoise

from .texture import Texture
from .variance_map import VarianceMap


class Doubt(NamedTuple):
    """How far the log of the true noise power may be from the fitted one.

    Attributes:
        either_way: The scale of a Student's t error.
        texture: The scale of an exponential error, since a picture can only add to a reading.
        clipping: The most that clipping takes away from a level that was given.
        one_sided: The mean of an exponential error of which nothing has been taken out; negative if the fit is high.
    """

    either_way: float = 0.0
    texture: float = 0.0
    clipping: float = 0.0
    one_sided: float = 0.0

    def factors(self, rng: np.random.Generator, count: int) -> Array:
        # One draw from each of `count` equally likely slices steadies the interval's ends.
        first, second, third, fourth = (
            (rng.permutation(count) + rng.uniform(0.1, 0.9, count)) / count for _ in self
        )
        logs = (
            self.either_way * stdtrit(6, first)
            + self.texture * np.log(2 * second)
            - self.clipping * third
            - self.one_sided * np.log(fourth)
        )
        factors: Array = np.exp(np.clip(logs, -3.0, 3.0))
        return factors


@dataclass(frozen=True, kw_only=True, eq=False)
class Estimated(Noise):
    doubt: Doubt = field(default_factory=Doubt)

    def level_factors(self, rng: np.random.Generator, count: int) -> Array:
        return self.doubt.factors(rng, count)


@dataclass(frozen=True, kw_only=True, eq=False)
class EstimatedWhite(Estimated, WhiteNoise):
    """White noise whose level is not known exactly."""


@dataclass(frozen=True, kw_only=True, eq=False)
class UnevenWhite(Estimated):
    """Independent noise whose level differs between channels, or is cut by clipping or constant regions.

    Attributes:
        variances: What `mapping` gives for y.
        mapping: None if the variances cannot be carried to other samples, which then get their mean.
        values: The fitted parameters.
    """

    name: ClassVar[str] = "uneven white"
    independent: ClassVar[bool] = True

    variances: Array | float
    mapping: VarianceMap | None = None
    values: dict[str, Any] = field(default_factory=dict)

    def variance(self) -> Array | float:
        return self.variances

    def transfer(self, y: Array) -> Self:
        variances, sigma = (self.sigma**2, self.sigma) if self.mapping is None else self.mapping(y)
        return replace(self, shape=y.shape, sigma=sigma, variances=variances)

    def parameters(self) -> dict[str, Any]:
        return dict(self.values)


@dataclass(frozen=True, kw_only=True, eq=False)
class PoissonGaussianNoise(UnevenWhite):
    """Independent noise whose variance is a line in the brightness."""

    name: ClassVar[str] = "poisson-gaussian"


@dataclass(frozen=True, kw_only=True, eq=False)
class SignalDependentNoise(UnevenWhite):
    """Independent noise whose variance is a free function of the brightness."""

    name: ClassVar[str] = "signal-dependent"


@dataclass(frozen=True, kw_only=True, eq=False)
class CorrelatedNoise(UnevenWhite):
    """Noise shared between neighbours or channels, whose variance may also follow the brightness."""

    name: ClassVar[str] = "correlated"
    independent: ClassVar[bool] = False

    pattern: Texture

    def texture(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return self.pattern.draw(shape, rng)

    def parameters(self) -> dict[str, Any]:
        values = {**self.values, "neighbour_correlation": self.pattern.neighbour_correlations()}
        if len(self.pattern.mixing) > 1:
            values["channel_correlation"] = self.pattern.channel_correlation().tolist()
        return values


@dataclass(frozen=True, kw_only=True, eq=False)
class ScannedPoissonGaussianNoise(CorrelatedNoise):
    """Photon noise with the slight correlation of a scanning detector."""

    name: ClassVar[str] = "poisson-gaussian"
