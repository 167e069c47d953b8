"""Cubic B-splines on given knots, and their roughness penalty."""

import numpy as np
from scipy import interpolate, linalg, sparse

from rgcv_framework.contracts.arrays import Array, chunks

from ..solvers.rows import Rows

#: The recurrence holds a dozen vectors, which at this length stay in the processor's cache.
CHUNK = 8192
#: Cells of the table that finds a point's knot interval without a search.
TABLE_CELLS = 32_768


def place_knots(values: Array, count: int) -> Array:
    """About `count` of the sorted, distinct `values`, with both ends; all of them if there are no more.

    A smoothing spline's bandwidth goes as density^(-1/4), and so does the knots' spacing.
    """
    if len(values) <= count:
        return values
    demand = values[2:] - values[:-2]
    for part in chunks(len(demand)):
        root = np.sqrt(demand[part] / (values[-1] - values[0]))
        demand[part] = root * np.sqrt(root)
    # However densely points crowd, as they do at one end of a logarithmic scale, they get some knots.
    np.maximum(demand, demand.mean() / 4, out=demand)
    # A point can hold only one knot, so what the sparsest points cannot use goes to the others.
    while demand.max() > 1.05 * (step := demand.sum() / (count - 2)):
        np.minimum(demand, step, out=demand)
    # The irrational offset keeps rounding from deciding between equally spaced points.
    inner = np.searchsorted(np.cumsum(demand, out=demand), step * (np.arange(count - 2) + np.sqrt(0.3))) + 1
    return values.take(np.unique(np.concatenate([[0], inner, [len(values) - 1]])))


