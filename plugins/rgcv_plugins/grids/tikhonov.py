"""Tikhonov (Whittaker) smoothing on a grid."""

import functools
import math
from dataclasses import dataclass
from numbers import Integral
from typing import ClassVar, Self

import numpy as np

from rgcv_framework import Design, InputError
from rgcv_framework.contracts.arrays import Array, H
from rgcv_framework.contracts.family import Smoother

from .basis import GridBasis
from .filters import GridFilter

# The default bounds change no coefficient, or keep none but the mean, by more than this share.
END_GAIN = 1e-3
# With one h, groups whose Laplacian eigenvalues differ by less than this share are merged.
MERGE_STEP = 0.02
MERGE_FROM_GROUPS = 4096


@dataclass(frozen=True)
class Tikhonov:
    """`(I + h L^order)^-1` on a grid, where L is the negative Laplacian.

    With gaps or weights it is `(W + h L^order)^-1 W`, which fills the gaps.

    Args:
        order: 1 penalises slope, 2 curvature.
        boundary: "reflect" or "periodic".
        per_axis: Choose one h for each axis; the penalty is then `(sum h_j^(1/order) L_j)^order`.
    """

    name: ClassVar[str] = "tikhonov"
    order: int = 2
    boundary: str = "reflect"
    per_axis: bool = False

    def bind(self, design: Design) -> Smoother:
        if not (isinstance(self.order, Integral) and 1 <= self.order <= 6):
            raise InputError(f"order must be a whole number from 1 to 6, not {self.order!r}")
        complete = TikhonovFilter(GridBasis(design, self.boundary), self.order)
        if design.weights is None:
            return complete.per_axis() if self.per_axis else complete
        from .gaps import with_weights

        return with_weights(complete, design, design.weights, self.per_axis)


class TikhonovFilter(GridFilter):
    def __init__(self, basis: GridBasis, order: int) -> None:
        self.order = order
        self.eigenvalues = [4 * np.sin(frequencies / 2) ** 2 for frequencies in basis.frequencies]
        low = END_GAIN / sum(values[-1] for values in self.eigenvalues) ** order
        super().__init__(basis, [(low, 1 / END_GAIN / values[1] ** order) for values in self.eigenvalues])
        self.band_eigenvalues = basis.band_means(self.eigenvalues)
        self.merged: Array | None = None
        if len(basis.axes) > 1 and basis.group_sizes.size > MERGE_FROM_GROUPS:
            self._merge_groups()

    def _merge_groups(self) -> None:
        values, sizes = functools.reduce(np.add.outer, self.band_eigenvalues).ravel(), self.group_sizes
        rungs = np.zeros(values.size, dtype=int)
        rungs[1:] = 1 + np.log(values[1:] / values[1:].min()) / MERGE_STEP
        self.merged = (np.cumsum(np.bincount(rungs) > 0) - 1)[rungs]
        self.group_sizes = np.bincount(self.merged, sizes)
        self.merged_penalties = (np.bincount(self.merged, sizes * values) / self.group_sizes) ** self.order

    def per_axis(self) -> Self:
        anisotropic = super().per_axis()
        anisotropic.merged, anisotropic.group_sizes = None, self.basis.group_sizes
        return anisotropic

    def reach(self, h: H) -> int:
        return math.ceil(10 * math.pow(np.max(h), 0.5 / self.order))

    def pool(self, first: Array, second: Array) -> Array:
        pooled = self.basis.pool(first, second)
        return pooled if self.merged is None else np.bincount(self.merged, pooled)

    def gains(self, h: H) -> Array:
        if self.merged is not None:
            return np.asarray(1 / (1 + h * self.merged_penalties))
        laplacian = functools.reduce(np.add.outer, self._scaled(self.band_eigenvalues, h)).ravel()
        return np.asarray(1 / (1 + laplacian**self.order))

    def penalties(self, h: H) -> Array:
        """A new array of the eigenvalues of h L^order."""
        penalties: Array = functools.reduce(np.add, self.basis.along_axes(self._scaled(self.eigenvalues, h)))
        penalties **= self.order
        return penalties

    def coefficient_gains(self, h: H) -> Array:
        gains = self.penalties(h)
        gains += 1
        return np.divide(1, gains, out=gains)

    def _scaled(self, eigenvalues: list[Array], h: H) -> list[Array]:
        scales = self.axis_values(h) ** (1 / self.order)
        return [scale * values for scale, values in zip(scales, eigenvalues, strict=True)]
