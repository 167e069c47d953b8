"""An image with what is needed to write it back as it came."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from ..contracts.arrays import Array
from ..contracts.errors import InputError

#: For each EXIF orientation: whether to transpose the stored image, and the axes to flip after that.
_ORIENTATIONS = {
    2: (False, "X"),
    3: (False, "YX"),
    4: (False, "Y"),
    5: (True, ""),
    6: (True, "X"),
    7: (True, "YX"),
    8: (True, "Y"),
}


@dataclass(frozen=True, kw_only=True, eq=False)
class Picture:
    """A decoded image file.

    Attributes:
        format: "PNG", "JPEG" or "TIFF".
        samples: The values, alpha included, in the file's type and units. Black is low.
        axes: A letter for each axis: Y and X, S for the samples of a pixel, C for channels, Z for
            slices, T for time, and tifffile's letters for others.
        bits: Bits per sample.
        alpha: The positions along S that hold transparency.
        premultiplied: Whether the colours are stored times alpha.
        orientation: The EXIF code that turns `samples` upright.
        dpi: Pixels per inch along X and Y.
        icc: The colour profile.
        nodata: A value that marks missing pixels, besides NaN.
        history: What rgcv recorded when it wrote this file.
        native: Metadata that only `format` can hold.
        notes: What the user should know about how the file was read.
    """

    format: str
    samples: Array
    axes: str
    bits: int
    colour: Literal["grey", "RGB", "CMYK"] = "grey"
    alpha: tuple[int, ...] = ()
    premultiplied: bool = False
    orientation: int = 1
    dpi: tuple[float, float] | None = None
    icc: bytes | None = None
    nodata: float | None = None
    history: str = ""
    native: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def values(self) -> Array:
        """What there is to process: upright, without alpha, and NaN where missing."""
        values: Array = self._upright(self.samples)[self._without_alpha()]
        if self.nodata is not None and (missing := values == self.nodata).any():
            return np.where(missing, np.nan, values)
        return values

    def with_values(self, values: Array) -> Self:
        """This picture with new `values()`, rounded and clipped to what the file can hold."""
        kind = self.samples.dtype.kind
        if kind == "f":
            high = float(np.finfo(self.samples.dtype).max)
            values = np.clip(values, -high, high)
        else:
            low = -(2 ** (self.bits - 1)) if kind == "i" else 0
            # The top of a 64-bit range is no float, and would round up and wrap around.
            top = min(low + 2**self.bits - 1, math.nextafter(low + 2**self.bits, 0))
            values = np.rint(values, dtype=float)
            np.clip(values, low, top, out=values)
        samples = self.samples.copy()
        self._upright(samples)[self._without_alpha()] = values
        return replace(self, samples=samples)

    def converted(self, format: str) -> Self:
        """This picture for another format: upright, with samples last, and with no native metadata."""
        if format == self.format:
            return self
        idle = tuple(i for i, axis in enumerate(self.axes) if self.samples.shape[i] == 1 and axis not in "YX")
        samples = self._upright(self.samples).squeeze(idle)
        axes = "".join(axis for i, axis in enumerate(self.axes) if i not in idle)
        if "S" in axes:
            samples, axes = np.moveaxis(samples, axes.index("S"), -1), axes.replace("S", "") + "S"
        transposed, _ = _ORIENTATIONS.get(self.orientation, (False, ""))
        dpi = self.dpi[::-1] if self.dpi and transposed else self.dpi
        return replace(self, format=format, samples=samples, axes=axes, dpi=dpi, orientation=1, native={})

    def require_flat(self, max_bits: int) -> None:
        """Refuse what only TIFF can hold."""
        colours = {"grey": 1, "RGB": 3, "CMYK": 4}[self.colour]
        if self.axes not in ("YX", "YXS") or math.prod(self.samples.shape[2:]) != colours + len(self.alpha):
            raise self.cannot_hold("slices, frames or separate channels")
        if self.samples.dtype.kind != "u":
            raise self.cannot_hold(f"{self.samples.dtype.name} values")
        if self.premultiplied:
            raise self.cannot_hold("premultiplied alpha")
        if self.bits > max_bits:
            raise self.cannot_hold(f"{self.bits}-bit values")

    def cannot_hold(self, what: str) -> InputError:
        return InputError(f"{self.format} cannot hold this image's {what}; end the output's name in .tif")

    def widened(self) -> Self:
        """Unsigned samples stretched to fill their 8- or 16-bit type."""
        bits = 8 * self.samples.itemsize
        if bits == self.bits:
            return self
        samples = np.rint(self.samples * ((2**bits - 1) / (2**self.bits - 1))).astype(self.samples.dtype)
        return replace(self, samples=samples, bits=bits)

    def _upright(self, samples: Array) -> Array:
        transposed, flips = _ORIENTATIONS.get(self.orientation, (False, ""))
        if transposed:
            samples = samples.swapaxes(self.axes.index("Y"), self.axes.index("X"))
        return np.flip(samples, tuple(self.axes.index(axis) for axis in flips))

    def _without_alpha(self) -> tuple[Any, ...]:
        if not self.alpha:
            return (...,)
        axis = self.axes.index("S")
        kept = [i for i in range(self.samples.shape[axis]) if i not in self.alpha]
        return (*[slice(None)] * axis, kept)


def check_size(pixels: int, limit: int) -> None:
    if pixels > limit:
        raise InputError(
            f"it has {pixels:,} pixels, over the limit of {limit:,}; crop it, or raise --max-pixels"
        )
