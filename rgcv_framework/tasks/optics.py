"""A fluorescence microscope's point-spread function, from its optics."""

import math
from typing import Any

import numpy as np
from scipy import signal, special

from ..contracts.arrays import Array
from ..contracts.errors import InputError
from .inputs import positive, real_array

KINDS = ("widefield", "confocal")
#: Air, water and oil.
MEDIA = (1.0, 1.333, 1.518)
#: The default reach, in distances from the peak to its first minimum: across the axis, and along it.
LATERAL_REACH, AXIAL_REACH = 6, 3
MOST_SAMPLES = 2**26


def psf(
    kind: str = "widefield",
    *,
    na: float,
    wavelength: float,
    spacing: Any,
    shape: Any = None,
    index: float | None = None,
    excitation: float | None = None,
    pinhole: float = 1.0,
) -> Array:
    """The point-spread function of a microscope without aberrations, centred and with a sum of 1.

    It is the scalar Debye integral (Gu, Advanced Optical Imaging Theory, 2000), averaged over each pixel.

    Args:
        kind: "widefield" or "confocal".
        na: The objective's numerical aperture.
        wavelength: Of the emitted light, in the same unit as `spacing`.
        spacing: A pixel's side, or `(y, x)`, for a plane; `(z, y, x)` for a stack.
        shape: By default it reaches 6 Airy radii across the axis, and 3 times the first minimum along it.
        index: The immersion medium's refractive index; by default the first of air, water and oil above `na`.
        excitation: A confocal microscope's exciting wavelength; by default `wavelength`.
        pinhole: Its pinhole's diameter, in Airy units.
    """
    if kind not in KINDS:
        raise InputError(f"unknown kind of psf {kind!r}; choose from {', '.join(KINDS)}")
    na, wavelength = positive(na, "na"), positive(wavelength, "wavelength")
    index = next((n for n in MEDIA if n > na), MEDIA[-1]) if index is None else positive(index, "index")
    if na >= index:
        raise InputError(f"na must be below the immersion medium's refractive index, {index}, but is {na}")
    steps = real_array(spacing, "spacing")
    steps = np.repeat(steps, 2) if steps.ndim == 0 else steps
    if steps.shape not in ((2,), (3,)) or not np.all((steps > 0) & np.isfinite(steps)):
        raise InputError(f"spacing must be a positive number, (y, x) or (z, y, x), not {spacing!r}")
    airy, depth = 0.61 * wavelength / na, wavelength / (index - math.sqrt(index**2 - na**2))
    if not airy / 100 < steps[-1] < 100 * airy:
        raise InputError(
            f"a pixel of {steps[-1]:g} does not suit a wavelength of {wavelength:g}; give both in one unit"
        )
    reach = np.array([AXIAL_REACH * depth, LATERAL_REACH * airy, LATERAL_REACH * airy])[-len(steps) :]
    sizes = 2 * np.ceil(reach / steps) + 1 if shape is None else real_array(shape, "shape")
    if sizes.shape != steps.shape or not np.all((sizes >= 1) & (sizes == np.round(sizes))):
        raise InputError(f"shape must be {len(steps)} positive whole numbers, like spacing, not {shape!r}")
    # An odd number of samples in each pixel, at most an eighth of the Airy radius apart.
    fine = 2 * math.ceil(4 * steps[-2:].max() / airy) + 1
    if sizes.prod() * fine**2 > MOST_SAMPLES:
        raise InputError(f"a psf of shape {sizes.astype(int).tolist()} is too large; give a smaller shape")
    rows, columns = (
        (np.arange(size * fine) - size // 2 * fine - fine // 2) * step / fine
        for size, step in zip(sizes[-2:], steps[-2:], strict=True)
    )
    depths = (np.arange(sizes[0]) - sizes[0] // 2) * steps[0] if len(steps) == 3 else np.zeros(1)
    radii = np.hypot(rows[:, None], columns)
    values = _intensity(radii, depths, na / index, wavelength / index)
    if kind == "confocal":
        hole = radii <= positive(pinhole, "pinhole") * airy
        hole = hole[np.ix_(np.abs(rows) <= pinhole * airy, np.abs(columns) <= pinhole * airy)]
        exciting = wavelength if excitation is None else positive(excitation, "excitation")
        values = np.maximum(signal.fftconvolve(values, hole[None], "same", axes=(1, 2)), 0.0)
        values *= _intensity(radii, depths, na / index, exciting / index)
    values = values.reshape(len(depths), -1, fine, len(columns) // fine, fine).sum(axis=(2, 4))
    return np.asarray(values.reshape(sizes.astype(int)) / values.sum())


def _intensity(radii: Array, depths: Array, sine: float, wavelength: float) -> Array:
    """At each depth and radius, for an aperture with this sine and the wavelength in the medium."""
    wavenumber = 2 * np.pi / wavelength
    cycles = (radii.max() + np.abs(depths).max()) * sine / wavelength
    nodes, weights = special.roots_legendre(32 + int(4 * cycles))
    angles = (nodes + 1) / 2 * math.asin(sine)
    line = np.linspace(0, radii.max(), 64 + int(64 * cycles))
    pupil = weights * np.sqrt(np.cos(angles)) * np.sin(angles)
    defocused = pupil * np.exp(1j * wavenumber * np.outer(depths, np.cos(angles)))
    profiles = np.abs(defocused @ special.j0(wavenumber * np.outer(np.sin(angles), line))) ** 2
    return np.stack([np.interp(radii, line, profile) for profile in profiles])
