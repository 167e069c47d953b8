"""An image's noise as the user describes it, checked against the flat parts."""

import numpy as np
from scipy import special

from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.verdict import Finding, Verdict

from ..fitted import SHARES, FittedNoise, sum_of
from . import findings, laws, spectrum
from .floors import Floors
from .independent import DETECTOR_ERRORS, log_errors, mapped, noise_shares, one_level, unevenness, with_tails
from .level import Level
from .survey import Survey

#: Checking a level takes far fewer tiles than reading it.
TILES_TO_CHECK = 320
#: Gaps in the log of the variance, beyond the errors, that cast doubt on a given level and that refute it.
DOUBTFUL, CONTRADICTED = 0.05, 0.2


def _ignored_correlation(survey: Survey) -> list[Finding]:
    if survey.is_strong(survey.between_pixels) or survey.is_shared_across:
        return [findings.IGNORED_CORRELATION]
    return [findings.IGNORED_SLIGHT_CORRELATION] * survey.is_correlated


def _gap(survey: Survey, log_ratio: float) -> float:
    """How far a given variance lies outside what the image allows; `log_ratio` is against the one that was read."""
    low, high = log_errors(survey.levels)[[0, -1]]
    # Only a white floor bounds the noise from below, and a photograph's owner may well count its grain as picture.
    bounded = all(level.has_flat_blocks for level in survey.levels)
    return float(max(log_ratio - high, low - CONTRADICTED - log_ratio if bounded else 0.0))


def fit_white(survey: Survey) -> FittedNoise:
    """One level, with what shows that it does not describe the image."""
    ignored = _ignored_correlation(survey) or [findings.IGNORED_UNEVENNESS] * bool(unevenness(survey))
    return one_level(survey, ignored)


def with_sigma(survey: Survey, sigma: float) -> FittedNoise:
    if not survey.noisy:
        wrong = findings.wrong_sigma(Verdict.UNRELIABLE, sigma, 0.0)
        return FittedNoise(shape=survey.y.shape, sigma=sigma, findings=(wrong,))
    levels, seen = survey.levels, survey.sigma
    ratio = 2 * np.log(sigma / seen)
    kept = noise_shares(levels) @ [level.kept for level in levels] * len(levels) / survey.count
    # The given level may be that before clipping, or after.
    lost = float(np.clip(ratio, 0.0, -np.log(kept)))
    gap, found = _gap(survey, ratio - lost), []
    # Whatever lies above a white floor of the given level can be picture, so only too high a level shows correlation.
    if ratio > -DOUBTFUL and (gap > DOUBTFUL or survey.is_shared_across):
        found = _ignored_correlation(survey)
    if not found and gap > DOUBTFUL:
        verdict = Verdict.UNRELIABLE if gap > CONTRADICTED else Verdict.UNCERTAIN
        found = [findings.wrong_sigma(verdict, sigma, seen)]
    if not found and ratio > -CONTRADICTED and set(unevenness(survey)) - {findings.CLIPPED}:
        found = [findings.IGNORED_UNEVENNESS]
    noise = FittedNoise(shape=survey.y.shape, sigma=sigma, log_errors=-lost * SHARES)
    return with_tails(noise, survey, found)


def with_line(survey: Survey, given: laws.Line) -> FittedNoise:
    """Poisson-Gaussian noise, with a gain and an offset that are given or fitted."""
    levels, too_high, too_low = [], 0.0, 0.0
    for channel in survey.channels:
        tiles, floors = channel.tiles, channel.level.floors
        scaled = laws.Line(*(value and value / tiles.unit**power for power, value in enumerate(given, 1)))
        lines = [laws.line(floors, tiles.zero, scaled)]
        if given == laws.Line():
            lines += [laws.line(floors, tiles.zero, laws.Line(offset=0.0)), laws.constant(floors)]
        law = max(lines, key=lambda law: law.evidence)._replace(name="linear")
        levels.append(Level.of(tiles, channel.patches, floors, law))
        # An image whose few bright pixels do not show the slope is no evidence against it, so only its readings count.
        misfits = np.log(law.variance(floors.brightness) * floors.kept_at_top / floors.finest + 1e-9)
        too_high = max(too_high, floors.share @ misfits)
        too_low = min(too_low, np.log(levels[-1].mean / channel.level.mean))
    reasons = _ignored_correlation(survey)
    if too_high > CONTRADICTED or _gap(survey, too_low) > DOUBTFUL:
        reasons.append(findings.NOT_A_LINE)
    elif None in given and any(level.law.name in ("free", "speckle") for level in survey.levels):
        reasons.append(findings.BENT)
    return mapped(survey, levels, reasons)


def level_under(survey: Survey, autocorrelation: Array) -> tuple[float, Array]:
    """Sigma and its log errors, under an autocorrelation in the plane of the tiles."""
    expected, variances, errors = spectrum.spectrum_of(autocorrelation), [], []
    for channel in survey.channels:
        patches = spectrum.spectrum_patches(channel.tiles, channel.pattern.power, expected)
        floors = Floors.of(patches, [patches.live])
        variances.append(floors.finest[0] / floors.kept[0] * patches.kept.mean() * channel.tiles.unit**2)
        errors.append(np.sqrt(2 * patches.overlap / patches.sizes[0] / len(floors.chosen[0])))
    sigma = float(np.sqrt(np.sum(variances) / survey.count))
    return sigma, sum_of(np.mean(errors) * special.ndtri(SHARES), DETECTOR_ERRORS)
