"""Making a picture ready for a format, which may hold less than the one that it came from."""

import math
from dataclasses import replace

import numpy as np

from ...contracts.arrays import Array
from ...contracts.errors import InputError
from .picture import COLOURS, UNSCALED, Picture


def converted(picture: Picture, format: str) -> Picture:
    """The picture for another format: upright, with Y, X and S last, and with no native metadata."""
    if format == picture.format:
        return picture
    plain = picture if picture.scaling == UNSCALED else picture.in_floats()
    # NIfTI lists its axes from the fastest to the slowest.
    others = [i for i, axis in enumerate(picture.axes) if axis not in "YXS" and picture.samples.shape[i] > 1]
    order = others[::-1] if picture.axes.startswith("XY") else others
    order += [picture.axes.index(axis) for axis in "YXS" if axis in picture.axes]

    def arranged(array: Array) -> Array:
        moved = np.moveaxis(picture.upright(array), order, range(len(order)))
        return moved.reshape(moved.shape[: len(order)])

    return replace(
        plain.dropping(*picture.native_names),
        format=format,
        samples=arranged(plain.samples),
        masked=None if picture.masked is None else arranged(picture.masked),
        axes="".join(picture.axes[i] for i in order),
        dpi=picture.dpi[::-1] if picture.dpi and picture.is_transposed else picture.dpi,
        orientation=1,
        native={},
        native_names=(),
    )


def rearranged(picture: Picture, axes: str, called: str | None = None) -> Picture:
    """With its axes, which may be `called` otherwise, in this order. Those that it lacks have length 1."""
    own = list(called or picture.axes)
    samples = picture.samples.reshape(picture.samples.shape + (1,) * (len(axes) - len(own)))
    own += [axis for axis in axes if axis not in own]
    order = []
    for axis in axes:
        order.append(own.index(axis))
        own[order[-1]] = ""
    return replace(picture, samples=samples.transpose(order), axes=axes)


def with_nan(picture: Picture) -> Picture:
    """For a format that has no other mark for missing values."""
    if not picture.missing().any():
        return replace(picture, nodata=None, masked=None)
    floats = picture.in_floats()
    gaps = floats.marked() if picture.masked is None else floats.marked() | picture.masked
    return replace(floats, samples=np.where(gaps, np.nan, floats.samples), nodata=None, masked=None)


def as_array(picture: Picture) -> Picture:
    """For a format that holds numbers, and nothing on how to show them."""
    if picture.alpha:
        raise cannot_hold(picture, "transparency")
    had = {
        "the colour profile": picture.icc,
        "the lookup table": picture.inverted or picture.palette is not None,
        "the captions": picture.captions,
    }
    return picture.dropping(*(name for name in had if had[name]), icc=None, palette=None, captions={})


def as_photograph(picture: Picture, max_bits: int) -> Picture:
    """For a format that holds one plane of unsigned integers, in which black is low."""
    samples = COLOURS[picture.colour] + len(picture.alpha)
    if picture.axes not in ("YX", "YXS") or math.prod(picture.samples.shape[2:]) != samples:
        raise cannot_hold(picture, "slices, frames or separate channels")
    if picture.samples.dtype.kind != "u":
        raise cannot_hold(picture, f"{picture.samples.dtype.name} values")
    if picture.premultiplied:
        raise cannot_hold(picture, "premultiplied alpha")
    if picture.bits > max_bits:
        raise cannot_hold(picture, f"{picture.bits}-bit values")
    if (picture.marked() if picture.alpha else picture.missing()).any():
        raise cannot_hold(picture, "no-data pixels, unless you add --fill")
    plain = replace(picture, nodata=None, masked=None, inverted=False)
    return plain.with_values(picture.sample_range()[1] - plain.values()) if picture.inverted else plain


def cannot_hold(picture: Picture, what: str) -> InputError:
    return InputError(f"{picture.format} cannot hold this image's {what}; end the output's name in .tif")


def widened(picture: Picture) -> Picture:
    """Unsigned samples stretched to fill their 8- or 16-bit type."""
    bits = 8 * picture.samples.itemsize
    if bits == picture.bits:
        return picture
    samples = np.rint(picture.samples * ((2**bits - 1) / (2**picture.bits - 1))).astype(picture.samples.dtype)
    note = f"{picture.format} has no {picture.bits}-bit samples here, so the values were stretched to {bits} bits."
    return replace(picture, samples=samples, bits=bits, notes=(*picture.notes, note))
