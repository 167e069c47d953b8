"""The sizes past which a file is refused before it is decoded."""

import math
from typing import Any

from ..contracts.errors import InputError

#: Over all slices, frames and channels; the colours of an RGB pixel count once.
MAX_PIXELS = 100_000_000
MAX_TEXT_BYTES = 250_000_000
#: Unzipped. A workbook takes about ten times this in memory.
MAX_WORKBOOK_BYTES = 100_000_000
MAX_CELLS = 20_000_000


def check_size(pixels: int, limit: int) -> None:
    if pixels > limit:
        raise InputError(
            f"it has {pixels:,} pixels, over the limit of {limit:,}; crop it, or raise --max-pixels"
        )


def check_array(shape: tuple[int, ...], dtype: Any, limit: int) -> None:
    """Refuse, from its header, an array that is no image or too large a one."""
    if dtype.kind == "c":
        raise InputError("it holds complex numbers; save their real and imaginary parts as channels")
    if dtype.kind not in "buif" or dtype.itemsize > 8:
        raise InputError(f"it holds values of type {dtype}; save them as plain integers or floats")
    if len(shape) < 2 or 0 in shape:
        raise InputError(
            f"its shape is {shape}, and an image has at least 2 axes; for a series, see `rgcv smooth`"
        )
    check_size(math.prod(shape), limit)
