"""What the flat parts of an image say about its noise, channel by channel."""

from functools import cached_property

import numpy as np

from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.design import Layout

from . import recognition, spectrum
from .flat import TINY, Patches, block_patches, excess_kurtosis, read_bands, read_overall
from .level import Level, fit_level, with_busy_parts
from .scanning import Scan
from .sharing import between_channels, between_slices
from .tiles import Places, Tiles, channel_count, place_tiles, sample

#: Tiles for each of up to three channels: enough for a level good to 1%. More channels share them.
TILES = 3072
FEWEST_TILES_A_CHANNEL = 256
#: The spectrum is examined when the middle and highest frequencies differ by this much, in logs.
SUSPECT_LEAK = 0.1
NEARLY_WHITE = 0.4
#: Short of a strong leak, noise that is white in this share of the picture is white everywhere.
STRONG_LEAK, WHITE_SHARE = 1.0, 0.1
#: Channels share their noise above this correlation; a photograph's own grain gives up to half of it.
SHARED = 0.25
#: Counts are sparse if, taken for clipped noise, they would keep less than this of its variance.
SPARSE = 0.2
#: A drawing or a mask: this share of its pixels continue their neighbours exactly.
EXACT_SHARE = 0.65
#: Photographs under Gaussian noise show up to this kurtosis, and this many times the level's sampling error.
TEXTURE_KURTOSIS, KURTOSIS_ERROR = 0.12, 5.0


class Channel:
    def __init__(self, tiles: Tiles) -> None:
        self.tiles = tiles
        self.patches = block_patches(tiles)
        self.overall = read_overall(self.patches)

    @cached_property
    def _first_level(self) -> Level:
        return fit_level(self.tiles, self.patches, self.overall)

    @cached_property
    def scan(self) -> Scan | None:
        return Scan.find(self.tiles, self._first_level)

    @cached_property
    def white_patches(self) -> Patches:
        return self.patches if self.scan is None else self.scan.whitened(self.patches)

    @cached_property
    def level(self) -> Level:
        """The level if the noise is independent from pixel to pixel, but for `scan`."""
        level = self._first_level if self.scan is None else fit_level(self.tiles, self.white_patches)
        return with_busy_parts(level, self.tiles, self.white_patches)

    @cached_property
    def kurtosis(self) -> float:
        return excess_kurtosis(self.tiles, self.level.readings)

    @cached_property
    def power(self) -> Array:
        return spectrum.tile_power(self.tiles)

    @cached_property
    def spectrum(self) -> Array:
        return spectrum.flat_spectrum(self.tiles, self.power)

    @property
    def is_coloured(self) -> bool:
        """Whether the flattest blocks hold anything but white noise."""
        return abs(self.overall.leak) > SUSPECT_LEAK + self.overall.sampling

    @cached_property
    def is_correlated(self) -> bool:
        if not self.is_coloured or self._is_white_somewhere():
            return False
        return recognition.looks_like_noise(self.tiles, self.spectrum)

    def _is_white_somewhere(self) -> bool:
        """Correlated noise is so at every brightness, while a texture may spare the sky."""
        white = [band for band in read_bands(self.patches) if abs(band.leak) + band.sampling < SUSPECT_LEAK]
        return sum(band.share for band in white) > WHITE_SHARE and abs(self.overall.leak) < STRONG_LEAK

    @property
    def may_be_correlated(self) -> bool:
        """Also where the evidence alone would not settle it, unless the pattern is plainly texture."""
        plausible = abs(self.overall.leak) > 2 * SUSPECT_LEAK and not recognition.never_levels_off(
            self.spectrum
        )
        return self.is_correlated or plausible

    @property
    def is_noise_free(self) -> bool:
        if self.overall.power <= 100 * TINY:
            return True
        if self.overall.leak < 2 * SUSPECT_LEAK:
            return False
        bends = np.diff(self.tiles.detail[self.tiles.kept.any(axis=1), ::3], 2)
        return bool(np.mean(np.abs(bends) < 1e-7) > EXACT_SHARE)


class Survey:
    """`noisy` holds the channels that have noise, by their index."""

    def __init__(self, y: Array, places: Places) -> None:
        self.y, self.places, self.layout = y, places, places.layout
        self.count = channel_count(self.layout)
        self.noisy: dict[int, Channel] = {}
        for index in range(self.count):
            tiles = sample(y, places, index)
            if not tiles.is_constant and not (channel := Channel(tiles)).is_noise_free:
                self.noisy[index] = channel

    @classmethod
    def of(cls, y: Array, layout: Layout, tiles: int = TILES) -> "Survey | None":
        """None if the data are no image, or too little of one."""
        budget = max(min(tiles, 3 * tiles // channel_count(layout)), FEWEST_TILES_A_CHANNEL)
        places = place_tiles(layout, budget)
        return None if places is None else cls(y, places)

    @property
    def channels(self) -> list[Channel]:
        return list(self.noisy.values())

    @cached_property
    def channel_correlation(self) -> Array | None:
        """Between the noisy channels, if they share their noise."""
        if len(self.noisy) < 2:
            return None
        correlation, error = between_channels([channel.tiles for channel in self.channels])
        strongest = np.abs(correlation - np.eye(len(correlation))).max()
        return correlation if strongest > SHARED + 3 * error else None

    @cached_property
    def slice_kernels(self) -> dict[int, Array]:
        """A filter for each axis of a stack along which the noise is correlated."""
        index, channel = next(iter(self.noisy.items()))
        return between_slices(self.y, self.places, index, channel.overall.chosen // 4)

    @cached_property
    def is_camera_like(self) -> bool:
        """Whether neighbours and channels both share the noise, as after demosaicing."""
        if self.channel_correlation is None:
            return False
        # Texture is shared between colours too, but white noise on top of it would dilute that.
        undiluted = np.median(self.channel_correlation[np.triu_indices(len(self.noisy), 1)]) > 0.6
        return any(
            channel.is_correlated
            or (undiluted and recognition.falls_steeply(channel.tiles, channel.spectrum))
            for channel in self.channels
        )

    @property
    def is_correlated(self) -> bool:
        return (
            any(channel.is_correlated for channel in self.channels)
            or self.channel_correlation is not None
            or bool(self.slice_kernels)
        )

    @property
    def kurtosis(self) -> float:
        """The noise's excess kurtosis, beyond what chance and traces of texture explain."""
        # Texture has heavy tails too, but spikes are white.
        white = [channel for channel in self.channels if abs(channel.overall.leak) < NEARLY_WHITE]
        if not white:
            return 0.0
        seen = float(np.mean([channel.kurtosis for channel in white]))
        error = KURTOSIS_ERROR * float(np.mean([channel.level.sampling for channel in white]))
        return seen - float(np.clip(seen, -error, TEXTURE_KURTOSIS + error))

    @property
    def is_scanned(self) -> bool:
        return any(channel.scan is not None for channel in self.channels)

    @property
    def has_constant_regions(self) -> bool:
        """Not counting the runs of zeros between sparse counts."""
        kept = [channel.tiles.kept for channel in self.channels]
        return any(np.mean(shares == 0) > 0.005 and shares[shares > 0].mean() > SPARSE for shares in kept)
