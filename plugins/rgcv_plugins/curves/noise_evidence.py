"""Telling correlated noise from a rough signal in white noise.

A likelihood alone cannot: it takes any jump, spike or burst for correlation. But noise is correlated
everywhere and down to the finest scale, whereas such a signal leaves most short runs of samples white.
"""

import functools
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rgcv_framework import Finding, Verdict

from . import noise_serial as serial
from .series import NEGLIGIBLE_POWER, SEED, Series, dot

#: A weaker correlation changes the noise's power too little to matter.
LEAST_CORRELATION = 0.03
#: Gains in deviance from which correlation is suspected, is used, and is beyond doubt.
SUSPECTED, SIGNIFICANT, CERTAIN = 5.0, 8.0, 16.0
#: Shares of the fitted correlation that the quiet runs must show for it to be possible, and to be believed.
POSSIBLE, BELIEVED = 0.5, 0.65
#: Innovations whose kurtosis is this many standard errors above 3 may be a few features of the signal.
EVENTFUL = 2.2
#: Standard errors by which the quiet runs must show the correlation: after such events, and to end all doubt.
CONFIRMED, CONCLUSIVE = 2.7, 3.9
#: Noise that forgets itself fewer times than this within a segment cannot be told from a trend.
FEW_STRETCHES = 8
#: Correlations that a short series may hide, each with its odds against white noise before the data are seen.
HIDDEN_ODDS = {0.3: 0.1, 0.6: 0.1}
#: Unless it loses this much deviance, a correlation keeps a chance that reaches the end of a 95% interval.
REJECTED, LEAST_CHANCE = 3.84, 0.035
#: From this chance on, the correlation is used unproven.
LIKELY = 0.6
FEWEST_TO_WEIGH = 48


class Scale(NamedTuple):
    """Runs of this length, less a polynomial; the `quiet` share with the least power is read.

    `error` is the standard error of their correlation under white noise, times the root of the sample size.
    """

    length: int
    degree: int
    quiet: float
    error: float


COARSE, FINE = Scale(16, 2, 0.7, 0.92), Scale(7, 1, 0.6, 0.75)


class Screen(NamedTuple):
    """The correlation of neighbours within the quieter runs, less what white noise would show."""

    correlation: float
    error: float

    @classmethod
    def of(cls, series: Series, scale: Scale = COARSE) -> "Screen":
        runs = series.runs(scale.length, 1)
        (*_, residuals), basis = series.detrended(runs, scale.degree)
        powers = dot(residuals, residuals)
        expected = -sum(dot(column[1:], column[:-1]) for column in basis) / (scale.length - len(basis))
        excess = dot(residuals[1:], residuals[:-1]) / (powers + NEGLIGIBLE_POWER) - expected
        # Under white noise a run's power says nothing of its shape, so this choice biases nothing.
        quiet = (powers > NEGLIGIBLE_POWER) & (powers <= np.quantile(powers, scale.quiet) * (1 + 1e-9))
        correlation = float(excess[quiet].mean()) if quiet.any() else 0.0
        return cls(correlation, scale.error / math.sqrt(min(len(series), runs.size)))

    @classmethod
    def pooled(cls, parts: list[Series], scale: Scale) -> "Screen":
        correlation, error = np.mean([cls.of(part, scale) for part in parts], axis=0)
        return cls(float(correlation), float(error) / math.sqrt(len(parts)))

    @property
    def suspicious(self) -> bool:
        # Positive correlation is the commoner, and the more harmful to miss.
        limit = (1.2 if self.correlation > 0 else 2.5) * self.error
        return abs(self.correlation) > max(limit, LEAST_CORRELATION / 2)


