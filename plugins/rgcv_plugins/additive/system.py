"""Penalised least squares on several bases at once."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy import linalg

from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.reduced import Ridge

from ..threads import in_threads
from .bases import Basis, Rows
from .columns import Columns

#: Unpenalised directions with less power than this duplicate others, and are dropped.
ALIASED = 1e-11
#: Keeps the equations solvable at any h when terms duplicate each other.
JITTER = 1e-12


class System:
    """The bases' Gram matrix, from one pass over the rows for each pair. Coefficients are those of the modes."""

    def __init__(self, columns: Columns, bases: Sequence[Basis], earlier: "System | None" = None) -> None:
        self.columns, self.bases = columns, bases
        ends = np.cumsum([0, *(len(basis.penalties) for basis in bases)])
        self.parts = [slice(*pair) for pair in itertools.pairwise(ends)]
        self.penalties = np.concatenate([np.empty(0), *(basis.penalties for basis in bases)])
        self.gram = np.eye(ends[-1])

        def products(pair: tuple[int, int]) -> Array:
            if earlier and all(earlier.bases[index].rows is bases[index].rows for index in pair):
                return earlier.products[pair]
            return bases[pair[0]].rows.products(bases[pair[1]].rows, columns.weights)

        pairs = list(itertools.combinations(range(len(bases)), 2))
        self.products: dict[tuple[int, int], Array] = dict(
            zip(pairs, in_threads(products, pairs, columns.threads), strict=True)
        )
        for i, j in pairs:
            block = bases[i].modes.T @ self.products[i, j] @ bases[j].modes
            self.gram[self.parts[i], self.parts[j]], self.gram[self.parts[j], self.parts[i]] = block, block.T
        self._separate(np.repeat(np.arange(len(bases)), np.diff(ends)))

    def _separate(self, owners: Array) -> None:
        """Split the span into what is never penalised, `free`, and `bends` orthogonal to that."""
        penalised = self.penalties > 0
        values, vectors = np.linalg.eigh(self.gram[np.ix_(~penalised, ~penalised)])
        kept = values > ALIASED
        self.free = np.zeros((len(penalised), kept.sum()))
        self.free[~penalised] = vectors[:, kept] / np.sqrt(values[kept])
        overlap = self.free.T @ self.gram[:, penalised]
        self.bends = np.eye(len(penalised))[:, penalised] - self.free @ overlap
        gram = self.gram[np.ix_(penalised, penalised)] - overlap.T @ overlap
        gram += (JITTER - np.linalg.eigvalsh(gram).min(initial=0.0)) * np.eye(len(gram))
        parameters = np.unique(owners[penalised], return_inverse=True)[1]
        self.ridge = Ridge(gram, self.penalties[penalised], parameters, 1 + int(kept.sum()))

    def moments(self, block: Array) -> Array:
        """Each mode's inner product with each row, `(p, rows)`."""
        centred = block - self.columns.mean(block)[:, None]
        weighted = (centred if self.columns.weights is None else centred * self.columns.weights).T
        sums = in_threads(lambda basis: basis.matrix.T @ weighted, self.bases, self.columns.threads)
        parts = (basis.modes.T @ part for basis, part in zip(self.bases, sums, strict=True))
        return np.vstack([np.empty((0, len(block))), *parts])

    def _solve_ridge(self, h: Array, right: Array) -> Array:
        ridge = self.ridge
        factor = linalg.cho_factor(
            ridge.gram + np.diag(h[ridge.owners] * ridge.penalties), check_finite=False
        )
        return np.asarray(linalg.cho_solve(factor, right, check_finite=False))

    def solve(self, moments: Array, h: Array) -> Array:
        return np.asarray(
            self.free @ (self.free.T @ moments) + self.bends @ self._solve_ridge(h, self.bends.T @ moments)
        )

    def covariance(self, h: Array) -> Array:
        """The inverse of the penalised Gram matrix: Wahba's posterior covariance at a noise level of 1."""
        return np.asarray(self.free @ self.free.T + self.bends @ self._solve_ridge(h, self.bends.T))

    def edf(self, h: Array) -> Array:
        return self.term_traces(self.covariance(h))

    def term_traces(self, covariance: Array) -> Array:
        shares = np.einsum("ij,ij->i", covariance, self.gram)
        return np.array([shares[part].sum() for part in self.parts])

    def effect(self, index: int, coefficients: Array, x: Array | None = None) -> Array:
        """One basis's share of the fit, at its own rows or at x; one row for each column of coefficients."""
        basis = self.bases[index]
        matrix = basis.matrix if x is None else basis.at(x).matrix()
        return np.asarray(matrix @ (basis.modes @ coefficients[self.parts[index]])).T

    def fit(self, block: Array, coefficients: Array) -> Array:
        fits = np.repeat(self.columns.mean(block)[:, None], block.shape[1], axis=1)
        for index in range(len(self.bases)):
            fits += self.effect(index, coefficients)
        return fits

    def variances(self, covariance: Array, rows: dict[int, Rows]) -> Array | float:
        """Of the intercept plus the bases with these indices, at these rows."""
        total: Array | float = 1 / self.columns.total_weight
        for i, j in itertools.combinations_with_replacement(rows, 2):
            middle = self.bases[i].modes @ covariance[self.parts[i], self.parts[j]] @ self.bases[j].modes.T
            total += (1 if i == j else 2) * rows[i].forms(middle, rows[j])
        return total
