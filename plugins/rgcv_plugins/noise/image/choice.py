"""Which reading of an image's noise to take: the one that removes less, unless the other has clear evidence."""

from dataclasses import replace
from functools import partial

from rgcv_framework.contracts.verdict import Verdict

from ..fitted import FittedNoise
from ..rough import no_noise
from . import findings
from .correlated import fit_correlated
from .independent import fit_independent
from .survey import Survey

#: Log odds of 1 in 8.
UNLIKELY = -2.0


def fit_auto(survey: Survey) -> FittedNoise:
    if all(channel.has_two_levels for channel in survey.channels):
        return no_noise(survey.y, survey.layout, findings.NOTHING_FITS)
    kept = [each for each, taken in zip(survey.patterns, survey.between_pixels, strict=True) if not taken]
    strong = [each for each in kept if not each.is_slight and each.is_candidate]
    declined = [each for each in strong if each.likeness > 0 or not each.has_floor]
    # Under the other reading most of the noise is still there, and the stated error is false.
    unlikely = all(each.has_floor and each.odds() < UNLIKELY for each in declined)
    verdict = Verdict.UNCERTAIN if unlikely else Verdict.UNRELIABLE
    notes = [findings.MAY_BE_CORRELATED._replace(verdict=verdict)] * bool(declined)
    if survey.is_correlated:
        noise = fit_correlated(survey, survey.between_pixels)
        noise = replace(noise, findings=(*noise.findings, *notes))
    else:
        noise = fit_independent(survey, notes)
    return replace(noise, rival_reading=partial(fit_asked_correlation, survey)) if declined else noise


def fit_asked_correlation(survey: Survey) -> FittedNoise:
    """The user has ruled out texture, so any pattern is noise."""
    shared = [each.is_evident or not each.has_floor for each in survey.patterns]
    return replace(fit_correlated(survey, shared), label="correlated", next_reading=None)
