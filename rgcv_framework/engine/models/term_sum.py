"""An additive model's values and errors at any x, from its fitted terms alone."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...contracts.arrays import Array
from ...contracts.design import Layout
from ...contracts.reduced import FittedTerms
from ..pointwise.voids import Samples, Voids
from ..streams import Stream, Streams
from .responses import Response

#: A gap in a column is one of over a cell, of this many across its range.
CELLS = 512
#: Rows are taken in pieces whose loadings hold about this many values.
PIECE_VALUES = 2**20


class Point(NamedTuple):
    """Rows of the design's x with their offsets, and the factor with which they enter an estimate."""

    x: Array
    offset: Array | float = 0.0
    factor: Array | float = 1.0


def occupied(x: Array) -> Array:
    """The least and the greatest x, and the middle of each cell between them that holds any."""
    low, width = x.min(), np.ptp(x) / CELLS
    cells = np.flatnonzero(np.bincount(((x - low) / width).astype(np.intp))[:CELLS])
    return np.concatenate([[low], low + (cells + 0.5) * width, [x.max()]])


@dataclass(frozen=True, eq=False)
class TermSum:
    """The linear predictor.

    Attributes:
        columns: Those of x that each term reads.
        seen: For each term that goes on as a line where there are no data, its `occupied` x; else nothing.
        variance: The noise's. `band_variance` is raised by the share of the error that the choice of h adds.
    """

    fitted: FittedTerms
    columns: Sequence[Sequence[int]]
    seen: Sequence[Array]
    variance: float
    band_variance: float

    def effect(self, term: int, x: Array) -> Array:
        return self.fitted.effect(term, x[:, self.columns[term]])

    def _terms(self, term: int | None) -> Sequence[int]:
        return range(len(self.columns)) if term is None else [term]

    def values(self, points: Sequence[Point], response: Response, term: int | None = None) -> Array:
        """The sum over the points of their factor times the response's mean; of the whole model, or of one term."""
        return np.asarray(sum(point.factor * response.mean(self._eta(point, term)) for point in points))

    def _eta(self, point: Point, term: int | None) -> Array:
        effects = sum(self.effect(each, point.x) for each in self._terms(term))
        return np.asarray(effects + point.offset + (self.fitted.intercept if term is None else 0.0))

    def squared_errors(self, points: Sequence[Point], response: Response, term: int | None = None) -> Array:
        """Of `values`, to first order. One term's hold the error of the model's mean, but none of the regret."""
        fitted, terms, count = self.fitted, self._terms(term), len(points[0].x)
        gains = [
            point.factor
            * (np.ones(count) if response.link == "identity" else response.slope(self._eta(point, term)))
            for point in points
        ]
        errors, step = np.empty(count), max(PIECE_VALUES // len(fitted.mean_loadings), 1)
        for start in range(0, count, step):
            rows = slice(start, start + step)
            loadings = sum(
                gain[rows, None] * self._loadings(point.x[rows], term)
                for point, gain in zip(points, gains, strict=True)
            )
            errors[rows] = np.einsum("ij,ij->i", loadings, loadings)
        errors *= self.band_variance if term is None else self.variance
        for each in terms:
            errors += sum(g * self._beyond(each, p.x) for p, g in zip(points, gains, strict=True)) ** 2
        return errors

    def _loadings(self, x: Array, term: int | None) -> Array:
        first, *others = self._terms(term)
        loadings = self.fitted.loadings(first, x[:, self.columns[first]])
        for each in others:
            loadings += self.fitted.loadings(each, x[:, self.columns[each]])
        loadings += self.fitted.intercept_loadings if term is None else self.fitted.mean_loadings
        return loadings

    def _beyond(self, term: int, x: Array) -> Array:
        """The error of what the term's basis leaves out, and of going straight on where it has no data."""
        x, seen = x[:, self.columns[term]], self.seen[term]
        errors = self.variance * np.maximum(self.fitted.unresolved(term, x), 0.0)
        if len(seen):
            nearest = seen[np.searchsorted((seen[1:] + seen[:-1]) / 2, x)]
            beyond = np.sign(x - nearest) * np.maximum(np.abs(x - nearest) - np.ptp(seen) / CELLS, 0.0)
            if (away := beyond[:, 0] != 0).any():
                voids = Voids(Samples(Layout(shape=seen.shape), seen), Streams(0).generator(Stream.CHECK, 1))
                errors[away] += voids.bend(
                    functools.partial(self.fitted.effect, term), (nearest + beyond)[away]
                )
        return np.asarray(np.sqrt(errors))
