"""The observed samples in order of x, and what short runs of them say about the noise."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rgcv_framework import Layout
from rgcv_framework.contracts.arrays import Array

from .samples import positions, precisions

#: Runs read from a long series: enough to settle a correlation to 0.01 and a variance to 1%.
MOST_RUNS = 4096
#: A run's power below this, in a series scaled to a range of 1, is rounding.
NEGLIGIBLE_POWER = 1e-26
SEED = 0x5EED


@dataclass(frozen=True, eq=False)
class Series:
    """Observed samples in order of x, scaled so that y has a range of 1.

    Attributes:
        rows: Where each came from in the flattened y.
        roots: The square roots of the weights, scaled to at most 1.
        unit: What turns a noise level here into the caller's, at unit weight.
    """

    rows: Array
    x: Array
    y: Array
    roots: Array
    unit: float

    @classmethod
    def of(cls, y: Array, layout: Layout) -> Self:
        x, weights, y = positions(layout, "this noise model"), precisions(layout), y.ravel()
        rows, x = _in_order(x)
        if weights is not None:
            observed = weights.take(rows) > 0
            rows, x = rows[observed], x[observed]
        _scramble_ties(rows, x, y, weights)
        values = y.take(rows)
        low, high = float(values.min()), float(values.max())
        unit = high - low or abs(high) or 1.0
        values -= low
        values /= unit
        if weights is None:
            return cls(rows, x, values, np.broadcast_to(1.0, x.shape), unit)
        roots = np.sqrt(weights.take(rows))
        return cls(rows, x, values, roots / roots.max(), unit * float(roots.max()))

    def __len__(self) -> int:
        return len(self.rows)

    def part(self, part: slice) -> Self:
        return replace(self, rows=self.rows[part], x=self.x[part], y=self.y[part], roots=self.roots[part])

    def runs(self, length: int, stride: int) -> Array:
        """Indices, `(length, runs)`, of evenly spread runs of neighbours, at least `stride` apart."""
        count = min((len(self) - length) // stride + 1, MOST_RUNS)
        starts = np.linspace(0, len(self) - length, count).astype(np.intp)
        return starts + np.arange(length)[:, None]

    def detrended(self, runs: Array, degree: int) -> tuple[list[Array], list[Array]]:
        """For each degree up to this one, the weighted residuals in each run and the orthonormal polynomial."""
        x, roots = self.x[runs], self.roots[runs]
        spans = x[-1] - x[0]
        t = (x - x[0]) / np.where(spans > 0, spans, 1)
        # A trace of the rank keeps the polynomials distinct among tied x.
        t += 1e-4 * np.outer(np.linspace(0, 1, len(runs)), np.diff(t, axis=0).min(axis=0) < 1e-9)
        y = self.y[runs]
        residuals, column = [(y - y[0]) * roots], roots
        basis: list[Array] = []
        for _ in range(degree + 1):
            for earlier in basis:
                column = column - earlier * dot(earlier, column)
            basis.append(column / np.sqrt(np.maximum(dot(column, column), 1e-300)))
            residuals.append(residuals[-1] - basis[-1] * dot(basis[-1], residuals[-1]))
            column = basis[-1] * t
        return residuals[1:], basis


def dot(first: Array, second: Array) -> Array:
    """The inner products of corresponding columns."""
    products: Array = np.einsum("ij,ij->j", first, second)
    return products


def _in_order(x: Array) -> tuple[Array, Array]:
    """`argsort(x)` and the sorted x. Sorting integers that carry their row is several times faster."""
    row_bits, low = len(x).bit_length(), x.min()
    keys = ((x - low) / (x.max() - low or 1.0) * 2.0 ** (62 - row_bits)).astype(np.int64)
    keys <<= row_bits
    keys |= np.arange(len(x))
    keys.sort()
    keys &= 2**row_bits - 1
    x = x.take(keys)
    if np.all(x[1:] >= x[:-1]):
        return keys, x
    rest = np.argsort(x, kind="stable")
    return keys.take(rest), x.take(rest)


def _scramble_ties(rows: Array, x: Array, y: Array, weights: Array | None) -> None:
    """Put tied rows in an order that neither follows the caller's nor sorts their noise."""
    same = x[1:] == x[:-1]
    if not same.any():
        return
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    groups, members = np.cumsum(np.append(0, ~same))[tied], rows[tied]
    by_value = np.argsort(y[members]) if weights is None else np.lexsort((weights[members], y[members]))
    ranks = np.empty(len(tied), dtype=np.intp)
    ranks[by_value] = np.arange(len(tied))
    members = members[by_value[np.sort(groups * len(tied) + ranks) % len(tied)]]
    shuffle = np.random.default_rng(SEED).permutation(len(tied))
    rows[tied] = members[np.argsort(groups * len(tied) + shuffle)]
