"""The residual check: what a fit removed must look like the assumed noise.

A fit that is tuned to the right noise removes no more than the noise's own power at any place and frequency.
Whatever stands out of draws of that noise is therefore signal, and a part of the fit's error.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage, special

from ...contracts.arrays import Array
from ..problem import Problem
from .arrangements import BLOCK_SAMPLES, Arrangement, arrangements

#: The chance that one test objects to noise of the assumed kind.
FALSE_ALARM = 1e-3
#: If this share of the assumed noise is signal, what it costs may outweigh the noise that was removed.
LARGE_SHARE = 1 / 3
SMALLEST_SIDE = 8
#: Correlated noise is an average, and so near normal: in real pictures its skewness and kurtosis stay within these.
SKEWNESS, KURTOSIS = 0.35, (-0.6, 1.5)
#: A series' correlated noise may be lopsided, but it is an average, and so less than an exponential law.
SERIES_SKEWNESS = 2.0
#: Nothing with a single mode is flatter than uniform noise, whose excess kurtosis is -1.2.
TWO_LEVELS = -1.3
#: The share of white noise's power that a Gaussian blur of one pixel leaves.
BLURRED_WHITE = 1 / (4 * math.pi)
#: Samples along each axis over which the residuals' local spread is taken.
SPREAD_WIDTH = 16


class Pattern(NamedTuple):
    """Signal in the residuals.

    Attributes:
        share: Its power over the assumed noise's.
        period: In x's units or in samples, if most of that power is at one frequency.
        column: As in `Arrangement`.
    """

    share: float = 0.0
    period: float | None = None
    column: int | None = None


class ResidualCheck(NamedTuple):
    """The strongest pattern in the residuals, and whether their values are unlike those of any noise."""

    pattern: Pattern = Pattern()
    misshapen: bool = False
    #: Whether the noise was misread, so that the fit may be worse than the data.
    rejects: bool = False


def check_residuals(problem: Problem, fit: Array, variance: float, level_factors: Array) -> ResidualCheck:
    """`variance` is the noise's, and `level_factors` are draws of how far off that may be."""
    doubt = max(float(np.quantile(level_factors, 0.9)), 1.0) if problem.design.noise.known else 1.0
    found = [
        (_pattern(each, doubt), _is_misshapen(each, problem.linear))
        for each in arrangements(problem, fit, variance)
    ]
    pattern = max((pattern for pattern, _ in found), key=lambda pattern: pattern.share, default=Pattern())
    pattern = pattern._replace(share=pattern.share * problem.design.size / problem.n)
    misshapen, noise = any(misshapen for _, misshapen in found), problem.design.noise
    # A level that was read apart from the fit holds no part of a pattern, which C_L then counts as error.
    absorbed = pattern.share > LARGE_SHARE and not (noise.known and noise.independent)
    return ResidualCheck(pattern, misshapen, misshapen or absorbed)


