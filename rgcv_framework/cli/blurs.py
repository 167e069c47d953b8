"""The ways of saying what the blur is, each of which gives a point-spread function for an image's frames."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

import rgcv_framework as rgcv

from ..contracts.arrays import Array
from ..contracts.errors import InputError
from ..files import images
from ..files.images.conversion import converted
from ..files.images.lengths import METRES_PER_INCH
from ..files.images.picture import Picture
from .frames import Frames

NANOMETRES = 1e9
#: A pixel larger than this many wavelengths is a screen's or a printer's, and no microscope's.
LARGEST_PIXEL = 20


def numbers(text: str, flag: str) -> tuple[float, ...]:
    try:
        values = tuple(map(float, text.split(",")))
    except ValueError:
        values = ()
    if not any(values) or not all(0 <= value < math.inf for value in values):
        raise InputError(f"{flag} takes a positive number, or several with commas between, not {text!r}")
    return values


def _smoothed_axes(frames: Frames) -> list[int]:
    return [axis for axis in frames.order[frames.outer :] if axis != frames.channels]


@dataclass(frozen=True)
class Gaussian:
    """Sampled out to four standard deviations."""

    sigmas: tuple[float, ...]

    def psf(self, source: Picture, frames: Frames) -> Array:
        shape = [frames.shape[axis] for axis in _smoothed_axes(frames)]
        if len(self.sigmas) not in (1, len(shape)):
            raise InputError(
                f"--psf-sigma has {len(self.sigmas)} values, but the image has {len(shape)} axes"
            )
        psf = np.ones(())
        for sigma, length in zip(np.broadcast_to(self.sigmas, len(shape)), shape, strict=True):
            if sigma > length:
                raise InputError(
                    f"--psf-sigma {sigma:g} is wider than the image, which has an axis of {length}"
                )
            radius = min(int(4 * sigma + 0.5), length - 1)
            psf = np.multiply.outer(psf, np.exp(-0.5 * (np.arange(-radius, radius + 1) / (sigma or 1)) ** 2))
        return np.asarray(psf / psf.sum())


@dataclass(frozen=True)
class Optics:
    """Lengths are in nanometres. Without a `spacing`, the file's is taken."""

    kind: str
    na: float
    wavelengths: tuple[float, ...]
    spacing: tuple[float, ...] | None

    def psf(self, source: Picture, frames: Frames) -> Array:
        shape = [frames.shape[axis] for axis in _smoothed_axes(frames)]
        channels = 1 if frames.channels is None else frames.shape[frames.channels]
        if len(self.wavelengths) not in (1, channels):
            raise InputError(f"--wavelength has {len(self.wavelengths)} values, for {channels} channels")
        spacing = self._spacing(source, len(shape))
        widest = rgcv.psf(self.kind, na=self.na, wavelength=max(self.wavelengths), spacing=spacing)
        sizes = np.minimum(widest.shape, 2 * np.array(shape) - 1)
        psfs = [
            rgcv.psf(self.kind, na=self.na, wavelength=each, spacing=spacing, shape=sizes)
            for each in self.wavelengths
        ]
        return psfs[0] if len(psfs) == 1 else np.stack(psfs, frames.channel_axis or 0)

    def _spacing(self, source: Picture, count: int) -> tuple[float, ...]:
        example = "--spacing " + ("200,65,65" if count == 3 else "65")
        if self.spacing:
            spacing = self.spacing * 2 if len(self.spacing) == 1 else self.spacing
            if len(spacing) != count:
                raise InputError(
                    f"--spacing does not suit an image with {count} axes; give it like {example}"
                )
            return spacing
        sides = [METRES_PER_INCH / dpi * NANOMETRES for dpi in (source.dpi or ())[::-1]]
        if not sides or max(sides) > LARGEST_PIXEL * max(self.wavelengths):
            raise InputError(
                f"the file does not state a microscope's pixel size; give it in nm, like {example}"
            )
        if count == 2:
            return tuple(sides)
        if not source.slice_spacing:
            raise InputError(
                f"the file does not say how far apart its slices are; give that in nm, like {example}"
            )
        return source.slice_spacing * NANOMETRES, *sides


@dataclass(frozen=True, eq=False)
class Measured:
    """`channel_axis` is None if the file names no axis of channels."""

    values: Array
    channel_axis: int | None = None

    @classmethod
    def read(cls, path: Path) -> "Measured":
        suffix, channel_axis = path.suffix.lower(), None
        if suffix in (".npy", ".txt", ".csv"):
            delimiter = "," if suffix == ".csv" else None
            try:
                psf = np.load(path) if suffix == ".npy" else np.loadtxt(path, delimiter=delimiter, ndmin=2)
                psf = np.asarray(psf, dtype=float)
            except (ValueError, TypeError, EOFError) as error:
                raise InputError(f"it is not an array of numbers ({error})") from error
        else:
            picture = converted(images.decode(images.load(path), name=path.name), "NumPy")
            psf = picture.values().astype(float)
            if "S" in picture.axes:
                psf = psf.mean(axis=picture.axes.index("S"))
            channel_axis = picture.axes.index("C") if "C" in picture.axes else None
        if not 0 < psf.sum() < math.inf:
            raise InputError("a point-spread function needs finite values with a positive sum")
        return cls(psf, channel_axis)

    def psf(self, source: Picture, frames: Frames) -> Array:
        """One with an axis to spare has a psf for each channel: along its first axis, or else its last."""
        if frames.channels is None or self.values.ndim <= len(_smoothed_axes(frames)):
            return self.values
        axis = self.channel_axis
        if axis is None:
            axis = 0 if len(self.values) == frames.shape[frames.channels] else -1
        return np.moveaxis(self.values, axis, frames.channel_axis or 0)

    def __repr__(self) -> str:
        """Whole, since it goes into a job's fingerprint."""
        return f"Measured({self.values.shape}, {self.channel_axis}, {self.values.tobytes().hex()})"


@dataclass(frozen=True)
class Saved:
    """The psf is in the settings file."""


Blur: TypeAlias = Gaussian | Optics | Measured | Saved
