"""What the flat parts of an image say about its noise, channel by channel."""

import math
from functools import cached_property

import numpy as np

from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.layout import Layout

from .level import Level, independent_level
from .patches import COSINES, TINY, Patches, blocks
from .pattern import Pattern
from .sharing import between_channels, between_slices
from .tiles import Places, Tiles, channel_count, place_tiles, sample

#: Tiles for each of up to three channels: enough for a level good to 1%. More channels share them.
TILES, FEWEST_TILES_A_CHANNEL = 3072, 256
#: Channels share their noise above this correlation; a photograph's own grain gives up to half of it.
SHARED = 0.25
#: A drawing or a mask: this share of its pixels continue their neighbours exactly.
EXACT_SHARE = 0.65
#: Photographs under Gaussian noise show up to this kurtosis.
TEXTURE_KURTOSIS = 0.12


class Channel:
    def __init__(self, tiles: Tiles, places: Places) -> None:
        self.tiles = tiles
        self.patches: Patches = blocks(tiles)
        #: The level if the noise is independent from pixel to pixel.
        self.level: Level = independent_level(tiles, self.patches, places)

    @cached_property
    def pattern(self) -> Pattern:
        return Pattern(self.tiles, np.maximum(self.level.curve.at(self.tiles.brightness).mean(axis=1), TINY))

    @cached_property
    def kurtosis(self) -> float:
        """The excess in the flat blocks' fine detail, beyond what chance and traces of texture explain."""
        floors, fine = self.level.floors, COSINES[15:]
        if not self.level.has_flat_blocks:
            return 0.0
        groups = [self.tiles.blocks[rows] @ (fine.T @ fine) for rows in floors.chosen]
        kurtoses = np.array(
            [np.mean(np.square(values**2)) / (np.mean(values**2) + TINY) ** 2 - 3 for values in groups]
        )
        # Texture has heavy tails too, but spikes are white.
        seen = float(np.average(floors.is_white * kurtoses, weights=floors.share * floors.finest))
        error = 3 * np.sqrt(24 * self.tiles.overlap / sum(values.size for values in groups))
        return seen - float(np.clip(seen, -error, TEXTURE_KURTOSIS + error))

    @property
    def has_two_levels(self) -> bool:
        """Whether the values lie on two levels, much closer to them than the noise that was read would leave them."""
        values = self.tiles.values.ravel()[::7]
        upper = values > values.mean()
        within = np.where(upper, values - values[upper].mean(), values - values[~upper].mean()).var()
        # Split in this way, any law with a single mode keeps at least a quarter of its variance.
        return bool(10 * within < min(values.var(), self.level.mean)) and not self.tiles.is_sparse

    @property
    def is_noise_free(self) -> bool:
        if self.level.has_flat_blocks:
            return False
        if self.tiles.pure:
            return not self.tiles.detail.any()
        values = self.tiles.values[self.tiles.kept.any(axis=1)][:: len(self.tiles.values) // 512 + 1]
        planes = values, values.swapaxes(1, 2)
        if max(np.mean(np.abs(np.diff(plane, 2)) < 1e-7) for plane in planes) <= EXACT_SHARE:
            return False
        # Counts are exact too where there is no light, but not where there is some. A drawing is exact in both.
        lit = [np.minimum(plane[..., 1:], plane[..., :-1])[..., 1:] > 0 for plane in planes]
        steps = [np.minimum(np.abs(np.diff(plane, 2)), np.abs(np.diff(plane))[..., 1:]) for plane in planes]
        return any(
            np.sum(step[where] < 1e-7) >= EXACT_SHARE * where.sum()
            for step, where in zip(steps, lit, strict=True)
        )


class Survey:
    """`noisy` holds the channels that have noise, by their index. `pure` is y's noise alone, if that is known."""

    def __init__(self, y: Array, places: Places, noise: Array | None) -> None:
        self.pure = noise
        self.y, self.places, self.layout = y, places, places.layout
        self.count = channel_count(self.layout)
        self.noisy: dict[int, Channel] = {}
        for index in range(self.count):
            tiles = sample(y, places, index, noise)
            if not tiles.is_constant and not (channel := Channel(tiles, places)).is_noise_free:
                self.noisy[index] = channel

    @classmethod
    def of(cls, y: Array, layout: Layout, tiles: int = TILES, noise: Array | None = None) -> "Survey | None":
        """None if the data are no image, or too little of one."""
        budget = max(min(tiles, 3 * tiles // channel_count(layout)), FEWEST_TILES_A_CHANNEL)
        places = place_tiles(layout, budget)
        return None if places is None else cls(y, places, noise)

    @property
    def channels(self) -> list[Channel]:
        return list(self.noisy.values())

    @property
    def levels(self) -> list[Level]:
        return [channel.level for channel in self.channels]

    @property
    def sigma(self) -> float:
        """The root-mean-square level over all channels, if the noise is independent."""
        return math.hypot(*(level.sigma for level in self.levels)) / math.sqrt(self.count)

    @property
    def patterns(self) -> list[Pattern]:
        return [channel.pattern for channel in self.channels]

    @cached_property
    def channel_correlation(self) -> Array | None:
        """Between the noisy channels, if they share their noise."""
        if len(self.noisy) < 2:
            return None
        correlation, error = between_channels([channel.tiles for channel in self.channels])
        if np.abs(correlation - np.eye(len(correlation))).max() < SHARED + 3 * error:
            return None
        # Channels share their texture too.
        is_noise = any(level.has_flat_blocks for level in self.levels) or self._shared_odds > 0
        return correlation if is_noise else None

    @cached_property
    def _shared_odds(self) -> float:
        return float(np.mean([pattern.odds(shared=True) for pattern in self.patterns]))

    @cached_property
    def slice_kernels(self) -> dict[int, Array]:
        """A filter for each axis of a stack along which the noise is correlated."""
        index, channel = next(iter(self.noisy.items()))
        return between_slices(
            self.y if self.pure is None else self.pure, self.places, index, channel.pattern.rows
        )

    @cached_property
    def between_pixels(self) -> list[bool]:
        """For each channel, whether there is clear evidence that neighbouring pixels share their noise."""
        if self.channel_correlation is not None:
            return [self._shared_odds > 0] * len(self.noisy)
        return [pattern.odds() > 0 for pattern in self.patterns]

    def is_strong(self, between_pixels: list[bool]) -> bool:
        """Whether the independent reading would then miss most of the noise in some channel."""
        return any(
            shared and not each.is_slight for each, shared in zip(self.patterns, between_pixels, strict=True)
        )

    @property
    def is_shared_across(self) -> bool:
        """Whether channels or slices share their noise."""
        return self.channel_correlation is not None or bool(self.slice_kernels)

    @property
    def is_correlated(self) -> bool:
        return any(self.between_pixels) or self.is_shared_across

    @property
    def kurtosis(self) -> float:
        return float(np.mean([channel.kurtosis for channel in self.channels]))

    @property
    def has_constant_regions(self) -> bool:
        """Not counting the runs of zeros between sparse counts."""
        return any(
            np.mean(each.tiles.kept == 0) > 0.005 and not each.tiles.is_sparse for each in self.channels
        )
