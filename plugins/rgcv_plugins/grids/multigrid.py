"""A multigrid preconditioner for `W + (sum_j c_j L_j)^order`, whatever the size of the holes in W.

Arrays have channels along their first axis and the grid along the others.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import interpolate, sparse
from scipy.sparse import linalg

from rgcv_framework.contracts.arrays import Array

from ..solvers.iterative import factorised

#: A sparse factorisation has digits to spare up to this condition number.
FACTORABLE_CONDITION = 1e12
#: The most samples at which it costs less than coarser grids would, for a line and for other grids.
COARSEST_LINE, COARSEST = 2**14, 2**9
#: An axis is coarsened only if its scale is at least this share of the largest, since relaxation smooths along those.
STRONG_AXIS = 0.4


class Grid:
    """One grid's weights, with the coarser grids that have been asked of it."""

    def __init__(self, weights: Array, order: int, periodic: bool) -> None:
        self.weights, self.order, self.periodic = weights, order, periodic
        self.lengths = np.array(weights.shape[1:])
        self.least, self.greatest = float(weights.min()), float(weights.max())
        self._coarser: dict[tuple[int, ...], Transfer] = {}

    def transfer(self, axes: tuple[int, ...]) -> "Transfer":
        if axes not in self._coarser:
            self._coarser[axes] = Transfer(self, axes)
        return self._coarser[axes]

    @functools.cached_property
    def laplacians(self) -> list[Any]:
        """A sparse matrix for each axis."""
        shape = self.weights.shape
        return [
            sparse.kron(
                sparse.kron(sparse.eye_array(math.prod(shape[:axis])), _line(shape[axis], self.periodic)),
                sparse.eye_array(math.prod(shape[axis + 1 :])),
                format="csr",
            )
            for axis in range(1, len(shape))
        ]

    @functools.cached_property
    def neighbours(self) -> Array:
        rows = np.arange(self.weights[..., 0].size).reshape(self.weights.shape[:-1])
        table = np.empty((rows.size, rows.ndim - 1, 2), dtype=np.intp)
        for axis in range(1, rows.ndim):
            for side, step in enumerate((-1, 1)):
                beside = np.arange(rows.shape[axis]) + step
                table[:, axis - 1, side] = rows.take(
                    beside, axis, mode="wrap" if self.periodic else "clip"
                ).ravel()
        return table


class Transfer:
    """B-spline interpolation from a grid that is half as fine along some axes."""

    def __init__(self, fine: Grid, axes: tuple[int, ...]) -> None:
        self.matrices = {
            axis + 1: _splines(fine.lengths[axis], max(fine.order, 2), fine.periodic) for axis in axes
        }
        self.ratios = np.ones(len(fine.lengths))
        self.ratios[list(axes)] = [matrix.shape[0] / matrix.shape[1] for matrix in self.matrices.values()]
        self.adjoints = {
            axis: (matrix.T / self.ratios[axis - 1]).tocsr() for axis, matrix in self.matrices.items()
        }
        self.coarse = Grid(self.restrict(fine.weights), fine.order, fine.periodic)

    def restrict(self, values: Array) -> Array:
        for axis, matrix in self.adjoints.items():
            values = _along(matrix, values, axis)
        return np.ascontiguousarray(values)

    def prolong(self, values: Array) -> Array:
        for axis, matrix in reversed(self.matrices.items()):
            values = _along(matrix, values, axis)
        return values


def _along(matrix: Any, values: Array, axis: int) -> Array:
    lines = np.moveaxis(values, axis, 0)
    products: Array = matrix @ lines.reshape(len(lines), -1)
    return np.moveaxis(products.reshape(-1, *lines.shape[1:]), 0, axis)


def _splines(length: int, degree: int, periodic: bool) -> Any:
    """The values at the fine cells' centres of B-splines centred on the coarse cells, folded at the ends."""
    count = (length + 1) // 2
    knots = np.arange(-2 * degree, count + 2 * degree + 1) + 0.5 - (degree + 1) / 2
    matrix = interpolate.BSpline.design_matrix(
        (np.arange(length) + 0.5) * count / length, knots, degree
    ).tocoo()
    cells = (matrix.col - 2 * degree) % (count if periodic else 2 * count)
    folded = np.minimum(cells, 2 * count - 1 - cells)
    return sparse.csr_array((matrix.data, (matrix.row, folded)), shape=(length, count))


