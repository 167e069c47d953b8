"""A point-spread function, and what it and the penalty do to each frequency."""

import functools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import fft

from rgcv_framework import Design, InputError
from rgcv_framework.contracts.arrays import Array

from ..solvers.ridge import END_FREEDOM

#: The lower default bound of h, which suits noise of about 1e-6 of the picture's contrast.
LEAST_H = 1e-10
#: A point-spread function whose sum is less than this share of its absolute sum loses the scene's brightness.
LEAST_SUM = 1e-3


def centred(given: Any, design: Design) -> Array:
    """The psf with y's axes, each of odd length with the centre in the middle, and with a sum of 1."""
    if given is None or design.x is not None or not design.axes:
        raise InputError("the family 'blur' needs a psf and data on a grid; see rgcv.deconvolve")
    psf, channels = np.asarray(given, dtype=float), design.channel_axis
    if channels is not None and psf.ndim == len(design.shape) - 1:
        psf = np.expand_dims(psf, channels)
    if psf.ndim != len(design.shape) or (channels is not None and psf.shape[channels] != 1):
        raise InputError(
            f"psf has shape {np.shape(given)}, but needs one axis for each of the image's, {design.shape}, "
            "other than that of the channels"
        )
    if not (psf.size and np.isfinite(psf).all()):
        raise InputError("psf must be finite, and not empty")
    if any(size > 2 * length - 1 for size, length in zip(psf.shape, design.shape, strict=True)):
        raise InputError(
            f"psf has shape {np.shape(given)}, which reaches across the whole image, {design.shape}"
        )
    psf = psf / (np.abs(psf).max() or 1.0)
    if not psf.sum() > LEAST_SUM * np.abs(psf).sum():
        raise InputError(
            "psf must have a positive sum; if it was measured, check the background taken off it"
        )
    psf = np.pad(psf, [(0, 1 - size % 2) for size in psf.shape])
    middle = np.array(psf.shape) // 2
    reach = np.abs(np.argwhere(psf) - middle).max(axis=0)
    return np.asarray(psf[tuple(map(slice, middle - reach, middle + reach + 1))] / psf.sum())


class Spectra:
    """The blur's transfer function and the penalty's eigenvalues, shaped to broadcast against a transform."""

    def __init__(
        self, transfer: Array, frequencies: Sequence[Array], axes: Sequence[int], order: int
    ) -> None:
        self.transfer, self.power = transfer, np.abs(transfer) ** 2
        lines = (
            np.expand_dims(
                4 * np.sin(values / 2) ** 2, [other for other in range(transfer.ndim) if other != axis]
            )
            for axis, values in zip(axes, frequencies, strict=True)
        )
        self.roughness: Array = functools.reduce(np.add, lines) ** order

    @classmethod
    def reflected(cls, psf: Array, shape: Sequence[int], axes: Sequence[int], order: int) -> Self:
        frequencies = [np.pi * np.arange(shape[axis]) / shape[axis] for axis in axes]
        for axis, values in zip(axes, frequencies, strict=True):
            # The cosine sums of a symmetric filter are its Fourier transform at twice the length.
            spectrum = fft.rfft(_wrapped(psf, axis, 2 * len(values)), axis=axis).real
            psf = spectrum.take(np.arange(len(values)), axis)
        return cls(psf, frequencies, axes, order)

    @classmethod
    def on_torus(
        cls, psf: Array, shape: Sequence[int], axes: Sequence[int], order: int, *, half: bool
    ) -> Self:
        """For `rfftn` if `half`, else for `fftn`."""
        for axis in axes:
            psf = _wrapped(psf, axis, shape[axis])
        transfer = (fft.rfftn if half else fft.fftn)(psf, axes=axes)
        frequencies = [2 * np.pi * np.arange(transfer.shape[axis]) / shape[axis] for axis in axes]
        return cls(transfer, frequencies, axes, order)

    def gains(self, h: float) -> Array:
        return np.asarray(self.power / (self.power + h * self.roughness))

    def inverse(self, h: float) -> Array:
        return np.asarray(self.transfer.conj() / (self.power + h * self.roughness))


def default_bounds(spectra: Spectra) -> tuple[float, float]:
    return LEAST_H, 1 / END_FREEDOM / float(spectra.roughness.ravel()[1:].min())


def _wrapped(psf: Array, axis: int, length: int) -> Array:
    """The psf on a circle along this axis, with its centre at index 0."""
    lines = np.moveaxis(psf, axis, 0)
    circle = np.zeros((length, *lines.shape[1:]))
    np.add.at(circle, (np.arange(len(lines)) - len(lines) // 2) % length, lines)
    return np.moveaxis(circle, 0, axis)
