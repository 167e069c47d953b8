"""An image file's axes: which are smoothed together, and which hold frames that are fitted one by one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..contracts.arrays import Array
from ..contracts.errors import InputError

#: tifffile's letters for pages that the file does not explain.
UNEXPLAINED = "QI"
#: So few unexplained pages may well be channels, which must not leak into each other. More count as slices.
MOST_UNNAMED_CHANNELS = 5


@dataclass(frozen=True)
class Frames:
    """`order` lists the file's axes: first the `outer` ones that tell frames apart, time last; then a frame's."""

    axes: str
    shape: tuple[int, ...]
    order: tuple[int, ...]
    outer: int
    channels: int | None

    @classmethod
    def of(
        cls, stated: str, given: str | None, shape: tuple[int, ...], channel_place: int | None = None
    ) -> "Frames":
        """`channel_place` is where in a frame the channels go; by default last."""
        if given is not None and len(given) != len(stated):
            raise InputError(f"--axes {given} does not suit its axes, {stated}: give {len(stated)} letters")
        axes = given or stated
        long = "".join(letter if length > 1 else " " for letter, length in zip(axes, shape, strict=True))
        channels = [long.index(letter) for letter in "SC" if letter in long][:1]
        depth = [long.rindex(letter) for letter in "Z" + UNEXPLAINED if letter in long][:1]
        if depth and not channels and axes[depth[0]] != "Z" and shape[depth[0]] <= MOST_UNNAMED_CHANNELS:
            depth, channels = [], depth
        inner = [*depth, axes.index("Y"), axes.index("X")]
        if channels:
            inner.insert(len(inner) if channel_place is None else channel_place, channels[0])
        outer = sorted(
            (axis for axis in range(len(axes)) if axis not in inner), key=lambda axis: axes[axis] == "T"
        )
        return cls(axes, shape, (*outer, *inner), len(outer), channels[0] if channels else None)

    @property
    def channel_axis(self) -> int | None:
        """Within a frame."""
        return None if self.channels is None else self.order.index(self.channels) - self.outer

    @property
    def channel_letter(self) -> str | None:
        return None if self.channels is None else self.axes[self.channels]

    @property
    def is_time_lapse(self) -> bool:
        return (
            self.outer > 0 and self.axes[last := self.order[self.outer - 1]] == "T" and self.shape[last] > 1
        )

    def arranged(self, values: Array) -> Array:
        """A view, to be indexed by a frame's place."""
        return values.transpose(self.order)

    def series(self, together: bool) -> Iterator[list[tuple[int, ...]]]:
        """The frames' places: each alone, or each time-lapse `together`."""
        places = list(np.ndindex(*(self.shape[axis] for axis in self.order[: self.outer])))
        length = self.shape[self.order[self.outer - 1]] if together and self.is_time_lapse else 1
        return (places[start : start + length] for start in range(0, len(places), length))

    def notes(self) -> list[str]:
        pages = [axis for axis in self.order[self.outer :] if self.axes[axis] in UNEXPLAINED]
        return [
            f"The file does not say what its {self.shape[axis]} pages are, so they were taken as "
            f"{'channels' if axis == self.channels else 'slices'}. Say what they are with --axes CYX, ZYX or TYX."
            for axis in pages
        ]
