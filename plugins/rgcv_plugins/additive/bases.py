"""A term's functions at the data, and the modes that are made of them."""

import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.terms import Expansion, Functions

from ..curves.periodic import PeriodicSpace
from ..curves.spline_modes import spline_modes
from ..curves.spline_space import SplineSpace
from ..solvers.rows import Rows, as_matrix
from .functions import Product, Splines, Storable
from .metric import Metric


class Basis:
    """A term is `functions.at(x) @ modes` times its coefficients.

    Attributes:
        penalties: `(modes, parameters)`: each mode's roughness in x's own units; 0 if it is never penalised.
        exact: Whether no larger basis exists.
        gram: The products of the functions under the metric, and `placed` their values.
        means: Their means under the user's own weights.
    """

    functions: Functions
    modes: Array
    penalties: Array
    exact: bool

    def _place(self, values: Any, metric: Metric, prior: Array) -> None:
        self._matrix, self._rows = as_matrix(values), values if isinstance(values, Rows) else None
        self.means = self._matrix.T @ prior / prior.sum()
        self._measure(metric)

    def _measure(self, metric: Metric) -> None:
        self.placed = metric.placed(self._matrix, self._rows)
        self.gram = self._gram(metric)
        self.sums = self.placed.matrix.T @ metric.weighted_one

    def _gram(self, metric: Metric) -> Array:
        return metric.products(self.placed, self.placed)

    def _centred(self, modes: Array, constant: Array) -> Array:
        return np.asarray(modes - np.outer(constant, self.means @ modes) / (self.means @ constant))

    def under(self, metric: Metric) -> Self:
        """The same functions under other weights."""
        other = copy.copy(self)
        other._measure(metric)
        return other


class ExpandedBasis(Basis):
    """That of a part's own `Expansion`, at this `detail`."""

    def __init__(self, expansion: Expansion, x: Array, metric: Metric, prior: Array, detail: Array) -> None:
        self.functions, self.modes, self.penalties, constant, self.exact = expansion
        self.detail = detail
        self._place(self.functions.at(x), metric, prior)
        if constant is not None:
            self.modes = self._centred(self.modes, constant)


class ModalBasis(Basis):
    """A spline's smoothest Demmler-Reinsch modes under the metric: the best basis of its size.

    Attributes:
        all_modes: Every mode that the knots allow, and `all_penalties` theirs. The first `free` have none.
        by: The function of a last column that multiplies the spline, if any.
        centred: Whether the constant is left to other terms.
    """

    def __init__(
        self,
        space: SplineSpace,
        x: Array,
        metric: Metric,
        prior: Array,
        by: Storable | None = None,
        *,
        centred: bool = True,
    ) -> None:
        self.space, self.by, self.centred = space, by, centred
        splines = Splines(space.basis.knots, space.centre, space.span, isinstance(space, PeriodicSpace))
        self.functions = splines if by is None else Product(splines, by)
        self.factors: Array | float = 1.0 if by is None else by.at(x[:, -1:]).local[:, 0]
        local = space.local if by is None else space.local * np.reshape(self.factors, (-1, 1))
        self._parts, self.size = space.parts(), space.basis.size
        self._place(Rows(space.intervals, local, space.basis.size), metric, prior)

    def _measure(self, metric: Metric) -> None:
        super()._measure(metric)
        modes, halving = spline_modes(self.gram, *self._parts)
        modes = modes[:, int(self.centred) :]
        # Rounding decides the signs, which would make the replicates depend on units and row order.
        self.all_modes = modes * np.copysign(1.0, np.cos(np.arange(len(modes))) @ modes)
        self.free = modes.shape[1] - len(halving)
        self.all_penalties = np.append(np.zeros(self.free), 1 / (halving * self.space.span**3))
        self._keep(self.size)

    def _gram(self, metric: Metric) -> Array:
        known = (
            self.by is None
            and metric.whitening is None
            and metric.design.weights is self.space.design.weights
        )
        return self.space.gram() if known else super()._gram(metric)

    def _keep(self, size: int) -> None:
        self.size, self.penalties, modes = size, self.all_penalties[:size, None], self.all_modes[:, :size]
        self.modes = self._centred(modes, np.ones(len(modes))) if self.centred else modes
        self.exact = self.space.complete and len(self.penalties) == len(self.all_penalties)

    def resized(self, size: int) -> Self:
        resized = copy.copy(self)
        resized._keep(max(size, self.free + 1))
        return resized

    def space_under(self, metric: Metric) -> SplineSpace:
        """With the metric's weights in the rows that this basis reaches."""
        space = copy.copy(self.space)
        weights = metric.weights if self.by is None else metric.full_weights * (self.factors != 0)
        space.design = replace(space.design, weights=weights, noise=metric.design.noise)
        return space

    def left_out(self, h: float) -> Array:
        """The posterior covariance of the other modes among the four B-splines of each knot interval."""
        kept = len(self.penalties)
        rest = self.all_modes[:, kept:] / np.sqrt(1 + h * self.all_penalties[kept:])
        windows = np.lib.stride_tricks.sliding_window_view(rest, 4, axis=0)
        return np.asarray(windows.transpose(0, 2, 1) @ windows)
