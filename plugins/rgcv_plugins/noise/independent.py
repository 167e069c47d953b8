"""Noise that is independent from pixel to pixel, from a survey of an image."""

from typing import Any

import numpy as np

from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.noise import Noise
from rgcv_framework.contracts.verdict import Finding

from . import findings
from .level import Curve, Level, busyness, unseen_grain
from .older import Doubt, EstimatedWhite, PoissonGaussianNoise, SignalDependentNoise, UnevenWhite
from .survey import Survey
from .tiles import plane_axes
from .variance_map import VarianceMap

#: Clipping and constant regions get a variance map once they take more of the noise than this.
NOTICEABLE_CLIPPING = 0.1
#: Channels have one level if their log variances differ by less than this, beyond their errors.
SAME_LEVEL = 0.1
#: A channel without noise gets this part of the quietest other channel's level.
SILENT = 1e-3
#: The doubts below were calibrated on photographs with simulated noise, by `benchmarks.quality.noise`.
SAMPLING_DOUBT = 1.1
TEXTURE_DOUBT = 1.0
#: A small, busy picture may have no flat tile, or flat ones of one brightness only; this is divided by their number.
SMALL_DOUBT = 1.6
#: Detectors are neither exactly linear nor exactly white.
DETECTOR_DOUBT = 0.04


def noise_shares(levels: list[Level]) -> Array:
    sigmas = np.array([level.sigma for level in levels])
    squares: Array = np.square(sigmas / sigmas.max())
    return squares / float(squares.sum())


def root_mean_square(survey: Survey, levels: list[Level]) -> float:
    sigmas = np.array([level.sigma for level in levels])
    return float(sigmas.max() * np.linalg.norm(sigmas / sigmas.max()) / np.sqrt(survey.count))


def doubt_about(survey: Survey, levels: list[Level]) -> Doubt:
    shares = noise_shares(levels)
    sampling = SAMPLING_DOUBT * np.linalg.norm(shares * [level.sampling for level in levels])
    detector = DETECTOR_DOUBT * (shares @ [level.law != "constant" for level in levels])
    raised = shares @ np.log([level.louder for level in levels]) / 3
    grain = shares @ [unseen_grain(channel.patches) for channel in survey.channels]
    texture = TEXTURE_DOUBT * (shares @ [level.texture for level in levels])
    busy = np.sqrt(shares @ [busyness(channel.patches) for channel in survey.channels])
    small = SMALL_DOUBT * busy / survey.places.distinct
    return Doubt(
        either_way=float(np.linalg.norm([sampling, detector, raised, small])),
        texture=float(texture + grain + small / 2),
    )


def one_level(survey: Survey, reasons: list[Finding]) -> EstimatedWhite:
    levels = [channel.level for channel in survey.channels]
    return EstimatedWhite(
        shape=survey.y.shape,
        sigma=root_mean_square(survey, levels),
        doubt=doubt_about(survey, levels),
        kurtosis=survey.kurtosis,
        findings=(*reasons, *findings.about_readings(survey)),
    )


def channels_differ(survey: Survey) -> bool:
    levels = [channel.level for channel in survey.channels]
    logs = [2 * np.log(level.sigma) - np.log(level.kept) for level in levels]
    error = max(level.sampling + level.texture for level in levels)
    return len(levels) < survey.count or bool(np.ptp(logs) > SAME_LEVEL + 4 * error)


def best_independent(survey: Survey) -> Noise:
    """The simplest of white, uneven white, Poisson-Gaussian and free noise that fits."""
    levels = [channel.level for channel in survey.channels]
    laws = {level.law for level in levels}
    if "curved" in laws:
        return mapped(SignalDependentNoise, survey, levels, [findings.SIGNAL_DEPENDENT])
    if "linear" in laws:
        return mapped(PoissonGaussianNoise, survey, levels, [findings.POISSON_GAUSSIAN])
    reasons = [findings.CHANNELS_DIFFER] if channels_differ(survey) else []
    if np.mean([level.kept for level in levels]) < 1 - NOTICEABLE_CLIPPING:
        reasons.append(findings.CLIPPED)
    return mapped(UnevenWhite, survey, levels, reasons) if reasons else one_level(survey, [findings.WHITE])


def mapped(
    kind: type[UnevenWhite],
    survey: Survey,
    levels: list[Level],
    reasons: list[Finding],
    *,
    exact: bool = False,
) -> Noise:
    """Noise with a variance map; `exact` if the user gave all of it."""
    width = max(map(smoothing_width, levels))
    mapping = variance_map(survey, [curve_of(level) for level in levels], width)
    variances, sigma = mapping(survey.y, survey.layout.mask)
    return kind(
        shape=survey.y.shape,
        sigma=sigma,
        variances=variances,
        mapping=mapping,
        values=line_parameters(survey, levels) if kind is PoissonGaussianNoise else {},
        doubt=Doubt() if exact else doubt_about(survey, levels),
        kurtosis=survey.kurtosis,
        findings=(*reasons, *(findings.about_tails if exact else findings.about_readings)(survey)),
    )


def curve_of(level: Level) -> Curve:
    """The level's curve, or a constant where nothing would be gained from a map."""
    if level.law == "constant" and level.kept > 1 - NOTICEABLE_CLIPPING / 3:
        return Curve.constant(level.sigma)
    return level.curve


def smoothing_width(level: Level) -> float:
    """A Gaussian width that keeps the noise in the variance map near 15%; few photons need a wide one."""
    bright = level.readings[-1]
    sd = np.sqrt(bright.variance)
    slope = np.ptp(level.curve.at(bright.brightness + sd * np.array([-0.1, 0.1]))) / (0.2 * sd)
    return float(np.clip(slope / sd / (0.15 * np.sqrt(4 * np.pi)), 1.5, 6.0).round(1))


def variance_map(survey: Survey, curves: list[Curve], width: float, *, shared: bool = False) -> VarianceMap:
    """The map for all channels, from the curves of the noisy ones."""
    by_index = dict(zip(survey.noisy, curves, strict=True))
    silent = Curve.constant(SILENT * min(channel.level.sigma for channel in survey.channels))
    channel_axis = survey.layout.channel_axis
    return VarianceMap(
        curves=[by_index.get(index, silent) for index in range(survey.count)],
        channel_axis=channel_axis,
        axes=tuple(without_channel_axis(axis, channel_axis) for axis in plane_axes(survey.layout)),
        width=width,
        shared=tuple(survey.noisy) if shared else (),
        has_constant_regions=survey.has_constant_regions,
    )


def without_channel_axis(axis: int, channel_axis: int | None) -> int:
    return axis - (channel_axis is not None and channel_axis < axis)


def line_parameters(survey: Survey, levels: list[Level]) -> dict[str, Any]:
    """Numbers for one channel, lists for several."""
    lines = dict(zip(survey.noisy, (level.line for level in levels), strict=True))
    gains, offsets = zip(*(lines.get(index, (0.0, 0.0)) for index in range(survey.count)), strict=True)
    if survey.layout.channel_axis is None:
        return {"gain": gains[0], "offset": offsets[0]}
    return {"gain": list(gains), "offset": list(offsets)}
