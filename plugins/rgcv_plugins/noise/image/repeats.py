"""The noise in repeated exposures of one scene, which their differences show without the picture."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.errors import InputError
from rgcv_framework.contracts.layout import Layout
from rgcv_framework.contracts.noise import Noise
from rgcv_framework.contracts.verdict import Finding, Verdict

from . import findings
from .choice import fit_auto
from .correlated import fit_correlated
from .independent import fit_independent
from .pattern import STEADY
from .survey import Survey

MOST_FRAMES = 8
#: Drift in brightness is fitted in windows of this many pixels along each axis.
DRIFT_WINDOW = 48
#: Little moves if, once blurred, the differences hold no more than this multiple of their fitted noise's power.
STILL = 2.0


def fit_repeats(frames: Array, layout: Layout) -> Noise:
    """`layout` is one frame's. Where too much moves, the noise is read from the middle frame alone."""
    count = min(len(frames), MOST_FRAMES) // 2 * 2
    frames = frames[(len(frames) - count) // 2 :][:count]
    mean = frames.mean(axis=0)
    # Alternating signs cancel the scene, and leave the variance of one frame.
    differences = _without_drift(
        np.tensordot(np.resize([1.0, -1.0], count), frames, 1) / np.sqrt(count), mean, layout
    )
    survey = Survey.of(mean, layout, noise=differences)
    if survey is None:
        raise InputError("to calibrate, each frame must be an image of at least 32 x 32 observed pixels")
    if not survey.noisy:
        raise InputError("the frames do not differ, so they show no noise; they must be separate exposures")
    shared = [each.is_evident for each in survey.patterns]
    noise = (
        fit_correlated(survey, shared) if any(shared) or survey.is_shared_across else fit_independent(survey)
    )
    if _moves(differences, noise, survey):
        single = Survey.of(frames[count // 2], layout)
        noise = fit_auto(single) if single and single.noisy else noise
        source = "Too much moves between the frames to compare them, so the noise was read from one of them."
        kept = noise.findings
    else:
        source = f"The noise was measured from the differences of {count} exposures."
        kept = tuple(each for each in noise.findings if each != findings.SPECTRUM_IS_ESTIMATED)
    return replace(noise, findings=(Finding(Verdict.RELIABLE, source), *kept))


def _without_drift(differences: Array, mean: Array, layout: Layout) -> Array:
    """Less their local regression on the scene's brightness, which takes out a change of lamp or of bleaching."""

    def local(values: Array) -> Array:
        return np.asarray(ndimage.uniform_filter(values, DRIFT_WINDOW, axes=layout.axes))

    light = mean - local(mean)
    differences = differences - local(differences)
    return np.asarray(differences - light * local(differences * light) / np.maximum(local(light**2), 1e-300))


def _moves(differences: Array, noise: Noise, survey: Survey) -> bool:
    """Whether the differences hold coarse detail that the noise lacks, or are no quieter than the scene's own."""

    def coarse(values: Array) -> float:
        blurred = ndimage.gaussian_filter(values, 1.5, axes=survey.layout.axes)
        return (
            float(np.median(np.abs(blurred - ndimage.uniform_filter(blurred, 13, axes=survey.layout.axes))))
            ** 2
        )

    seen = coarse(differences)
    if seen > STILL * coarse(noise.draw(survey.layout.generator(1))):
        return True
    # A texture that moves is itself fitted as correlated noise, but is unsteady or lies over a white floor.
    if not survey.is_strong(
        [each.is_evident and (each.has_floor or each.unsteadiness > STEADY) for each in survey.patterns]
    ):
        return False
    single = Survey.of(survey.y, survey.layout)
    return single is not None and bool(single.noisy) and not single.is_correlated
