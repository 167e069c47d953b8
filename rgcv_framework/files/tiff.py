"""TIFF, with ImageJ and OME stacks, through tifffile."""

import contextlib
import io
import logging
import re
import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from ..contracts.arrays import Array
from ..contracts.errors import InputError
from .picture import Picture, check_size

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
SUFFIXES = (".tif", ".tiff")

_COLOURS: dict[int, Literal["grey", "RGB", "CMYK"]] = {
    PHOTOMETRIC.MINISWHITE: "grey",
    PHOTOMETRIC.MINISBLACK: "grey",
    PHOTOMETRIC.PALETTE: "grey",
    PHOTOMETRIC.RGB: "RGB",
    PHOTOMETRIC.SEPARATED: "CMYK",
}
_PHOTOMETRICS = {"grey": PHOTOMETRIC.MINISBLACK, "RGB": PHOTOMETRIC.RGB, "CMYK": PHOTOMETRIC.SEPARATED}
_LOSSLESS = {COMPRESSION.NONE, COMPRESSION.LZW, COMPRESSION.PACKBITS, COMPRESSION.ZSTD}
_ORIENTATION, _HISTORY, _NODATA = 274, 37395, 42113
#: Tags that stay true when the pixels change.
_CARRIED = {
    *(269, 271, 272, _ORIENTATION, 285, 286, 287, 306, 315, 316, 33432),  # names, position, date, author
    *(301, 318, 319, 700, 33723),  # colorimetry, XMP, IPTC
    *(33550, 33922, 34264, 34735, 34736, 34737, _NODATA),  # GeoTIFF
    *(50838, 50839),  # ImageJ's lookup tables, labels and overlays
}
_UNITS_PER_INCH = {2: 1.0, 3: 2.54, 4: 25.4, 5: 25400.0}
#: Display tables such as Fire change by under 2% an entry, and the palettes of photographs by over 5%.
_MAX_LOOKUP_STEP = 0.03
_TIFF_DATA = re.compile(r"(?:<(\w+:|)TiffData\b[^>]*?(?:/>|>.*?</\1TiffData>)\s*)+", re.DOTALL)


def decode(data: bytes, max_pixels: int) -> Picture:
    with _logged_errors_raised(), contextlib.ExitStack() as stack:
        file = stack.enter_context(tifffile.TiffFile(io.BytesIO(data)))
        if _is_part_of_ome_set(file):
            file = stack.enter_context(tifffile.TiffFile(io.BytesIO(data), is_ome=False, is_mmstack=False))
        images = [series for series in file.series if not series.keyframe.is_reduced] or file.series
        first, page = images[0], images[0].keyframe
        colours = min(page.samplesperpixel, 4)
        check_size(sum(series.size for series in images) // colours, max_pixels)
        if any((series.shape, series.dtype) != (first.shape, first.dtype) for series in images):
            raise InputError(f"it holds {len(images)} images of different sizes; save each to its own file")
        _check_complete(file, images, len(data))
        samples, axes = first.asarray(), first.axes
        if len(images) > 1:
            samples = np.stack([samples, *(series.asarray() for series in images[1:])])
            axes = ("R" if file.is_ome else "I") + axes
        picture = _describe(file, page, samples, axes)
        picture.native.update(_native(file, images), series=len(images))
    return _interpret(picture)


def check(picture: Picture) -> None:
    """TIFF holds every picture."""


def encode(picture: Picture) -> bytes:
    native = picture.native or {"options": _new_options(picture), "tags": [], "series": 1, "file": {}}
    options: dict[str, Any] = dict(native["options"], iccprofile=picture.icc)
    samples = picture.samples
    if options["photometric"] == PHOTOMETRIC.MINISWHITE:
        samples = _inverted(picture)
    if picture.bits == 1:
        samples = samples.astype(bool)
    elif picture.bits != 8 * samples.itemsize and samples.dtype.kind == "u":
        options.update(bitspersample=picture.bits, compression=None)
    tags = native["tags"] + ([(_HISTORY, "s", 0, picture.history, True)] if picture.history else [])
    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer, **native["file"]) as writer:
        for image in samples if native["series"] > 1 else [samples]:
            writer.write(image, software="rgcv", extratags=tags, **options)
            options["description"], tags = None, native["tags"]
    return buffer.getvalue()


