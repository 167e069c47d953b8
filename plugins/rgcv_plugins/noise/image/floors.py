"""The likelihood of the noise's variance in groups of flat patches.

Their power is a white floor plus what is left of the picture, which falls toward the finest band. Where it has died
out, the floor is measured. Where it has not, the floor is only bounded from above.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from rgcv_framework.contracts.arrays import Array

from .patches import TINY, Patches

#: Texture falls like one of these powers of the squared frequency; photographs are near 1. A blurred picture
#: falls exponentially, by one of these logs from the coarsest frequency to the finest.
EXPONENTS, DECAYS = np.array([0.7, 1.0, 1.4, 2.0, 3.0, 5.0]), np.array([6.0, 10.0, 15.0])
#: It follows that law to within one of these shares of its own power: a fractal closely, a scene roughly.
MISFITS = np.array([0.06, 0.35])
#: Its power in the coarsest band over the floor, of which every scale is equally likely, and the chance of none.
AMOUNTS, NO_TEXTURE = np.exp(np.arange(-4, 9, 0.25)), 0.2
#: The chance that what looks like a white floor is fine detail, over a floor that lies lower still.
FALSE_FLOOR = 0.02
#: Parts of one picture differ by this much even under white noise, since it has a grain of its own.
GRAIN = 0.04
#: Under texture, this much of a log likelihood is a mere hint.
HINT = 2.0
#: Patches are flat if their bands differ by less than this factor.
WHITE_TILT = 1.6
#: Where likelihoods are tabulated, as logs of the variance over a reading of it.
NODES = 0.03 * np.sinh(np.linspace(-6, 5.6, 117))


@dataclass(frozen=True, eq=False)
class Floors:
    """One entry for each group.

    Attributes:
        chosen: The patches that were read.
        share: The part of the patches that the group holds.
        finest: Their power in the last two bands, and `tilt` the strongest band's over the weakest's.
        table: The log likelihood at `NODES` around that power.

    The others are means over the chosen patches.
    """

    chosen: list[Array]
    share: Array
    finest: Array
    tilt: Array
    table: Array
    brightness: Array
    kept: Array
    kept_at_top: Array

    @classmethod
    def of(cls, patches: Patches, groups: list[Array]) -> Self:
        chosen = [patches.flat(rows) for rows in groups]

        def means(values: Array) -> Array:
            return np.array([values[rows].mean(axis=0) for rows in chosen])

        powers, kept_at_top = np.maximum(means(patches.powers), TINY), means(patches.kept_at_top)
        finest = np.average(powers[:, -2:], axis=1, weights=patches.sizes[-2:])
        counts, sizes = (np.array([len(rows) for rows in each]) for each in (chosen, groups))
        # Overlap wastes less when the chosen patches are few and scattered.
        distinct = counts / (1 + (patches.overlap - 1) * np.sqrt(counts / sizes))
        # Heavy tails move all bands together, so they show in the product of two.
        tails = means(patches.powers[:, -2:].prod(axis=1)) / powers[:, -2:].prod(axis=1) - 1
        common = np.maximum(tails, max(np.median(tails), 0)) / distinct + (1 - kept_at_top) ** 2 / 4
        common += GRAIN**2 * (len(groups) > 1)
        logs, freedom = np.log(powers / finest[:, None]), np.outer(distinct, patches.sizes)
        # Edges rule the coarsest band of a block, and follow no law.
        table = _likelihoods(logs[:, -5:], freedom[:, -5:], common, patches.frequencies[-5:])
        tilt, brightness, kept = np.exp(np.ptp(logs, axis=1)), means(patches.brightness), means(patches.kept)
        return cls(chosen, sizes / sizes.sum(), finest, tilt, table, brightness, kept, kept_at_top)

    def without_hints(self) -> Self:
        """Texture misleads all groups alike, so that mere hints of a floor would add up to a law."""
        bounds = np.maximum.accumulate(self.table[:, ::-1], axis=1)[:, ::-1]
        return replace(self, table=np.minimum(bounds, self.table + HINT * ~self.is_white[:, None]))

    def joined(self, other: Self) -> Self:
        arrays = list(zip(vars(self).values(), vars(other).values(), strict=True))[1:]
        return type(self)(self.chosen, *map(np.concatenate, arrays))

    @property
    def is_white(self) -> Array:
        """Whether each group's patches hold little but white noise."""
        return np.asarray((self.tilt < WHITE_TILT) & (self.finest > 100 * TINY))

    def log_likelihoods(self, variances: Array) -> Array:
        """For each group, `(groups, ...)`, of variances in that shape."""
        rows = zip(np.log(np.maximum(variances, TINY)), np.log(self.finest), self.table, strict=True)
        return np.array([np.interp(logs - finest, NODES, table) for logs, finest, table in rows])


def _likelihoods(logs: Array, freedom: Array, common: Array, frequencies: Array) -> Array:
    """Given the texture's law, the log of each band's power is normal about the floor's. So this is a mixture."""
    shapes = np.vstack([frequencies ** -EXPONENTS[:, None], np.exp(-np.outer(DECAYS, frequencies))]).T
    textures = np.c_[0 * frequencies, np.kron(shapes / shapes[0], np.tile(AMOUNTS, len(MISFITS)))]
    misfits = np.r_[0, np.tile(np.repeat(MISFITS, len(AMOUNTS)), shapes.shape[1])] * textures / (1 + textures)
    precisions = 1 / (2 / freedom[..., None] + misfits**2)
    # The log of a chi-square falls short by the inverse of its degrees of freedom.
    floors = (logs + 1 / freedom)[..., None] - np.log1p(textures)
    total = precisions.sum(axis=1)
    means = np.sum(precisions * floors, axis=1) / total
    deviances = np.sum(precisions * (floors - means[:, None]) ** 2 - np.log(precisions), axis=1)
    weights = special.softmax(-(deviances + np.log(total)) / 2, axis=1)
    weights[:, 0] *= NO_TEXTURE / (1 - NO_TEXTURE) * weights.shape[1]
    table = []
    for weight, mean, variance in zip(weights, means, 1 / total + common[:, None], strict=True):
        held = weight > 1e-4 * weight.max()
        normals = np.exp(np.maximum((NODES[:, None] - mean[held]) ** 2 / (-2 * variance[held]), -700))
        density = normals @ (weight / np.sqrt(2 * np.pi * variance))[held] / weight.sum()
        below = NODES - max(NODES[density.argmax()], -0.1)
        table.append(density + FALSE_FLOOR * np.exp(below) * (below < 0) + 1e-300)
    return np.log(table)
