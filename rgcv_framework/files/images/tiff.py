"""Reading TIFF, with ImageJ and OME stacks and GeoTIFF, through tifffile."""

import contextlib
import io
import json
import logging
import math
import re
import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from ...contracts.arrays import Array, Mask
from ...contracts.errors import InputError
from ..limits import check_array, check_size
from . import exif, ome, palettes, tiff_tags
from .picture import Picture
from .tiff_tags import COLOUR_MAP, HISTORY, NODATA, Tag, convention
from .tiff_writing import Page, TiffLayout, encode, prepare

__all__ = ["SUFFIXES", "decode", "encode", "history", "nodata_in", "prepare", "recognises"]

SUFFIXES = (".tif", ".tiff", ".ome.tif", ".ome.tiff")

_COLOURS: dict[int, Literal["grey", "RGB", "CMYK"]] = {
    PHOTOMETRIC.MINISWHITE: "grey",
    PHOTOMETRIC.MINISBLACK: "grey",
    PHOTOMETRIC.PALETTE: "grey",
    PHOTOMETRIC.RGB: "RGB",
    PHOTOMETRIC.SEPARATED: "CMYK",
}
_LOSSLESS = {COMPRESSION.NONE, COMPRESSION.LZW, COMPRESSION.PACKBITS, COMPRESSION.ZSTD}
#: For tifffile's kinds of series, the description that states their axes. Any other kind is a maker's own.
_CONVENTIONS = {"ome": "OME", "imagej": "ImageJ", "shaped": "tifffile", "generic": None, "uniform": None}


def recognises(data: bytes) -> bool:
    return data.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"))


