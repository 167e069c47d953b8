"""The exact minimum of the window estimate's leave-one-out criterion.

The criterion changes only where the radius reaches the distance between two samples. A first pass adds those
changes up in narrow bins, which bounds the criterion within each; only bins that may hold the minimum are sorted.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rgcv_framework.contracts.arrays import Array

from ..compiling import compiler
from .samples import neighbourhoods

compiled = compiler()

MOST_BINS = 2**17
CHUNK_EVENTS = 2**20
#: Distances this close, relative to x's size, differ by rounding alone and make one step.
SAME_DISTANCE = 2e-15


@dataclass(frozen=True, eq=False)
class Sweep:
    """Observed samples in order of x, with their precisions and their weights in the criterion."""

    x: Array
    y: Array
    weights: Array
    loss_weights: Array

    def _windows(self, radius: float) -> tuple[Array, Array]:
        values, firsts = np.unique(self.x, return_index=True)
        starts, stops = np.append(firsts, len(self.x))[np.array(neighbourhoods(values, self.x, radius))]
        return starts, stops

    def entering(self, near: float, far: float) -> Array:
        """How many neighbours join each sample's window between these radii; 0 if it is not judged."""
        inner, outer = self._windows(near), self._windows(far)
        counts: Array = (inner[0] - outer[0] + outer[1] - inner[1]) * (self.loss_weights > 0)
        return counts

    def _events(self, near: float, far: float) -> Iterator[tuple[Array, Array]]:
        """Radii in (near, far] and the criterion's changes there, a chunk at a time."""
        counts, mean = self.entering(near, far), float(self.y.mean())
        centred = self.y - mean
        starts, stops = self._windows(near)
        sums, masses = (
            (totals := np.append(0, np.cumsum(terms)))[stops] - totals[starts] - terms
            for terms in (self.weights * centred, self.weights)
        )
        data = np.array([self.x, centred, self.weights, self.loss_weights, sums, masses])
        windows = np.array([starts, stops, counts])
        for rows in np.array_split(np.flatnonzero(counts), counts.sum() // CHUNK_EVENTS + 1):
            radii, changes = np.empty((2, counts[rows].sum()))
            _walk(data, windows, rows, mean, radii, changes)
            yield radii, changes

    def best_radius(self, near: float, far: float) -> float:
        """The middle of the step in [near, far] on which the criterion is least."""
        last = min(far, self.x[-1] - self.x[0])
        if last <= near:
            return far
        count = int(np.clip(self.entering(near, last).sum() // 16, 1, MOST_BINS))
        width = (last - near) / count
        # The offset keeps the distances of equally spaced samples off the bins' borders.
        origin = near - np.sqrt(0.15) * width
        totals, falls = np.zeros((2, count + 1))
        for radii, changes in self._events(near, last):
            bins = ((radii - origin) / width).astype(np.intp)
            totals += np.bincount(bins, changes, count + 1)
            falls += np.bincount(bins, np.minimum(changes, 0), count + 1)
        levels = np.append(0, np.cumsum(totals))
        hopeful = levels[:-1] + falls <= levels.min() + 1e-12 * np.abs(levels).max()

        first, final = np.flatnonzero(hopeful)[[0, -1]]
        kept = []
        for radii, changes in self._events(
            max(origin + first * width, near), min(origin + (final + 1) * width, last)
        ):
            inside = hopeful[((radii - origin) / width).astype(np.intp)]
            kept.append(np.array([radii[inside], changes[inside]]))
        events = np.hstack(kept)
        radii, changes = events[:, np.argsort(events[0])]
        skipped = np.cumsum(np.where(hopeful, 0, totals))[((radii - origin) / width).astype(np.intp)]
        scores = np.append(0, np.cumsum(changes) + skipped)
        edges = np.r_[near, radii, far]
        real = np.diff(edges) > SAME_DISTANCE * np.abs(self.x).max()
        real[[0, -1]] = hopeful[0], True
        best = int(np.argmin(np.where(real, scores, np.inf)))
        return far if best == len(radii) else float(edges[best] + edges[best + 1]) / 2


@compiled
def _walk(data: Array, windows: Array, rows: Array, mean: float, radii: Array, changes: Array) -> None:
    x, y, weights, loss_weights = data[0], data[1], data[2], data[3]
    at = 0
    for i in rows:
        left, right, total, mass = windows[0, i] - 1, windows[1, i], data[4, i], data[5, i]
        if right - left == 2:
            total, mass, error = 0.0, 0.0, (y[i] + mean) ** 2
        else:
            error = (y[i] - total / mass) ** 2
        for _ in range(windows[2, i]):
            if right == len(x) or (left >= 0 and x[i] - x[left] <= x[right] - x[i]):
                j, left = left, left - 1
            else:
                j, right = right, right + 1
            total, mass = total + weights[j] * y[j], mass + weights[j]
            before, error = error, (y[i] - total / mass) ** 2
            radii[at], changes[at] = abs(x[j] - x[i]), loss_weights[i] * (error - before)
            at += 1
