"""From a series to its fitted noise, and the reasons for it."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from rgcv_framework import Finding, InputError, Layout, Noise, Verdict
from rgcv_framework.contracts.arrays import Array

from ..fitted import FittedNoise
from . import events
from .autoregression import Autoregression
from .choice import CLEAR, Choice
from .periodogram import simplest
from .samples import Series
from .variance import LocalPower
from .whittle import Textured, Walk

RELIABLE, UNCERTAIN, UNRELIABLE = Verdict
#: Shorter series cannot show what their noise is like.
FEWEST_SAMPLES = 24
#: Noise that forgets itself fewer times than this cannot be told from a trend.
MIN_EFFECTIVE_N = 8
#: A level that is read less well than this, in its logarithm, is left to GCV.
LEVEL_ERROR = 0.2
JUMPS = Finding(
    RELIABLE,
    "The curve jumps, so the noise level was read between the jumps. One amount of smoothing cannot suit both them "
    "and the rest; smoothing each stretch by itself will do better.",
)
HIDDEN = Finding(
    RELIABLE,
    "The data do not rule out correlated noise, which would call for more smoothing; the interval allows for that. "
    "If you know that the noise is independent, pass noise='white'.",
)
LOGARITHMIC = Finding(RELIABLE, "The curve is much simpler against log x: smooth y on np.log(x) instead.")
WANDERING = "The data wander as a random walk does, so signal and noise cannot be told apart. Judge h by eye."
IGNORED = (
    "The noise {}, but was treated as white. Leave out sigma, the criterion and the noise model, so that the "
    "default noise='auto' allows for it."
)


def fit_auto(y: Array, layout: Layout) -> Noise:
    """Independent noise, unless correlation has clear evidence, and the more of it the more it would remove."""
    if not isinstance(readings := _read(y, layout), Readings):
        return readings
    noise = readings.correlated(readings.evidence) if readings.margin > 0 else readings.independent()
    return replace(noise, findings=(*noise.findings, *readings.doubts(noise)))


def fit_white(y: Array, layout: Layout, sigma: float | None) -> Noise:
    """White noise, with a warning if the default would have been another."""
    noise = readings.white() if isinstance(readings := _read(y, layout), Readings) else readings
    found = tuple(finding for finding in noise.findings if finding != JUMPS)
    return noise if sigma is None else FittedNoise(shape=y.shape, sigma=float(sigma), findings=found)


def fit_correlated(y: Array, layout: Layout) -> Noise:
    """Serially correlated noise, however weak the evidence for it."""
    if (count := y.size if layout.mask is None else layout.mask.sum()) < FEWEST_SAMPLES:
        raise InputError(f"correlated noise needs at least {FEWEST_SAMPLES} samples, not {count}")
    if not isinstance(readings := _read(y, layout), Readings):
        return readings
    return replace(readings.correlated(math.inf), next_reading=None)


def _read(y: Array, layout: Layout) -> "Readings | FittedNoise":
    """Where no noise can be read, white noise of a level that GCV must find."""
    series = Series.of(y, layout)
    if len(series) >= FEWEST_SAMPLES and (power := LocalPower(series)).readable:
        return Readings(series, power)
    sigma = math.sqrt(np.mean(series.steps() ** 2)) if len(series) > 1 else 0.0
    return FittedNoise(shape=y.shape, sigma=series.unit * max(sigma, 1e-13), known=False)


class Readings:
    """What one series may be taken for, once its jumps are closed and it is weighted to a constant variance."""

    def __init__(self, series: Series, power: LocalPower) -> None:
        if closed := events.without_jumps(series, power.variance):
            series, power = closed, LocalPower(closed)
        self.profile = power.profile(len(series))
        self.series = (
            series if self.profile is None else replace(series, roots=series.roots / self.profile**0.5)
        )
        data, logarithmic = simplest(self.series)
        self.choice = choice = Choice(data, self.series, closed is not None)
        self.found = (JUMPS,) * bool(closed) + (LOGARITHMIC,) * logarithmic
        self.found += events.outlier_findings(self.series, power.variance)
        #: For correlated noise, in deviance; and by how much that exceeds what it takes.
        self.evidence = self.margin = -math.inf
        if not choice.settled:
            self.evidence = choice.evidence(choice.correlated)
            # It takes odds as high as the factor by which a mistake would multiply the error.
            needed = 2 * abs(math.log(choice.correlated.variance / np.add(*choice.white.spectra).min()))
            # Where steps or peaks show that the signal is rough, its roughness is no further assumption.
            # Jumps that were closed show that only if there are signs of others.
            needed += choice.white.price * (events.stays_eventful(self.series) if closed else choice.eventful)
            self.margin = -math.inf if self._wanders else self.evidence - needed

    @property
    def _wanders(self) -> bool:
        return len(self.series) < MIN_EFFECTIVE_N * self.choice.correlated.memory

    def independent(self, *, known: bool = False) -> FittedNoise:
        """GCV reads the level, unless it would count signal at the finest scales as noise."""
        account, data = self.choice.white, self.choice.data
        noise, signal = account.spectra
        # A walk's level is a guess, but GCV's would be several times too high.
        walks = isinstance(account, Walk) and self.choice.is_rough
        if (signal - events.MISLEADING * noise) @ (data.counts * data.finest) > 0:
            known |= walks or account.power(data.counts)[1] < LEVEL_ERROR
        visible = walks or bool(np.any(noise > signal))
        known = visible and (known or JUMPS in self.found)
        errors = self.choice.log_errors(account, min(self.margin, 0), known=known)
        fallback = partial(self.independent, known=True) if visible and not known else None
        return replace(self._noise(account.variance, errors), known=known, next_reading=fallback)

    def correlated(self, odds: float) -> FittedNoise:
        account = self.choice.correlated
        noise = self._noise(account.variance, self.choice.log_errors(account, odds))
        correlation = Autoregression(account.covariances / account.variance, self.series)
        text = f"The noise is correlated along x ({correlation.correlations[1]:.2f} between neighbours)"
        found = (
            Finding(RELIABLE, f"{text}; this is allowed for."),
            *noise.findings,
        )
        found += (Finding(UNRELIABLE, WANDERING),) * self._wanders
        return replace(
            noise, label="correlated", correlation=correlation, findings=found, next_reading=self.independent
        )

    def white(self) -> FittedNoise:
        """For a user who asks for it."""
        noise, found = self.independent(), self.found
        if self.margin > 0:
            verdict = UNRELIABLE if self.margin > CLEAR else UNCERTAIN
            found += (Finding(verdict, IGNORED.format("seems to be shared between neighbours")),)
        elif self.profile is not None:
            found += (Finding(UNCERTAIN, IGNORED.format("changes in level along the curve")),)
        known = noise.known and found == self.found
        errors = self.choice.log_errors(self.choice.white, -math.inf) if known else np.zeros(1)
        return FittedNoise(
            shape=noise.shape, sigma=noise.sigma, known=known, log_errors=errors, findings=found
        )

    def doubts(self, taken: FittedNoise) -> tuple[Finding, ...]:
        """The other reading, if it fits too."""
        white, evidence = self.choice.white, self.evidence
        used, other = ("white", "correlated") if taken.independent else ("correlated", "white")
        text = (
            "Correlated noise and a rougher signal in white noise both fit these data. "
            f"The noise was taken as {used}; if you know better, pass noise={other!r}."
        )
        if not taken.independent:
            # Texture can match correlation up to its price, so that much of the evidence is only simplicity.
            beyond_doubt = self.margin > CLEAR and evidence > 4 * math.log(white.data.size)
            return () if beyond_doubt else (Finding(RELIABLE if self.margin > CLEAR else UNCERTAIN, text),)
        noise, signal = white.spectra
        if (isinstance(white, Walk) and np.all(noise < signal)) or (evidence > 0 and self._wanders):
            return (Finding(UNCERTAIN, WANDERING),)
        if isinstance(white, Textured) and white.is_like_noise and not self.choice.eventful:
            stated = np.average(noise * signal / (noise + signal), weights=white.data.counts)
            if np.average(white.texture, weights=white.data.counts) > 3 * stated:
                return (Finding(UNRELIABLE, f"{text} The error would then be over twice the stated one."),)
        if evidence > 0:
            return (Finding(UNCERTAIN, text),)
        return (HIDDEN,) * bool(not taken.known and np.quantile(taken.log_errors, 0.975) > math.log(2))

    def _noise(self, variance: float, log_errors: Array) -> FittedNoise:
        sigma = self.series.unit * math.sqrt(variance)
        noise = FittedNoise(shape=self.series.shape, sigma=sigma, log_errors=log_errors, findings=self.found)
        if self.profile is None:
            return noise
        low, high = (sigma * math.sqrt(end) for end in (self.profile.min(), self.profile.max()))
        text = f"The noise's level changes along x, from about {low:.2g} to {high:.2g}; this is allowed for."
        return replace(
            noise,
            label="changing-variance",
            variances=sigma**2 * self.series.scattered(self.profile, 1.0),
            values={"lowest_sigma": low, "highest_sigma": high},
            findings=(Finding(RELIABLE, text), *self.found),
        )