class Level:
    """The system on one grid at one h, and through `below` on every coarser grid."""

    def __init__(self, grid: Grid, scales: Array) -> None:
        self.grid, self.scales = grid, np.where(grid.lengths > 1, scales, 0.0)
        #: The penalty's largest eigenvalue, and that of a bump which this grid can only just hold.
        self.stiffest = (4 * self.scales.sum()) ** grid.order
        self.bump = self.scales.sum() ** grid.order

    @functools.cached_property
    def below(self) -> tuple[Transfer, "Level"] | None:
        if not self.scales.any():
            return None
        transfer = self.grid.transfer(
            tuple(np.flatnonzero(self.scales >= STRONG_AXIS * self.scales.max()).tolist())
        )
        return transfer, Level(transfer.coarse, self.scales / transfer.ratios**2)

    @functools.cached_property
    def contrast(self) -> float:
        """Roughly the condition number that is left if the weights are taken to be uniform."""
        own = (self.grid.greatest + self.bump) / (self.grid.least + self.bump)
        return float(own if self.below is None else max(own, self.below[1].contrast))

    @functools.cached_property
    def softest(self) -> float:
        """Roughly the least eigenvalue."""
        own = self.grid.least + self.bump
        return float(own if self.below is None else min(own, self.below[1].softest))

    @property
    def factorable(self) -> bool:
        return bool(self.stiffest < FACTORABLE_CONDITION * self.softest)

    @functools.cached_property
    def matrix(self) -> Any:
        laplacian = sum(scale * term for scale, term in zip(self.scales, self.grid.laplacians, strict=True))
        return linalg.matrix_power(laplacian, self.grid.order) + sparse.diags_array(self.grid.weights.ravel())

    @functools.cached_property
    def inverse(self) -> Callable[[Array], Array]:
        return factorised(self.matrix)

    @functools.cached_property
    def _buffers(self) -> Array:
        return np.empty((2, len(self.grid.neighbours), self.grid.lengths[-1]))

    def _penalised(self, x: Array) -> Array:
        """The penalty's product with x, in a buffer that the next call reuses."""
        from .stencil import laplacian

        rows = x.reshape(self._buffers.shape[1:])
        for power in range(self.grid.order):
            laplacian(rows, self.grid.neighbours, self.scales, self.grid.periodic, self._buffers[power % 2])
            rows = self._buffers[power % 2]
        return rows.reshape(x.shape)

    def multiply_sparse(self, x: Array) -> Array:
        """As `multiply`, for small grids, which are not worth compiling for."""
        return np.reshape(self.matrix @ x.ravel(), x.shape)

    def multiply(self, x: Array) -> Array:
        product: Array = self.grid.weights * x
        product += self._penalised(x)
        return product

    @functools.cached_property
    def _relaxation(self) -> tuple[Array, Array]:
        """A diagonal that bounds the system's inverse from below, and Chebyshev's steps for the rough modes."""
        order = self.grid.order
        degree = min(order + 1, 4)
        # Chebyshev's fourth kind needs no estimate of where the rough modes start (Lottes 2023).
        roots = np.sin(np.pi * np.arange(degree, 0, -1) / (2 * degree + 1)) ** 2
        return 1 / (self.grid.weights + self.stiffest), 1 / roots

    def cycle(self, right: Array) -> Array:
        """One symmetric V-cycle."""
        from .stencil import relax

        line = np.count_nonzero(self.grid.lengths > 1) == 1
        small = self.grid.lengths.prod() <= (COARSEST_LINE if line else COARSEST)
        if self.below is None or (small and self.factorable):
            return self.inverse(right)
        (transfer, coarse), (inverse, steps) = self.below, self._relaxation
        weights = self.grid.weights.ravel()

        def smooth(x: Array, steps: Array) -> None:
            for step in steps:
                relax(x.ravel(), right.ravel(), weights, self._penalised(x).ravel(), inverse.ravel(), step)

        x: Array = inverse * right
        x *= steps[0]
        smooth(x, steps[1:])
        residual = self.multiply(x)
        x += transfer.prolong(coarse.cycle(transfer.restrict(np.subtract(right, residual, out=residual))))
        smooth(x, steps)
        return x


def _line(length: int, periodic: bool) -> Any:
    """The negative Laplacian along one axis."""
    steps = sparse.eye_array(length, format="csr")
    differences = (steps[np.roll(np.arange(length), -1)] - steps)[: length if periodic else length - 1]
    return differences.T @ differences
