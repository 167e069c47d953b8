"""The spectrum of spatially correlated noise, read from the flattest tiles.

Under any stationary noise, a tile's cosine coefficients (i, j) with even i + j are uncorrelated with
those with odd i + j. Each half chooses the tiles in which the other is read, so the choice is unbiased.
"""

import numpy as np
from scipy.fft import dct, dctn

from rgcv_framework.contracts.arrays import Array

from .flat import TINY, Patches, flattest, preferring
from .tiles import SIDE, Tiles, power_without_gaps

_COSINES = dct(np.eye(SIDE), norm="ortho", axis=0)
_ROW, _COLUMN = np.indices((SIDE, SIDE)).reshape(2, -1)
RADIUS = np.hypot(_ROW, _COLUMN)
_HALVES = np.array([(_ROW + _COLUMN) % 2 == parity for parity in (0, 1)])
#: Ring 0 is the tile's plane, which is removed. Ring 7 is the corner of the highest frequencies.
_RING = np.digitize(RADIUS, [1.2, 2.5, 4, 6, 9, 13, 17])
_RING_MEANS = (np.arange(8)[:, None] == _RING) / np.bincount(_RING)[:, None]
_RING_SQUARES = _RING_MEANS @ RADIUS**2
#: How much of each frequency, from 0 to Nyquist's in 16 steps, each cosine gathers.
_GATHERING = np.abs(np.fft.rfft(_COSINES, 2 * SIDE)) ** 2 * np.r_[0.5, np.ones(SIDE - 1), 0.5] / SIDE
#: A picture's power falls with frequency, so low frequencies reveal it best.
_TELLING = (_RING > 0) / np.maximum(RADIUS, 2.0) ** 1.5
#: From ring to ring the power of natural texture falls by a factor of 2 to 4; a plateau, by under this.
PLATEAU = 1.75
#: The smallest departure from a flat spectrum that is worth modelling.
COLOURED = 1.5
#: A picture whose variance is under this multiple of its flattest tiles' has nothing but that pattern.
MORE_THAN_PATTERN = 4.0
#: A Gaussian peak rises from ring 3 to 2 by the root of its rise from 4 to 3; texture, by this much more.
MORE_THAN_PEAK = 1.4
#: How much more steeply than a Gaussian's the spectrum may go on rising toward the lowest frequencies.
STEEPER = 1.3


def cosine_coefficients(detail: Array) -> Array:
    """(n, 256) coefficients of (n, 16, 16) tiles."""
    coefficients: Array = _COSINES @ (detail.reshape(-1, SIDE) @ _COSINES.T).reshape(detail.shape)
    return coefficients.reshape(len(detail), -1)


def tile_power(tiles: Tiles) -> Array:
    return power_without_gaps(cosine_coefficients(tiles.detail), tiles.observed.mean(axis=1))


def clear_tiles(tiles: Tiles) -> Array:
    """The rows of the tiles that neither clipping nor a constant region has touched, if there are any."""
    kept = tiles.kept.mean(axis=1)
    live = np.flatnonzero(kept > 0)
    return preferring(live, (kept[live] > 0.7) & ~tiles.borders[live])


def flat_spectrum(tiles: Tiles, power: Array, variances: Array | None = None) -> Array:
    """The mean power of each coefficient in the flattest tiles, relative to each tile's variance.

    Without `variances` the choice is strict, as a test for correlation needs. With them it is wider, since a camera
    smooths its flattest parts most.
    """
    rows = clear_tiles(tiles)
    scale = tiles.kept.mean(axis=1) if variances is None else variances + TINY
    power = power[rows] / scale[rows, None]
    spectrum = _positive(power.mean(axis=0))
    for _ in range(3):
        chosen = (
            flattest(score, tiles.overlap, strict=variances is None) for score in _scores(power, spectrum)
        )
        spectrum = _positive(
            sum(power[part].mean(axis=0) * half for part, half in zip(chosen, _HALVES, strict=True))
        )
    return spectrum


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
    split = max(RADIUS[below >= 0.5].min(), 3.5)
    start = np.clip(RADIUS[below >= 0.25].min(), 2.0, split - 1)

    def read(band: Array) -> Array:
        weights = _HALVES * band
        levels: Array = weights / (weights @ spectrum)[:, None] @ power.T
        return levels.ravel()

    def twice(blocks: Array) -> Array:
        return np.tile(blocks.mean(axis=1), 2)

    middle = read((start <= RADIUS) & (split > RADIUS))
    return Patches(
        score=_scores(power, spectrum).ravel(),
        score_kept=twice(tiles.kept),
        coarse=middle,
        middle=middle,
        fine=read(split <= RADIUS),
        spike=np.zeros(len(middle), dtype=bool),
        brightness=twice(tiles.brightness),
        kept=twice(tiles.kept),
        kept_at_top=twice(tiles.kept_at_top),
        borders=np.tile(tiles.borders, 2),
        overlap=tiles.overlap,
    )


