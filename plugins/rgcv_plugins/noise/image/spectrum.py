"""The spectrum of spatially correlated noise, read from the flattest tiles.

Under any stationary noise, a tile's cosine coefficients (i, j) with even i + j are uncorrelated with
those with odd i + j. Each half chooses the tiles in which the other is read, so the choice is unbiased.
"""

import numpy as np
from scipy.fft import dct, dctn
from scipy.ndimage import convolve

from rgcv_framework.contracts.arrays import Array

from .patches import BUSIER, TINY, Patches, flattest, preferring
from .tiles import SIDE, Tiles

_COSINES = dct(np.eye(SIDE), norm="ortho", axis=0)
_ROW, _COLUMN = np.indices((SIDE, SIDE)).reshape(2, -1)
RADIUS = np.hypot(_ROW, _COLUMN)
_HALVES = np.array([parity == (_ROW + _COLUMN) % 2 for parity in (0, 1)])
#: Ring 0 is the tile's plane, which is removed. Ring 7 is the corner of the highest frequencies.
_RING = np.digitize(RADIUS, [1.2, 2.5, 4, 6, 9, 13, 17])
RING_MEANS = (np.arange(8)[:, None] == _RING) / np.bincount(_RING)[:, None]
_RING_SQUARES = RING_MEANS @ RADIUS**2
_NEIGHBOURS = np.array([[[1.0, 4.0, 1.0], [4.0, 0.0, 4.0], [1.0, 4.0, 1.0]]])
#: How much of each frequency, from 0 to Nyquist's in 16 steps, each cosine gathers.
_GATHERING = np.abs(np.fft.rfft(_COSINES, 2 * SIDE)) ** 2 * np.r_[0.5, np.ones(SIDE - 1), 0.5] / SIDE
#: A picture's power falls with frequency, so low frequencies reveal it best.
_TELLING = (_RING > 0) / np.maximum(RADIUS, 2.0) ** 1.5
#: Like `BUSIER`, for the final reading, since a camera smooths its flattest parts most.
WIDER = 5.0
#: How much more steeply than a Gaussian's the spectrum may go on rising toward the lowest frequencies.
STEEPER = 1.3


def cosine_coefficients(detail: Array) -> Array:
    """(n, 256) coefficients of (n, 16, 16) tiles."""
    coefficients: Array = _COSINES @ (detail.reshape(-1, SIDE) @ _COSINES.T).reshape(detail.shape)
    return coefficients.reshape(len(detail), -1)


def tile_power(tiles: Tiles) -> Array:
    """The squared coefficients. Gaps take their neighbours' mean, since zeros would pass for white noise."""
    detail = tiles.detail
    if tiles.seen is not None and not tiles.seen.all():
        total, count = (convolve(array, _NEIGHBOURS) for array in (detail, tiles.seen.astype(float)))
        detail = np.where(tiles.seen, detail, total / np.maximum(count, 1.0))
    power: Array = np.square(cosine_coefficients(detail))
    return power


def clear_tiles(tiles: Tiles) -> Array:
    """The rows of the tiles that neither clipping nor a constant region has touched, if there are any."""
    kept = tiles.kept.mean(axis=1)
    live = np.flatnonzero(kept > 0)
    return preferring(live, (kept[live] > 0.7) & ~tiles.borders[live])


def flat_spectrum(
    tiles: Tiles, power: Array, variances: Array | None = None, busier: float = BUSIER
) -> tuple[Array, Array]:
    """The mean power of each coefficient in the flattest tiles, relative to each tile's variance, and their rows."""
    rows = clear_tiles(tiles)
    scale = tiles.kept.mean(axis=1) if variances is None else variances + TINY
    power = power[rows] / scale[rows, None]
    spectrum = _positive(power.mean(axis=0))
    for _ in range(3):
        even, odd = (flattest(score, tiles.overlap, busier) for score in _scores(power, spectrum))
        spectrum = _positive(np.where(_HALVES[0], power[even].mean(axis=0), power[odd].mean(axis=0)))
    return spectrum, rows[even]


