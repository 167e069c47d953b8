"""The observed samples in order of x."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rgcv_framework import Layout
from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.sorting import sorted_values

from ...curves.samples import positions, precisions

#: A power below this, in a series scaled to a range of 1, is rounding.
NEGLIGIBLE_POWER = 1e-26


@dataclass(frozen=True, eq=False)
class Series:
    """Observed samples in order of x, scaled so that y has a range of 1.

    Attributes:
        rows: Where each came from in the flattened y, which has this `shape`.
        roots: The square roots of the weights, scaled to at most 1.
        unit: What turns a noise level here into the caller's, at unit weight.
    """

    rows: Array
    x: Array
    y: Array
    roots: Array
    unit: float
    shape: tuple[int, ...]

    @classmethod
    def of(cls, y: Array, layout: Layout) -> Self:
        x, weights, y = positions(layout, "this noise model"), precisions(layout), y.ravel()
        rows = layout.order(y)
        if weights is not None:
            rows = rows[weights.take(rows) > 0]
        x = sorted_values(x) if weights is None else x.take(rows)
        _scramble_ties(rows, x, layout.generator())
        values = y.take(rows)
        low, high = float(values.min()), float(values.max())
        unit = high - low or abs(high) or 1.0
        values -= low
        values /= unit
        roots = np.ones(1) if weights is None else np.sqrt(weights.take(rows))
        top = float(roots.max())
        return cls(rows, x, values, np.broadcast_to(roots / top, x.shape), unit * top, layout.shape)

    def __len__(self) -> int:
        return len(self.rows)

    def part(self, part: slice) -> Self:
        return replace(self, rows=self.rows[part], x=self.x[part], y=self.y[part], roots=self.roots[part])

    def steps(self) -> Array:
        """From each sample to the next, scaled so that white noise keeps its level."""
        return np.asarray(np.diff(self.y) / np.hypot(1 / self.roots[1:], 1 / self.roots[:-1]))

    def scattered(self, values: Array, missing: float) -> Array:
        """One value for each sample, in the caller's order."""
        result = np.full(self.shape, missing)
        result.put(self.rows, values)
        return result


def _scramble_ties(rows: Array, x: Array, rng: np.random.Generator) -> None:
    """Shuffle the rows that share an x, whose noise would otherwise be sorted."""
    same = x[1:] == x[:-1]
    if same.any():
        tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
        groups = np.cumsum(np.append(0, ~same))[tied]
        rows[tied] = rows[tied][np.argsort(groups * len(tied) + rng.permutation(len(tied)))]
