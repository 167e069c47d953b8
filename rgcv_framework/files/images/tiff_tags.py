"""Which of a TIFF's tags stay true when its pixels change, and what they say of the pixels' size."""

import json
import math
import re
import struct
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import tifffile
from tifffile import DATATYPE

from . import ome
from .exif import DESCRIPTION
from .lengths import METRES, METRES_PER_INCH

HISTORY, NODATA, COLOUR_MAP, GDAL_METADATA = 37395, 42113, 320, 42112
#: How the old pixels were stored, and what the writer states anew.
_REWRITTEN = {
    *(254, 255, 256, 257, 258, 259, 262, 266, 273, 277, 278, 279, 282, 283, 284, 288, 289, 292, 293, 296),
    *(317, 322, 323, 324, 325, 330, 338, 339, 347, *range(512, 522), 529, 530, 531, 532),
    *(32995, 32996, 32997, 32998, 34675, 50674, COLOUR_MAP, HISTORY, NODATA),
}
_UNTRUE = {
    *(280, 281, 340, 341),  # the least and greatest sample
    *(400, 34665, 34853, 37500, 40965, 50740),  # point at other parts of the file
    *(33560, 33628, 33629, 33630, 33631, 34412, 37706),  # as do these, of Olympus, MetaMorph, Zeiss and TVIPS
    *range(65420, 65500),  # and of Hamamatsu
    *(37724, 50341, 52545),  # layers and signatures of the old pixels
}
_NAMES = {
    700: "XMP",
    33723: "IPTC",
    34665: "the EXIF exposure block",
    34853: "the GPS position",
    GDAL_METADATA: "GDAL's metadata",
    **dict.fromkeys((33550, 33922, 34264, 34735, 34736, 34737, 50844), "the georeferencing"),
    **dict.fromkeys((50838, 50839), "ImageJ's labels, overlays and lookup tables"),
}
_STATISTICS = re.compile(rb'<Item name="STATISTICS_[^>]*>[^<]*</Item>\s*')
_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}


class Tag(NamedTuple):
    """As tifffile's writer takes it."""

    code: int
    dtype: int
    length: int
    value: Any
    first_page_only: bool = True


def text_tag(code: int, text: str | bytes) -> Tag:
    return Tag(code, DATATYPE.ASCII, 0, text.encode() if isinstance(text, str) else text)


def carried(page: tifffile.TiffPage, data: bytes) -> tuple[list[Tag], list[str]]:
    """The page's tags that can be copied byte for byte, and the names of those that cannot."""
    tags, dropped = [], []
    for tag in page.tags:
        if tag.code in _REWRITTEN:
            continue
        raw = data[tag.valueoffset : tag.valueoffset + tag.valuebytecount]
        if tag.code in _UNTRUE or _may_be_offset(tag, raw, len(data)):
            dropped.append(name(tag.code))
            continue
        if tag.code == GDAL_METADATA:
            raw, count = _STATISTICS.subn(b"", raw)
            dropped += ["the bands' statistics"] * bool(count)
        is_ratio = tag.dtype in (DATATYPE.RATIONAL, DATATYPE.SRATIONAL)
        layout = f"{page.parent.byteorder}{2 * tag.count}{'I' if tag.dtype == DATATYPE.RATIONAL else 'i'}"
        tags.append(Tag(tag.code, tag.dtype, tag.count, struct.unpack(layout, raw) if is_ratio else raw))
    return tags, dropped


def _may_be_offset(tag: tifffile.TiffTag, raw: bytes, size: int) -> bool:
    if tag.dtype in (DATATYPE.IFD, DATATYPE.IFD8):
        return True
    if tag.dtype not in (DATATYPE.LONG, DATATYPE.LONG8) or tag.code < 2**15 or tag.code in _NAMES:
        return False
    values = np.frombuffer(raw, f"{tag.parent.tiff.byteorder}u{4 if tag.dtype == DATATYPE.LONG else 8}")
    return bool(np.all((values >= 8) & (values < size) & (values % 2 == 0)))


def name(code: int) -> str:
    known = tifffile.TIFF.TAGS.get(code, None)
    return _NAMES.get(code, f"the TIFF tag {code}" + (f" ({known})" if known else ""))


def convention(tag: Tag) -> str | None:
    """Whose way of stating the axes this tag is, if it is such a description."""
    if tag.code != DESCRIPTION or not isinstance(tag.value, bytes):
        return None
    text = tag.value.strip(b"\0 \r\n")
    if text.startswith((b"ImageJ=", b"SCIFIO=")):
        return "ImageJ"
    if text.endswith(b"OME>"):
        return "OME"
    return "tifffile" if text.startswith(b"shape=") or (text[:1] == b"{" and b'"shape":' in text) else None


def shape_tag(stated: dict[str, Any], shape: tuple[int, ...]) -> Tag:
    """tifffile's own description of a stack."""
    others = {key: value for key, value in stated.items() if key not in ("shape", "truncated")}
    return text_tag(DESCRIPTION, json.dumps({"shape": shape, **others}))


def resolution(page: tifffile.TiffPage) -> dict[str, Any]:
    """The writer's options for the page's resolution; none if it states none, or 0/0."""
    ratios = [page.tags.valueof(code) for code in ("XResolution", "YResolution")]
    if not all(isinstance(ratio, tuple) and len(ratio) == 2 and min(ratio) > 0 for ratio in ratios):
        return {}
    return {
        "resolution": tuple(ratios),
        "resolutionunit": page.resolutionunit if page.resolutionunit in _UNITS else 1,
    }


def dpi(file: tifffile.TiffFile, page: tifffile.TiffPage, xml: str | None) -> tuple[float, float] | None:
    """Pixels per inch along X and Y. Microscopes often leave a screen's 72 in the standard tags."""
    imagej: Any = file.imagej_metadata or {}
    unit = imagej.get("unit", _UNITS.get(page.resolutionunit))
    fei: Any = file.fei_metadata
    sem: Any = file.sem_metadata
    lsm: Any = file.lsm_metadata
    for sizes in (
        lambda: ome.pixel_size(xml) if xml else [],
        lambda: [(fei["Scan"][f"Pixel{side}"], "m") for side in ("Width", "Height")],
        lambda: [(sem.get("ap_image_pixel_size") or sem["ap_pixel_size"])[1:]] * 2,
        lambda: [(lsm[f"VoxelSize{axis}"], "m") for axis in "XY"],
        lambda: zip(
            [d / n for n, d in resolution(page)["resolution"]], (unit, imagej.get("yunit", unit)), strict=True
        ),
    ):
        with suppress(LookupError, TypeError, ValueError, AttributeError, ZeroDivisionError):
            across, down = (METRES_PER_INCH / (float(size) * METRES[symbol]) for size, symbol in sizes())
            if 0 < across < math.inf and 0 < down < math.inf:
                return across, down
    return None


def slice_spacing(file: tifffile.TiffFile, xml: str | None) -> float | None:
    """In metres."""
    imagej: Any = file.imagej_metadata
    lsm: Any = file.lsm_metadata
    for stated in (
        lambda: ome.pixel_size(xml, "Z")[0] if xml else ("", ""),
        lambda: (lsm["VoxelSizeZ"], "m"),
        lambda: (imagej["spacing"], imagej.get("zunit") or imagej["unit"]),
    ):
        with suppress(LookupError, TypeError, ValueError):
            size, symbol = stated()
            if 0 < (metres := abs(float(size)) * METRES[symbol]) < math.inf:
                return metres
    return None
