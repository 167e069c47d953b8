"""Design matrices whose rows each hold one short run of values."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from rgcv_framework.contracts.arrays import Array, chunks


class Rows(NamedTuple):
    """A matrix of `size` columns, whose row i holds `local[i]` from column `first[i]` on."""

    first: Array
    local: Array
    size: int

    @property
    def width(self) -> int:
        return int(self.local.shape[1])

    @property
    def starts(self) -> int:
        """How many values `first` can take."""
        return self.size - self.width + 1

    def columns(self) -> Array:
        columns = np.empty(self.local.shape, dtype=np.int32)
        for part in chunks(len(columns)):
            for offset in range(self.width):
                np.add(self.first[part], offset, out=columns[part, offset])
        return columns

    def matrix(self) -> sparse.csr_array:
        return scattered(self.columns(), self.local, self.size)

    def products(self, other: "Rows", weights: Array | None) -> Array:
        """This matrix, transposed, times the weights and the other; several times faster than a sparse product."""
        weighted = other.local if weights is None else other.local * weights[:, None]
        products = np.zeros((self.size, other.size))
        if other is self:
            sums = self._by_cell(self.first, self.starts, weighted)
            starts = np.arange(self.starts)
            for row, column in np.ndindex(self.width, self.width):
                products[starts + row, starts + column] += sums[:, row, column]
            return products
        sums = self._by_cell(self.first * other.starts + other.first, self.starts * other.starts, weighted)
        sums = sums.reshape(self.starts, other.starts, self.width, other.width)
        for row, column in np.ndindex(self.width, other.width):
            products[row : row + self.starts, column : column + other.starts] += sums[..., row, column]
        return products

    def _by_cell(self, cells: Array, count: int, values: Array) -> Array:
        """For each cell, the sum over its rows of the outer products of `local` and these values."""
        apart = Rows(cells * self.width, self.local, count * self.width).matrix()
        return np.reshape(apart.T @ values, (count, self.width, -1))


def scattered(columns: Array, values: Array, size: int) -> sparse.csr_array:
    """The matrix whose row i holds `values[i]` in `columns[i]`."""
    ends = np.arange(0, values.size + 1, values.shape[1], dtype=np.int32)
    return sparse.csr_array((values.ravel(), columns.ravel(), ends), shape=(len(values), size))


def as_matrix(values: Any) -> Any:
    return values.matrix() if isinstance(values, Rows) else values
