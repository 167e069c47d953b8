"""The inner product under which an additive model is fitted."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from rgcv_framework import Design
from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.terms import Whitening

from ..curves.samples import precisions
from ..solvers.rows import Rows

#: With more pairs of functions than this, sums by cell take more memory than a sparse product.
MOST_CELLS = 250_000


class Placed(NamedTuple):
    """Functions at the data's rows: their whitened matrix, and the same as `Rows` if it has that form."""

    matrix: Any
    rows: Rows | None


class Metric:
    """Vectors are whitened already, if there is a whitening.

    Attributes:
        weights: None if all are 1.
        one: The constant, whitened, and `total_weight` its squared length.
    """

    def __init__(self, design: Design, whitening: Whitening | None = None) -> None:
        self.design, self.whitening, self.weights = design, whitening, precisions(design)
        self.full_weights = np.ones(design.size) if self.weights is None else self.weights
        self.one = np.ones(design.size) if whitening is None else whitening.matrix @ np.ones(design.size)
        self.weighted_one = self.full_weights * self.one
        self.total_weight = float(self.weighted_one @ self.one)

    def mean(self, rows: Array) -> Array:
        """The weighted mean of a vector, or of each row."""
        return np.asarray(rows @ self.weighted_one / self.total_weight)

    def placed(self, matrix: Any, rows: Rows | None) -> Placed:
        return (
            Placed(matrix, rows) if self.whitening is None else Placed(self.whitening.matrix @ matrix, None)
        )

    def products(self, first: Placed, second: Placed) -> Array:
        if (
            first.rows
            and second.rows
            and (first is second or first.rows.size * second.rows.size <= MOST_CELLS)
        ):
            return first.rows.products(second.rows, self.weights)
        weighted = second.matrix if self.weights is None else sparse.diags_array(self.weights) @ second.matrix
        products = first.matrix.T @ weighted
        return np.asarray(products.toarray() if sparse.issparse(products) else products)
