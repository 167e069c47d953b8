"""Where the samples are."""

import math
from dataclasses import dataclass

import numpy as np

from .arrays import Array, Mask
from .sorting import sorting


@dataclass(frozen=True, kw_only=True, eq=False)
class Layout:
    """Where the samples are, and how much each counts.

    Attributes:
        shape: The shape of y.
        x: Finite positions, `(n,)` or `(n, d)`, in the caller's row order; None on a grid.
        weights: Precisions shaped like y, zero where y is missing; None if all are 1.
        mask: True where y is observed and has a positive weight; None if that is everywhere.
        channel_axis: A non-negative axis of colours or channels, which is not smoothed along.
        ordered: False for the rows of a regression whose x only the smoother knows. Their order means nothing.
        threads: How many threads one computation may use.
        seed: The user's `rng`; draw from `generator`.
    """

    shape: tuple[int, ...]
    x: Array | None = None
    weights: Array | None = None
    mask: Mask | None = None
    channel_axis: int | None = None
    ordered: bool = True
    threads: int = 1
    seed: int = 0

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def axes(self) -> tuple[int, ...]:
        """The axes to smooth along: all but the channel axis and those of length 1."""
        return tuple(i for i, length in enumerate(self.shape) if i != self.channel_axis and length > 1)

    @property
    def is_curve(self) -> bool:
        """Whether there is one x for each sample, or a grid with one axis and no channels."""
        if self.x is not None:
            return self.x.size == self.size
        return self.ordered and len(self.axes) == 1 and self.shape[self.axes[0]] == self.size

    @property
    def is_grid(self) -> bool:
        """Whether a sample's index says where it is."""
        return self.x is None and self.ordered

    @property
    def is_image(self) -> bool:
        """Whether this is a grid of two or more dimensions."""
        return self.x is None and len(self.axes) >= 2

    def middle(self, side: int) -> tuple[slice, ...]:
        """The middle of a grid, with at most this many samples along each of `axes`."""
        return tuple(
            slice(start := max(length - side, 0) // 2, start + side) if axis in self.axes else slice(None)
            for axis, length in enumerate(self.shape)
        )

    def generator(self, purpose: int = 0) -> np.random.Generator:
        """Random numbers that follow the user's `rng`, and are the same at every call with this `purpose`.

        Give probes a purpose other than 0, whose numbers may be those that the user simulated noise with.
        """
        return np.random.default_rng([purpose, self.seed])

    def order(self, y: Array | None = None) -> Array:
        """The rows sorted by x, and where that ties, by y and by weight: the same however the caller had them.

        Where no x ties, the result is read-only.
        """
        if self.x is None:
            return (
                np.arange(self.size) if self.ordered or y is None else np.argsort(y, axis=None, kind="stable")
            )
        first, *others = self.x.reshape(self.size, -1).T
        by_x = sorting(first)
        same = by_x.values[1:] == by_x.values[:-1]
        order = by_x.order.copy() if same.any() else by_x.order
        keys = [key.ravel() for key in (self.weights, y, *others[::-1]) if key is not None]
        if keys and same.any():
            tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
            groups, rows = np.cumsum(np.append(0, ~same))[tied], order[tied]
            by_key = np.lexsort([key[rows] for key in keys]) if keys[1:] else np.argsort(keys[0][rows])
            # Sorting these integers puts the rows back in their groups, and keeps that order within each.
            order[tied] = rows[by_key[np.sort(groups[by_key] * len(tied) + np.arange(len(tied))) % len(tied)]]
        return order
