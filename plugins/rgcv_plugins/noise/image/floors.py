"""The likelihood of the noise's variance in groups of flat patches.

Their power is a white floor plus what is left of the picture, which falls toward the finest band. Where it has died
out, the floor is measured. Where it has not, the floor is only bounded from above.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from rgcv_framework.contracts.arrays import Array

from .patches import TINY, Patches, band_means

#: Texture falls like one of these powers of the squared frequency; photographs are near 1. A blurred picture
#: falls exponentially, by one of these logs from the coarsest frequency to the finest.
EXPONENTS, DECAYS = np.array([0.7, 1.0, 1.4, 2.0, 3.0, 5.0]), np.array([6.0, 9.0, 13.0, 19.0])
#: It follows that law to within this share of its own power.
TEXTURE_MISFIT = 0.3
#: Parts of one picture differ by this much even under white noise, since it has a grain of its own.
GRAIN = 0.04
#: The log of the chance that what looks like a white floor is fine detail, over a floor that lies lower still.
FALSE_FLOOR = -4.0
#: Patches are flat if their bands differ by less than the first factor, and on one level within the second.
WHITE_TILT, PLATEAU = 1.6, 1.2
#: Where the likelihoods are tabulated, as logs of the variance over the finest band's power.
NODES = np.concatenate([np.linspace(-4, -0.6, 18), np.linspace(-0.5, 0.5, 51), [0.7, 1.0, 2.0, 4.0]])


@dataclass(frozen=True, eq=False)
class Floors:
    """One entry for each group.

    Attributes:
        chosen: The patches that were read, if they are blocks.
        share: The part of the picture that they stand for.
        finest: Their power in the finest band, and `tilt` the strongest band's over the weakest's.
        estimates: `(groups, exponents)`, the floor over that power under each law of texture; `weights` sum to 1.
        extrapolation: The errors of those that come from the texture, in the same unit.
        sampling: The relative error that comes from the noise.
        false_floor: As `FALSE_FLOOR`, for all groups.

    The others are means over the chosen patches.
    """

    chosen: list[Array] | None
    share: Array
    finest: Array
    tilt: Array
    estimates: Array
    weights: Array
    extrapolation: Array
    sampling: Array
    brightness: Array
    kept: Array
    kept_at_top: Array
    false_floor: float = FALSE_FLOOR

    @classmethod
    def of(cls, patches: Patches, groups: list[Array]) -> "Floors":
        chosen = [patches.flat(rows) for rows in groups]

        def means(values: Array) -> Array:
            return np.array([values[rows].mean(axis=0) for rows in chosen])

        powers = np.maximum(means(patches.powers), TINY)
        finest, sizes = powers[:, -1], np.array([len(rows) for rows in groups])
        powers = powers / finest[:, None]
        counts = np.array([len(rows) for rows in chosen])
        # Overlap wastes less when the chosen patches are few and scattered.
        distinct = counts / (1 + (patches.overlap - 1) * np.sqrt(counts / sizes))
        errors = powers * np.sqrt(2 / np.diff(patches.ranks) / distinct[:, None])
        estimates, weights, extrapolation, sampling = _fit(powers, errors, _texture_shapes(patches.ranks))
        # Heavy tails move all bands together, so they show in the product of two.
        shared = means(patches.powers[:, -1] * patches.powers[:, -2]) / finest**2 / powers[:, -2] - 1
        kept_at_top = means(patches.kept_at_top)
        return cls(
            chosen=chosen if len(patches.ranks) > 3 else None,
            share=sizes / sizes.sum(),
            finest=finest,
            tilt=powers.max(axis=1) / powers.min(axis=1),
            estimates=estimates,
            weights=weights,
            extrapolation=extrapolation,
            sampling=np.sqrt(
                sampling**2
                + np.maximum(shared, max(np.median(shared), 0)) / distinct
                + (1 - kept_at_top) ** 2 / 4
            ),
            brightness=means(patches.brightness),
            kept=means(patches.kept),
            kept_at_top=kept_at_top,
        )

    def joined(self, other: "Floors") -> "Floors":
        names = (field.name for field in fields(self)[1:-1])
        both: dict[str, Any] = {
            name: np.concatenate([getattr(self, name), getattr(other, name)]) for name in names
        }
        return replace(self, chosen=None, **both)

    @property
    def is_white(self) -> Array:
        """Whether each group's patches hold little but white noise."""
        return np.asarray((self.tilt < WHITE_TILT) & (self.finest > 100 * TINY))

    @property
    def has_flat_blocks(self) -> bool:
        return self.chosen is not None and bool(self.is_white.any())

    @property
    def variances(self) -> Array:
        return np.asarray(self.finest * np.sum(self.weights * self.estimates, axis=1))

    @property
    def texture(self) -> float:
        """The picture's part in the log of the finest band, beyond chance, in the groups that tell the most."""
        errors = np.sum(self.weights * self.extrapolation, axis=1) ** 2 + self.sampling**2 + GRAIN**2
        seen = np.average(np.log(self.finest / self.variances), weights=1 / errors)
        return max(float(seen - np.sum(self.sampling**-2) ** -0.5), 0.0)

    @cached_property
    def _table(self) -> Array:
        floor, estimates = np.exp(NODES), self.estimates[..., None]
        spread = (self.sampling**2 + GRAIN**2)[:, None, None] * floor * np.maximum(estimates, floor / 4)
        spread += self.extrapolation[..., None] ** 2
        density = self.weights / np.sqrt(self.extrapolation**2 + (self.sampling**2 + GRAIN**2)[:, None])
        logs = np.log(
            np.einsum("ge,gen->gn", density, np.exp(-((floor - estimates) ** 2) / spread / 2)) + 1e-100
        )
        logs -= logs.max(axis=1, keepdims=True)
        below = np.arange(len(NODES)) < logs.argmax(axis=1)[:, None]
        return np.asarray(np.where(below, np.maximum(logs, self.false_floor), logs))

    def log_likelihoods(self, variances: Array) -> Array:
        """For each group, `(groups, ...)`, of variances in that shape."""
        return np.array(
            [
                np.interp(np.log(np.maximum(values, TINY) / finest), NODES, table)
                for values, finest, table in zip(variances, self.finest, self._table, strict=True)
            ]
        )


