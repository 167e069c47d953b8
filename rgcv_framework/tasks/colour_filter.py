"""Raw frames from a colour camera, whose neighbouring pixels lie under different filters."""

from dataclasses import dataclass

import numpy as np

from ..contracts.arrays import Array
from ..contracts.verdict import Finding, Verdict
from ..engine.view import View

#: The pattern is read from about this many squares of 2 x 2 pixels along each side.
SQUARES = 128
SMALLEST_SIDE = 32
PLANES_APART = Finding(
    Verdict.RELIABLE,
    "The image is a mosaic of four interleaved planes, as in a raw frame from a colour camera, so they were "
    "denoised apart. The fit is a mosaic again; `data` and the plots show the planes side by side.",
)


def has_colour_filter(image: Array) -> bool:
    """Whether the four pixels of each 2 x 2 square differ, always alike, by more than those of one plane do."""
    if image.ndim != 2 or min(image.shape) < SMALLEST_SIDE or image.dtype.kind not in "fiu":
        return False
    rows, columns = (np.arange(0, length - 3, 2 * (length // SQUARES // 2 + 1)) for length in image.shape)
    squares = np.array(
        [[image[np.ix_(rows + i, columns + j)] for j in range(4)] for i in range(4)], dtype=float
    )
    squares = squares[..., np.isfinite(squares).all(axis=(0, 1))]
    if squares.shape[-1] < SMALLEST_SIDE:
        return False
    squares /= np.abs(squares).max() or 1.0
    within = np.median(np.abs(squares[:2, :2] - squares[2:, 2:]))
    contrasts = squares[:2, :2] - squares[:2, :2].mean(axis=(0, 1))
    pattern, error = contrasts.mean(axis=-1), contrasts.std() / np.sqrt(contrasts.shape[-1])
    return bool(np.ptp(pattern) > max(2 * within, 10 * error))


def planes_order(shape: tuple[int, ...]) -> tuple[Array, ...]:
    """For each axis: the even places, then the odd ones backwards, so that the planes meet at like parts."""
    return tuple(np.r_[np.arange(0, length, 2), np.arange(1, length, 2)[::-1]] for length in shape)


@dataclass(frozen=True, kw_only=True, eq=False)
class ColourFilterView(View):
    """Interleaves the planes again."""

    def output(self, values: Array) -> Array:
        return values[np.ix_(*map(np.argsort, planes_order(values.shape)))]

    def arranged(self, values: Array) -> Array:
        return values[np.ix_(*planes_order(values.shape))]
