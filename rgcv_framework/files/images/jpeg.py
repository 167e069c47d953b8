"""JPEG, through Pillow, with the other segments carried over as they are."""

import io
from typing import Any, Literal

import numpy as np
from PIL import Image, JpegImagePlugin

from ..limits import check_size
from . import exif
from .conversion import as_photograph, cannot_hold, widened
from .picture import Picture

SUFFIXES = (".jpg", ".jpeg")

#: With full-resolution colour, this keeps the new compression error near that of rounding to 8 bits.
_QUALITY = 98
_COLOURS: dict[str, Literal["grey", "RGB", "CMYK"]] = {"L": "grey", "RGB": "RGB", "CMYK": "CMYK"}
_HISTORY = b"rgcv\0"
#: Lengths and densities are 16-bit fields, and libjpeg stops a little short of that.
_MAX_FIELD = 65_500
#: Segments that are written anew, by how they start.
_REWRITTEN = (b"JFIF", b"Exif\0", b"ICC_PROFILE\0", b"Adobe", _HISTORY)
#: Segments that point at other parts of the file, or vouch for its pixels.
_UNTRUE = {
    b"MPF\0": "the further pictures in the file",
    b"JFXX": "the thumbnail",
    b"JP": "the content credentials",
}
_NAMES = {b"http://ns.adobe.com/x": "XMP", b"Photoshop": "IPTC"}

Segment = tuple[str, bytes]


def recognises(data: bytes) -> bool:
    return data.startswith(b"\xff\xd8\xff")


def decode(data: bytes, max_pixels: int, name: str) -> Picture:
    with _open(data) as image:
        check_size(image.width * image.height, max_pixels)
        samples, stated = np.asarray(image), exif.read(image.info.get("exif"))
        # Pillow reports 72 dpi for a file that states nothing.
        has_dpi = image.info.get("jfif_unit") or stated.has_resolution
        across, down = image.info.get("dpi", (0, 0))
        others = [segment for segment in image.applist if not _starts(segment, _REWRITTEN)]
        carried = [segment for segment in others if not _starts(segment, tuple(_UNTRUE))]
        return Picture(
            format="JPEG",
            samples=samples,
            axes="YXS"[: samples.ndim],
            bits=8,
            colour=_COLOURS[image.mode],
            orientation=stated.orientation,
            dpi=(float(across), float(down)) if has_dpi and across > 0 and down > 0 else None,
            icc=image.info.get("icc_profile"),
            captions=stated.captions,
            history=history(data),
            native={"exif": image.info.get("exif", b""), "segments": carried},
            native_names=(*["EXIF"] * stated.has_more, *map(_name, carried)),
        ).dropping(*(_name(segment) for segment in others if segment not in carried))


def history(data: bytes) -> str:
    with _open(data) as image:
        found = [body for _, body in image.applist if body.startswith(_HISTORY)]
    return found[0].removeprefix(_HISTORY).decode("latin-1") if found else ""


def prepare(picture: Picture) -> Picture:
    if picture.alpha:
        raise cannot_hold(picture, "transparency")
    picture = widened(as_photograph(picture, max_bits=8))
    if max(picture.samples.shape) > _MAX_FIELD:
        raise cannot_hold(picture, "size")
    if picture.palette is not None:
        picture = picture.dropping("the lookup table", palette=None)
    if not picture.native and len(exif.write(picture.captions)) > _MAX_FIELD:
        picture = picture.dropping("the captions", captions={})
    if picture.dpi and not all(
        dpi <= _MAX_FIELD and abs(round(dpi) / dpi - 1) < 0.005 for dpi in picture.dpi
    ):
        picture = picture.dropping(*["the pixel size"] * (not picture.native), dpi=None)
    return picture


def encode(picture: Picture) -> bytes:
    height, width = picture.samples.shape[:2]
    mode = "L" if picture.colour == "grey" else picture.colour
    image = Image.frombytes(mode, (width, height), picture.samples.tobytes())
    native = picture.native or {"exif": exif.write(picture.captions), "segments": []}
    segments = list(native["segments"])
    if 0 < len(picture.history) < _MAX_FIELD:
        segments.append(("APP15", _HISTORY + picture.history.encode("ascii")))
    options: dict[str, Any] = {
        "exif": native["exif"],
        "icc_profile": picture.icc,
        "dpi": picture.dpi or (0, 0),
    }
    extra = b"".join(
        bytes([0xFF, 0xFE if marker == "COM" else 0xE0 + int(marker[3:])])
        + (len(body) + 2).to_bytes(2)
        + body
        for marker, body in segments
    )
    buffer = io.BytesIO()
    image.save(
        buffer,
        "JPEG",
        quality=100 if picture.finest else _QUALITY,
        subsampling="4:4:4",
        extra=extra,
        **options,
    )
    return buffer.getvalue()


def _open(data: bytes) -> JpegImagePlugin.JpegImageFile:
    # Image.open would apply Pillow's own pixel limit instead of ours.
    return JpegImagePlugin.JpegImageFile(io.BytesIO(data))


def _name(segment: Segment) -> str:
    marker, body = segment
    known = (name for start, name in (_UNTRUE | _NAMES).items() if body.startswith(start))
    return "the comment" if marker == "COM" else next(known, f"the JPEG segment {marker}")


def _starts(segment: Segment, starts: tuple[bytes, ...]) -> bool:
    return segment[0] != "COM" and segment[1].startswith(starts)
