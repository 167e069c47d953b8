"""The form in which every denoiser sees an image: decorrelated float32 planes in units of the noise."""

import math
from collections.abc import Callable

import numpy as np
from scipy.fft import dct

from rgcv_framework import Design, InputError
from rgcv_framework.contracts.arrays import Array

#: Axes shorter than this go first, so that the vectorised inner loops run along a long one.
SHORT_AXIS = 32
#: No channel counts as quieter than this share of the overall noise level.
QUIETEST_CHANNEL = 1e-3
#: Noise below this share of the data's range would make squares overflow float32.
QUIETEST_NOISE = 1e-14
#: So would a strength above this, in units of the noise; it smooths no less than any greater one.
STRONGEST = 1e14
#: Samples along each axis from which the median is taken.
MEDIAN_SIDE = 64
#: The finite difference, in units of the noise: well above float32 rounding even in 16-bit pictures.
PERTURBATION = 0.03
#: Samples converted at a time, which keeps float64 temporaries small.
CHUNK = 1 << 18


def cosine_basis(length: int) -> Array:
    """The orthonormal DCT, one basis vector a row. Across RGB it gives luminance and two opponent colours."""
    basis: Array = dct(np.eye(length), axis=0, norm="ortho")
    return basis


def element_strides(shape: tuple[int, ...]) -> Array:
    return np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))])


class Planes:
    """Converts between the caller's arrays and planes shaped `(channels, *grid)`.

    Attributes:
        grid: The lengths of the smoothed axes.
        sigma: The root-mean-square noise.
        levels: The same for each channel.
        mixing: The matrix that turns scaled channels into planes.
    """

    def __init__(self, design: Design, family: str) -> None:
        if design.x is not None:
            raise InputError(f"the family {family!r} needs samples on a regular grid, so it takes no x")
        self.design = design
        self.axes = sorted(design.axes, key=lambda axis: min(design.shape[axis], SHORT_AXIS))
        self.grid = tuple(design.shape[axis] for axis in self.axes) or (1,)
        self.channels = 1 if design.channel_axis is None else design.shape[design.channel_axis]
        self.mixing = cosine_basis(self.channels) if design.joint_channels else np.eye(self.channels)
        self.column = (-1, *[1] * len(self.grid))
        variance = self.noise_variance()
        power = np.broadcast_to(
            variance.mean(axis=tuple(range(1, variance.ndim)), dtype=float), self.channels
        )
        self.sigma = math.sqrt(power.mean()) or design.noise.sigma
        self.levels = np.maximum(np.sqrt(power), QUIETEST_CHANNEL * self.sigma)

    def noise_variance(self) -> Array:
        """Each sample's variance, with the planes' axes. A missing sample counts as one of the usual weight."""
        design, variance = self.design, self.design.noise.variance()
        if design.weights is not None:
            observed = design.weights > 0
            given = design.weights[observed]
            even = given.min() == given.max()
            variance = variance / (given[0] if even else np.where(observed, design.weights, np.median(given)))
        return self.arrange(np.array(variance, ndmin=len(design.shape), copy=None))

    def arrange(self, v: Array) -> Array:
        """A view of v, which has the design's axes at any lengths, with the planes' axes."""
        channel_axis = self.design.channel_axis
        kept = self.axes if channel_axis is None else [channel_axis, *self.axes]
        view = np.moveaxis(v, kept, range(len(kept))).reshape([v.shape[axis] for axis in kept])
        view = view[None] if channel_axis is None else view
        return view if self.axes else view[:, None]

    def split(self, v: Array) -> tuple[Array, Callable[[Array], Array]]:
        """The planes of v, and the function that subtracts planes of noise from v.

        Only the noise passes through float32, so v keeps its precision.
        """
        source = self.arrange(v)
        # Centring on the median keeps float32's precision for the bulk of the data, whatever the outliers.
        steps = [slice(None, None, math.ceil(length / MEDIAN_SIDE)) for length in self.grid]
        centre = np.array([np.median(channel[*steps]) for channel in source], float).reshape(self.column)
        spans = np.array([float(channel.max()) - float(channel.min()) for channel in source])
        scale = np.maximum(self.levels, QUIETEST_NOISE * spans).reshape(self.column)
        planes = np.empty(source.shape, np.float32)
        for part in self._chunks():
            planes[part] = self.mix(self.mixing, (source[part] - centre) / scale)

        def subtract(noise: Array) -> Array:
            result = np.empty(self.design.shape)
            target, unmixing = self.arrange(result), scale.reshape(-1, 1) * np.linalg.inv(self.mixing)
            for part in self._chunks():
                np.subtract(source[part], self.mix(unmixing, noise[part]), out=target[part])
            return result

        return planes, subtract

    @staticmethod
    def mix(matrix: Array, planes: Array) -> Array:
        mixed: Array = np.tensordot(matrix, planes, 1)
        return mixed

    def _chunks(self) -> list[tuple[slice, slice]]:
        rows = max(1, CHUNK * self.grid[0] // self.design.size)
        return [np.s_[:, start : start + rows] for start in range(0, self.grid[0], rows)]
