"""The registered noise models."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.design import Layout
from rgcv_framework.contracts.errors import InputError
from rgcv_framework.contracts.noise import Noise, WhiteNoise
from rgcv_framework.contracts.operators import Images

from . import counts, given, series
from .image import choice, findings
from .image import given as checked
from .image.laws import Line
from .image.repeats import fit_repeats
from .image.survey import Survey
from .photons import read_photons
from .rough import no_noise, rough_scale
from .state import restored


@dataclass(frozen=True)
class Auto:
    """The simplest of the other models that the data do not contradict. A finding says which, and why."""

    name: ClassVar[str] = "auto"

    def fit(self, y: Array, layout: Layout) -> Noise:
        if layout.is_curve:
            return series.fit_auto(y, layout)
        return _read(y, layout, choice.fit_auto)

    def fit_blurred(self, y: Array, layout: Layout, psf: Array) -> Noise | None:
        return read_photons(y, layout, psf)

    def fit_passed(self, y: Array, layout: Layout, images: Images) -> Noise | None:
        return series.fit_passed(y, layout, images)

    def is_simpler(self, y: Array, layout: Layout, scale: Callable[[Array], Array]) -> bool:
        return series.is_simpler(y, layout, scale)

    def calibrate(self, frames: Array, layout: Layout) -> Noise:
        return fit_repeats(frames, layout)

    def restore(self, state: dict[str, Any]) -> Noise:
        return restored(state)


@dataclass(frozen=True)
class White:
    """Independent noise of one level.

    Args:
        sigma: Its standard deviation, in the data's units. By default it is read from an image's flat parts.
    """

    name: ClassVar[str] = "white"
    sigma: float | None = None

    def __post_init__(self) -> None:
        _check("sigma", self.sigma, "a positive number", above=0.0)

    def fit(self, y: Array, layout: Layout) -> Noise:
        if layout.is_curve:
            return series.fit_white(y, layout, self.sigma)
        if self.sigma is None:
            return _read(y, layout, checked.fit_white)
        survey, sigma = Survey.of(y, layout, checked.TILES_TO_CHECK), float(self.sigma)
        return checked.with_sigma(survey, sigma) if survey else WhiteNoise(shape=y.shape, sigma=sigma)


@dataclass(frozen=True)
class PoissonGaussian:
    """Independent noise with variance = gain * intensity + offset. What is not given is fitted.

    Args:
        gain: The data's units for each photon; 1 for plain counts.
        offset: The variance at intensity 0: that of the read noise, less gain times the black level.
    """

    name: ClassVar[str] = "poisson-gaussian"
    gain: float | None = None
    offset: float | None = None

    def __post_init__(self) -> None:
        _check("offset", self.offset, "a finite number")
        if self.gain != 0:
            _check("gain", self.gain, "a number that is not negative", above=0.0)
        elif self.offset is not None and self.offset <= 0:
            raise InputError("with a gain of 0, offset must be positive")

    def fit(self, y: Array, layout: Layout) -> Noise:
        line = Line(*(None if value is None else float(value) for value in (self.gain, self.offset)))
        survey = Survey.of(y, layout)
        if survey is not None and survey.noisy:
            return checked.with_line(survey, line)
        if survey is not None and None in line:
            return no_noise(y, layout, findings.NOISE_FREE)
        return counts.fit_samples(y, layout, line)


@dataclass(frozen=True, eq=False)
class Correlated:
    """Noise that is shared between neighbours or channels. With no options, all of it is fitted.

    Args:
        covariance: The covariance at each lag, with an axis for each smoothed axis and lag 0 in the middle.
            For a curve it may instead start at lag 0.
        autocorrelation: The same, without the level.
        sigma: The level that goes with `autocorrelation`; fitted by default.
    """

    name: ClassVar[str] = "correlated"
    covariance: ArrayLike | None = None
    autocorrelation: ArrayLike | None = None
    sigma: float | None = None

    def __post_init__(self) -> None:
        _check("sigma", self.sigma, "a positive number", above=0.0)
        if self.covariance is not None and self.autocorrelation is not None:
            raise InputError("give either the covariance or the autocorrelation, not both")
        if self.sigma is not None and self.autocorrelation is None:
            raise InputError(
                "sigma is the level that goes with an autocorrelation; give both, or the covariance"
            )

    def fit(self, y: Array, layout: Layout) -> Noise:
        if self.covariance is not None:
            lags = given.centred(self.covariance, "covariance")
            return given.with_covariance(y, layout, lags, math.sqrt(lags.max()))
        if self.autocorrelation is not None:
            return given.with_covariance(
                y, layout, given.centred(self.autocorrelation, "autocorrelation"), self.sigma
            )
        if layout.is_curve:
            return series.fit_correlated(y, layout)
        survey = Survey.of(y, layout)
        if survey is None:
            raise InputError(
                "correlated noise can be fitted to a curve, or to an image with 32 x 32 observed pixels or more; "
                "for other grids give its covariance"
            )
        return (
            choice.fit_asked_correlation(survey) if survey.noisy else no_noise(y, layout, findings.NOISE_FREE)
        )


def _read(y: Array, layout: Layout, reading: Callable[[Survey], Noise]) -> Noise:
    """Where no level can be read, white noise of a rough scale."""
    if (survey := Survey.of(y, layout)) is None:
        return WhiteNoise(shape=y.shape, sigma=rough_scale(y, layout), known=False)
    return reading(survey) if survey.noisy else no_noise(y, layout, findings.NOISE_FREE)


def _check(name: str, value: float | None, kind: str, above: float = -math.inf) -> None:
    if value is not None and not (isinstance(value, Real) and above < value < math.inf):
        raise InputError(f"{name} must be {kind}, not {value!r}")
