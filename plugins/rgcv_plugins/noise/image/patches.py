"""Small parts of an image, with their power in bands from coarse to fine, and the choice of the flattest."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.fft import dct

from rgcv_framework.contracts.arrays import Array, Mask

from .tiles import BLOCK, Tiles

#: Variances below this, relative to the squared range of the data, are rounding error.
TINY = 1e-24
FLATTEST_SHARE = 0.15
#: Patches this many times busier than the very flattest are not flat, even within that share.
BUSIER = 1.7
#: The fewest patches in one reading, not counting overlap.
FEWEST_PATCHES = 12
MOST_BANDS = 12
#: A block holds an edge if its coarsest detail is this many times the rest; noise does that 1% of the time.
EDGE = 2.5


@dataclass(frozen=True, eq=False)
class Patches:
    """Parts of one channel, as flat arrays. Noise of variance 1 has power 1 in each band.

    Attributes:
        score: How busy the patch is likely to be, as a power that the noise in `powers` does not enter.
        powers: `(patches, bands)`, from coarse to fine.
        sizes: The coefficients in each band, and `frequencies` their mean squared frequency over the highest.
        tile: The tile that each lies in.

    The others are as in `Tiles`.
    """

    score: Array
    powers: Array
    sizes: Array
    frequencies: Array
    tile: Array
    brightness: Array
    kept: Array
    kept_at_top: Array
    borders: Mask
    overlap: float

    @cached_property
    def live(self) -> Array:
        """The rows that hold noise, if there are any: those that are neither constant nor all but saturated."""
        rows = np.flatnonzero(self.kept > 0)
        return preferring(rows, self.kept_at_top[rows] > 0.25)

    def over(self, variances: Array) -> "Patches":
        return replace(self, score=self.score / variances, powers=self.powers / variances[:, None])

    def brightness_bands(self) -> list[Array]:
        """The rows in each band of brightness, from dark to bright."""
        live = self.live[np.argsort(self.brightness[self.live], kind="stable")]
        # Bands should leave room to choose, but a small image needs a few even if they do not.
        smallest = round(
            self.overlap * np.clip(len(live) / self.overlap / 20, FEWEST_PATCHES / 2, FEWEST_PATCHES)
        )
        # Bright pixels count for more: however few, they may hold most of the noise.
        light = self.brightness[live] - self.brightness[live[0]] + 1e-9
        mass = np.cumsum(1 / len(live) + light**2 / np.sum(light**2))
        cuts = [0]
        for cut in np.searchsorted(mass, np.linspace(0, 2, MOST_BANDS + 1)[1:-1]):
            if cuts[-1] + smallest <= cut <= len(live) - smallest:
                cuts.append(int(cut))
        return [live[a:b] for a, b in pairwise([*cuts, len(live)])]

    def flat(self, rows: Array) -> Array:
        """The flattest of these rows, and all that are no busier than their noise alone would make them."""
        rows = preferring(rows, ~self.borders[rows])
        score = self.score[rows]
        chosen = rows[flattest(score, self.overlap)]
        chosen = max(chosen, rows[score <= self.powers[chosen, -2:].mean()], key=len)
        if len(self.sizes) < 4:
            return chosen
        tilt = self.powers[chosen, 0] / (self.powers[chosen, 1:].mean(axis=1) + TINY)
        return preferring(chosen, tilt <= EDGE * max(1.0, float(np.median(tilt))))


def preferring(rows: Array, preferred: Mask) -> Array:
    """The preferred rows, unless that leaves too few."""
    return rows[preferred] if 5 * np.count_nonzero(preferred) > len(rows) else rows


def flattest(score: Array, overlap: float, busier: float = BUSIER) -> Array:
    """The positions of the lowest scores; fewer of them when only a small part of the picture is flat."""
    most = min(len(score), round(max(FLATTEST_SHARE * len(score), FEWEST_PATCHES * overlap)))
    lowest = np.argpartition(score, most - 1)[:most]
    lowest = lowest[np.argsort(score[lowest])]
    fewest = min(most, max(most // 6, round(FEWEST_PATCHES * overlap / 3)))
    limit = score[lowest[fewest - 1]]
    return lowest[: np.count_nonzero(score[lowest] <= max(limit, busier * limit))]


def from_coarse_to_fine(basis: Array) -> Array:
    """The rows are a square's basis: the products of the rows of this one."""
    return np.asarray(np.kron(basis, basis)[np.argsort(_squared_frequencies(len(basis)), kind="stable")])


def _squared_frequencies(side: int) -> Array:
    return np.asarray(np.sum((np.indices((side, side)) / (side - 1)) ** 2, axis=0).ravel() / 2)


COSINES = from_coarse_to_fine(dct(np.eye(BLOCK), norm="ortho", axis=0))


def bands(*ranks: int) -> tuple[Array, Array, Array]:
    """For bands between these ranks of the cosines: the matrix that averages them, their sizes and frequencies."""
    inside = np.digitize(np.arange(ranks[-1]), ranks)[:, None] == np.arange(1, len(ranks))
    means = inside / inside.sum(axis=0)
    return means, np.diff(ranks), np.sort(_squared_frequencies(round(ranks[-1] ** 0.5))) @ means


def _principal_axes(blocks: Array, overlap: float) -> Array:
    """Directions in order of the picture's strength in them. Where it is no stronger than the noise, the cosines."""
    coefficients = blocks[:: len(blocks) // 2048 + 1] @ COSINES[1:].T
    energy = np.einsum("ij,ij->i", coefficients, coefficients)
    coefficients /= np.sqrt(energy + np.median(energy) + TINY)[:, None]
    covariance = coefficients.T @ coefficients
    error = np.sqrt(BLOCK**2 * overlap / len(blocks))
    prior = np.diag(covariance).min() * (2 + 10 * error) * np.linspace(1, 0, len(covariance))
    return np.vstack([COSINES[:1], np.linalg.eigh(covariance + np.diag(prior))[1].T[::-1] @ COSINES[1:]])


def blocks(tiles: Tiles) -> Patches:
    """The 8 x 8 blocks, each scored by the other three in its tile: that biases nothing, whatever the noise's law.

    Their bands are along the picture's own principal axes, which keep gratings and blurred spots out of the finest.
    Each half of the image finds the axes for the other, so that they cannot adapt to its noise.
    """
    averages, sizes, frequencies = bands(3, 15, 28, 40, 52, 60, 64)
    halves = np.array_split(tiles.blocks, 2)
    axes = [_principal_axes(other, tiles.overlap) for other in halves[::-1]]
    powers = [np.square(own @ each.T) @ averages for own, each in zip(halves, axes, strict=True)]
    banded = np.vstack(powers) / tiles.observed.reshape(-1, 1)
    busy = (banded[:, :3].mean(axis=1) + banded[:, 0]) / 2
    others = 1 - np.eye(4)
    return Patches(
        score=(busy.reshape(-1, 4) @ others / np.maximum(tiles.kept_at_top @ others, 0.03)).ravel(),
        powers=banded,
        sizes=sizes,
        frequencies=frequencies,
        tile=np.arange(len(banded)) // 4,
        brightness=tiles.brightness.ravel(),
        kept=tiles.kept.ravel(),
        kept_at_top=tiles.kept_at_top.ravel(),
        borders=np.repeat(tiles.borders, 4),
        overlap=tiles.overlap,
    )
