"""Poisson-Gaussian noise along a curve, at scattered points, or in an image too small for flat blocks."""

import numpy as np
from scipy import ndimage, special

from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.errors import InputError
from rgcv_framework.contracts.layout import Layout
from rgcv_framework.contracts.noise import Noise

from .fitted import SHARES, FittedNoise
from .image.independent import DETECTOR_ERRORS
from .image.laws import Line
from .rough import neighbouring_order

#: Neighbours on each side whose mean stands for a sample's expected count: at least this, more in long data.
FEWEST_NEIGHBOURS = 3
#: No sample's variance is taken to be under this part of the mean, however dark its neighbours.
FLOOR = 0.01


def fit_samples(y: Array, layout: Layout, given: Line) -> Noise:
    rows = np.unravel_index(neighbouring_order(y, layout), y.shape)
    values = y[rows]
    scattered = layout.x is not None and layout.x.size > len(y)
    if scattered and None in given:
        raise InputError(
            "with several columns of x, poisson-gaussian noise needs both its gain and its offset"
        )
    expected = values if scattered else _neighbours_mean(values)
    if given.gain is not None and given.offset is not None:
        gain, offset, error = given.gain, given.offset, 0.0
    else:
        weights = np.ones(len(values)) if layout.weights is None else layout.weights[rows]
        gain, offset = _fit_line(values, weights, given)
        error = float(np.hypot(2.5 / np.sqrt(len(values)), DETECTOR_ERRORS.std()))
    observed = np.maximum(gain * expected + offset, 0.0)
    if not observed.any() and None not in given:
        raise InputError(f"with gain {gain:g} and offset {offset:g}, no sample has a positive noise variance")
    observed = np.maximum(observed, FLOOR * observed.mean() or (1e-9 * (np.ptp(values) or 1.0)) ** 2)
    variances = np.full(y.shape, observed.mean())
    variances[rows] = observed
    return FittedNoise(
        label="poisson-gaussian",
        shape=y.shape,
        sigma=float(np.sqrt(observed.mean())),
        variances=variances,
        values={"gain": gain, "offset": offset},
        log_errors=error * special.stdtrit(6, SHARES),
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
    gain, offset = weighted_line(brightness, squares, np.ones(len(groups)), 0.1 * squares.mean(), given)[0]
    return float(gain), float(offset)


def weighted_line(
    levels: Array, powers: Array, freedom: Array, least: float, given: Line
) -> tuple[Array, Array]:
    """Gain and offset by a gamma regression, and the covariance of those that are not given.

    No group pins the line more tightly than one whose variance is `least`.
    """
    design = np.column_stack([levels, np.ones(len(levels))])
    free, line = np.array([value is None for value in given]), np.array([value or 0.0 for value in given])
    rest, fitted = powers - design @ line, powers
    for _ in range(4):
        roots = np.sqrt(freedom / 2) / np.maximum(fitted, least)
        inverse = np.linalg.pinv(design[:, free] * roots[:, None], rcond=1e-8)
        line[free] = inverse @ (rest * roots)
        fitted = design @ line
    return line, inverse @ inverse.T
