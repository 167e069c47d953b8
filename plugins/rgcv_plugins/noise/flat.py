"""Reading a noise level where the picture is flat.

A patch is chosen by a score that its own noise does not enter, so that the choice biases nothing, whatever
the noise's distribution. Its finest detail gives the level, and its coarser detail tells how much of the
picture is left in that reading.
"""

from dataclasses import dataclass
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
#: A block holds an edge if its coarse detail is this many times the usual; noise does that 1% of the time.
EDGE = 2.5
#: A block this many times louder than the rest holds a thin line, unless it is a spike.
LOUD = 2.5
#: A block is a spike if one pixel has this share of its energy; Gaussian noise gives about 0.1.
SPIKE = 0.22
#: In photographs, the finest detail holds up to this part of the excess in the middle frequencies.
MOST_LEAK_IN_READING = 0.4

COSINES = dct(np.eye(BLOCK), norm="ortho", axis=0)
BASIS = np.kron(COSINES, COSINES)
_ORDER = np.add.outer(np.arange(BLOCK), np.arange(BLOCK)).ravel()
BANDS = np.array([(_ORDER >= 2) & (_ORDER < 5), (_ORDER >= 5) & (_ORDER < 9), _ORDER >= 9], dtype=float).T
BANDS /= BANDS.sum(axis=0)
_HIGH_PASS = BASIS[_ORDER >= 5].T @ BASIS[_ORDER >= 5]


@dataclass(frozen=True, eq=False)
class Patches:
    """Small parts of one channel, as flat arrays. Noise of variance 1 has power 1 in each range.

    Attributes:
        score: How busy the surroundings are, as a power.
        score_kept: The share of the noise in `score` that clipping leaves.
        coarse: The power at low frequencies; `middle` and `fine` likewise.
        spike: Whether a single pixel stands out.

    The others are as in `Tiles`.
    """

    score: Array
    score_kept: Array
    coarse: Array
    middle: Array
    fine: Array
    spike: Mask
    brightness: Array
    kept: Array
    kept_at_top: Array
    borders: Mask
    overlap: float


@dataclass(frozen=True, eq=False)
class Reading:
    """The noise in the flattest of some patches.

    Attributes:
        chosen: Which patches were read.
        power: Their power at the highest frequencies, which bounds the variance from above.
        sampling: The relative standard error of `power`.
        leak: The log of the middle frequencies' power over `power`; near 0 for white noise alone.
        coarse_leak: The same for the low frequencies.
        share: The part of the picture that this reading stands for.

    The others are means over the chosen patches.
    """

    chosen: Array
    power: float
    sampling: float
    leak: float
    coarse_leak: float
    brightness: float
    kept: float
    kept_at_top: float
    share: float

    @property
    def texture(self) -> float:
        """The picture's likely part in the log of `power`, if its spectrum keeps falling as it does."""
        if self.leak <= 0:
            return 0.0
        fall = np.expm1(self.leak) / np.expm1(max(self.coarse_leak, self.leak))
        # A leak within its own error is mostly chance.
        real = self.leak**2 / (self.leak**2 + 2 * self.sampling**2)
        return float(min(MOST_LEAK_IN_READING, 2 * fall) * real * min(self.leak, 2.0))

    @property
    def variance(self) -> float:
        return self.power * float(np.exp(-self.texture))


def block_patches(tiles: Tiles) -> Patches:
    """The 8 x 8 blocks, each scored by the other three in its tile."""
    squares = np.square(tiles.blocks)
    coarse, middle, fine = (np.square(tiles.blocks @ BASIS.T) @ BANDS).T / tiles.observed.ravel()

    def of_others(values: Array) -> Array:
        others: Array = values.reshape(-1, 4) @ ((1 - np.eye(4)) / 3)
        return others.ravel()

    return Patches(
        score=of_others((coarse + middle) / 2),
        score_kept=of_others(tiles.kept),
        coarse=coarse,
        middle=middle,
        fine=fine,
        spike=squares.max(axis=1) > SPIKE * squares.sum(axis=1),
        brightness=tiles.brightness.ravel(),
        kept=tiles.kept.ravel(),
        kept_at_top=tiles.kept_at_top.ravel(),
        borders=np.repeat(tiles.borders, 4),
        overlap=tiles.overlap,
    )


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


