"""Deblurring."""

import functools
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from scipy import ndimage

from .. import registry
from ..contracts.arrays import Array
from ..contracts.errors import InputError
from ..contracts.family import Family
from ..contracts.verdict import Finding, Verdict
from ..engine.problem import Problem
from ..engine.selection import Selection
from ..engine.study import Study, run
from ..engine.view import View
from . import inputs
from .options import Options, is_named, make_problem
from .psf_checks import mended
from .psf_noise import under_blurred_noise
from .psf_width import rests_on_width, too_wide
from .results import present

MOST_COLOURS = 4
#: In a dark scene the median lies within this share of the way from the background to the highlights.
DARK = 0.25
#: Correlated noise shows less than this share of its level at the finest scales.
CORRELATED = 0.8
#: What users call each family here, and its registered name.
FAMILIES = {"tikhonov": "blur", "richardson-lucy": "richardson-lucy", "patch": "blur-patch"}
PHOTON_NOISES = ("poisson-gaussian", "signal-dependent")
REASONS = {
    "richardson-lucy": "the noise is that of photons, from sources on a dark background",
    "patch": "this is not a dark scene with photon noise",
    "tikhonov": "the others need an image whose noise level is known",
}


def deconvolve(
    image: Any,
    psf: Any,
    *,
    family: str = "auto",
    channel_axis: int | None = None,
    weights: Any = None,
    order: int | None = None,
    boundary: str = "auto",
    background: float | None = None,
    **options: Unpack[Options],
) -> Selection:
    """Undo a known blur as far as the noise allows, with the strength chosen from the image.

    The result's `solution` is the sharp image, and its `fit` is that image blurred again. The choice, the interval
    and the verdict concern the error of the solution.

    Args:
        image: A signal, an image or a volume. NaN marks a missing pixel.
        psf: The point-spread function, centred at `shape // 2` as for `scipy.ndimage.convolve`.
            It is scaled to sum to 1, so the solution has the image's units. With `channel_axis`, it may have that
            axis too, for a psf of each channel's own.
        family: "richardson-lucy", "patch" or "tikhonov". "auto" picks by the noise, and `reasons` says which.
        channel_axis: The axis of colours, channels or frames. If the psf has one axis fewer than the image,
            this defaults to the last axis if that has at most 4 entries, else to the first.
        weights: Precisions shaped like the image.
        order: Picks "tikhonov". 1 penalises slope, and 2, its default, curvature.
        boundary: What lies beyond the frame: "open" (more scene, to be solved for), "reflect" or "periodic".
            "auto" never wraps around.
        background: Picks "richardson-lucy". The level below which the scene never falls; by default it is estimated.
        **options: See `Options`. Each family has its own scale of h, so `h` or `bounds` alone mean "tikhonov".
    """
    psf, shape = inputs.real_array(psf, "psf"), inputs.shape_of(image, "the image")
    if channel_axis is None and psf.ndim == len(shape) - 1 > 1:
        channel_axis = -1 if shape[-1] <= MOST_COLOURS else 0
    channel_axis = inputs.channel_axis(channel_axis, len(shape))
    psf, notes = mended(psf, channel_axis if psf.ndim == len(shape) else None)
    name = _named(family, order, background, options)
    linear = registry.family("blur", psf=psf, order=2 if order is None else order, boundary=boundary)
    # Periodic edges bind at the least cost, and only the noise is wanted of a first binding.
    first = linear if name == "tikhonov" else registry.family("richardson-lucy", psf=psf, boundary="periodic")
    problem = make_problem(image, first, None, weights, channel_axis, **options)
    is_dark = first is not linear and problem.design.is_image and _is_dark(problem)
    blur = psf if psf.ndim == len(shape) else np.expand_dims(psf, channel_axis or 0)
    reads_noise = is_named(options.get("noise"), "auto") and options.get("sigma") is None
    if is_dark and reads_noise:
        problem = _with_photon_noise(problem, blur)
    is_counted = problem.design.noise.name in PHOTON_NOISES
    is_open_to_choice = name == "auto"
    if is_open_to_choice:
        name = "richardson-lucy" if is_dark and is_counted else "patch"
        name = name if problem.design.is_image and problem.design.noise.known else "tikhonov"
    if first is not linear:
        own: dict[str, dict[str, Any]] = {
            "richardson-lucy": {"background": background},
            "patch": {"nonnegative": is_counted and bool(problem.y.min() >= 0)},
        }
        chosen = registry.family(FAMILIES[name], psf=psf, boundary=boundary, **own.get(name, {}))
        problem = _with_family(problem, chosen)
    study_of = functools.partial(_checked_study, blur) if reads_noise and name != "richardson-lucy" else run
    study, reason = study_of(problem), REASONS[name]
    if is_open_to_choice and name == "patch" and _is_beaten(study, linear):
        name, reason = "tikhonov", "it explains this scene better than 'patch' does"
        study = study_of(_with_family(problem, linear))
    if is_open_to_choice:
        notes = (Finding(Verdict.RELIABLE, f"The family {name!r} was picked, since {reason}."), *notes)
    notes += too_wide(study.evaluator.part_problem, blur) or (
        rests_on_width(study) if name == "richardson-lucy" else ()
    )
    return present(study, View(task="deconvolve", findings=notes))


