"""What the flattest tiles hold beyond a white floor, and the odds that it is noise and not picture."""

from functools import cached_property

import numpy as np

from rgcv_framework.contracts.arrays import Array

from . import spectrum, whittle
from .cells import cell_squares, in_pixels
from .floors import Floors
from .patches import TINY
from .tiles import Tiles

#: Powers within this factor are one level; and a floor within the second of rounding is no more than that.
PLATEAU, ROUNDING = 1.2, 4.0
#: A correlation is slight if it at most doubles the noise that is read as white.
SLIGHT = 2.0
#: In log odds: the prior against a correlated part, and the most that one channel counts for.
LEAST_EVIDENCE, SURE = 2.0, 5.0
#: A slight pattern that is less of the picture than this lies on top of it.
SMALL_SHARE = 0.1
#: Chance and traces of the picture make steady noise seem this unsteady. A camera's processing does more.
STEADY = 0.05


class Pattern:
    """`variances` are the tiles' under independent noise, so that the flattest are chosen for their brightness."""

    def __init__(self, tiles: Tiles, variances: Array) -> None:
        self.tiles, self.power = tiles, spectrum.tile_power(tiles)
        # Gaps stay zeros here, since filling them would correlate white noise.
        power = self.power if tiles.seen is None else np.square(spectrum.cosine_coefficients(tiles.detail))
        relative, self.rows = spectrum.flat_spectrum(tiles, power, variances)
        self.spectrum: Array = relative * variances[self.rows].mean()
        self.count = len(self.rows) / (1 + (tiles.overlap - 1) * np.sqrt(len(self.rows) / len(power)))
        self.parts = whittle.decompose(self.spectrum, self.count)
        #: Whether a correlated part shows. Among a few scattered photons, choosing tiles makes a pattern of its own.
        self.is_evident = self.parts.evidence > LEAST_EVIDENCE and not tiles.is_sparse
        self._variance = float(spectrum.without_picture(self.spectrum).mean())
        #: Its part of the picture's variance. From a twentieth on, a mistake would erase something that shows.
        self.share = min(self._variance / (float(tiles.values.ravel()[::7].var()) + TINY), 1.0)
        self.at_stake = min(20 * self.share, 1.0)

    @cached_property
    def has_floor(self) -> bool:
        """Whether white noise other than that of rounding shows in the spectrum, or between strokes."""
        rounding = ROUNDING * self.tiles.step**2 / 12
        if self.parts.plateau < PLATEAU * self.parts.floor > rounding:
            return True
        quiet = Floors.of(squares := in_pixels(self.tiles), [squares.live])
        return bool(quiet.tilt[0] < PLATEAU and quiet.finest[0] > rounding)

    @property
    def is_slight(self) -> bool:
        """As much again may be texture."""
        return max(self.parts.noise.mean(), self._variance / 2) < SLIGHT * self.parts.floor

    @cached_property
    def unsteadiness(self) -> float:
        """Bartlett's statistic for equal power among each tile's cells, less that of Gaussian noise. Gaps hide it."""
        if self.tiles.observed.min() < 1:
            return 0.0
        detail = self.tiles.detail[self.rows]
        # The first four coefficients hold a cell's slopes, and the faintest only rounding and what leaks into them.
        squares = cell_squares(detail)[..., 4:]
        means, faint = squares.mean(axis=0), self.tiles.step**2 / 12 + 0.02 * np.mean(detail**2) + TINY
        powers = np.mean((squares + faint) / (means + faint), axis=-1)
        expected = np.mean((means / (means + faint)) ** 2) / 12
        return float(np.mean(np.log(powers.mean(axis=1))) - np.mean(np.log(powers)) - expected)

    @property
    def calming(self) -> float:
        """The noise's power elsewhere over that in these tiles: one sd of the local changes in its log.

        A camera's processing calms some places more than others, and Bartlett's statistic is half that variance.
        """
        return 1.0 if self.tiles.pure else float(np.exp(np.sqrt(2 * max(self.unsteadiness, 0.0))))

    @property
    def is_candidate(self) -> bool:
        """Not if it is steady and falls as texture does: a fractal. A camera's noise may fall so, but is unsteady."""
        return self.is_evident or (self.unsteadiness > STEADY and not self.tiles.is_sparse)

    @cached_property
    def likeness(self) -> float:
        """The log odds that a strong pattern is noise, from its looks alone. See `odds` for the weights."""
        flat, powers = self.tiles.detail[self.rows], self.power.mean(axis=1)
        flat = flat / np.sqrt(np.mean(flat**2, axis=(1, 2), keepdims=True) + TINY)
        skewness, kurtosis = np.mean(flat * flat * flat), np.mean(np.square(flat * flat)) - 3
        quietest, quiet, loud = np.quantile(powers, [0.03, 0.25, 0.9]) + TINY
        patchiness = 2 * max(kurtosis, 0) + 5 * max(np.log(quiet / quietest) - 0.25, 0)
        return float(
            1.0
            # Its spectrum is that of blurred white noise, and not of texture or of gratings.
            + 0.15 * np.clip(self.parts.evidence, -10, 15)
            + 1.5 * np.log(np.clip(self.parts.noise.mean() / self._variance, 0.05, 1))
            # It is not lopsided as spots and strokes are, nor on two levels as bars and weaves are.
            - 7 * max(abs(skewness) - 0.5 / np.sqrt(self.count), 0)
            - 13 * max(-0.2 - kurtosis, 0)
            # Only a camera's noise comes and goes as natural texture does, and that is a small part of the picture.
            - patchiness * self.at_stake
            - 10 * self.unsteadiness * self.share
            # The picture has other fine detail, on which it lies.
            + 3.4 * np.log(np.clip(np.minimum(powers, loud).mean() / self.spectrum.mean(), 1, 3))
        )

    def odds(self, *, shared: bool = False) -> float:
        """The log odds for removing it, which are lower the more of the picture it is; `shared` by channels.

        The weights are rounded from a logistic regression on scenes whose noise is known (docs/noise.md).
        """
        if self.is_slight:
            added, excess = self.parts.noise.mean() - self.parts.floor, self._variance - self.parts.floor
            fits = excess / 3 < added < SMALL_SHARE * self._variance / self.share
            return LEAST_EVIDENCE if self.is_evident and fits else -LEAST_EVIDENCE
        if not self.is_candidate:
            return -SURE
        # A texture has the detector's white noise under it. Noise that was filtered falls to the last.
        falling = min(np.log(self.parts.plateau / self.parts.floor), 2) + (
            -3.8 if self.has_floor else 2 * shared
        )
        return float(np.clip(self.likeness + falling - 3.6 * self.share**3, -SURE, SURE))
