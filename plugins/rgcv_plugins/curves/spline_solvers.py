"""The smoothing spline on a given space: what all solvers share, and the Demmler-Reinsch one."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from rgcv_framework.contracts.arrays import Array

from ..solvers.bounds import END_FREEDOM, h_at_edf
from ..solvers.rows import Rows
from .samples import MOST_USED, checked_derivative
from .spline_modes import spline_modes
from .spline_space import SplineSpace

#: Between knots closer than this share of the range, derivatives are lost to rounding.
NEAR_TIE = 1e-6


class SplineSmoother(ABC):
    """Minimises `sum w (v - f)^2 + h integral f''^2` over a space of splines."""

    linear = True
    handles_missing = True
    thread_safe = True
    limit = "a straight line"

    def __init__(self, space: SplineSpace) -> None:
        self.space = space

    @property
    @abstractmethod
    def bounds(self) -> tuple[float, float]: ...

    @abstractmethod
    def trace(self, h: float) -> float: ...

    @abstractmethod
    def _coefficients(self, moments: Array, h: float) -> Array:
        """(B'W B + h P)^-1 times a vector or matrix."""

    @abstractmethod
    def _covariances(self, h: float) -> Array:
        """The `(4, 4)` blocks along the diagonal of (B'W B + h P)^-1."""

    def apply(self, v: Array, h: float) -> Array:
        return self.apply_block(v[None], h)[0]  # type: ignore[no-any-return]

    def apply_block(self, block: Array, h: float) -> Array:
        moments = self.space.moments(block.reshape(len(block), -1))
        fits: Array = (self.space.matrix @ self._coefficients(moments, h)).T.reshape(block.shape)
        return fits

    def diagonal(self, h: float) -> Array:
        return self.space.leverages(self._covariances(h)).reshape(self.space.design.shape)

    def predict(self, v: Array, h: float, x: Array, derivative: int = 0) -> Array:
        space, order = self.space, checked_derivative(derivative, 3, "a cubic spline")
        basis, coefficients = space.basis, self._coefficients(space.moments(v.ravel()), h)
        # The fit cannot bend within less than this, even if all the weight lay in one place.
        stiff = (h / space.span**3 / space.grams.sum()) ** (1 / 3)
        if order and np.diff(basis.knots).min() < (gap := min(NEAR_TIE, stiff / 100)):
            basis, coefficients = basis.thinned(coefficients, gap)
        fit: Array = basis.matrix(space.scaled(np.ravel(x)), order) @ coefficients / space.span**order
        return fit

    def posterior_variance(self, h: float, x: Array, derivative: int) -> Array:
        space, x = self.space, np.ravel(x)
        points = space.scaled(x)
        if derivative:
            # Beyond the ends the slope is theirs; just within, near ties there no longer cancel its digits.
            points = np.clip(points, space.basis.knots[0] + NEAR_TIE, space.basis.knots[-1] - NEAR_TIE)
        intervals, local = space.basis.local(points, derivative)
        apart = Rows(4 * intervals, local, 4 * (space.basis.size - 3)).matrix()
        within = np.einsum("ij,ij->i", apart @ self._covariances(h).reshape(-1, 4), local)
        return np.asarray(
            np.maximum(within, 0) / space.span ** (2 * derivative) + space.unresolved(x, derivative) / h
        )

    def _near_interpolation(self, rank: int, low: float, high: float) -> float:
        """The h in [low, high] at which the basis is all but used up.

        Some residual freedom is kept, for with none GCV is decided by the closest pair of points.
        """
        count = self.space.count
        # Among few distinct x a strong signal is best left almost whole; a basis that can grow need not go so far.
        spare = 1e-4 / count if self.space.complete else 0.01
        edf = min(rank - spare, count - 0.5, MOST_USED * count)
        return h_at_edf(self.trace, edf, low, high)


class SpectralSpline(SplineSmoother):
    """Diagonalises the penalty once, at a cost that is cubic in the number of knots.

    Attributes:
        modes: B-spline coefficients of the orthonormal modes; the first `free` are never penalised.
        halving: For each of the others, the h that halves it.
    """

    def __init__(self, space: SplineSpace) -> None:
        super().__init__(space)
        self.modes, halving = spline_modes(space.gram(), *space.parts())
        self.halving = halving * space.span**3
        self.group_sizes = np.ones(self.modes.shape[1], dtype=int)
        self.free = len(self.group_sizes) - len(halving)

    @cached_property
    def bounds(self) -> tuple[float, float]:
        if not len(self.halving):
            return self.space.span**3, self.space.span**3 / END_FREEDOM
        high = float(self.halving.sum()) / END_FREEDOM
        return self._near_interpolation(len(self.group_sizes), 1e-12 * float(self.halving[-1]), high), high

    def gains(self, h: float) -> Array:
        return np.concatenate([np.ones(self.free), self.halving / (self.halving + h)])

    def trace(self, h: float) -> float:
        return float(self.gains(h).sum())

    def analyze(self, v: Array) -> Array:
        coefficients: Array = self.space.moments(v.ravel()) @ self.modes
        return coefficients

    def synthesize(self, coefficients: Array, h: float) -> Array:
        fit: Array = self.space.matrix @ (self.modes @ (self.gains(h) * coefficients))
        return fit.reshape(self.space.design.shape)

    def pool(self, first: Array, second: Array) -> Array:
        products: Array = first * second
        return products

    def _coefficients(self, moments: Array, h: float) -> Array:
        coefficients: Array = self.modes @ (moments.T @ self.modes * self.gains(h)).T
        return coefficients

    def _covariances(self, h: float) -> Array:
        windows = np.lib.stride_tricks.sliding_window_view(self.modes * np.sqrt(self.gains(h)), 4, axis=0)
        covariances: Array = windows.transpose(0, 2, 1) @ windows
        return covariances
