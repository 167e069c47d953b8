"""The slight correlation along lines that a scanning detector leaves, such as a confocal microscope's.

It is too weak for the spectrum's test, yet it makes the noise a fifth stronger at low frequencies than at the
highest, where the level is read. Texture is mostly alike in both directions, so the difference reveals it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rgcv_framework.contracts.arrays import Array

from .flat import BANDS, BASIS, COSINES, TINY, Patches, Reading
from .texture import kernel_from_covariance
from .tiles import BLOCK, Tiles

#: The weakest correlation that is modelled. White noise is held to more, since a photograph can mimic it.
WEAKEST, WEAKEST_IN_WHITE = 0.02, 0.06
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
    def find(cls, tiles: Tiles, readings: list[Reading], weakest: float) -> "Scan | None":
        strips = []
        for reading in readings:
            power = np.square(tiles.blocks[reading.chosen] @ _STRIPS.T).mean(axis=0)
            strips.append(np.log(power.reshape(3, -1).mean(axis=1) + TINY))
        errors = np.array([reading.sampling for reading in readings])
        excess = np.average(strips, axis=0, weights=errors**-2.0)
        excess = excess[:2] - excess[2]
        axis, gap = int(excess.argmax()), float(np.ptp(excess))
        correlation = gap / float(_GAINS[_LOW].mean() - _GAINS[_HIGH].mean())
        # Two strips of 9 coefficients each are read less exactly than the level, from its 21.
        error = 2.2 * float(np.sum(errors**-2.0) ** -0.5)
        found = correlation > weakest and gap > max(3 * error, excess.min())
        return cls(axis, min(correlation, STRONGEST)) if found else None

    def whitened(self, patches: Patches) -> Patches:
        """The patches as they would be with white noise of the same variance."""
        spectrum = (np.repeat if self.axis == 0 else np.tile)(1 + self.correlation * _GAINS, BLOCK)
        coarse, middle, fine = spectrum @ BANDS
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
