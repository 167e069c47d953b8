"""Noise that the user describes, checked against the data where that is possible."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.design import Layout
from rgcv_framework.contracts.errors import InputError
from rgcv_framework.contracts.noise import Noise, WhiteNoise
from rgcv_framework.contracts.verdict import Finding, Verdict

from . import findings, spectrum
from .flat import read_overall
from .independent import DETECTOR_DOUBT, NOTICEABLE_CLIPPING, channels_differ, noise_shares, root_mean_square
from .older import CorrelatedNoise, Doubt, EstimatedWhite
from .rough import neighbouring_order, rough_scale
from .survey import Channel, Survey
from .texture import Texture, kernel_from_covariance
from .tiles import channel_count, plane_axes

#: Checking a level takes far fewer tiles than reading it.
TILES_TO_CHECK = 320
#: Gaps in the log of the variance, beyond the errors, that cast doubt on a given sigma and that refute it.
DOUBTFUL, CONTRADICTED = 0.05, 0.15
#: A photograph's own grain is seen as noise, but its owner may well count it as picture.
GRAIN_ALLOWANCE = 0.15
#: A covariance that was estimated or cut short may have this share of negative power.
NEGATIVE_POWER = 0.05


def white_with_sigma(y: Array, layout: Layout, sigma: float) -> Noise:
    survey = Survey.of(y, layout, TILES_TO_CHECK)
    if survey is None:
        return WhiteNoise(shape=y.shape, sigma=sigma)
    if not survey.noisy:
        return WhiteNoise(
            shape=y.shape, sigma=sigma, findings=(findings.wrong_sigma(Verdict.UNRELIABLE, sigma, 0.0),)
        )
    levels = [channel.level for channel in survey.channels]
    shares, seen = noise_shares(levels), root_mean_square(survey, levels)
    ratio = 2 * np.log(sigma / seen)
    clipping = -float(np.log(shares @ [level.kept for level in levels] * len(levels) / survey.count))
    # The given level may be that before clipping, or after.
    lost = float(np.clip(ratio, 0.0, clipping))
    found = _against_sigma(survey, sigma, seen, ratio - lost) + findings.about_tails(survey)
    return EstimatedWhite(
        shape=y.shape,
        sigma=sigma,
        doubt=Doubt(clipping=lost),
        kurtosis=survey.kurtosis,
        findings=tuple(found),
    )


def _against_sigma(survey: Survey, sigma: float, seen: float, ratio: float) -> list[Finding]:
    """`ratio` is the log of the given variance over the one seen, beyond what clipping explains."""
    levels = [channel.level for channel in survey.channels]
    shares = noise_shares(levels)
    error = float(np.linalg.norm(shares * [level.sampling for level in levels]))
    # Whatever lies above a white floor of the given level can be picture, so only too high a level shows this.
    if ratio > -DOUBTFUL - 3 * error and (survey.channel_correlation is not None or survey.slice_kernels):
        return [findings.IGNORED_CORRELATION]
    if ratio > 0:
        gap = ratio - shares @ [level.texture for level in levels]
        if gap > DOUBTFUL + 3 * error and survey.is_correlated:
            return [findings.IGNORED_CORRELATION]
    else:
        gap = -ratio - GRAIN_ALLOWANCE - shares @ [_may_be_picture(channel) for channel in survey.channels]
    if gap > DOUBTFUL + 3 * error:
        verdict = Verdict.UNRELIABLE if gap > CONTRADICTED + 4 * error else Verdict.UNCERTAIN
        return [findings.wrong_sigma(verdict, sigma, seen)]
    uneven = ratio > -CONTRADICTED and (
        any(level.law != "constant" for level in levels) or channels_differ(survey)
    )
    return [findings.IGNORED_UNEVENNESS] if uneven or any(level.law == "linear" for level in levels) else []


def _may_be_picture(channel: Channel) -> float:
    """The most that texture could add to the log of the channel's variance."""
    level, overall = channel.level, channel.overall
    if level.law == "linear":
        return 3 * level.texture
    above_flattest = np.log(level.mean / (overall.variance / overall.kept * level.kept))
    return float(3 * max(overall.leak, 0.0) + max(above_flattest, 0.0))


