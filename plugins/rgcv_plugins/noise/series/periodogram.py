"""The power of a series at each frequency, in a basis that keeps a smooth signal out of the high ones."""

from dataclasses import replace

import numpy as np
from scipy import fft, linalg

from rgcv_framework import Design, WhiteNoise
from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.skew import is_skewed

from ...curves.spline_solvers import SpectralSpline
from ...curves.spline_space import SplineSpace
from .samples import NEGLIGIBLE_POWER, Series

#: A long series is read in a few segments of this length, and its slow part from as many block means.
SEGMENT, MOST_SEGMENTS = 2048, 3
#: The slowest cosines give way to the modes of a spline with this many knots.
KNOTS = 20
#: Bands are this share of their frequency wide, but no wider than this many radians per sample.
BAND_RATIO, WIDEST_BAND = 0.15, np.pi / 40


class Periodogram:
    """The mean `powers` in bands of `frequencies`, in radians per sample, and the `counts` of their coefficients."""

    def __init__(self, series: Series) -> None:
        frequencies, squares = _long(series) if len(series) > MOST_SEGMENTS * SEGMENT else _squares(series)
        ratios = frequencies * BAND_RATIO / WIDEST_BAND
        positions = np.where(ratios < 1, np.log(ratios), ratios - 1)
        _, bands = np.unique((positions - positions.min()) // BAND_RATIO, return_inverse=True)
        self.counts, self.size = np.bincount(bands), len(bands)
        self.frequencies: Array = np.bincount(bands, frequencies) / self.counts
        self.powers: Array = np.bincount(bands, squares) / self.counts + NEGLIGIBLE_POWER
        self.finest = self.frequencies > np.pi / 2

    def is_likelier_than(self, other: "Periodogram") -> bool:
        """Clearly so, where both are of the same series against different scales."""
        return bool(self.counts @ np.log(other.powers / self.powers) > len(self.counts))


def simplest(series: Series) -> tuple[Periodogram, bool]:
    """Against x; or against log x (as the flag says) or rank, if x is uneven and the series clearly likelier so."""
    plain = Periodogram(series)
    if not is_skewed(series.x):
        return plain, False
    positive = bool(series.x[0] > 0)
    other = Periodogram(replace(series, x=np.log(series.x) if positive else np.arange(float(len(series)))))
    return (other, positive) if other.is_likelier_than(plain) else (plain, False)


def _squares(series: Series) -> tuple[Array, Array]:
    """The frequencies and the squared coefficients of an orthonormal transform, without a straight line's.

    It is the cosine transform, turned by reflections until its first vectors are the Demmler-Reinsch modes.
    Cosines alone would spread a smooth signal over all frequencies wherever x or the weights are uneven.
    """
    count, span = len(series), series.x[-1] - series.x[0]
    # A trace of the rank gives a spline something to stand on among tied x.
    x = (series.x - series.x[0]) / (span or 1.0) + 1e-9 * np.linspace(0, 1, count)
    design = Design(shape=(count,), x=x, weights=series.roots**2, noise=WhiteNoise(shape=(count,), sigma=1.0))
    space = SplineSpace(design, KNOTS, x)
    modes = space.matrix @ SpectralSpline(space).modes[:, : KNOTS - 2]
    columns = fft.dct(np.vstack([modes.T, series.y]) * series.roots, norm="ortho").T
    reflections, scales, *_ = linalg.lapack.dgeqrf(columns[:, :-1])
    coefficients = linalg.lapack.dormqr("L", "T", reflections, scales, columns[:, -1:], 1)[0]
    return np.pi * (np.arange(2, count) - 0.5) / count, coefficients[2:, 0] ** 2


def _long(series: Series) -> tuple[Array, Array]:
    block = len(series) // SEGMENT
    x, y, weights = (v[: block * SEGMENT].reshape(SEGMENT, block) for v in (series.x, series.y, series.roots))
    totals = np.einsum("ij,ij->i", weights, weights)
    x, y = (np.einsum("ij,ij,ij->i", weights, weights, v) / totals for v in (x, y))
    slow, slow_squares = _squares(replace(series, rows=np.arange(SEGMENT), x=x, y=y, roots=totals**0.5))
    starts = (2 * np.arange(MOST_SEGMENTS) + 1) * len(series) // (2 * MOST_SEGMENTS) - SEGMENT // 2
    fast, fast_squares = np.hstack([_squares(series.part(slice(start, start + SEGMENT))) for start in starts])
    # Aliasing spares the lowest quarter of the means' frequencies.
    low, high = slow < np.pi / 4, fast >= np.pi / 4 / block
    return np.append(slow[low] / block, fast[high]), np.append(slow_squares[low], fast_squares[high])