def read_overall(patches: Patches) -> Reading:
    """One reading for noise that has the same level everywhere before it is clipped."""
    live = np.flatnonzero(patches.kept > 0)
    rows = preferring(live, patches.score_kept[live] > 0.5)
    return _read(patches, rows, np.maximum(patches.score_kept, 0.01), len(live))


def read_bands(patches: Patches) -> list[Reading]:
    """A reading for each band of brightness, from dark to bright."""
    live = np.flatnonzero(patches.kept > 0)
    live = live[np.argsort(patches.brightness[live], kind="stable")]
    # Bands should leave room to choose, but a small image needs a few even if they do not.
    fewest = FEWEST_PATCHES * patches.overlap
    smallest = round(np.clip(len(live) / 6, fewest / 2, 3 * fewest))
    # Bright pixels count for more: however few, they may hold most of the noise.
    light = patches.brightness[live] - patches.brightness[live[0]] + 1e-9
    mass = np.cumsum(1 / len(live) + light / light.sum())
    cuts = [0]
    for cut in np.searchsorted(mass, np.linspace(0, 2, MOST_BANDS + 1)[1:-1]):
        if cuts[-1] + smallest <= cut <= len(live) - smallest:
            cuts.append(int(cut))
    unclipped = np.ones(len(patches.score))
    return [_read(patches, live[a:b], unclipped, b - a) for a, b in pairwise([*cuts, len(live)])]


def _read(patches: Patches, rows: Array, score_kept: Array, stands_for: int) -> Reading:
    rows = preferring(rows, ~patches.borders[rows])
    score = patches.score[rows] / score_kept[rows]
    chosen = rows[flattest(score, patches.overlap)]
    # Surroundings no busier than noise alone are as good as the flattest.
    quiet = rows[score <= patches.fine[chosen].sum() / score_kept[chosen].sum()]
    chosen = max(chosen, quiet, key=len)
    chosen = _without_edges(patches, chosen)
    coarse, middle, fine = (
        max(float(power[chosen].mean()), TINY) for power in (patches.coarse, patches.middle, patches.fine)
    )
    # Overlap wastes less when the chosen patches are few and scattered.
    independent = len(chosen) / (1 + (patches.overlap - 1) * np.sqrt(len(chosen) / len(rows)))
    return Reading(
        chosen=chosen,
        power=fine,
        sampling=float(max(patches.fine[chosen].std() / fine, 0.2) / np.sqrt(independent)),
        leak=float(np.log(middle / fine)),
        coarse_leak=float(np.log(coarse / fine)),
        brightness=float(patches.brightness[chosen].mean()),
        kept=float(patches.kept[chosen].mean()),
        kept_at_top=float(patches.kept_at_top[chosen].mean()),
        share=stands_for / len(patches.score),
    )


def _without_edges(patches: Patches, rows: Array) -> Array:
    """Drop the edges and lines that quiet surroundings did not announce, but keep hot pixels."""
    detail = np.maximum(patches.middle[rows] + patches.fine[rows], TINY) / 2
    tilt = patches.coarse[rows] / detail
    level = tilt <= EDGE * max(1.0, float(np.median(tilt)))
    return preferring(rows, level & ((detail <= LOUD * detail.mean()) | patches.spike[rows]))


def excess_kurtosis(tiles: Tiles, bands: list[Reading]) -> float:
    """Of the flat blocks' fine detail, averaged over bands by their part in the noise; 0 if Gaussian."""
    kurtoses = []
    for band in bands:
        squares = np.square(tiles.blocks[band.chosen] @ _HIGH_PASS) + TINY
        kurtoses.append(np.mean(np.square(squares / squares.mean())) - 3)
    return float(np.average(kurtoses, weights=[band.share * band.power for band in bands]))