def _pattern(arrangement: Arrangement, doubt: float) -> Pattern:
    """The most that stands out in the cosine transforms of blocks of any one size."""
    _, rows, columns = arrangement.values.shape
    side = min(max(rows, columns), BLOCK_SAMPLES)
    # Blocks are cut in both directions, so either way each size has a quarter of the samples of the last.
    shrinking = 4 if columns == 1 else 2
    sides = [side // shrinking**k for k in range(8) if side // shrinking**k >= SMALLEST_SIDE]
    share = max((_outstanding(arrangement, side, doubt, len(sides)) for side in sides), default=0.0)
    return Pattern(share, _period(arrangement, share) if share else None, arrangement.column)


def _block_powers(values: Array, side: int) -> Array:
    """The squared cosine coefficients of each whole block, `(blocks, frequencies)`."""
    parts, rows, columns = values.shape
    tall, wide = min(side, rows), min(side, columns)
    whole = values[:, : rows // tall * tall, : columns // wide * wide].astype(np.float32)
    blocks = whole.reshape(parts, rows // tall, tall, columns // wide, wide)
    coefficients = fft.dctn(blocks, axes=(2, 4)[: 1 + (wide > 1)], norm="ortho")
    return np.asarray(np.square(coefficients).swapaxes(2, 3).reshape(-1, tall * wide))


def _outstanding(arrangement: Arrangement, side: int, doubt: float, tests: int) -> float:
    """The mean power that noise cannot explain: in single coefficients, or at one frequency in all blocks."""
    powers = _block_powers(arrangement.values, side)
    expected: Array = np.ones(1)
    draws = 1e6
    if arrangement.reference is not None:
        reference = _block_powers(arrangement.reference, side)
        # A fitted spectrum is no guide where it is next to nothing.
        expected, draws = np.maximum(reference.mean(axis=0), 0.1), len(reference)
    # Outliers and uneven noise make a block louder at all frequencies alike, and signal does not.
    loudness = np.maximum(np.median(powers / expected, axis=1) / special.chdtri(1, 0.5), doubt)
    noise = loudness[:, None] * expected

    def beyond(powers: Array, noise: Array, freedom: float) -> float:
        limit = special.fdtri(freedom, draws, 1 - FALSE_ALARM / tests / powers.size)
        return float(np.mean((powers - noise) * (powers > limit * noise)))

    effective_blocks = loudness.sum() ** 2 / np.sum(loudness**2)
    return max(beyond(powers, noise, 1), beyond(powers.mean(axis=0), noise.mean(axis=0), effective_blocks))


def _period(arrangement: Arrangement, share: float) -> float | None:
    """That of the periodogram's highest peak, if it holds a good part of the pattern and repeats several times."""
    _, rows, columns = arrangement.values.shape
    sizes = (8 * rows, 1) if columns == 1 else (4 * rows, 4 * columns)
    powers = (
        np.mean(np.abs(fft.fftn(arrangement.values, sizes, axes=(1, 2))) ** 2, axis=0) / (rows * columns) ** 2
    )
    peak = np.unravel_index(np.argmax(powers), sizes)
    frequency = math.hypot(*(fft.fftfreq(size)[index] for size, index in zip(sizes, peak, strict=True)))
    if 2 * powers[peak] < share / 4 or frequency * max(rows, columns) < 3 or np.isnan(arrangement.step):
        return None
    return arrangement.step / frequency


def _moments(values: Array) -> Array:
    """Skewness and excess kurtosis."""
    centred = values - values.mean()
    squares = centred * centred
    power = float(squares.mean()) or 1.0
    return np.array([np.mean(squares * centred) / power**1.5, np.mean(squares * squares) / power**2 - 3])


def _local_moments(values: Array, blur: float = 0.0) -> tuple[float, Array]:
    """The power that a blur leaves, and the moments of what it leaves over the local spread."""
    blurred = ndimage.gaussian_filter(values.astype(np.float32), blur, axes=(1, 2))
    spread = ndimage.uniform_filter(blurred**2, SPREAD_WIDTH, axes=(1, 2))
    return float(spread.mean()), _moments(blurred / np.sqrt(np.maximum(spread, 1e-6)))


def _is_misshapen(arrangement: Arrangement, linear: bool) -> bool:
    """Erased spots and peaks are skewed, and erased print has two levels."""
    values, reference = arrangement.values, arrangement.reference
    if values.shape[2] == 1:
        # A few wild samples are no erased peaks.
        tamed = values.clip(*np.quantile(values, [0.005, 0.995]))
        return reference is not None and bool(abs(_moments(tamed)[0]) > SERIES_SKEWNESS)
    margin = -special.ndtri(FALSE_ALARM) * math.sqrt(24 / values.size)
    if reference is None:
        return bool(_moments(values)[1] < TWO_LEVELS - margin)
    if _local_moments(values)[1][1] < KURTOSIS[0] - margin:
        return True
    # Slightly correlated noise is no average of many values, and may be as lopsided as a few photons are.
    if _local_moments(reference[:1], 1.0)[0] < 2 * BLURRED_WHITE:
        return False
    # A linear smoother rightly takes some of every edge, which gives the residuals heavy tails.
    heaviest = math.inf if linear else KURTOSIS[1]
    return any(_is_far_from_normal(values, reference, blur, heaviest) for blur in (0.0, 1.0))


def _is_far_from_normal(values: Array, reference: Array, blur: float, heaviest: float) -> bool:
    parts = np.array([_local_moments(part, blur)[1] for part in np.array_split(reference, 8)])
    margins = (
        -special.ndtri(FALSE_ALARM) * parts.std(axis=0, ddof=1) * math.sqrt(reference.size / 8 / values.size)
    )
    skewness, kurtosis = _local_moments(values, blur)[1] - parts.mean(axis=0)
    return bool(
        abs(skewness) > max(SKEWNESS, margins[0])
        or not min(KURTOSIS[0], -margins[1]) < kurtosis < max(heaviest, margins[1])
    )
