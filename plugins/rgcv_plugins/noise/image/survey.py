"""What the flat parts of an image say about its noise, channel by channel."""

from functools import cached_property

import numpy as np

from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.layout import Layout

from . import spectrum, whittle
from .cells import cells, unsteadiness
from .floors import PLATEAU, Floors
from .level import Level, independent_level
from .patches import TINY, Patches, blocks, cosine_basis
from .sharing import between_channels, between_slices
from .tiles import BLOCK, SPARSE, Places, Tiles, channel_count, place_tiles, sample

#: Tiles for each of up to three channels: enough for a level good to 1%. More channels share them.
TILES, FEWEST_TILES_A_CHANNEL = 3072, 256
#: The log of the prior odds against a correlated part: at least, for each unit of the log of its stake, and for
#: the whole of the picture.
LEAST_EVIDENCE, BY_STAKE, BY_SHARE = 2.0, 3.0, 30.0
#: A correlation is slight if it at most doubles the noise that is read as white.
SLIGHT = 2.0
#: A floor within this factor of rounding is no more than that.
ROUNDING = 4.0
#: A floor this many times weaker than the pattern over it may be the picture's own grain.
GRAIN_STAKE = 50.0
#: A pattern that is less of the picture than this lies on top of it.
SMALL_SHARE = 0.1
#: The fourth differences of the widest noise that a tile can show are a sixth of its level; those of a smooth
#: function, far under this.
SMOOTH = 0.01
#: A camera's processing makes its noise unsteady too, but that times its share of the picture stays under this.
UNSTEADY_POWER = 0.03
#: Channels share their noise above this correlation; a photograph's own grain gives up to half of it.
SHARED = 0.25
#: A drawing or a mask: this share of its pixels continue their neighbours exactly.
EXACT_SHARE = 0.65
#: Photographs under Gaussian noise show up to this kurtosis.
TEXTURE_KURTOSIS = 0.12


