"""The files that GIS programs put beside a raster. Its gaps are taken from them, and the rest is reported."""

import re
from dataclasses import replace
from pathlib import Path

from ...contracts.errors import InputError
from ..disk import read_bytes
from ..limits import MAX_TEXT_BYTES
from . import formats, tiff
from .picture import Picture

_NOTES, _MASK = ".aux.xml", ".msk"
#: These take the place of the image's suffix.
_OTHERS = (".tfw", ".tifw", ".pgw", ".jgw", ".wld", ".prj", ".rpb", ".RPB", ".xmp")


def read(path: Path) -> dict[str, bytes]:
    """By name, with the contents of those that `applied` needs."""
    needed = [path.parent / f"{path.name}{suffix}" for suffix in (_NOTES, _MASK)]
    others = [path.parent / f"{path.stem}{suffix}" for suffix in _OTHERS]
    return {
        file.name: read_bytes(file, MAX_TEXT_BYTES) if file in needed else b""
        for file in needed + others
        if file.is_file() and file.stat().st_size
    }


def applied(picture: Picture, sidecars: dict[str, bytes], max_pixels: int) -> Picture:
    for name, content in sidecars.items():
        if picture.format == "TIFF" and name.endswith(_MASK):
            outside, shape = formats.decode(content, max_pixels).samples == 0, picture.mask_shape
            if list(outside.shape) != [n for axis, n in zip(picture.axes, shape, strict=True) if axis != "S"]:
                raise InputError(f"its mask, {name}, has another size; mark the gaps by a no-data value")
            picture = replace(picture, masked=outside.reshape(shape))
            continue
        stated = re.search(rb"<NoDataValue[^>]*>([^<]+)<", content)
        if stated and picture.format == "TIFF" and picture.nodata is None:
            picture = replace(
                picture, nodata=tiff.nodata_in(stated[1].decode("latin-1"), picture.samples.dtype)
            )
        picture = picture.dropping(f"the file {name}")
    return picture
