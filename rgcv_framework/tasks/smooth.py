"""Curves and surfaces through scattered points."""

import functools
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from ..contracts.arrays import Array
from ..contracts.errors import InputError
from ..contracts.verdict import Finding, Verdict
from ..engine.precisions import weighted
from ..engine.selection import Selection
from ..engine.study import Study, run
from .additive import smooth_response
from .axes import Axis, as_pandas, is_pandas, row_values
from .inputs import shape_of
from .many import Selections
from .models.response import refuse_law_as_family
from .options import Options, is_named, make_problem
from .points import PointsView, columns_of, offsets_of, rectangular
from .results import present
from .screening import screened
from .surface_scales import with_scales


def smooth(
    x: Any,
    y: Any,
    family: Any = None,
    weights: Any = None,
    *,
    shared: bool = False,
    response: str = "gaussian",
    offset: Any = None,
    **options: Unpack[Options],
) -> Any:
    """Fit a curve or a surface to scattered points, and estimate how well its smoothness was chosen.

    Args:
        x: Positions: `(n,)` for a curve, `(n, d)` or a DataFrame for a surface. Dates and durations count
            in days, which is then the unit of h and of derivatives. A row without x gets NaN.
        y: The n values. NaN marks a missing one, which the fit fills in. If y is a pandas Series, so are
            the fit and the band. A 2-D y or a DataFrame holds a curve in each column, or else in each row, and
            the result is then `Selections`.
        family: By default "spline" for a curve and "thin-plate" for a surface.
        weights: Precisions: Var y_i = sigma^2 / w_i.
        shared: For many curves, choose one h for all.
        response: The law of y, as for `additive`, like `offset`. The fit and its bands are on y's scale.
        **options: See `Options`.
    """
    refuse_law_as_family(family)
    x, y = rectangular(as_pandas(x)), as_pandas(y)
    shape = shape_of(y, "y")
    if not is_named(response, "gaussian") or offset is not None:
        if len(shape) == 2 and 1 not in shape:
            raise InputError("a response or an offset is for one curve at a time")
        return smooth_response(_named_columns(x, family), y, family, weights, response, offset, options)
    if len(shape) == 2 and np.ndim(x) and (1 not in shape or shared):
        single = functools.partial(_smooth_with, x, family, weights, options)
        return Selections(single, y, len(x), options, shared=shared)
    return smooth_one(x, y, family, weights, **options)


def _smooth_with(x: Any, family: Any, weights: Any, options: Options, y: Any, changes: Options) -> Selection:
    return smooth_one(x, y, family, weights, **options | changes)


def smooth_one(x: Any, y: Any, family: Any, weights: Any, **options: Unpack[Options]) -> Selection:
    x = rectangular(as_pandas(x))
    named = _named_columns(x, family)
    columns = [column for _, column in named]
    axes = tuple(Axis.of(column) for column in columns)
    positions = offsets_of(axes, columns)
    missing = np.isnan(positions if positions.ndim == 1 else positions.sum(axis=1))
    placed = ~missing if missing.any() else None

    def rows(given: Any, name: str) -> Array:
        values = row_values(given, name, len(missing), "x")
        return values if placed is None else values[placed]

    if options.get("focus") is not None:
        options["focus"] = rows(options["focus"], "focus")
    values, weights = rows(y, "y"), None if weights is None else rows(weights, "weights")
    family = ("spline" if len(axes) == 1 else "thin-plate") if family is None else family
    dropped = f"{missing.sum()} of {len(missing)} rows had no x, and were left out."
    view = PointsView(
        task="smooth",
        x_names=tuple(name for name, _ in named),
        y_name=_name(y, "y"),
        findings=() if placed is None else (Finding(Verdict.RELIABLE, dropped),),
        axes=axes,
        tabular=np.ndim(x) == 2,
        placed=placed,
        index=y.index if is_pandas(y, "Series") else None,
        label=getattr(y, "name", None),
    )
    points = positions if placed is None else positions[placed]
    view = replace(view, call={"x": points, "y": values, "family": family, "weights": weights, **options})

    def fit(values: Array, weights: Array | None, changes: Options) -> Study:
        return run(weighted(make_problem(values, family, points, weights, None, **options | changes)))

    try:
        # A range of h is given in x's own units.
        if options.get("bounds") is None:
            family, found = with_scales(family, points, values, weights)
            view = replace(view, findings=view.findings + found)
        return present(*screened(fit, points, values, weights, options, view))
    except InputError as error:
        if list(view.x_names) == _default_names(len(axes)):
            raise
        raise InputError(f"smoothing {view.y_name} on {', '.join(view.x_names)}: {error}") from error


def _named_columns(x: Any, family: Any) -> list[tuple[str, Any]]:
    if np.ndim(x) not in (1, 2) or not np.size(x):
        raise InputError(f"x must have shape (n,) or (n, d), with n at least 4, not {np.shape(x)}")
    columns = columns_of(x, several=np.ndim(x) == 2)
    if family is None and len(columns) > 3:
        raise InputError(f"x has {len(columns)} columns, and a surface at most 3; use rgcv.additive")
    return list(zip(map(_name, columns, _default_names(len(columns))), columns, strict=True))


def _default_names(count: int) -> list[str]:
    return ["x"] if count == 1 else [f"x{k + 1}" for k in range(count)]


def _name(column: Any, default: str) -> str:
    name = getattr(column, "name", None)
    return default if name is None else str(name)