def flatter_half(tiles: Tiles, power: Array, variances: Array) -> Array:
    rows = clear_tiles(tiles)
    return np.asarray(rows[np.argsort(power[rows] @ _TELLING / variances[rows])[: len(rows) // 2 + 1]])


def trimmed_mean(power: Array) -> Array:
    """Over all but the busiest tenth of these tiles, which may hold an edge of colour alone."""
    return _positive(power[np.argsort(power @ _TELLING)[: len(power) - len(power) // 10]].mean(axis=0))


def _positive(spectrum: Array) -> Array:
    positive: Array = np.maximum(spectrum, 1e-9 * spectrum.max() + TINY)
    return positive


def _scores(power: Array, spectrum: Array) -> Array:
    """For each half, how busy each tile's other half is; 1 on average where there is only noise."""
    weights = _HALVES[::-1] * _TELLING
    scores: Array = (weights / weights.sum(axis=1, keepdims=True) / spectrum) @ power.T
    return scores


def spectrum_patches(tiles: Tiles, power: Array, spectrum: Array) -> Patches:
    """Each half of each tile as a patch, for noise with this spectrum (of mean 1)."""
    order = np.argsort(RADIUS, kind="stable")
    below = np.empty(len(order))
    below[order] = np.cumsum(spectrum[order]) / spectrum.sum()
    # The level is read from the finer half of the noise's power, and checked against the quarter before it.
    split = np.clip(RADIUS[below >= 0.5].min(), 3.5, 13.0)
    start = np.clip(RADIUS[below >= 0.25].min(), 2.0, split - 1)
    bands = _HALVES * np.array([(start <= RADIUS) & (split > RADIUS), split <= RADIUS])[:, None]
    totals = bands @ spectrum

    def twice(blocks: Array) -> Array:
        return np.tile(blocks.mean(axis=1), 2)

    return Patches(
        score=_scores(power, spectrum).ravel(),
        powers=(bands / totals[..., None] @ power.T).reshape(2, -1).T,
        # Unequal coefficients are worth fewer equal ones.
        sizes=np.mean(totals**2 / (bands @ spectrum**2), axis=1),
        frequencies=np.array([0.5, 1.0]),
        tile=np.tile(np.arange(len(power)), 2),
        brightness=twice(tiles.brightness),
        kept=twice(tiles.kept),
        kept_at_top=twice(tiles.kept_at_top),
        borders=np.tile(tiles.borders, 2),
        overlap=tiles.overlap,
    )


def without_picture(spectrum: Array, *, rings: tuple[int, ...] = (2, 1)) -> Array:
    """Cap these lowest rings, where the picture shows even in flat tiles, by continuing the next two.

    The continuation is linear in the log of the power against the squared frequency.
    """
    logs = np.log(RING_MEANS @ spectrum)
    capped = logs.copy()

    def continued(ring: int) -> float:
        slope = (capped[ring + 1] - capped[ring + 2]) / (_RING_SQUARES[ring + 2] - _RING_SQUARES[ring + 1])
        return float(
            capped[ring + 1] + STEEPER * max(slope, 0.0) * (_RING_SQUARES[ring + 1] - _RING_SQUARES[ring])
        )

    for ring in rings:
        capped[ring] = min(capped[ring], continued(ring))
    lowered: Array = np.where(_RING == 0, np.exp(continued(0)), spectrum * np.exp(capped - logs)[_RING])
    return lowered


def kernel_of(spectrum: Array) -> Array:
    """The 33 x 33 filter of norm 1 that gives white noise this spectrum."""
    target = spectrum.reshape(SIDE, SIDE)
    density = np.pad(target, (0, 1), mode="edge")
    # Each coefficient of a short tile also gathers power from the frequencies around its own. Undo that.
    for _ in range(3):
        density *= np.pad(target / (_GATHERING @ density @ _GATHERING.T), (0, 1), mode="edge")
    quarter = dctn(np.sqrt(density), type=1)
    quarter[-1] /= 2
    quarter[:, -1] /= 2
    kernel: Array = np.pad(quarter, (SIDE, 0), mode="reflect")
    kernel /= np.linalg.norm(kernel)
    return kernel


def spectrum_of(autocorrelation: Array) -> Array:
    """The power of each coefficient under a two-dimensional autocorrelation that is centred on lag 0."""
    by_lag = np.array([np.correlate(cosine, cosine, "full") for cosine in _COSINES])
    padded = np.pad(autocorrelation, SIDE)
    near = padded[tuple(slice(length // 2 - SIDE + 1, length // 2 + SIDE) for length in padded.shape)]
    return _positive((by_lag @ near @ by_lag.T).ravel())


def gathered(densities: Array) -> Array:
    """The power of each coefficient under spectral densities `(..., 17, 17)`, given from 0 to Nyquist's frequency."""
    return np.asarray(_GATHERING @ densities @ _GATHERING.T).reshape(*densities.shape[:-2], -1)
