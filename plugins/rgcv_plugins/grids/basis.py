"""The cosine and Fourier bases of a grid, and their grouping by frequency."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy import fft

from rgcv_framework import InputError, Layout
from rgcv_framework.contracts.arrays import Array, chunks

from ..threads import in_threads

BOUNDARIES = ("reflect", "periodic")
# Bands per axis, by dimension: enough to keep the error in h far below its standard error.
BANDS = {1: 4096, 2: 192, 3: 48, 4: 18}
# Below this many samples, starting threads costs more than it saves.
THREADED_SIZE = 2**16
# Where a row holds a multiple of `ALIASING` values, all of a column falls in a few sets of the processor's cache.
# From this size on, columns are then transformed in narrow copies.
ALIASING, STRIPPED_SIZE, STRIP_VALUES = 256, 2**20, 2**16


class GridBasis:
    """An orthonormal real basis that diagonalises every symmetric filter on the grid.

    Along each axis, coefficients come in order of frequency, so a band of frequencies is a slice.
    """

    def __init__(self, layout: Layout, boundary: str = "reflect") -> None:
        if boundary not in BOUNDARIES:
            raise InputError(f"unknown boundary {boundary!r}; choose from {', '.join(BOUNDARIES)}")
        if layout.x is not None and not _evenly_spaced(layout.x):
            raise InputError(
                "this family needs a grid, but x is not sorted and evenly spaced; use 'local' or 'spline'"
            )
        if not layout.axes:
            raise InputError(f"data of shape {layout.shape} have no axis to smooth along")
        self.shape, self.axes, self.periodic = layout.shape, layout.axes, boundary == "periodic"
        self.lengths = [self.shape[axis] for axis in self.axes]
        self.threads = layout.threads if layout.size >= THREADED_SIZE else 1
        #: For each axis: the period of the extended signal, and each coefficient's cycles in that period.
        self.periods = [n if self.periodic else 2 * n for n in self.lengths]
        self.cycles = [(np.arange(n) + 1) // 2 if self.periodic else np.arange(n) for n in self.lengths]
        self.frequencies = [
            2 * np.pi * k / period for k, period in zip(self.cycles, self.periods, strict=True)
        ]
        self.band_starts = [_band_starts(n, BANDS.get(len(self.axes), 8)) for n in self.lengths]
        self.band_widths = [np.diff(s, append=n) for s, n in zip(self.band_starts, self.lengths, strict=True)]
        channels = layout.size // math.prod(self.lengths)
        #: The number of coefficients in each group: one band on every axis, with all channels.
        self.group_sizes: Array = channels * functools.reduce(np.multiply.outer, self.band_widths).ravel()

    def analyze(self, v: Array) -> Array:
        if self.periodic:
            return functools.reduce(self._fourier, self.axes, v)
        return self._cosines(fft.dctn, v, overwrite=False)

    def synthesize(self, coefficients: Array) -> Array:
        """The inverse of `analyze`. It may overwrite its argument."""
        if self.periodic:
            return functools.reduce(self._inverse_fourier, self.axes, coefficients)
        return self._cosines(fft.idctn, coefficients, overwrite=True)

    def _cosines(self, transform: Callable[..., Array], v: Array, *, overwrite: bool) -> Array:
        in_strips = (
            self.axes[0] == 0 and len(self.axes) > 1 and v.size >= STRIPPED_SIZE and not v[0].size % ALIASING
        )
        v = transform(
            v, axes=self.axes[in_strips:], norm="ortho", workers=self.threads, overwrite_x=overwrite
        )
        if not in_strips:
            return v
        columns = v.reshape(len(v), -1)

        def along_first(part: slice) -> None:
            columns[:, part] = transform(columns[:, part].copy(), axes=[0], norm="ortho", overwrite_x=True)

        # An odd number of cache lines, so that the copies do not suffer likewise.
        width = 8 * (max(STRIP_VALUES // len(v) // 8, 2) | 1)
        in_threads(along_first, chunks(columns.shape[1], width), self.threads)
        return columns.reshape(v.shape)

    def along_axes(self, vectors: Sequence[Array]) -> list[Array]:
        """One vector for each axis, shaped to broadcast against the coefficients."""
        dimensions = range(len(self.shape))
        return [
            vector.reshape([-1 if i == axis else 1 for i in dimensions])
            for axis, vector in zip(self.axes, vectors, strict=True)
        ]

    def band_means(self, vectors: Sequence[Array]) -> list[Array]:
        """The mean over each band of one vector for each axis."""
        bands = zip(vectors, self.band_starts, self.band_widths, strict=True)
        return [np.add.reduceat(vector, starts) / widths for vector, starts, widths in bands]

    def pool(self, first: Array, second: Array) -> Array:
        """The sum of `first * second` over each group."""
        lead, starts = self.axes[0], self.band_starts[0]
        if first.size < THREADED_SIZE or len(self.axes) == 1:
            pooled = np.add.reduceat(first * second, starts, axis=lead)
        else:
            # Band by band, to spare a temporary the size of the image.
            bands = zip(
                *(np.split(np.moveaxis(c, lead, 0), starts[1:]) for c in (first, second)), strict=True
            )
            pooled = np.stack([np.einsum("i...,i...->...", a, b) for a, b in bands], axis=lead)
        for axis, axis_starts in zip(self.axes[1:], self.band_starts[1:], strict=True):
            pooled = np.add.reduceat(pooled, axis_starts, axis=axis)
        others = tuple(i for i in range(pooled.ndim) if i not in self.axes)
        return np.asarray(pooled.sum(axis=others).ravel())

    def diagonal(self, gains: Array) -> Array:
        """The diagonal of the filter that has these gains, which must be full along every smoothed axis."""
        for axis, n in zip(self.axes, self.lengths, strict=True):
            lines = np.moveaxis(gains, axis, -1)
            total = lines.sum(axis=-1, keepdims=True)
            if not self.periodic:
                # A squared cosine is a constant plus a cosine of twice the frequency.
                shifted = lines * np.exp(-1j * np.pi * np.arange(n) / n)
                total = total - lines[..., :1] + fft.fft(shifted, workers=self.threads).real
            gains = np.moveaxis(total / n, -1, axis)
        return np.broadcast_to(gains, self.shape)

    def _fourier(self, v: Array, axis: int) -> Array:
        n = v.shape[axis]
        spectrum = fft.rfft(np.moveaxis(v, axis, -1), norm="ortho", workers=self.threads)
        parts = np.ascontiguousarray(spectrum).view(float)
        parts[..., 1] = parts[..., 0]
        return np.asarray(np.moveaxis(parts[..., 1 : n + 1] * _pair_scales(n), -1, axis))

    def _inverse_fourier(self, coefficients: Array, axis: int) -> Array:
        n = coefficients.shape[axis]
        lines = np.moveaxis(coefficients, axis, -1)
        parts = np.zeros((*lines.shape[:-1], 2 * (n // 2 + 1)))
        parts[..., 1 : n + 1] = lines / _pair_scales(n)
        parts[..., 0], parts[..., 1] = parts[..., 1], 0.0
        restored = fft.irfft(parts.view(complex), n, norm="ortho", workers=self.threads)
        return np.asarray(np.moveaxis(restored, -1, axis))


def _pair_scales(n: int) -> Array:
    """sqrt 2 for the sines and cosines that stand for two complex coefficients."""
    scales = np.full(n, np.sqrt(2))
    scales[[0, -1] if n % 2 == 0 else [0]] = 1.0
    return scales


def _band_starts(n: int, bands: int) -> Array:
    """Single coefficients at low frequencies, then bands that widen as the root of the frequency."""
    if n <= bands:
        return np.arange(n)
    ranks = np.arange(bands)
    return np.unique(np.maximum(ranks, np.round(n * (ranks / bands) ** 2).astype(int)))


def _evenly_spaced(x: Array) -> bool:
    steps = np.diff(x, axis=0)
    return x.ndim == 1 and bool(steps[0] != 0 and np.allclose(steps, steps.mean(), rtol=1e-3, atol=0))
