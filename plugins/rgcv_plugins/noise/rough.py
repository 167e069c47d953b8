"""A rough scale for data whose noise level cannot be read."""

import numpy as np

from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.design import Layout

#: Enough neighbours for a scale that is good to 1%.
MOST_PAIRS = 50_000


def rough_scale(y: Array, layout: Layout) -> float:
    """The root-mean-square difference between neighbours, at unit weight; always positive."""
    values, weights = _in_order(y, layout)
    step = max(1, len(values) // MOST_PAIRS)
    for stride in sorted({step, 1}, reverse=True):
        differences = values[1::stride] - values[:-1:stride]
        if weights is None:
            differences = differences / np.sqrt(2)
        else:
            differences = differences / np.sqrt(1 / weights[1::stride] + 1 / weights[:-1:stride])
        if (largest := np.abs(differences).max(initial=0.0)) > 0:
            return float(largest * np.sqrt(np.mean((differences / largest) ** 2)))
    return float(np.abs(values).max(initial=0.0)) or 1.0


def _in_order(y: Array, layout: Layout) -> tuple[Array, Array | None]:
    """The observed values and their weights, with neighbours in x or on the grid side by side."""

    def lined_up(array: Array) -> Array:
        return np.moveaxis(array, layout.axes[-1] if layout.axes else 0, -1).ravel()

    values = lined_up(y)
    order: Array | slice = slice(None)
    if layout.x is not None:
        first = layout.x.reshape(len(layout.x), -1)[:, 0]
        order = _sorted_rows(first, values, layout)
    if layout.mask is not None:
        rows = np.arange(values.size)[order]
        order = rows[lined_up(layout.mask)[rows]]
    return values[order], None if layout.weights is None else lined_up(layout.weights)[order]


def _sorted_rows(first: Array, values: Array, layout: Layout) -> Array:
    order = np.argsort(first)
    if np.all(np.diff(first[order]) > 0):
        return order
    # Ties are broken by a hash of y, which neither follows the row order nor sorts the noise.
    scrambled = np.sin(1e4 * (values - values.min()) / (np.ptp(values) or 1.0))
    return np.argsort(first + 1j * scrambled)
