"""One channel's noise variance, as a function of brightness and of place."""

from dataclasses import dataclass, replace

import numpy as np

from rgcv_framework.contracts.arrays import Array

from ..fitted import SHARES, sum_of
from . import laws, spectrum
from .cells import in_frequency, in_pixels
from .clipping import clipped_moments
from .floors import Floors
from .patches import FEWEST_PATCHES, TINY, Patches
from .tiles import SIDE, Places, Tiles, plane_axes
from .variance_map import Curve

#: Brightness at which curves are tabulated: densely in the dark, and far beyond what was sampled.
KNOTS = np.concatenate([[-1e3, -0.5, -0.1, 0.0], np.geomspace(1e-5, 0.04, 30), np.arange(2, 50) / 32, [1e3]])
STRIPS = 8
#: Errors of the log of a level under texture, some of which is as white as the noise and shows no sign.
WHITE_TEXTURE = 0.08 * np.log(1.5 * SHARES)
#: Clipping, constant regions and channels get a variance map once they move the log of the variance by this much.
NOTICEABLE = 0.1


@dataclass(frozen=True, eq=False)
class Level:
    """A fitted law, with what clipping does to it.

    Attributes:
        mean: The variance averaged over the picture, in the units of `Tiles`.
        kept: The part of a constant variance that clipping and constant regions leave.
        floors: What the law rests on.
    """

    curve: Curve
    law: laws.Law
    mean: float
    kept: float
    floors: Floors

    @property
    def sigma(self) -> float:
        """The root-mean-square level, in the data's units."""
        return self.curve.unit * float(np.sqrt(self.mean))

    @property
    def has_flat_blocks(self) -> bool:
        return bool(self.floors.is_white.any())

    @property
    def map_curve(self) -> Curve:
        """The curve, or a constant where nothing would be gained from a map."""
        if self.law.name == "constant" and self.kept > 1 - NOTICEABLE / 3:
            return replace(Curve.constant(self.sigma), profiles=self.curve.profiles)
        return self.curve

    def times(self, factor: float) -> "Level":
        line = laws.Line(*(value and value * factor for value in self.law.line))
        return replace(
            self, curve=self.curve.times(factor), law=self.law._replace(line=line), mean=self.mean * factor
        )

    @classmethod
    def of(cls, tiles: Tiles, patches: Patches, floors: Floors, law: laws.Law) -> "Level":
        variances, kept = law.variance(KNOTS), float(patches.kept.mean())
        # Zero counts look like clipping at the dark end, but are none.
        curve = _clipped(
            tiles, variances, (tiles.limits[0] if law.name == "constant" else -np.inf, tiles.limits[1])
        )
        mean = max(float(np.mean(curve.at(patches.brightness) * (patches.kept > 0))), TINY)
        if law.name == "constant":
            curve, mean = curve.times(variances[0] * kept / mean), variances[0] * kept
        return cls(curve, law, mean, kept, floors)


def by_brightness(patches: Patches) -> Floors:
    return Floors.of(patches, patches.brightness_bands())


def read_level(tiles: Tiles, patches: Patches) -> Level:
    """From the blocks; and if none of them is flat, from the cells as well."""
    floors = by_brightness(patches)
    if floors.is_white.any():
        return Level.of(tiles, patches, floors, laws.best_law(floors.without_hints(), tiles.zero))
    cells = [kind for kind in (in_pixels(tiles), in_frequency(tiles)) if len(kind.live) >= FEWEST_PATCHES]
    both = floors.joined(by_brightness(cells[0])) if cells else floors
    level = laws.pooled([Floors.of(kind, [kind.live]) for kind in (patches, *cells)])
    # A free curve could dip for the cells alone.
    law = laws.simplest_law(both, tiles.zero, level)
    return Level.of(tiles, patches, floors, law._replace(log_errors=sum_of(law.log_errors, WHITE_TEXTURE)))


def independent_level(tiles: Tiles, patches: Patches, places: Places) -> Level:
    """By brightness, and by place if it clearly depends on that; the clearer axis first."""
    level, profiles = read_level(tiles, patches), {}
    axes = list(plane_axes(places.layout)) if level.has_flat_blocks else []
    while axes:
        factors = [_by_place(patches, places, axis, level.law) for axis in axes]
        if max(factor.evidence for factor in factors) <= 0:
            break
        if level.law.name == "free":
            # That curve has taken up whatever part of the change goes with the brightness.
            factors = [_by_place(patches, places, axis, laws.constant(level.floors)) for axis in axes]
        axis, factor = max(zip(axes, factors, strict=True), key=lambda pair: pair[1].evidence)
        profile = factor.variance(np.arange(places.layout.shape[axis]) - (SIDE - 1) / 2)
        profiles[axis] = profile / profile.mean()
        patches = patches.over(factor.variance(places.corners[axis][patches.tile]) / profile.mean())
        level = read_level(tiles, patches)
        axes.remove(axis)
    return replace(level, curve=replace(level.curve, profiles=profiles))


def _by_place(patches: Patches, places: Places, axis: int, law: laws.Law) -> laws.Law:
    """The factor on the law's variance, against the tiles' corners. Its evidence is against no change."""
    corners, count = places.corners[axis][patches.tile], min(STRIPS, places.layout.shape[axis] // SIDE)
    strips = np.array_split(patches.live[np.argsort(corners[patches.live], kind="stable")], count)
    if count < 2 or len(strips[-1]) < STRIPS:
        return law._replace(evidence=-np.inf)
    floors = Floors.of(patches.over(law.variance(patches.brightness) + TINY), strips).without_hints()
    kept = floors.kept if law.name == "constant" else floors.kept_at_top
    floors = replace(floors, kept=kept, kept_at_top=kept)
    factor = laws.free(floors, np.array([corners[rows].mean() for rows in strips]))
    return factor._replace(evidence=factor.evidence - laws.constant(floors).evidence)


def fit_spectrum(tiles: Tiles, power: Array, camera: bool) -> tuple[Level, Array, Array]:
    """The level against brightness, each tile's variance, and the spectrum under it."""
    read = tiles.kept.mean(axis=1)
    # A camera's quietest tiles lie in its highlights, and their spectrum is not that of the rest.
    for _ in range(1 + camera):
        shape = spectrum.without_picture(spectrum.flat_spectrum(tiles, power, read)[0])
        patches = spectrum.spectrum_patches(tiles, power, shape / shape.mean())
        floors = by_brightness(patches)
        read = np.interp(tiles.brightness, floors.brightness, floors.finest).mean(axis=1)
    # Such noise falls with frequency as texture does, so texture would often pass for a bend in a free curve.
    law = (
        laws.best_law(floors, tiles.zero)
        if camera
        else laws.simplest_law(floors, tiles.zero, laws.constant(floors))
    )
    level = Level.of(tiles, patches, floors, law)
    # Tiles that are quieter than the curve says would otherwise pass for the flattest.
    variances = np.minimum(level.curve.at(tiles.brightness).mean(axis=1), read) + TINY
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
