"""Noise models, and the fitted noise that they return."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

import numpy as np

from .arrays import Array
from .errors import InputError
from .layout import Layout
from .verdict import Finding


@dataclass(frozen=True, kw_only=True, eq=False)
class Noise:
    """The noise in one data set, at unit weight. Subclass it and override what differs from white noise.

    Attributes:
        shape: The shape of y.
        sigma: The root-mean-square level over all observed samples.
        known: False if `sigma` is only a rough scale; the engine then uses GCV and estimates the level.
        kurtosis: Its excess over a Gaussian's, as far as the data show any. It misleads nonlinear smoothers.
        outliers: The indices of lone wild samples, such as hot pixels; None if they were not looked for.
        findings: Why this model was picked, and any doubts about it.
    """

    shape: tuple[int, ...]
    sigma: float
    known: bool = True
    kurtosis: float = 0.0
    outliers: tuple[Array, ...] | None = None
    findings: tuple[Finding, ...] = ()

    @property
    def name(self) -> str:
        """The model's name, for reports. A subclass may set this and the next as plain class attributes."""
        return "custom"

    @property
    def independent(self) -> bool:
        """Whether samples are uncorrelated, so that `variance()` says everything."""
        return False

    @property
    def is_white(self) -> bool:
        """Whether it is independent and of one level. The engine may then use that law instead of calling `draw`."""
        return False

    def variance(self) -> Array | float:
        """Each sample's variance, in any form that broadcasts to `shape`."""
        return self.sigma**2

    def variance_at(self, truth: Array) -> Array | float:
        """The same if the noise-free values were these, which a fit tells more sharply than the data do."""
        return self.variance()

    def texture(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        """A unit-variance field with the noise's correlation; `shape` has y's axes, at any lengths."""
        return rng.standard_normal(shape)

    def draw(self, rng: np.random.Generator) -> Array:
        """A Gaussian probe shaped like y, with the noise's covariance."""
        probe: Array = self.texture(self.shape, rng) * np.sqrt(self.variance())
        return probe

    def level_factors(self, rng: np.random.Generator, count: int) -> Array:
        """Plausible ratios of the true noise power to the fitted one, at the scales where h acts.

        Each augmented replicate takes one, which is how doubt about the noise widens the interval.
        """
        return np.ones(count)

    def transfer(self, y: Array) -> Self:
        """The same fitted model for other samples from the same instrument, such as a crop."""
        return replace(self, shape=y.shape, outliers=None)

    def fallback(self) -> Noise | None:
        """Another reading of the same data, which the engine tries if what it removed does not look like this one."""
        return None

    def rival(self) -> Noise | None:
        """A reading that fits about as well and finds more noise. Nothing is vouched for that it would explain."""
        return None

    def state(self) -> dict[str, Any]:
        """Plain data for a settings file. Its "model" names the noise model whose `restore(state)` reads it."""
        if not self.is_white:
            raise InputError(f"the noise {self.name!r} cannot be saved: it has no `state` of its own")
        return {"model": None, "shape": self.shape, "sigma": self.sigma, "known": self.known}

    def parameters(self) -> dict[str, Any]:
        """Fitted values other than `sigma`, ready for JSON."""
        return {}


class _WhiteType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        white = cls is WhiteNoise and isinstance(instance, Noise) and instance.is_white
        return white or super().__instancecheck__(instance)


@dataclass(frozen=True, kw_only=True, eq=False)
class WhiteNoise(Noise, metaclass=_WhiteType):
    """Independent noise of one level. Any fitted noise that is white counts as an instance."""

    name: ClassVar[str] = "white"
    independent: ClassVar[bool] = True
    is_white: ClassVar[bool] = True


@dataclass(frozen=True, kw_only=True, eq=False)
class WorkingNoise(WhiteNoise):
    """That of a model's working response, which its weights and its whitening have made white.

    Attributes:
        fixed: Whether the response's own law gives the level, as a Poisson's does.
        doubt: The standard error of the log of its power at the fit's scales, from an estimated correlation.
        floor: The noise as it was read under a rough term, whose jumps or fine detail GCV may count as noise.
    """

    known: bool = False
    fixed: bool = False
    doubt: float = 0.0
    floor: Noise | None = None

    def fallback(self) -> Noise | None:
        return self.floor

    def level_factors(self, rng: np.random.Generator, count: int) -> Array:
        return np.exp(self.doubt * rng.standard_normal(count))


@runtime_checkable
class NoiseModel(Protocol):
    """A kind of noise. `white` takes the option `sigma`; `auto` is the default.

    It may also have `restore(state)`, the inverse of `Noise.state`. `rgcv.calibrate` calls `auto`'s
    `calibrate(frames, layout)`, where the layout is one frame's. For a dark scene, `rgcv.deconvolve` calls its
    `fit_blurred(y, layout, psf)`, which returns photon noise, or None if it finds none. For a skewed column,
    `rgcv.additive` asks its `is_simpler(y, layout, scale)` whether a series is clearly simpler against `scale(x)`.
    `rgcv.regularize` calls its `fit_passed(y, layout, images)` for a series that an operator has made.
    """

    name: ClassVar[str]

    def fit(self, y: Array, layout: Layout) -> Noise:
        """Fit the model to y, which is read-only, finite, and meaningless where `layout.mask` is False."""
