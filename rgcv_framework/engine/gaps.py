"""Filling missing samples for smoothers that cannot leave them out."""

import numpy as np
from scipy import ndimage, sparse, spatial

from ..contracts.arrays import Array, Mask
from ..contracts.design import Layout


class GapFiller:
    """A linear map that replaces each missing sample by a mean of its nearest observed ones.

    Probes pass through it too, so the criteria see the filling as part of the smoother.
    """

    def __init__(self, layout: Layout, mask: Mask) -> None:
        self.missing = np.flatnonzero(~mask)
        if not layout.ordered:
            # No row is nearer than another.
            self.matrix = sparse.csr_array(mask.reshape(1, -1) / mask.sum())
            return
        if layout.x is None:
            # Only the rim of a gap can be nearest to it.
            rim = np.flatnonzero(ndimage.binary_dilation(~mask, np.ones((3,) * mask.ndim, bool)) & mask)
            sources, targets = (_grid_positions(layout, flat) for flat in (rim, self.missing))
            count = 2 * len(layout.axes)
        else:
            positions = layout.x.reshape(len(layout.x), -1)
            rim = np.flatnonzero(mask)
            sources, targets, count = positions[rim], positions[self.missing], 2
        count = min(count, rim.size)
        distances, nearest = spatial.KDTree(sources).query(targets, k=np.arange(1, count + 1))
        closest = distances[:, :1]
        shares = np.divide(closest, distances, out=np.ones_like(distances), where=distances > 0) ** 2
        shares /= shares.sum(axis=1, keepdims=True)
        rows = np.arange(0, shares.size + 1, count)
        self.matrix = sparse.csr_array(
            (shares.ravel(), rim[nearest].ravel(), rows), (len(targets), mask.size)
        )

    def fill(self, v: Array) -> Array:
        filled = v.flatten()
        filled[self.missing] = self.matrix @ filled
        return filled.reshape(v.shape)


def _grid_positions(layout: Layout, flat: Array) -> Array:
    positions = np.column_stack(np.unravel_index(flat, layout.shape)).astype(float)
    if layout.channel_axis is not None:
        # Another channel is further away than anything in this one.
        positions[:, layout.channel_axis] *= 1e3 * max(layout.shape)
    return positions