def decode(data: bytes, max_pixels: int, name: str) -> Picture:
    with _logged_errors_raised(), contextlib.ExitStack() as stack:
        file = stack.enter_context(tifffile.TiffFile(io.BytesIO(data)))
        xml, notes = None, []
        if file.ome_metadata:
            xml, is_part = ome.own_part(file.ome_metadata, name, len(file.pages))
            notes += ["It is one of a set of OME files; the result describes its own planes only."] * is_part
            # The result has only the XML to say which plane is which, so that is what the planes are read by.
            others: Any = {"is_mmstack": False, "is_shaped": False}
            file = stack.enter_context(tifffile.TiffFile(io.BytesIO(data), omexml=xml, **others))
        whole = [series for series in file.series if not series.keyframe.is_reduced] or file.series
        images = [series for series in whole if not series.keyframe.is_mask] or whole
        first, page = images[0], images[0].keyframe
        xml = xml if first.kind == "ome" else None
        check_array(page.shape, first.dtype, math.prod(page.shape))
        check_size(sum(series.size for series in images) // min(page.samplesperpixel, 4), max_pixels)
        if any((series.shape, series.dtype) != (first.shape, first.dtype) for series in images):
            raise InputError(f"it holds {len(images)} images of different sizes; save each to its own file")
        _check_complete(file, images, len(data))
        nodata = nodata_in(str(page.tags[NODATA].value), first.dtype) if NODATA in page.tags else None
        for series in images:
            series.keyframe.nodata = nodata or 0  # what tiles that the file leaves out are filled with
        samples, axes = first.asarray(), first.axes
        if samples.ndim < len(page.axes):
            samples, axes = samples.reshape(page.shape), page.axes
        if len(images) > 1:
            samples = np.stack([samples, *(series.asarray().reshape(samples.shape) for series in images[1:])])
            axes = ("R" if xml else "I") + axes
        nodata = _unstated_nodata(samples) if nodata is None else nodata
        picture = replace(_describe(page, samples, axes), nodata=nodata, notes=tuple(notes))
        masks = [series for series in whole if series not in images]
        picture = replace(
            picture,
            masked=_masked(picture, page, masks),
            dpi=tiff_tags.dpi(file, page, xml),
            slice_spacing=tiff_tags.slice_spacing(file, xml),
        )
        return _with_metadata(_with_colour_map(picture, page), file, images, data, xml)


def history(data: bytes) -> str:
    with _logged_errors(), tifffile.TiffFile(io.BytesIO(data)) as file:
        return str(file.pages.first.tags.valueof(HISTORY, ""))


@contextlib.contextmanager
def _logged_errors() -> Iterator[list[str]]:
    """Collect what tifffile logs as errors, and keep all of its remarks off the terminal."""
    errors: list[str] = []
    thread = threading.get_ident()

    def intercept(record: logging.LogRecord) -> bool:
        if record.thread == thread and record.levelno >= logging.ERROR:
            errors.append(record.getMessage())
        return record.thread != thread

    tifffile.logger().addFilter(intercept)
    try:
        yield errors
    finally:
        tifffile.logger().removeFilter(intercept)


@contextlib.contextmanager
def _logged_errors_raised() -> Iterator[None]:
    """tifffile only logs a broken chain of pages, and goes on with part of the stack."""
    with _logged_errors() as errors:
        yield
    if errors:
        raise ValueError(re.sub(r"<.*> ", "", errors[0]))


def _check_complete(file: tifffile.TiffFile, images: list[Any], size: int) -> None:
    pages = [page for series in images for page in series]
    # Beside OME-XML, ImageJ's count may be that of a whole set of files.
    stated = 1 if images[0].kind == "ome" else (file.imagej_metadata or {}).get("images", 1)
    if any(page is None for page in pages) or sum(s.size for s in images) < stated * images[0].keyframe.size:
        raise EOFError("some of its slices are missing")
    for page in pages:
        if any(
            start + count > size for start, count in zip(page.dataoffsets, page.databytecounts, strict=True)
        ):
            raise EOFError("the file ends too early")


def nodata_in(text: str, dtype: Any) -> Any:
    """GDAL's no-data value in the samples' type; None if no sample can have it."""
    text = text.strip().replace(",", ".")
    try:
        value = int(text) if text.lstrip("-").isdecimal() else float("nan" if "#" in text else text or "nan")
    except ValueError:
        raise InputError(f"its no-data value, {text!r}, is not a number; correct it with gdal_edit") from None
    if dtype.kind != "f":
        limits = np.iinfo(np.uint8 if dtype.kind == "b" else dtype)
        return int(value) if limits.min <= value <= limits.max and value % 1 == 0 else None
    largest = float(np.finfo(dtype).max)
    if abs(abs(value) / largest - 1) < 1e-5:  # it is often written with too few digits
        return math.copysign(largest, value)
    with np.errstate(over="ignore"):
        return float(dtype.type(value))


def _unstated_nodata(samples: Array) -> float | None:
    """Nothing that was measured is as low as the lowest float32."""
    lowest = float(np.fmin.reduce(samples, axis=None)) if samples.dtype.kind == "f" else 0.0
    return lowest if lowest < -3.4e38 else None


def _masked(picture: Picture, page: tifffile.TiffPage, masks: list[Any]) -> Mask | None:
    """What lies outside a raster's footprint, by GDAL's internal mask or a map's transparency."""
    if masks:
        if len(masks) > 1 or masks[0].size != math.prod(picture.mask_shape):
            raise InputError("its masks do not match its pixels one to one; mark the gaps by a no-data value")
        return np.asarray(masks[0].asarray().reshape(picture.mask_shape) == 0)
    if picture.alpha and page.is_geotiff:
        return np.asarray(picture.samples.take(picture.alpha[:1], picture.axes.index("S")) == 0)
    return None


def _describe(page: tifffile.TiffPage, samples: Array, axes: str) -> Picture:
    decoded_to_rgb = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    if (colour := _COLOURS.get(PHOTOMETRIC.RGB if decoded_to_rgb else page.photometric)) is None:
        space = getattr(page.photometric, "name", page.photometric)
        raise InputError(f"its colour space, {space}, is not supported; save it as RGB or grey")
    if "X" not in axes or "Y" not in axes:
        axes = "Q" * (samples.ndim - len(page.axes)) + page.axes
    extras = list(enumerate(page.extrasamples, page.samplesperpixel - len(page.extrasamples)))
    alpha = tuple(i for i, kind in extras if kind != EXTRASAMPLE.UNSPECIFIED)
    if colour == "RGB" and page.samplesperpixel == 4 and not extras:
        alpha = (3,)
    if alpha and "S" not in axes:
        axes = axes[:-1] + "S" if page.planarconfig == 1 else axes[:-3] + "S" + axes[-2:]
    orientation = page.tags.valueof(exif.ORIENTATION)
    return Picture(
        format="TIFF",
        samples=samples.astype(np.uint8) if samples.dtype == bool else samples,
        axes=axes,
        bits=page.bitspersample if isinstance(page.bitspersample, int) else 8 * samples.itemsize,
        colour=colour,
        inverted=page.photometric == PHOTOMETRIC.MINISWHITE,
        alpha=alpha,
        premultiplied=EXTRASAMPLE.ASSOCALPHA in page.extrasamples,
        orientation=int(orientation) if isinstance(orientation, int) else 1,
        icc=page.iccprofile,
        history=str(page.tags.valueof(HISTORY, "")),
    )


def _with_colour_map(picture: Picture, page: tifffile.TiffPage) -> Picture:
    if COLOUR_MAP not in page.tags:
        return picture
    colours = np.asarray(page.colormap, np.uint16).reshape(3, -1).T
    colours = colours if colours.max() > 255 else colours * 257
    # ImageJ shows deeper samples through 256 colours, stretched over the display's range.
    if page.photometric != PHOTOMETRIC.PALETTE or len(colours) < 2**picture.bits:
        return replace(picture, palette=colours)
    return palettes.interpret(picture, colours)


def _with_metadata(picture: Picture, file: Any, images: list[Any], data: bytes, xml: str | None) -> Picture:
    first, keyframe = images[0], images[0].keyframe
    gained = picture.samples.size // sum(series.size for series in images)  # colours, for a palette's indices
    shape = picture.samples.shape[len(images) > 1 :]
    pages: list[Page] = []
    dropped: list[str] = []
    for series in images:
        stored = [page.aspage() for page in series if not page.is_virtual]
        tags = []
        for page in stored:
            copied, lost = tiff_tags.carried(page, data)
            tags.append(copied)
            dropped += lost
        stated = (
            json.loads(text)
            if (text := series.keyframe.shaped_description or "")[:1] == "{"
            else {"axes": series.axes}
        )
        stated = stated | {"axes": stated["axes"] + "S"} if gained > 1 and "axes" in stated else stated
        dropped += _restate_axes(tags, series.kind, tiff_tags.shape_tag(stated, shape))
        own = [Page(copied, tiff_tags.resolution(page)) for copied, page in zip(tags, stored, strict=True)]
        # A file may list only the first of its pages.
        pages += own + [Page([], own[0].resolution)] * (series.size // keyframe.size - len(own))
    if any(series.keyframe.is_reduced or series.is_pyramidal for series in file.series) or keyframe.subifds:
        dropped += ["the reduced copies"] * (not keyframe.is_reduced)
    texts = {
        tag.code: tag.value for tag in pages[0].tags if tag.code in exif.CAPTIONS and not convention(tag)
    }
    captions = {
        code: text.rstrip(b"\0").decode(errors="replace")
        for code, text in texts.items()
        if isinstance(text, bytes)
    }
    layout = TiffLayout(
        pages=pages,
        page_shape=keyframe.shape + (gained,) * (gained > 1),
        planar=keyframe.planarconfig == 2 and keyframe.samplesperpixel > 1,
        volumetric=keyframe.imagedepth > 1,
        extrasamples=keyframe.extrasamples,
        compression=keyframe.compression if keyframe.compression in _LOSSLESS else COMPRESSION.ADOBE_DEFLATE,
        byteorder=file.byteorder,
        bigtiff=file.is_bigtiff,
        dtype=picture.samples.dtype,
        xml=xml,
        images=len(images),
        has_mask=any(series.keyframe.is_mask for series in file.series),
        resolution_lost=first.kind not in _CONVENTIONS,
    )
    names = tuple(_native_names(pages, first.kind, xml))
    return picture.dropping(*dropped, captions=captions, native={"layout": layout}, native_names=names)


def _restate_axes(tags: list[list[Tag]], kind: str, shape: Tag) -> list[str]:
    """Leave the pages of a series with one account of their axes, and return what that costs."""
    own, dropped = _CONVENTIONS.get(kind), []
    for index, page in enumerate(tags):
        for tag in list(page):
            if found := convention(tag):
                if index or found != own or found != "ImageJ":
                    page.remove(tag)
                dropped += [f"the {found} description"] * (found not in (own, "tifffile"))
            elif tag.code == exif.SOFTWARE and kind not in _CONVENTIONS:
                page.remove(tag)  # by which readers would expect the maker's layout
                dropped.append(tiff_tags.name(tag.code))
    if kind == "shaped" or kind not in _CONVENTIONS:
        tags[0].append(shape)
    if kind == "imagej":
        # ImageJ reads the planes as one block, which leaves no room for tags between them.
        dropped += [
            f"{tiff_tags.name(t.code)} of later pages" for page in tags[1:] for t in page if t not in tags[0]
        ]
        tags[1:] = [[] for _ in tags[1:]]
    return dropped


def _native_names(pages: list[Page], kind: str, xml: str | None) -> Iterator[str]:
    if xml or kind == "imagej":
        yield "the OME metadata" if xml else "ImageJ's description"
    for index, page in enumerate(pages):
        for tag in page.tags:
            if convention(tag) == "tifffile":
                yield from ["tifffile's metadata"] * bool(json.loads(tag.value).keys() - {"shape", "axes"})
            elif tag.code in exif.CAPTIONS:
                yield from ["the pages' own captions"] * (index > 0 and tag not in pages[0].tags)
            elif tag.code != exif.ORIENTATION:
                yield tiff_tags.name(tag.code)
