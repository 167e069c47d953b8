"""Poisson-Gaussian noise, with a gain and an offset that are given or fitted."""

import numpy as np
from scipy import ndimage

from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.design import Layout
from rgcv_framework.contracts.errors import InputError
from rgcv_framework.contracts.noise import Noise

from . import findings
from .flat import read_bands
from .independent import DETECTOR_DOUBT, doubt_about, mapped
from .level import Level, Line, regress, varying_level, with_busy_parts
from .older import Doubt, PoissonGaussianNoise
from .rough import neighbouring_order
from .survey import Channel, Survey

#: Neighbours on each side whose mean stands for a sample's expected count: at least this, more in long data.
FEWEST_NEIGHBOURS = 3
#: No sample's variance is taken to be under this part of the mean, however dark its neighbours.
FLOOR = 0.01
#: Given values are contradicted when the image's own mean variance differs by this much more, in logs.
CONTRADICTION = 0.25


def fit_image(survey: Survey, given: Line) -> Noise:
    levels = [_line_level(channel, given) for channel in survey.channels]
    reasons = findings.about_ignored_correlation(survey)
    seen = [channel.level for channel in survey.channels]
    slack = CONTRADICTION + 3 * sum(doubt_about(survey, seen))
    if any(abs(np.log(level.mean / own.mean)) > slack for level, own in zip(levels, seen, strict=True)):
        reasons.append(findings.NOT_A_LINE)
    elif None in given and any(level.law == "curved" for level in seen):
        reasons.append(findings.BENT)
    return mapped(PoissonGaussianNoise, survey, levels, reasons, exact=None not in given)


def _line_level(channel: Channel, given: Line) -> Level:
    tiles, patches = channel.tiles, channel.white_patches
    scaled = Line(
        None if given.gain is None else given.gain / tiles.unit,
        None if given.offset is None else given.offset / tiles.unit / tiles.unit,
    )
    bands = read_bands(patches)
    if len(bands) < 3 and given == Line():
        scaled = Line(gain=0.0)
    level = varying_level(tiles, patches, bands, scaled, bend=False)
    return with_busy_parts(level, tiles, patches) if given == Line() else level


def fit_samples(y: Array, layout: Layout, given: Line) -> Noise:
    """For a curve, scattered points, or an image too small for flat blocks."""
    rows = np.unravel_index(neighbouring_order(y, layout), y.shape)
    values = y[rows]
    scattered = layout.x is not None and layout.x.size > len(y)
    if scattered and None in given:
        raise InputError(
            "with several columns of x, poisson-gaussian noise needs both its gain and its offset"
        )
    expected = values if scattered else _neighbours_mean(values)
    if given.gain is not None and given.offset is not None:
        gain, offset, doubt = given.gain, given.offset, Doubt()
    else:
        weights = np.ones(len(values)) if layout.weights is None else layout.weights[rows]
        gain, offset = _fit_line(values, weights, given)
        doubt = Doubt(either_way=float(np.hypot(2.5 / np.sqrt(len(values)), DETECTOR_DOUBT)))
    observed = np.maximum(gain * expected + offset, 0.0)
    if not observed.any() and None not in given:
        raise InputError(f"with gain {gain:g} and offset {offset:g}, no sample has a positive noise variance")
    observed = np.maximum(observed, FLOOR * observed.mean() or (1e-9 * (np.ptp(values) or 1.0)) ** 2)
    variances = np.full(y.shape, observed.mean())
    variances[rows] = observed
    return PoissonGaussianNoise(
        shape=y.shape,
        sigma=float(np.sqrt(observed.mean())),
        variances=variances,
        values={"gain": gain, "offset": offset},
        doubt=doubt,
    )


def _neighbours_mean(values: Array) -> Array:
    """The mean of the samples on either side, without the sample itself and so without its noise."""
    width = 2 * max(FEWEST_NEIGHBOURS, round(len(values) ** (1 / 3) / 2)) + 1
    means: Array = (width * ndimage.uniform_filter1d(values, width, mode="mirror") - values) / (width - 1)
    return means


def _fit_line(values: Array, weights: Array, given: Line) -> tuple[float, float]:
    """Regress squared second differences on the brightness, in groups, so that its own error matters little."""
    if len(values) < 12:
        raise InputError("fitting poisson-gaussian noise needs at least 12 samples; give its gain and offset")
    spread = np.convolve(1 / weights, [1, 4, 1], "valid")
    squares = np.diff(values, 2) ** 2 / spread
    brightness = np.convolve(values / weights, [1, 4, 1], "valid") / spread
    # Sorting by samples outside each difference keeps its noise from choosing its group.
    padded = np.pad(values, 2, mode="reflect")
    outside = padded[:-6] + padded[1:-5] + padded[5:-1] + padded[6:]
    groups = np.array_split(np.argsort(outside, kind="stable"), int(np.clip(len(values) // 25, 3, 20)))
    brightness, squares = (
        np.array([array[group].mean() for group in groups]) for array in (brightness, squares)
    )
    if not squares.any():
        return given.gain or 0.0, given.offset or 0.0
    return regress(brightness, squares, np.ones(len(groups)), 0.1 * squares.mean(), given)
