"""Cells of 16 values, for pictures in which no block is flat.

Each is scored by one half of its own coefficients, and read in the other.
"""

import numpy as np
from scipy.fft import dct

from rgcv_framework.contracts.arrays import Array

from .patches import TINY, Patches, bands, from_coarse_to_fine
from .tiles import SIDE, SPARSE, Tiles

MOST_TILES = 512
_TAPERED = dct(np.eye(SIDE), norm="ortho", axis=0) * np.sin(np.pi * (np.arange(SIDE) + 0.5) / SIDE) ** 2
_TAPERED /= np.linalg.norm(_TAPERED, axis=1, keepdims=True)
#: Unlike cosines, these keep a slope out of the fine coefficients.
_POLYNOMIALS = from_coarse_to_fine(np.linalg.qr(np.vander(np.arange(4), increasing=True))[0].T)
_BY_PARITY = np.argsort(np.indices((4, 4)).sum(axis=0) % 2, None, "stable")


def _squares(tiles: Array) -> Array:
    """The 16 squares of 4 x 4 values in each tile, in the order of its blocks."""
    return tiles.reshape(-1, 2, 2, 4, 2, 2, 4).transpose(0, 1, 4, 2, 5, 3, 6).reshape(-1, 16, 16)


def cell_squares(detail: Array) -> Array:
    """The squared coefficients of each square of pixels, `(tiles, 16, 16)`, from coarse to fine."""
    return np.asarray(np.square(_squares(detail) @ _POLYNOMIALS.T))


def in_pixels(tiles: Tiles) -> Patches:
    """Squares of 4 x 4 pixels, which fit between the strokes of print."""
    rows = np.arange(0, len(tiles.detail), len(tiles.detail) // MOST_TILES + 1)
    brightness = _squares(tiles.values[rows]).mean(axis=-1)
    if tiles.seen is not None:
        brightness *= _squares(tiles.seen[rows]).all(axis=-1)
    return _cells(tiles, rows, cell_squares(tiles.detail[rows]), brightness, (8, 11, 14, 16))


def in_frequency(tiles: Tiles) -> Patches:
    """Squares of 4 x 4 frequencies of a tapered tile, which fit between the peaks of a locally periodic pattern."""
    rows = np.arange(0, len(tiles.detail), len(tiles.detail) // MOST_TILES + 1)
    squares = np.square(_squares(_TAPERED @ tiles.detail[rows] @ _TAPERED.T)[..., _BY_PARITY])
    squares /= tiles.observed[rows].mean(axis=1)[:, None, None]
    # Only a tile that has noise all over will do.
    brightness = tiles.brightness[rows].mean(axis=1) * (tiles.kept[rows] > SPARSE).all(axis=1)
    return _cells(tiles, rows, squares, np.repeat(brightness, 16), (8, 16))


def _cells(tiles: Tiles, rows: Array, squares: Array, brightness: Array, ranks: tuple[int, ...]) -> Patches:
    """Those of brightness 0 are left out."""
    averages, sizes, frequencies = bands(*ranks)
    kept, kept_at_top = (np.repeat(each[rows], 4) for each in (tiles.kept, tiles.kept_at_top))
    powers = squares.reshape(-1, 16) @ averages
    return Patches(
        score=squares[..., 1:8].mean(axis=-1).ravel(),
        # Rounding makes many a faint cell exactly even.
        powers=np.where(powers.sum(axis=1, keepdims=True) > TINY, powers, tiles.step**2 / 12),
        sizes=sizes,
        frequencies=frequencies,
        tile=np.repeat(rows, 16),
        brightness=brightness.ravel(),
        # The quietest cells of a part that is mostly black are those that no photon fell in, which bounds nothing.
        kept=kept * (kept > SPARSE * kept_at_top) * (brightness.ravel() > 0),
        kept_at_top=kept_at_top,
        borders=np.zeros(len(kept), dtype=bool),
        overlap=max(tiles.overlap * len(rows) / len(tiles.detail), 1.0),
    )
