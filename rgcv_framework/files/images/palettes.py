"""Telling a lookup table, through which intensities are shown, from a palette of unrelated colours."""

from dataclasses import replace

import numpy as np

from ...contracts.arrays import Array
from ...contracts.errors import InputError
from .picture import Picture

#: Of their range, tables such as Fire change by under 2% an entry, and the palettes of photographs by over 5%.
_MAX_LOOKUP_STEP = 0.03
#: In a table that is grey in this share of its entries, the others mark saturation or annotations.
_MOSTLY_GREY = 0.75
NOTE = "Its palette cannot hold new colours, so the result is in full colour."


def interpret(picture: Picture, palette: Array) -> Picture:
    """The picture whose samples are indices into these `(n, 3)` 16-bit colours."""
    if _is_lookup_table(palette / 65535, int(picture.samples.min()), int(picture.samples.max())):
        return replace(picture, palette=palette)
    if "S" in picture.axes:
        raise InputError("it has both a palette and extra channels; save it as RGBA")
    masked = picture.masked if picture.nodata is None else picture.samples == picture.nodata
    colours = np.rint(palette / 257).astype(np.uint8)[picture.samples]
    plain = replace(picture, bits=8, nodata=None, palette=None)
    if not np.ptp(colours, axis=-1).any():
        return replace(plain, samples=colours[..., 0], masked=masked).dropping("the palette of greys")
    return replace(
        plain,
        samples=colours,
        masked=None if masked is None else masked[..., None],
        axes=picture.axes + "S",
        colour="RGB",
        notes=(*picture.notes, NOTE),
    )


def _is_lookup_table(colours: Array, low: int, high: int) -> bool:
    """Whether the colours change gradually between the indices `low` and `high`."""
    # Unused entries at the end all have one colour.
    count = max(np.flatnonzero(np.diff(colours, axis=0).any(axis=1)).max(initial=0), high) + 1
    colours, indices = colours[:count], np.arange(count)
    grey = np.ptp(colours, axis=1) < 1 / 255
    ramp = grey if grey.mean() >= _MOSTLY_GREY else np.ones_like(grey)
    steps = np.abs(np.diff(colours[ramp & (indices >= low) & (indices <= high)], axis=0)).max(
        axis=1, initial=0
    )
    return not steps.size or bool(steps.mean() < _MAX_LOOKUP_STEP * np.ptp(colours[ramp], axis=0).max())
