"""Tikhonov smoothing of a grid that has gaps or weights: `(W + h L^order)^-1 W`."""

import copy
import functools
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from rgcv_framework import Design, InputError
from rgcv_framework.contracts.arrays import Array, Bounds, H
from rgcv_framework.contracts.family import Smoother

from ..solvers.iterative import IterativeSmoother, Solution, conjugate_gradients, dot
from ..solvers.ridge import DenseShrinker, ridge_modes
from .multigrid import Grid, Level

if TYPE_CHECKING:
    from .tikhonov import TikhonovFilter

#: The most samples for which every mode is found, which makes traces and leave-one-out exact.
DENSE_SIZE = 1024
#: The most samples for which a sparse factorisation beats iterating, by the number of axes.
FACTORED_SIZE = {1: 2**16, 2: 2**14 + 2**12, 3: 2**12}
#: Up to this contrast in the weights, the filter for a complete grid is the better preconditioner.
FILTER_CONTRAST = 12.0
#: Beyond this condition number, differences of neighbouring values are lost in rounding.
STENCIL_CONDITION = 1e22
MOST_STEPS = 1000
KEPT_LEVELS = 8


def with_weights(complete: "TikhonovFilter", design: Design, weights: Array, per_axis: bool) -> Smoother:
    iterative = IterativeTikhonov(complete, design, weights)
    if per_axis:
        return iterative.per_axis()
    return DenseTikhonov(iterative, weights) if design.size <= DENSE_SIZE else iterative


class IterativeTikhonov(IterativeSmoother):
    """Conjugate gradients, preconditioned at each h by a factorisation, the complete grid's filter, or multigrid."""

    limit = "a constant"
    advice = "Use a lower order, or weights that differ less."

    def __init__(self, complete: "TikhonovFilter", design: Design, weights: Array) -> None:
        super().__init__(design)
        self.complete, self.weights = complete, weights
        self.totals = weights.sum(axis=design.axes, keepdims=True)
        if not self.totals.all():
            raise InputError("one channel has no observed values, so nothing can be filled in there")
        self.grid = Grid(self._stacked(weights), complete.order, complete.basis.periodic)
        self.mean_weight = float(weights.mean())
        observed = weights[weights > 0]
        self.bound_scales = np.array([min(np.median(observed), observed.mean()), observed.mean()])
        self._levels: dict[bytes, Level] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_levels": {}}

    @property
    def bounds(self) -> Bounds:
        return self.bound_scales * self.complete.bounds

    def per_axis(self) -> Self:
        anisotropic = copy.copy(self)
        anisotropic.complete, anisotropic.failures = self.complete.per_axis(), []
        return anisotropic

    def _stacked(self, values: Array) -> Array:
        channels_first = np.moveaxis(values, self.design.channel_axis or 0, 0)
        return np.ascontiguousarray(channels_first).reshape(-1, *self.complete.basis.lengths)

    def _unstacked(self, values: Array) -> Array:
        shape = np.moveaxis(self.weights, self.design.channel_axis or 0, 0).shape
        return np.moveaxis(values.reshape(shape), 0, self.design.channel_axis or 0)

    def _level(self, h: H) -> Level:
        scales = self.complete.axis_values(h) ** (1 / self.complete.order)
        # Factorisations are worth keeping for the next probe; a large grid's buffers are not.
        kept = list(self._levels.items())[-KEPT_LEVELS if self._small else -1 :]
        levels = {scales.tobytes(): Level(self.grid, scales), **dict(kept)}
        level = levels.pop(scales.tobytes())
        self._levels = {**levels, scales.tobytes(): level}
        return level

    @functools.cached_property
    def _small(self) -> bool:
        return bool(self.grid.lengths.prod() <= FACTORED_SIZE.get(len(self.grid.lengths), DENSE_SIZE))

    def iterate(self, v: Array, h: H, start: Array | None, tolerance: float) -> Solution:
        mean = np.sum(self.weights * v, axis=self.design.axes, keepdims=True) / self.totals
        level = self._level(h)
        if self._small and level.factorable:
            solve = functools.partial(self._on_grid, level.matrix, level)
        elif level.contrast <= FILTER_CONTRAST or level.stiffest > STENCIL_CONDITION * level.softest:
            solve = functools.partial(self._by_filter, h)
        else:
            solve = functools.partial(self._on_grid, None, level)
        x, converged = solve(v - mean, start, tolerance)
        return Solution(x, x + mean, converged)

    def _on_grid(
        self, matrix: Any, level: Level, v: Array, start: Array | None, tolerance: float
    ) -> tuple[Array, bool]:
        weights, v = self.grid.weights, self._stacked(v)
        x, converged = conjugate_gradients(
            level.multiply if matrix is None else lambda x: (matrix @ x.ravel()).reshape(x.shape),
            level.cycle if matrix is None else level.inverse,
            weights * v,
            None if start is None else self._stacked(start),
            lambda x, energy: energy <= tolerance**2 * _smaller_part(v, x, weights),
            MOST_STEPS,
        )
        return self._unstacked(x), converged

    def _by_filter(self, h: H, v: Array, start: Array | None, tolerance: float) -> tuple[Array, bool]:
        """Iterates on the coefficients, where the penalty is diagonal and no h is too large."""
        basis, penalties = self.complete.basis, self.complete.penalties(h)
        gains = 1 / (self.mean_weight + penalties)

        def multiply(coefficients: Array) -> Array:
            values = basis.synthesize(coefficients.copy())
            values *= self.weights
            product = basis.analyze(values)
            product += penalties * coefficients
            return product

        def settled(coefficients: Array, energy: float) -> bool:
            # At the solution, W (v - x) is the penalty's product with x.
            residuals = penalties * coefficients
            smaller = min(dot(residuals, residuals) / self.mean_weight, dot(coefficients, right))
            return energy * FILTER_CONTRAST <= tolerance**2 * smaller

        right = basis.analyze(self.weights * v)
        coefficients, converged = conjugate_gradients(
            multiply,
            gains.__mul__,
            right,
            None if start is None else basis.analyze(start),
            settled,
            MOST_STEPS,
        )
        return basis.synthesize(coefficients), converged


def _smaller_part(v: Array, x: Array, weights: Array) -> float:
    residuals = v - x
    return min(dot(weights * residuals, residuals), dot(weights * x, x))


class DenseTikhonov(DenseShrinker):
    limit = "a constant"

    def __init__(self, iterative: IterativeTikhonov, weights: Array) -> None:
        basis = iterative.complete.basis
        penalties = np.broadcast_to(iterative.complete.penalties(1.0), weights.shape).ravel()
        waves = np.column_stack(
            [basis.synthesize(unit.reshape(weights.shape)).ravel() for unit in np.eye(weights.size)]
        )
        free = penalties == 0
        super().__init__(
            ridge_modes(waves[:, free], waves[:, ~free] / np.sqrt(penalties[~free]), weights.ravel()), weights
        )
        self.bounds, self.per_axis = iterative.bounds, iterative.per_axis
