"""Telling correlated noise from texture, by the spectrum of the flattest tiles.

Texture falls like a power of the frequency, down to the floor that white noise sets. Correlated noise levels off
at low frequencies, or has no floor. Rings of frequency are numbered from 1, the lowest, to 7, the highest.
"""

import numpy as np

from rgcv_framework.contracts.arrays import Array

from .spectrum import RING_MEANS
from .tiles import SIDE, Tiles

#: From ring to ring the power of natural texture falls by a factor of 2 to 4; a plateau, by under this.
PLATEAU = 1.75
#: The smallest departure from a flat spectrum that is worth modelling.
COLOURED = 1.5
#: A picture whose variance is under this multiple of its flattest tiles' has nothing but that pattern.
MORE_THAN_PATTERN = 4.0
#: A Gaussian peak rises from ring 3 to 2 by the root of its rise from 4 to 3; texture, by this much more.
MORE_THAN_PEAK = 1.4
#: The widest noise that a tile can show (a Gaussian blur of about 2) falls this much from ring 1 to 2, and 2 to 3.
STEEPEST_FALLS = (3.0, 6.0)
#: The fourth differences of that noise are a sixth of its level; those of a smooth function, far under this.
SMOOTH = 0.01


def looks_like_noise(tiles: Tiles, spectrum: Array) -> bool:
    """Whether a spectrum that is not flat belongs to correlated noise, not to texture under white noise."""
    if _is_smooth(tiles):
        return False
    ring = RING_MEANS @ spectrum
    # Few tiles give a rough spectrum.
    margin = float(np.exp(2.5 * np.sqrt(tiles.overlap / len(tiles.detail))))
    sharpened = ring[7] > COLOURED * margin * ring[3]
    if sharpened or _levels_off(ring, margin) or _has_streaks(spectrum.reshape(SIDE, SIDE), margin):
        return True
    no_floor = ring[6] > PLATEAU * margin * ring[7] and ring[2] < STEEPEST_FALLS[1] * ring[3]
    return bool(no_floor or _has_peak(ring, margin)) and _lies_on_a_picture(tiles, spectrum)


def falls_steeply(tiles: Tiles, spectrum: Array) -> bool:
    """A looser test, for when the channels already show that no white noise covers the pattern."""
    ring = RING_MEANS @ spectrum
    return bool(ring[3] > 10 * ring[7]) and _lies_on_a_picture(tiles, spectrum)


def never_levels_off(spectrum: Array) -> bool:
    """Whether the power rises toward low frequencies like a texture's, faster than a smooth peak allows."""
    ring = RING_MEANS @ spectrum
    return bool(ring[2] / ring[3] > MORE_THAN_PEAK * max(PLATEAU, np.sqrt(ring[3] / ring[4])))


def _levels_off(ring: Array, margin: float) -> bool:
    low_fall = ring[2] / ring[3]
    # Where the picture shows in the lowest ring, a faint plateau may be a chance feature of it.
    least_height = margin * max(COLOURED, min(ring[1] / ring[2], STEEPEST_FALLS[0]))
    return bool(ring[3] > least_height * ring[7] and low_fall < PLATEAU and ring[3] / ring[5] > low_fall**1.5)


def _has_streaks(square: Array, margin: float) -> bool:
    """Correlated along one axis, yet white across it."""
    return any(
        turned[11:, :4].mean()
        > max(COLOURED * margin * turned[11:, 11:].mean(), turned[4:8, :4].mean() / COLOURED)
        for turned in (square, square.T)
    )


def _has_peak(ring: Array, margin: float) -> bool:
    """Whether what stands above the floor falls ever faster, as blurred white noise does."""
    if ring[3] < COLOURED * margin * ring[7]:
        return False
    above = np.maximum(ring[1:5] - ring[7], 0.05 * ring[7])
    first, second, third = above[:-1] / above[1:]
    return bool(first < min(STEEPEST_FALLS[0], second) and third > max(second, first**2, PLATEAU**2))


def _lies_on_a_picture(tiles: Tiles, spectrum: Array) -> bool:
    """Whether the pattern in the flattest tiles is not all there is."""
    variance = tiles.brightness.var() + np.mean(np.square(tiles.detail))
    return bool(variance > MORE_THAN_PATTERN * spectrum.mean())


def _is_smooth(tiles: Tiles) -> bool:
    """Whether the tiles hold only the curvature of a smooth function."""
    live = np.flatnonzero(tiles.kept.any(axis=1))
    detail = tiles.detail[live[:: len(live) // 128 + 1]]
    roughness = max(np.median(np.abs(np.diff(detail, 4, axis))) for axis in (1, 2))
    return bool(roughness < SMOOTH * np.median(np.abs(detail)))
