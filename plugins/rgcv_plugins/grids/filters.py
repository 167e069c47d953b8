"""What the grid families share: a filter given by its gains."""

import copy
from typing import Self

import numpy as np

from rgcv_framework.contracts.arrays import Array, Bounds, H

from .basis import GridBasis


class GridFilter:
    """A spectral smoother on a grid, with one h or one for each axis."""

    linear = True
    thread_safe = True
    limit = "a constant"

    def __init__(self, basis: GridBasis, axis_bounds: list[tuple[float, float]]) -> None:
        self.basis = basis
        self.axis_bounds = axis_bounds
        self.bounds: Bounds = min(low for low, _ in axis_bounds), max(high for _, high in axis_bounds)
        self.group_sizes = basis.group_sizes

    def per_axis(self) -> Self:
        anisotropic = copy.copy(self)
        anisotropic.bounds = self.axis_bounds
        return anisotropic

    def axis_values(self, h: H) -> Array:
        return np.broadcast_to(h, len(self.basis.axes))

    def coefficient_gains(self, h: H) -> Array:
        """A new array of every coefficient's gain, without the channel axis's length."""
        raise NotImplementedError

    def analyze(self, v: Array) -> Array:
        return self.basis.analyze(v)

    def synthesize(self, coefficients: Array, h: H) -> Array:
        gains = self.coefficient_gains(h)
        reusable = gains if gains.shape == coefficients.shape else None
        return self.basis.synthesize(np.multiply(coefficients, gains, out=reusable))

    def pool(self, first: Array, second: Array) -> Array:
        return self.basis.pool(first, second)

    def apply(self, v: Array, h: H) -> Array:
        return self.synthesize(self.analyze(v), h)

    def diagonal(self, h: H) -> Array:
        return self.basis.diagonal(self.coefficient_gains(h))
