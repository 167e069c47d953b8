"""Noise that is shared between neighbours or channels, from a survey of an image."""

from typing import NamedTuple

import numpy as np

from rgcv_framework.contracts.arrays import Array

from . import findings, recognition, spectrum
from .flat import read_bands
from .independent import (
    curve_of,
    doubt_about,
    line_parameters,
    smoothing_width,
    variance_map,
    without_channel_axis,
)
from .level import Curve, Level, fit_level
from .older import CorrelatedNoise, Doubt, ScannedPoissonGaussianNoise
from .sharing import independent_parts
from .survey import Channel, Survey
from .texture import Texture
from .tiles import Tiles, plane_axes

#: The doubt about the log of the power at low frequencies, times the root of the number of tiles.
SPECTRUM_DOUBT = 0.55
#: The picture that is left in the flattest tiles adds about this much, and more to a steep spectrum.
LEAST_PICTURE = 0.04
#: A camera's processing calms the flat parts more than the rest, which may have several times their noise.
CAMERA_DOUBT = Doubt(either_way=0.25, one_sided=0.5)
#: Of a correlation along scan lines or slices only the nearest lags are measured, and slower drift goes unseen.
DRIFT_DOUBT = 0.1
#: Brightness is averaged more widely than for independent noise, since neighbours share a pixel's noise.
WIDTH = 3.0
NO_FILTER = np.ones((1, 1))


class Part(NamedTuple):
    """One independent field of noise."""

    curve: Curve
    kernel: Array


def fit_correlated(survey: Survey, *, asked: bool = False) -> CorrelatedNoise:
    """With `asked`, less evidence is needed to take a pattern for noise."""
    channels, correlation = survey.channels, survey.channel_correlation
    spatial = [channel.may_be_correlated if asked else channel.is_correlated for channel in channels]
    by_parts = correlation is not None and (any(spatial) or survey.is_camera_like)
    if by_parts:
        curves, kernels, mixing = _shared_parts(channels)
    else:
        parts = [
            _spatial_part(channel) if is_spatial else _white_part(channel)
            for channel, is_spatial in zip(channels, spatial, strict=True)
        ]
        curves, kernels = [part.curve for part in parts], [part.kernel for part in parts]
        mixing = np.eye(len(channels)) if correlation is None else _root(correlation)

    levels = [channel.level for channel in channels]
    if by_parts or any(spatial):
        width, doubt = WIDTH, _spectrum_doubt(survey, camera=by_parts)
        textured = all(recognition.never_levels_off(channel.spectrum) for channel in channels)
        doubts = [findings.SPECTRUM_HOLDS_TEXTURE if textured else findings.SPECTRUM_IS_ESTIMATED]
    else:
        width, doubt = max(map(smoothing_width, levels)), doubt_about(survey, levels)
        curved = any(level.law == "curved" for level in levels)
        doubts = [findings.SIGNAL_DEPENDENT] * curved + findings.about_readings(survey)
        if survey.slice_kernels or survey.is_scanned:
            doubt = doubt._replace(either_way=np.hypot(doubt.either_way, DRIFT_DOUBT))
    mapping = variance_map(survey, curves, width, shared=by_parts)
    variances, sigma = mapping(survey.y, survey.layout.mask)
    pattern = _texture(survey, kernels, mixing)
    kind, values = CorrelatedNoise, {}
    reasons = [findings.correlated(pattern, any(len(curve.knots) > 1 for curve in curves))]
    if not (asked or survey.is_correlated) and all(level.law == "linear" for level in levels):
        kind, values = ScannedPoissonGaussianNoise, line_parameters(survey, levels)
        reasons = [findings.POISSON_GAUSSIAN, findings.SCANNED]
    return kind(
        shape=survey.y.shape,
        sigma=sigma,
        variances=variances,
        mapping=mapping,
        pattern=pattern,
        doubt=doubt,
        kurtosis=survey.kurtosis,
        values=values,
        findings=(*reasons, *doubts),
    )


def _spectrum_doubt(survey: Survey, *, camera: bool) -> Doubt:
    """At low frequencies noise and picture look alike, the more so with few tiles to choose from."""
    few = 1 / np.sqrt(survey.places.distinct)
    if camera:
        return CAMERA_DOUBT._replace(texture=2 * few)
    rings = np.mean([np.log(spectrum.RING_MEANS @ channel.spectrum) for channel in survey.channels], axis=0)
    picture = LEAST_PICTURE + (SPECTRUM_DOUBT + max(rings[3] - rings[4], 0.0)) * few
    return Doubt(either_way=SPECTRUM_DOUBT * few, one_sided=-picture)


def _fit_spectrum(tiles: Tiles, power: Array, first: Array) -> tuple[Level, Array, Array]:
    """From a first spectrum: the level against brightness, each tile's variance, and the spectrum under it."""
    shape = spectrum.without_picture(first)
    patches = spectrum.spectrum_patches(tiles, power, shape / shape.mean())
    level, bands = fit_level(tiles, patches), read_bands(patches)
    # Tiles that are quieter than the curve says, as in highlights, would otherwise pass for the flattest.
    read = np.interp(tiles.brightness, [band.brightness for band in bands], [band.variance for band in bands])
    variances = np.minimum(level.curve.at(tiles.brightness), read).mean(axis=1)
    return level, variances, spectrum.without_picture(spectrum.flat_spectrum(tiles, power, variances))


def _white_part(channel: Channel) -> Part:
    return Part(curve_of(channel.level), NO_FILTER if channel.scan is None else channel.scan.kernel())


def _spatial_part(channel: Channel) -> Part:
    level, _, relative = _fit_spectrum(channel.tiles, channel.power, channel.spectrum)
    return Part(curve_of(level).times(relative.mean()), spectrum.kernel_of(relative))


def _shared_parts(channels: list[Channel]) -> tuple[list[Curve], list[Array], Array]:
    """Curves for the channels; filters for their independent parts, and the matrix that mixes those."""
    (first, *others), mixing = independent_parts([channel.tiles for channel in channels])
    power = spectrum.tile_power(first)
    level, variances, leading = _fit_spectrum(first, power, spectrum.flat_spectrum(first, power))
    # Pictures have little detail in colour, so only the very lowest frequencies of those parts are suspect.
    spectra = [leading] + [
        spectrum.without_picture(
            spectrum.flat_spectrum(part, spectrum.tile_power(part), variances), rings=(1,)
        )
        for part in others
    ]
    mixing = mixing * np.sqrt([relative.mean() for relative in spectra])
    scales = np.linalg.norm(mixing, axis=1)
    curves = [curve_of(level).times(scale**2) for scale in scales]
    return curves, [spectrum.kernel_of(relative) for relative in spectra], mixing / scales[:, None]


def _root(correlation: Array) -> Array:
    powers, directions = np.linalg.eigh(correlation)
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