@contextlib.contextmanager
def _logged_errors_raised() -> Iterator[None]:
    """tifffile only logs a broken chain of pages, and goes on with part of the stack."""
    errors, thread = [], threading.get_ident()

    def intercept(record: logging.LogRecord) -> bool:
        if record.thread == thread and record.levelno >= logging.ERROR:
            errors.append(record.getMessage())
        return record.thread != thread

    tifffile.logger().addFilter(intercept)
    try:
        yield
    finally:
        tifffile.logger().removeFilter(intercept)
    if errors:
        raise ValueError(re.sub(r"<.*> ", "", errors[0]))


def _is_part_of_ome_set(file: tifffile.TiffFile) -> bool:
    xml = file.ome_metadata or ""
    return "BinaryOnly" in xml or len(set(re.findall(r'FileName="([^"]*)"', xml))) > 1


def _check_complete(file: tifffile.TiffFile, images: list[Any], size: int) -> None:
    pages = [page for series in images for page in series]
    stated = (file.imagej_metadata or {}).get("images", 1)
    if any(page is None for page in pages) or sum(s.size for s in images) < stated * images[0].keyframe.size:
        raise EOFError("some of its slices are missing")
    for page in pages:
        if any(
            start + count > size for start, count in zip(page.dataoffsets, page.databytecounts, strict=True)
        ):
            raise EOFError("the file ends too early")


def _photometric(page: tifffile.TiffPage) -> int:
    decoded_to_rgb = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    return PHOTOMETRIC.RGB if decoded_to_rgb else page.photometric


def _describe(file: tifffile.TiffFile, page: tifffile.TiffPage, samples: Array, axes: str) -> Picture:
    if (colour := _COLOURS.get(_photometric(page))) is None:
        space = getattr(page.photometric, "name", page.photometric)
        raise InputError(f"its colour space, {space}, is not supported; save it as RGB or grey")
    if samples.dtype.kind == "c":
        raise InputError("it holds complex numbers; save their real and imaginary parts as channels")
    if samples.ndim < len(page.axes):
        samples, axes = samples.reshape(page.shape), page.axes
    if "X" not in axes or "Y" not in axes:
        axes = "Q" * (samples.ndim - len(page.axes)) + page.axes
    extras = list(enumerate(page.extrasamples, page.samplesperpixel - len(page.extrasamples)))
    alpha = tuple(i for i, kind in extras if kind != EXTRASAMPLE.UNSPECIFIED)
    if colour == "RGB" and page.samplesperpixel == 4 and not extras:
        alpha = (3,)
    if alpha and "S" not in axes:
        axes = axes[:-1] + "S" if page.planarconfig == 1 else axes[:-3] + "S" + axes[-2:]
    per_inch = _UNITS_PER_INCH.get(page.resolutionunit) if "XResolution" in page.tags else None
    if (file.imagej_metadata or {}).get("unit") in ("micron", "um", "\\u00B5m", "\N{MICRO SIGN}m"):
        per_inch = 25400.0
    return Picture(
        format="TIFF",
        samples=samples.astype(np.uint8) if samples.dtype == bool else samples,
        axes=axes,
        bits=page.bitspersample if isinstance(page.bitspersample, int) else 8 * samples.itemsize,
        colour=colour,
        alpha=alpha,
        premultiplied=EXTRASAMPLE.ASSOCALPHA in page.extrasamples,
        orientation=int(page.tags.valueof(_ORIENTATION, 1)),
        dpi=(page.resolution[0] * per_inch, page.resolution[1] * per_inch) if per_inch else None,
        icc=page.iccprofile,
        nodata=page.nodata if _NODATA in page.tags else None,
        history=str(page.tags.valueof(_HISTORY, "")),
    )


