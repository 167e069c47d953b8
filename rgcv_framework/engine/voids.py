"""The error that a fit gains away from the data, where the smoother has no posterior to say so."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage, spatial

from ..contracts.arrays import Array
from ..contracts.design import Layout

LAGS, PAIRS = 12, 400


class Samples:
    """Where the data were observed: at these rows of x, or on the layout's grid."""

    def __init__(self, layout: Layout, x: Array | None) -> None:
        self.shape, self.on_grid = layout.shape, x is None
        mask = np.ones(layout.shape, dtype=bool) if layout.mask is None else layout.mask
        self.rows = np.flatnonzero(mask)
        if x is None:
            # Another channel is further away than anything in this one.
            self.units = np.where(np.isin(np.arange(mask.ndim), layout.axes), 1.0, np.inf)
            sampling = np.minimum(self.units, mask.size)
            indices = ndimage.distance_transform_edt(
                ~mask, sampling, return_distances=False, return_indices=True
            )
            self._closest = np.ravel_multi_index(tuple(indices), mask.shape)
        else:
            self.x = x.reshape(layout.size, -1)
            self.rows = self.rows[np.lexsort(self.x[self.rows].T)]
            self.units = np.maximum(self.x[self.rows].std(axis=0), 1e-300)
            self._tree = spatial.KDTree(self.x[self.rows] / self.units)

    def positions(self, rows: Array) -> Array:
        return np.column_stack(np.unravel_index(rows, self.shape)) if self.on_grid else self.x[rows]

    def nearest(self, points: Array) -> Array:
        """The flat index of each point's closest observed sample."""
        if not self.on_grid:
            return np.asarray(self.rows[self._tree.query(points / self.units)[1]])
        cells = np.clip(np.rint(points), 0, np.subtract(self.shape, 1)).astype(np.intp)
        return np.asarray(self._closest[tuple(cells.T)])

    def distances(self, points: Array, rows: Array) -> Array:
        return np.asarray(np.linalg.norm((points - self.positions(rows)) / self.units, axis=1))


def void_errors(
    samples: Samples, fit_at: Callable[[Array], Array], points: Array, values: Array, rng: np.random.Generator
) -> Array:
    """Squared errors of the `values` at these points, given the fit at any of the samples.

    Away from the closest sample, the truth moves as the fit does over that distance elsewhere, which is its
    variogram; and the values may have moved another way.
    """
    nearest = samples.nearest(points)
    distances = samples.distances(points, nearest)
    if not (distances > 0).any():
        return np.zeros(len(points))
    starts = samples.rows[rng.integers(len(samples.rows), size=LAGS * PAIRS)]
    origins, moving = samples.positions(starts), np.isfinite(samples.units)
    extent = np.linalg.norm(np.ptp(origins, axis=0) / samples.units)
    moves = rng.standard_normal(origins.shape) * moving
    lengths = np.repeat(np.geomspace(1.0 if samples.on_grid else extent / 1000, extent + 1e-9, LAGS), PAIRS)
    moves *= (lengths / np.linalg.norm(moves, axis=1))[:, None] * np.where(moving, samples.units, 0.0)
    ends = samples.nearest(origins + moves)
    lags, squares = samples.distances(origins, ends), (fit_at(ends) - fit_at(starts)) ** 2
    parts = np.array_split(np.argsort(lags, kind="stable"), LAGS)
    knots, heights = (np.array([0.0, *(each[part].mean() for part in parts)]) for each in (lags, squares))
    # Past the longest lag, the truth is taken to go on as a random walk does.
    variogram = np.interp(distances, knots, np.maximum.accumulate(heights))
    return np.asarray(
        variogram * np.maximum(distances / (knots[-1] or 1.0), 1) + (values - fit_at(nearest)) ** 2
    )
