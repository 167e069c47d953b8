"""A fit and its error where nothing was observed: at new points, and in the gaps of the data."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ...contracts.arrays import Array
from ...contracts.errors import InputError
from ...contracts.reduced import Effects, TermErrors
from ..accuracy import Accuracy
from ..freedom import edf_at
from ..streams import Stream
from ..term_errors import term_errors
from ..view import View
from .band import local_squared_errors, sample_shares
from .voids import Samples, Voids

# They leave an error of 9% in a band's width.
PROBES = 64
# A gradient is a central difference across this share of each column's spread.
GRADIENT_STEP = 1e-4
#: Central differences: for each order of derivative, the factor at each number of steps.
STENCILS = {0: {0: 1.0}, 1: {-1: -0.5, 1: 0.5}, 2: {-1: 1.0, 0: -2.0, 1: 1.0}}


def stencil(x: Array, column: int, spread: Array | float, order: int) -> list[tuple[Array, Any]]:
    """Copies of x, and the factors with which values at them make a derivative along one column.

    `spread` is the column's, or one for each row.
    """
    step = GRADIENT_STEP * spread
    moves = np.multiply.outer(step, np.eye(x.shape[1])[column])
    return [(x + steps * moves, factor / step**order) for steps, factor in STENCILS[order].items()]


def _gradient(function: Callable[[Array], Array], table: Array, spreads: Array) -> Array:
    """At each row, from a single call."""
    columns = [stencil(table, column, max(spread, 1e-100), 1) for column, spread in enumerate(spreads)]
    values = function(np.vstack([x for column in columns for x, _ in column]))
    factors = [[factor for _, factor in column] for column in columns]
    return np.asarray(np.einsum("cs,csm->mc", factors, values.reshape(len(columns), -1, len(table))))


class Predictor:
    """Points are finite, and shaped like the design's x: `(m,)` or `(m, d)`."""

    def __init__(self, accuracy: Accuracy) -> None:
        self.accuracy, self.study, self.problem = accuracy, accuracy.study, accuracy.problem
        self.design, self.offered = self.problem.design, self.problem.capabilities
        self.h = self.problem.h(accuracy.log_h)
        #: Whether the derivative is a gradient, with one entry for each column of x.
        self.has_columns = bool(self.offered.additive) or (
            self.design.x is not None and self.design.x.ndim > 1
        )

    def check(self, derivative: int) -> None:
        if not (self.offered.predict or self.offered.additive):
            raise InputError(f"the family {self.problem.family.name!r} cannot predict at new points")
        if self.has_columns and derivative not in (0, 1):
            raise InputError(
                f"with several columns, derivative must be 0, or 1 for the gradient, not {derivative!r}"
            )
        if derivative not in range(4):
            raise InputError(f"derivative must be 0, 1, 2 or 3, not {derivative!r}")

    def at_given(self, x: Any, view: View, derivative: int, function: Callable[[Array], Array]) -> Any:
        """A function of finite points at the caller's, in the caller's form; NaN where a coordinate is missing."""
        self.check(derivative)
        positions, own = view.positions(x), self.design.x
        point_shape = () if own is None else own.shape[1:]
        if self.offered.additive and own is not None and own.ndim == 1:
            positions = positions.reshape(-1)
        leading = positions.shape[: max(positions.ndim - len(point_shape), 0)]
        if positions.shape[len(leading) :] != point_shape:
            raise InputError(
                f"each new point needs {point_shape[0]} coordinates, but x has shape {positions.shape}"
            )
        points = positions.reshape(-1, *point_shape)
        known = np.isfinite(points).all(axis=tuple(range(1, points.ndim)))
        gradient = (point_shape or (1,)) if derivative and self.has_columns else ()
        values = np.full((len(points), *gradient), np.nan)
        if known.any():
            values[known] = function(points[known])
        return view.predictions(values.reshape(leading + gradient), x)

    def values(self, points: Array, derivative: int, v: Array | None = None) -> Array:
        """Of the fit to y, or to other data v."""
        return self._respond(self._own if v is None else self._function(v), points, derivative)

    @functools.cached_property
    def _own(self) -> Callable[[Array, int], Array]:
        return self._function(self.problem.y)

    def _function(self, v: Array) -> Callable[[Array, int], Array]:
        """The fit to v, as a function of points and the order of the derivative."""
        if self.offered.additive:
            return functools.partial(_sum_of_effects, self.offered.additive.effects(v, self.h))
        assert self.offered.predict
        return functools.partial(self.offered.predict, self.problem.filled(v), self.h)

    def _respond(self, function: Callable[[Array, int], Array], points: Array, derivative: int) -> Array:
        if not (derivative and self.has_columns):
            return function(points, derivative)
        return _gradient(
            lambda table: function(table, 0), points.reshape(len(points), -1), self._x.std(axis=0)
        )

    @functools.cached_property
    def _x(self) -> Array:
        """The samples' positions, one column for each coordinate."""
        x = np.arange(float(self.design.size)) if self.design.x is None else self.design.x
        return self._wrapped(x).reshape(self.design.size, -1)

    def _wrapped(self, points: Array) -> Array:
        """A periodic curve is as sure in every period as in the first."""
        return self.offered.wrapped(points) if self.offered.wrapped else points

    def _as_points(self, rows: Array | slice) -> Array:
        return self._x[rows] if self.has_columns else self._x[rows, 0]

    @functools.cached_property
    def term_errors(self) -> TermErrors:
        return term_errors(self.problem, self.h)

    @functools.cached_property
    def _samples(self) -> Samples:
        return Samples(self.design, self._x if self.design.is_curve else self.design.x)

    @property
    def _has_posterior(self) -> bool:
        return bool(self.offered.posterior_variance or self.offered.additive)

    def squared_errors(self, points: Array, derivative: int) -> Array:
        """The mean squared error of `values`: each point's share of the risk and the regret, and what voids add."""
        points = self._wrapped(points)
        table = points.reshape(len(points), -1)
        # Only so far is the prior's own derivative finite.
        if self._has_posterior and derivative <= (0 if self.has_columns else 1):
            shares = self._posterior_shares(points, derivative)
        elif derivative:
            shares = self._probed_shares(points, derivative)
        else:
            shares = self._nearest_of(sample_shares(self.accuracy), table)
        voids = (
            self._term_voids(table, derivative) if self.offered.additive else self._voids(table, derivative)
        )
        return np.asarray(self.accuracy.band_error * shares + voids.reshape(shares.shape))

    def at_samples(self) -> Array:
        """Squared errors shaped like y."""
        shape, mask = self.design.shape, self.design.mask
        if self._has_posterior:
            errors = self.accuracy.band_error * self._posterior_shares(self._as_points(slice(None)), 0)
        else:
            errors = local_squared_errors(self.accuracy)
        if mask is None:
            return errors.reshape(shape)
        rows, errors = np.flatnonzero(~mask), errors.flatten()
        if (self.offered.predict or self.offered.additive) and not self.design.is_image:
            errors[rows] = self.squared_errors(self._as_points(rows), 0)
        else:
            points, fit = self._samples.positions(rows), self.study.fit(self.h).ravel()
            drift = self._voids_among(self._samples).drift(fit.take, points, fit[rows])
            errors[rows] = np.maximum(errors[rows], errors[self._samples.nearest(points)]) + drift
        return errors.reshape(shape)

    def noise_variances(self, points: Array) -> Array:
        """Of a new observation of unit weight at each point."""
        noise, own = self.problem.given_design.noise, self.design.noise
        variances = np.asarray(noise.variance() * self.study.outcome.variance / own.sigma**2)
        return self._nearest_of(variances, points.reshape(len(points), -1))

    def _nearest_of(self, values: Array, table: Array) -> Array:
        if not values.ndim:
            return np.full(len(table), values)
        return np.asarray(
            np.broadcast_to(values, self.design.shape).ravel()[self._samples.nearest(self._wrapped(table))]
        )

    def _posterior_shares(self, points: Array, derivative: int) -> Array:
        # The noise's variance over its mean, as far as the weights do not hold that.
        levels = np.asarray(self.design.noise.variance() / self.design.noise.sigma**2)
        shares = self._posterior(points, derivative) / self._mean_posterior
        return np.asarray(shares * self._nearest_of(levels, points.reshape(len(points), -1)))

    def _posterior(self, points: Array, derivative: int) -> Array:
        if self.offered.posterior_variance:
            return self.offered.posterior_variance(self.h, points, derivative)
        table = points.reshape(len(points), -1)
        return np.maximum(self.term_errors.variance(range(table.shape[1]), table), 0.0)

    @functools.cached_property
    def _mean_posterior(self) -> float:
        """Over the samples, in the loss; without a focus that is tr A / n."""
        problem = self.problem
        if problem.focus is None:
            return edf_at(self.study.evaluator, self.study.outcome, self.accuracy.log_h) / problem.n
        variances = self._posterior(self._as_points(slice(None)), 0).reshape(self.design.shape)
        return float(problem.weigh(variances).sum() / problem.n)

    def _probed_shares(self, points: Array, derivative: int) -> Array:
        """The variance at each point over its mean at the samples; the bias is taken to be in proportion."""
        problem, power = self.problem, 0.0
        squares: Array | float = 0.0
        step = 1.0 if problem.linear else problem.perturbation
        base, fit = (
            (0.0, 0.0) if problem.linear else (self.values(points, derivative), self.study.fit(self.h))
        )
        for index in range(PROBES):
            v = step * problem.probe(index, Stream.CHECK) + (0.0 if problem.linear else problem.y)
            squares += (self.values(points, derivative, v) - base) ** 2
            kept = problem.apply(v, self.h) - fit
            power += problem.inner(kept, kept) / problem.n
        return np.asarray(squares / max(power, 1e-300))

    def _voids_among(self, samples: Samples) -> Voids:
        return Voids(samples, self.problem.streams.generator(Stream.CHECK, 1))

    def _voids(self, table: Array, derivative: int) -> Array:
        def fit(table: Array) -> Array:
            return self.values(table if self.has_columns else table[:, 0], derivative)

        voids = self._voids_among(self._samples)
        if self._has_posterior and not derivative:
            return voids.bend(fit, table)
        return voids.drift(lambda rows: fit(self._x[rows]), table, fit(table))

    def _term_voids(self, table: Array, derivative: int) -> Array:
        """A term is as sure as the data are close in its own column."""
        assert self.offered.additive
        effects = self.offered.additive.effects(self.problem.y, self.h)

        def term(column: int, points: Array) -> Array:
            def effect(x: Array) -> Array:
                return effects.effect(column, x[:, 0])

            return (
                _gradient(effect, points, self._x[:, [column]].std(axis=0))[:, 0]
                if derivative
                else effect(points)
            )

        def of_term(column: int) -> Array:
            own, x, fit = self._x[:, [column]], table[:, [column]], functools.partial(term, column)
            voids = self._voids_among(Samples(self.design, own))
            return voids.drift(lambda rows: fit(own[rows]), x, fit(x)) if derivative else voids.bend(fit, x)

        errors = np.column_stack([of_term(column) for column in range(table.shape[1])])
        return errors if derivative else np.asarray(errors.sum(axis=1))


def _sum_of_effects(effects: Effects, points: Array, derivative: int) -> Array:
    columns = points.reshape(len(points), -1).T
    return np.asarray(effects.intercept + sum(effects.effect(*pair) for pair in enumerate(columns)))
