"""The slight correlation along lines that a scanning detector leaves, such as a confocal microscope's.

It is too weak for the spectrum's test, yet it makes the noise a fifth stronger at low frequencies than at the
highest, where the level is read. Texture is mostly alike in both directions, so the difference reveals it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rgcv_framework.contracts.arrays import Array

from .flat import BANDS, BASIS, COSINES, TINY, Patches
from .level import Level
from .texture import kernel_from_covariance
from .tiles import BLOCK, Tiles

#: The weakest correlation that is modelled, in photon noise and in noise of one level.
WEAKEST, WEAKEST_IN_WHITE = 0.02, 0.06
#: With more than this left in the middle frequencies, the cause is a texture with a grain.
UNEXPLAINED_LEAK = 0.1
#: No correlation between next neighbours alone can exceed a half.
STRONGEST = 0.45

#: With correlation r between next neighbours, cosine k has power 1 + r * _GAINS[k].
_GAINS = 2 * np.sum(COSINES[:, 1:] * COSINES[:, :-1], axis=1)
_LOW, _HIGH = np.arange(BLOCK) < 3, np.arange(BLOCK) >= 5
#: Slow along axis 0 only; slow along axis 1 only; slow along neither.
_STRIPS = np.concatenate(
    [
        BASIS[np.outer(rows, columns).ravel()]
        for rows, columns in [(_LOW, _HIGH), (_HIGH, _LOW), (_HIGH, _HIGH)]
    ]
)


class Scan(NamedTuple):
    """The correlation between next neighbours along one of a tile's two axes."""

    axis: int
    correlation: float

    @classmethod
    def find(cls, tiles: Tiles, level: Level) -> "Scan | None":
        strips = []
        for reading in level.readings:
            power = np.square(tiles.blocks[reading.chosen] @ _STRIPS.T).mean(axis=0)
            strips.append(np.log(power.reshape(3, -1).mean(axis=1) + TINY))
        errors = np.array([reading.sampling for reading in level.readings])
        excess = np.average(strips, axis=0, weights=errors**-2.0)
        excess = excess[:2] - excess[2]
        axis, gap = int(excess.argmax()), float(np.ptp(excess))
        correlation = gap / float(_GAINS[_LOW].mean() - _GAINS[_HIGH].mean())
        # Two strips of 9 coefficients each are read less exactly than the level, from its 21.
        error = 2.2 * float(np.sum(errors**-2.0) ** -0.5)
        if correlation < WEAKEST or gap < max(3 * error, excess.min()):
            return None
        scan = cls(axis, min(correlation, STRONGEST))
        if level.law != "constant":
            return scan
        # Without photon noise to point to a detector, a photograph of a grain is as likely a cause.
        _, middle, fine = scan._band_powers()
        unexplained = level.readings[0].leak - np.log(middle / fine)
        clear = correlation > WEAKEST_IN_WHITE and gap > 3 * excess.min() and unexplained < UNEXPLAINED_LEAK
        return scan if clear else None

    def _band_powers(self) -> Array:
        spectrum = (np.repeat if self.axis == 0 else np.tile)(1 + self.correlation * _GAINS, BLOCK)
        powers: Array = spectrum @ BANDS
        return powers

    def whitened(self, patches: Patches) -> Patches:
        """The patches as they would be with white noise of the same variance."""
        coarse, middle, fine = self._band_powers()
        return replace(
            patches,
            score=patches.score / ((coarse + middle) / 2),
            coarse=patches.coarse / coarse,
            middle=patches.middle / middle,
            fine=patches.fine / fine,
        )

    def kernel(self) -> Array:
        covariance = np.array([self.correlation, 1.0, self.correlation])
        return kernel_from_covariance(np.expand_dims(covariance, 1 - self.axis))[0]
