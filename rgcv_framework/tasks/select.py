"""The engine, for any data and any family."""

from dataclasses import replace
from typing import Any, Unpack

from ..contracts.errors import InputError
from ..engine.precisions import weighted
from ..engine.selection import Selection
from ..engine.study import run
from .options import Options, make_problem
from .results import grid_view, present
from .smooth import smooth


def select(
    y: Any,
    family: Any,
    x: Any = None,
    *,
    weights: Any = None,
    channel_axis: int | None = None,
    **options: Unpack[Options],
) -> Selection:
    """Choose h for `family` on `y`, and estimate the accuracy of that choice.

    Args:
        y: Data of any shape. NaN marks a missing value. The fit and the band keep any pandas labels.
        family: A registered name, a configured family, or any function `f(v, h)` that returns an
            array shaped like `v`. A function needs `bounds`.
        x: Positions or dates, as for `smooth`; None for a grid.
        weights: Precisions shaped like y: Var y_i = sigma^2 / w_i.
        channel_axis: An axis of colours or channels, which is not smoothed along.
        **options: See `Options`.
    """
    if x is None:
        problem = make_problem(y, family, None, weights, channel_axis, **options)
        return present(run(weighted(problem)), grid_view(y, "select"))
    if channel_axis is not None:
        raise InputError("with x, y has shape (n,) and so no channel_axis")
    selection = smooth(x, y, family, weights, **options)
    return replace(selection, view=replace(selection.view, task="select"))
