"""FITS, through Astropy. One image is processed, and the file's other units are copied."""

import io
import re
from typing import Any

import numpy as np

from ...contracts.errors import InputError
from ..extras import library
from ..limits import check_array
from .conversion import as_array, rearranged, with_nan
from .picture import UNSCALED, Picture

SUFFIXES = (".fits", ".fit", ".fts", ".fits.gz", ".fits.fz")

_HISTORY = "RGCV"
#: Cards that describe how the old samples were stored.
_REWRITTEN = ("BSCALE", "BZERO", "BLANK", "CHECKSUM", "DATASUM", _HISTORY)
_STALE = ("DATAMIN", "DATAMAX")
_LAYOUT = re.compile(r"SIMPLE|XTENSION|BITPIX|NAXIS\d*|EXTEND|[PG]COUNT|LONGSTRN")
#: How the types of a third or later axis start. Any other is smoothed along.
_AXES = {"STOKES": "C", "RGB": "C", "TIME": "T", "UTC": "T", "TAI": "T", "MJD": "T"}


def recognises(data: bytes) -> bool:
    return data.startswith(b"SIMPLE  =")


def decode(data: bytes, max_pixels: int, name: str) -> Picture:
    with _open(data) as units:
        index = _image_index(units)
        unit, header = units[index], units[index].header.copy()
        check_array(unit.shape, np.dtype(float), max_pixels)
        samples = np.asarray(unit.data, unit.data.dtype.name)
        others = [f"{i} ({other.name})" for i, other in enumerate(units) if i != index and other.size]
        note = f"Unit {index} ({unit.name}) was processed. These are copied as they are: {', '.join(others)}."
    scaling = float(header.get("BSCALE", 1)), float(header.get("BZERO", 0))
    nodata, half = header.get("BLANK") if samples.dtype.kind != "f" else None, 2 ** (8 * samples.itemsize - 1)
    if samples.dtype.kind == "i" and scaling == (1, half):  # how FITS stores unsigned integers
        samples, scaling = samples.view(f"u{samples.itemsize}") ^ half, UNSCALED
        nodata = None if nodata is None else nodata + half
    kinds = (str(header.get(f"CTYPE{axis}", "")).partition("-")[0] for axis in range(samples.ndim, 2, -1))
    picture = Picture(
        format="FITS",
        samples=samples,
        axes="".join(_AXES.get(kind, "Q") for kind in kinds) + "YX",
        bits=8 * samples.itemsize,
        scaling=scaling,
        nodata=nodata if isinstance(nodata, int) else None,
        history=str(header.get(_HISTORY, "")),
        native={"source": data, "index": index},
        native_names=(
            *["the FITS header"]
            * any(key not in _REWRITTEN and not _LAYOUT.fullmatch(key) for key in header),
            *["the other FITS units"] * bool(others),
        ),
        notes=(note,) * bool(others),
    )
    return picture.dropping(*(key for key in _STALE if key in header))


def history(data: bytes) -> str:
    with _open(data) as units:
        return str(units[_image_index(units)].header.get(_HISTORY, ""))


def prepare(picture: Picture) -> Picture:
    picture = as_array(picture).dropping(*["the pixel size"] * bool(picture.dpi), dpi=None)
    if picture.samples.dtype.name in ("float16", "int8"):
        picture = picture.as_type(np.float32 if picture.samples.dtype.kind == "f" else np.int16)
    if picture.samples.dtype.kind == "f" or picture.masked is not None:
        picture = with_nan(picture)
    return (
        rearranged(picture, picture.axes.replace("S", "").replace("YX", "SYX"))
        if "S" in picture.axes
        else picture
    )


def encode(picture: Picture) -> bytes:
    fits = _library()
    units = _open(picture.native["source"]) if picture.native else fits.HDUList([fits.PrimaryHDU()])
    index = picture.native.get("index", 0)
    header = units[index].header.copy()
    summed = "CHECKSUM" in header or "DATASUM" in header
    for key in (*_REWRITTEN, *_STALE):
        header.remove(key, ignore_missing=True, remove_all=True)
    # A compressed unit becomes a plain one, since compression would round the values again.
    unit = (fits.ImageHDU if index else fits.PrimaryHDU)(
        picture.samples.copy(), header, do_not_scale_image_data=True
    )
    if picture.scaling != UNSCALED:
        unit.header["BSCALE"], unit.header["BZERO"] = picture.scaling
    if picture.nodata is not None:
        offset = 2 ** (8 * picture.samples.itemsize - 1) if picture.samples.dtype.name[:4] == "uint" else 0
        unit.header["BLANK"] = int(picture.nodata) - offset * (picture.samples.itemsize > 1)
    if not picture.native:
        letters = {"S": "RGB", "C": "RGB", "T": "TIME"}
        for axis, letter in enumerate(reversed(picture.axes), 1):
            if letter in letters:
                unit.header[f"CTYPE{axis}"] = letters[letter]
    if picture.history:
        # Both characters have a meaning in a string that runs over several cards.
        unit.header[_HISTORY] = picture.history.replace("'", r"\u0027").replace("&", r"\u0026")
    units[index] = unit
    buffer = io.BytesIO()
    units.writeto(buffer, output_verify="silentfix+ignore", checksum=summed)
    return buffer.getvalue()


def _library() -> Any:
    return library("astropy.io.fits", "FITS", "fits")


def _open(data: bytes) -> Any:
    return _library().open(io.BytesIO(data), do_not_scale_image_data=True, lazy_load_hdus=False)


def _image_index(units: Any) -> int:
    """The first image called SCI, else the first image."""
    images = [i for i, unit in enumerate(units) if unit.is_image and len(unit.shape) >= 2]
    if not images:
        raise InputError("it holds no image; save a table or a spectrum as CSV, for `rgcv smooth`")
    return min(images, key=lambda i: units[i].name != "SCI")
