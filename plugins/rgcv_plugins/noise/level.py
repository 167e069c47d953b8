"""One channel's noise variance as a function of brightness, fitted to the readings of its flat patches."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from rgcv_framework.contracts.arrays import Array

from .clipping import clipped_moments
from .flat import TINY, Patches, Reading, read_bands, read_overall
from .tiles import Tiles

#: Brightness at which curves are tabulated: densely in the dark, and far beyond what was sampled.
KNOTS = np.concatenate([[-1e3, -0.5, -0.1, 0.0], np.geomspace(1e-5, 0.04, 30), np.arange(2, 50) / 32, [1e3]])
#: Even in clean bands of a photograph with white noise, readings differ by this much: it has its own grain.
GRAIN = 0.03
LEAST_GRAIN, GRAIN_IF_BUSY = 0.004, 0.02
#: A line must lower the bands' chi-square by this much, and by half, to be preferred to one level.
SIGNIFICANT = 12.0
#: From this gain on, a line that was not preferred still counts in full towards the doubt.
SUGGESTIVE = 8.0
#: With this many patches or fewer, not counting overlap, even a steep line may fail that test.
FEW_PATCHES = 128
#: A line must also depart from one level by this factor across the bands; less does not move h.
MATERIAL = 1.3
#: Bands that scatter about the line by more than this, beyond their errors, are followed instead.
OFF_THE_LINE = 0.12
#: A free curve may reach this many times the level that this share of the picture stays under.
LOUDEST, QUIET_SHARE = 3.0, 0.3
#: Texture is not that flat: in photographs, the finest detail gains at most this part of what the middle
#: frequencies gain over it, and typically half as much.
FLATTEST_TEXTURE = 1.1


class Line(NamedTuple):
    """variance = gain * brightness + offset. In a fit, None marks a value that is left free."""

    gain: float | None = None
    offset: float | None = None


@dataclass(frozen=True, eq=False)
class Curve:
    """Variance against brightness, both in the units of `Tiles`; constant if there is one knot."""

    origin: float
    unit: float
    knots: Array
    variances: Array

    def at(self, brightness: Array) -> Array:
        variances: Array = np.interp(brightness, self.knots, self.variances)
        return variances

    def times(self, factor: float) -> "Curve":
        return replace(self, variances=self.variances * factor)

    @classmethod
    def constant(cls, sd: float) -> "Curve":
        return cls(0.0, sd, np.zeros(1), np.ones(1))


@dataclass(frozen=True, eq=False)
class Level:
    """A fitted curve, and how well it is known.

    Attributes:
        law: How the variance depends on brightness before clipping.
        line: Gain and offset in the data's units.
        mean: The variance averaged over the picture, in the units of `Tiles`.
        kept: The part of a constant variance that clipping and constant regions leave.
        sampling: The relative standard error of `mean`.
        texture: The picture's likely part in the log of the readings; it has been taken out.
        readings: Those that the curve rests on.
        louder: How many times more white noise the whole picture holds than its flat patches predict.
    """

    curve: Curve
    law: Literal["constant", "linear", "curved"]
    line: Line
    mean: float
    kept: float
    sampling: float
    texture: float
    readings: list[Reading]
    louder: float = 1.0

    @property
    def sigma(self) -> float:
        """The root-mean-square level, in the data's units."""
        return self.curve.unit * float(np.sqrt(self.mean))


def fit_level(tiles: Tiles, patches: Patches, overall: Reading | None = None) -> Level:
    """One level if that explains the bands of brightness, else a line or a free curve."""
    bands = read_bands(patches)
    constant = _constant(tiles, patches, overall or read_overall(patches))
    if len(bands) < 3:
        return constant
    errors = _errors(bands)
    observed = np.array([band.variance for band in bands])
    level = constant.mean / constant.kept * np.array([band.kept for band in bands])
    line = _on_bands(_fit_line(bands, Line()), bands) * [band.kept_at_top for band in bands]
    by_level, by_line = (np.sum(np.square(np.log(observed / model) / errors)) for model in (level, line))
    sloped = by_level - by_line > max(SIGNIFICANT, by_line) and np.ptp(np.log(line / level)) > np.log(
        MATERIAL
    )
    # Counts so low that many are zero look much like clipped noise of one level.
    counts = constant.kept < 0.8 * patches.kept_at_top.mean() and by_line < by_level
    shares = np.array([band.share for band in bands])
    surely_above = shares @ np.maximum(observed * np.exp(-2.5 * errors) - level, 0.0)
    if sloped or counts or surely_above > (MATERIAL - 1) * constant.mean:
        return varying_level(tiles, patches, bands, Line(), bend=True)
    # A small image may have a slope that it cannot prove, and its flattest blocks are then the quietest.
    smallness = min(1.0, FEW_PATCHES * patches.overlap / len(patches.score))
    evidence = np.clip((by_level - by_line) / SUGGESTIVE, 0.0, 1.0)
    # A denoiser that follows the local level errs by the slope's whole spread, even if the mean is right.
    hidden = smallness * evidence * np.sqrt(shares @ np.log(line / level) ** 2 / shares.sum())
    return replace(constant, sampling=float(np.hypot(constant.sampling, hidden)))


