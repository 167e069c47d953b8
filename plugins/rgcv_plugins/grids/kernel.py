"""Convolution with a separable kernel."""

import functools
import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import fft

from rgcv_framework import Design, InputError
from rgcv_framework.contracts.arrays import Array, H
from rgcv_framework.contracts.family import Smoother

from .basis import GridBasis
from .filters import GridFilter
from .kernels import KernelShape, kernel_shape

# From this h on, aliasing changes a sampled Gaussian's gains by less than rounding does.
ALIAS_FREE_H = 3.0


@dataclass(frozen=True)
class Kernel:
    """Kernel smoothing on a grid. h is in samples: the sd of a Gaussian, the full width of a compact kernel.

    Args:
        kernel: "gaussian", "biweight", "epanechnikov", "rectangle" or "fourth-order".
        boundary: "reflect" or "periodic".
        per_axis: Choose one h for each axis.
    """

    name: ClassVar[str] = "kernel"
    kernel: str = "gaussian"
    boundary: str = "reflect"
    per_axis: bool = False

    def bind(self, design: Design) -> Smoother:
        shape = kernel_shape(self.kernel)
        convolution = (KernelFilter if shape.continuous else BoxFilter)(
            GridBasis(design, self.boundary), shape
        )
        if self.per_axis:
            convolution = convolution.per_axis()
        if design.weights is None or (
            design.mask is not None and np.array_equal(design.weights, design.mask)
        ):
            return convolution
        if not shape.positive:
            raise InputError(f"the {self.kernel} kernel has negative lobes, so it cannot take weights")
        return WeightedMean(convolution, design.weights)


class KernelFilter(GridFilter):
    def __init__(self, basis: GridBasis, shape: KernelShape) -> None:
        # At the lower bound a sample's neighbours have next to no weight.
        low = 0.25 if shape.transform else 2.02 if shape.continuous else 1.0
        super().__init__(basis, [(low, 1.5 * n / shape.spread) for n in basis.lengths])
        self.shape = shape
        self.smooth_in_h = shape.continuous

    def reach(self, h: H) -> int:
        return math.ceil(min(self.shape.radius, 4.0) * float(np.max(h)))

    def gains(self, h: H) -> Array:
        return np.asarray(
            functools.reduce(np.multiply.outer, self.basis.band_means(self._axis_gains(h))).ravel()
        )

    def coefficient_gains(self, h: H) -> Array:
        return functools.reduce(np.multiply, self.basis.along_axes(self._axis_gains(h)))

    def _axis_gains(self, h: H) -> list[Array]:
        return [self._gains_along(index, width) for index, width in enumerate(self.axis_values(h))]

    def _gains_along(self, index: int, h: float) -> Array:
        period = self.basis.periods[index]
        # A kernel that wraps round this often is flat already.
        h = min(h, 64.0 * period)
        if self.shape.transform and h >= ALIAS_FREE_H:
            return self.shape.transform(h * self.basis.frequencies[index])
        radius = math.floor(self.shape.radius * h)
        offsets = np.arange(-radius, radius + 1)
        spectrum = fft.rfft(np.bincount(offsets % period, self.shape.weights(offsets / h), period)).real
        return np.asarray(spectrum[self.basis.cycles[index]] / spectrum[0])


class BoxFilter(KernelFilter):
    def steps(self, low: float, high: float) -> Array:
        return np.arange(2 * math.floor(low / 2), high + 1e-9, 2.0)


class WeightedMean:
    """A local weighted mean. The engine fills the gaps, and what it fills in gets the least weight."""

    linear = True
    thread_safe = True
    limit = GridFilter.limit

    def __init__(self, convolution: KernelFilter, weights: Array) -> None:
        self.convolution = convolution
        self.weights = np.maximum(weights, weights[weights > 0].min())
        self.weight_coefficients = convolution.analyze(self.weights)
        self.bounds, self.smooth_in_h = convolution.bounds, convolution.smooth_in_h

    def apply(self, v: Array, h: H) -> Array:
        return np.asarray(self.convolution.apply(self.weights * v, h) / self._local_weight(h))

    def _local_weight(self, h: H) -> Array:
        return self.convolution.synthesize(self.weight_coefficients, h)