def against_white(survey: Survey) -> list[Finding]:
    """What shows that one blind level of independent noise does not describe the image."""
    levels = [channel.level for channel in survey.channels]
    even = all(level.law == "constant" and level.kept > 1 - 2 * NOTICEABLE_CLIPPING for level in levels)
    uneven = not survey.is_correlated and (not even or channels_differ(survey))
    return findings.about_ignored_correlation(survey) + [findings.IGNORED_UNEVENNESS] * uneven


def centred(lags: ArrayLike, name: str) -> Array:
    """A checked covariance with lag 0 in the middle; one-dimensional ones may also start at lag 0."""
    try:
        array = np.array(lags, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error
    if array.ndim == 0 or array.size == 0 or not np.isfinite(array).all():
        raise InputError(f"{name} must be an array of finite numbers, one for each lag")
    if array.ndim == 1 and array.argmax() == 0:
        array = np.r_[array[:0:-1], array]
    peak = array[tuple(length // 2 for length in array.shape)]
    symmetric = all(length % 2 for length in array.shape) and np.allclose(
        array, np.flip(array), 0, 1e-6 * abs(peak)
    )
    if not (symmetric and peak > 0 and np.abs(array).max() <= peak):
        raise InputError(f"{name} must have odd lengths and be symmetric about its largest value, at lag 0")
    if kernel_from_covariance(array / peak)[1] > NEGATIVE_POWER:
        raise InputError(f"no noise has this {name}: its spectrum is negative at some frequencies")
    return array


def with_covariance(y: Array, layout: Layout, lags: Array, sigma: float | None) -> Noise:
    """Noise with the correlation of `lags`; without `sigma`, its level is fitted."""
    if layout.x is not None and layout.x.size > len(y):
        raise InputError("correlated noise needs a grid or a single column of x")
    axes = (0,) if layout.x is not None else layout.axes
    if lags.ndim != len(axes):
        raise InputError(
            f"the noise's covariance needs {len(axes)} axes of lags, like the data, not {lags.ndim}"
        )
    lags = lags / lags.max()
    lengths = dict(zip(axes, lags.shape, strict=True))
    others = [axis for axis in range(y.ndim) if axis != layout.channel_axis]
    kernel = kernel_from_covariance(lags.reshape([lengths.get(axis, 1) for axis in others]))[0]
    ranks = None if layout.x is None else np.argsort(neighbouring_order(y, replace(layout, mask=None)))
    count = channel_count(layout)
    pattern = Texture([kernel] * count, np.eye(count), layout.channel_axis, ranks)
    doubt = Doubt()
    if sigma is None:
        sigma, doubt = _level_under(y, layout, lags)
    return CorrelatedNoise(shape=y.shape, sigma=sigma, variances=sigma**2, pattern=pattern, doubt=doubt)


def _level_under(y: Array, layout: Layout, lags: Array) -> tuple[float, Doubt]:
    survey = Survey.of(y, layout)
    axes = (0,) if layout.x is not None else layout.axes

    def section(kept: tuple[int, ...]) -> Array:
        return lags[
            tuple(slice(None) if axis in kept else n // 2 for axis, n in zip(axes, lags.shape, strict=True))
        ]

    if survey is None or not survey.noisy:
        along = np.pad(section((max(axes, key=lambda axis: y.shape[axis]),)), 1)
        sigma = rough_scale(y, layout) / np.sqrt(max(1 - along[len(along) // 2 + 1], 1e-3))
        # Differences also hold the signal's slope.
        return float(sigma), Doubt(either_way=2 / np.sqrt(y.size), texture=GRAIN_ALLOWANCE)
    expected = spectrum.spectrum_of(section(plane_axes(layout)))
    variances, errors = [], []
    for channel in survey.channels:
        patches = spectrum.spectrum_patches(channel.tiles, channel.power, expected)
        reading = read_overall(patches)
        variances.append(reading.variance / reading.kept * patches.kept.mean() * channel.tiles.unit**2)
        errors.append(np.linalg.norm([reading.sampling, reading.leak / 2, DETECTOR_DOUBT]))
    return float(np.sqrt(np.sum(variances) / survey.count)), Doubt(either_way=float(np.mean(errors)))
