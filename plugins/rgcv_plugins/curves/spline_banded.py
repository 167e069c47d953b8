"""The smoothing spline on many knots, in time and memory linear in their number."""

import functools
from typing import Any

import numpy as np

from rgcv_framework.contracts.arrays import Array

from ..solvers.bounds import END_FREEDOM
from .spline_solvers import SplineSmoother
from .spline_space import SplineSpace

#: The unpenalised fit is taken at this share of the smallest h that matters, found knot by knot.
FAINT = 1e-4


class BandedSpline(SplineSmoother):
    """Eliminates the second derivatives one knot at a time, with rotations.

    A Cholesky factor of B'W B + h P loses every digit at large h or between close knots; this does not.
    """

    def __init__(self, space: SplineSpace) -> None:
        super().__init__(space)
        # Even with all the weight at the ends and the middle, the bends take at most this / 192 h.
        self._high = float(space.grams.sum()) * space.span**3 / 192 / END_FREEDOM
        # The rotations work best on weights near 1.
        self._weight = float(space.grams.max())
        scales = np.sqrt(np.einsum("ijj->ij", space.grams))
        scales[scales == 0] = 1
        sizes, vectors = np.linalg.eigh(space.grams / scales[:, None] / scales[..., None])
        roots = np.sqrt(np.maximum(sizes, 0) / self._weight)[..., None] * vectors.transpose(0, 2, 1)
        self._maps = _state_maps(space.basis.value_steps, space.basis.slope_steps)
        self._rows = (roots * scales[:, None]) @ self._maps
        self._widths = np.diff(space.basis.knots)
        self._steps = np.column_stack([space.basis.value_steps[:-2], space.basis.slope_steps[:-1]])
        self._latest = (-1.0, (np.empty(0), np.empty(0)))

    @functools.cached_property
    def bounds(self) -> tuple[float, float]:
        space = self.space
        halving = space.grams.sum(axis=(1, 2)) * (self._widths * space.span) ** 3
        low = FAINT * float(np.quantile(halving[halving > 0], 0.05))
        return self._near_interpolation(min(space.basis.size, len(space.values)), low, self._high), self._high

    def _factors(self, h: float) -> tuple[Array, Array]:
        latest = self._latest
        if latest[0] != h:
            root = np.sqrt(np.clip(h / self.space.span**3 / self._weight, 1e-100, 1e100))
            latest = self._latest = h, _sweeps().factorise(self._rows, self._steps, self._widths, root)
        return latest[1]

    def _coefficients(self, moments: Array, h: float) -> Array:
        columns = np.ascontiguousarray(moments.reshape(len(moments), -1)) / self._weight
        solved: Array = _sweeps().solve(*self._factors(h), self._steps, self._maps[-1], columns)
        return solved.reshape(moments.shape)

    def _covariances(self, h: float) -> Array:
        roots = self._maps @ _sweeps().covariance_roots(*self._factors(h), self._steps)
        covariances: Array = roots @ roots.transpose(0, 2, 1) / self._weight
        return covariances

    def trace(self, h: float) -> float:
        roots = self._rows @ _sweeps().covariance_roots(*self._factors(h), self._steps)
        return float(np.vdot(roots, roots))

    def log_det(self, h: float) -> tuple[float, int]:
        pivots = self._log_pivots(h)
        far, far_pivots = self._far
        return far_pivots - pivots + len(self.space.basis.knots) * float(np.log(h / far)), 2

    @functools.cached_property
    def _far(self) -> tuple[float, float]:
        """The product of the eigenvalues is 1 in the limit of large h, which fixes the constant."""
        return 1e12 * self._high, self._log_pivots(1e12 * self._high)

    def _log_pivots(self, h: float) -> float:
        pivots, first = self._factors(h)
        return 2 * float(np.log(np.abs(np.append(pivots[:, 0], np.diag(first)))).sum())


def _sweeps() -> Any:
    """Numba takes long to import, and most fits never come here."""
    from . import spline_sweeps

    return spline_sweeps


def _state_maps(value_steps: Array, slope_steps: Array) -> Array:
    """For each interval, the matrix from its state (see `spline_sweeps`) to its four coefficients."""
    following, value, slope, curvature = np.eye(4)
    values, slopes = [np.tile(value, (len(slope_steps) - 1, 1))], slope
    for k, change in enumerate([curvature, following, 0 * following]):
        values.append(values[-1] + value_steps[k : len(value_steps) - 2 + k, None] * slopes)
        slopes = slopes + np.roll(slope_steps, -k)[:-1, None] * change
    return np.stack(values, axis=1)
