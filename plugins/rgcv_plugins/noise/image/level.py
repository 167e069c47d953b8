"""One channel's noise variance, as a function of brightness and of place."""

from dataclasses import dataclass, replace

import numpy as np

from rgcv_framework.contracts.arrays import Array

from ..fitted import SHARES, sum_of
from . import laws, spectrum
from .cells import cells
from .clipping import clipped_moments
from .floors import FALSE_FLOOR, PLATEAU, Floors
from .patches import FEWEST_PATCHES, TINY, Patches
from .tiles import SIDE, Places, Tiles, plane_axes
from .variance_map import Curve

#: Brightness at which curves are tabulated: densely in the dark, and far beyond what was sampled.
KNOTS = np.concatenate([[-1e3, -0.5, -0.1, 0.0], np.geomspace(1e-5, 0.04, 30), np.arange(2, 50) / 32, [1e3]])
#: The part of a photograph's own grain in the log of a reading, for each unit of the log of its busyness.
OWN_GRAIN = 0.02
#: The scale of the long tail of texture that passes for noise, for one tile and one unit of the log of busyness.
WHITE_TEXTURE = 0.4
STRIPS = 8


@dataclass(frozen=True, eq=False)
class Level:
    """A fitted law, with what clipping does to it.

    Attributes:
        mean: The variance averaged over the picture, in the units of `Tiles`.
        kept: The part of a constant variance that clipping and constant regions leave.
        floors: What the law rests on.
        log_errors: As in `FittedNoise`.
    """

    curve: Curve
    law: laws.Law
    mean: float
    kept: float
    floors: Floors
    log_errors: Array

    @property
    def sigma(self) -> float:
        """The root-mean-square level, in the data's units."""
        return self.curve.unit * float(np.sqrt(self.mean))

    @classmethod
    def of(cls, tiles: Tiles, patches: Patches, floors: Floors, law: laws.Law) -> "Level":
        busyness = np.clip(patches.powers[:, 1].mean() / (patches.powers[:, -1].mean() + TINY), 1.0, 4.0)
        estimated = np.ptp(law.log_errors) > 0
        # Detail that is as fine as the noise can only add to a reading, and more of it goes with more texture.
        # Its median is taken out, and its spread goes into the error.
        grain = (OWN_GRAIN * np.log(busyness) + min(floors.texture, 0.3) / 2) * estimated
        variances, kept = law.variance(KNOTS) * np.exp(-grain), float(patches.kept.mean())
        # Zero counts look like clipping at the dark end, but are none.
        curve = _clipped(
            tiles, variances, (tiles.limits[0] if law.name == "constant" else -np.inf, tiles.limits[1])
        )
        mean = max(float(np.mean(curve.at(patches.brightness) * (patches.kept > 0))), TINY)
        if law.name == "constant":
            curve, mean = curve.times(variances[0] * kept / mean), variances[0] * kept
        # Texture as white as the noise shows no sign, and the fewer tiles there are, the likelier it fills them all.
        unseen = WHITE_TEXTURE * np.log(busyness) * tiles.overlap / len(tiles.values) * estimated
        errors = grain * np.log(2 * SHARES) - np.log1p(unseen / SHARES) + np.log1p(2 * unseen)
        return cls(curve, law, mean, kept, floors, sum_of(law.log_errors, errors))


def by_brightness(tiles: Tiles, patches: Patches, false_floor: float = FALSE_FLOOR) -> Level:
    floors = replace(Floors.of(patches, patches.brightness_bands()), false_floor=false_floor)
    return Level.of(tiles, patches, floors, laws.best_law(floors, tiles.zero))


