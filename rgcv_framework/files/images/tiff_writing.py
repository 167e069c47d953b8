"""Writing TIFF: each page with the tags that it had."""

import io
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import tifffile
from tifffile import COMPRESSION, DATATYPE, EXTRASAMPLE, FILETYPE, PHOTOMETRIC

from . import ome
from .exif import DESCRIPTION, SOFTWARE
from .picture import COLOURS, Picture
from .tiff_tags import COLOUR_MAP, HISTORY, NODATA, Tag, convention, shape_tag, text_tag

_PHOTOMETRICS = {"grey": PHOTOMETRIC.MINISBLACK, "RGB": PHOTOMETRIC.RGB, "CMYK": PHOTOMETRIC.SEPARATED}
#: A classic TIFF's offsets have 32 bits; some room is left for the tags.
_CLASSIC_BYTES = 2**32 - 2**27


class Page(NamedTuple):
    tags: list[Tag]
    resolution: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class TiffLayout:
    """How a file held its samples.

    Attributes:
        dtype: The samples' type as it was.
        xml: OME-XML that describes this file alone.
        images: How many series share the pages equally.
        has_mask: Whether `Picture.masked` came from a page of its own.
        resolution_lost: Whether the pixel size may have been in a tag that cannot be copied.
    """

    pages: list[Page]
    page_shape: tuple[int, ...]
    dtype: Any
    extrasamples: tuple[int, ...] = ()
    planar: bool = False
    volumetric: bool = False
    compression: int = COMPRESSION.ADOBE_DEFLATE
    byteorder: Any = "<"
    bigtiff: bool = False
    xml: str | None = None
    images: int = 1
    has_mask: bool = False
    resolution_lost: bool = False


def prepare(picture: Picture) -> Picture:
    if picture.palette is not None and not (_is_indexed(picture) or len(picture.palette) == 256):
        picture = picture.dropping("the lookup table", palette=None)
    if not picture.native:
        return replace(picture, native={"layout": _new_layout(picture)})
    layout = picture.native["layout"]
    calibrated = any(convention(tag) == "ImageJ" and b"\ncf=" in tag.value for tag in layout.pages[0].tags)
    if calibrated and picture.samples.dtype.kind == "f" != layout.dtype.kind:
        note = (
            "ImageJ applies its calibration function only to integers, so it will show uncalibrated values."
        )
        picture = replace(picture, notes=(*picture.notes, note))
    return picture


def encode(picture: Picture) -> bytes:
    layout: TiffLayout = picture.native["layout"]
    planes, options = picture.samples.reshape(-1, *layout.page_shape), _options(picture, layout)
    if picture.bits == 1:
        planes = planes.astype(bool)
    pages = [layout.pages[0]._replace(tags=_first_tags(picture, layout)), *layout.pages[1:]]
    # A page without tags of its own goes in one block with those before it.
    starts = [
        i for i, page in enumerate(pages) if not i or page.tags or page.resolution != pages[i - 1].resolution
    ]
    buffer, bigtiff = io.BytesIO(), layout.bigtiff or planes.nbytes > _CLASSIC_BYTES
    with tifffile.TiffWriter(buffer, byteorder=layout.byteorder, bigtiff=bigtiff, ome=False) as writer:
        for start, stop in zip(starts, [*starts[1:], len(planes)], strict=True):
            tags, resolution = pages[start]
            if picture.dpi and layout.resolution_lost and not resolution:
                resolution = _resolution(picture.dpi)
            software = "rgcv" if not start and all(tag.code != SOFTWARE for tag in tags) else False
            writer.write(planes[start:stop], extratags=tags, software=software, **resolution, **options)
        # GDAL takes an alpha band for a mask only in 8 or 16 unsigned bits.
        by_alpha = picture.alpha and not layout.has_mask and planes.dtype.name in ("uint8", "uint16")
        if picture.masked is not None and not by_alpha:
            shape = [n for axis, n in zip(picture.axes, picture.masked.shape, strict=True) if axis != "S"]
            mask: dict[str, Any] = {
                "photometric": PHOTOMETRIC.MASK,
                "subfiletype": FILETYPE.MASK,
                "metadata": None,
            }
            writer.write(~picture.masked.reshape(shape), compression=COMPRESSION.ADOBE_DEFLATE, **mask)
    return buffer.getvalue()


def _is_indexed(picture: Picture) -> bool:
    """Whether there is a colour for each value that a sample can have."""
    colours = 0 if picture.palette is None else len(picture.palette)
    return picture.samples.dtype.kind == "u" and colours == 2**picture.bits


def _options(picture: Picture, layout: TiffLayout) -> dict[str, Any]:
    has_samples = len(layout.page_shape) - layout.volumetric > 2
    options: dict[str, Any] = {
        "photometric": PHOTOMETRIC.MINISWHITE if picture.inverted else _PHOTOMETRICS[picture.colour],
        "planarconfig": ("separate" if layout.planar else "contig") if has_samples else None,
        "extrasamples": layout.extrasamples or None,
        "volumetric": layout.volumetric,
        "compression": layout.compression,
        "iccprofile": picture.icc,
        "metadata": None,
    }
    if picture.palette is not None and _is_indexed(picture) and picture.bits == 8 * picture.samples.itemsize:
        options.update(photometric=PHOTOMETRIC.PALETTE, colormap=picture.palette.T)
    if picture.bits not in (1, 8 * picture.samples.itemsize) and picture.samples.dtype.kind == "u":
        options.update(bitspersample=picture.bits, compression=None)
    return options


def _first_tags(picture: Picture, layout: TiffLayout) -> list[Tag]:
    tags, dtype = list(layout.pages[0].tags), picture.samples.dtype
    if layout.xml:
        xml = ome.for_result(layout.xml, len(layout.pages) // layout.images, dtype, dtype != layout.dtype)
        tags.insert(0, text_tag(DESCRIPTION, xml))
    if picture.palette is not None and "colormap" not in _options(picture, layout):
        tags.append(Tag(COLOUR_MAP, DATATYPE.SHORT, picture.palette.size, picture.palette.T.ravel().tolist()))
    if picture.nodata is not None:
        tags.append(text_tag(NODATA, repr(picture.nodata)))
    if picture.history:
        tags.append(text_tag(HISTORY, picture.history))
    return tags


def _new_layout(picture: Picture) -> TiffLayout:
    shape, count = picture.samples.shape, 3 if "S" in picture.axes else 2
    tags = [text_tag(code, text) for code, text in picture.captions.items()]
    # A caption that reads as an account of the axes would be believed.
    tags = [tag for tag in tags if not convention(tag)]
    if len(shape) > count:
        tags.append(shape_tag({"axes": picture.axes}, shape))
    resolution = _resolution(picture.dpi) if picture.dpi else {}
    extras = range(COLOURS[picture.colour], shape[-1] if count == 3 else 0)
    return TiffLayout(
        pages=[Page(tags, resolution), *[Page([], resolution)] * (int(np.prod(shape[:-count])) - 1)],
        page_shape=shape[-count:],
        dtype=picture.samples.dtype,
        extrasamples=tuple(
            EXTRASAMPLE.UNASSALPHA if i in picture.alpha else EXTRASAMPLE.UNSPECIFIED for i in extras
        ),
    )


def _resolution(dpi: tuple[float, float]) -> dict[str, Any]:
    return {"resolution": dpi, "resolutionunit": "inch"} if max(dpi) < 2**32 else {}
