"""Drawing correlated noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft

from rgcv_framework.contracts.arrays import Array


@dataclass(frozen=True, eq=False)
class Texture:
    """Independent fields, each white noise through a filter, mixed into channels.

    Attributes:
        kernels: One filter of norm 1 for each field, with y's axes but the channel axis.
        mixing: (channels, fields), with rows of norm 1.
        channel_axis: As in `Layout`.
        ranks: For a curve, each row's place in the order of x.
    """

    kernels: list[Array]
    mixing: Array
    channel_axis: int | None
    ranks: Array | None = None

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        spatial = tuple(length for axis, length in enumerate(shape) if axis != self.channel_axis)
        fields = np.stack([_filtered(kernel, spatial, rng) for kernel in self.kernels])
        if self.channel_axis is None:
            field: Array = fields[0].astype(float)
            return field[self.ranks] if self.ranks is not None and shape == self.ranks.shape else field
        return np.ascontiguousarray(np.moveaxis(np.tensordot(self.mixing, fields, 1), 0, self.channel_axis))

    def parameters(self) -> dict[str, Any]:
        between = {"channel_correlation": self.channel_correlation().tolist()} if len(self.mixing) > 1 else {}
        return {"neighbour_correlation": self.neighbour_correlations(), **between}

    def neighbour_correlations(self) -> list[float]:
        """Along each axis of the kernels, averaged over the channels."""
        shares = np.square(self.mixing).mean(axis=0)
        return [
            float(shares @ [_lag_one(np.moveaxis(kernel, axis, 0)) for kernel in self.kernels])
            for axis in range(self.kernels[0].ndim)
        ]

    def channel_correlation(self) -> Array:
        correlation: Array = self.mixing @ self.mixing.T
        return correlation


def _lag_one(kernel: Array) -> float:
    return float(np.sum(kernel[1:] * kernel[:-1]))


def _filtered(kernel: Array, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    axes = [axis for axis, length in enumerate(kernel.shape) if length > 1]
    if not axes:
        return rng.standard_normal(shape, dtype=np.float32)
    # The margin keeps opposite edges apart in the circular convolution.
    padded = [
        fft.next_fast_len(max(length + taps // 2, taps), real=True) if taps > 1 else length
        for length, taps in zip(shape, kernel.shape, strict=True)
    ]
    sizes = [padded[axis] for axis in axes]
    transform = fft.rfftn(rng.standard_normal(padded, dtype=np.float32), axes=axes)
    transform *= fft.rfftn(kernel.astype(np.float32), sizes, axes)
    field: Array = fft.irfftn(transform, sizes, axes, overwrite_x=True)
    return field[tuple(slice(length) for length in shape)]


def kernel_from_covariance(covariance: Array) -> tuple[Array, float]:
    """The filter for a covariance centred on lag 0, and the share of its spectrum that was negative."""
    margins = [(length // 2 + 4) * (length > 1) for length in covariance.shape]
    spectrum = fft.fftn(fft.ifftshift(np.pad(covariance, [(margin, margin) for margin in margins]))).real
    kernel = fft.fftshift(fft.ifftn(np.sqrt(np.maximum(spectrum, 0.0))).real)
    return kernel / np.linalg.norm(kernel), float(-spectrum[spectrum < 0].sum() / spectrum.sum())
