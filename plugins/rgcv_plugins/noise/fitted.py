"""What every built-in noise model returns: a variance, a correlation, and the law of its own error."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.errors import InputError
from rgcv_framework.contracts.noise import Noise

from .image.variance_map import VarianceMap
from .texture import Texture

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
        data: What that map was given, if each sample's own value bears on its probes.
        correlation: None if the samples are independent.
        log_errors: Equally likely values of log(true power / fitted power), at the scales where h acts.
        values: The fitted parameters of the variance.
        next_reading: Fits the reading to fall back on, and `rival_reading` the one that finds more noise.
    """

    label: str = "white"
    variances: Array | None = None
    variance_map: VarianceMap | None = None
    data: Array | None = None
    correlation: Correlation | None = None
    log_errors: Array = field(default_factory=lambda: np.zeros(1))
    values: dict[str, Any] = field(default_factory=dict)
    next_reading: Callable[[], Noise] | None = None
    rival_reading: Callable[[], Noise] | None = None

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

    def variance_at(self, truth: Array) -> Array | float:
        return self.variance() if self.variance_map is None else self.variance_map(truth, sharp=True)[0]

    def texture(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.standard_normal(shape) if self.correlation is None else self.correlation.draw(shape, rng)

    def draw(self, rng: np.random.Generator) -> Array:
        return np.asarray(self.texture(self.shape, rng) * self._probe_levels)

    @cached_property
    def _probe_levels(self) -> Array:
        """Noise that grows with brightness is lopsided, and Stein's identity then takes this variance.

        It lies halfway between that at a sample's mean and that at its own value.
        """
        if self.data is None or self.variance_map is None or self.label == "correlated":
            return np.sqrt(self.variance())
        return np.sqrt((self.variance() + replace(self.variance_map, width=0.0)(self.data)[0]) / 2)

    def level_factors(self, rng: np.random.Generator, count: int) -> Array:
        # One draw from each of `count` equally likely slices steadies the interval's ends.
        return np.asarray(np.exp(np.quantile(self.log_errors, (rng.permutation(count) + 0.5) / count)))

    def fallback(self) -> Noise | None:
        return None if self.next_reading is None else self.next_reading()

    def rival(self) -> Noise | None:
        return None if self.rival_reading is None else self.rival_reading()

    def transfer(self, y: Array) -> Self:
        if self.variance_map is not None:
            axis = self.variance_map.channel_axis
            if y.ndim != len(self.shape) or (axis is not None and y.shape[axis] != self.shape[axis]):
                raise InputError(
                    f"this noise was fitted to data of shape {self.shape}, whose axes or channels differ from {y.shape}"
                )
        variances, sigma = (None, self.sigma) if self.variance_map is None else self.variance_map(y)
        return replace(
            self,
            shape=y.shape,
            sigma=sigma,
            variances=variances,
            data=None if self.variance_map is None else y,
            outliers=None,
            next_reading=None,
            rival_reading=None,
        )

    def state(self) -> dict[str, Any]:
        if not isinstance(self.correlation, Texture | None):
            raise InputError("the correlated noise of a series cannot be saved")
        return {
            "model": "auto",
            "name": self.label,
            "shape": self.shape,
            "sigma": self.sigma,
            "known": self.known,
            "kurtosis": self.kurtosis,
            "log_errors": self.log_errors,
            "parameters": self.values,
            "findings": self.findings,
            "variance_map": self.variance_map and asdict(self.variance_map),
            "correlation": self.correlation and asdict(self.correlation),
        }

    def parameters(self) -> dict[str, Any]:
        return self.values | ({} if self.correlation is None else self.correlation.parameters())
