"""Cells of 16 values, for pictures in which no block is flat."""

import numpy as np
from scipy.fft import dct

from rgcv_framework.contracts.arrays import Array

from .patches import TINY, Patches, band_means, cosine_basis
from .tiles import SIDE, SPARSE, Tiles

_TAPERED = dct(np.eye(SIDE), norm="ortho", axis=0) * np.sin(np.pi * (np.arange(SIDE) + 0.5) / SIDE) ** 2
_TAPERED /= np.linalg.norm(_TAPERED, axis=1, keepdims=True)
_BY_PARITY = np.argsort(np.indices((4, 4)).sum(axis=0) % 2, None, "stable")


def _squares(tiles: Array) -> Array:
    """The 16 squares of 4 x 4 values in each tile, in the order of its blocks."""
    return tiles.reshape(-1, 2, 2, 4, 2, 2, 4).transpose(0, 1, 4, 2, 5, 3, 6).reshape(-1, 16, 16)


def cell_squares(detail: Array) -> tuple[Array, Array]:
    """The squared coefficients, `(tiles, 16, 16)`, of two kinds of cell. The two halves of each are uncorrelated.

    Squares of 4 x 4 pixels fit between the strokes of print. Squares of 4 x 4 frequencies of a tapered tile fit
    between the peaks of a pattern that is periodic from place to place.
    """
    in_frequency = _squares(_TAPERED @ detail @ _TAPERED.T)[..., _BY_PARITY]
    return np.square(_squares(detail) @ cosine_basis(4).T), np.square(in_frequency)


def cells(tiles: Tiles) -> list[Patches]:
    """Each cell is scored by one half of its own values, and read in the other."""
    rows, ranks = np.arange(0, len(tiles.detail), len(tiles.detail) // 512 + 1), (8, 12, 16)

    def of_blocks(values: Array) -> Array:
        return np.repeat(values[rows], 4)

    def of_tiles(values: Array) -> Array:
        return np.repeat(values[rows].mean(axis=1), 16)

    brightness = _squares(tiles.values[rows]).mean(axis=-1).ravel(), of_tiles(tiles.brightness)
    # The quietest cells of a part that is mostly black are those that no photon fell in, which bounds nothing.
    lit = tiles.kept * (tiles.kept > SPARSE * tiles.kept_at_top)
    kept = of_blocks(lit) * (brightness[0] > 0), of_tiles(lit) * (of_tiles(lit > 0) == 1)
    return [
        Patches(
            score=squares[..., 1 : ranks[0]].mean(axis=-1).ravel(),
            powers=squares.reshape(-1, 16) @ band_means(ranks) / spread(tiles.observed)[:, None],
            ranks=ranks,
            tile=np.repeat(rows, 16),
            brightness=light,
            kept=share,
            kept_at_top=spread(tiles.kept_at_top),
            borders=np.zeros(len(light), dtype=bool),
            overlap=max(tiles.overlap * len(rows) / len(tiles.detail), 1.0),
        )
        for squares, light, share, spread in zip(
            cell_squares(tiles.detail[rows]), brightness, kept, (of_blocks, of_tiles), strict=True
        )
    ]


def unsteadiness(tiles: Tiles, rows: Array) -> float:
    """Bartlett's statistic for equal power among the cells of each of these tiles, less what Gaussian noise shows."""
    detail = tiles.detail[rows]
    # The faintest coefficients hold only rounding and what leaks from the others.
    faint = tiles.step**2 / 12 + 0.02 * np.mean(detail**2) + TINY
    along = _TAPERED[4:8] @ _TAPERED[4:8].T
    correlations = np.eye(16), np.kron(along, along)[np.ix_(_BY_PARITY, _BY_PARITY)]
    excesses = []
    for squares, correlation in zip(cell_squares(detail), correlations, strict=True):
        # The first four of a square of pixels hold its slopes.
        squares, means = squares[..., 4:], squares[..., 4:].mean(axis=0)
        powers, shares = np.mean((squares + faint) / (means + faint), axis=-1), means / (means + faint) / 12
        expected = (
            np.einsum("ci,ij,cj->", shares, correlation[4:, 4:] ** 2, shares) / 16 * (1 - 1 / len(rows))
        )
        excesses.append(np.mean(np.log(powers.mean(axis=1))) - np.mean(np.log(powers)) - expected)
    return float(max(excesses))
