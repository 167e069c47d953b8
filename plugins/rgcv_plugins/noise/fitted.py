"""What every built-in noise model returns: a variance, a correlation, and the law of its own error."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np

from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.noise import Noise

#: The middles of equally likely slices of (0, 1), at which laws of error are tabulated.
SHARES = (np.arange(200) + 0.5) / 200


def sum_of(first: Array, second: Array) -> Array:
    """The law of the sum of two independent errors, each given by equally likely values."""
    return np.asarray(np.quantile(np.add.outer(first, second[2::5]), SHARES))


class Correlation(Protocol):
    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        """A Gaussian field of variance 1, with y's axes at any lengths."""

    def parameters(self) -> dict[str, Any]: ...


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedNoise(Noise):
    """One reading of the noise in a data set.

    Attributes:
        label: Its `name`.
        variances: Each sample's, in a form that broadcasts to y; None if all are sigma^2.
        variance_map: Gives the variances and sigma of other samples. Without it they get the mean variance.
        correlation: None if the samples are independent.
        log_errors: Equally likely values of log(true power / fitted power), at the scales where h acts.
        values: The fitted parameters of the variance.
        next_reading: Fits the reading to fall back on.
    """

    label: str = "white"
    variances: Array | None = None
    variance_map: Callable[[Array], tuple[Array, float]] | None = None
    correlation: Correlation | None = None
    log_errors: Array = field(default_factory=lambda: np.zeros(1))
    values: dict[str, Any] = field(default_factory=dict)
    next_reading: Callable[[], Noise] | None = None

    @property
    def name(self) -> str:
        return self.label

    @property
    def independent(self) -> bool:
        return self.correlation is None

    @property
    def is_white(self) -> bool:
        return self.correlation is None and self.variances is None

    def variance(self) -> Array | float:
        return self.sigma**2 if self.variances is None else self.variances

    def texture(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.standard_normal(shape) if self.correlation is None else self.correlation.draw(shape, rng)

    def level_factors(self, rng: np.random.Generator, count: int) -> Array:
        # One draw from each of `count` equally likely slices steadies the interval's ends.
        return np.asarray(np.exp(np.quantile(self.log_errors, (rng.permutation(count) + 0.5) / count)))

    def fallback(self) -> Noise | None:
        return None if self.next_reading is None else self.next_reading()

    def transfer(self, y: Array) -> Self:
        variances, sigma = (None, self.sigma) if self.variance_map is None else self.variance_map(y)
        return replace(
            self, shape=y.shape, sigma=sigma, variances=variances, outliers=None, next_reading=None
        )

    def parameters(self) -> dict[str, Any]:
        return self.values | ({} if self.correlation is None else self.correlation.parameters())