def judge(segments: list[serial.Segment], reading: serial.Reading, chance: float) -> tuple[bool, bool]:
    """Whether to take the noise as this AR(1) reading has it, and whether the other answer fits too.

    `chance` is that of any correlation, for a series so short that it could hardly be proven.
    """
    (coefficient,) = reading.coefficients
    if reading.saturation > serial.SATURATED or abs(coefficient) < LEAST_CORRELATION:
        return False, False
    gain = serial.read(segments, np.empty(0)).deviance - reading.deviance
    if gain < SUSPECTED and chance < LIKELY:
        return False, False
    parts = [
        replace(segment.series, y=residuals / segment.series.roots)
        for segment, residuals in zip(segments, reading.residuals, strict=True)
    ]
    coarse, fine = (Screen.pooled(parts, scale) for scale in (COARSE, FINE))
    shown, score = coarse.correlation / _implied(coefficient), abs(coarse.correlation) / coarse.error
    squares = np.concatenate([noise[1:] - coefficient * noise[:-1] for noise in reading.residuals]) ** 2
    eventful = np.mean(squares**2) > (3 + EVENTFUL * math.sqrt(24 / len(squares))) * squares.mean() ** 2
    confirmed = score > CONFIRMED and math.copysign(1, coefficient) * fine.correlation > fine.error
    believed = shown > BELIEVED and (confirmed or not eventful)
    if gain > SIGNIFICANT and (believed or (shown > POSSIBLE and score > CONCLUSIVE)):
        return True, gain < CERTAIN or score < CONCLUSIVE
    if chance >= LIKELY and not eventful:
        return True, True
    return False, shown > (BELIEVED if eventful else POSSIBLE)


def hidden_chances(series: Series, screen: Screen) -> dict[float, float]:
    """The chance of each correlation in a short series, by the weaker of the two kinds of evidence."""
    if len(series) > serial.SEGMENT:
        return {}
    implied = {coefficient: _implied(coefficient) for coefficient in HIDDEN_ODDS}
    by_runs = {
        key: value * (2 * screen.correlation - value) / screen.error**2 for key, value in implied.items()
    }
    if max(by_runs.values()) < -CERTAIN:
        return {}
    segments, odds, floors = serial.segments_of(series), {}, {}
    white = serial.read(segments, np.empty(0)).deviance
    for coefficient, prior in HIDDEN_ODDS.items():
        by_likelihood = white - serial.read(segments, np.array([coefficient])).deviance
        gain = min(by_runs[coefficient], by_likelihood, CERTAIN)
        odds[coefficient], floors[coefficient] = prior * math.exp(gain / 2), LEAST_CHANCE * (gain > -REJECTED)
    if len(series) < FEWEST_TO_WEIGH:
        # Here any winding signal passes for evidence, so only a rejection counts.
        return floors
    total = 1 + sum(odds.values())
    return {coefficient: max(value / total, floors[coefficient]) for coefficient, value in odds.items()}


def wandering(segments: list[serial.Segment], reading: serial.Reading) -> tuple[Finding, ...]:
    """Warn if the noise may be a random walk, which has no level to return to."""
    endless = reading.stretches < FEW_STRETCHES
    if (
        not endless
        and serial.read(segments, np.array([serial.LARGEST_ROOT])).deviance > reading.deviance + SUSPECTED
    ):
        return ()
    text = (
        "The noise may wander as slowly as a signal would, as a random walk does, and then the two cannot be told "
        "apart. Judge h by what you know of the signal."
    )
    return (Finding(Verdict.UNRELIABLE if endless else Verdict.UNCERTAIN, text),)


@functools.lru_cache
def _implied(coefficient: float) -> float:
    """What the screen would show of such noise, from one long sample beside its own innovations."""
    sample = serial.draw(np.array([coefficient]), 2049, np.random.default_rng(SEED))
    index = np.arange(len(sample) - 1)
    correlated, white = (
        Screen.of(Series(index, index, values, np.ones(len(index)), 1.0)).correlation
        for values in (sample[1:], sample[1:] - coefficient * sample[:-1])
    )
    return correlated - white
