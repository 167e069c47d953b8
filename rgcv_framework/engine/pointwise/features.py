"""What an image's own pixels show, without the fit: which features are real, and the means of regions.

Two fits to the same noise agree on what they invent, so only the raw data can vouch for a feature.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage, special

from ...contracts.arrays import Array, Mask, channels_first
from ...contracts.errors import InputError
from ..accuracy import Accuracy, check_level
from ..problem import Problem
from ..streams import Stream
from .pixel_errors import blur, filtered_variances, pixel_variances

#: A feature is compared with its surroundings, blurred this many times more widely.
SURROUNDINGS = 2.5
#: Widths of the features, in pixels; the background is the median of this many samples, two widths apart.
WIDTHS, BACKGROUND = (1, 2, 4), 9
#: Draws of correlated noise that are summed over each region.
DRAWS = 64


class Measurements(NamedTuple):
    """One entry for each region, with a last axis for channels if the image has any."""

    label: Array
    mean: Array
    low: Array
    high: Array


def _wary(accuracy: Accuracy) -> tuple[Problem, Array, Array, float]:
    """The problem under the louder reading of the noise, if two fit; the fit; pixel variances; their unit."""
    problem, variance = accuracy.problem, accuracy.outcome.variance
    fit = accuracy.study.fit(problem.h(accuracy.log_h))
    if rival := problem.design.noise.rival():
        problem, variance = replace(problem, design=replace(problem.design, noise=rival)), rival.sigma**2
    return problem, fit, pixel_variances(problem, fit), float(np.sqrt(variance)) or 1.0


def support(accuracy: Accuracy, level: float) -> Mask:
    """Contrasts at several scales that pass Benjamini and Hochberg's test, at a false discovery rate of 1 - level."""
    check_level(level)
    problem, fit, variances, unit = _wary(accuracy)
    design = problem.design
    # The fit is used only to trim the marks, so a departure within its own error is none.
    least = np.sqrt(accuracy.band_error / unit**2 * variances / (variances.mean() or 1.0))
    variances = variances * max(float(np.quantile(accuracy.reference.level_factors, level)), 1.0)
    y = problem.y if design.mask is None else np.where(design.mask, problem.y, fit)
    y, fit = (
        ((values - y.mean(axis=design.axes, keepdims=True)) / unit).astype(np.float32) for values in (y, fit)
    )
    best, widest = np.zeros(design.shape, np.float32), fit - _background(problem, fit, 4 * WIDTHS[-1])
    for width in WIDTHS:

        def contrast_of(values: Array, width: float = width) -> Array:
            return blur(problem, values, width) - blur(problem, values, SURROUNDINGS * width)

        contrast = contrast_of(y)
        noise = np.sqrt(filtered_variances(problem, variances, width, contrast_of))
        # A contrast spills beyond its feature and leaves a halo, where the fit stays on the background.
        sign = np.sign(contrast)
        departure = np.maximum(sign * widest, sign * (fit - _background(problem, fit, width)))
        own = departure > np.maximum(np.abs(contrast) / 2, least)
        np.maximum(
            best,
            np.divide(np.abs(contrast), noise, out=np.zeros_like(best), where=own & (noise > 0)),
            out=best,
        )
    tests = len(WIDTHS) * design.size
    ordered = -np.sort(-best[best > -special.ndtri((1 - level) / 2)])
    passed = ordered[2 * special.ndtr(-ordered) <= (1 - level) * np.arange(1, len(ordered) + 1) / tests]
    found = best >= (passed[-1] if len(passed) else np.inf)
    return np.asarray(found if design.mask is None else found & design.mask)


def _background(problem: Problem, fit: Array, width: int) -> Array:
    for axis in problem.design.axes:
        places = np.arange(fit.shape[axis])
        sampled = ndimage.median_filter(fit.take(places[:: 2 * width], axis), BACKGROUND, axes=[axis])
        fit = sampled.take((places + width) // (2 * width), axis, mode="clip")
    return fit


def measure(accuracy: Accuracy, labels: Array, level: float) -> Measurements:
    """The mean of the data is unbiased, which the fit's is not, and its error follows from the noise alone."""
    check_level(level)
    problem, _, variances, unit = _wary(accuracy)
    design, axis = problem.design, problem.design.channel_axis
    plane = tuple(length for index, length in enumerate(design.shape) if index != axis)
    if labels.shape != plane or labels.dtype.kind not in "biu" or labels.min() < 0:
        raise InputError(f"labels must be whole numbers of shape {plane}, with 0 outside every region")
    inside = labels > 0
    names, regions = np.unique(labels[inside].astype(np.int64), return_inverse=True)

    def sums(values: Array) -> Array:
        channels = channels_first(values, axis)
        return np.transpose([np.bincount(regions, channel[inside], len(names)) for channel in channels])

    seen = np.ones(design.shape) if design.mask is None else design.mask
    freedom = accuracy.residual_freedom
    if design.noise.independent:
        squares = sums(variances)
    else:
        streams = (problem.streams.generator(Stream.CHECK, 2 + index) for index in range(DRAWS))
        textures = (design.noise.texture(design.shape, rng) for rng in streams)
        squares = np.mean([sums(texture * np.sqrt(variances)) ** 2 for texture in textures], axis=0)
        freedom = min(freedom, DRAWS)
    counts = np.where((counts := sums(seen)) > 0, counts, np.nan)
    level_factor = float(np.mean(accuracy.reference.level_factors)) if accuracy.reference.known else 1.0
    half = special.stdtrit(freedom, (1 + level) / 2) * unit * np.sqrt(squares * level_factor) / counts
    mean = sums(problem.y * seen) / counts
    return Measurements(
        names, *(values[:, 0] if axis is None else values for values in (mean, mean - half, mean + half))
    )