def independent_level(tiles: Tiles, patches: Patches, places: Places) -> Level:
    """By brightness; bounded by the quietest cells if no block is flat; and by place if it clearly depends on that."""
    level = by_brightness(tiles, patches)
    if not level.floors.has_flat_blocks:
        return _within_quiet_cells(level, tiles, patches)
    profiles: dict[int, Array] = {}
    for axis in plane_axes(places.layout):
        length, expected = places.layout.shape[axis], level.law.variance(patches.brightness) + TINY
        positions = (places.corners[axis][patches.tile] + SIDE / 2) / length
        relative, live = patches.over(expected), patches.live
        strips = np.array_split(live[np.argsort(positions[live], kind="stable")], min(STRIPS, length // SIDE))
        if len(strips) < 2 or len(strips[-1]) < STRIPS:
            continue
        floors, centres = Floors.of(relative, strips), np.array([positions[rows].mean() for rows in strips])
        floors = replace(
            floors, kept_at_top=floors.kept if level.law.name == "constant" else floors.kept_at_top
        )
        uneven = laws.free(floors, centres)
        if uneven.evidence > laws.constant(replace(floors, kept=floors.kept_at_top)).evidence:
            factors = uneven.variance((np.arange(length) + 0.5) / length)
            profiles[axis] = factors / factors.mean()
            patches = patches.over(uneven.variance(positions) / factors.mean())
            level = by_brightness(tiles, patches)
    return replace(level, curve=replace(level.curve, profiles=profiles))


def _within_quiet_cells(level: Level, tiles: Tiles, patches: Patches) -> Level:
    """Every reading bounds the noise from above, so a lower one that is clearly lower, or surer, overrules."""
    shows_floor = False
    for index, kind in enumerate(cells(tiles)):
        if len(kind.live) < FEWEST_PATCHES:
            continue
        floors = Floors.of(kind, np.array_split(kind.live, 2))
        claimed = level.law.variance(floors.brightness) * floors.kept_at_top
        overruled = np.any((claimed > floors.finest) & (floors.log_likelihoods(claimed) < FALSE_FLOOR))
        # Only squares of pixels have a coarse and a fine band, and so can show a floor as well as bound it.
        if overruled or (index == 0 and level.law.name == "constant"):
            both = level.floors.joined(floors)
            # A free curve could dip for the cells alone.
            joint = Level.of(tiles, patches, both, laws.best_law(both, tiles.zero, may_be_free=False))
            shows_floor |= index == 0 and floors.tilt.mean() < PLATEAU
            level = joint if shows_floor or joint.mean < level.mean else level
    if shows_floor or level.law.name != "constant":
        return level
    # Under texture some bands show a floor by chance, and would outweigh the others, which only bound it.
    floors = Floors.of(patches, [patches.live])
    pooled = Level.of(tiles, patches, floors, laws.constant(floors))
    return pooled if PLATEAU * pooled.mean < level.mean else level


def fit_spectrum(tiles: Tiles, power: Array, false_floor: float = FALSE_FLOOR) -> tuple[Level, Array, Array]:
    """The level against brightness, each tile's variance, and the spectrum under it."""
    shape = spectrum.without_picture(spectrum.flat_spectrum(tiles, power)[0])
    patches = spectrum.spectrum_patches(tiles, power, shape / shape.mean())
    level = by_brightness(tiles, patches, false_floor)
    # Tiles that are quieter than the curve says, as in highlights, would otherwise pass for the flattest.
    read = np.interp(tiles.brightness, level.floors.brightness, level.floors.finest)
    variances = np.minimum(level.curve.at(tiles.brightness), read).mean(axis=1) + TINY
    relative = spectrum.flat_spectrum(tiles, power, variances, spectrum.WIDER)[0]
    return level, variances, spectrum.without_picture(relative, rings=() if tiles.pure else (2, 1))


def _clipped(tiles: Tiles, variances: Array, limits: tuple[float, float]) -> Curve:
    """The curve for clipped data, from the variances at `KNOTS` before clipping."""
    variances = np.maximum(variances, TINY)
    if np.isinf(limits).all():
        return Curve(tiles.origin, tiles.unit, KNOTS, variances)
    sd = np.sqrt(np.interp([0.0, 1.0], KNOTS, variances))
    steps = np.linspace(-3.0, 3.0, 13)
    latent = np.unique(np.concatenate([KNOTS, sd[0] * steps, 1 + sd[1] * steps]))
    means, clipped = clipped_moments(latent, np.sqrt(np.interp(latent, KNOTS, variances)), *limits)
    return Curve(tiles.origin, tiles.unit, np.maximum.accumulate(means), clipped)
