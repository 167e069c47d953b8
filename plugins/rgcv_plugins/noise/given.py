"""Noise whose covariance the user gives."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.errors import InputError
from rgcv_framework.contracts.layout import Layout
from rgcv_framework.contracts.noise import Noise

from .fitted import SHARES, FittedNoise, sum_of
from .image.given import CONTRADICTED, level_under
from .image.survey import Survey
from .image.tiles import channel_count, plane_axes
from .rough import neighbouring_order, rough_scale
from .texture import Texture, kernel_from_covariance

#: A covariance that was estimated or cut short may have this share of negative power.
NEGATIVE_POWER = 0.05


def centred(lags: ArrayLike, name: str) -> Array:
    """A checked covariance with lag 0 in the middle; one-dimensional ones may also start at lag 0."""
    try:
        array = np.array(lags, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error
    if array.ndim == 0 or array.size == 0 or not np.isfinite(array).all():
        raise InputError(f"{name} must be an array of finite numbers, one for each lag")
    if array.ndim == 1 and array.argmax() == 0:
        array = np.r_[array[:0:-1], array]
    peak = array[tuple(length // 2 for length in array.shape)]
    symmetric = all(length % 2 for length in array.shape) and np.allclose(
        array, np.flip(array), 0, 1e-6 * abs(peak)
    )
    if not (symmetric and peak > 0 and np.abs(array).max() <= peak):
        raise InputError(f"{name} must have odd lengths and be symmetric about its largest value, at lag 0")
    if kernel_from_covariance(array / peak)[1] > NEGATIVE_POWER:
        raise InputError(f"no noise has this {name}: its spectrum is negative at some frequencies")
    return array


def with_covariance(y: Array, layout: Layout, lags: Array, sigma: float | None) -> Noise:
    """Noise with the correlation of `lags`; without `sigma`, its level is fitted."""
    if layout.x is not None and layout.x.size > len(y):
        raise InputError("correlated noise needs a grid or a single column of x")
    axes = (0,) if layout.x is not None else layout.axes
    if lags.ndim != len(axes):
        raise InputError(
            f"the noise's covariance needs {len(axes)} axes of lags, like the data, not {lags.ndim}"
        )
    lags = lags / lags.max()
    lengths = dict(zip(axes, lags.shape, strict=True))
    others = [axis for axis in range(y.ndim) if axis != layout.channel_axis]
    kernel = kernel_from_covariance(lags.reshape([lengths.get(axis, 1) for axis in others]))[0]
    ranks = None if layout.x is None else np.argsort(neighbouring_order(y, replace(layout, mask=None)))
    count = channel_count(layout)
    pattern = Texture([kernel] * count, np.eye(count), layout.channel_axis, ranks)
    sigma, errors = _level_under(y, layout, lags) if sigma is None else (sigma, np.zeros(1))
    return FittedNoise(label="correlated", shape=y.shape, sigma=sigma, correlation=pattern, log_errors=errors)


def _level_under(y: Array, layout: Layout, lags: Array) -> tuple[float, Array]:
    survey = Survey.of(y, layout)
    axes = (0,) if layout.x is not None else layout.axes

    def section(kept: tuple[int, ...]) -> Array:
        return lags[
            tuple(slice(None) if axis in kept else n // 2 for axis, n in zip(axes, lags.shape, strict=True))
        ]

    if survey is None or not survey.noisy:
        along = np.pad(section((max(axes, key=lambda axis: y.shape[axis]),)), 1)
        sigma = rough_scale(y, layout) / np.sqrt(max(1 - along[len(along) // 2 + 1], 1e-3))
        # Differences also hold the signal's slope.
        return float(sigma), sum_of(
            2 / np.sqrt(y.size) * special.ndtri(SHARES), CONTRADICTED * np.log(2 * SHARES)
        )
    return level_under(survey, section(plane_axes(layout)))
