"""NumPy's .npy. What rgcv records is a second array in the file, which `numpy.load` never reaches."""

import io
import math
from typing import Any

import numpy as np

from ..limits import check_array
from .conversion import as_array, with_nan
from .picture import Picture

SUFFIXES = (".npy",)

#: A last axis no longer than this is taken for channels.
_MOST_CHANNELS = 4


def recognises(data: bytes) -> bool:
    return data.startswith(np.lib.format.MAGIC_PREFIX)


def decode(data: bytes, max_pixels: int, name: str) -> Picture:
    shape, dtype, end = _header(data)
    has_channels = len(shape) > 2 and shape[-1] <= _MOST_CHANNELS
    check_array(shape[:-1] if has_channels else shape, dtype, max_pixels)
    samples, recorded = np.load(io.BytesIO(data)), history(data)
    return Picture(
        format="NumPy",
        samples=samples.astype(np.uint8 if dtype.kind == "b" else dtype.name),
        axes=("YXS" if has_channels else "YX").rjust(len(shape), "Q"),
        bits=8 * dtype.itemsize,
        colour="RGB" if has_channels and shape[-1] == 3 else "grey",
        history=recorded,
        dropped=("what follows the first array",) * (len(data) > end and not recorded),
        notes=(f"Its last axis, of {shape[-1]}, was taken as channels; --axes can say otherwise.",)
        * has_channels,
    )


def history(data: bytes) -> str:
    rest = data[_header(data)[2] :]
    if not recognises(rest) or _header(rest)[0] != () or _header(rest)[1].kind != "S":
        return ""
    return str(np.load(io.BytesIO(rest)).item().decode("latin-1"))


def prepare(picture: Picture) -> Picture:
    return with_nan(as_array(picture)).dropping(*["the pixel size"] * bool(picture.dpi), dpi=None)


def encode(picture: Picture) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, picture.samples)
    if picture.history:
        np.save(buffer, np.bytes_(picture.history))
    return buffer.getvalue()


def _header(data: bytes) -> tuple[tuple[int, ...], Any, int]:
    """The first array's shape and type, and where it ends."""
    stream, format = io.BytesIO(data), np.lib.format
    read = (
        format.read_array_header_1_0 if format.read_magic(stream) == (1, 0) else format.read_array_header_2_0
    )
    shape, _, dtype = read(stream)
    return shape, dtype, stream.tell() + math.prod(shape) * dtype.itemsize
