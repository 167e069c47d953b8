"""Tikhonov smoothing of a complete grid, as a filter."""

import functools
import math
from typing import Self

import numpy as np

from rgcv_framework.contracts.arrays import CHUNK, Array, H, chunks

from .basis import GridBasis
from .filters import GridFilter

# The default bounds change no coefficient, or keep none but the mean, by more than this share.
END_GAIN = 1e-3
# With one h, groups whose Laplacian eigenvalues differ by less than this share are merged.
MERGE_STEP = 0.02
MERGE_FROM_GROUPS = 4096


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

    def synthesize(self, coefficients: Array, h: H) -> Array:
        """A few rows at a time, so that their gains never leave the cache."""
        parts = self.basis.along_axes(self._scaled(self.eigenvalues, h))
        if len(parts) == 1 or self.basis.axes[0] != 0:
            return super().synthesize(coefficients, h)
        across, filtered = functools.reduce(np.add, parts[1:]), np.empty(coefficients.shape)
        for rows in chunks(len(filtered), CHUNK // across.size + 1):
            np.divide(coefficients[rows], 1 + (parts[0][rows] + across) ** self.order, out=filtered[rows])
        return self.basis.synthesize(filtered)

    def _scaled(self, eigenvalues: list[Array], h: H) -> list[Array]:
        scales = self.axis_values(h) ** (1 / self.order)
        return [scale * values for scale, values in zip(scales, eigenvalues, strict=True)]
