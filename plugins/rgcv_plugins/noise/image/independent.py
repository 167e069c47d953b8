"""The reading of an image's noise as independent from pixel to pixel."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.noise import Noise
from rgcv_framework.contracts.verdict import Finding

from ..fitted import SHARES, FittedNoise, sum_of
from ..rough import NO_NOISE, no_noise
from . import findings
from .level import Level
from .outliers import lone_pixels
from .survey import Survey
from .tiles import plane_axes
from .variance_map import Curve, VarianceMap

#: Clipping, constant regions and channels get a variance map once they move the log of the variance by this much.
NOTICEABLE = 0.1
#: A channel without noise gets this part of the quietest other channel's level.
SILENT = 1e-3
#: Detectors are neither exactly linear nor exactly white.
DETECTOR_ERROR = 0.04
LABELS = {
    "free": "signal-dependent",
    "speckle": "signal-dependent",
    "rician": "signal-dependent",
    "linear": "poisson-gaussian",
}


def noise_shares(levels: Sequence[Level]) -> Array:
    sigmas = np.array([level.sigma for level in levels])
    squares: Array = np.square(sigmas / sigmas.max())
    return squares / float(squares.sum())


def root_mean_square(survey: Survey) -> float:
    sigmas = np.array([level.sigma for level in survey.levels])
    return float(sigmas.max() * np.linalg.norm(sigmas / sigmas.max()) / np.sqrt(survey.count))


def log_errors(levels: Sequence[Level]) -> Array:
    shares = noise_shares(levels)
    detector = DETECTOR_ERROR * (
        shares @ [level.law.name != "constant" and np.ptp(level.log_errors) > 0 for level in levels]
    )
    # The channels show one picture, so they err together.
    return sum_of(shares @ [level.log_errors for level in levels], detector * special.ndtri(SHARES))


def channels_differ(survey: Survey) -> bool:
    logs = [2 * np.log(level.sigma) - np.log(level.kept) for level in survey.levels]
    error = max(level.log_errors.std() for level in survey.levels)
    return len(logs) < survey.count or bool(np.ptp(logs) > NOTICEABLE + 3 * error)


def unevenness(survey: Survey) -> list[Finding]:
    """Why one level does not do, if it does not."""
    levels = survey.levels
    found = [findings.LAWS[name] for name in LABELS if any(level.law.name == name for level in levels)][:1]
    if not found and channels_differ(survey):
        found.append(findings.CHANNELS_DIFFER)
    if np.mean([level.kept if level.law.name == "constant" else 1 for level in levels]) < 1 - NOTICEABLE:
        found.append(findings.CLIPPED)
    return found + [findings.BY_PLACE] * any(level.curve.profiles for level in levels)


def fit_independent(survey: Survey, notes: Sequence[Finding] = ()) -> Noise:
    """The simplest of white, uneven white, Poisson-Gaussian and signal-dependent noise that fits."""
    if all(each.level.mean < NO_NOISE**2 * np.mean(each.patches.powers) for each in survey.channels):
        return no_noise(survey.y, survey.layout, findings.NOISE_FREE)
    reasons = unevenness(survey)
    noise = (
        mapped(survey, survey.levels, [*reasons, *notes])
        if reasons
        else one_level(survey, [findings.WHITE, *notes])
    )
    return replace(noise, next_reading=partial(no_noise, survey.y, survey.layout, findings.NOTHING_FITS))


def one_level(survey: Survey, reasons: Sequence[Finding]) -> FittedNoise:
    sigma = root_mean_square(survey)
    return with_tails(
        FittedNoise(
            shape=survey.y.shape,
            sigma=sigma,
            log_errors=log_errors(survey.levels),
            findings=(*reasons, *findings.about_levels(survey.levels)),
        ),
        survey,
    )


def mapped(survey: Survey, levels: Sequence[Level], reasons: Sequence[Finding]) -> FittedNoise:
    mapping = variance_map(survey, [curve_of(level) for level in levels], max(map(smoothing_width, levels)))
    variances, sigma = mapping(survey.y, survey.layout.mask)
    label = next(
        (LABELS[name] for name in LABELS if any(level.law.name == name for level in levels)), "uneven white"
    )
    return with_tails(
        FittedNoise(
            label=label,
            shape=survey.y.shape,
            sigma=sigma,
            variances=variances,
            variance_map=mapping,
            values=_line_parameters(survey, levels) if label == LABELS["linear"] else {},
            log_errors=log_errors(levels),
            findings=(*reasons, *findings.about_levels(levels)),
        ),
        survey,
    )


def with_tails(noise: FittedNoise, survey: Survey) -> FittedNoise:
    if survey.pure is not None:
        return replace(noise, kurtosis=survey.kurtosis)
    outliers, heights = lone_pixels(survey, max(noise.sigma / root_mean_square(survey), 1.0))
    found = findings.about_tails(
        survey, outliers, float(np.sum((heights / noise.sigma) ** 2)) / survey.y.size
    )
    return replace(noise, kurtosis=survey.kurtosis, outliers=outliers, findings=(*noise.findings, *found))


def curve_of(level: Level) -> Curve:
    """The level's curve, or a constant where nothing would be gained from a map."""
    if level.law.name == "constant" and level.kept > 1 - NOTICEABLE / 3:
        return replace(Curve.constant(level.sigma), profiles=level.curve.profiles)
    return level.curve


def smoothing_width(level: Level) -> float:
    """A Gaussian width that keeps the noise in the variance map near 15%; few photons need a wide one."""
    brightness = level.floors.brightness.max()
    sd = np.sqrt(level.curve.at(brightness))
    slope = np.ptp(level.curve.at(brightness + sd * np.array([-0.1, 0.1]))) / (0.2 * sd)
    return float(np.clip(slope / sd / (0.15 * np.sqrt(4 * np.pi)), 1.5, 6.0).round(1))


def variance_map(survey: Survey, curves: list[Curve], width: float, *, shared: bool = False) -> VarianceMap:
    """The map for all channels, from the curves of the noisy ones."""
    by_index = dict(zip(survey.noisy, curves, strict=True))
    silent = Curve.constant(SILENT * min(level.sigma for level in survey.levels))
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


def _line_parameters(survey: Survey, levels: Sequence[Level]) -> dict[str, Any]:
    """In the data's units: numbers for one channel, lists for several."""
    lines = np.zeros((2, survey.count))
    for index, level in zip(survey.noisy, levels, strict=True):
        lines[:, index] = np.array(level.law.line) * [level.curve.unit, level.curve.unit**2]
    gains, offsets = (lines[:, 0] if survey.layout.channel_axis is None else lines).tolist()
    return {"gain": gains, "offset": offsets}
