"""Autoregressive noise under a smooth signal, by restricted maximum likelihood.

A long series is read in a few segments. Each has a spline of its own, with its own smoothness, and all
share the autoregression.
"""

import functools
import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import fft, linalg

from rgcv_framework import Design, WhiteNoise
from rgcv_framework.contracts.arrays import Array

from .series import NEGLIGIBLE_POWER, Series
from .spline_solvers import SpectralSpline
from .spline_space import SplineSpace

SEGMENT = 1000
MOST_SEGMENTS = 12
FEWEST_KNOTS, MOST_KNOTS = 18, 100
HIGHEST_ORDER = 4
#: Roots of the autoregression stay within this radius; beyond it noise and trend cannot be told apart.
LARGEST_ROOT = 0.995
#: Noise with fewer independent stretches in a segment is read again, from a series thinned by this factor.
AMPLE_STRETCHES, THINNING = 30, 6
#: Noise with fewer stretches than this is believed only if it lowers the deviance by this much.
PREFERRED_STRETCHES, CLEARLY_LIKELIER = 12, 8.0
#: A signal that takes this share of a segment's basis leaves residuals that are not noise.
SATURATED = 0.7
#: Sinusoids that one segment may take out of the noise.
MOST_TONES = 3
#: The steps of the search over the spline's smoothness, in its logarithm.
SMOOTHNESS_STEP = 0.4


