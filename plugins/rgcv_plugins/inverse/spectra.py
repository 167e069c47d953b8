"""A point-spread function, and what it and the penalty do to each frequency."""

import functools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import fft

from rgcv_framework import Design, InputError
from rgcv_framework.contracts.arrays import Array

from ..solvers.bounds import END_FREEDOM

#: The lower default bound of h, which suits noise of about 1e-6 of the picture's contrast.
LEAST_H = 1e-10
#: A point-spread function whose sum is less than this share of its absolute sum loses the scene's brightness.
LEAST_SUM = 1e-3
#: One that differs from its mirror images by less than this share of its peak is symmetric.
SYMMETRY = 1e-6
BOUNDARIES = ("auto", "open", "reflect", "periodic")


def is_symmetric(psf: Array, design: Design) -> bool:
    return all(np.abs(psf - np.flip(psf, axis)).max() <= SYMMETRY * psf.max() for axis in design.axes)


def check_boundary(boundary: str, psf: Array, design: Design) -> None:
    if boundary not in BOUNDARIES:
        raise InputError(f"unknown boundary {boundary!r}; choose from {', '.join(BOUNDARIES)}")
    if boundary == "reflect" and not is_symmetric(psf, design):
        raise InputError("boundary='reflect' needs a psf that is symmetric along every axis; use 'open'")


def least_crop(psf: Array, design: Design) -> int:
    """Twice the width over which the psf stays above a tenth of its peak."""
    offsets = np.abs(np.argwhere(psf > psf.max() / 10) - np.array(psf.shape) // 2)
    return 4 * (int(offsets[:, design.axes].max()) + 1)


def centred(given: Any, design: Design) -> Array:
    """The psf with y's axes, each of odd length with the centre in the middle, and with a sum of 1 in each channel."""
    if given is None or design.x is not None or not design.axes:
        raise InputError("deblurring needs a psf and data on a grid; see rgcv.deconvolve")
    psf, channels = np.asarray(given, dtype=float), design.channel_axis
    if channels is not None and psf.ndim == len(design.shape) - 1:
        psf = np.expand_dims(psf, channels)
    if psf.ndim != len(design.shape) or (
        channels is not None and psf.shape[channels] not in (1, design.shape[channels])
    ):
        raise InputError(
            f"psf has shape {np.shape(given)}, but needs one axis for each of the image's, {design.shape}, "
            "where that of the channels may be left out"
        )
    if not (psf.size and np.isfinite(psf).all()):
        raise InputError("psf must be finite, and not empty")
    if all(psf.shape[axis] > 2 * design.shape[axis] - 1 for axis in design.axes):
        raise InputError(
            f"psf has shape {np.shape(given)}, which reaches across the whole image, {design.shape}"
        )
    # A single slice is taken to be like those above and below it.
    flat = tuple(axis for axis, length in enumerate(design.shape) if length == 1)
    psf = psf.sum(axis=flat, keepdims=True) / (np.abs(psf).max() or 1.0)
    totals = psf.sum(axis=design.axes, keepdims=True)
    if not np.all(totals > LEAST_SUM * np.abs(psf).sum(axis=design.axes, keepdims=True)):
        raise InputError(
            "psf must have a positive sum; if it was measured, check the background taken off it"
        )
    psf = np.pad(psf, [(0, 0 if axis == channels else 1 - size % 2) for axis, size in enumerate(psf.shape)])
    middle = np.array(psf.shape) // 2
    reach = np.abs(np.argwhere(psf) - middle).max(axis=0)
    return np.asarray(psf[tuple(map(slice, middle - reach, middle + reach + 1))] / totals)


class Spectra:
    """The blur's transfer function and the penalty's eigenvalues, shaped to broadcast against a transform.

    Attributes:
        colour: The noise's power at each frequency, over its mean. The misfit there is divided by it.
        damping: What h multiplies: the penalty's eigenvalues times that.
    """

    def __init__(
        self,
        transfer: Array,
        frequencies: Sequence[Array],
        axes: Sequence[int],
        order: int,
        colour: Array | None,
    ) -> None:
        self.transfer, self.power = transfer, np.abs(transfer) ** 2
        lines = (
            np.expand_dims(
                4 * np.sin(values / 2) ** 2, [other for other in range(transfer.ndim) if other != axis]
            )
            for axis, values in zip(axes, frequencies, strict=True)
        )
        self.roughness: Array = functools.reduce(np.add, lines) ** order
        self.colour = colour
        self.damping = self.roughness if colour is None else self.roughness * colour

    @classmethod
    def reflected(
        cls, psf: Array, shape: Sequence[int], axes: Sequence[int], order: int, lags: Array | None = None
    ) -> Self:
        """For `dctn`, which sees only the part of a filter that is even along each axis. `lags` are `noise_lags`."""
        frequencies = [np.pi * np.arange(shape[axis]) / shape[axis] for axis in axes]

        def transform(values: Array) -> Array:
            for axis in axes:
                # Cosine sums are the real part of the Fourier transform at twice the length.
                spectrum = fft.rfft(_wrapped(values, axis, 2 * shape[axis]), axis=axis).real
                values = spectrum.take(np.arange(shape[axis]), axis)
            return values

        return cls(transform(psf), frequencies, axes, order, None if lags is None else transform(lags))

    @classmethod
    def on_torus(
        cls,
        psf: Array,
        shape: Sequence[int],
        axes: Sequence[int],
        order: int,
        lags: Array | None = None,
        *,
        half: bool,
    ) -> Self:
        """For `rfftn` if `half`, else for `fftn`."""

        def transform(values: Array) -> Array:
            for axis in axes:
                values = _wrapped(values, axis, shape[axis])
            return np.asarray((fft.rfftn if half else fft.fftn)(values, axes=axes))

        transfer = transform(psf)
        frequencies = [2 * np.pi * np.arange(transfer.shape[axis]) / shape[axis] for axis in axes]
        return cls(transfer, frequencies, axes, order, None if lags is None else transform(lags).real)

    def gains(self, h: float) -> Array:
        return np.asarray(self.power / (self.power + h * self.damping))

    def precisions(self, h: float) -> Array:
        """Of the data, under the prior that the penalty stands for. With white noise they are 1 less the gains."""
        return np.asarray(self.roughness / (self.power / h + self.damping))

    def inverse(self, h: float) -> Array:
        return np.asarray(self.transfer.conj() / (self.power + h * self.damping))


def default_bounds(spectra: Spectra) -> tuple[float, float]:
    return LEAST_H, 1 / END_FREEDOM / float(spectra.roughness.ravel()[1:].min())


def _wrapped(psf: Array, axis: int, length: int) -> Array:
    """The psf on a circle along this axis, with its centre at index 0."""
    lines = np.moveaxis(psf, axis, 0)
    circle = np.zeros((length, *lines.shape[1:]))
    np.add.at(circle, (np.arange(len(lines)) - len(lines) // 2) % length, lines)
    return np.moveaxis(circle, 0, axis)