def _checked_study(psf: Array, problem: Problem) -> Study:
    """Under a noise that the image's spectrum does not refute, be it one that the engine has fallen back on."""
    problem = under_blurred_noise(problem, psf) or problem
    study = run(problem)
    fell_back = study.problem.design.noise is not problem.design.noise
    return run(other) if fell_back and (other := under_blurred_noise(study.problem, psf)) else study


def _with_family(problem: Problem, family: Family) -> Problem:
    return replace(problem, family=family, smoother=family.bind(problem.design))


def _is_beaten(study: Study, family: Family) -> bool:
    """Whether this family's C_L is lower, where h was chosen. On a smooth scene a quadratic penalty is hard to beat."""
    part = _with_family(study.evaluator.part_problem, family)
    other = run(replace(part, replicates=0, automatic=False, given_edf=None))
    own_terms, other_terms = (each.outcome.terms(each.outcome.choice) for each in (study, other))
    return bool(other_terms.cl / other_terms.variance < own_terms.cl / own_terms.variance)


def _named(family: Any, order: int | None, background: float | None, options: Options) -> str:
    """The family that the arguments ask for, or "auto"."""
    names = FAMILIES | {registered: registered for registered in FAMILIES.values()}
    if not is_named(family, "auto", *names):
        raise InputError(f"unknown family {family!r} for deconvolve; choose from auto, {', '.join(FAMILIES)}")
    name = next((name for name, registered in FAMILIES.items() if registered == names.get(family)), "auto")
    for option, value, owner in (("order", order, "tikhonov"), ("background", background, "richardson-lucy")):
        if value is not None and name not in ("auto", owner):
            raise InputError(f"{option} is an option of the family {owner!r}, not of {name!r}")
        name = name if value is None else owner
    on_a_scale = any(options.get(option) is not None for option in ("h", "bounds"))
    needs_linear = not is_named(options.get("criterion"), "auto", "cl")
    return "tikhonov" if name == "auto" and (on_a_scale or needs_linear) else name


def _is_dark(problem: Problem) -> bool:
    """Whether sources stand on a background that is not negative, so that a floor under the solution tells."""
    y, axes = problem.y, problem.design.axes
    means = ndimage.uniform_filter(y, 3, axes=axes, output=np.float32)
    low, median = np.quantile(means, [0.05, 0.5], axis=axes)
    return bool(
        np.all(median - low <= DARK * (means.max(axis=axes) - low)) and np.all(y.mean(axis=axes) >= 0)
    )


def _with_photon_noise(problem: Problem, psf: Array) -> Problem:
    design = problem.design
    if design.weights is not None:
        return problem
    model: Any = registry.noise("auto")
    noise = model.fit_blurred(problem.y, design, psf)
    if noise is None or (not design.noise.independent and noise.sigma < CORRELATED * design.noise.sigma):
        return problem
    return problem.under(noise)
