"""A blur and its adjoint in single precision, for the families that iterate."""

import numpy as np
from scipy import fft, ndimage

from rgcv_framework import Design
from rgcv_framework.contracts.arrays import Array

from .spectra import Spectra

SMALL_MARGIN = 16


def bridged(v: Array, design: Design) -> Array:
    """With each gap at its neighbours' mean, or far from any at the channel's, for rough looks at the data."""
    if design.weights is None:
        return v
    seen, axes = (design.weights > 0).astype(float), design.axes
    mean = np.sum(v * seen, axes, keepdims=True) / np.maximum(seen.sum(axes, keepdims=True), 1.0)
    total, mass = (ndimage.gaussian_filter(each, 1.0, axes=axes) for each in ((v - mean) * seen, seen))
    return np.where(seen > 0, v, mean + total / np.maximum(mass, 1e-6))


def _margin(length: int, psf_length: int) -> int:
    """Opposite edges share the outskirts of a long psf. Half its length keeps the frame's own light apart."""
    return max(psf_length // 2, min(psf_length - 1, max(length // 8, SMALL_MARGIN)))


class Convolution:
    """From a scene of `shape` to the `frame` at its origin. An open scene goes on as far as the psf reaches."""

    def __init__(self, psf: Array, design: Design, boundary: str) -> None:
        self.axes, self.threads, self.reflects = design.axes, design.threads, boundary == "reflect"
        self.frame = tuple(map(slice, design.shape))
        self.shape = tuple(
            fft.next_fast_len(length + _margin(length, reach), real=True)
            if boundary == "open" and axis in self.axes and reach > 1
            else length
            for axis, (length, reach) in enumerate(zip(design.shape, psf.shape, strict=True))
        )
        if self.reflects:
            self.transfer = Spectra.reflected(psf, self.shape, self.axes, 1).transfer.astype(np.float32)
        else:
            spectra = Spectra.on_torus(psf, self.shape, self.axes, 1, half=True)
            self.transfer = spectra.transfer.astype(np.complex64)

    def filtered(self, values: Array, gains: Array) -> Array:
        """Over the whole scene; values on the frame alone are padded with zeros."""
        lengths = [self.shape[axis] for axis in self.axes]
        if self.reflects:
            spectrum = fft.dctn(values, axes=self.axes, workers=self.threads)
            spectrum *= gains
            return np.asarray(fft.idctn(spectrum, axes=self.axes, workers=self.threads, overwrite_x=True))
        spectrum = fft.rfftn(values, lengths, self.axes, workers=self.threads)
        spectrum *= gains
        return np.asarray(fft.irfftn(spectrum, lengths, self.axes, workers=self.threads, overwrite_x=True))

    def forward(self, scene: Array) -> Array:
        return self.filtered(scene, self.transfer)[self.frame]

    def adjoint(self, values: Array) -> Array:
        return self.filtered(values, self.transfer.conj())
