"""A few nodes that stand for the samples wherever these are dense beside the bandwidth."""

import numpy as np
from numpy.polynomial.polynomial import polyvander
from scipy import sparse

from rgcv_framework.contracts.arrays import Array

from .samples import Pooled


def every_value(samples: Pooled) -> tuple[Array, sparse.csr_array]:
    """The distinct x as nodes, and the matrix that takes values there to the samples."""
    count = len(samples.groups)
    entries = (np.ones(count), samples.groups, np.arange(count + 1))
    return samples.values, sparse.csr_array(entries, (count, len(samples.values)))


def condensed(samples: Pooled, width: float, order: int) -> tuple[Array, sparse.csr_array]:
    """As `every_value`, but a cell of this width with more than `order` values has that many nodes.

    They are Chebyshev points, and the matrix interpolates between them. Its transpose bins the samples
    so that the first `order` moments of each cell stay as they were.
    """
    values = samples.values
    # The offset keeps equally spaced samples off the cells' borders, where rounding would place them.
    labels = np.floor((values - values[0]) / width + np.sqrt(0.15))
    firsts = np.flatnonzero(np.append(True, labels[1:] > labels[:-1]))
    held = np.diff(firsts, append=len(values))
    crowded, counts = held > order, np.minimum(held, order)
    lows, spans = values[firsts], values[firsts + held - 1] - values[firsts]
    points = (1 - np.cos(np.pi * np.arange(order) / (order - 1))) / 2
    own = values[np.minimum(firsts[:, None] + np.arange(order), len(values) - 1)]
    nodes = np.where(crowded[:, None], lows[:, None] + spans[:, None] * points, own)

    cells = np.repeat(np.arange(len(firsts)), held)[samples.groups]
    t = (values[samples.groups] - lows[cells]) / np.where(crowded, spans, width)[cells]
    shares = polyvander(t, order - 1) @ np.linalg.inv(polyvander(points, order - 1))
    sparse_rows = np.flatnonzero(~crowded[cells])
    shares[sparse_rows] = np.eye(order)[samples.groups[sparse_rows] - firsts[cells[sparse_rows]]]
    places = np.minimum((np.cumsum(counts) - counts)[:, None] + np.arange(order), counts.sum() - 1)
    columns = places.astype(np.int32).take(cells, axis=0)
    entries = (shares.ravel(), columns.ravel(), np.arange(0, shares.size + 1, order, dtype=np.int32))
    return nodes[np.arange(order) < counts[:, None]], sparse.csr_array(entries, (len(t), counts.sum()))