@dataclass(frozen=True, eq=False)
class Segment:
    """A part of the series, and a basis for its signal.

    Attributes:
        free: Weighted columns that are never penalised: a line, and any sinusoids found.
        bends: Weighted Demmler-Reinsch modes, scaled so that their penalty is the identity.
    """

    series: Series
    free: Array
    bends: Array

    @classmethod
    def of(cls, series: Series) -> "Segment":
        count, span = len(series), series.x[-1] - series.x[0]
        # A trace of the rank gives a spline something to stand on among tied x.
        x = (series.x - series.x[0]) / (span or 1.0) + 1e-9 * np.linspace(0, 1, count)
        noise = WhiteNoise(shape=(count,), sigma=1.0)
        design = Design(shape=(count,), x=x, weights=series.roots**2, noise=noise)
        space = SplineSpace(design, int(np.clip(count // 3, FEWEST_KNOTS, MOST_KNOTS)))
        spline = SpectralSpline(space)
        modes = series.roots[:, None] * (space.matrix @ spline.modes)
        return cls(replace(series, x=x), modes[:, :2], modes[:, 2:] * np.sqrt(spline.halving))

    def with_tone(self, innovations: Array) -> "Segment":
        """This segment with a sinusoid added to its signal, if one stands out of the innovations."""
        x, count = self.series.x, len(self.series)
        cells = np.rint(x * 4 * (count - 1)).astype(np.intp)
        length = fft.next_fast_len(64 * count)
        powers = np.abs(fft.rfft(np.bincount(cells, innovations), length)[: length // 8]) ** 2
        peak = int(np.argmax(powers))
        if powers[peak] <= (math.log(count) + 5) * (innovations @ innovations):
            return self
        phase = 2 * np.pi * peak / length * 4 * (count - 1) * x
        # The factor x lets the frequency and the amplitude adjust.
        tone = np.column_stack([wave(phase) * factor for wave in (np.cos, np.sin) for factor in (1, x)])
        return replace(self, free=linalg.orth(np.hstack([self.free, tone * self.series.roots[:, None]])))


class Reading(NamedTuple):
    """The best account of the segments under one autoregression.

    Attributes:
        coefficients: a in `e[i] = a[0] e[i - 1] + a[1] e[i - 2] + ... + innovation`.
        deviance: Minus twice the restricted log likelihood.
        variance: The innovations' variance.
        edf: The degrees of freedom that the signal takes, per sample.
        saturation: The largest share of a segment's basis that is in use.
        residuals: Weighted, for each segment.
        lagged: The expected products of the noise at lags 0 to the order, summed over samples.
    """

    coefficients: Array
    deviance: float
    variance: float
    edf: float
    saturation: float
    residuals: list[Array]
    lagged: Array

    @property
    def stretches(self) -> float:
        """How many independent values a segment of this noise is worth, for its mean."""
        persistence = spectrum(self.coefficients, np.zeros(1))[0] / autocovariances(self.coefficients)[0]
        return float(len(self.residuals[0]) / persistence)


def segments_of(series: Series) -> list[Segment]:
    count = math.ceil(len(series) / SEGMENT)
    length = len(series) // count
    starts = np.linspace(0, len(series) - length, min(count, MOST_SEGMENTS)).astype(int)
    return [Segment.of(series.part(slice(start, start + length))) for start in starts]


def spectrum(coefficients: Array, frequencies: Array) -> Array:
    """The power at these radians per sample, for innovations of variance 1."""
    waves = np.exp(-1j * np.outer(frequencies, np.arange(1, len(coefficients) + 1)))
    powers: Array = np.abs(1 - waves @ coefficients) ** -2
    return powers


def autocovariances(coefficients: Array) -> Array:
    """At lags 0 to the order, for innovations of variance 1: the Yule-Walker equations, solved backwards."""
    order = len(coefficients)
    equations, lags = np.eye(order + 1), np.arange(order + 1)
    for lag, coefficient in enumerate(coefficients, 1):
        equations[lags, abs(lags - lag)] -= coefficient
    return np.linalg.solve(equations, np.eye(order + 1)[0])


@functools.lru_cache(maxsize=16)
def _recursion(coefficients: tuple[float, ...]) -> tuple[float, Array, int]:
    """The filter that gives a variance of 1, and how many steps it takes to forget its start."""
    recursion = np.append(1, np.negative(coefficients))
    settling = math.ceil(6 / (1 - np.abs(np.roots(recursion)).max()))
    return autocovariances(np.array(coefficients))[0] ** -0.5, recursion, settling


def draw(coefficients: Array, count: int, rng: np.random.Generator) -> Array:
    """A stationary sequence of variance 1."""
    from scipy.signal import lfilter

    gain, recursion, settling = _recursion(tuple(coefficients))
    sequence: Array = lfilter([gain], recursion, rng.standard_normal(settling + count))[settling:]
    return sequence


def _whitened(columns: Array, coefficients: Array) -> tuple[Array, float]:
    """Innovations of the columns, and the log determinant of the noise's covariance."""
    order, whitened = len(coefficients), columns.copy()
    if not order:
        return whitened, 0.0
    for lag, coefficient in enumerate(coefficients, 1):
        whitened[lag:] -= coefficient * columns[:-lag]
    start = np.linalg.cholesky(linalg.toeplitz(autocovariances(coefficients)[:order]))
    whitened[:order] = np.linalg.solve(start, columns[:order])
    return whitened, 2 * float(np.log(np.diag(start)).sum())


def _read_segment(segment: Segment, coefficients: Array) -> Reading:
    target, free = segment.series.y * segment.series.roots, segment.free.shape[1]
    columns = np.column_stack([segment.free, segment.bends, target])
    whitened, log_det = _whitened(columns, coefficients)
    basis, triangle = np.linalg.qr(whitened[:, :free])
    along = basis.T @ whitened[:, free:]
    rest, unfree = whitened[:, free:] - basis @ along, np.linalg.solve(triangle, along)
    sizes, mixtures = np.linalg.eigh(rest[:, :-1].T @ rest[:, :-1])
    kept = sizes > 1e-13 * sizes[-1]
    sizes, mixtures = sizes[kept], mixtures[:, kept] / np.sqrt(sizes[kept])
    scores = rest[:, -1] @ rest[:, :-1] @ mixtures
    outside = np.sum((rest[:, -1] - rest[:, :-1] @ (mixtures @ scores)) ** 2) + NEGLIGIBLE_POWER

    ratios = np.exp(np.arange(-4, math.log(sizes[-1] / sizes[0]) + 6, SMOOTHNESS_STEP))[:, None]
    shrinkages = 1 / (1 + ratios * sizes / sizes[-1])
    freedom = len(target) - free
    variances = (outside + shrinkages @ scores**2) / freedom
    deviances = freedom * np.log(variances) - np.log(shrinkages).sum(axis=1)
    best = int(np.argmin(deviances))
    gains = 1 - shrinkages[best]

    plain = columns[:, free:] - segment.free @ unfree
    modes = plain[:, :-1] @ mixtures
    residuals = plain[:, -1] - modes @ (gains * scores)
    # The noise is the residual plus the fit's error, whose posterior covariance these columns span.
    errors = np.hstack([segment.free @ np.linalg.inv(triangle), modes * np.sqrt(gains)])
    noise = np.column_stack([residuals, math.sqrt(variances[best]) * errors])
    order = len(coefficients)
    # Leaving out these ends gives the exact quadratic form of a stationary autoregression.
    lagged = [
        [np.vdot(noise[j : len(noise) - k], noise[k : len(noise) - j]) for k in range(order + 1)]
        for j in range(order + 1)
    ]
    return Reading(
        coefficients,
        deviances[best] + log_det + 2 * np.log(np.abs(np.diag(triangle))).sum(),
        variances[best],
        (free + gains.sum()) / len(target),
        gains.mean(),
        [residuals],
        np.array(lagged),
    )


def read(segments: list[Segment], coefficients: Array) -> Reading:
    _, deviances, variances, edfs, saturations, residuals, lagged = zip(
        *(_read_segment(segment, coefficients) for segment in segments), strict=True
    )
    return Reading(
        coefficients,
        float(sum(deviances)),
        float(np.mean(variances)),
        float(np.mean(edfs)),
        float(max(saturations)),
        [part for (part,) in residuals],
        np.tensordot(1 / np.array(variances), lagged, 1),
    )


def _improved(reading: Reading) -> Array:
    """One step of the EM algorithm, with the log determinant linearised."""
    lagged, old = reading.lagged, reading.coefficients
    lags = np.arange(1, len(old) + 1)
    determinant = len(reading.residuals) * linalg.toeplitz(autocovariances(old)[:-1]) * lags
    coefficients = np.linalg.lstsq(lagged[1:, 1:] + determinant, lagged[0, 1:])[0]
    radius = np.abs(np.roots(np.append(1, -coefficients))).max()
    stationary: Array = coefficients * (LARGEST_ROOT / max(radius, LARGEST_ROOT)) ** lags
    return stationary


def most_likely(segments: list[Segment], start: Array) -> Reading:
    """The local maximum of the likelihood that is reached from these coefficients."""
    reading = read(segments, start)
    for _ in range(20):
        better = read(segments, _improved(reading))
        if better.deviance > reading.deviance - 0.03:
            return min(reading, better, key=lambda either: either.deviance)
        reading = better
    return reading


def first_order(segments: list[Segment], start: float) -> tuple[list[Segment], Reading]:
    """The AR(1) reading, after moving to the signal any sinusoids that it would have to absorb."""
    reading = most_likely(segments, np.array([start]))
    for _ in range(MOST_TONES):
        tuned = [
            segment.with_tone(_whitened(residuals, reading.coefficients)[0])
            for segment, residuals in zip(segments, reading.residuals, strict=True)
        ]
        if tuned == segments:
            break
        segments, reading = tuned, most_likely(tuned, reading.coefficients)
    return segments, _least_persistent(segments, reading)


def _least_persistent(segments: list[Segment], reading: Reading) -> Reading:
    """In a short series, slow noise explains any signal about as well as a curve does. Prefer the curve."""
    count = len(reading.residuals[0])
    if reading.stretches >= PREFERRED_STRETCHES:
        return reading
    brisker = read(segments, np.array([(count - PREFERRED_STRETCHES) / (count + PREFERRED_STRETCHES)]))
    return brisker if brisker.deviance < reading.deviance + CLEARLY_LIKELIER else reading


def best_order(segments: list[Segment], reading: Reading) -> Reading:
    """Raise the order for as long as the evidence is clear, by more than Schwarz's criterion asks."""
    price = 2 + math.log(sum(len(segment.series) for segment in segments))
    while len(reading.coefficients) < HIGHEST_ORDER:
        higher = most_likely(segments, np.append(reading.coefficients, 0.0))
        if higher.deviance > reading.deviance - price:
            break
        reading = higher
    return reading


def thinned(series: Series, segments: list[Segment], reading: Reading) -> tuple[list[Segment], Reading, int]:
    """Read slow AR(1) noise again from every so many samples, so that a segment outlasts its memory."""
    stride, widest = 1, math.ceil(len(series) / SEGMENT)
    while len(reading.coefficients) == 1 and reading.stretches < AMPLE_STRETCHES and stride < widest:
        wider = min(THINNING * stride, widest)
        sparser = segments_of(series.part(slice(None, None, wider)))
        coarser = most_likely(sparser, reading.coefficients ** (wider / stride))
        # At this scale the spline may no longer keep up with the signal.
        if coarser.saturation > SATURATED or coarser.coefficients[0] <= 0.1:
            break
        segments, reading, stride = sparser, coarser, wider
    return segments, reading, stride


def power_doubt(reading: Reading) -> float:
    """The standard error of the log of the noise's power, at the frequency that the smoother halves.

    It comes from Whittle's information in the frequencies that the signal leaves free.
    """
    coefficients, step = reading.coefficients, 1e-6
    count = sum(map(len, reading.residuals))
    halved = np.pi * reading.edf
    frequencies = np.append(np.pi * (np.arange(count) + 0.5) / count, halved)
    logs = np.log(spectrum(coefficients, frequencies))
    slopes = [
        (np.log(spectrum(coefficients + step * unit, frequencies)) - logs) / step
        for unit in np.eye(len(coefficients))
    ]
    gradients = np.array([np.ones(count + 1), *slopes])
    free = gradients / (1 + (halved / frequencies) ** 4)
    return math.sqrt(gradients[:, -1] @ np.linalg.pinv(free @ free.T / 2) @ gradients[:, -1])
