"""An image with what is needed to write it back as it came."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from ...contracts.arrays import Array, Mask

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
UNSCALED = (1.0, 0.0)
#: How many samples make up each kind of colour.
COLOURS = {"grey": 1, "RGB": 3, "CMYK": 4}


@dataclass(frozen=True, kw_only=True, eq=False)
class Picture:
    """A decoded image file.

    Attributes:
        format: A key of `formats.CODECS`.
        samples: The values, alpha included, as the file stores them.
        axes: A letter for each axis: Y and X, S for the samples of a pixel, C for channels, Z for
            slices, T for time, and tifffile's letters for others.
        bits: Bits per sample.
        scaling: The factor and the offset that turn samples into values.
        inverted: Whether low samples are shown white.
        palette: The lookup table through which grey samples are shown, as `(n, 3)` 16-bit colours.
        alpha: The positions along S that hold transparency.
        premultiplied: Whether the colours are stored times alpha.
        orientation: The EXIF code that turns `samples` upright.
        dpi: Pixels per inch along X and Y.
        slice_spacing: Metres from one slice to the next.
        icc: The colour profile.
        captions: Text that most formats can hold, by the TIFF tags of `exif.CAPTIONS`.
        nodata: A sample that marks missing pixels, besides NaN.
        masked: Pixels that a mask marks as missing; it broadcasts against `samples`.
        finest: Whether a lossy format is to lose as little as it can.
        history: What rgcv recorded when it wrote this file.
        native: Metadata that only `format` can hold.
        native_names: What the user would call that metadata.
        dropped: The names of the metadata that the file had and this picture has not.
        notes: What the user should know about how the file was read.
    """

    format: str
    samples: Array
    axes: str
    bits: int
    scaling: tuple[float, float] = UNSCALED
    colour: Literal["grey", "RGB", "CMYK"] = "grey"
    inverted: bool = False
    palette: Array | None = None
    alpha: tuple[int, ...] = ()
    premultiplied: bool = False
    orientation: int = 1
    dpi: tuple[float, float] | None = None
    slice_spacing: float | None = None
    icc: bytes | None = None
    captions: dict[int, str] = field(default_factory=dict)
    nodata: float | None = None
    masked: Mask | None = None
    finest: bool = False
    history: str = ""
    native: dict[str, Any] = field(default_factory=dict)
    native_names: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def is_transposed(self) -> bool:
        return _ORIENTATIONS.get(self.orientation, (False, ""))[0]

    @property
    def mask_shape(self) -> list[int]:
        """That of `samples`, with one entry for all the samples of a pixel."""
        return [1 if axis == "S" else n for axis, n in zip(self.axes, self.samples.shape, strict=True)]

    def values(self) -> Array:
        """What there is to process: upright, scaled, without alpha, and NaN where missing."""
        values = self._visible(self._scaled())
        if (self.nodata is not None or self.masked is not None) and (missing := self.missing()).any():
            return np.where(missing, np.nan, values)
        return values

    def missing(self) -> Mask:
        """Where `values()` has none."""
        return self._visible(self.marked() if self.masked is None else self.marked() | self.masked)

    def with_values(self, values: Array) -> Self:
        """This picture with new `values()`, rounded and clipped to its type. A NaN leaves its sample as it is."""
        kept, samples = np.isnan(values), self.samples.copy()
        unscaled = values if self.scaling == UNSCALED else (values - self.scaling[1]) / self.scaling[0]
        stored = self._stored(unscaled)
        np.copyto(stored, self._visible(samples), where=kept)
        self.upright(samples)[self._without_alpha()] = stored
        if self.masked is None:
            return replace(self, samples=samples)
        masked, across = self.masked.copy(), self.axes.find("S")
        self.upright(masked)[...] &= kept.all(axis=across, keepdims=True) if across >= 0 else kept
        for position in self.alpha:  # what has been filled in is to be seen
            filled = (self.masked & ~masked).squeeze(across)
            np.moveaxis(samples, across, 0)[position][filled] = self._opaque()
        return replace(self, samples=samples, masked=masked)

    def as_type(self, dtype: Any) -> Self:
        """The same values in another type, as nearly as it holds them. What is missing stays so."""
        dtype = np.dtype(dtype)
        if (dtype.name, 8 * dtype.itemsize) == (self.samples.dtype.name, self.bits):
            return self
        marked, nodata = self.marked(), self.nodata if self.scaling == UNSCALED else None
        typed = replace(
            self, samples=np.empty(0, dtype), bits=8 * dtype.itemsize, scaling=UNSCALED, nodata=None
        )
        low, high = typed.sample_range()
        if nodata is not None and low <= nodata <= high and (dtype.kind == "f" or nodata % 1 == 0):
            typed = replace(typed, nodata=dtype.type(nodata).item())
        elif dtype.kind == "f":
            typed = replace(typed, nodata=None if self.nodata is None else math.nan)
        elif marked.any():
            typed = replace(typed, nodata=int(low or high))
        values = self._scaled().astype(float)
        if dtype.kind != "f":
            for position in self.alpha:
                np.moveaxis(values, self.axes.index("S"), 0)[position] *= high / self._opaque()
        samples = typed._stored(values)
        if marked.any():
            samples[marked] = math.nan if typed.nodata is None else typed.nodata
        return replace(typed, samples=samples)

    def dropping(self, *names: str, **changes: Any) -> Self:
        return replace(self, dropped=tuple(dict.fromkeys((*self.dropped, *names))), **changes)

    def in_floats(self) -> Self:
        """With unscaled samples in a floating-point type that holds them all."""
        if self.samples.dtype.kind == "f":
            return (
                self
                if self.scaling == UNSCALED
                else replace(self, samples=self._scaled(), bits=64, scaling=UNSCALED)
            )
        return self.as_type(np.result_type(self.samples.dtype, np.float32))

    def sample_range(self) -> tuple[float, float]:
        if self.samples.dtype.kind == "f":
            high = float(np.finfo(self.samples.dtype).max)
            return -high, high
        low = -(2 ** (self.bits - 1)) if self.samples.dtype.kind == "i" else 0
        # The top of a 64-bit range is no float, and would round up and wrap around.
        return low, min(low + 2**self.bits - 1.0, math.nextafter(low + 2**self.bits, 0))

    def _opaque(self) -> float:
        return 1.0 if self.samples.dtype.kind == "f" else self.sample_range()[1]

    def _stored(self, values: Array) -> Array:
        """The nearest samples that do not mean no-data."""
        (low, high), is_float = self.sample_range(), self.samples.dtype.kind == "f"
        near = np.clip(values if is_float else np.rint(values, dtype=float), low, high, dtype=float)
        stored: Array = (near if is_float else np.nan_to_num(near, copy=False)).astype(self.samples.dtype)
        if self.nodata is not None and (clash := stored == self.nodata).any():
            # GDAL takes floats within a few roundings of the no-data value for it.
            step = max(abs(self.nodata), 1e-24) * 8 * float(np.finfo(stored.dtype).eps) if is_float else 1
            up = ((values[clash] >= self.nodata) & (self.nodata < high)) | (self.nodata <= low)
            stored[clash] = np.where(up, self.nodata + step, self.nodata - step)
        return stored

    def _scaled(self) -> Array:
        if self.scaling == UNSCALED:
            return self.samples
        return np.asarray(self.samples.astype(float) * self.scaling[0] + self.scaling[1])

    def marked(self) -> Mask:
        """The samples that are NaN or no-data."""
        marked: Mask = np.isnan(self.samples)
        if self.nodata is not None:
            self.upright(marked)[self._without_alpha()] |= self._visible(self.samples) == self.nodata
        return marked

    def _visible(self, samples: Array) -> Array:
        return np.asarray(self.upright(samples)[self._without_alpha()])

    def upright(self, samples: Array) -> Array:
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
