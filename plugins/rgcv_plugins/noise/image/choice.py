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
    if survey.is_correlated:
        return fit_correlated(survey, survey.between_pixels)
    declined = [
        each for each in survey.patterns if each.is_evident and not each.is_slight and each.likeness > 0
    ]
    if not declined:
        return fit_independent(survey)
    # Under the other reading most of the noise is still there, and the stated error is false.
    unlikely = all(each.has_floor and each.odds() < UNLIKELY for each in declined)
    verdict = Verdict.UNCERTAIN if unlikely else Verdict.UNRELIABLE
    noise = fit_independent(survey, [findings.MAY_BE_CORRELATED._replace(verdict=verdict)])
    return replace(noise, rival_reading=partial(fit_asked_correlation, survey))


def fit_asked_correlation(survey: Survey) -> FittedNoise:
    """The user has ruled out texture, so any pattern is noise."""
    shared = [each.is_evident or not each.has_floor for each in survey.patterns]
    return replace(fit_correlated(survey, shared), label="correlated", next_reading=None)
