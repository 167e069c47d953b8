"""Mending the usual slips in a point-spread function, which the fit to the data cannot reveal."""

import numpy as np
from scipy import fft, ndimage

from ..contracts.arrays import Array, channels_first
from ..contracts.verdict import Finding, Verdict

#: A shorter psf has no rim apart from its core.
SHORTEST_WITH_RIM = 7
#: The rim begins this far from the centre, in half lengths.
RIM = 0.7
#: A pedestal is a rim that is lower than this share of the peak, and even to within this share of its own height.
#: The tails of Gaussian, Moffat and Airy profiles fall faster.
HIGHEST_PEDESTAL, EVENNESS = 0.35, 0.4
#: A pedestal with less than this share of the light does no harm.
HARMLESS_SHARE = 0.01
#: In pixels. The middle of an even length is half a pixel from its centre.
OFF_CENTRE = 0.75


def mended(psf: Array, channel_axis: int | None = None) -> tuple[Array, tuple[Finding, ...]]:
    """The psf in natural order, without a pedestal and centred, and a note on each change.

    The channels of a psf share its shift, so that their offsets from each other stay.
    """
    if not (psf.ndim and psf.size and np.isfinite(psf).all() and psf.max() > 0):
        return psf, ()  # The family says what is wrong with it.
    planes = channels_first(psf, channel_axis)
    notes = []
    if _is_wrapped(planes.sum(axis=0)):
        planes = fft.fftshift(planes, axes=range(1, planes.ndim))
        notes.append("The psf had its peak in a corner, as for an FFT, and was moved to the centre.")
    lowered = [_without_pedestal(plane) for plane in planes]
    if height := max(height for _, height in lowered):
        planes = np.stack([plane for plane, _ in lowered])
        notes.append(f"The psf stood on a pedestal of {height:.2g} of its peak, which was taken off.")
    if (offset := _offset(planes.sum(axis=0))).any():
        planes = np.pad(planes, [(0, 0), *((max(-2 * by, 0), max(2 * by, 0)) for by in offset)])
        notes.append(
            f"The psf's peak lay {tuple(offset.tolist())} pixels from its centre. It was centred, so that the "
            "solution lines up with the image."
        )
    result = planes[0] if channel_axis is None else np.moveaxis(planes, 0, channel_axis)
    return result, tuple(Finding(Verdict.RELIABLE, note) for note in notes)


def _is_wrapped(psf: Array) -> bool:
    """Whether the light falls away from the first corner in both directions round each axis."""
    lines = [np.moveaxis(psf, axis, 0).reshape(size, -1).sum(axis=1) for axis, size in enumerate(psf.shape)]
    long = [line for line in lines if len(line) > 3]
    peak = np.unravel_index(np.argmax(psf), psf.shape)
    in_corner = all(place in (0, size - 1) for place, size in zip(peak, psf.shape, strict=True))
    return (
        in_corner
        and psf[tuple(size // 2 for size in psf.shape)] < psf.max() / 2
        and any(min(line[1], line[-1]) > line[len(line) // 2] for line in long)
    )


def _without_pedestal(psf: Array) -> tuple[Array, float]:
    """And the pedestal's height over the peak's; 0 if there is none."""
    if max(psf.shape) < SHORTEST_WITH_RIM:
        return psf, 0.0
    peak = np.unravel_index(np.argmax(psf), psf.shape)
    places: tuple[Array, ...] = np.indices(psf.shape, sparse=True)
    radii = np.sqrt(sum(((at - top) / (at.size / 2)) ** 2 for at, top in zip(places, peak, strict=True)))
    rim = radii >= RIM
    if not rim.any():
        return psf, 0.0
    outer = psf[radii >= np.median(radii[rim])]
    level = float(np.median(outer))
    low, high = np.quantile(ndimage.median_filter(psf, 3, mode="mirror")[rim], [0.1, 0.8])
    if not (
        HARMLESS_SHARE * psf.sum() / psf.size < level < HIGHEST_PEDESTAL * psf.max()
        and high - low < EVENNESS * level
    ):
        return psf, 0.0
    # Clipping a measured psf's noise at zero would leave a pedestal of its own.
    lowered = np.where(psf - level > 3 * outer.std(), psf - level, 0.0)
    return lowered, level / float(lowered.max())


def _offset(psf: Array) -> Array:
    """Whole pixels from the centre to a single peak. A trail that starts at the centre, as of motion, has none."""
    centre, none = np.array(psf.shape) // 2, np.zeros(psf.ndim, dtype=int)
    core = psf >= psf.max() / 2
    middle = np.array(ndimage.center_of_mass(psf * core))
    offset = np.where(np.abs(middle - centre) >= OFF_CENTRE, np.round(middle - centre), 0).astype(int)
    if not offset.any() or ndimage.label(core, np.ones((3,) * psf.ndim))[1] > 1:
        return none
    behind = (np.argwhere(psf > 0) - centre) @ offset < 0
    is_trail = psf[tuple(centre)] > 0 and not behind.any()
    # A skewed psf may have been centred on its mean instead.
    mean = np.array(ndimage.center_of_mass(np.maximum(psf, 0.0)))
    return none if is_trail or np.abs(mean - centre).max() < OFF_CENTRE / 2 else offset
