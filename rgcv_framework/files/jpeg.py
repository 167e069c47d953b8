"""JPEG, through Pillow."""

import io
from typing import Any, Literal

import numpy as np
from PIL import ExifTags, Image, JpegImagePlugin

from .picture import Picture, check_size

SIGNATURES = (b"\xff\xd8\xff",)
SUFFIXES = (".jpg", ".jpeg")

#: With full-resolution colour, this keeps the new compression error near that of rounding to 8 bits.
_QUALITY = 98
_COLOURS: dict[str, Literal["grey", "RGB", "CMYK"]] = {"L": "grey", "RGB": "RGB", "CMYK": "CMYK"}
_HISTORY = b"rgcv\0"
_APP15 = b"\xff\xef"
#: Lengths and densities are 16-bit fields, and libjpeg stops a little short of that.
_MAX_FIELD = 65_500


def decode(data: bytes, max_pixels: int) -> Picture:
    # Image.open would apply Pillow's own pixel limit instead of ours.
    with JpegImagePlugin.JpegImageFile(io.BytesIO(data)) as image:
        check_size(image.width * image.height, max_pixels)
        samples = np.asarray(image)
        history = [body for _, body in image.applist if body.startswith(_HISTORY)]
        exif = image.getexif()
        # Pillow reports 72 dpi for a file that states nothing.
        has_dpi = image.info.get("jfif_unit") or ExifTags.Base.XResolution in exif
        across, down = image.info.get("dpi", (0, 0))
        return Picture(
            format="JPEG",
            samples=samples,
            axes="YXS"[: samples.ndim],
            bits=8,
            colour=_COLOURS[image.mode],
            orientation=exif.get(ExifTags.Base.Orientation, 1),
            dpi=(float(across), float(down)) if has_dpi and across > 0 and down > 0 else None,
            icc=image.info.get("icc_profile"),
            history=history[0].removeprefix(_HISTORY).decode("latin-1") if history else "",
            native={key: image.info[key] for key in ("exif", "xmp", "comment") if key in image.info},
        )


def check(picture: Picture) -> None:
    picture.require_flat(max_bits=8)
    if picture.alpha:
        raise picture.cannot_hold("transparency")
    if max(picture.samples.shape) > _MAX_FIELD:
        raise picture.cannot_hold("size")


def encode(picture: Picture) -> bytes:
    height, width = picture.samples.shape[:2]
    mode = "L" if picture.colour == "grey" else picture.colour
    image = Image.frombytes(mode, (width, height), picture.widened().samples.tobytes())
    options: dict[str, Any] = dict(picture.native, icc_profile=picture.icc)
    if picture.dpi and max(picture.dpi) <= _MAX_FIELD:
        options["dpi"] = picture.dpi
    if 0 < len(picture.history) < _MAX_FIELD:
        body = _HISTORY + picture.history.encode("ascii")
        options["extra"] = _APP15 + (len(body) + 2).to_bytes(2) + body
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=_QUALITY, subsampling="4:4:4", **options)
    return buffer.getvalue()
