"""Samples in a line, and a rough scale for data whose noise level cannot be read."""

import numpy as np

from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.design import Layout
from rgcv_framework.contracts.verdict import Finding

from .fitted import FittedNoise

#: The level of a picture without noise, relative to the typical step between its neighbouring pixels.
NO_NOISE = 1e-3
#: Enough neighbours for a scale that is good to 1%.
ENOUGH = 50_000
#: To thin a long table, x is cut into this many stretches, of which some are kept whole.
STRETCHES = 4096


def neighbouring_order(y: Array, layout: Layout, most: int | None = None) -> Array:
    """Flat indices of the observed samples, in order of x's first column or along the grid's longest axis.

    With `most`, only about that many are listed, in runs of neighbours. Row order does not matter.
    """
    step = 1 if most is None else y.size // most + 1
    if layout.x is None:
        axis = max(layout.axes, key=lambda axis: layout.shape[axis], default=0)
        rows = np.moveaxis(np.arange(y.size).reshape(y.shape), axis, -1).ravel()
        rows = rows if layout.mask is None else rows[layout.mask.ravel()[rows]]
        return rows if step == 1 else rows[np.arange(len(rows)) // 64 % step == 0]
    first = layout.x.reshape(len(y), -1)[:, 0]
    rows = np.arange(len(y)) if layout.mask is None else np.flatnonzero(layout.mask)
    if step > 1:
        first = np.ascontiguousarray(first)
        stretch = ((first - first.min()) / (np.ptp(first) or 1.0) * (STRETCHES - np.pi)).astype(np.int16)
        thinned = rows[(stretch % min(step, STRETCHES) == 0)[rows]]
        rows = thinned if len(thinned) > STRETCHES else rows
    rows = rows[np.argsort(first[rows])]
    if np.all(np.diff(first[rows]) > 0):
        return rows
    # Ties are broken by a hash of y, which neither follows the row order nor sorts the noise.
    scrambled = np.sin(1e4 * (y[rows] - y[rows].min()) / (np.ptp(y[rows]) or 1.0))
    return rows[np.argsort(first[rows] + 1j * scrambled)]


def rough_scale(y: Array, layout: Layout) -> float:
    """The root-mean-square difference between neighbours, as noise at unit weight; always positive."""
    for most in (ENOUGH, None):
        rows = np.unravel_index(neighbouring_order(y, layout, most), y.shape)
        variances = np.ones(len(rows[0])) if layout.weights is None else 1 / layout.weights[rows]
        differences = np.diff(y[rows]) / np.sqrt(variances[1:] + variances[:-1])
        if (largest := np.abs(differences).max(initial=0.0)) > 0:
            return float(largest * np.sqrt(np.mean((differences / largest) ** 2)))
    return float(np.abs(y).max()) or 1.0


def no_noise(y: Array, layout: Layout, reason: Finding) -> FittedNoise:
    """A level so low that the data stay as they are."""
    return FittedNoise(shape=y.shape, sigma=NO_NOISE * rough_scale(y, layout), findings=(reason,))
