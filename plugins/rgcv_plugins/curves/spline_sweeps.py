"""Compiled sweeps along the knots, for `BandedSpline`.

The state of interval j is (g[j + 1], c[j], d[j], g[j]), in the terms of `SplineBasis`. The next interval's
(c, d, g) follow from it by sums alone. A backward sweep expresses each g[j + 1] by the state before it; that
row of the triangular factor is kept in `pivots`, and the factor of the first (c, d, g) in `first`.
"""

import math

import numpy as np

from rgcv_framework.contracts.arrays import Array

from ..compiling import compiler

compiled = compiler()


@compiled
def _triangularise(rows: Array) -> None:
    """Givens rotations, which keep light rows accurate beside heavy ones."""
    for column in range(rows.shape[1]):
        for row in range(column + 1, rows.shape[0]):
            if rows[row, column] != 0:
                length = math.sqrt(rows[column, column] ** 2 + rows[row, column] ** 2) + 1e-150
                cos, sin = rows[column, column] / length, rows[row, column] / length
                for k in range(column, rows.shape[1]):
                    upper, lower = rows[column, k], rows[row, k]
                    rows[column, k], rows[row, k] = cos * upper + sin * lower, cos * lower - sin * upper
                rows[row, column] = 0


@compiled
def factorise(data: Array, steps: Array, widths: Array, root_h: float) -> tuple[Array, Array]:
    pivots, ahead, rows = np.empty((len(data), 4)), np.zeros((3, 3)), np.empty((9, 4))
    for j in range(len(data) - 1, -1, -1):
        for i in range(3):
            rows[i, 0], rows[i, 1] = ahead[i, 2], ahead[i, 0]
            rows[i, 2], rows[i, 3] = ahead[i, 0] * steps[j, 0] + ahead[i, 1], ahead[i, 1] * steps[j, 1]
        for i in range(4):
            for k in range(4):
                rows[3 + i, k] = data[j, i, k]
            rows[7, i] = rows[8, i] = 0
        # The integral of a squared line: its mean, squared, plus a twelfth of its rise, squared.
        mean = root_h * math.sqrt(widths[j]) / 2
        rows[7, 0], rows[7, 3], rows[8, 0], rows[8, 3] = mean, mean, mean / 3**0.5, -mean / 3**0.5
        _triangularise(rows)
        for k in range(4):
            pivots[j, k] = rows[0, k]
        for i in range(3):
            for k in range(3):
                ahead[i, k] = rows[1 + i, 1 + k]
    return pivots, ahead


@compiled
def solve(pivots: Array, first: Array, steps: Array, last_map: Array, moments: Array) -> Array:
    """The coefficients for each column of `moments`."""
    count, width = len(pivots), moments.shape[1]
    pulls, out = np.empty((count, width)), np.empty_like(moments)
    g_next, c, d, g = np.zeros(width), np.zeros(width), np.zeros(width), np.zeros(width)
    for i in range(4):
        for k in range(width):
            moment = moments[count - 1 + i, k]
            g_next[k] += last_map[i, 0] * moment
            c[k] += last_map[i, 1] * moment
            d[k] += last_map[i, 2] * moment
            g[k] += last_map[i, 3] * moment
    for j in range(count - 1, -1, -1):
        for k in range(width):
            if j < count - 1:
                g_next[k], g[k] = g[k], d[k] * steps[j, 1]
                d[k] += c[k] * steps[j, 0]
                c[k] += moments[j, k]
            pulls[j, k] = pull = g_next[k] / pivots[j, 0]
            c[k] -= pivots[j, 1] * pull
            d[k] -= pivots[j, 2] * pull
            g[k] -= pivots[j, 3] * pull
    for k in range(width):
        c[k] /= first[0, 0]
        d[k] = (d[k] - first[0, 1] * c[k]) / first[1, 1]
        g[k] = (g[k] - first[0, 2] * c[k] - first[1, 2] * d[k]) / first[2, 2] ** 2
        d[k] = (d[k] - first[1, 2] * g[k]) / first[1, 1]
        c[k] = (c[k] - first[0, 1] * d[k] - first[0, 2] * g[k]) / first[0, 0]
    for j in range(count):
        for k in range(width):
            following = pulls[j, k] - pivots[j, 1] * c[k] - pivots[j, 2] * d[k] - pivots[j, 3] * g[k]
            following /= pivots[j, 0]
            for i in range(4 if j == count - 1 else 0):
                out[j + i, k] = c[k] + last_map[i, 0] * following + last_map[i, 2] * d[k]
                out[j + i, k] += last_map[i, 3] * g[k]
            out[j, k] = c[k]
            c[k] += steps[j, 0] * d[k]
            d[k] += steps[j, 1] * g[k]
            g[k] = following
    return out


@compiled
def covariance_roots(pivots: Array, first: Array, steps: Array) -> Array:
    """For each interval, L with L L' the posterior covariance of its state."""
    roots, rows = np.zeros((len(pivots), 4, 4)), np.zeros((4, 3))
    for k in range(3):
        for i in range(k, -1, -1):
            rest = 1.0 if i == k else 0.0
            for m in range(i + 1, k + 1):
                rest -= first[i, m] * rows[k, m]
            rows[k, i] = rest / first[i, i]
    for j in range(len(pivots)):
        for k in range(4):
            c, d, g = rows[k, 0], rows[k, 1], rows[k, 2]
            own = 1.0 if k == 3 else 0.0
            following = (own - pivots[j, 1] * c - pivots[j, 2] * d - pivots[j, 3] * g) / pivots[j, 0]
            roots[j, 0, k], roots[j, 1, k], roots[j, 2, k], roots[j, 3, k] = following, c, d, g
            rows[k, 0], rows[k, 1], rows[k, 2] = c + steps[j, 0] * d, d + steps[j, 1] * g, following
        _triangularise(rows)
    return roots
