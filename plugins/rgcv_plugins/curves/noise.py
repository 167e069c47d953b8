"""The noise along a curve: white, or serially correlated, or of changing variance, or both."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from rgcv_framework import Finding, InputError, Layout, Noise, Verdict, WhiteNoise
from rgcv_framework.contracts.arrays import Array

from . import noise_serial as serial
from .noise_variance import RUN, LocalPower, outlier_findings
from .series import NEGLIGIBLE_POWER, SCRAMBLING_SEED, Series, dot

#: Shorter series cannot show what their noise is like.
FEWEST_SAMPLES = 24
#: Runs this long, less a parabola, keep most of the evidence of correlation and little of the signal.
SCREEN_RUN = 16
#: The share of the runs that is read; the louder ones may hold jumps, spikes or fast oscillations.
QUIET_SHARE = 0.7
#: The standard error of the screen's correlation under white noise, times the root of the sample size.
SCREEN_ERROR = 0.95
#: A weaker correlation changes the noise's power too little to matter.
LEAST_CORRELATION = 0.03
#: Gains in deviance from which correlation is suspected, is used, and is beyond doubt.
SUSPECTED, SIGNIFICANT, CERTAIN = 5.0, 8.0, 16.0
#: A signal that takes this share of a segment's basis leaves residuals that are not noise.
SATURATED = 0.7


@dataclass(frozen=True, kw_only=True, eq=False)
class ChangingNoise(Noise):
    """Independent noise whose variance changes along x.

    Attributes:
        rows: The observed samples in order of x, as indices into the flattened y.
        profile: Each sample's variance over the mean, shaped like y; None if that is 1.
        doubt: The standard error of the log of the noise's power.
    """

    name: ClassVar[str] = "changing-variance"
    independent: ClassVar[bool] = True

    rows: Array
    profile: Array | None
    doubt: float

    def variance(self) -> Array | float:
        return self.sigma**2 if self.profile is None else self.sigma**2 * self.profile

    def _sequence(self, count: int, rng: np.random.Generator) -> Array:
        return rng.standard_normal(count)

    def texture(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        if shape != self.shape:
            return self._sequence(math.prod(shape), rng).reshape(shape)
        field = np.zeros(math.prod(shape))
        field[self.rows] = self._sequence(len(self.rows), rng)
        return field.reshape(shape)

    def level_factors(self, rng: np.random.Generator, count: int) -> Array:
        return np.exp(self.doubt * rng.standard_normal(count))

    def transfer(self, y: Array) -> Self:
        return replace(self, shape=y.shape, rows=np.arange(y.size), profile=None)

    def parameters(self) -> dict[str, Any]:
        if self.profile is None:
            return {}
        levels = self.sigma * np.sqrt(self.profile.ravel()[self.rows])
        return {"lowest_sigma": float(levels.min()), "highest_sigma": float(levels.max())}


@dataclass(frozen=True, kw_only=True, eq=False)
class SerialNoise(ChangingNoise):
    """An autoregression from each observed sample to the next in x, with a level that may change."""

    name: ClassVar[str] = "correlated"
    independent: ClassVar[bool] = False

    coefficients: Array

    def _sequence(self, count: int, rng: np.random.Generator) -> Array:
        return _autoregression(self.coefficients, count, rng)

    def parameters(self) -> dict[str, Any]:
        covariances = serial.autocovariances(self.coefficients)
        fitted = {"correlation": float(covariances[1] / covariances[0]), "ar": self.coefficients.tolist()}
        return fitted | super().parameters()


def _autoregression(coefficients: Array, count: int, rng: np.random.Generator) -> Array:
    from scipy.signal import lfilter

    recursion = np.append(1, -coefficients)
    settling = math.ceil(6 / (1 - np.abs(np.roots(recursion)).max()))
    gain = serial.autocovariances(coefficients)[0] ** -0.5
    sequence: Array = lfilter([gain], recursion, rng.standard_normal(settling + count))[settling:]
    return sequence


class Screen(NamedTuple):
    """The correlation of neighbours within the quieter short runs, less what white noise would show."""

    correlation: float
    error: float

    @classmethod
    def of(cls, series: Series) -> "Screen":
        runs = series.runs(SCREEN_RUN, 2)
        (*_, residuals), basis = series.detrended(runs, 2)
        powers = dot(residuals, residuals)
        expected = -sum(dot(column[1:], column[:-1]) for column in basis) / (SCREEN_RUN - len(basis))
        excess = dot(residuals[1:], residuals[:-1]) / (powers + NEGLIGIBLE_POWER) - expected
        # Under white noise a run's power says nothing of its shape, so this choice biases nothing.
        quiet = (powers > NEGLIGIBLE_POWER) & (powers <= np.quantile(powers, QUIET_SHARE) * (1 + 1e-9))
        correlation = float(excess[quiet].mean()) if quiet.any() else 0.0
        return cls(correlation, SCREEN_ERROR / math.sqrt(min(len(series), runs.size)))

    @property
    def suspicious(self) -> bool:
        # Positive correlation is the commoner, and the more harmful to miss.
        limit = (1.6 if self.correlation > 0 else 2.8) * self.error
        return abs(self.correlation) > max(limit, LEAST_CORRELATION / 2)


def fit_auto(y: Array, layout: Layout) -> Noise:
    """White noise of unknown level, unless the data clearly show correlation or a changing variance."""
    series = Series.of(y, layout)
    if len(series) < FEWEST_SAMPLES or not (power := LocalPower.of(series)).readable:
        return WhiteNoise(shape=y.shape, sigma=_rough_sigma(series), known=False)
    level = _Level.of(series, power)
    findings = level.findings
    if (screen := Screen.of(level.even)).suspicious:
        segments, reading = _first_reading(level.even, screen)
        gain = serial.read(segments, np.empty(0)).deviance - reading.deviance
        if gain > SUSPECTED and _is_noise(segments, reading):
            if gain < CERTAIN:
                findings += (_ambiguity(reading, used=gain > SIGNIFICANT),)
            if gain > SIGNIFICANT:
                return _serial_noise(y.shape, level, serial.best_order(segments, reading), findings)
    sigma = math.sqrt(level.variance) * series.unit
    if level.profile is None:
        return WhiteNoise(shape=y.shape, sigma=sigma, known=False, findings=findings)
    return ChangingNoise(
        shape=y.shape,
        sigma=sigma,
        known=False,
        findings=findings,
        rows=series.rows,
        profile=level.scattered(y.shape),
        doubt=level.doubt,
    )


def fit_correlated(y: Array, layout: Layout) -> Noise:
    """Serially correlated noise, however weak the evidence for it."""
    series = Series.of(y, layout)
    if len(series) < FEWEST_SAMPLES:
        raise InputError(f"correlated noise needs at least {FEWEST_SAMPLES} samples, not {len(series)}")
    level = _Level.of(series, LocalPower.of(series))
    segments, reading = _first_reading(level.even, Screen.of(level.even))
    return _serial_noise(y.shape, level, serial.best_order(segments, reading), level.findings)


class _Level(NamedTuple):
    """How strong the noise is, and where. `even` is the series reweighted to a constant variance."""

    even: Series
    variance: float
    profile: Array | None
    doubt: float
    findings: tuple[Finding, ...]

    @classmethod
    def of(cls, series: Series, power: LocalPower) -> "_Level":
        profile = power.profile(len(series))
        if profile is None:
            return cls(series, power.variance, None, 0.0, outlier_findings(series, power.variance))
        even = replace(series, roots=series.roots / np.sqrt(profile))
        low, high = series.unit * np.sqrt(power.variance * np.quantile(profile[::RUN], [0.02, 0.98]))
        text = f"The noise's level changes along x, from about {low:.2g} to {high:.2g}; this is allowed for."
        findings = (Finding(Verdict.RELIABLE, text), *outlier_findings(even, power.variance))
        return cls(even, power.variance, profile, math.sqrt(2 * profile.var() / len(series)), findings)

    def scattered(self, shape: tuple[int, ...]) -> Array | None:
        """The profile in the caller's order."""
        if self.profile is None:
            return None
        profile = np.ones(math.prod(shape))
        profile[self.even.rows] = self.profile
        return profile.reshape(shape)


