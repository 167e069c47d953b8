"""Penalised least squares on several bases at once."""

import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import linalg

from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.reduced import Evidence, Ridge

from ..solvers.rows import as_matrix
from ..threads import in_threads
from .bases import Basis
from .columns import Columns

#: Unpenalised directions with less power than this duplicate others, and are dropped.
ALIASED = 1e-11
#: A smaller share of such a direction is rounding; and a penalty that holds a coefficient at 0.
LEAST_SHARE, PINNED = 1e-4, 1e5
#: Keeps the equations solvable at any h when terms duplicate each other.
JITTER = 1e-12
#: Rows are taken in pieces whose dense matrices hold about this many values.
PIECE_VALUES = 2**20
#: With more terms, and a dense matrix of no more values, one product of that beats those of all the pairs.
FEW_TERMS, DENSE_VALUES = 4, 2**23


class System:
    """The bases' Gram matrix, from one pass over the rows for each pair. Coefficients are those of the modes.

    Attributes:
        modes: Each basis's, scaled to a length of 1; `parts` are their slices of the coefficients.
        means: Of the modes under the metric. `gram` is that of the modes less these.
        penalties: `(coefficients, parameters)`.
    """

    def __init__(self, columns: Columns, bases: Sequence[Basis], earlier: "System | None" = None) -> None:
        self.columns, self.bases = columns, bases
        ends = np.cumsum([0, *(len(basis.penalties) for basis in bases)])
        self.parts = [slice(*pair) for pair in itertools.pairwise(ends)]
        self.gram, self.means = np.empty((ends[-1], ends[-1])), np.empty(ends[-1])
        self.modes, penalties = [], [np.empty((0, 0))]
        for basis, part in zip(bases, self.parts, strict=True):
            own = basis.modes.T @ basis.gram @ basis.modes
            lengths = np.sqrt(np.where(own.diagonal() > 0, own.diagonal(), 1.0))
            self.modes.append(basis.modes / lengths)
            penalties.append(basis.penalties / lengths[:, None] ** 2)
            self.gram[part, part] = own / lengths / lengths[:, None]
            self.means[part] = basis.sums @ self.modes[-1] / columns.total_weight
        self.penalties: Array = linalg.block_diag(*penalties)
        self.products: dict[tuple[int, int], Array] = {}
        #: The data are read-only, and their moments are asked for again and again.
        self._data: tuple[object, Array] = None, np.empty(0)
        if len(bases) > FEW_TERMS and columns.design.size * len(self.gram) <= DENSE_VALUES:
            dense = np.hstack(
                [basis.placed.matrix @ modes for basis, modes in zip(bases, self.modes, strict=True)]
            )
            dense *= np.sqrt(columns.full_weights)[:, None]
            self.gram = dense.T @ dense
        else:
            self._pair_up(earlier)
        self.gram -= columns.total_weight * np.outer(self.means, self.means)
        self._separate()

    def _pair_up(self, earlier: "System | None") -> None:
        """Fill the Gram matrix off its diagonal blocks."""
        bases, known = self.bases, {} if earlier is None else earlier.products

        def products(pair: tuple[int, int]) -> Array:
            if earlier and pair in known and all(earlier.bases[i].placed is bases[i].placed for i in pair):
                return known[pair]
            return self.columns.products(bases[pair[0]].placed, bases[pair[1]].placed)

        pairs = list(itertools.combinations(range(len(bases)), 2))
        self.products.update(zip(pairs, in_threads(products, pairs, self.columns.threads), strict=True))
        for i, j in pairs:
            block = self.modes[i].T @ self.products[i, j] @ self.modes[j]
            self.gram[self.parts[i], self.parts[j]], self.gram[self.parts[j], self.parts[i]] = block, block.T

    def _separate(self) -> None:
        """Split the span into what is never penalised, `free`, and `bends` orthogonal to that."""
        self.penalised = penalised = np.asarray(self.penalties.any(axis=1))
        values, vectors = np.linalg.eigh(self.gram[np.ix_(~penalised, ~penalised)])
        kept = values > ALIASED
        self.free = np.zeros((len(penalised), kept.sum()))
        self.free[~penalised] = vectors[:, kept] / np.sqrt(values[kept])
        self._aliases = np.zeros((len(penalised), int(np.sum(~kept))))
        self._aliases[~penalised] = vectors[:, ~kept]
        self._constrain()
        overlap = self.free.T @ self.gram[:, penalised]
        self.bends = np.eye(len(penalised))[:, penalised] - self.free @ overlap
        gram = self.gram[np.ix_(penalised, penalised)] - overlap.T @ overlap
        gram += (JITTER - np.linalg.eigvalsh(gram).min(initial=0.0)) * np.eye(len(gram))
        penalties = self.penalties[penalised]
        totals, shared = penalties.sum(axis=1), np.count_nonzero(penalties) > len(penalties)
        owners = penalties / totals[:, None] if shared else penalties.nonzero()[1]
        self.ridge = Ridge(gram, totals, owners, 1 + int(kept.sum()))

    @functools.cached_property
    def _ranks(self) -> Array:
        """How elaborate each coefficient's term is: by its columns, and then by its unpenalised modes."""
        ranks = np.zeros(len(self.gram), dtype=int)
        for term, part in zip(self.columns.parts, self.parts, strict=True):
            ranks[part] = len(term.columns) * len(ranks) + np.sum(~self.penalised[part])
        return ranks

    def _constrain(self) -> None:
        """Side constraints: what several terms could fit unpenalised is left to the plainest of them."""
        aliases = self._aliases
        for rank in np.unique(self._ranks)[::-1] if aliases.size else ():
            own = self._ranks == rank
            left, shares, right = np.linalg.svd(aliases[own])
            count = np.sum(shares > LEAST_SHARE)
            self.free -= aliases @ (right[:count].T / shares[:count]) @ (left[:, :count].T @ self.free[own])
            aliases = aliases @ right[count:].T

    def moments(self, block: Array) -> Array:
        """Each mode's inner product with each row, `(p, rows)`."""
        data = _whole_data(block)
        if data is not None and data is self._data[0]:
            return self._data[1]
        centred = block - self.columns.mean(block)[:, None] * self.columns.one
        weighted = (centred if self.columns.weights is None else centred * self.columns.weights).T
        sums = in_threads(lambda basis: basis.placed.matrix.T @ weighted, self.bases, self.columns.threads)
        parts = (modes.T @ part for modes, part in zip(self.modes, sums, strict=True))
        moments = np.vstack([np.empty((0, len(block))), *parts])
        if data is not None:
            self._data = data, moments
        return moments

    def _factor(self, h: Array) -> Array:
        return np.asarray(
            linalg.cholesky(self.ridge.gram + np.diag(self.ridge.diagonal(h)), check_finite=False)
        )

    def solve(self, moments: Array, h: Array) -> Array:
        bent = linalg.cho_solve((self._factor(h), False), self.bends.T @ moments, check_finite=False)
        return np.asarray(self.free @ (self.free.T @ moments) + self.bends @ bent)

    def root(self, h: Array) -> Array:
        """R, for which R R' is the inverse of the penalised Gram matrix: Wahba's posterior covariance at level 1."""
        bent = linalg.solve_triangular(self._factor(h), self.bends.T, trans="T", check_finite=False)
        return np.hstack([self.free, bent.T])

    def edf(self, h: Array) -> Array:
        return self.term_traces(self.root(h))

    def term_traces(self, root: Array) -> Array:
        shares = np.einsum("ij,ij->i", root, self.gram @ root)
        return np.array([shares[part].sum() for part in self.parts])

    def evidence(self, moments: Array, h: Array) -> Iterator[Evidence]:
        # A little more than the least power that counts, so that terms which duplicate others have an inverse.
        penalties = self.penalties @ h + 100 * ALIASED
        matrix, identity = self.gram + np.diag(penalties), np.eye(len(penalties))
        common = linalg.cho_solve(linalg.cho_factor(matrix, check_finite=False), identity, check_finite=False)
        for part, axes in zip(self.parts, self.columns.axes, strict=True):
            covariance = common[:, part]
            if (ceded := self._ceded(part)).size:
                factor = linalg.cho_factor(matrix + PINNED * ceded @ ceded.T, check_finite=False)
                covariance = linalg.cho_solve(factor, identity[:, part], check_finite=False)
            precision = np.linalg.inv(covariance[part])
            information = (precision + precision.T) / 2 - np.diag(penalties[part])
            yield Evidence(precision @ (moments @ covariance), information, self.penalties[part, axes])

    def _ceded(self, part: slice) -> Array:
        """The directions in which other terms, no plainer than this one, duplicate it. Its test gets the credit."""
        _, shares, right = np.linalg.svd(self._aliases[part], full_matrices=False)
        rivals = self._ranks >= self._ranks[part].max(initial=0)
        rivals[part] = False
        left, shares, _ = np.linalg.svd(
            self._aliases @ right[shares > LEAST_SHARE].T * rivals[:, None], full_matrices=False
        )
        return np.asarray(left[:, shares > LEAST_SHARE])

    def solve_without(self, index: int, moments: Array, h: Array) -> Array:
        """With this basis's coefficients held at 0."""
        kept, coefficients = np.ones(len(moments), dtype=bool), np.zeros(moments.shape)
        kept[self.parts[index]] = False
        matrix = (self.gram + np.diag(self.penalties @ h + 100 * ALIASED))[np.ix_(kept, kept)]
        coefficients[kept] = np.linalg.solve(matrix, moments[kept])
        return coefficients

    def effect(self, index: int, coefficients: Array, x: Array | None = None) -> Array:
        """One basis's share of the fit, at its own rows or at x; one row for each column of coefficients."""
        basis = self.bases[index]
        matrix = basis.placed.matrix if x is None else as_matrix(basis.functions.at(x.reshape(len(x), -1)))
        return np.asarray(matrix @ (self.modes[index] @ coefficients[self.parts[index]])).T

    def intercepts(self, block: Array, coefficients: Array) -> Array:
        return np.asarray(self.columns.mean(block) - self.means @ coefficients)

    def fit(self, block: Array, coefficients: Array) -> Array:
        fits = self.intercepts(block, coefficients)[:, None] * self.columns.one
        for index in range(len(self.bases)):
            fits += self.effect(index, coefficients)
        return np.asarray(fits)

    def leverages(self, h: Array) -> Array:
        columns, root = self.columns, self.root(h)
        roots = [modes @ root[part] for modes, part in zip(self.modes, self.parts, strict=True)]
        variances, step = columns.one**2 / columns.total_weight, max(PIECE_VALUES // max(len(root), 1), 1)
        for start in range(0, len(variances), step):
            rows = slice(start, start + step)
            loadings = -np.outer(columns.one[rows], self.means @ root)
            for basis, own in zip(self.bases, roots, strict=True):
                loadings += basis.placed.matrix[rows] @ own
            variances[rows] += np.einsum("ij,ij->i", loadings, loadings)
        return np.asarray(columns.full_weights * variances)


def _whole_data(block: Array) -> Array | None:
    """The read-only vector that is this block's one row, if there is one."""
    base = block.base
    is_view = isinstance(base, np.ndarray) and block.shape == (1, *base.shape) and block.flags.c_contiguous
    return base if is_view and base is not None and not base.flags.writeable else None
