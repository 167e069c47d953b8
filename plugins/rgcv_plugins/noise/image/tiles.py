"""A sample of small square tiles from an image or stack, whose cost does not grow with the image."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rgcv_framework.contracts.arrays import Array, Mask
from rgcv_framework.contracts.design import Layout

from .clipping import variance_kept

SIDE = 16
BLOCK = 8
#: Tiles closer than this add little; it is odd so that they do not line up with JPEG's blocks.
SMALLEST_STRIDE = 7
#: With fewer tiles than this, not counting overlap, the level is too uncertain to use.
FEWEST_TILES = 4
#: A tile with a smaller share of observed pixels is not used.
LEAST_OBSERVED = 0.5
#: A limit of the data counts as clipping when this share of the pixels sits on it.
PILE_UP = 2e-4
#: Counts are sparse if, taken for clipped noise, they would keep less than this of its variance.
SPARSE = 0.2
#: A spike makes its tile span this many times what the quiet tiles do, and stands this far out of it.
SPIKE_RANGE, SPIKE_HEIGHT = 5.0, 4.0
#: More spikes than this are part of the noise.
MOST_LONE_SPIKES = 6


@dataclass(frozen=True, eq=False)
class Tiles:
    """One channel's tiles, in units where the sampled values span 0 to 1. Each tile is four blocks.

    Attributes:
        values: (n, 16, 16).
        detail: The same at unit weight, less a local trend; 0 where missing.
        pure: Whether `detail` is noise alone, from the difference of two exposures.
        step: The step to which the values are rounded; 0 if they are not.
        brightness: (n, 4) means of the blocks.
        seen: (n, 16, 16), False where a pixel is missing; None if none can be.
        observed: (n, 4) shares of pixels that are not missing.
        kept: (n, 4) shares of the noise variance that clipping leaves; 0 in a constant block.
        kept_at_top: The same, counting only saturation.
        borders: (n,) whether a tile holds a constant row or column, as at the edge of a constant region.
        limits: Where the values are clipped; infinite if they are not.
        origin: The value, in the data's units, that is 0 here.
        unit: The difference, in the data's units, that is 1 here.
        overlap: How many tiles cover a typical pixel; at least 1.
    """

    values: Array
    detail: Array
    pure: bool
    step: float
    brightness: Array
    seen: Mask | None
    observed: Array
    kept: Array
    kept_at_top: Array
    borders: Mask
    limits: tuple[float, float]
    origin: float
    unit: float
    overlap: float

    @property
    def zero(self) -> float:
        """The brightness that is 0 in the data's units."""
        return -self.origin / self.unit

    @property
    def is_constant(self) -> bool:
        return not self.kept.any()

    @property
    def is_sparse(self) -> bool:
        return bool(self.kept[self.kept > 0].mean() < SPARSE)

    @cached_property
    def blocks(self) -> Array:
        """`detail` as (4 n, 64)."""
        return as_blocks(self.detail).reshape(-1, BLOCK**2)


@dataclass(frozen=True, eq=False)
class Places:
    """Where the tiles are: `corners` has an array for each axis of y but the channel axis."""

    layout: Layout
    corners: dict[int, Array]
    overlap: float

    @property
    def distinct(self) -> float:
        """The number of tiles, not counting overlap."""
        return len(self.corners[self.layout.axes[0]]) / self.overlap

    def cut(self, array: Array, channel: int) -> Array:
        """The (n, 16, 16) tiles of one channel of an array shaped like y."""
        windows = sliding_window_view(array, (SIDE, SIDE), axis=plane_axes(self.layout))
        tiles: Array = windows[tuple(self.corners.get(axis, channel) for axis in range(array.ndim))]
        return tiles

    def subset(self, rows: Array | slice) -> Self:
        return replace(self, corners={axis: corner[rows] for axis, corner in self.corners.items()})