def busyness(patches: Patches) -> float:
    """From 0 for noise alone to about 1 for a picture with much detail above its noise."""
    return float(np.log(np.clip(patches.middle.mean() / (patches.fine.mean() + TINY), 1.0, 3.0)))


def unseen_grain(patches: Patches) -> float:
    """The likely part of a photograph's own grain in the log of a reading. Busy pictures have more of it."""
    return LEAST_GRAIN + GRAIN_IF_BUSY * busyness(patches)


def _constant(tiles: Tiles, patches: Patches, reading: Reading) -> Level:
    grain = float(np.exp(-unseen_grain(patches)))
    variance, kept = grain * reading.variance / reading.kept, float(patches.kept.mean())
    curve = _clipped(tiles, KNOTS, np.full(len(KNOTS), variance), tiles.limits)
    return Level(
        curve=curve.times(variance * kept / _average(curve, patches)),
        law="constant",
        line=Line(0.0, variance * tiles.unit * tiles.unit),
        mean=variance * kept,
        kept=kept,
        sampling=reading.sampling,
        texture=reading.texture,
        readings=[reading],
    )


def varying_level(tiles: Tiles, patches: Patches, bands: list[Reading], given: Line, *, bend: bool) -> Level:
    """A line through the bands; with `bend`, it follows them as far as they surely depart from it.

    A given offset is the variance at the data's own zero. Clipping at the dark end is left to the curve, since
    zero counts look the same and are no clipping.
    """
    zero = tiles.origin / tiles.unit if given.offset is not None else 0.0
    gain, offset = _fit_line(bands, given, zero)
    offset += gain * zero
    brightness, errors = np.array([band.brightness for band in bands]), _errors(bands)
    line = _on_bands((gain, offset), bands)
    # A line that was given holds wherever it is positive, whatever the bands say.
    floor = _floor(bands) if None in given else TINY
    residuals = np.log([band.variance / band.kept_at_top for band in bands] / line)
    scatter = _excess_scatter(residuals, errors)
    curved = bend and scatter > OFF_THE_LINE
    if curved:
        followed = line * np.exp(residuals * scatter**2 / (scatter**2 + errors**2))
        knots = np.union1d(KNOTS, brightness)
        variances = np.interp(knots, brightness, _tempered(followed, bands, line * (gain > 0)))
    else:
        knots, variances = KNOTS, np.maximum(gain * KNOTS + offset, floor)
    curve = _clipped(tiles, knots, variances, (-np.inf, tiles.limits[1]))
    parts = line * [band.share for band in bands]
    parts /= parts.sum()
    trust = parts / errors**2
    sampling = np.linalg.norm(parts * [band.sampling for band in bands])
    return Level(
        curve=curve,
        law="curved" if curved or gain < 0 or scatter > 2 * OFF_THE_LINE else "linear",
        line=Line(gain * tiles.unit, (offset * tiles.unit - gain * tiles.origin) * tiles.unit),
        mean=_average(curve, patches),
        kept=float(patches.kept.mean()),
        sampling=float(np.hypot(sampling, scatter / 2)),
        texture=float(np.average([band.texture for band in bands], weights=parts if curved else trust)),
        readings=bands,
    )


