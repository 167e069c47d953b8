"""PNG: imagecodecs for the pixels, with the other chunks carried over as they are."""

import io
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import imagecodecs
import numpy as np
from PIL import PngImagePlugin

from ...contracts.errors import InputError
from ..limits import check_size
from . import exif, palettes
from .conversion import as_photograph, cannot_hold, widened
from .lengths import METRES_PER_INCH
from .picture import Picture

SUFFIXES = (".png",)

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PALETTE = 3
_HISTORY = b"rgcv\0"
_PIXELS = {b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS"}
#: A chunk whose last letter is a capital depends on the pixels. Of those, these stay true.
_STILL_TRUE = {b"cHRM", b"cICP", b"gAMA", b"iCCP", b"mDCV", b"pCAL", b"sCAL", b"sRGB", b"tIME"}
_TEXTS = (b"tEXt", b"zTXt", b"iTXt")
_TAGS = {keyword.encode(): code for code, keyword in exif.CAPTIONS.items()}
_MAX_PROFILE_BYTES = 2**24

Chunk = tuple[bytes, bytes]


def recognises(data: bytes) -> bool:
    return data.startswith(_SIGNATURE)


def decode(data: bytes, max_pixels: int, name: str) -> Picture:
    width, height, bits, colour_type = struct.unpack_from(">IIBB", data, 16)
    check_size(width * height, max_pixels)
    chunks = [chunk for chunk in _chunks(data) if not _is_history(chunk)]
    found = dict(chunks)
    if b"acTL" in found:
        raise InputError("it is an animated PNG; save the frames as a TIFF stack")
    # Only these go to the decoder, so that a fault in another does not cost the picture.
    pixels = _joined([chunk for chunk in chunks if chunk[0] in _PIXELS])
    indexed = colour_type == _PALETTE and b"tRNS" not in found
    samples = (
        np.asarray(PngImagePlugin.PngImageFile(io.BytesIO(pixels)))
        if indexed
        else imagecodecs.png_decode(pixels)
    )
    count = samples.shape[2] if samples.ndim == 3 else 1
    if colour_type == _PALETTE or count > 1:
        bits = 8 * samples.itemsize
    elif bits < 8:
        samples //= 255 // (2**bits - 1)
    picture = Picture(
        format="PNG",
        samples=samples,
        axes="YXS"[: samples.ndim],
        bits=bits,
        colour="RGB" if count >= 3 else "grey",
        alpha=(count - 1,) if count in (2, 4) else (),
        history=history(data),
        notes=(palettes.NOTE,) if colour_type == _PALETTE and not indexed else (),
    )
    picture = _described(picture, [chunk for chunk in chunks if chunk[0] not in _PIXELS])
    if not indexed:
        return picture
    colours = np.frombuffer(found[b"PLTE"], np.uint8).reshape(-1, 3).astype(np.uint16) * 257
    return palettes.interpret(picture, np.pad(colours, [(0, 256 - len(colours)), (0, 0)], "edge"))


def history(data: bytes) -> str:
    return next(filter(_is_history, _chunks(data)), (b"", b""))[1].removeprefix(_HISTORY).decode("latin-1")


def prepare(picture: Picture) -> Picture:
    picture = as_photograph(picture, max_bits=16)
    if picture.colour == "CMYK":
        raise cannot_hold(picture, "CMYK colours")
    if len(picture.alpha) > 1:
        raise cannot_hold(picture, "several alpha channels")
    if picture.palette is not None and (picture.bits, picture.axes, len(picture.palette)) != (8, "YX", 256):
        picture = picture.dropping("the lookup table", palette=None)
    per_metre = [dpi / METRES_PER_INCH for dpi in picture.dpi or ()]
    if not all(count < 2**31 - 1 and abs(round(count) / count - 1) < 0.001 for count in per_metre):
        picture = picture.dropping("the pixel size", dpi=None)
    return picture if picture.bits in (1, 2, 4) and picture.axes == "YX" else widened(picture)


def encode(picture: Picture) -> bytes:
    if picture.bits < 8:
        header, *rest = _packed_chunks(picture)
    else:
        samples = np.ascontiguousarray(picture.samples, picture.samples.dtype.name)
        header, *rest = _chunks(bytes(imagecodecs.png_encode(samples)))
    if picture.palette is not None:
        # Indices are stored just as 8-bit greys are.
        header = (b"IHDR", header[1][:9] + bytes([_PALETTE]) + header[1][10:])
        rest.insert(0, (b"PLTE", np.rint(picture.palette / 257).astype(np.uint8).tobytes()))
    metadata = list(picture.native["chunks"] if picture.native else _new_metadata(picture))
    if picture.history:
        metadata.append((b"tEXt", _HISTORY + picture.history.encode("ascii")))
    return _joined([header, *metadata, *rest])


def _described(picture: Picture, chunks: list[Chunk]) -> Picture:
    carried = [chunk for chunk in chunks if chunk[0][3:].islower() or chunk[0] in _STILL_TRUE]
    found = dict(carried)
    stated = exif.read(found.get(b"eXIf"))
    captions, names, dpi, profile = dict(stated.captions), ["EXIF"] * stated.has_more, None, None
    for kind, body in carried:
        keyword, _, rest = body.partition(b"\0")
        with suppress(zlib.error, struct.error):
            if kind == b"pHYs" and all(size := struct.unpack(">IIB", body)):
                dpi = (size[0] * METRES_PER_INCH, size[1] * METRES_PER_INCH)
                continue
            if kind == b"iCCP":
                profile = zlib.decompressobj().decompress(rest[1:], _MAX_PROFILE_BYTES) or None
                continue
        if keyword in _TAGS and kind == b"tEXt":
            captions[_TAGS[keyword]] = rest.decode("latin-1")
        elif keyword in _TAGS and kind == b"iTXt" and rest.startswith(bytes(4)):
            captions[_TAGS[keyword]] = rest[4:].decode(errors="replace")
        elif kind != b"eXIf":
            names.append(_name((kind, body)))
    return replace(
        picture.dropping(*(_name(chunk) for chunk in chunks if chunk not in carried)),
        orientation=stated.orientation,
        dpi=dpi,
        icc=profile,
        captions=captions,
        native={"chunks": carried},
        native_names=tuple(names),
    )


def _name(chunk: Chunk) -> str:
    kind, keyword = chunk[0], chunk[1][:80].partition(b"\0")[0].decode("latin-1")
    return f"the text {keyword!r}" if kind in _TEXTS else f"the PNG chunk {kind.decode('latin-1')}"


def _is_history(chunk: Chunk) -> bool:
    return chunk[0] == b"tEXt" and chunk[1].startswith(_HISTORY)


def _chunks(data: bytes) -> Iterator[Chunk]:
    start, name = len(_SIGNATURE), b""
    while name != b"IEND":
        length, name = int.from_bytes(data[start : start + 4]), data[start + 4 : start + 8]
        if start + length + 12 > len(data):
            raise EOFError("the file ends too early")
        body, checksum = data[start + 8 : start + 8 + length], data[start + 8 + length : start + 12 + length]
        if name in _PIXELS and zlib.crc32(name + body) != int.from_bytes(checksum):
            raise ValueError(f"its {name.decode()} chunk fails its checksum")
        yield name, body
        start += length + 12


def _joined(chunks: list[Chunk]) -> bytes:
    return _SIGNATURE + b"".join(
        struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))
        for name, body in chunks
    )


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
        yield b"pHYs", struct.pack(">IIB", *(round(dpi / METRES_PER_INCH) for dpi in picture.dpi), 1)
    for code, text in picture.captions.items():
        yield b"iTXt", exif.CAPTIONS[code].encode() + bytes(5) + text.encode()
