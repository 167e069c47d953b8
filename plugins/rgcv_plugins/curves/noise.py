"""The noise along a curve: white, or serially correlated, or of changing variance, or both."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from rgcv_framework import Finding, InputError, Layout, Noise, Verdict, WhiteNoise
from rgcv_framework.contracts.arrays import Array

from . import noise_serial as serial
from .noise_evidence import Screen, hidden_chances, judge, wandering
from .noise_jumps import without_jumps
from .noise_variance import FREEDOM, RUN, LocalPower, outlier_findings
from .series import NEGLIGIBLE_POWER, Series

#: Shorter series cannot show what their noise is like.
FEWEST_SAMPLES = 24
WORTH_MENTIONING = 0.025
JUMPS = Finding(
    Verdict.RELIABLE,
    "The curve jumps, so the noise level was read between the jumps. One amount of smoothing cannot suit both them "
    "and the rest; smoothing each stretch by itself will do better.",
)
HIDDEN_CORRELATION = Finding(
    Verdict.RELIABLE,
    "The series is too short to rule out correlated noise, which would call for more smoothing; the interval "
    "allows for that. If you know that the noise is independent, pass noise='white'.",
)


@dataclass(frozen=True, kw_only=True, eq=False)
class MaybeCorrelated(Noise):
    """Noise that is taken as independent, although a short series cannot prove it.

    Attributes:
        chances: For some correlations between neighbours, the chance that the noise has it.
        doubt: The standard error of the log of the noise's power.
    """

    chances: dict[float, float] = field(default_factory=dict)
    doubt: float = 0.0

    def level_factors(self, rng: np.random.Generator, count: int) -> Array:
        """That share of the replicates take the noise's power at low frequencies to be as it then would."""
        correlations = np.array([*self.chances, 0.0])
        ends = np.cumsum(list(self.chances.values()))
        drawn = correlations[np.searchsorted(ends, (rng.permutation(count) + 0.5) / count)]
        # The whole span of that spectrum, since noise that passes for white is loud just where h acts.
        return np.asarray(((1 + drawn) / (1 - drawn)) ** 2 * np.exp(self.doubt * rng.standard_normal(count)))


@dataclass(frozen=True, kw_only=True, eq=False)
class SeeminglyWhite(MaybeCorrelated, WhiteNoise):
    """White noise, for all that the data show."""


@dataclass(frozen=True, kw_only=True, eq=False)
class ChangingNoise(MaybeCorrelated):
    """Independent noise whose variance changes along x.

    Attributes:
        rows: The observed samples in order of x, as indices into the flattened y.
        profile: Each sample's variance over the mean, shaped like y; None if that is 1.
    """

    name: ClassVar[str] = "changing-variance"
    independent: ClassVar[bool] = True

    rows: Array
    profile: Array | None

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
        return serial.draw(self.coefficients, count, rng)

    def parameters(self) -> dict[str, Any]:
        covariances = serial.autocovariances(self.coefficients)
        fitted = {"correlation": float(covariances[1] / covariances[0]), "ar": self.coefficients.tolist()}
        return fitted | super().parameters()


def fit_auto(y: Array, layout: Layout) -> Noise:
    """White noise of unknown level, unless the data show correlation, a changing variance, or jumps."""
    series = Series.of(y, layout)
    if len(series) < FEWEST_SAMPLES or not (power := LocalPower.of(series)).readable:
        return WhiteNoise(shape=y.shape, sigma=_rough_sigma(series), known=False)
    closed = without_jumps(series, power.variance)
    level = _Level.of(series, power) if closed is None else _Level.between_jumps(closed)
    findings, screen = level.findings, Screen.of(level.even)
    chances = hidden_chances(level.even, screen)
    ambiguous = False
    if screen.suspicious:
        segments, reading = _first_reading(level.even, screen)
        correlated, ambiguous = judge(segments, reading, sum(chances.values()))
        if ambiguous:
            findings += (_ambiguity(reading, used=correlated),)
        if correlated:
            return _serial_noise(y.shape, level, segments, reading, findings)
    if sum(chances.values()) > WORTH_MENTIONING and not ambiguous:
        findings += (HIDDEN_CORRELATION,)
    fitted: dict[str, Any] = {
        "shape": y.shape,
        "sigma": math.sqrt(level.variance) * series.unit,
        "known": closed is not None,
        "findings": findings,
        "chances": chances,
        "doubt": level.doubt,
    }
    if level.profile is None:
        return SeeminglyWhite(**fitted)
    return ChangingNoise(**fitted, rows=series.rows, profile=level.scattered(y.shape))


def fit_correlated(y: Array, layout: Layout) -> Noise:
    """Serially correlated noise, however weak the evidence for it."""
    series = Series.of(y, layout)
    if len(series) < FEWEST_SAMPLES:
        raise InputError(f"correlated noise needs at least {FEWEST_SAMPLES} samples, not {len(series)}")
    level = _Level.of(series, LocalPower.of(series))
    segments, reading = _first_reading(level.even, Screen.of(level.even))
    return _serial_noise(y.shape, level, segments, reading, level.findings)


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

    @classmethod
    def between_jumps(cls, closed: Series) -> "_Level":
        power = LocalPower.of(closed)
        level, error = cls.of(closed, power), math.sqrt(2 / FREEDOM / len(power.powers))
        return level._replace(doubt=math.hypot(level.doubt, error), findings=(JUMPS, *level.findings))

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


def _ambiguity(reading: serial.Reading, *, used: bool) -> Finding:
    taken, other = ("correlated", "white") if used else ("white", "correlated")
    return Finding(
        Verdict.UNCERTAIN,
        f"Correlated noise ({reading.coefficients[0]:.2f} between neighbours) and a rougher signal in white "
        f"noise both fit these data. The noise was taken as {taken}; if you know better, pass "
        f"noise={other!r}.",
    )


def _serial_noise(
    shape: tuple[int, ...],
    level: _Level,
    segments: list[serial.Segment],
    first: serial.Reading,
    findings: tuple[Finding, ...],
) -> SerialNoise:
    segments, reading, stride = serial.thinned(level.even, segments, serial.best_order(segments, first))
    coefficients = reading.coefficients if stride == 1 else reading.coefficients ** (1 / stride)
    covariances = serial.autocovariances(coefficients)
    correlation = covariances[1] / covariances[0]
    text = f"The noise is correlated along x ({correlation:.2f} between neighbours); this is allowed for."
    return SerialNoise(
        shape=shape,
        sigma=level.even.unit * math.sqrt(reading.variance * serial.autocovariances(reading.coefficients)[0]),
        findings=(Finding(Verdict.RELIABLE, text), *wandering(segments, reading), *findings),
        rows=level.even.rows,
        profile=level.scattered(shape),
        doubt=math.hypot(serial.power_doubt(reading), level.doubt),
        coefficients=coefficients,
    )
