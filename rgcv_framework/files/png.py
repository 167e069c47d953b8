"""PNG: imagecodecs for the pixels, with the other chunks carried over as they are."""

import struct
import zlib
from collections.abc import Iterator

import imagecodecs
import numpy as np

from ..contracts.errors import InputError
from .picture import Picture, check_size

SIGNATURES = (b"\x89PNG\r\n\x1a\n",)
SUFFIXES = (".png",)

_PALETTE = 3
_INCHES_PER_METRE = 1 / 0.0254
_HISTORY = b"rgcv\0"
#: Chunks that stay true when the pixels change.
_CARRIED = {b"cHRM", b"cICP", b"eXIf", b"gAMA", b"iCCP", b"iTXt", b"oFFs", b"pCAL", b"pHYs", b"sCAL", b"sRGB"}
_CARRIED |= {b"tEXt", b"zTXt"}
_MAX_PROFILE_BYTES = 2**24

Chunk = tuple[bytes, bytes]


def decode(data: bytes, max_pixels: int) -> Picture:
    width, height, bits, colour_type = struct.unpack_from(">IIBB", data, 16)
    check_size(width * height, max_pixels)
    chunks = list(_chunks(data))
    found = dict(chunks)
    if b"acTL" in found:
        raise InputError("it is an animated PNG; save the frames as a TIFF stack")
    samples = imagecodecs.png_decode(data)
    count = samples.shape[2] if samples.ndim == 3 else 1
    if colour_type == _PALETTE or count > 1:
        bits = 8 * samples.itemsize
    elif bits < 8:
        samples //= 255 // (2**bits - 1)
    across, down, metric = struct.unpack(">IIB", found.get(b"pHYs", bytes(9)))
    history = [chunk for chunk in chunks if chunk[0] == b"tEXt" and chunk[1].startswith(_HISTORY)]
    profile = found.get(b"iCCP", b"").partition(b"\0")[2][1:]
    return Picture(
        format="PNG",
        samples=samples,
        axes="YXS"[: samples.ndim],
        bits=bits,
        colour="RGB" if count >= 3 else "grey",
        alpha=(count - 1,) if count in (2, 4) else (),
        orientation=_orientation(found[b"eXIf"]) if b"eXIf" in found else 1,
        dpi=(across / _INCHES_PER_METRE, down / _INCHES_PER_METRE) if metric else None,
        icc=zlib.decompressobj().decompress(profile, _MAX_PROFILE_BYTES) or None,
        history=history[0][1].removeprefix(_HISTORY).decode("latin-1") if history else "",
        native={"chunks": [chunk for chunk in chunks if chunk[0] in _CARRIED and chunk not in history]},
        notes=("Its palette cannot hold new colours, so the result is in full colour.",)
        if colour_type == _PALETTE
        else (),
    )


def check(picture: Picture) -> None:
    picture.require_flat(max_bits=16)
    if picture.colour == "CMYK":
        raise picture.cannot_hold("CMYK colours")
    if len(picture.alpha) > 1:
        raise picture.cannot_hold("several alpha channels")


def encode(picture: Picture) -> bytes:
    if picture.bits in (1, 2, 4) and picture.axes == "YX":
        header, *rest = _packed_chunks(picture)
    else:
        samples = np.ascontiguousarray(picture.widened().samples)
        header, *rest = _chunks(bytes(imagecodecs.png_encode(samples)))
    metadata = list(picture.native["chunks"] if picture.native else _new_metadata(picture))
    if picture.history:
        metadata.append((b"tEXt", _HISTORY + picture.history.encode("ascii")))
    return SIGNATURES[0] + b"".join(
        struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))
        for name, body in [header, *metadata, *rest]
    )


def _chunks(data: bytes) -> Iterator[Chunk]:
    start, name = len(SIGNATURES[0]), b""
    while name != b"IEND":
        length, name = int.from_bytes(data[start : start + 4]), data[start + 4 : start + 8]
        if start + length + 12 > len(data):
            raise EOFError("the file ends too early")
        yield name, data[start + 8 : start + 8 + length]
        start += length + 12


def _packed_chunks(picture: Picture) -> list[Chunk]:
    """Grey of under 8 bits, which imagecodecs does not write."""
    height, width = picture.samples.shape
    bits = np.unpackbits(picture.samples[..., None], axis=-1)[..., -picture.bits :]
    rows = np.packbits(bits.reshape(height, -1), axis=-1)
    unfiltered = np.pad(rows, [(0, 0), (1, 0)])
    header = struct.pack(">IIB4x", width, height, picture.bits)
    return [(b"IHDR", header), (b"IDAT", zlib.compress(unfiltered.tobytes())), (b"IEND", b"")]


def _new_metadata(picture: Picture) -> Iterator[Chunk]:
    if picture.icc:
        yield b"iCCP", b"ICC profile\0\0" + zlib.compress(picture.icc)
    if picture.dpi:
        per_metre = [round(dpi * _INCHES_PER_METRE) for dpi in picture.dpi]
        if max(per_metre) < 2**31:
            yield b"pHYs", struct.pack(">IIB", *per_metre, 1)


def _orientation(block: bytes) -> int:
    from PIL import ExifTags, Image

    exif = Image.Exif()
    exif.load(block)
    return int(exif.get(ExifTags.Base.Orientation, 1))