class Channel:
    def __init__(self, tiles: Tiles, places: Places) -> None:
        self.tiles, self.places = tiles, places
        self.patches: Patches = blocks(tiles)
        #: The level if the noise is independent from pixel to pixel.
        self.level: Level = independent_level(tiles, self.patches, places)

    @cached_property
    def power(self) -> Array:
        return spectrum.tile_power(self.tiles)

    @cached_property
    def _flat(self) -> tuple[Array, Array]:
        """The spectrum of the flattest tiles for their brightness, and their rows."""
        tiles, curve = self.tiles, self.level.curve
        variances = np.maximum(curve.at(tiles.brightness).mean(axis=1), TINY)
        # Gaps stay zeros here, since filling them would correlate white noise.
        power = self.power if tiles.seen is None else np.square(spectrum.cosine_coefficients(tiles.detail))
        relative, rows = spectrum.flat_spectrum(tiles, power, variances)
        return relative * variances[rows].mean(), rows

    @property
    def spectrum(self) -> Array:
        return self._flat[0]

    @property
    def flat_rows(self) -> Array:
        return self._flat[1]

    @cached_property
    def parts(self) -> whittle.Decomposition:
        count = len(self.flat_rows)
        return whittle.decompose(
            self.spectrum, count / (1 + (self.tiles.overlap - 1) * np.sqrt(count / len(self.power)))
        )

    @property
    def stake(self) -> float:
        """How many times more the correlated reading would remove."""
        return max(float(self.parts.noise.mean()) / self.parts.floor, 1.0)

    @cached_property
    def has_floor(self) -> bool:
        """Whether white noise other than that of rounding shows in the spectrum, or between strokes."""
        rounding = ROUNDING * self.tiles.step**2 / 12
        if self.parts.plateau < PLATEAU * self.parts.floor > rounding:
            return True
        quiet = Floors.of(squares := cells(self.tiles)[0], [squares.live])
        return bool(quiet.tilt[0] < PLATEAU and quiet.finest[0] > rounding)

    @property
    def is_sparse(self) -> bool:
        return bool(self.tiles.kept[self.tiles.kept > 0].mean() < SPARSE)

    @property
    def is_slight(self) -> bool:
        """Whether the fitted correlated part explains the spectrum, and at most doubles the noise."""
        return self.parts.evidence > LEAST_EVIDENCE and self.stake < SLIGHT

    @cached_property
    def share(self) -> float:
        """How much of the picture's variance the correlated reading would remove, beyond the white floor."""
        removed = self.parts.noise if self.is_slight else spectrum.without_picture(self.spectrum)
        values = self.tiles.values.ravel()[::7]
        if self.has_floor:
            # The pattern may then be a crowd of faint objects, and a few bright ones make no picture under it.
            values = np.clip(values, *np.quantile(values, [0.1, 0.9]))
        return float(np.clip((removed.mean() - self.parts.floor) / (values.var() + TINY), 1e-6, 1.0))

    @property
    def is_unlike_texture(self) -> bool:
        """The more it would remove, the more evidence a correlated part needs."""
        against = LEAST_EVIDENCE + BY_STAKE * min(np.log(self.stake), 2.0) + BY_SHARE * self.share
        # Among a few scattered photons, choosing the flattest tiles makes a pattern of its own.
        return bool(self.parts.evidence > against) and not self.is_sparse

    @property
    def is_fractal(self) -> bool:
        """Whether it is steady and falls as texture does. A camera's noise may fall so too, but is unsteady."""
        return self.parts.evidence < LEAST_EVIDENCE and self.unsteadiness < UNSTEADY_POWER

    @property
    def may_be_correlated(self) -> bool:
        """Whether the correlated reading fits, even if it would remove too much to be taken."""
        clear = self.parts.evidence > LEAST_EVIDENCE and not (self.is_slight or self.is_sparse)
        return clear or self.is_unlike_texture

    @property
    def _lies_on_detail(self) -> bool:
        """Whether the pattern is steady, as far as gaps let that show, and most fine detail is something else."""
        powers = self.power.mean(axis=1)
        detail = np.minimum(powers, np.quantile(powers, 0.9)).mean()
        steady = self.tiles.seen is not None or self.unsteadiness < UNSTEADY_POWER
        return bool(steady and detail > 2 * self.spectrum.mean())

    @cached_property
    def may_be_removed(self) -> bool:
        """A strong pattern must have no white noise under it, and the more of the picture it is, the clearer so."""
        if self.has_floor:
            clear = (
                self.is_slight or self.stake > GRAIN_STAKE or self._lies_on_detail
            ) and self.share < SMALL_SHARE
        else:
            # A raw frame may well be two thirds noise, so the demand rises steeply only as no picture is left.
            clear = self.share < SMALL_SHARE or self.parts.plateau > np.exp(self.share**3) * self.parts.floor
        flat = self.tiles.detail[self.flat_rows]
        fourth = max(np.median(np.abs(np.diff(flat, 4, axis))) for axis in (1, 2))
        rough = fourth > SMOOTH * np.median(np.abs(flat))
        return bool(clear and rough and (self.is_slight or self.unsteadiness < UNSTEADY_POWER / self.share))

    @cached_property
    def unsteadiness(self) -> float:
        return unsteadiness(self.tiles, self.flat_rows)

    @cached_property
    def kurtosis(self) -> float:
        """The excess in the flat blocks' fine detail, beyond what chance and traces of texture explain."""
        floors, fine = self.level.floors, cosine_basis(BLOCK)[15:]
        if floors.chosen is None or not floors.has_flat_blocks:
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
        return bool(10 * within < min(values.var(), self.level.mean)) and not self.is_sparse

    @property
    def is_noise_free(self) -> bool:
        if self.level.floors.has_flat_blocks:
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

    @cached_property
    def channel_correlation(self) -> Array | None:
        """Between the noisy channels, if they share their noise."""
        if len(self.noisy) < 2:
            return None
        correlation, error = between_channels([channel.tiles for channel in self.channels])
        if np.abs(correlation - np.eye(len(correlation))).max() < SHARED + 3 * error:
            return None
        # Channels share their texture too.
        noise = (channel.level.floors.has_flat_blocks or channel.may_be_removed for channel in self.channels)
        return correlation if any(noise) else None

    @cached_property
    def slice_kernels(self) -> dict[int, Array]:
        """A filter for each axis of a stack along which the noise is correlated."""
        index, channel = next(iter(self.noisy.items()))
        return between_slices(
            self.y if self.pure is None else self.pure, self.places, index, channel.flat_rows
        )

    @cached_property
    def between_pixels(self) -> list[bool]:
        """For each channel, whether there is clear evidence that neighbouring pixels share their noise."""
        shared = self.channel_correlation is not None
        return [
            (each.is_unlike_texture or (shared and not (each.has_floor or each.is_fractal)))
            and each.may_be_removed
            for each in self.channels
        ]

    @property
    def is_correlated(self) -> bool:
        return any(self.between_pixels) or self.channel_correlation is not None or bool(self.slice_kernels)

    @property
    def kurtosis(self) -> float:
        return float(np.mean([channel.kurtosis for channel in self.channels]))

    @property
    def has_constant_regions(self) -> bool:
        """Not counting the runs of zeros between sparse counts."""
        return any(np.mean(each.tiles.kept == 0) > 0.005 and not each.is_sparse for each in self.channels)