def _tempered(variances: Array, bands: list[Reading], rising: Array) -> Array:
    """Lower the bands that are far louder than the quiet ones, since they may be all texture.

    Noise left in is a smaller harm than texture taken out. A line that rises with brightness is believed.
    """
    shares = [band.share for band in bands]
    quiet = np.quantile(variances, QUIET_SHARE, weights=shares, method="inverted_cdf")
    unlike = np.exp(-2 * np.abs([band.leak for band in bands]))
    ceiling = np.maximum(np.clip(variances * unlike, quiet, LOUDEST * quiet), rising * (1 + unlike) / 1.5)
    # Noise grows at most as the squared brightness, and a tone curve quietens it only gradually toward white.
    dark = np.clip([band.brightness for band in bands], 0.005, 0.995)
    reach = np.maximum(np.divide.outer(dark, dark) ** 2, np.divide.outer(1 - dark, 1 - dark))
    tempered: Array = np.minimum(np.minimum(variances, ceiling), MATERIAL * np.min(reach * variances, axis=1))
    return tempered


def with_busy_parts(level: Level, tiles: Tiles, patches: Patches) -> Level:
    """Raise the level if the rest of the picture holds more fine detail than texture could explain."""
    # A gap next to an edge looks like a spike.
    whole = tiles.observed.ravel() == 1
    if whole.mean() < 0.9:
        return level
    fine, middle = float(patches.fine[whole].mean()), float(patches.middle[whole].mean())
    tilt = max(middle - fine, 0.0)
    if fine - FLATTEST_TEXTURE * tilt < level.mean * np.exp(
        0.08 + 3 * min(level.sampling, 0.08) + level.texture
    ):
        return level
    louder = (fine - FLATTEST_TEXTURE / 2 * tilt) / level.mean
    return replace(level, curve=level.curve.times(louder), mean=level.mean * louder, louder=louder)


def _errors(bands: list[Reading]) -> Array:
    """The bands' relative errors. One that is all texture may read several times too high."""
    return np.array(
        [np.linalg.norm([band.sampling, GRAIN, band.leak, (1 - band.kept_at_top) ** 3]) for band in bands]
    )


def _floor(bands: list[Reading]) -> float:
    return 0.2 * min(band.variance for band in bands)


def _on_bands(line: tuple[float, float], bands: list[Reading]) -> Array:
    return np.maximum([line[0] * band.brightness + line[1] for band in bands], _floor(bands))


def _fit_line(bands: list[Reading], given: Line, zero: float = 0.0) -> tuple[float, float]:
    brightness = np.array([band.brightness + zero for band in bands])
    variances = np.array([band.variance / band.kept_at_top for band in bands])
    # No band may pin the line more tightly than a small part of the typical variance.
    slack = 0.02 * float(np.average(variances, weights=[band.share for band in bands]))
    return regress(brightness, variances, _errors(bands), slack, given)


def regress(
    brightness: Array, variances: Array, errors: Array, slack: float, given: Line
) -> tuple[float, float]:
    """Gain and offset by reweighted least squares, for variances with these relative errors."""
    design = np.column_stack([brightness, np.ones(len(brightness))])
    free = np.array([value is None for value in given])
    line = np.array([value or 0.0 for value in given])
    rest = variances - design @ line
    fitted = np.full(len(variances), variances.mean())
    for _ in range(6):
        weights = 1 / (errors * (np.maximum(fitted, 0.0) + slack + TINY))
        line[free] = np.linalg.lstsq(design[:, free] * weights[:, None], rest * weights, rcond=1e-8)[0]
        fitted = design @ line
    return float(line[0]), float(line[1])


def _excess_scatter(residuals: Array, errors: Array) -> float:
    """The standard deviation of the residuals beyond their errors (DerSimonian and Laird's estimate)."""
    weights = 1 / (errors**2 + OFF_THE_LINE**2)
    return float(np.sqrt(max(0.0, np.average(residuals**2 - errors**2, weights=weights))))


def _clipped(tiles: Tiles, knots: Array, variances: Array, limits: tuple[float, float]) -> Curve:
    """The curve for clipped data, from the variances at the knots before clipping."""
    if np.isinf(limits).all():
        return Curve(tiles.origin, tiles.unit, knots, variances)
    sd = np.sqrt(np.interp([0.0, 1.0], knots, variances))
    steps = np.linspace(-3.0, 3.0, 13)
    latent = np.unique(np.concatenate([knots, sd[0] * steps, 1 + sd[1] * steps]))
    means, clipped = clipped_moments(latent, np.sqrt(np.interp(latent, knots, variances)), *limits)
    return Curve(tiles.origin, tiles.unit, np.maximum.accumulate(means), clipped)


def _average(curve: Curve, patches: Patches) -> float:
    return max(float(np.mean(curve.at(patches.brightness) * (patches.kept > 0))), TINY)