def fall(spectrum: Array) -> float:
    """How many times stronger the middle frequencies are than the highest."""
    rings = _RING_MEANS @ spectrum
    return float(rings[3] / rings[7])


def looks_like_noise(tiles: Tiles, spectrum: Array) -> bool:
    """Whether a spectrum that is not flat belongs to correlated noise, not to texture under white noise.

    Texture falls like a power of the frequency, down to the floor that white noise sets. Correlated noise
    levels off at low frequencies, or has no floor.
    """
    ring = _RING_MEANS @ spectrum
    # Few tiles give a rough spectrum.
    margin = np.exp(2.5 * np.sqrt(tiles.overlap / len(tiles.detail)))
    coloured = COLOURED * margin
    if fall(spectrum) < 1 / coloured:
        return True
    low_fall = ring[2] / ring[3]
    if fall(spectrum) > coloured and low_fall < PLATEAU and ring[3] / ring[5] > low_fall**1.5:
        return True
    square = spectrum.reshape(SIDE, SIDE)
    for turned in (square, square.T):
        streak = turned[11:, :4].mean()
        if streak > coloured * turned[11:, 11:].mean() and turned[4:8, :4].mean() < COLOURED * streak:
            return True
    no_floor = ring[6] / ring[7] > PLATEAU * margin and low_fall < 6
    blobs = fall(spectrum) > 10 and ring[1] / ring[2] < 3 and ring[3] / ring[4] > (ring[1] / ring[2]) ** 2
    return bool((no_floor or blobs) and more_than_pattern(tiles, spectrum))


def more_than_pattern(tiles: Tiles, spectrum: Array) -> bool:
    variance = tiles.brightness.var() + np.mean(np.square(tiles.detail))
    return bool(variance > MORE_THAN_PATTERN * spectrum.mean())


def never_levels_off(spectrum: Array) -> bool:
    """Whether the power rises toward low frequencies like a texture's, faster than a smooth peak allows."""
    ring = _RING_MEANS @ spectrum
    return bool(
        ring[2] / ring[3] > max(PLATEAU * MORE_THAN_PEAK, MORE_THAN_PEAK * np.sqrt(ring[3] / ring[4]))
    )


def without_picture(spectrum: Array, *, rings: tuple[int, ...] = (2, 1)) -> Array:
    """Cap these lowest rings, where the picture shows even in flat tiles, by continuing the next two.

    The continuation is linear in the log of the power against the squared frequency.
    """
    logs = np.log(_RING_MEANS @ spectrum)
    capped = logs.copy()

    def continued(ring: int) -> float:
        slope = (capped[ring + 1] - capped[ring + 2]) / (_RING_SQUARES[ring + 2] - _RING_SQUARES[ring + 1])
        return float(
            capped[ring + 1] + STEEPER * max(slope, 0.0) * (_RING_SQUARES[ring + 1] - _RING_SQUARES[ring])
        )

    for ring in rings:
        capped[ring] = min(capped[ring], continued(ring))
    return np.where(_RING == 0, np.exp(continued(0)), spectrum * np.exp(capped - logs)[_RING])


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
    return kernel / float(np.linalg.norm(kernel))


def spectrum_of(autocorrelation: Array) -> Array:
    """The power of each coefficient under a two-dimensional autocorrelation that is centred on lag 0."""
    by_lag = np.array([np.correlate(cosine, cosine, "full") for cosine in _COSINES])
    padded = np.pad(autocorrelation, SIDE)
    near = padded[tuple(slice(length // 2 - SIDE + 1, length // 2 + SIDE) for length in padded.shape)]
    return _positive((by_lag @ near @ by_lag.T).ravel())
