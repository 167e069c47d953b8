"""The columns of x, each as a design of its own."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from rgcv_framework import Design, InputError
from rgcv_framework.contracts.arrays import Array

from ..curves.samples import distinct, precisions
from .bases import MOST_LEVELS, Basis, CategoricalBasis, LinearBasis, ModalBasis

# With fewer rows, starting threads costs more than it saves.
THREADED_ROWS = 30_000
PARAMETRIC: dict[str, Callable[[Array, Array], Basis]] = {
    "linear": LinearBasis,
    "categorical": CategoricalBasis,
}


class Columns:
    """What is known before any family is bound.

    Attributes:
        kinds: For each column, "linear", "categorical" or "smooth".
        smooth: The indices of the smooth columns, which own the parameters in this order.
        fixed: The bases of the other columns, by index.
        count: How many rows are observed.
        spare: That count, less the coefficients that are never penalised.
    """

    def __init__(self, design: Design, kinds: Sequence[str], names: Sequence[str]) -> None:
        assert design.x is not None
        self.design, self.kinds, self.names = design, kinds, names
        self.x = np.ascontiguousarray(design.x.reshape(design.size, -1).T)
        self.weights = precisions(design)
        self.full_weights = np.ones(design.size) if self.weights is None else self.weights
        self.total_weight = float(self.full_weights.sum())
        self.count = int(np.count_nonzero(self.full_weights))
        self.threads = design.threads if design.size >= THREADED_ROWS else 1
        self.smooth = [column for column, kind in enumerate(kinds) if kind == "smooth"]
        self.fixed: dict[int, Basis] = {}
        for column, kind in enumerate(kinds):
            if kind in PARAMETRIC:
                with self.blamed(column):
                    self.fixed[column] = PARAMETRIC[kind](self.x[column], self.full_weights)
        sizes = [
            len(self.fixed[column].penalties) if column in self.fixed else 1 for column in range(len(kinds))
        ]
        if sum(sizes) > 2 * MOST_LEVELS:
            raise InputError(
                f"the terms have {sum(sizes):,} levels and slopes, over the limit of {2 * MOST_LEVELS:,}"
            )
        self.spare = self.count - 1 - sum(sizes)
        if self.spare < 1:
            largest = int(np.argmax(sizes))
            cause = (
                f"; {names[largest]!r} alone has {sizes[largest] + 1} levels" if sizes[largest] > 1 else ""
            )
            raise InputError(
                f"these {len(kinds)} terms need at least {sum(sizes) + 2} complete rows, "
                f"but there are {self.count}{cause}"
            )

    @contextlib.contextmanager
    def blamed(self, column: int) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"the column {self.names[column]!r}: {error}") from error

    def curve(self, column: int) -> Design:
        return replace(self.design, x=self.x[column])

    def spline(self, column: int, knots: int, values: Array | None = None) -> ModalBasis:
        with self.blamed(column):
            if values is None:
                values = distinct(self.x[column], self.weights, 3, "a spline")
            return ModalBasis(self.curve(column), knots, values)

    def bases(self, knots: int) -> list[Basis]:
        """Every column's, with splines for the smooth ones."""
        return [self.fixed.get(column) or self.spline(column, knots) for column in range(len(self.kinds))]

    def mean(self, rows: Array) -> Array:
        """The weighted mean of a vector, or of each row."""
        return np.asarray(rows @ self.full_weights / self.total_weight)
