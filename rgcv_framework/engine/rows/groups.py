"""Rows that share an x, or a tight cluster of x, and may share an error too."""

from typing import NamedTuple

import numpy as np
from scipy import spatial, special

from ...contracts.arrays import Array

#: Gaps between clusters are at least this many times those within.
CLUSTER_CONTRAST = 5.0
#: Clusters of scattered points are looked for among this many of them.
MOST_POINTS = 1000
#: A smooth fit through fewer means cannot show how they scatter.
FEWEST_GROUPS = 16
FALSE_ALARM = 1e-3
#: Means that scatter less than this many times what their rows imply leave the stated error nearly right.
LEAST_RATIO = 1.5
#: The efficiency of a variance that is read from a median.
MEDIAN_EFFICIENCY = 0.37


def cluster_count(x: Array, most: int) -> int:
    """How many tight clusters x, `(n,)` or `(n, d)`, falls into, if that is from 3 to `most`; else 0."""
    # Many samples for each possible cluster show them as well as all do.
    x = x[:: len(x) // (1000 * max(most, 1) if x.ndim == 1 else MOST_POINTS) + 1]
    most = min(most, len(x) // 2)
    if most < 3:
        return 0
    gaps = np.diff(np.sort(x)) if x.ndim == 1 else _tree(x)
    widest = -np.sort(np.partition(-gaps, most - 1)[:most])
    if x.ndim > 1:
        # Scattered clusters may happen to touch, so the gaps show no one leap; but a few hold nearly all the length.
        count = int(np.sum(gaps > CLUSTER_CONTRAST * np.quantile(gaps, 0.75))) + 1
        return count if 3 <= count <= most and widest[: count - 1].sum() > 0.5 * gaps.sum() else 0
    # widest[c - 2] is the narrowest gap between c clusters, and widest[c - 1] the widest within them.
    counts = 2 + np.flatnonzero(widest[:-1] > CLUSTER_CONTRAST * widest[1:])
    tight = [count for count in counts if count >= 3 and widest[: count - 1].sum() > 0.75 * gaps.sum()]
    return int(max(tight, default=0))


def _tree(x: Array) -> Array:
    """The edges of the shortest tree through the points, by Prim's method."""
    points = (x - x.mean(axis=0)) / np.maximum(x.std(axis=0), 1e-300)
    distances = spatial.distance.squareform(spatial.distance.pdist(points) + 1e-12)
    reach, edges, latest = np.full(len(x), np.inf), [], 0
    for _ in range(len(x) - 1):
        distances[:, latest] = reach[latest] = np.inf
        latest = int(np.minimum(reach, distances[latest], out=reach).argmin())
        edges.append(reach[latest])
    return np.array(edges)


class Groups(NamedTuple):
    """Rows pooled by their x.

    Attributes:
        labels: Each row's group, and `first` each group's first row.
        totals: The sum of each group's weights.
        within: The variance about the means, at unit weight, which has `freedom` degrees of freedom.
    """

    labels: Array
    first: Array
    means: Array
    totals: Array
    within: float
    freedom: int

    @classmethod
    def of(cls, labels: Array, y: Array, weights: Array) -> "Groups":
        totals = np.bincount(labels, weights)
        means, freedom = np.bincount(labels, weights * y) / totals, len(y) - len(totals)
        first = np.empty(len(totals), dtype=np.intp)
        first[labels[::-1]] = np.arange(len(y))[::-1]
        return cls(
            labels, first, means, totals, float(weights @ (y - means[labels]) ** 2) / max(freedom, 1), freedom
        )

    def shared_variance(self, which: Array, fit: Array, edf: float) -> float:
        """That of an error for each group, from a smooth fit to some of the means; 0 unless it clearly shows.

        A median is taken, since a sharp feature of the signal throws out only a few means.
        """
        count, totals = len(fit), self.totals[which]
        if edf > count / 2:
            return 0.0
        squares = totals * (self.means[which] - fit) ** 2 * count / (count - edf)
        ratio = special.fdtri(MEDIAN_EFFICIENCY * (count - edf), self.freedom, 1 - FALSE_ALARM)
        if np.median(squares) / special.chdtri(1, 0.5) <= max(ratio, LEAST_RATIO) * self.within:
            return 0.0
        return max(float((squares.mean() - self.within) / totals.mean()), 0.0)

    def precisions(self, shared: float) -> Array:
        """Those of the means, on the scale of a single row's weight."""
        row_weight = self.totals.sum() / len(self.labels)
        return np.asarray((self.within + row_weight * shared) / (shared + self.within / self.totals))
