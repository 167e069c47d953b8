"""Images and stacks."""

from typing import Any, Unpack

from ..contracts.errors import InputError
from ..engine.evaluators.mosaic import Mosaic, first_margin
from ..engine.evaluators.sampled import SampledEvaluator
from ..engine.evaluators.spectral import SpectralEvaluator
from ..engine.problem import Problem
from ..engine.selection import Selection
from ..engine.streams import Stream
from ..engine.study import Study, run
from .inputs import shape_of
from .options import Options, make_problem
from .results import grid_view, present

# How much the tiles' margins grow when the smoother reaches across them.
MARGIN_GROWTH = 4


def denoise(
    image: Any, family: Any = "patch", channel_axis: int | None = None, **options: Unpack[Options]
) -> Selection:
    """Denoise an image or a stack, with the strength chosen from the image itself.

    On a large image the strength is chosen on a sample of tiles, and the interval includes the error of that.

    Args:
        image: Any real array; the fit is float, in the same units. NaN marks a missing pixel.
            For a Dask array the fit is a Dask array too, and only the sampled tiles are read.
        family: As for `select`. On a large image, a function is also called on smaller ones.
        channel_axis: The axis of colours or channels, if there is one.
        **options: See `Options`.
    """
    shape = shape_of(image, "the image")
    if len(shape) - (channel_axis is not None) < 2:
        raise InputError(f"an image has at least 2 axes besides its channels, but this has shape {shape}")
    if type(image).__module__.startswith("dask"):
        from .lazy import denoise_lazily

        return denoise_lazily(image, family, channel_axis, options)
    problem = make_problem(image, family, channel_axis=channel_axis, **options)
    return present(
        (_may_sample(problem) and _sampled_study(problem)) or run(problem), grid_view(image, "denoise")
    )


def _may_sample(problem: Problem) -> bool:
    if problem.capabilities.spectral and SpectralEvaluator.suits(problem):
        return False
    local = problem.capabilities.reach or problem.traits.any_shape
    return bool(local) and problem.focus is None and not problem.needs & {"leave-one-out", "likelihood"}


def _sampled_study(problem: Problem) -> Study | None:
    """A study on tiles whose margins are wide enough; None if the image is too small for that."""
    margin = first_margin(problem.design)
    while mosaic := Mosaic.plan(problem.design, margin, problem.streams.generator(Stream.SAMPLE), problem.y):
        evaluator = SampledEvaluator(problem, mosaic)
        if evaluator.part.problem.n == 0 or not _takes_mosaic(evaluator.part.problem):
            return None
        study = run(problem, evaluator)
        if study.noise_free and not problem.constant:
            # The tiles have missed all that is in the image.
            return None
        h = problem.h(study.outcome.choice)
        if study.noise_free or problem.traits.linear is False or evaluator.represents(study.fit(h), h):
            return study
        margin *= MARGIN_GROWTH
    return None


def _takes_mosaic(part: Problem) -> bool:
    """A user's function may be tied to the image's shape."""
    if not part.capabilities.reach:
        try:
            part.apply(part.y, part.h(part.log_bounds.mean(axis=1)))
        except (ValueError, IndexError):
            return False
    return True
