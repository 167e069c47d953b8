"""The distinct places at which a surface was observed, and the radial functions centred on them."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import spatial

from rgcv_framework import Design, InputError
from rgcv_framework.contracts.arrays import Array

#: Points that stray from a line or plane by less than this share of their extent lie on it.
FLATNESS = 1e-7
WIDEST_SPAN = 1e100
#: Kernel values are made in pieces of about this many, which stay in the cache.
PIECE_VALUES = 2**19
#: Knots are picked from at most this many sites for each knot.
CANDIDATES_PER_KNOT = 12
#: Positions are rounded to this before knots are picked, so that a change of units breaks no tie differently.
KNOT_ROUNDING = 2.0**-24


class Sites:
    """Observed positions with ties pooled, in an order of their own, centred and scaled to unit extent."""

    def __init__(self, design: Design, scales: float | Sequence[float] = 1.0) -> None:
        if design.x is None or design.x.ndim != 2 or design.x.shape[1] not in (2, 3):
            raise InputError(
                "the family 'thin-plate' needs x with 2 or 3 columns; "
                "use 'spline' for one column, 'tikhonov' for a grid, or rgcv.additive for more columns"
            )
        self.dimension = design.x.shape[1]
        self.scales = np.asarray(scales)
        numeric = self.scales.dtype.kind in "fiu" and self.scales.shape in ((), (self.dimension,))
        if not (numeric and np.all((self.scales > 0) & np.isfinite(self.scales))):
            raise InputError(f"scales must be 1 or {self.dimension} positive numbers, not {scales!r}")
        self.row_weights = np.ones(design.shape) if design.weights is None else design.weights
        self.observed = self.row_weights > 0
        distinct, self.index = np.unique(design.x[self.observed], axis=0, return_inverse=True)
        if len(distinct) < self.dimension + 2:
            raise InputError(
                f"a thin-plate spline in {self.dimension} dimensions needs at least {self.dimension + 2} "
                f"distinct points, but x has {len(distinct)}"
            )
        self.extents = np.ptp(distinct, axis=0) / self.scales
        self.centre, self.span = (
            distinct.min(axis=0) + np.ptp(distinct, axis=0) / 2,
            float(self.extents.max()),
        )
        if not 1 / WIDEST_SPAN < self.span < WIDEST_SPAN:
            raise InputError(
                f"x spans {self.span:.3g}, so h would lie beyond what floats can hold; change its units"
            )
        self.points = self.scaled(distinct)
        self._refuse_flat()
        self.weights = np.bincount(self.index, self.row_weights[self.observed])
        self.unobserved = self.scaled(design.x[~self.observed])

    def _refuse_flat(self) -> None:
        spreads = self.points - self.points.mean(axis=0)
        sizes = np.linalg.svd(
            spreads / np.where(self.extents > 0, self.extents / self.span, 1), compute_uv=False
        )
        if sizes[-1] < FLATNESS * sizes[0]:
            raise InputError(
                f"the points are {'collinear' if sizes[1] < FLATNESS * sizes[0] else 'coplanar'}, so they determine "
                "no surface; leave out a column of x that is constant or follows from the others"
            )

    def __len__(self) -> int:
        return len(self.points)

    def scaled(self, x: Array) -> Array:
        return np.asarray((x - self.centre) / (self.span * self.scales))

    def means(self, v: Array) -> Array:
        """The weighted mean of v at each site."""
        return np.bincount(self.index, (self.row_weights * v)[self.observed]) / self.weights

    def rows(self, at_sites: Array, unobserved: Array | float) -> Array:
        values = np.empty(len(self.observed))
        values[self.observed], values[~self.observed] = at_sites[self.index], unobserved
        return values

    @functools.cached_property
    def nearest(self) -> Array:
        """Each site's closest neighbour."""
        return np.asarray(spatial.KDTree(self.points).query(self.points, k=[2])[1][:, 0])

    def knots(self, count: int, rng: np.random.Generator) -> Array:
        """Sites that leave no wide gap, and that lie somewhat closer where the sites do."""
        picks = rng.permutation(len(self))[: CANDIDATES_PER_KNOT * count]
        points = np.round(self.points[picks] / KNOT_ROUNDING) * KNOT_ROUNDING
        spacing = spatial.KDTree(points).query(points, k=[9])[0][:, 0] + KNOT_ROUNDING
        gaps, chosen = np.full(len(points), np.inf), [0]
        for _ in range(count - 1):
            distances = spatial.distance.cdist(points[chosen[-1:]], points, "sqeuclidean")[0]
            chosen.append(int(np.minimum(gaps, distances / spacing, out=gaps).argmax()))
        return np.asarray(self.points[picks[np.unique(chosen)]])


def planes(points: Array) -> Array:
    """The columns that bending leaves free."""
    return np.column_stack([np.ones(len(points)), points])


def kernel(points: Array, knots: Array) -> Array:
    """Green's function of the bending energy: `r^2 log r / 8 pi` in two dimensions, `-r / 8 pi` in three."""
    if points.shape[1] == 3:
        return np.asarray(spatial.distance.cdist(points, knots) / (-8 * np.pi))
    squares: Array = spatial.distance.cdist(points, knots, "sqeuclidean")
    squares += 1e-300
    squares *= np.log(squares)
    squares /= 16 * np.pi
    return squares


def pieces(count: int, width: int, values: int = PIECE_VALUES) -> Iterator[slice]:
    rows = max(values // width, 1)
    return (slice(start, start + rows) for start in range(0, count, rows))
