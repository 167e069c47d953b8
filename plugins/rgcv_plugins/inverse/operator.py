"""Tikhonov regularisation of any linear operator."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import linalg, sparse

from rgcv_framework import Design, InputError
from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.family import Smoother
from rgcv_framework.contracts.modes import SolutionModes
from rgcv_framework.contracts.operators import Images, random_unknowns

from ..solvers.bounds import END_FREEDOM
from ..solvers.iterative import IterativeSmoother, Map, Solution, Solver, conjugate_gradients, dot, factorised
from ..solvers.ridge import RESOLUTION, DenseShrinker, ridge_modes
from .leading import LEADING_MODES, leading_modes, solution_modes
from .maps import LinearMap
from .nonnegative import NonNegative

#: The most modes that are found by default.
DENSE_MODES = 2048
#: The most values in a matrix that is factorised by default, and on request.
DENSE_VALUES, MOST_DENSE_VALUES = 2**24, 2**27
SINGLE_RESOLUTION = 1e-7
#: Precise data want an h far below the least squared singular value.
DEPTH = 1e-10
#: GCV is undefined at interpolation, so this share of the degrees of freedom is kept from the fit.
SPARE_SHARE = 1e-5
#: For iterating, relative to the h at which K and the penalty are equally large: the start and the ends of the range.
FIRST_H, LEAST_H, GREATEST_H = 1e-2, 1e-14, 1e13
#: A sparse penalty is factorised for a preconditioner once it outweighs K by this much.
STIFF_PENALTY = 100.0
MOST_STEPS = 10_000
#: A residual this small beside the right-hand side is rounding.
ROUNDING = 1e-14


@dataclass(frozen=True, eq=False)
class Operator:
    """K x, where x minimises `sum w (K x - y)^2 + h |L x|^2`. `rgcv.regularize` explains the options."""

    name: ClassVar[str] = "operator"
    K: Any = None
    penalty: Any = None
    matrix_free: bool | None = None
    nonnegative: bool = False

    @classmethod
    def example(cls) -> Self:
        """Running sums of 40 unknowns, for `check_family`."""
        return cls(np.tri(40))

    def bind(self, design: Design) -> Smoother:
        if self.K is None:
            raise InputError("the family 'operator' needs K; see rgcv.regularize")
        operator = LinearMap(self.K, "K", design)
        penalty = None if self.penalty is None else LinearMap(self.penalty, "penalty", design)
        rows, unknowns = operator.shape
        if rows != design.size:
            raise InputError(f"K has {rows} rows, but y has {design.size} values")
        if penalty and penalty.shape[1] != unknowns:
            raise InputError(f"penalty has {penalty.shape[1]} columns, but K has {unknowns}")
        weights = np.ones(design.shape) if design.weights is None else design.weights
        balance = operator.squared_norm(weights.ravel()) / (penalty.squared_norm() if penalty else 1.0)
        iterates = self._iterates(operator, penalty)
        if self.nonnegative:
            bounds = (
                LEAST_H * balance,
                (GREATEST_H if penalty else min(operator.shape) / END_FREEDOM) * balance,
            )
            modes = LEADING_MODES if iterates else DENSE_MODES
            return NonNegative(
                design, operator, penalty, bounds, FIRST_H * balance, modes, matrix_free=self.matrix_free
            )
        if not iterates:
            return Factorised(design, operator, penalty, weights)
        return (GeneralForm if penalty else IdentityPenalty)(design, operator, penalty, weights, balance)

    def images(self, design: Design) -> Images:
        operator = LinearMap(self.K, "K", design)
        white, walks = random_unknowns(design, operator.shape[1])
        is_smooth = False
        if self.penalty is not None:
            penalty = LinearMap(self.penalty, "penalty", design)
            rough, smooth = (np.sum(penalty.forward(x[:1]) ** 2) / np.sum(x[0] ** 2) for x in (white, walks))
            is_smooth = bool(smooth < rough / 2)
        return Images(operator.forward(white), operator.forward(walks), is_smooth)

    def _iterates(self, operator: LinearMap, penalty: LinearMap | None) -> bool:
        rows, unknowns = operator.shape
        values = unknowns * (max(rows, unknowns, penalty.shape[0]) if penalty else rows)
        if self.matrix_free is None:
            return values > DENSE_VALUES or (unknowns if penalty else min(rows, unknowns)) > DENSE_MODES
        if not self.matrix_free and values > MOST_DENSE_VALUES:
            raise InputError(f"K has shape {operator.shape}, too large to factorise; leave matrix_free unset")
        return self.matrix_free


class Factorised(DenseShrinker):
    """The generalized singular value decomposition, by way of the standard form."""

    def __init__(
        self, design: Design, operator: LinearMap, penalty: LinearMap | None, weights: Array
    ) -> None:
        self.design, self.operator = design, operator
        self.limit = "what the penalty leaves free" if penalty else "zero"
        matrix, free = operator.dense(), 0
        #: The unknowns that the penalty leaves free, and then those of unit penalty.
        self.directions: Array | None = None
        if penalty:
            rough = penalty.dense()
            _, sizes, right = linalg.svd(rough, full_matrices=len(rough) < rough.shape[1], check_finite=False)
            rank = int(np.sum(sizes > (SINGLE_RESOLUTION if penalty.single else RESOLUTION) * sizes[0]))
            self.directions, free = (
                np.hstack([right[rank:].T, right[:rank].T / sizes[:rank]]),
                len(right) - rank,
            )
            matrix = matrix @ self.directions
        super().__init__(ridge_modes(matrix[:, :free], matrix[:, free:], weights.ravel()), weights)
        self.bounds = self.default_bounds(DEPTH, DEPTH if design.noise.known else SPARE_SHARE * design.size)

    def solve(self, v: Array, h: float) -> Array:
        unknown = self.modes.mixtures @ (self.gains(h) * self.analyze(v))
        return self.operator.shaped(unknown if self.directions is None else self.directions @ unknown)

    def solution_modes(self, least: float) -> SolutionModes:
        return solution_modes(self.operator, self.modes, self.directions, self.weights)


class GeneralForm(IterativeSmoother):
    """Conjugate gradients on the normal equations."""

    advice = (
        "Scale the unknowns so that K's columns are alike in size, or pass the penalty as a sparse matrix."
    )

    def __init__(
        self, design: Design, operator: LinearMap, penalty: LinearMap | None, weights: Array, balance: float
    ) -> None:
        super().__init__(design)
        self.operator, self.penalty, self.weights, self.balance = operator, penalty, weights.ravel(), balance
        self.first_h = FIRST_H * balance
        self.bounds = LEAST_H * balance, GREATEST_H * balance
        self._preconditioners: dict[int, Map] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_preconditioners": {}}

    def has_failed(self, h: float) -> bool:
        return h in self.failures

    def _preconditioner(self, h: float) -> Map:
        """The inverse of the penalty plus a multiple of the identity that stands for K'W K; one for each decade."""
        if not (self.penalty and sparse.issparse(self.penalty.matrix) and h > STIFF_PENALTY * self.balance):
            return lambda residual: residual
        decade = round(math.log10(h / self.balance))
        if decade not in self._preconditioners:
            shift = self.penalty.squared_norm() / 10**decade * sparse.eye_array(self.operator.shape[1])
            self._preconditioners[decade] = factorised(self.penalty.matrix.T @ self.penalty.matrix + shift)
        return self._preconditioners[decade]

    def solver(self, v: Array) -> Solver:
        return functools.partial(self._iterate, self.operator.adjoint(self.weights * v.reshape(1, -1)))

    def _iterate(self, right: Array, h: float, start: Array | None, tolerance: float) -> Solution:
        operator, penalty, precondition = self.operator, self.penalty, self._preconditioner(h)
        floor, allowed, steps = ROUNDING**2 * dot(right, precondition(right)), np.inf, 0

        def pull(x: Array) -> Array:
            return h * (penalty.adjoint(penalty.forward(x)) if penalty else x)

        def settled(x: Array, energy: float) -> bool:
            """The data and the penalty pull against each other, and what is left is small beside either."""
            nonlocal allowed, steps
            if energy <= allowed or steps % 8 == 0:
                allowed = max(tolerance**2 * dot(force := pull(x), precondition(force)), floor)
            steps += 1
            return energy <= allowed

        def multiply(x: Array) -> Array:
            return operator.adjoint(self.weights * operator.forward(x)) + pull(x)

        x, converged = conjugate_gradients(multiply, precondition, right, start, settled, MOST_STEPS)
        return Solution(x, operator.forward(x).reshape(self.design.shape), converged)

    def solve(self, v: Array, h: float) -> Array:
        return self.operator.shaped(self.finished(v, h).state.copy())

    def solutions(self, v: Array) -> Callable[[float], Array]:
        solves = self.warm_solves(v)
        return lambda h: solves(h).state

    def solution_modes(self, least: float) -> SolutionModes | None:
        return leading_modes(self.operator, self.design, least, LEADING_MODES)


class IdentityPenalty(GeneralForm):
    """With the identity as penalty, the engine can run its own Krylov method."""

    limit = "zero"
    advice = "Scale the unknowns so that K's columns are alike in size, or raise the lower bound."

    def __init__(
        self, design: Design, operator: LinearMap, penalty: LinearMap | None, weights: Array, balance: float
    ) -> None:
        super().__init__(design, operator, penalty, weights, balance)
        self.bounds = LEAST_H * balance, min(operator.shape) * balance / END_FREEDOM
        self.forward, self.adjoint = operator.forward, operator.adjoint
