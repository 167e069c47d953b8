"""Images and stacks."""

from typing import Any, Unpack

import numpy as np

from ..contracts.errors import InputError
from ..engine.selection import Selection
from ..engine.study import run
from ..engine.view import View
from .options import Options, make_problem
from .select import present


def denoise(
    image: Any, family: Any = "patch", channel_axis: int | None = None, **options: Unpack[Options]
) -> Selection:
    """Denoise an image or a stack, with the strength chosen from the image itself.

    Args:
        image: Any real array; the fit is float, in the same units. NaN marks a missing pixel.
        family: As for `select`.
        channel_axis: The axis of colours or channels, if there is one.
        **options: See `Options`.
    """
    if np.ndim(image) - (channel_axis is not None) < 2:
        raise InputError(
            f"an image has at least 2 axes besides its channels, but this has shape {np.shape(image)}"
        )
    problem = make_problem(image, family, channel_axis=channel_axis, **options)
    return present(run(problem), View(task="denoise"))
