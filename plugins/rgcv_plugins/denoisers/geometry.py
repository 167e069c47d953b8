"""Where patches and their search windows lie on a flat grid of any dimension."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from rgcv_framework.contracts.arrays import Array

from ..threads import in_threads
from .planes import element_strides

#: The most samples in a patch.
WIDTH = 64
#: A patch's last side is a multiple of this, and a search window's of `SEGMENT`: the vector widths.
RUN = 4
SEGMENT = 16
#: The regular grid of blocks that leaves no sample out. It shares the lattices' period, so it adds few.
COVER_STEP = 5
#: Between the patches that start groups, in sides. They need not touch, as a group updates all its members.
GROUP_SPACING = 1.25
#: Corners in one strip, at least: enough to be worth a call.
STRIP_CORNERS = 1 << 14


def box(limits: Sequence[int], volume: int, unit: int) -> tuple[int, ...]:
    """The most nearly cubic box within the limits and the volume, its last side a multiple of `unit`."""
    steps = [1] * (len(limits) - 1) + [unit]
    sides = list(steps)
    while True:
        room = [
            axis
            for axis, (side, step) in enumerate(zip(sides, steps, strict=True))
            if side + step <= limits[axis] and math.prod(sides) // side * (side + step) <= volume
        ]
        if not room:
            return tuple(sides)
        shortest = min(room, key=sides.__getitem__)
        sides[shortest] += steps[shortest]


def flat(coordinates: Sequence[Array], strides: Array) -> Array:
    """The flat index of every combination of one coordinate per axis."""
    terms = (axis * stride for axis, stride in zip(np.ix_(*coordinates), strides, strict=True))
    return np.ravel(sum(terms))


def stepped(sides: Sequence[int], unit: int) -> list[Array]:
    """The coordinates in a box at which runs of `unit` samples start."""
    return [np.arange(side) for side in sides[:-1]] + [np.arange(0, sides[-1], unit)]


def covering(count: int, step: int) -> Array:
    return np.union1d(np.arange(0, count, step), [count - 1])


class Patches:
    """Boxes of at most `volume` samples on a grid whose last axis has at least `RUN`."""

    def __init__(self, grid: tuple[int, ...], volume: int) -> None:
        self.sides = box(grid, volume, RUN)
        self.size = math.prod(self.sides)
        self.strides = element_strides(grid)
        self.runs = flat(stepped(self.sides, RUN), self.strides)
        #: How many corners there are along each axis.
        self.counts = tuple(length - side + 1 for length, side in zip(grid, self.sides, strict=True))
        self.strip_axis = int(np.argmax(self.counts))
        self.cover_steps = [min(side, COVER_STEP) for side in self.sides]
        self.group_steps = [round(GROUP_SPACING * side) for side in self.sides]
        self.lattices: dict[tuple[int, int, int], Array] = {}

    def in_strips(self, work: Callable[[int, int], None], overhang: int, threads: int) -> None:
        """Call `work(start, stop)` on ranges of the strip axis; it may write `overhang` beyond its patches.

        Even strips run before odd ones, so no two threads add to one sample and the order of sums is fixed.
        """
        count = self.counts[self.strip_axis]
        rows = max(self.sides[self.strip_axis] + overhang, STRIP_CORNERS * count // math.prod(self.counts))
        for first in (0, rows):
            in_threads(
                lambda start: work(start, min(start + rows, count)), range(first, count, 2 * rows), threads
            )

    def spread(self, at_corners: Array) -> Array:
        """For each sample of a flat plane, the sum over the patches that hold it."""
        for side, stride in zip(self.sides, self.strides.tolist(), strict=True):
            total = at_corners.copy()
            for shift in range(stride, side * stride, stride):
                total[shift:] += at_corners[:-shift]
            at_corners = total
        return at_corners

    def lattice(self, start: int, stop: int, period: int) -> Array:
        key = start, stop, period
        if key not in self.lattices:
            self.lattices[key] = self._lattice(*key)
        return self.lattices[key]

    def _lattice(self, start: int, stop: int, period: int) -> Array:
        """One corner in `period`, staggered to meet every shift along each axis, plus a cover of the edges."""
        every = [np.arange(count) for count in self.counts]
        cover = [covering(count, step) for count, step in zip(self.counts, self.cover_steps, strict=True)]
        every[self.strip_axis] = np.arange(start, stop)
        slopes = math.isqrt(period - 1) ** np.arange(len(every))[::-1]  # A square lattice for k^2 + 1.
        chosen = flat(every, slopes) % period == 0
        covers = [np.isin(axis, kept) for axis, kept in zip(every, cover, strict=True)]
        chosen.reshape([len(axis) for axis in every])[np.ix_(*covers)] = True
        corners: Array = flat(every, self.strides)[chosen]
        return corners


class Windows:
    """A search window of at most `volume` corners around each of the patches that start groups."""

    def __init__(self, patches: Patches, volume: int) -> None:
        self.patches = patches
        self.sides = box(patches.counts, volume, SEGMENT)
        self.lanes = min(SEGMENT, patches.counts[-1])
        moves = np.ix_(*(np.arange(1 - side, side) for side in self.sides))
        #: The squared length of each possible move from a patch.
        self.lengths = np.asarray(sum(move**2 for move in moves), np.float32)
        self.move_strides = element_strides(self.lengths.shape)
        starts = stepped(self.sides, SEGMENT)
        self.segments = np.stack([flat(starts, patches.strides), flat(starts, self.move_strides)])

    def searches(self, start: int, stop: int) -> Array:
        """The searches whose windows begin in this strip, as `filter_groups` reads them."""
        patches = self.patches
        corners, origins, moves = [], [], []
        for axis, (count, side) in enumerate(zip(patches.counts, self.sides, strict=True)):
            corner = covering(count, patches.group_steps[axis])
            origin = (corner - side // 2).clip(0, max(0, count - side))
            kept = (axis != patches.strip_axis) | ((start <= origin) & (origin < stop))
            corners.append(corner[kept])
            origins.append(origin[kept])
            moves.append((origin - corner + side - 1)[kept])
        columns = (
            flat(corners, patches.strides),
            flat(origins, patches.strides),
            flat(moves, self.move_strides),
        )
        return np.column_stack(columns)