def plane_axes(layout: Layout) -> tuple[int, ...]:
    """The two longest axes, in order; of equally long ones, the last."""
    return tuple(sorted(sorted(layout.axes, key=lambda axis: layout.shape[axis])[-2:]))


def channel_count(layout: Layout) -> int:
    return 1 if layout.channel_axis is None else layout.shape[layout.channel_axis]


def place_tiles(layout: Layout, budget: int) -> Places | None:
    """About `budget` evenly spread tiles in the observed part; None if there is no room for enough."""
    if not layout.is_image or min(layout.shape[axis] for axis in plane_axes(layout)) < SIDE:
        return None
    places = _lattice(layout, budget) if layout.mask is None else _observed(layout, layout.mask, budget)
    return places if places.distinct > FEWEST_TILES - 0.1 else None


def _lattice(layout: Layout, budget: int) -> Places:
    plane = plane_axes(layout)
    others = [axis for axis in range(len(layout.shape)) if axis not in (*plane, layout.channel_axis)]
    slices = math.prod(layout.shape[axis] for axis in others)
    area = math.prod(layout.shape[axis] for axis in plane)
    # The slices of a stack take turns, so that all of them and all parts of the plane are visited.
    turns = min(slices, math.ceil(area * slices / budget / SIDE**2))
    stride = max(SMALLEST_STRIDE, math.sqrt(area * slices / turns / budget))
    starts = [
        np.linspace(0, room, math.ceil(room / stride) + 1).round().astype(int)
        for room in (layout.shape[axis] - SIDE for axis in plane)
    ]
    per_slice = len(starts[0]) * len(starts[1])
    depth = min(math.ceil(slices / turns), math.ceil(budget / per_slice))
    layer, position = np.divmod(np.arange(depth * per_slice), per_slice)
    slice_index = (layer * slices // depth + position % turns) % slices
    row, column = np.divmod(position, len(starts[1]))
    corners = {plane[0]: starts[0][row], plane[1]: starts[1][column]}
    if others:
        lengths = [layout.shape[axis] for axis in others]
        corners.update(zip(others, np.unravel_index(slice_index, lengths), strict=True))
    return Places(layout, corners, max(1.0, len(layer) * SIDE**2 / (area * slices)))


def _observed(layout: Layout, mask: Mask, budget: int) -> Places:
    """Complete tiles if there are enough of them, else those that are at least half observed."""
    places = _lattice(layout, min(math.ceil(budget * mask.size / np.count_nonzero(mask)), 32 * budget))
    shares = np.array(
        [places.cut(mask, channel).mean(axis=(1, 2)) for channel in range(channel_count(layout))]
    )
    share = shares[shares.any(axis=1)].min(axis=0, initial=1.0) * shares.any()
    complete, usable = share == 1, share >= LEAST_OBSERVED
    return places.subset(np.flatnonzero(complete if 3 * complete.sum() > usable.sum() else usable))


def sample(y: Array, places: Places, channel: int, noise: Array | None = None) -> Tiles:
    """If the `noise` is known apart from the picture, the tiles' detail is taken from it."""
    layout = places.layout
    values = places.cut(y, channel).astype(float, copy=False)
    seen = None if layout.mask is None else places.cut(layout.mask, channel)
    if seen is not None:
        # With a copy of an observed value in each gap, gaps change neither extremes nor constancy.
        flat = (len(values), -1)
        first = np.take_along_axis(values.reshape(flat), seen.reshape(flat).argmax(axis=1)[:, None], axis=1)
        values = np.where(seen, values, first[:, :, None] * seen.any())
    _drop_lone_spikes(values, places.overlap)
    origin, top = float(values.min()), float(values.max())
    unit = top - origin or 1.0
    values -= origin
    values /= unit
    observed = np.ones((len(values), 4)) if seen is None else np.maximum(_block_means(seen), 1 / BLOCK**2)

    def observed_mean(array: Array) -> Array:
        return _block_means(array) if seen is None else _block_means(array * seen) / observed

    at_bottom, at_top = observed_mean(values == 0), observed_mean(values == 1)
    bottom_piles, top_piles = (
        share.mean() > max(PILE_UP, 3 * places.overlap / values.size) for share in (at_bottom, at_top)
    )
    blocks = as_blocks(values)
    kept_at_top = variance_kept(at_top * top_piles) * (blocks != blocks[..., :1]).any(axis=-1)
    brightness = observed_mean(values)
    edges = (values[:, 0], values[:, -1], values[:, :, 0], values[:, :, -1])
    borders = np.any([(edge == edge[:, :1]).all(axis=1) for edge in edges], axis=0)
    weights = seen if layout.weights is None else places.cut(layout.weights, channel)
    steps = np.diff(np.unique(values[:: len(values) // 16 + 1]))
    return Tiles(
        step=float(np.median(steps)) if 1 < len(steps) < min(len(values), 16) * BLOCK**2 else 0.0,
        values=values,
        pure=noise is not None,
        detail=_detrended(values if noise is None else places.cut(noise, channel) / unit, weights),
        # Rounding keeps ties tied, and so the bands of brightness the same, in any units.
        brightness=brightness.round(8),
        seen=seen,
        observed=observed,
        kept=kept_at_top * variance_kept(at_bottom * bottom_piles),
        kept_at_top=kept_at_top,
        borders=borders,
        limits=(0.0 if bottom_piles else -np.inf, 1.0 if top_piles else np.inf),
        origin=origin,
        unit=unit,
        overlap=places.overlap,
    )


def as_blocks(tiles: Array) -> Array:
    """(n, 16, 16) tiles as (n, 4, 64) blocks."""
    return tiles.reshape(-1, 2, BLOCK, 2, BLOCK).swapaxes(2, 3).reshape(-1, 4, BLOCK**2)


_BLOCK_MEANS = as_blocks(np.eye(SIDE**2)).mean(axis=-1)
_RAMP = np.linspace(-1.0, 1.0, SIDE)
_PLANE = np.stack([np.ones(SIDE**2), np.repeat(_RAMP, SIDE), np.tile(_RAMP, SIDE)])
_PLANE /= np.linalg.norm(_PLANE, axis=1, keepdims=True)


def _block_means(tiles: Array) -> Array:
    means: Array = tiles.reshape(-1, SIDE**2) @ _BLOCK_MEANS
    return means


def _detrended(values: Array, weights: Array | None) -> Array:
    """The tiles less their least-squares planes, times the root of the weights."""
    flat = values.reshape(-1, SIDE**2)
    if weights is None:
        flat = flat - (flat @ _PLANE.T) @ _PLANE
    else:
        weights = weights.reshape(flat.shape).astype(float)
        gram = (weights @ (_PLANE[:, None] * _PLANE).reshape(9, -1).T).reshape(-1, 3, 3)
        planes = np.linalg.pinv(gram, hermitian=True) @ ((flat * weights) @ _PLANE.T)[:, :, None]
        flat = (flat - planes[:, :, 0] @ _PLANE) * np.sqrt(weights)
    return np.asarray(flat.reshape(values.shape))


def _drop_lone_spikes(values: Array, overlap: float) -> None:
    """A few wild pixels say nothing about the noise, yet would swamp every mean of squares."""
    flat = values.reshape(len(values), -1)
    ranges = np.ptp(flat, axis=1)
    rows = np.flatnonzero(ranges > SPIKE_RANGE * np.quantile(ranges, 0.25))
    medians = np.median(flat[rows], axis=1)
    sizes = np.abs(flat[rows] - medians[:, None])
    second, first = np.partition(sizes, -2, axis=1)[:, -2:].T
    lone = first > SPIKE_HEIGHT * second
    if lone.sum() <= MOST_LONE_SPIKES * overlap:
        values[rows[lone], *np.divmod(sizes[lone].argmax(axis=1), SIDE)] = medians[lone]
