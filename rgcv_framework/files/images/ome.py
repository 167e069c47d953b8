"""OME-XML, made to describe the planes of one file and no other."""

import itertools
import math
from typing import Any
from xml.dom import minidom

import numpy as np

from ...contracts.errors import InputError

_TYPES = {"float32": "float", "float64": "double"}
_JOIN = "join the set into one file first, as `bfconvert FILE whole.ome.tif` of Bio-Formats does"

Position = tuple[int, ...]


def own_part(xml: str, name: str, pages: int) -> tuple[str, bool]:
    """The XML cut down to the planes in this file, and whether it spoke of others. `name` is the file's."""
    document = minidom.parseString(xml)
    root: Any = document.documentElement
    if _children(root, "BinaryOnly"):
        raise InputError(f"it is one of a set of OME files, and its metadata are in another; {_JOIN}")
    uuids = [uuid for pixels in _pixels(document) for uuid in _within(pixels, "UUID")]
    files = {_text(uuid): uuid.getAttribute("FileName") for uuid in uuids}
    own = {root.getAttribute("UUID")} & files.keys() or {
        key for key in files if files[key].lower() == name.lower()
    }
    if len(files) > 1 and not own:
        raise InputError(
            f"it is one of a set of OME files, and has been renamed; restore its name, or {_JOIN}"
        )
    foreign = files.keys() - own if len(files) > 1 else set()
    for pixels in _pixels(document):
        entries = _children(pixels, "TiffData")
        mine = [
            entry for entry in entries if not any(_text(uuid) in foreign for uuid in _children(entry, "UUID"))
        ]
        if entries and not mine:
            _remove_image(root, pixels.parentNode)
        elif len(mine) < len(entries):
            if any(_within(root, f"ModuloAlong{axis}") for axis in "ZCT"):
                raise InputError(f"it is one of a set of OME files with more than five axes; {_JOIN}")
            _cut_down(pixels, _pages(pixels, mine, pages))
    for uuid in uuids:
        uuid.parentNode.removeChild(uuid)
    if root.hasAttribute("UUID"):  # readers would take the result for the file that it came from
        root.removeAttribute("UUID")
    return document.toxml(), bool(foreign)


def for_result(xml: str, planes: int, dtype: Any, retyped: bool) -> bytes:
    """The XML for a file that holds each image's planes in order."""
    document, starts = minidom.parseString(xml), itertools.count(0, planes)
    for pixels in _pixels(document):
        if _children(pixels, "TiffData"):
            _point_at(pixels, [{"IFD": next(starts), "PlaneCount": planes}])
        if retyped:
            key = "PixelType" if pixels.hasAttribute("PixelType") else "Type"
            pixels.setAttribute(key, _TYPES.get(dtype.name, dtype.name))
            if pixels.hasAttribute("SignificantBits"):
                pixels.setAttribute("SignificantBits", str(8 * dtype.itemsize))
    return document.toxml(encoding="UTF-8")


def pixel_size(xml: str, axes: str = "XY") -> list[tuple[str, str]]:
    """The first image's size and unit along these axes, as they are written."""
    pixels = _pixels(minidom.parseString(xml))[0]
    keys = [f"PhysicalSize{axis}" for axis in axes]
    return [(pixels.getAttribute(key), pixels.getAttribute(f"{key}Unit") or "um") for key in keys]


def _axes(pixels: Any) -> str:
    """Z, C and T, the slowest first."""
    return str(pixels.getAttribute("DimensionOrder")[:1:-1])


def _samples_per_pixel(pixels: Any) -> int:
    return max((int(c.getAttribute("SamplesPerPixel") or 1) for c in _children(pixels, "Channel")), default=1)


def _pages(pixels: Any, entries: list[Any], count: int) -> dict[Position, int]:
    """The page of each plane that these TiffData elements list."""
    axes, pages = _axes(pixels), {}
    sizes = [
        int(pixels.getAttribute(f"Size{a}")) // (_samples_per_pixel(pixels) if a == "C" else 1) for a in axes
    ]
    for entry in entries:
        first = int(np.ravel_multi_index([int(entry.getAttribute(f"First{a}") or 0) for a in axes], sizes))
        stated = entry.getAttribute("PlaneCount") or entry.getAttribute("NumPlanes")
        planes = int(stated or (1 if entry.hasAttribute("IFD") else count))
        for step in range(min(planes, count, math.prod(sizes) - first)):
            position = tuple(map(int, np.unravel_index(first + step, sizes)))
            pages[position] = int(entry.getAttribute("IFD") or 0) + step
    return pages


def _cut_down(pixels: Any, pages: dict[Position, int]) -> None:
    axes = _axes(pixels)
    kept = [{old: new for new, old in enumerate(sorted(set(along)))} for along in zip(*pages, strict=True)]
    if math.prod(map(len, kept)) != len(pages):
        raise InputError(f"it is one of a set of OME files, and holds only a part of a stack; {_JOIN}")

    def renumbered(prefix: str, position: Position) -> dict[str, int]:
        return {prefix + axis: places[old] for axis, places, old in zip(axes, kept, position, strict=True)}

    for axis, places in zip(axes, kept, strict=True):
        pixels.setAttribute(
            f"Size{axis}", str(len(places) * (_samples_per_pixel(pixels) if axis == "C" else 1))
        )
    for index, channel in enumerate(_children(pixels, "Channel")):
        if index not in kept[axes.index("C")]:
            pixels.removeChild(channel)
    for plane in _children(pixels, "Plane"):
        if (position := tuple(int(plane.getAttribute(f"The{axis}")) for axis in axes)) in pages:
            _set(plane, renumbered("The", position))
        else:
            pixels.removeChild(plane)
    _point_at(
        pixels, [{"IFD": pages[at], "PlaneCount": 1, **renumbered("First", at)} for at in sorted(pages)]
    )


def _point_at(pixels: Any, entries: list[dict[str, int]]) -> None:
    old = _children(pixels, "TiffData")
    for attributes in entries:
        entry = pixels.ownerDocument.createElementNS(old[0].namespaceURI, old[0].tagName)
        _set(pixels.insertBefore(entry, old[0]), attributes)
    for entry in old:
        pixels.removeChild(entry)


def _remove_image(root: Any, image: Any) -> None:
    for reference in _within(root, "ImageRef"):
        if reference.getAttribute("ID") == image.getAttribute("ID"):
            reference.parentNode.removeChild(reference)
    root.removeChild(image)


def _set(element: Any, attributes: dict[str, int]) -> None:
    for key, value in attributes.items():
        element.setAttribute(key, str(value))


def _children(element: Any, name: str) -> list[Any]:
    return [child for child in element.childNodes if child.localName == name]


def _within(element: Any, name: str) -> list[Any]:
    return list(element.getElementsByTagNameNS("*", name))


def _pixels(document: Any) -> list[Any]:
    """Each image's Pixels element. An annotation may use the same names for other things."""
    images = _children(document.documentElement, "Image")
    return [pixels for image in images for pixels in _children(image, "Pixels")]


def _text(element: Any) -> str:
    return "".join(child.nodeValue or "" for child in element.childNodes).strip()
