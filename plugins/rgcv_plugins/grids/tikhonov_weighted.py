"""Tikhonov smoothing of a grid that has gaps or weights: `(W + h L^order)^-1 W`."""

import copy
from typing import Any, Self

import numpy as np

from rgcv_framework import Design, InputError
from rgcv_framework.contracts.arrays import Array, Bounds, H
from rgcv_framework.contracts.family import Smoother

from ..solvers.iterative import IterativeSmoother, Map, Solution, Solver, conjugate_gradients, dot
from ..solvers.ridge import DenseShrinker, ridge_modes
from .multigrid import Grid, Level
from .tikhonov_filter import TikhonovFilter

#: The most samples for which every mode is found, which makes traces and leave-one-out exact.
DENSE_SIZE = 1024
#: The most samples for which a sparse factorisation beats iterating, by the number of axes.
FACTORED_SIZE = {1: 2**16, 2: 2**14 + 2**12, 3: 2**12}
#: Up to this contrast in the weights, the filter for a complete grid is the better preconditioner.
FILTER_CONTRAST = 12.0
#: Beyond these condition numbers, differences of neighbouring values are lost in single and in double rounding.
SINGLE_CONDITION, STENCIL_CONDITION = 1e12, 1e22
MOST_STEPS = 1000
KEPT_FACTORS = 8


def with_weights(complete: TikhonovFilter, design: Design, weights: Array, per_axis: bool) -> Smoother:
    iterative = IterativeTikhonov(complete, design, weights)
    if per_axis:
        return iterative.per_axis()
    return DenseTikhonov(iterative, weights) if design.size <= DENSE_SIZE else iterative


class IterativeTikhonov(IterativeSmoother):
    """Conjugate gradients, preconditioned at each h by a factorisation, the complete grid's filter, or multigrid."""

    limit = "a constant"
    advice = "Use a lower order, or weights that differ less."

    def __init__(self, complete: TikhonovFilter, design: Design, weights: Array) -> None:
        super().__init__(design)
        self.complete, self.weights = complete, weights
        self.totals = weights.sum(axis=design.axes, keepdims=True)
        if not self.totals.all():
            raise InputError("one channel has no observed values, so nothing can be filled in there")
        self.grid = Grid(self._stacked(weights), complete.order, complete.basis.periodic)
        self.mean_weight = float(weights.mean())
        observed = weights[weights > 0]
        self.bound_scales = np.array([min(np.median(observed), observed.mean()), observed.mean()])
        self.small = self.grid.lengths.prod() <= FACTORED_SIZE.get(len(design.axes), DENSE_SIZE)
        self._systems: dict[bytes, tuple[Map, Map] | None] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_systems": {}}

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

    def _system(self, h: H) -> tuple[Map, Map] | None:
        """The product and the preconditioner on the grid; None where h is too large for that."""
        scales = self.complete.axis_values(h) ** (1 / self.complete.order)
        if (key := scales.tobytes()) not in (systems := self._systems):
            # Factorisations are worth keeping for the next probe; a large grid's buffers are not.
            kept = list(systems.items())[-KEPT_FACTORS:] if self.small else []
            self._systems = systems = dict([*kept, (key, self._new_system(h, Level(self.grid, scales)))])
        return systems[key]

    def _new_system(self, h: H, level: Level) -> tuple[Map, Map] | None:
        if self.small and level.factorable:
            return level.multiply_sparse, level.inverse
        if level.contrast > FILTER_CONTRAST:
            return (
                (level.multiply, level.cycle) if level.stiffest < STENCIL_CONDITION * level.softest else None
            )
        return (
            (level.multiply, self._single_filter(h))
            if level.stiffest < SINGLE_CONDITION * self.mean_weight
            else None
        )

    def _single_filter(self, h: H) -> Map:
        """The inverse for uniform weights, in single precision where the transform allows, which halves its cost."""
        basis = self.complete.basis
        dtype = float if basis.periodic else np.float32
        gains = 1 / (1 + self.complete.penalties(h / self.mean_weight).astype(dtype))

        def precondition(residual: Array) -> Array:
            size = max(residual.max(), -residual.min()) or 1.0
            single = np.multiply(self._unstacked(residual), 1 / size, out=np.empty(self.design.shape, dtype))
            coefficients = basis.analyze(single)
            coefficients *= gains
            return np.asarray(
                np.multiply(
                    self._stacked(basis.synthesize(coefficients)), size / self.mean_weight, dtype=float
                )
            )

        return precondition

    def solver(self, v: Array) -> Solver:
        mean = np.sum(self.weights * v, axis=self.design.axes, keepdims=True) / self.totals
        weights, centred = self.grid.weights, self._stacked(v - mean)
        right = weights * centred
        power = dot(right, centred)

        def solve(h: H, start: Array | None, tolerance: float) -> Solution:
            scale, settling = power, False

            def settled(x: Array, energy: float) -> bool:
                nonlocal scale, settling
                # The scale is worth measuring near the end, and holds once the error is small beside it.
                if not settling and energy <= tolerance**2 * scale:
                    residuals = centred - x
                    residuals *= residuals
                    scale = min(dot(weights, residuals), abs(dot(right, x))) or scale
                    settling = energy < tolerance * scale
                return energy <= tolerance**2 * scale

            if system := self._system(h):
                x, converged = conjugate_gradients(*system, right, start, settled, MOST_STEPS)
            else:
                x, converged = self._on_coefficients(h, right, start, tolerance)
            return Solution(x, self._unstacked(x) + mean, converged)

        return solve

    def _on_coefficients(
        self, h: H, weighted: Array, start: Array | None, tolerance: float
    ) -> tuple[Array, bool]:
        """Here the penalty is diagonal, so that no h is too large."""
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
            return energy <= tolerance**2 * smaller

        right = basis.analyze(self._unstacked(weighted))
        coefficients, converged = conjugate_gradients(
            multiply,
            gains.__mul__,
            right,
            None if start is None else basis.analyze(self._unstacked(start)),
            settled,
            MOST_STEPS,
        )
        return self._stacked(basis.synthesize(coefficients)), converged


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
