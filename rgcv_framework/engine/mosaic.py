"""A stratified sample of an image's tiles, laid side by side as one small image."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..contracts.arrays import Array
from ..contracts.criterion import Terms
from ..contracts.design import Layout

Region = tuple[slice, ...]

# The sample is this share of the image, so that some 30 products on it cost less than one on the whole.
SAMPLE_SHARE = 1 / 64
FEWEST_TILES, MOST_TILES = 49, 256
# Sampling pays only if the image is at least this many times the mosaic. A volume's mosaic is several times
# larger than a plane's, and as much more precise, so a smaller saving is worth its error.
LEAST_GAIN, LEAST_VOLUME_GAIN = 8, 3
# How many tiles are looked at, to stratify by their detail, for each one that is kept.
SCREENING = 8
# A fit on the mosaic stands for the image's own if they differ by less than this share of its variance.
# It is small because seams push the choice down to an h at which they hardly show.
SEAM_TOLERANCE = 0.01


def shows_seams(mismatch: float, terms: Terms) -> bool:
    """Whether the tiles' margins are too thin, given the squared distance between those two fits on the cores."""
    return bool(mismatch > SEAM_TOLERANCE * terms.variance * terms.edf)


def first_margin(layout: Layout) -> int:
    """A margin that serves most denoisers. Volumes get less, because theirs costs more."""
    return 6 if len(layout.axes) == 2 else 4


@dataclass(frozen=True, eq=False)
class Mosaic:
    """Tiles in the order of their strata. Only their cores count; the margins shield those from the seams.

    Attributes:
        margins: For each axis; 0 for an axis that is taken whole.
        grid: How many tiles lie along each axis.
        weights: In proportion to how many of the image's tiles each one stands for.
        population: How many tiles the image has.
        screened: How many of them the sample was drawn from.
    """

    regions: list[Region]
    margins: tuple[int, ...]
    grid: tuple[int, ...]
    weights: Array
    population: int
    screened: int

    @classmethod
    def plan(
        cls, layout: Layout, margin: int, rng: np.random.Generator, screen: Array | None = None
    ) -> "Mosaic | None":
        """Sample evenly over space and, if there is an image to `screen`, over detail. None if it would not pay."""
        core = max(3 * margin, 28 if len(layout.axes) == 2 else 12)
        side = core + 2 * margin
        cut = [axis for axis in layout.axes if layout.shape[axis] >= 2 * side]
        sides = [side if axis in cut else length for axis, length in enumerate(layout.shape)]
        across = math.isqrt(
            int(np.clip(SAMPLE_SHARE * layout.size / math.prod(sides), FEWEST_TILES, MOST_TILES))
        )
        count = across**2
        gain = LEAST_GAIN if len(layout.axes) == 2 else LEAST_VOLUME_GAIN
        if layout.size < gain * count * math.prod(sides):
            return None
        cells = [(layout.shape[axis] - 2 * margin) // core for axis in cut]
        population = math.prod(cells)
        screened = count if screen is None else min(SCREENING * count, population)
        picks = ((np.arange(screened) + rng.random(screened)) * population / screened).astype(int)
        regions = []
        for cell in zip(*np.unravel_index(picks, cells), strict=True):
            region = [slice(None)] * len(sides)
            for axis, index, cell_count in zip(cut, cell, cells, strict=True):
                start = int(index) * (layout.shape[axis] - side) // (cell_count - 1)
                region[axis] = slice(start, start + side)
            regions.append(tuple(region))
        grid = [1] * len(sides)
        grid[cut[-1]] = across
        grid[cut[-min(2, len(cut))]] *= across
        margins = tuple(margin * (axis in cut) for axis in range(len(sides)))
        mosaic = cls(regions, margins, tuple(grid), np.ones(screened), population, screened)
        return mosaic if screen is None else mosaic._thinned(screen, layout.axes, count, rng)

    def _thinned(self, image: Array, axes: Sequence[int], count: int, rng: np.random.Generator) -> "Mosaic":
        """Keep detailed tiles more often, since they decide the most."""
        tiles = np.stack([image[region] for region in self.regions])
        detail = (
            tiles.std(axis=tuple(axis + 1 for axis in axes), keepdims=True)
            .reshape(len(tiles), -1)
            .mean(axis=1)
        )
        order = np.argsort(detail, kind="stable")
        chances = 1 + np.minimum(detail[order] / max(detail.mean(), 1e-300), len(tiles) / count - 1)
        kept = np.searchsorted(np.cumsum(chances), (np.arange(count) + rng.random()) * chances.sum() / count)
        return replace(
            self, regions=[self.regions[index] for index in order[kept]], weights=1 / chances[kept]
        )

    @property
    def share(self) -> float:
        return len(self.regions) / self.population

    def assemble(self, tiles: Sequence[Array]) -> Array:
        sides = tiles[0].shape
        stacked = np.reshape(tiles, (*self.grid, *sides))
        order = itertools.chain.from_iterable((axis, axis + len(sides)) for axis in range(len(sides)))
        return stacked.transpose(*order).reshape(
            [count * side for count, side in zip(self.grid, sides, strict=True)]
        )

    def cut(self, image: Array) -> Array:
        return self.assemble([image[region] for region in self.regions])

    def surroundings(self, index: int, reach: int) -> tuple[Region, Region]:
        """A tile's region of the image with `reach` samples more around it, and where the tile lies in that."""
        around, own = list(self.regions[index]), [slice(None)] * len(self.margins)
        for axis in np.flatnonzero(self.margins):
            start, stop = around[axis].start, around[axis].stop
            before = min(reach, start)
            around[axis], own[axis] = (
                slice(start - before, stop + reach),
                slice(before, before + stop - start),
            )
        return tuple(around), tuple(own)

    def _per_tile(self, shape: tuple[int, ...], make: Callable[[int, list[int]], Array]) -> Array:
        sides = [length // count for length, count in zip(shape, self.grid, strict=True)]
        return self.assemble([make(index, sides) for index in range(len(self.regions))])

    def labels(self, shape: tuple[int, ...]) -> Array:
        """Each sample's tile, for a mosaic of this shape."""
        return self._per_tile(shape, lambda index, sides: np.full(sides, index))

    def focus(self, shape: tuple[int, ...]) -> Array:
        """Each tile's weight on its core, and zero on its margins."""
        core = tuple(slice(margin, -margin or None) for margin in self.margins)

        def tile(index: int, sides: list[int]) -> Array:
            values = np.zeros(sides)
            values[core] = self.weights[index] / self.weights.max()
            return values

        return self._per_tile(shape, tile)
