"""What every curve family needs to know about the positions."""

import numpy as np

from rgcv_framework import InputError, Layout
from rgcv_framework.contracts.arrays import Array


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
    values = np.sort(x if weights is None else x[weights > 0])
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
