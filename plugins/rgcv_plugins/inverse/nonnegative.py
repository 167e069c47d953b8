"""Tikhonov regularisation over unknowns that cannot be negative."""

import math
from collections.abc import Callable

import numpy as np
from scipy import linalg, optimize

from rgcv_framework import Design, Finding, Verdict
from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.modes import SolutionModes

from ..solvers.iterative import FAILURE_REACH, dot
from .leading import leading_modes
from .maps import LinearMap

#: The most unknowns, and values of K, for Lawson and Hanson's exact method, whose cost grows as the cube.
EXACT_UNKNOWNS, EXACT_VALUES = 300, 2**22
MOST_STEPS = 3000
#: An iteration ends once a step lowers the objective by less than this share.
TOLERANCE = 1e-11


class NonNegative:
    """By an active set on small problems, and by L-BFGS-B on others."""

    linear = False
    handles_missing = True
    costly = True
    perturbation = 0.1
    tail_bias = 0.0
    floors = ("that of non-negative least squares",)

    def __init__(
        self,
        design: Design,
        operator: LinearMap,
        penalty: LinearMap | None,
        bounds: tuple[float, float],
        first_h: float,
        most_modes: int,
        *,
        matrix_free: bool | None,
    ) -> None:
        self.design, self.operator, self.penalty = design, operator, penalty
        self.bounds, self.first_h, self.most_modes = bounds, first_h, most_modes
        self.limit = "what the penalty leaves free" if penalty else "zero"
        self.roots = np.ones(design.size) if design.weights is None else np.sqrt(design.weights.ravel())
        self.failures: list[float] = []
        self.factors: tuple[Array, Array, Array] | None = None
        unknowns = operator.shape[1]
        if matrix_free is None:
            matrix_free = unknowns > EXACT_UNKNOWNS or math.prod(operator.shape) > EXACT_VALUES
        if not matrix_free:
            basis, triangle = linalg.qr(self.roots[:, None] * operator.dense(), mode="economic")
            self.factors = basis, triangle, penalty.dense() if penalty else np.eye(unknowns)

    def _unknown(self, v: Array, h: float, start: Array | None) -> Array:
        data = self.roots * v.ravel()
        if self.factors is None:
            return self._descend(data, h, start)
        basis, triangle, rough = self.factors
        stacked, right = (
            np.vstack([triangle, math.sqrt(h) * rough]),
            np.append(data @ basis, np.zeros(len(rough))),
        )
        unit = np.abs(stacked).max() / (np.abs(right).max() or 1.0)
        found = optimize.nnls(stacked / unit, right, maxiter=50 * stacked.shape[1])[0]
        return np.asarray(found / unit)

    def _descend(self, data: Array, h: float, start: Array | None) -> Array:
        operator, penalty = self.operator, self.penalty
        # In these units the objective stays above 1, so that the tolerance is a relative one.
        size = 1e-6 * float(np.linalg.norm(data)) or 1.0
        unit = size / math.sqrt(self.first_h + h)

        def objective(scaled: Array) -> tuple[float, Array]:
            x = unit * scaled[None]
            misfit = self.roots * operator.forward(x) - data
            pull = h * (penalty.adjoint(penalty.forward(x)) if penalty else x)
            slope = operator.adjoint(self.roots * misfit) + pull
            return (dot(misfit, misfit) + dot(x, pull)) / size**2, 2 * unit / size**2 * slope[0]

        found = optimize.minimize(
            objective,
            np.zeros(operator.shape[1]) if start is None else start / unit,
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds(0.0, np.inf),
            options={"ftol": TOLERANCE, "gtol": 0.0, "maxiter": MOST_STEPS},
        )
        if found.nit >= MOST_STEPS:
            self.failures.append(h)
        return np.asarray(unit * found.x)

    def solutions(self, v: Array) -> Callable[[float], Array]:
        known: dict[float, Array] = {}

        def at(h: float) -> Array:
            if h not in known:
                nearest = min(known, key=lambda other: abs(math.log(other / h)), default=h)
                known[h] = self._unknown(v, h, known.get(nearest))
            return known[h]

        return at

    def solution_modes(self, least: float) -> SolutionModes | None:
        modes = leading_modes(self.operator, self.design, least, self.most_modes)
        return modes and modes._replace(nonnegative=True)

    def _fit(self, unknown: Array) -> Array:
        return self.operator.forward(unknown[None]).reshape(self.design.shape)

    def path(self, v: Array) -> Callable[[float], Array]:
        solutions = self.solutions(v)
        return lambda h: self._fit(solutions(h))

    def apply(self, v: Array, h: float) -> Array:
        return self._fit(self._unknown(v, h, None))

    def solve(self, v: Array, h: float) -> Array:
        return self.operator.shaped(self._unknown(v, h, None))

    def has_failed(self, h: float) -> bool:
        return h in self.failures

    def findings(self, h: float) -> list[Finding]:
        if all(abs(math.log(failure / h)) > FAILURE_REACH for failure in self.failures):
            return []
        text = "The solver did not converge near the choice. Scale the unknowns so that K's columns are alike in size."
        return [Finding(Verdict.UNRELIABLE, text)]
