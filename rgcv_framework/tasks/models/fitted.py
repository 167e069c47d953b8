"""A fitted additive model without its data: all that prediction needs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...contracts.arrays import Array
from ...contracts.errors import InputError
from ...engine import girard
from ...engine.accuracy import check_band
from ...engine.models.responses import Response
from ...engine.models.term_sum import Point, TermSum
from ...engine.pointwise.prediction import stencil
from ...engine.selection import Interval
from .frame import Frame


@dataclass(frozen=True, eq=False, repr=False)
class AdditiveModel:
    """What `rgcv.load` makes of a saved additive model.

    Attributes:
        terms: The terms' names.
        freedom: The degrees of freedom behind the dispersion.
    """

    frame: Frame
    terms: list[str]
    sum: TermSum
    response: Response
    freedom: float

    @property
    def columns(self) -> list[str]:
        """Those that a new table needs."""
        return self.frame.names

    def predict(self, x: Any, derivative: int = 0) -> Any:
        """The mean of y at new rows; with `derivative=1`, its slope in each column."""
        raw, dressed = self.frame.read(x)
        return dressed(
            self._estimates(raw, derivative, lambda points: self.sum.values(points, self.response))
        )

    def predict_band(
        self, x: Any, level: float = 0.95, derivative: int = 0, observation: bool = False
    ) -> Interval:
        """`(low, high)` around `predict`: for the mean or its slopes, or for a new observation of weight 1."""
        check_band(level, derivative, observation)
        raw, dressed = self.frame.read(x)

        def ends(points: list[Point]) -> Array:
            if not derivative:
                return np.array(self.band(points[0], level, observation=observation))
            half = girard.half_width(self.sum.squared_errors(points, self.response), level, self.freedom)
            return np.asarray(self.sum.values(points, self.response) + np.array([-half, half]))

        return Interval(*map(dressed, self._estimates(raw, derivative, ends, (2,))))

    def band(self, point: Point, level: float, *, observation: bool = False) -> tuple[Array, Array]:
        """It is laid on the link's scale, and so stays within the mean's range."""
        eta, errors = self.sum.values([point], Response()), self.sum.squared_errors([point], Response())
        if observation:
            return self.response.new_values(eta, errors, self.sum.variance, level, self.freedom)
        half = girard.half_width(errors, level, self.freedom)
        return self.response.mean(eta - half), self.response.mean(eta + half)

    def effects(self, x: Any) -> Any:
        """One column for each term, on the link's scale."""
        raw, dressed = self.frame.read(x)
        return dressed(self.term_values(self.frame.design(raw)[0]), self.terms)

    def term_values(self, x: Array) -> Array:
        """The same at rows of the design."""
        values = np.full((len(x), len(self.terms)), np.nan)
        for term, columns in enumerate(self.sum.columns):
            if (known := np.isfinite(x[:, columns]).all(axis=1)).any():
                values[known, term] = self.sum.effect(term, x[known])
        return values

    def _estimates(
        self,
        raw: Array,
        derivative: int,
        function: Callable[[list[Point]], Array],
        leading: tuple[int, ...] = (),
    ) -> Array:
        """A function of points at these rows, or for each column's derivative; NaN where a row lacks something."""
        orders = (0, 1, 2) if self.frame.points and len(self.columns) == 1 else (0, 1)
        if derivative not in orders:
            raise InputError(
                f"derivative must be one of {orders} here, not {derivative!r}; 1 is the gradient"
            )
        values = np.full((*leading, len(raw), len(self.columns) if derivative else 1), np.nan)
        for place, column in enumerate(self.frame.columns if derivative else self.frame.columns[:1]):
            # A category has no slope.
            if derivative and column.levels is not None:
                continue
            shifted = stencil(raw, place, self.frame.spread(place, raw[:, place]), derivative)
            points = [Point(*self.frame.design(each), factor) for each, factor in shifted]
            known = np.isfinite(sum(point.x.sum(axis=1) + point.offset for point in points))
            if known.any():
                kept = [Point(*(np.asarray(each)[known] for each in point)) for point in points]
                values[..., known, place] = function(kept)
        return values if derivative else values[..., 0]

    def __repr__(self) -> str:
        return f"AdditiveModel(terms={self.terms}, response={self.response.name!r})"
