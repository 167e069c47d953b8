"""Image files of any supported format. A file's content decides how it is read, and a name how to write."""

import logging
import warnings
from pathlib import Path

from ..contracts.errors import InputError
from . import jpeg, png, tiff
from .disk import read_bytes
from .limits import MAX_PIXELS
from .picture import Picture

CODECS = {"PNG": png, "JPEG": jpeg, "TIFF": tiff}
FORMATS = {suffix: name for name, codec in CODECS.items() for suffix in codec.SUFFIXES}

# libpng logs a remark on every interlaced file.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def load(path: Path, max_pixels: int = MAX_PIXELS) -> bytes:
    """The bytes of an image file, unless they are more than four float32 values for each allowed pixel."""
    return read_bytes(path, 16 * max(max_pixels, MAX_PIXELS))


def decode(data: bytes, max_pixels: int = MAX_PIXELS) -> Picture:
    for name, codec in CODECS.items():
        if data.startswith(codec.SIGNATURES):
            try:
                with warnings.catch_warnings(action="ignore", category=UserWarning):
                    picture: Picture = codec.decode(data, max_pixels)
            except InputError:
                raise
            except Exception as error:  # the decoders raise errors of many types
                raise InputError(f"it is a damaged or incomplete {name} file ({error})") from error
            return picture
    raise InputError("it is not a PNG, TIFF or JPEG image")


def format_of(path: Path) -> str:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"cannot write {path}: an image's name must end in {', '.join(FORMATS)}")
    return FORMATS[path.suffix.lower()]


def convert(picture: Picture, format: str) -> Picture:
    """The picture made ready for a format; refused if it would lose depth, channels or transparency."""
    converted = picture.converted(format)
    CODECS[format].check(converted)
    return converted


def encode(picture: Picture) -> bytes:
    data: bytes = CODECS[picture.format].encode(picture)
    return data
