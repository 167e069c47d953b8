"""The error that a fit gains away from the data."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage, spatial

from ...contracts.arrays import Array
from ...contracts.design import Layout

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


class Voids:
    """Away from the closest sample, the truth is taken to move as the fit does over such distances elsewhere."""

    def __init__(self, samples: Samples, rng: np.random.Generator) -> None:
        self.samples = samples
        self._starts = samples.rows[rng.integers(len(samples.rows), size=LAGS * PAIRS)]
        origins, moving = samples.positions(self._starts), np.isfinite(samples.units)
        extent = np.linalg.norm(np.ptp(origins, axis=0) / samples.units) + 1e-9
        moves = rng.standard_normal(origins.shape) * moving
        lengths = np.repeat(np.geomspace(1.0 if samples.on_grid else extent / 300, extent, LAGS), PAIRS)
        moves *= (lengths / np.linalg.norm(moves, axis=1))[:, None] * np.where(moving, samples.units, 0.0)
        self._ends = samples.nearest(origins + moves)
        self._lags = samples.distances(origins, self._ends)

    def drift(self, fit_at: Callable[[Array], Array], points: Array, values: Array) -> Array:
        """Squared errors of these values, from the variogram of the fit at the samples' flat indices.

        The values may themselves have moved the wrong way from the closest sample's.
        """
        nearest = self.samples.nearest(points)
        squares = (fit_at(self._ends) - fit_at(self._starts)) ** 2
        variogram = _at_lags(self._lags, squares, self.samples.distances(points, nearest), 2)
        return np.asarray(variogram + (values - fit_at(nearest)) ** 2)

    def bend(self, fit: Callable[[Array], Array], points: Array) -> Array:
        """Squared errors of going straight on, from the second differences of a fit that is known at any point.

        A spline's prior forgets its curvature at once, and a smooth truth does not.
        """
        starts, ends = self.samples.positions(self._starts), self.samples.positions(self._ends)
        squares = (fit(starts) - 2 * fit((starts + ends) / 2) + fit(ends)) ** 2
        samples, seen = self.samples, self.samples.positions(self.samples.rows)
        # Distance beyond the data counts twice, since the fit has gone straight for some way before their edge.
        beyond = np.linalg.norm(
            (points - np.clip(points, seen.min(axis=0), seen.max(axis=0))) / samples.units, axis=1
        )
        return _at_lags(
            self._lags / 2, squares, samples.distances(points, samples.nearest(points)) + beyond, 4
        )


def _at_lags(lags: Array, squares: Array, distances: Array, power: int) -> Array:
    """The mean square at each distance, which near zero grows as this power, and beyond the lags as a random walk's."""
    parts = np.array_split(np.argsort(lags, kind="stable"), LAGS)
    knots = np.array([0.0, *(lags[part].mean() for part in parts)])
    heights = np.array([0 * squares[0], *(squares[part].mean(axis=0) for part in parts)])
    columns = np.maximum.accumulate(heights).reshape(len(knots), -1).T ** (1 / power)
    roots = np.column_stack([np.interp(distances, knots, column) for column in columns])
    growth = np.maximum(distances / (knots[-1] or 1.0), 1)[:, None]
    return np.reshape(roots**power * growth, (len(distances), *squares.shape[1:]))
