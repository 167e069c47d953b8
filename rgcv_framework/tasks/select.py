"""The engine, for any data and any family."""

from typing import Any, Unpack

from ..engine.selection import Selection
from ..engine.study import Study, run
from ..engine.view import View
from .options import Options, make_problem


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
        y: Data of any shape. NaN marks a missing value.
        family: A registered name, a configured family, or any function `f(v, h)` that returns an
            array shaped like `v`. A function needs `bounds`.
        x: Positions, `(n,)` or `(n, d)`; None for a grid.
        weights: Precisions shaped like y: Var y_i = sigma^2 / w_i.
        channel_axis: An axis of colours or channels, which is not smoothed along.
        **options: See `Options`.
    """
    return present(run(make_problem(y, family, x, weights, channel_axis, **options)), View())


def present(study: Study, view: View) -> Selection:
    """The Selection of a study's own choice. Its fit is taken now, while a user's smoother is as it was."""
    selection = Selection(study, study.outcome.choice, view)
    study.fit(selection.h)
    return selection
