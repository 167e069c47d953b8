"""From a series to its fitted noise, and the reasons for it."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from rgcv_framework import Finding, InputError, Layout, Noise, Verdict
from rgcv_framework.contracts.arrays import Array

from ..fitted import SHARES, FittedNoise
from .autoregression import Autoregression
from .choice import Choice
from .events import MISLEADING, Events, is_eventful
from .forms import PLAIN, WALK
from .periodogram import Periodogram, simplest
from .samples import Series
from .variance import LocalPower
from .whittle import Account

RELIABLE, UNCERTAIN, UNRELIABLE = Verdict
#: Shorter series cannot show what their noise is like.
FEWEST_SAMPLES = 24
#: Noise that forgets itself fewer times than this cannot be told from a trend.
MIN_EFFECTIVE_N = 8
#: The chances of a broken promise from which a result is uncertain, and unreliable.
DOUBTS = 0.02, 1 / 3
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


def fit_auto(y: Array, layout: Layout, *, correlated: bool = False) -> Noise:
    """Independent noise, unless correlation has clear evidence, and the more of it the more it would remove."""
    if not isinstance(readings := _read(y, layout, correlated), Readings):
        return readings
    account = readings.choice.correlated
    noise = readings.correlated(account) if account else readings.independent()
    if correlated:
        return replace(noise, next_reading=None)
    return replace(noise, findings=(*noise.findings, *readings.doubts(noise)))


def fit_white(y: Array, layout: Layout, sigma: float | None) -> Noise:
    """White noise, with a warning if the default would have been another."""
    noise = readings.white() if isinstance(readings := _read(y, layout, False), Readings) else readings
    found = tuple(finding for finding in noise.findings if finding != JUMPS)
    return noise if sigma is None else FittedNoise(shape=y.shape, sigma=float(sigma), findings=found)


def fit_correlated(y: Array, layout: Layout) -> Noise:
    """Serially correlated noise, however weak the evidence for it."""
    if (count := y.size if layout.mask is None else layout.mask.sum()) < FEWEST_SAMPLES:
        raise InputError(f"correlated noise needs at least {FEWEST_SAMPLES} samples, not {count}")
    return fit_auto(y, layout, correlated=True)


def is_simpler(y: Array, layout: Layout, scale: Callable[[Array], Array]) -> bool:
    """Whether the series is clearly simpler against this rising function of x."""
    if len(series := Series.of(y, layout)) < FEWEST_SAMPLES:
        return False
    return Periodogram(replace(series, x=scale(series.x))).is_likelier_than(Periodogram(series))


def _read(y: Array, layout: Layout, correlated: bool) -> "Readings | FittedNoise":
    """Where no noise can be read, white noise of a level that GCV must find."""
    series = Series.of(y, layout)
    if len(series) >= FEWEST_SAMPLES and (power := LocalPower(series)).readable:
        return Readings(series, power, correlated)
    sigma = math.sqrt(np.mean(series.steps() ** 2)) if len(series) > 1 else 0.0
    return FittedNoise(shape=y.shape, sigma=series.unit * max(sigma, 1e-13), known=False)


class Readings:
    """What one series may be taken for, once its jumps are closed and it is weighted to a constant variance."""

    def __init__(self, series: Series, power: LocalPower, correlated: bool) -> None:
        events = Events(series, power.variance)
        series, jumps = events.closed, events.jumps
        power = LocalPower(series) if jumps else power
        self.profile = power.profile(len(series))
        if self.profile is not None:
            series = replace(series, roots=series.roots / self.profile**0.5)
        self.series, (data, logarithmic) = series, simplest(series)
        # Where there are several jumps, there are likely others too small to be closed.
        self.choice = Choice(data, eventful=lambda: jumps > 2 or is_eventful(series), asked=correlated)
        self.found = (JUMPS,) * bool(jumps) + (LOGARITHMIC,) * logarithmic + events.findings(power.variance)

    def independent(self, *, known: bool = False) -> FittedNoise:
        """GCV reads the level, unless it would count signal at the finest scales as noise."""
        account, data = self.choice.white, self.choice.white.data
        noise, signal = account.spectra
        if (signal - MISLEADING * noise) @ (data.counts * data.finest) > 0:
            # Under rough signal the level may be a guess, but GCV's would be several times too high.
            known |= account.form is not PLAIN or account.level_error(data.counts) < LEVEL_ERROR
        known |= JUMPS in self.found
        fallback = None if known else partial(self.independent, known=True)
        errors = self.choice.log_errors(account, known=known)
        return replace(self._noise(noise[0], errors), known=known, next_reading=fallback)

    def correlated(self, account: Account) -> FittedNoise:
        covariances = account.covariances[: account.form.order + 1]
        noise = self._noise(covariances[0], self.choice.log_errors(account))
        correlation = Autoregression(covariances / covariances[0], self.series)
        text = f"The noise is correlated along x ({correlation.correlations[1]:.2f} between neighbours)"
        found = (Finding(RELIABLE, f"{text}; this is allowed for."), *noise.findings)
        found += (Finding(UNRELIABLE, WANDERING),) * (len(self.series) < MIN_EFFECTIVE_N * account.memory)
        return replace(
            noise, label="correlated", correlation=correlation, findings=found, next_reading=self.independent
        )

    def white(self) -> FittedNoise:
        """For a user who asks for it."""
        noise, white, found = self.independent(), self.choice.white, self.found
        if self.choice.correlated:
            verdict = UNRELIABLE if self.choice.chance_of_failing(white) > DOUBTS[1] else UNCERTAIN
            found += (Finding(verdict, IGNORED.format("seems to be shared between neighbours")),)
        elif self.profile is not None:
            found += (Finding(UNCERTAIN, IGNORED.format("changes in level along the curve")),)
        known = noise.known and found == self.found
        errors = white.log_errors(white, len(SHARES)) * known
        return FittedNoise(
            shape=noise.shape, sigma=noise.sigma, known=known, log_errors=errors, findings=found
        )

    def doubts(self, taken: FittedNoise) -> tuple[Finding, ...]:
        """The other reading, if it fits too."""
        white, correlated = self.choice.white, self.choice.correlated
        used, other = ("correlated", "white") if correlated else ("white", "correlated")
        text = (
            "Correlated noise and a rougher signal in white noise both fit these data. "
            f"The noise was taken as {used}; if you know better, pass noise={other!r}."
        )
        verdict = list(Verdict)[np.searchsorted(DOUBTS, self.choice.chance_of_failing(correlated or white))]
        if not correlated and white.form is WALK and np.all(np.less_equal(*white.spectra)):
            return (Finding(UNCERTAIN if verdict is RELIABLE else verdict, WANDERING),)
        # Texture can match correlation up to its price, so that much of the evidence is only simplicity.
        matched = correlated and white.cost - correlated.cost < 4 * math.log(white.data.size)
        if matched or verdict is not RELIABLE:
            return (Finding(verdict, text),)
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
