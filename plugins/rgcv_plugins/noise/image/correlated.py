"""The reading of an image's noise as shared between neighbours, slices or channels."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.verdict import Verdict

from ..fitted import SHARES, FittedNoise, sum_of
from ..texture import Texture
from . import findings, spectrum
from .independent import DETECTOR_ERRORS, fit_independent, mapped, unevenness, variance_map, with_tails
from .level import Level, fit_spectrum
from .pattern import STEADY, Pattern
from .sharing import independent_parts
from .survey import Survey
from .tiles import plane_axes
from .variance_map import Curve, without_channel_axis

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
#: The frequencies at which half a wave fits in one of the cells in which unsteadiness is measured.
FINE = spectrum.RADIUS >= 4
NO_FILTER = np.ones((1, 1))


def fit_correlated(survey: Survey, between_pixels: list[bool]) -> FittedNoise:
    """`between_pixels` tells for each noisy channel whether neighbours share their noise."""
    noise = (_strong if survey.is_strong(between_pixels) else _slight)(survey, between_pixels)
    # Without a white floor, the independent reading has next to nothing to go on.
    is_blind = any(not (each.is_slight or each.has_floor) for each in survey.patterns)
    note = findings.NOT_CORRELATED._replace(verdict=Verdict.UNRELIABLE if is_blind else Verdict.UNCERTAIN)
    return replace(noise, next_reading=partial(fit_independent, survey, [note]))


def _slight(survey: Survey, between_pixels: list[bool]) -> FittedNoise:
    """The independent level was read at the finer frequencies, and the fitted spectrum gives the rest."""
    levels, kernels = survey.levels, [NO_FILTER] * len(between_pixels)
    for index in np.flatnonzero(between_pixels):
        shape = survey.patterns[index].parts.noise
        levels[index] = levels[index].times(shape.mean() / shape[spectrum.RADIUS >= 15].mean())
        kernels[index] = spectrum.kernel_of(shape)
    texture = _texture(survey, kernels, _mixing(survey))
    noise = mapped(survey, levels, [*unevenness(survey), findings.correlated(texture)])
    scanned = noise.label == "poisson-gaussian" and not survey.is_shared_across
    # Only the nearest lags are measured, and slower drift goes unseen.
    errors = sum_of(noise.log_errors, DETECTOR_ERRORS)
    return replace(
        noise, label=noise.label if scanned else "correlated", correlation=texture, log_errors=errors
    )


def _strong(survey: Survey, between_pixels: list[bool]) -> FittedNoise:
    by_parts = survey.channel_correlation is not None
    camera = by_parts or min(each.unsteadiness for each in survey.patterns) > STEADY
    # The fewer tiles there are to choose from, the more picture the flattest hold, and the more the model counts.
    weight = FEW_TILES / (FEW_TILES + survey.places.distinct) * (survey.pure is None)
    if by_parts:
        level, curves, kernels, mixing = _shared_parts(survey.patterns, weight)
    else:
        curves, mixing = [each.map_curve for each in survey.levels], np.eye(len(between_pixels))
        kernels = [NO_FILTER] * len(curves)
        for index in np.flatnonzero(between_pixels):
            level, curves[index], kernels[index] = _own_part(survey.patterns[index], weight, camera)
    # At low frequencies noise and picture look alike, the more so with few tiles to choose from.
    few, lower = 1 / np.sqrt(survey.places.distinct), np.log(2 * SHARES)
    if camera:
        # Where the curve runs under the readings, the truth may be anywhere between the two.
        unread = np.log(max(level.floors.share @ level.floors.finest / level.mean, 1.0))
        errors = sum_of(sum_of(CAMERA_ERRORS, 2 * few * lower), unread * SHARES / 2)
    else:
        rings = np.mean([np.log(spectrum.RING_MEANS @ each.spectrum) for each in survey.patterns], axis=0)
        picture = LEAST_PICTURE + (SPECTRUM_ERROR + max(rings[3] - rings[4], 0.0)) * few
        errors = sum_of(SPECTRUM_ERROR * few * special.stdtrit(6, SHARES), picture * lower)
    texture = _texture(survey, kernels, mixing)
    noise = replace(
        variance_map(survey, curves, WIDTH, shared=by_parts), correlation=texture, log_errors=errors
    )
    found = findings.correlated(texture), findings.SPECTRUM_IS_ESTIMATED
    return with_tails(replace(noise, label="correlated"), survey, found)


def _own_part(pattern: Pattern, weight: float, camera: bool) -> tuple[Level, Curve, Array]:
    level, _, relative = fit_spectrum(pattern.tiles, pattern.power, camera)
    measured = relative * level.curve.at(pattern.tiles.brightness[pattern.rows]).mean()
    relative *= np.minimum(pattern.parts.noise / measured, 1.5) ** weight * pattern.calming ** (camera & FINE)
    return level, level.map_curve.times(relative.mean()), spectrum.kernel_of(relative)


def _shared_parts(patterns: list[Pattern], weight: float) -> tuple[Level, list[Curve], list[Array], Array]:
    """Curves for the channels; filters for their independent parts, and the matrix that mixes those."""
    (first, *others), mixing = independent_parts([each.tiles for each in patterns])
    power, calming = spectrum.tile_power(first), min(each.calming for each in patterns)
    # Among channels that share their noise, far less unsteadiness shows a camera.
    camera = min(each.unsteadiness for each in patterns) > STEADY / 4
    level, variances, leading = fit_spectrum(first, power, camera)
    # A camera wipes the colour noise from the tiles that have least of it, so brightness alone picks the tiles.
    rows = spectrum.flatter_half(first, power, variances)
    # Coarse brightness is left as read, since the picture's own texture has added to it already.
    spectra = [leading * calming**FINE]
    for part in others:
        relative = spectrum.tile_power(part)[rows] / variances[rows, None]
        spectra.append(calming * spectrum.without_picture(spectrum.trimmed_mean(relative), rings=(1,)))
    # The model misses much of a compressed picture's noise, so it counts only as far as there is picture to lose.
    explained = np.mean([np.minimum(each.parts.noise / each.spectrum, 1) for each in patterns], axis=0)
    spectra = [each * explained ** (weight * patterns[0].at_stake) for each in spectra]
    mixing = mixing * np.sqrt([relative.mean() for relative in spectra])
    scales = np.linalg.norm(mixing, axis=1)
    curves = [level.map_curve.times(scale**2) for scale in scales]
    return level, curves, [spectrum.kernel_of(relative) for relative in spectra], mixing / scales[:, None]


def _mixing(survey: Survey) -> Array:
    if survey.channel_correlation is None:
        return np.eye(len(survey.noisy))
    powers, directions = np.linalg.eigh(survey.channel_correlation)
    return np.asarray((directions * np.sqrt(np.maximum(powers, 0.0))) @ directions.T)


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