def _rough_sigma(series: Series) -> float:
    steps = np.diff(series.y) / np.hypot(1 / series.roots[1:], 1 / series.roots[:-1])
    return series.unit * (math.sqrt(steps @ steps / max(len(steps), 1)) or math.sqrt(NEGLIGIBLE_POWER))


def _first_reading(series: Series, screen: Screen) -> tuple[list[serial.Segment], serial.Reading]:
    # Starting high keeps the search from the white reading, in which the spline follows the noise.
    return serial.first_order(serial.segments_of(series), float(np.clip(2.5 * screen.correlation, -0.9, 0.9)))


def _is_noise(segments: list[serial.Segment], reading: serial.Reading) -> bool:
    """Whether the correlation is in the quiet runs too, as that of noise is and a rough signal's is not."""
    if reading.saturation > SATURATED or abs(reading.coefficients[0]) < LEAST_CORRELATION:
        return False
    found = [
        Screen.of(replace(segment.series, y=residuals / segment.series.roots)).correlation
        for segment, residuals in zip(segments, reading.residuals, strict=True)
    ]
    index = np.arange(4096)
    implied = []
    for coefficients in (reading.coefficients, 1e-9 * reading.coefficients):
        sample = _autoregression(coefficients, len(index), np.random.default_rng(SCRAMBLING_SEED))
        implied.append(Screen.of(Series(index, index, sample, np.ones(len(index)), 1.0)).correlation)
    return bool(np.mean(found) / (implied[0] - implied[1]) > 0.55)


def _ambiguity(reading: serial.Reading, *, used: bool) -> Finding:
    taken, other = ("correlated", "white") if used else ("white", "correlated")
    return Finding(
        Verdict.UNCERTAIN,
        f"Correlated noise ({reading.coefficients[0]:.2f} between neighbours) and a rougher signal in white "
        f"noise both fit these data. The noise was taken as {taken}; if you know better, pass "
        f"noise={other!r}.",
    )


def _serial_noise(
    shape: tuple[int, ...], level: _Level, reading: serial.Reading, findings: tuple[Finding, ...]
) -> SerialNoise:
    covariances = serial.autocovariances(reading.coefficients)
    text = (
        f"The noise is correlated along x ({covariances[1] / covariances[0]:.2f} between neighbours); "
        "this is allowed for."
    )
    return SerialNoise(
        shape=shape,
        sigma=level.even.unit * math.sqrt(reading.variance * covariances[0]),
        findings=(Finding(Verdict.RELIABLE, text), *findings),
        rows=level.even.rows,
        profile=level.scattered(shape),
        doubt=math.hypot(serial.power_doubt(reading), level.doubt),
        coefficients=reading.coefficients,
    )
