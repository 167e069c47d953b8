"""The terms that have a basis of their own: splines, straight lines and categories."""

import copy
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy import linalg, sparse

from rgcv_framework import Design, InputError
from rgcv_framework.contracts.arrays import Array

from ..curves.spline_solvers import LEAST_BEND, SpectralSpline
from ..curves.spline_space import SplineSpace

#: Each level is a column of a dense matrix.
MOST_LEVELS = 2000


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

    def matrix(self) -> sparse.csr_array:
        columns = np.empty(self.local.shape, dtype=np.int32)
        for offset in range(self.width):
            np.add(self.first, offset, out=columns[:, offset])
        ends = np.arange(0, self.local.size + 1, self.width, dtype=np.int32)
        return sparse.csr_array(
            (self.local.ravel(), columns.ravel(), ends), shape=(len(self.first), self.size)
        )

    def _by_cell(self, other: "Rows") -> sparse.csr_array:
        """These rows, with columns of their own for each pair of starts."""
        cells = (self.first * other.starts + other.first) * self.width
        return Rows(cells, self.local, self.starts * other.starts * self.width).matrix()

    def products(self, other: "Rows", weights: Array | None) -> Array:
        """This matrix, transposed, times the weights and the other; several times faster than a sparse product."""
        sums = self._by_cell(other).T @ (other.local if weights is None else other.local * weights[:, None])
        sums = sums.reshape(self.starts, other.starts, self.width, other.width)
        products = np.zeros((self.size, other.size))
        for row, column in np.ndindex(self.width, other.width):
            products[row : row + self.starts, column : column + other.starts] += sums[..., row, column]
        return products

    def forms(self, middle: Array, other: "Rows") -> Array:
        """The diagonal of this matrix times `middle` times the other, transposed."""
        blocks = np.lib.stride_tricks.sliding_window_view(middle, (self.width, other.width))
        forms: Array = np.einsum(
            "ij,ij->i", self._by_cell(other) @ blocks.reshape(-1, other.width), other.local
        )
        return forms


class Basis(Protocol):
    """Functions of one column of x, as `rows @ modes`: orthonormal under the weights, and of mean zero.

    Attributes:
        penalties: Each mode's roughness in x's own units, in rising order; 0 if it is never penalised.
    """

    rows: Rows
    matrix: sparse.csr_array
    modes: Array
    penalties: Array

    def at(self, x: Array) -> Rows:
        """`rows` for new values."""


class ModalBasis:
    """A straight line and the smoothest Demmler-Reinsch modes: the best basis of its size.

    Attributes:
        all_modes: Every mode that the knots allow, and `all_penalties` theirs.
        flattest: The h at which the spline has all but become the line.
    """

    def __init__(self, design: Design, knots: int, values: Array) -> None:
        self.space = space = SplineSpace(design, knots, values)
        spline = SpectralSpline(space)
        self.rows, self.matrix = Rows(space.intervals, space.local, space.basis.size), space.matrix
        modes = spline.modes[:, 1:]
        # Rounding decides the signs, which would make the replicates depend on units and row order.
        self.modes = self.all_modes = modes * np.copysign(1.0, np.cos(np.arange(len(modes))) @ modes)
        self.penalties = self.all_penalties = np.append(0.0, 1 / spline.halving)
        self.flattest = float(spline.halving.sum()) / LEAST_BEND

    @property
    def exact(self) -> bool:
        """Whether no larger basis exists."""
        return self.space.complete and len(self.penalties) == len(self.all_penalties)

    def resized(self, size: int) -> Self:
        resized = copy.copy(self)
        resized.modes, resized.penalties = self.all_modes[:, :size], self.all_penalties[:size]
        return resized

    def unresolved(self, x: Array, rows: Rows, h: float) -> Array:
        """The posterior variance of what these modes leave out, at x and its `rows`; it matters away from the data."""
        kept = len(self.penalties)
        rest = self.all_modes[:, kept:] / np.sqrt(1 + h * self.all_penalties[kept:])
        return np.asarray(rows.forms(rest @ rest.T, rows) + self.space.unresolved(x) / h)

    def at(self, x: Array) -> Rows:
        return Rows(*self.space.basis.local(self.space.scaled(x)), self.rows.size)


class LinearBasis:
    """One mode, or none for a column that is constant."""

    def __init__(self, x: Array, weights: Array) -> None:
        observed = x[weights > 0]
        self.origin, self.span = observed.min(), np.ptp(observed) or 1.0
        self.mean = np.average((x - self.origin) / self.span, weights=weights)
        self.rows = self.at(x)
        self.matrix = self.rows.matrix()
        power = weights @ self.rows.local**2
        self.modes = 1 / np.sqrt(power[power > 0])[None]
        self.penalties = np.zeros(self.modes.size)

    def at(self, x: Array) -> Rows:
        return Rows(np.zeros(len(x), dtype=np.int32), ((x - self.origin) / self.span - self.mean)[:, None], 1)


class CategoricalBasis:
    """Contrasts among the observed levels. Any other value gets their mean."""

    def __init__(self, x: Array, weights: Array) -> None:
        self.levels = np.unique(x[weights > 0])
        if len(self.levels) > MOST_LEVELS:
            raise InputError(f"it has {len(self.levels):,} levels, over the limit of {MOST_LEVELS:,}")
        self.rows = self.at(x)
        self.matrix = self.rows.matrix()
        roots = np.sqrt(np.bincount(self.rows.first, weights))[:, None]
        self.modes = linalg.qr(roots)[0][:, 1:] / roots
        self.penalties = np.zeros(len(self.levels) - 1)

    def at(self, x: Array) -> Rows:
        first = np.minimum(np.searchsorted(self.levels, x), len(self.levels) - 1).astype(np.int32)
        return Rows(first, (self.levels[first] == x).astype(float)[:, None], len(self.levels))
