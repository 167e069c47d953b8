"""Reading minima and values off functions that are known at a few nodes."""

import numpy as np

from ...contracts.arrays import Array, Mask

STENCIL = 5
SUBDIVISIONS = 16


def _polynomials(nodes: Array, values: Array, centres: Array) -> tuple[Array, Array, Array]:
    """For each row of values, the polynomial through the nodes around its centre.

    Returns coefficients in `(x - nodes[centre]) / scale`, the scales, and whether all values used were finite.
    """
    width = min(STENCIL, len(nodes))
    columns = np.clip(centres - width // 2, 0, len(nodes) - width)[:, None] + np.arange(width)
    rows = np.arange(len(centres))
    local = values[rows[:, None], columns]
    finite = np.isfinite(local).all(axis=1)
    base = np.where(finite, values[rows, centres], 0.0)
    offsets = nodes[columns] - nodes[centres, None]
    scales = np.abs(offsets).max(axis=1)
    vandermonde = (offsets / scales[:, None])[..., None] ** np.arange(width)
    rises = np.where(finite[:, None], local - base[:, None], 0.0)
    coefficients = np.linalg.solve(vandermonde, rises[..., None])[..., 0]
    coefficients[:, 0] = base
    return coefficients, scales, finite


def minimisers(nodes: Array, values: Array, smooth: bool = True) -> Array:
    """Where each row of `values` is least: at the best node, or between its neighbours if `smooth`."""
    # Of equal values take the last, which is the smoothest fit.
    best = len(nodes) - 1 - np.argmin(values[:, ::-1], axis=1)
    if not smooth or len(nodes) < 3:
        return np.asarray(nodes[best])
    coefficients, scales, finite = _polynomials(nodes, values, best)
    coefficients[:, 0] = 0.0
    low, high = (nodes[np.clip(best + step, 0, len(nodes) - 1)] - nodes[best] for step in (-1, 1))
    rows, found = np.arange(len(best)), np.zeros(len(best))
    left, right = low, high
    for _ in range(6):
        trials = np.linspace(left, right, SUBDIVISIONS + 1)
        heights = np.polynomial.polynomial.polyval(trials / scales, coefficients.T, tensor=False)
        found, step = trials[np.argmin(heights, axis=0), rows], (right - left) / SUBDIVISIONS
        left, right = np.maximum(found - step, low), np.minimum(found + step, high)
    improves = np.polynomial.polynomial.polyval(found / scales, coefficients.T, tensor=False) < 0
    # Towards the smoothest fit the values level off, where a polynomial ripples and finds minima that are none.
    improves &= best < len(nodes) - 1
    return np.asarray(nodes[best] + np.where(finite & improves, found, 0.0))


def values_at(nodes: Array, values: Array, points: Array, smooth: bool = True) -> Array:
    """One function or one for each point, known at the nodes, at these points within their span."""
    values, rows = np.broadcast_to(values, (len(points), len(nodes))), np.arange(len(points))
    if not smooth or len(nodes) < 3:
        return np.asarray(
            values[rows, np.clip(np.searchsorted(nodes, points + 1e-12) - 1, 0, len(nodes) - 1)]
        )
    nearest = np.searchsorted((nodes[1:] + nodes[:-1]) / 2, points)
    coefficients, scales, finite = _polynomials(nodes, values, nearest)
    fitted = np.polynomial.polynomial.polyval(
        (points - nodes[nearest]) / scales, coefficients.T, tensor=False
    )
    return np.where(finite, fitted, values[rows, nearest])


def near_minimum(scores: Array, margin: float) -> Mask:
    """The nodes within `margin` of the least score, counting how far a dip may fall between nodes."""
    hopes = scores.copy()
    if np.isfinite(scores).any():
        dips = local_minima(scores)
        with np.errstate(invalid="ignore"):
            rises = np.maximum(scores[dips - 1], scores[dips + 1]) - scores[dips]
        hopes[dips] -= np.where(np.isfinite(rises), rises / 4, 0.0)
    inside: Mask = np.isfinite(hopes) & (hopes <= scores.min() + margin)
    if margin == 0:
        # On a plateau, one node stands for all.
        inside[:-1] &= scores[:-1] != scores[1:]
    return inside


def local_minima(scores: Array) -> Array:
    """The indices of the interior nodes that lie below their neighbours."""
    return 1 + np.flatnonzero((scores[1:-1] < scores[:-2]) & (scores[1:-1] <= scores[2:]))
