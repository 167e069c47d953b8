"""The reading of an image's noise as shared between neighbours, slices or channels."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from rgcv_framework.contracts.arrays import Array

from ..fitted import SHARES, FittedNoise, sum_of
from ..texture import Texture
from . import findings, spectrum
from .floors import FALSE_FLOOR
from .independent import (
    DETECTOR_ERROR,
    curve_of,
    fit_independent,
    mapped,
    unevenness,
    variance_map,
    with_tails,
    without_channel_axis,
)
from .level import by_brightness, fit_spectrum
from .patches import blocks
from .sharing import independent_parts
from .survey import SLIGHT, Channel, Survey
from .tiles import plane_axes
from .variance_map import Curve

#: The error in the log of the power at low frequencies, times the root of the number of tiles.
SPECTRUM_ERROR = 0.55
#: The picture that is left in the flattest tiles adds about this much, and more to a steep spectrum.
LEAST_PICTURE = 0.04
#: With this many tiles, the measured spectrum and its fitted correlated part count alike.
FEW_TILES = 128
#: A camera's noise is about as likely under its reading as over it, but the busy parts may have several times more.
CAMERA_ERRORS = sum_of(0.3 * special.ndtri(SHARES), -0.5 * np.log(2 * SHARES))
#: Brightness is averaged more widely than for independent noise, since neighbours share a pixel's noise.
WIDTH = 3.0
#: From this frequency up, half a wave fits in one of the cells in which unsteadiness is measured.
FINE = 4
NO_FILTER = np.ones((1, 1))


def is_strong(survey: Survey, between_pixels: list[bool]) -> bool:
    """Whether the independent reading misses most of the noise in some channel."""
    channels = zip(survey.channels, between_pixels, strict=True)
    return any(shared and not each.is_slight for each, shared in channels)


def fit_correlated(survey: Survey, between_pixels: list[bool]) -> FittedNoise:
    """`between_pixels` tells for each noisy channel whether neighbours share their noise."""
    noise = (_strong if is_strong(survey, between_pixels) else _slight)(survey, between_pixels)
    return replace(noise, next_reading=partial(fit_independent, survey, [findings.NOT_CORRELATED]))


def _slight(survey: Survey, between_pixels: list[bool]) -> FittedNoise:
    """The level is read as for independent noise, once each band is weighed by the fitted spectrum."""
    levels, kernels = [], []
    for channel, shared in zip(survey.channels, between_pixels, strict=True):
        shape = channel.parts.noise / channel.parts.noise.mean()
        level = by_brightness(channel.tiles, blocks(channel.tiles, shape)) if shared else channel.level
        # Blocks that read more than a slight correlation allows are full of texture.
        shared = shared and level.mean < SLIGHT * channel.level.mean
        levels.append(level if shared else channel.level)
        kernels.append(spectrum.kernel_of(shape) if shared else NO_FILTER)
    pattern = _texture(survey, kernels, _mixing(survey))
    noise = mapped(survey, levels, [*unevenness(survey), findings.correlated(pattern)])
    scanned = (
        noise.label == "poisson-gaussian" and survey.channel_correlation is None and not survey.slice_kernels
    )
    return replace(
        noise,
        label=noise.label if scanned else "correlated",
        correlation=pattern,
        # Only the nearest lags are measured, and slower drift goes unseen.
        log_errors=sum_of(noise.log_errors, DETECTOR_ERROR * special.ndtri(SHARES)),
    )


def _strong(survey: Survey, between_pixels: list[bool]) -> FittedNoise:
    channels, by_parts = survey.channels, survey.channel_correlation is not None
    if by_parts:
        curves, kernels, mixing = _shared_parts(channels)
    else:
        parts = [
            _own_part(channel) if shared else (curve_of(channel.level), NO_FILTER)
            for channel, shared in zip(channels, between_pixels, strict=True)
        ]
        curves, kernels, mixing = (
            [curve for curve, _ in parts],
            [kernel for _, kernel in parts],
            _mixing(survey),
        )
    mapping = variance_map(survey, curves, WIDTH, shared=by_parts)
    variances, sigma = mapping(survey.y, survey.layout.mask)
    pattern = _texture(survey, kernels, mixing)
    noise = FittedNoise(
        label="correlated",
        shape=survey.y.shape,
        sigma=sigma,
        variances=variances,
        variance_map=mapping,
        correlation=pattern,
        log_errors=_spectrum_errors(survey, camera=by_parts),
        findings=(findings.correlated(pattern), findings.SPECTRUM_IS_ESTIMATED),
    )
    return with_tails(noise, survey)


def _spectrum_errors(survey: Survey, *, camera: bool) -> Array:
    """At low frequencies noise and picture look alike, the more so with few tiles to choose from."""
    few = 1 / np.sqrt(survey.places.distinct)
    if camera:
        return sum_of(CAMERA_ERRORS, 2 * few * np.log(2 * SHARES))
    rings = np.mean([np.log(spectrum.RING_MEANS @ channel.spectrum) for channel in survey.channels], axis=0)
    picture = LEAST_PICTURE + (SPECTRUM_ERROR + max(rings[3] - rings[4], 0.0)) * few
    return sum_of(SPECTRUM_ERROR * few * special.stdtrit(6, SHARES), picture * np.log(2 * SHARES))


def _calming(channels: list[Channel]) -> float:
    """How far the log of the noise's power in the flattest tiles lies under the rest: one sd of its local changes.

    A camera's processing calms some places more than others, and Bartlett's statistic is half that variance.
    """
    if channels[0].tiles.pure:
        return 0.0
    return float(np.sqrt(2 * max(min(channel.unsteadiness for channel in channels), 0.0)))


def _own_part(channel: Channel) -> tuple[Curve, Array]:
    """The fewer tiles there are to choose from, the more picture the flattest hold, and the more the model counts."""
    # Such noise falls with frequency as texture does, so texture passes for its floor far more often.
    level, _, relative = fit_spectrum(channel.tiles, channel.power, FALSE_FLOOR / 2)
    measured = relative * level.curve.at(channel.tiles.brightness[channel.flat_rows]).mean()
    weight = 0 if channel.tiles.pure else FEW_TILES / (FEW_TILES + channel.places.distinct)
    relative = relative * np.minimum(channel.parts.noise / measured, 1.5) ** weight
    return curve_of(level).times(relative.mean()), spectrum.kernel_of(relative)


def _shared_parts(channels: list[Channel]) -> tuple[list[Curve], list[Array], Array]:
    """Curves for the channels; filters for their independent parts, and the matrix that mixes those."""
    (first, *others), mixing = independent_parts([channel.tiles for channel in channels])
    power = spectrum.tile_power(first)
    level, variances, leading = fit_spectrum(first, power)
    # A camera wipes the colour noise from the tiles that have least of it, so brightness alone picks the tiles.
    rows = spectrum.flatter_half(first, power, variances)
    # Coarse brightness is left as read, since the picture's own texture has added to it already.
    calmed = np.exp(_calming(channels))
    spectra = [leading * np.where(spectrum.RADIUS >= FINE, calmed, 1.0)]
    for part in others:
        relative = spectrum.tile_power(part)[rows] / variances[rows, None]
        spectra.append(calmed * spectrum.without_picture(spectrum.trimmed_mean(relative), rings=(1,)))
    mixing = mixing * np.sqrt([relative.mean() for relative in spectra])
    scales = np.linalg.norm(mixing, axis=1)
    curves = [curve_of(level).times(scale**2) for scale in scales]
    return curves, [spectrum.kernel_of(relative) for relative in spectra], mixing / scales[:, None]


def _mixing(survey: Survey) -> Array:
    if survey.channel_correlation is None:
        return np.eye(len(survey.noisy))
    powers, directions = np.linalg.eigh(survey.channel_correlation)
    root: Array = (directions * np.sqrt(np.maximum(powers, 0.0))) @ directions.T
    return root


def _texture(survey: Survey, kernels: list[Array], mixing: Array) -> Texture:
    """Give the filters y's axes, and each channel without noise a white field of its own."""
    layout = survey.layout
    ndim = len(layout.shape) - (layout.channel_axis is not None)

    def along(kernel: Array, axes: tuple[int, ...]) -> Array:
        own = [without_channel_axis(axis, layout.channel_axis) for axis in axes]
        return np.expand_dims(kernel, tuple(axis for axis in range(ndim) if axis not in own))

    silent = [index for index in range(survey.count) if index not in survey.noisy]
    filters = [along(kernel, plane_axes(layout)) for kernel in kernels + [NO_FILTER] * len(silent)]
    for axis, across in survey.slice_kernels.items():
        filters = [kernel * along(across, (axis,)) for kernel in filters]
    identity = np.eye(survey.count)
    full = np.hstack([identity[:, list(survey.noisy)] @ mixing, identity[:, silent]])
    return Texture(filters, full, layout.channel_axis)
