"""What every curve family needs to know about the positions."""

from collections.abc import Callable

import numpy as np

from rgcv_framework import InputError, Layout
from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.sorting import sorted_values

#: The share of the samples' degrees of freedom that a fit may use at the lower bound of h.
MOST_USED = 0.95


def positions(layout: Layout, user: str) -> Array:
    """Each sample's x, flat; on a grid with one axis, its index."""
    if layout.x is None and layout.size == max(layout.shape, default=0):
        return np.arange(layout.size, dtype=float)
    if layout.x is not None and layout.x.size == layout.size:
        return np.asarray(layout.x, dtype=float).ravel()
    found = f"y has shape {layout.shape}" if layout.x is None else f"x has shape {layout.x.shape}"
    raise InputError(f"{user} is for curves, with one x for each y, but {found}")


def precisions(layout: Layout) -> Array | None:
    """Each sample's weight, flat, and zero where it is missing; None if all are 1."""
    weights = layout.mask if layout.weights is None else layout.weights
    return None if weights is None else np.asarray(weights, dtype=float).ravel()


def distinct(x: Array, weights: Array | None, least: int, user: str) -> Array:
    """The different values of x among the observed samples, in order."""
    values = sorted_values(x if weights is None else x[weights > 0])
    rises = values[1:] > values[:-1]
    if not rises.all():
        values = values[np.append(True, rises)]
    if len(values) < least:
        raise InputError(f"{user} needs at least {least} distinct values of x, but there are {len(values)}")
    return values


def checked_derivative(derivative: int, highest: int, user: str) -> int:
    if derivative not in range(highest + 1):
        raise InputError(f"{user} has derivatives of order 0 to {highest}, not {derivative!r}")
    return int(derivative)


def neighbourhoods(values: Array, targets: Array, radius: float) -> tuple[Array, Array]:
    """For each target, the slice of the sorted, distinct values with `abs(value - target) <= radius`."""
    padded = np.concatenate([[-np.inf], values, [np.inf]])
    starts = np.searchsorted(values, targets - radius, side="left")
    stops = np.searchsorted(values, targets + radius, side="right")
    # The sums above round differently from the distances that define the slice.
    starts += (targets - padded[starts + 1] > radius).astype(np.intp) - (targets - padded[starts] <= radius)
    stops += (padded[stops + 1] - targets <= radius).astype(np.intp) - (padded[stops] - targets > radius)
    return starts, np.maximum(stops, starts)


class Pooled:
    """The observed samples, grouped by their x.

    Attributes:
        values: The distinct observed x, in order.
        groups: For each sample, its place in `values`; any valid place if it is missing.
        weights: Each sample's weight.
        missing: The rows that have none.
    """

    def __init__(self, layout: Layout, user: str) -> None:
        self.shape, self.x = layout.shape, positions(layout, user)
        weights = precisions(layout)
        self.values = distinct(self.x, weights, 2, user)
        self.groups = np.minimum(np.searchsorted(self.values, self.x), len(self.values) - 1)
        self.weights = np.ones(layout.size) if weights is None else weights
        self.missing = np.flatnonzero(self.weights == 0)
        self.span = float(self.values[-1] - self.values[0])
        self.spacing = float(np.median(np.diff(self.values)))

    def bounds(self, diagonal: Callable[[float], Array], low: float, high: float) -> tuple[float, float]:
        """Raise `low` until some residual freedom is left, for with none the closest points decide GCV."""
        while 2 * low < high and diagonal(low).sum() > MOST_USED * (len(self.x) - len(self.missing)):
            low *= 1.3
        return low, high