@lru_cache
def _texture_shapes(ranks: tuple[int, ...]) -> Array:
    """`(exponents, bands)`. A coefficient's rank grows like its squared frequency."""
    squares = (np.arange(ranks[-1]) + 1) / ranks[-1]
    shapes = np.vstack([squares ** -EXPONENTS[:, None], np.exp(-np.outer(DECAYS, squares))]) @ band_means(
        ranks
    )
    # Two bands cannot tell a slow fall from a floor, and would leave every level unknown.
    slowest = 0 if len(ranks) > 3 else len(EXPONENTS) - 1
    return np.asarray((shapes / shapes[:, -1:])[np.arange(len(shapes)).clip(slowest)])


def _fit(powers: Array, errors: Array, shapes: Array) -> tuple[Array, Array, Array, Array]:
    """Weighted least squares for floor plus texture, in each group and under each shape."""
    precisions = 1 / (errors**2 + (TEXTURE_MISFIT * np.maximum(powers - 1, 0)) ** 2)
    total = precisions.sum(axis=1, keepdims=True)
    mean_power, mean_shape = (
        np.sum(precisions * powers, axis=1, keepdims=True) / total,
        precisions @ shapes.T / total,
    )
    centred = shapes - mean_shape[..., None]
    information = np.einsum("gb,geb->ge", precisions, centred**2)
    amounts = np.maximum(np.einsum("gb,geb->ge", precisions * powers, centred) / information, 0.0)
    misfits = powers[:, None] - mean_power[..., None] - amounts[..., None] * centred
    deviances = np.einsum("gb,geb->ge", precisions, misfits**2)
    weights = np.exp((deviances.min(axis=1, keepdims=True) - deviances) / 2)
    # An amount within its own error is mostly chance.
    amounts *= np.maximum(1 - 1 / (amounts**2 * information + TINY), 0.0)
    texture = amounts * mean_shape
    estimates = np.clip(mean_power - texture, 0.05, None)
    extrapolation = np.hypot(TEXTURE_MISFIT * amounts, np.minimum(texture, mean_shape / np.sqrt(information)))
    return estimates, weights / weights.sum(axis=1, keepdims=True), extrapolation, total[:, 0] ** -0.5
