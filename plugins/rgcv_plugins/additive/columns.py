"""The terms of one additive model, on one design."""

import contextlib
import copy
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from rgcv_framework import Design, InputError
from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.terms import Part, Whitening

from ..curves.periodic import PeriodicSpace
from ..curves.spline_space import SplineSpace
from .bases import Basis, ExpandedBasis, ModalBasis
from .metric import Metric
from .parts import MOST_LEVELS, Curve

# With fewer rows, starting threads costs more than it saves.
THREADED_ROWS = 30_000


class Columns(Metric):
    """What is known before any family is bound. A term is known by its index among the `parts`.

    Attributes:
        x: One row for each column of the design's.
        smooth: The terms that have parameters, and `axes` for each term the slice of h that is its own.
        fixed: The bases of the other terms.
        prior: The weights that the model was first bound with, under which its terms have a mean of zero.
        count: How many rows are observed.
        spare: That count, less the coefficients that are never penalised.
    """

    def __init__(self, design: Design, parts: Sequence[Part]) -> None:
        assert design.x is not None
        super().__init__(design)
        self.parts, self.names, self.prior = parts, [part.name for part in parts], self.full_weights
        self.x = np.ascontiguousarray(design.x.reshape(design.size, -1).T)
        self.count = int(np.count_nonzero(self.full_weights))
        self.threads = design.threads if design.size >= THREADED_ROWS else 1
        ends = itertools.accumulate((len(part.parameters) for part in parts), initial=0)
        self.axes = [slice(*pair) for pair in itertools.pairwise(ends)]
        self.smooth = [term for term, part in enumerate(parts) if part.parameters]
        self.fixed: dict[int, Basis] = {
            term: self.expanded(term, np.empty(0), 0)
            for term, part in enumerate(parts)
            if not part.parameters
        }
        sizes = [len(self.fixed[term].penalties) if term in self.fixed else 1 for term in range(len(parts))]
        if sum(sizes) > 2 * MOST_LEVELS:
            raise InputError(
                f"the terms have {sum(sizes):,} levels and slopes, over the limit of {2 * MOST_LEVELS:,}"
            )
        self.spare = self.count - 1 - sum(sizes)
        if self.spare < 1:
            largest = int(np.argmax(sizes))
            cause = (
                f"; {self.names[largest]!r} alone has {sizes[largest] + 1} levels"
                if sizes[largest] > 1
                else ""
            )
            raise InputError(
                f"these {len(parts)} terms need at least {sum(sizes) + 2} complete rows, "
                f"but there are {self.count}{cause}"
            )

    def under(self, design: Design, whitening: Whitening | None) -> Self:
        other = copy.copy(self)
        Metric.__init__(other, design, whitening)
        return other

    @contextlib.contextmanager
    def blamed(self, term: int) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            what = "term" if "(" in self.names[term] else "column"
            raise InputError(f"the {what} {self.names[term]!r}: {error}") from error

    def own(self, term: int) -> Array:
        """That term's columns, `(n, c)`."""
        return self.x[list(self.parts[term].columns)].T

    def curve(self, term: int) -> Design:
        return replace(self.design, x=self.x[self.parts[term].columns[0]])

    def expanded(self, term: int, detail: Array, most: int) -> ExpandedBasis:
        x = self.own(term)
        with self.blamed(term):
            expansion = self.parts[term].expand(replace(self.design, x=x, weights=self.prior), detail, most)
        return ExpandedBasis(expansion, x, self, self.prior, detail)

    def spline(self, term: int, knots: int, values: Array | None = None) -> ModalBasis:
        """`values` are the distinct x, if they are known."""
        part, x = self.parts[term], self.own(term)
        assert isinstance(part, Curve)
        design, period = part.own(replace(self.design, x=x)), getattr(part.curve, "period", None)
        with self.blamed(term):
            space = PeriodicSpace(design, knots, period) if period else SplineSpace(design, knots, values)
        return ModalBasis(space, x, self, self.prior, part.by, centred=part.centred)

    def bases(self, knots: int) -> list[Basis]:
        """Every term's, with splines for the curves."""
        return [self.fixed.get(term) or self.spline(term, knots) for term in range(len(self.parts))]
