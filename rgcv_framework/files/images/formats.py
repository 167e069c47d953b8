"""Image files of any supported format. A file's content decides how it is read, and a name how to write."""

import gzip
import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...contracts.errors import InputError
from ..disk import read_bytes
from ..limits import MAX_PIXELS
from . import fits, jpeg, nifti, npy, png, tiff
from .conversion import converted
from .picture import Picture

CODECS = {"PNG": png, "JPEG": jpeg, "TIFF": tiff, "NumPy": npy, "FITS": fits, "NIfTI": nifti}
FORMATS = {suffix: name for name, codec in CODECS.items() for suffix in codec.SUFFIXES}
KINDS = "PNG, TIFF, JPEG, .npy, FITS or NIfTI"

_BIO_FORMATS = "convert it to OME-TIFF with Fiji, or with `bfconvert FILE out.ome.tif` of Bio-Formats"
#: Formats that are not read: their suffix, their name, a signature with its place, and what to do.
_FOREIGN = [
    (".dcm", "DICOM", 128, b"DICM", "convert it to NIfTI with `dcm2niix FOLDER`, or to TIFF with Fiji"),
    (".czi", "Zeiss CZI", 0, b"ZISRAWFILE", _BIO_FORMATS),
    (".nd2", "Nikon ND2", 0, b"\xda\xce\xbe\x0a", _BIO_FORMATS),
    (".lif", "Leica LIF", 0, b"\x70\0\0\0", _BIO_FORMATS),
]

# libpng logs a remark on every interlaced file.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def load(path: Path, max_pixels: int = MAX_PIXELS) -> bytes:
    """The bytes of an image file, unless they are more than four float32 values for each allowed pixel."""
    refuse_foreign(path.name)
    return read_bytes(path, _most_bytes(max_pixels))


def refuse_foreign(name: str, data: bytes = b"") -> None:
    for suffix, format, start, signature, advice in _FOREIGN:
        if name.lower().endswith(suffix) or data.startswith(signature, start):
            raise InputError(f"it is a {format} file, which rgcv does not read; {advice}")


def decode(data: bytes, max_pixels: int = MAX_PIXELS, name: str = "") -> Picture:
    """`name` is the file's, by which one of a set of OME files may be known."""
    with _reading(data, max_pixels) as (codec, content):
        picture: Picture = codec.decode(content, max_pixels, name)
    return picture


def history(data: bytes, max_pixels: int = MAX_PIXELS) -> str:
    """`decode(data).history`, even if the pixels are damaged."""
    with _reading(data, max_pixels) as (codec, content):
        return str(codec.history(content))


def split_name(path: Path) -> tuple[str, str]:
    """The stem and the suffix, which may be a double one such as .ome.tif."""
    length = max((len(suffix) for suffix in FORMATS if path.name.lower().endswith(suffix)), default=0)
    return (path.name[:-length], path.name[-length:]) if length else (path.stem, path.suffix)


def is_image_name(path: Path) -> bool:
    return split_name(path)[1].lower() in FORMATS


def suffix_of(path: Path) -> str:
    """The suffix of a file to be written, as `FORMATS` has it."""
    if not is_image_name(path):
        raise InputError(f"cannot write {path}: an image's name must end in {', '.join(FORMATS)}")
    return split_name(path)[1].lower()


def convert(picture: Picture, format: str) -> Picture:
    """The picture made ready for a format; refused if it would lose depth, channels or transparency."""
    prepared: Picture = CODECS[format].prepare(converted(picture, format))
    return prepared


def encode(picture: Picture, suffix: str = "") -> bytes:
    """The file of a picture that `convert` has made ready."""
    with warnings.catch_warnings(action="ignore"):
        data: bytes = CODECS[picture.format].encode(picture)
    return gzip.compress(data, compresslevel=3, mtime=0) if suffix.endswith(".gz") else data


def _most_bytes(max_pixels: int) -> int:
    return 16 * max(max_pixels, MAX_PIXELS)


@contextmanager
def _reading(data: bytes, max_pixels: int) -> Iterator[tuple[Any, bytes]]:
    """The codec and the content for it. Whatever goes wrong meanwhile is the file's fault."""
    refuse_foreign("", data)
    format = "gzip"
    try:
        if data.startswith(b"\x1f\x8b"):
            data = _unzipped(data, _most_bytes(max_pixels))
        if not (format := next((name for name, codec in CODECS.items() if codec.recognises(data)), "")):
            raise InputError(f"it is not a {KINDS} image")
        with warnings.catch_warnings(action="ignore"):
            yield CODECS[format], data
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the decoders raise errors of many types
        raise InputError(f"it is a damaged or incomplete {format} file ({error})") from error


def _unzipped(data: bytes, limit: int) -> bytes:
    stream, content = gzip.GzipFile(fileobj=io.BytesIO(data)), io.BytesIO()
    while block := stream.read(2**24):
        if content.tell() + content.write(block) > limit:
            raise InputError(f"unzipped, it is over the limit of {limit / 1e6:,.0f} MB")
    return content.getvalue()
