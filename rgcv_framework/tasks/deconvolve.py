"""Deblurring."""

from typing import Any, Unpack

from .. import registry
from ..engine.selection import Selection
from ..engine.study import run
from .inputs import real_array, shape_of
from .options import Options, make_problem
from .regularize import present_solution

MOST_COLOURS = 4


def deconvolve(
    image: Any,
    psf: Any,
    *,
    channel_axis: int | None = None,
    weights: Any = None,
    order: int = 2,
    boundary: str = "auto",
    **options: Unpack[Options],
) -> Selection:
    """Undo a known blur as far as the noise allows, with the strength of the penalty chosen from the image.

    The result's `solution` is the sharp image, and its `fit` is that image blurred again. The interval and the
    verdict concern the error of the fit.

    Args:
        image: A signal, an image or a volume. NaN marks a missing pixel.
        psf: The point-spread function, centred at `shape // 2` as for `scipy.ndimage.convolve`.
            It is scaled to sum to 1, so the solution has the image's units.
        channel_axis: The axis of colours, channels or frames. If the psf has one axis fewer than the image,
            this defaults to the last axis if that has at most 4 entries, else to the first.
        weights: Precisions shaped like the image.
        order: 1 penalises slope, 2 curvature.
        boundary: What lies beyond the frame: "open" (more scene, to be solved for), "reflect" or "periodic".
            "auto" never wraps around.
        **options: See `Options`.
    """
    psf, shape = real_array(psf, "psf"), shape_of(image, "the image")
    if channel_axis is None and psf.ndim == len(shape) - 1 > 1:
        channel_axis = -1 if shape[-1] <= MOST_COLOURS else 0
    family = registry.family("blur", psf=psf, order=order, boundary=boundary)
    problem = make_problem(image, family, None, weights, channel_axis, **options)
    return present_solution(run(problem), "deconvolve")
