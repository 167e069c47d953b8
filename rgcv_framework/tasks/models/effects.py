"""One term of an additive model as a function of its own columns."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...contracts.arrays import Array
from ...contracts.errors import InputError
from ...engine import girard
from ...engine.accuracy import check_level
from ...engine.models.responses import Response
from ...engine.models.term_sum import Point
from ...engine.pointwise.prediction import STENCILS, stencil
from .columns import Table
from .fitted import AdditiveModel
from .log_scale import rescaled
from .view import TableView

#: Along each column of a term that has one, two or three.
GRID_POINTS = {1: 200, 2: 40, 3: 12}


class Effect(NamedTuple):
    """A term's function at x, centred on the data, with a band that includes the intercept's error.

    For a function of several columns, x is a dict of them.
    """

    x: Any
    value: Array
    low: Array
    high: Array


@dataclass(frozen=True, eq=False)
class TermEffect:
    """The term at this position. `x` is the design's, and `rows` are those of it that the term reaches."""

    view: TableView
    model: AdditiveModel
    term: int
    x: Array
    rows: Array

    def at(self, x: Any, level: float, derivative: int) -> Effect:
        check_level(level)
        part, shown = self.view.parts[self.term], self.view.shown(self.term)
        is_curve = len(shown) == 1 and self.view.column(shown[0]).levels is None
        if derivative not in STENCILS or (derivative and not is_curve):
            raise InputError(
                f"{part.name} has no derivative {derivative!r}; a curve of one column has 1 and 2"
            )
        own = self._grid() if x is None else self._encoded(x)
        points = np.zeros((len(own[0]), self.x.shape[1]))
        points[:, shown], points[:, part.columns[len(shown) :]] = np.transpose(own), part.held
        known, (values, half) = ~np.isnan(points).any(axis=1), np.full((2, len(points)), np.nan)
        if known.any():
            at, total = self._stencil(points[known], shown[0], derivative), self.model.sum
            values[known] = total.values(at, Response(), self.term)
            half[known] = girard.half_width(
                total.squared_errors(at, Response(), self.term), level, self.model.freedom
            )
        return Effect(
            self.view.decoded(self.term, own) if x is None else x, values, values - half, values + half
        )

    def _stencil(self, points: Array, column: int, derivative: int) -> list[Point]:
        """A derivative is in the column's own units, whatever scale it is fitted on."""
        spread: Array | float = float(self.x[:, column].std()) or 1.0
        if scale := self.view.column(column).scale:
            points[:, column] = scale.undone(points[:, column])
            spread = scale.step(points[:, column])
        moved = stencil(points, column, spread, derivative)
        return [Point(rescaled(each, [(column, scale)]), factor=factor) for each, factor in moved]

    def _grid(self) -> list[Array]:
        shown, seen = self.view.shown(self.term), self.x[self.rows]
        sides = [
            np.linspace(seen[:, c].min(), seen[:, c].max(), GRID_POINTS.get(len(shown), 2))
            if self.view.column(c).levels is None
            else np.unique(seen[:, c])
            for c in shown
        ]
        return [side.ravel() for side in np.meshgrid(*sides, indexing="ij")]

    def _encoded(self, x: Any) -> list[Array]:
        columns = [self.view.column(variable) for variable in self.view.shown(self.term)]
        table = Table.of(x if len(columns) > 1 else {columns[0].name: x if np.ndim(x) else [x]})
        places = range(len(columns)) if table.labels is None else [table.place(c.name) for c in columns]
        return [
            column.encode(table.columns[table.place(at)]) for column, at in zip(columns, places, strict=True)
        ]
