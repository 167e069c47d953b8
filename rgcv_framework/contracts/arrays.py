"""Type names shared by the host and its plugins."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

#: Floats. The dtype is left open because NumPy's stubs lose it in most arithmetic.
Array: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[np.bool_]
#: A smoothing parameter: a float, or an array with one entry per parameter. Larger is smoother.
H: TypeAlias = Any
#: `(low, high)`, or one such pair per parameter.
Bounds: TypeAlias = Any

#: Long vectors are worked on in pieces that stay in the processor's cache.
CHUNK = 2**15


def chunks(length: int, size: int = CHUNK) -> list[slice]:
    return [slice(start, start + size) for start in range(0, length, size)]


def channels_first(values: Array, channel_axis: int | None) -> Array:
    """A view whose first axis is the channels', of which there may be just one."""
    return values[None] if channel_axis is None else np.moveaxis(values, channel_axis, 0)


def key_of(h: H) -> bytes:
    """h as a key of a dict. `np.frombuffer` gives it back."""
    return np.asarray(h, dtype=float).tobytes()
