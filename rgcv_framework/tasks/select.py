"""The engine, for any data and any family."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from ..contracts.arrays import Array
from ..contracts.errors import InputError
from ..contracts.noise import WhiteNoise
from ..contracts.verdict import Finding, Verdict
from ..engine.precisions import weighted
from ..engine.selection import Selection
from ..engine.study import Study, run
from .inputs import FEWEST_VALUES, real_array, shape_of
from .options import Options, is_named, make_problem
from .results import grid_view, present
from .screening import screened
from .smooth import smooth_one

ROWS = Finding(
    Verdict.RELIABLE,
    "The smoother does not average neighbours in y, so the values were taken as rows in no order, with independent "
    "errors of one level.",
)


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
            array shaped like `v`. A function needs `bounds`: a pair, or a `range` of integers.
        x: Positions or dates, as for `smooth`; None for a grid, or for a regression whose x only the
            function knows.
        weights: Precisions shaped like y: Var y_i = sigma^2 / w_i.
        channel_axis: An axis of colours or channels, which is not smoothed along.
        **options: See `Options`.
    """
    if x is None:

        def fit(values: Array, weights: Array | None, changes: Options) -> Study:
            return run(
                weighted(make_problem(values, family, None, weights, channel_axis, **options | changes))
            )

        view = grid_view(y, "select")
        if len(shape_of(y, "y")) != 1 or channel_axis is not None:
            return present(fit(y, weights, {}), view)
        if _are_rows(y, family, weights, options):
            study = run(make_problem(y, family, None, weights, ordered=False, **options))
            return present(study, replace(view, findings=(ROWS,)))
        weights = None if weights is None else real_array(weights, "weights")
        return present(*screened(fit, None, real_array(y, "y"), weights, options, view))
    if channel_axis is not None:
        raise InputError("with x, y has shape (n,) and so no channel_axis")
    selection = smooth_one(x, y, family, weights, **options)
    return replace(selection, view=replace(selection.view, task="select"))


def _are_rows(y: Any, family: Any, weights: Any, options: Options) -> bool:
    """Whether y is no series, since the smoother ignores its order. A noise model of the user's says that it is one."""
    if isinstance(family, str) or not is_named(options.get("noise"), "auto", "white"):
        return False
    values = real_array(y, "y")
    steps = np.diff(values[np.isfinite(values)])
    if len(steps) < FEWEST_VALUES or not steps.any():
        return False
    noise = WhiteNoise(shape=values.shape, sigma=float(np.abs(steps).mean()), known=False)
    problem = make_problem(values, family, None, weights, **options | Options(noise=noise))
    return not (problem.capabilities.reach or problem.trial().follows_order())