def _native(file: tifffile.TiffFile, images: list[Any]) -> dict[str, Any]:
    series, page = images[0], images[0].keyframe
    options = {
        "photometric": _photometric(page),
        "planarconfig": page.planarconfig if page.samplesperpixel > 1 else None,
        "extrasamples": page.extrasamples or None,
        "colormap": page.colormap,
        "compression": page.compression if page.compression in _LOSSLESS else COMPRESSION.ADOBE_DEFLATE,
        "description": page.description.encode() or None,
        "metadata": None,
    }
    if "XResolution" in page.tags and "YResolution" in page.tags:
        options["resolution"] = (page.tags["XResolution"].value, page.tags["YResolution"].value)
        options["resolutionunit"] = page.resolutionunit
    if file.is_ome:
        options["description"] = _planes_in_order(page.description, len(series)).encode()
    elif series.kind == "shaped":
        stated = (file.shaped_metadata or [{}])[0]
        options["metadata"] = {key: stated[key] for key in stated.keys() - {"shape", "truncated"}}
        options["metadata"] = dict(sorted(options["metadata"].items()))
        options["description"] = (
            None if page.description == page.shaped_description else options["description"]
        )
    elif series.kind not in ("imagej", "generic", "uniform"):
        # A microscope maker's private tags held the axes, and cannot be copied.
        options["metadata"] = {"axes": series.axes}
    return {
        "options": options,
        "tags": [tag.astuple() for tag in page.tags if tag.code in _CARRIED],
        "file": {"byteorder": file.byteorder, "bigtiff": file.is_bigtiff, "ome": False},
    }


def _planes_in_order(xml: str, planes: int) -> str:
    """OME-XML that points at the pages as `encode` writes them, whatever the file is called."""
    starts = iter(range(0, planes * len(xml), planes))
    return _TIFF_DATA.sub(lambda run: f'<{run[1]}TiffData IFD="{next(starts)}" PlaneCount="{planes}"/>', xml)


def _interpret(picture: Picture) -> Picture:
    """Turn min-is-white values and palette indices into brightness."""
    options = picture.native["options"]
    if options["photometric"] == PHOTOMETRIC.MINISWHITE:
        return replace(picture, samples=_inverted(picture))
    if options["photometric"] != PHOTOMETRIC.PALETTE:
        return picture
    palette = options["colormap"].T / (65535 if options["colormap"].max() > 255 else 255)
    steps = np.abs(np.diff(palette[picture.samples.min() : int(picture.samples.max()) + 1], axis=0))
    if not steps.size or steps.max(axis=1).mean() < _MAX_LOOKUP_STEP:
        return picture
    if "S" in picture.axes:
        raise InputError("it has both a palette and extra channels; save it as RGBA")
    options.update(photometric=PHOTOMETRIC.RGB, colormap=None, metadata=None)
    return replace(
        picture,
        samples=np.rint(255 * palette).astype(np.uint8)[picture.samples],
        axes=picture.axes + "S",
        bits=8,
        colour="RGB",
        notes=("Its palette cannot hold new colours, so the result is in full colour.",),
    )


def _inverted(picture: Picture) -> Array:
    if picture.samples.dtype.kind != "u":
        return picture.samples
    inverted: Array = picture.with_values(2**picture.bits - 1 - picture.values()).samples
    return inverted


def _new_options(picture: Picture) -> dict[str, Any]:
    return {
        "photometric": _PHOTOMETRICS[picture.colour],
        "planarconfig": "contig" if "S" in picture.axes else None,
        "extrasamples": [EXTRASAMPLE.UNASSALPHA] * len(picture.alpha) or None,
        "compression": COMPRESSION.ADOBE_DEFLATE,
        "resolution": picture.dpi,
        "metadata": None,
    }
