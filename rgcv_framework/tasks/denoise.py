"""Images and stacks."""

from dataclasses import replace
from typing import Any, Literal, Unpack

import numpy as np

from ..contracts.arrays import Array
from ..contracts.errors import InputError
from ..engine.mosaic import first_margin
from ..engine.problem import Problem
from ..engine.selection import Selection
from ..engine.study import run
from ..engine.view import View
from .colour_filter import PLANES_APART, ColourFilterView, has_colour_filter, planes_order
from .inputs import loss_weights, real_array, shape_of
from .options import Options, make_problem
from .results import grid_view, present

#: RGB and RGBA.
COLOURS = (3, 4)


def denoise(
    image: Any,
    family: Any = "patch",
    channel_axis: int | Literal["auto"] | None = "auto",
    *,
    remove_hot_pixels: bool = False,
    **options: Unpack[Options],
) -> Selection:
    """Denoise an image or a stack, with the strength chosen from the image itself.

    On a large image the strength is chosen on a sample of tiles, and the interval includes the error of that.

    Args:
        image: Any real array; the fit is float, in the same units. NaN marks a missing pixel.
            For a Dask array the fit is a Dask array too, and only the sampled tiles are read.
        family: As for `select`. On a large image, a function is also called on smaller ones.
        channel_axis: The axis of colours or channels, or None. By default it is the last of three axes, if that
            has 3 or 4 entries and the family is given by name.
        remove_hot_pixels: Whether to treat lone hot and dead pixels as missing, and so fill them in.
        **options: See `Options`.
    """
    shape = shape_of(image, "the image")
    # A function may be tied to the layout, and a correlation that was described is.
    noise = options.get("noise") or ""
    own_layout = callable(family) or not (isinstance(noise, str) or getattr(noise, "independent", False))
    if channel_axis == "auto":
        is_colour = len(shape) == 3 and shape[-1] in COLOURS and min(shape[:2]) > max(COLOURS)
        channel_axis = -1 if is_colour and isinstance(family, str) and not own_layout else None
    if len(shape) - (channel_axis is not None) < 2:
        raise InputError(f"an image has at least 2 axes besides its channels, but this has shape {shape}")
    if type(image).__module__.startswith("dask"):
        if remove_hot_pixels:
            raise InputError("hot pixels are removed only from an image in memory")
        from .lazy import denoise_lazily

        return denoise_lazily(image, family, channel_axis, options)
    if remove_hot_pixels:
        image = without_hot_pixels(image, channel_axis)
    is_plain = channel_axis is None and not own_layout and isinstance(image, np.ndarray)
    if is_plain and has_colour_filter(np.ma.getdata(image)):
        return _denoise_planes(image, family, options)
    return _denoised(
        make_problem(image, family, channel_axis=channel_axis, **options), grid_view(image, "denoise")
    )


def _denoised(problem: Problem, view: View) -> Selection:
    return present(run(replace(problem, tile_margin=first_margin(problem.design))), view)


def _denoise_planes(image: Array, family: Any, options: Options) -> Selection:
    order = planes_order(image.shape)
    if options.get("focus") is not None:
        options["focus"] = loss_weights(options["focus"], "focus", image.shape)[np.ix_(*order)]
    problem = make_problem(image[np.ix_(*order)], family, **options)
    if outliers := (noise := problem.design.noise).outliers:
        problem = problem.under(replace(noise, outliers=tuple(map(np.take, order, outliers))))
    return _denoised(problem, ColourFilterView(task="denoise", findings=(PLANES_APART,)))


def without_hot_pixels(image: Any, channel_axis: int | None) -> Array:
    """A copy with NaN in their places."""
    values = real_array(image, "the image")
    if outliers := make_problem(values, "tikhonov", channel_axis=channel_axis).design.noise.outliers:
        values[outliers] = np.nan
    return values
