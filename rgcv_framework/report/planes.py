"""One plane of an image or stack, as 8-bit pixels for the screen."""

import itertools
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..contracts.arrays import Array

#: Shrinking an image would hide its noise, so a large one is cropped to this instead.
MOST_PIXELS_ACROSS = 640
#: A picture has a high range if nine tenths of it lie within this share of it.
HIGH_RANGE = 0.25
_TINTS = np.array([(0, 1, 0), (1, 0, 1), (0, 0.55, 1), (1, 0.6, 0), (0, 1, 1), (1, 0, 0)])
_MISSING = np.array([200, 60, 120], dtype=np.uint8)


@dataclass(frozen=True, eq=False)
class Plane:
    """Which part of the data is shown, and in what contrast.

    Attributes:
        index: The position along all axes but the last two and the channels.
        colour: "grey", "RGB", "CMYK", or "channels" for tinted channels with a contrast each.
        knee: For each channel, the share of the range from which the contrast turns logarithmic.
    """

    channel_axis: int | None
    index: tuple[int, ...]
    rows: slice
    columns: slice
    colour: str
    black: Array
    white: Array
    knee: Array
    description: str

    @classmethod
    def choose(cls, image: Array, channel_axis: int | None, colour: str | None = None) -> Self:
        """The most detailed slice and crop of a smoothed image."""
        stack = _channels_last(image, channel_axis)
        *depth, height, width, channels = stack.shape
        step = max(1, max(height, width) // 200)
        spread = stack[..., ::step, ::step, :].std(axis=(-3, -2)).sum(axis=-1)
        index = tuple(map(int, np.unravel_index(np.argmax(spread), depth)))
        plane = stack[index]
        rows, columns = max(
            itertools.product(_crops(height), _crops(width)),
            key=lambda crop: float(np.abs(np.diff(plane[crop][::4, ::4], axis=0)).sum()),
        )
        black, white = np.percentile(plane[rows, columns], [0.1, 99.9], axis=(0, 1))
        if channels == 1:
            colour = "grey"
        elif colour in (None, "grey"):
            # Fluorescence channels differ widely in range, and a photograph's do not.
            alike = white.max() < 300 or np.ptp(white) < 0.3 * white.max()
            colour = "RGB" if colour is None and channels == 3 and alike else "channels"
        if colour in ("RGB", "CMYK"):
            black, white = np.full(channels, black.min()), np.full(channels, white.max())
        parts = [f"slice {i + 1} of {n}" for i, n in zip(index, depth, strict=True) if n > 1]
        if max(height, width) > MOST_PIXELS_ACROSS:
            parts.append(
                f"rows {rows.start + 1} to {rows.stop} and columns {columns.start + 1} to {columns.stop} "
                f"of {height} \N{MULTIPLICATION SIGN} {width}"
            )
        if colour == "channels":
            parts.append(
                f"{channels} channels, each in its own colour"
                if channels <= len(_TINTS)
                else f"the first {len(_TINTS)} of {channels} channels"
            )
        white = np.where(white > black, white, black + np.abs(black) + 1)
        # Where nearly all is far darker than the brightest, a straight scale would show nothing else.
        most = (np.percentile(plane[rows, columns], 90, axis=(0, 1)) - black) / (white - black)
        bent = (most < HIGH_RANGE) & (colour not in ("RGB", "CMYK"))
        parts += ["bright parts on a logarithmic scale"] * bool(bent.any())
        knee = np.where(bent, np.maximum(most, 1e-4), 1e3)
        return cls(channel_axis, index, rows, columns, colour or "grey", black, white, knee, ", ".join(parts))

    def cut(self, image: Array) -> Array:
        """`(rows, columns, channels)`, as a copy, so that the whole image can be freed."""
        return np.array(_channels_last(image, self.channel_axis)[self.index][self.rows, self.columns])

    def shown(self, cut: Array) -> Array:
        levels = np.clip((cut - self.black) / (self.white - self.black), 0, 1)
        levels = np.arcsinh(levels / self.knee) / np.arcsinh(1 / self.knee)
        if self.colour == "CMYK":
            levels = (1 - levels[..., :3]) * (1 - levels[..., 3:4])
        elif self.colour == "channels":
            levels = levels[..., : len(_TINTS)] @ _TINTS[: levels.shape[-1]]
        return as_pixels(levels[..., :3])

    def shown_difference(self, cut: Array) -> Array:
        """Zero as mid-grey, and three standard deviations as black and white."""
        spread = np.sqrt(np.mean(np.nan_to_num(cut) ** 2, axis=(0, 1)))
        levels = cut / np.where(spread > 0, spread, 1)
        if self.colour != "RGB":
            levels = levels.sum(axis=-1, keepdims=True) / np.sqrt(levels.shape[-1])
        return as_pixels(0.5 + levels[..., :3] / 6)


def _channels_last(image: Array, channel_axis: int | None) -> Array:
    stack = image[..., None] if channel_axis is None else np.moveaxis(image, channel_axis, -1)
    return stack.reshape([length for length in stack.shape[:-1] if length > 1] + [stack.shape[-1]])


def _crops(length: int) -> list[slice]:
    size = min(length, MOST_PIXELS_ACROSS)
    starts = dict.fromkeys(int((length - size) * share) for share in (0.5, 0.2, 0.8))
    return [slice(start, start + size) for start in starts]


def as_pixels(levels: Array) -> Array:
    pixels = np.rint(255 * np.clip(np.nan_to_num(levels), 0, 1)).astype(np.uint8)
    missing = np.isnan(levels).any(axis=-1, keepdims=True)
    return np.where(missing, _MISSING, pixels) if missing.any() or pixels.shape[-1] == 3 else pixels[..., 0]
