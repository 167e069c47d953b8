"""The reading of an image's noise as independent from pixel to pixel."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.verdict import Finding

from ..fitted import SHARES, FittedNoise, sum_of
from ..rough import NO_NOISE, no_noise
from . import findings
from .level import NOTICEABLE, Level
from .outliers import lone_pixels
from .survey import Survey
from .tiles import plane_axes
from .variance_map import Curve, VarianceMap, without_channel_axis

#: A channel without noise gets this part of the quietest other channel's level.
SILENT = 1e-3
#: Detectors are neither exactly linear nor exactly white.
DETECTOR_ERRORS = 0.04 * special.ndtri(SHARES)
LABELS = dict.fromkeys(("free", "speckle", "rician"), "signal-dependent") | {"linear": "poisson-gaussian"}


def noise_shares(levels: Sequence[Level]) -> Array:
    return np.asarray(special.softmax([2 * np.log(level.sigma) for level in levels]))


def log_errors(levels: Sequence[Level]) -> Array:
    shares = noise_shares(levels)
    fitted = shares @ [level.law.name != "constant" and np.ptp(level.law.log_errors) > 0 for level in levels]
    # The channels show one picture, so they err together.
    return sum_of(shares @ [level.law.log_errors for level in levels], fitted * DETECTOR_ERRORS)


def _law(levels: Sequence[Level]) -> str | None:
    """The least simple of the channels' laws, if any is not one level."""
    return next((name for name in LABELS if any(level.law.name == name for level in levels)), None)


def unevenness(survey: Survey) -> list[Finding]:
    """Why one level does not do, if it does not."""
    levels = survey.levels
    logs = [2 * np.log(level.sigma) - np.log(level.kept) for level in levels]
    error = max(level.law.log_errors.std() for level in levels)
    differ = len(levels) < survey.count or bool(np.ptp(logs) > NOTICEABLE + 3 * error)
    found = [findings.LAWS[law]] if (law := _law(levels)) else [findings.CHANNELS_DIFFER] * differ
    if np.mean([level.kept if level.law.name == "constant" else 1 for level in levels]) < 1 - NOTICEABLE:
        found.append(findings.CLIPPED)
    return found + [findings.BY_PLACE] * any(level.curve.profiles for level in levels)


def fit_independent(survey: Survey, notes: Sequence[Finding] = ()) -> FittedNoise:
    """The simplest of white, uneven white, Poisson-Gaussian and signal-dependent noise that fits."""
    if not notes and all(
        each.level.mean < NO_NOISE**2 * np.mean(each.patches.powers) for each in survey.channels
    ):
        return no_noise(survey.y, survey.layout, findings.NOISE_FREE)
    if reasons := unevenness(survey):
        noise = mapped(survey, survey.levels, [*reasons, *notes])
    else:
        noise = one_level(survey, [findings.WHITE, *notes])
    return replace(noise, next_reading=partial(no_noise, survey.y, survey.layout, findings.NOTHING_FITS))


def one_level(survey: Survey, reasons: Sequence[Finding]) -> FittedNoise:
    noise = FittedNoise(shape=survey.y.shape, sigma=survey.sigma, log_errors=log_errors(survey.levels))
    return with_tails(noise, survey, [*reasons, *findings.about_levels(survey.levels)])


def mapped(survey: Survey, levels: Sequence[Level], reasons: Sequence[Finding]) -> FittedNoise:
    noise = variance_map(survey, [level.map_curve for level in levels], max(map(_width, levels)))
    law = _law(levels)
    values = _line_parameters(survey, levels) if law == "linear" else {}
    noise = replace(
        noise, label=LABELS[law] if law else "uneven white", values=values, log_errors=log_errors(levels)
    )
    return with_tails(noise, survey, [*reasons, *findings.about_levels(levels)])


def with_tails(noise: FittedNoise, survey: Survey, found: Sequence[Finding]) -> FittedNoise:
    """With these findings, and those about its kurtosis and hot pixels."""
    if survey.pure is None:
        outliers, heights = lone_pixels(survey, max(noise.sigma / survey.sigma, 1.0))
        power = float(np.sum((heights / noise.sigma) ** 2)) / survey.y.size
        noise = replace(noise, outliers=outliers)
        found = [*found, *findings.about_tails(survey, outliers, power)]
    return replace(noise, kurtosis=survey.kurtosis, findings=tuple(found))


def _width(level: Level) -> float:
    """A Gaussian width that keeps the noise in the variance map near 15%; few photons need a wide one."""
    brightness = level.floors.brightness.max()
    sd = np.sqrt(level.curve.at(brightness))
    slope = np.ptp(level.curve.at(brightness + sd * np.array([-0.1, 0.1]))) / (0.2 * sd)
    return float(np.clip(slope / sd / (0.15 * np.sqrt(4 * np.pi)), 1.5, 6.0).round(1))


def variance_map(survey: Survey, curves: list[Curve], width: float, *, shared: bool = False) -> FittedNoise:
    """Noise with a map for all channels, from the curves of the noisy ones."""
    by_index, channel_axis = dict(zip(survey.noisy, curves, strict=True)), survey.layout.channel_axis
    silent = Curve.constant(SILENT * min(level.sigma for level in survey.levels))
    mapping = VarianceMap(
        curves=[by_index.get(index, silent) for index in range(survey.count)],
        channel_axis=channel_axis,
        axes=tuple(without_channel_axis(axis, channel_axis) for axis in plane_axes(survey.layout)),
        width=width,
        shared=tuple(survey.noisy) if shared else (),
        has_constant_regions=survey.has_constant_regions,
    )
    variances, sigma = mapping(survey.y, survey.layout.mask)
    return FittedNoise(
        shape=survey.y.shape, sigma=sigma, variances=variances, variance_map=mapping, data=survey.y
    )


def _line_parameters(survey: Survey, levels: Sequence[Level]) -> dict[str, Any]:
    """In the data's units: numbers for one channel, lists for several."""
    lines = np.zeros((2, survey.count))
    for index, level in zip(survey.noisy, levels, strict=True):
        lines[:, index] = np.array(level.law.line) * [level.curve.unit, level.curve.unit**2]
    gains, offsets = (lines[:, 0] if survey.layout.channel_axis is None else lines).tolist()
    return {"gain": gains, "offset": offsets}