class SplineBasis:
    """The `len(knots) + 2` cubic B-splines on increasing knots, continued as straight lines beyond them.

    Coefficients c, slopes d and the second derivatives g at the knots are linked by
    `diff(c) = value_steps * d` and `diff(d) = slope_steps * g`. Using these as sums, never as
    quotients, is what keeps everything accurate when knots nearly coincide.
    """

    def __init__(self, knots: Array) -> None:
        self.knots = knots
        self.size = len(knots) + 2
        self._padded = np.r_[knots[0], knots[0], knots, knots[-1], knots[-1]]
        self.value_steps = (self._padded[3:] - self._padded[:-3]) / 3
        self.slope_steps = (self._padded[3:-1] - self._padded[1:-3]) / 2

    def locate(self, x: Array) -> Array:
        """The knot interval of each x, or the nearest one."""
        inner = self.knots[1:-1]
        if len(x) < TABLE_CELLS or len(inner) < 2:
            return np.searchsorted(inner, x, side="right").astype(np.int32)

        def cell(points: Array) -> Array:
            scaled = (points - inner[0]) * (TABLE_CELLS / (inner[-1] - inner[0])) + 1
            cells: Array = np.clip(scaled, 0, TABLE_CELLS + 2, out=scaled).astype(np.intp)
            return cells

        held = np.bincount(cell(inner), minlength=TABLE_CELLS + 3)
        table, intervals = (
            np.where(held > 0, -1, np.cumsum(held)).astype(np.int32),
            np.empty(len(x), np.int32),
        )
        for part in chunks(len(x)):
            intervals[part] = table.take(cell(x[part]))
        unsure = np.flatnonzero(intervals < 0)
        intervals[unsure] = np.searchsorted(inner, x[unsure], side="right")
        return intervals

    def local(self, x: Array, derivative: int = 0) -> tuple[Array, Array]:
        """For each x, its interval i and the values, `(n, 4)`, of B-splines i to i + 3.

        On long data this is about five times as fast as SciPy's `BSpline.design_matrix`.
        """
        intervals, values = self.locate(x), np.empty((len(x), 4))
        for part in chunks(len(x), CHUNK):
            inside = np.clip(x[part], self.knots[0], self.knots[-1])
            for k, column in enumerate(self._recur(inside, intervals[part], derivative)):
                values[part, k] = column
        beyond = np.flatnonzero((x < self.knots[0]) | (x > self.knots[-1]))
        if len(beyond) and derivative == 0:
            ends = np.clip(x[beyond], self.knots[0], self.knots[-1])
            values[beyond] += (x[beyond] - ends)[:, None] * self.local(ends, 1)[1]
        elif derivative > 1:
            values[beyond] = 0
        return intervals, values

    def _recur(self, x: Array, intervals: Array, derivative: int) -> list[Array]:
        """The recurrence of Cox and de Boor, whose last `derivative` steps differentiate."""
        at = intervals.astype(np.intp)
        left = [x - self._padded[2 - k :].take(at) for k in range(3)]
        right = [self._padded[3 + k :].take(at) - x for k in range(3)]
        values: list[Array] = [np.ones(1)]
        for degree in (1, 2, 3):
            raised: list[Array] = []
            for k, value in enumerate(values):
                behind, ahead = left[degree - 1 - k], right[k]
                share = value / (behind + ahead)
                down, up = (-degree, degree) if degree > 3 - derivative else (ahead, behind)
                raised[k:] = [raised[k] + down * share if k else down * share, up * share]
            values = raised
        return values

    def matrix(self, x: Array, derivative: int = 0) -> sparse.csr_array:
        """The design matrix, `(len(x), size)`, of the splines or of a derivative up to the third."""
        return Rows(*self.local(x, derivative), self.size).matrix()

    def unresolved(self, x: Array, derivative: int = 0) -> Array:
        """The prior's variance that the basis leaves out, at h = 1: between the knots, and beyond them.

        The prior is integrated Brownian motion (Wahba 1978), here taken as held in value and slope at each knot.
        """
        inside = np.clip(x, self.knots[0], self.knots[-1])
        intervals = self.locate(inside)
        widths, beyond = np.diff(self.knots)[intervals], np.abs(x - inside)
        shares = (inside - self.knots[intervals]) / widths
        bridge = shares * (1 - shares)
        if derivative:
            return np.asarray(widths * bridge * (1 - 3 * bridge) + beyond)
        return np.asarray(((widths * bridge) ** 3 + beyond**3) / 3)

    def thinned(self, coefficients: Array, gap: float) -> "tuple[SplineBasis, Array]":
        """The natural spline through this one's values at knots that are at least `gap` apart."""
        inner = self.knots[1:-1][
            (np.diff(self.knots)[:-1] >= gap) & (self.knots[1:-1] <= self.knots[-1] - gap)
        ]
        knots = np.r_[self.knots[0], inner, self.knots[-1]]
        spline = interpolate.make_interp_spline(knots, self.matrix(knots) @ coefficients, bc_type="natural")
        return SplineBasis(knots), spline.c

    def lines(self) -> Array:
        """Coefficients, `(size, 2)`, of the constant 1 and of x less a central value."""
        return np.column_stack([np.ones(self.size), _integrate(np.ones(self.size - 1), self.value_steps)])

    def curvature_root(self) -> Array:
        """The upper Cholesky factor, in banded storage, of T in `integral f''^2 = g' T g`."""
        band = np.array([np.append(0, np.diff(self.knots) / 6), self.slope_steps * 2 / 3])
        root: Array = linalg.cholesky_banded(band)
        return root

    def bends(self) -> Array:
        """Coefficients, `(size, size - 2)`, of splines that with `lines` span the basis.

        The penalty `integral f''^2` of `lines() @ a + bends() @ b` is `b @ b`.
        """
        curvatures = linalg.solve_banded((0, 1), self.curvature_root(), np.eye(len(self.knots)))
        return _integrate(_integrate(curvatures, self.slope_steps), self.value_steps)

    def penalty(self) -> Array:
        """The matrix P, `(size, size)`, with `integral f''^2 = c' P c`."""
        slopes = np.diff(np.eye(self.size), axis=0) / self.value_steps[:, None]
        curvatures = np.diff(slopes, axis=0) / self.slope_steps[:, None]
        above, diagonal = self.curvature_root()
        root = diagonal[:, None] * curvatures
        root[:-1] += above[1:, None] * curvatures[1:]
        penalty: Array = root.T @ root
        return penalty


def _integrate(rates: Array, steps: Array) -> Array:
    """Running sums of `steps * rates` from the middle outwards, so that a far tail costs no precision."""
    increments, middle = (rates.T * steps).T, len(steps) // 2
    before = -np.cumsum(increments[:middle][::-1], axis=0)[::-1]
    return np.concatenate([before, np.zeros_like(increments[:1]), np.cumsum(increments[middle:], axis=0)])
