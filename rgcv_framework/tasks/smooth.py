"""Curves and surfaces through scattered points."""

import functools
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from ..contracts.arrays import Array, Mask
from ..contracts.errors import InputError
from ..contracts.verdict import Finding, Verdict
from ..engine.precisions import weighted
from ..engine.selection import Selection
from ..engine.study import Study, run
from .axes import Axis, as_pandas, is_pandas, row_values
from .inputs import shape_of
from .many import Selections
from .options import Options, make_problem
from .results import SeriesView, present
from .screening import screened
from .surface_scales import with_scales


@dataclass(frozen=True, kw_only=True, eq=False)
class PointsView(SeriesView):
    """Restores what `smooth` took off its input.

    Attributes:
        axes: How each column of x became floats.
        tabular: Whether x had an axis of columns, so that a single column of new x is one too.
        placed: The rows that had an x; None if all did.
    """

    axes: tuple[Axis, ...]
    tabular: bool = True
    placed: Mask | None

    def row_labels(self, rows: Array) -> list[Any]:
        return super().row_labels(rows if self.placed is None else np.flatnonzero(self.placed)[rows])

    def output(self, values: Array) -> Any:
        if self.placed is not None:
            known, values = values, np.full(len(self.placed), np.nan)
            values[self.placed] = known
        return super().output(values)

    def positions(self, x: Any) -> Array:
        if is_pandas(x := as_pandas(x), "DataFrame"):
            names = [str(name) for name in x.columns]
            if set(self.x_names) <= set(names):
                x = x.iloc[:, [names.index(name) for name in self.x_names]]
        elif len(self.axes) == 1:
            offsets = self.axes[0].offsets(_rectangular(x))
            return offsets[:, 0] if self.tabular and offsets.shape[1:] == (1,) else offsets
        columns = _columns(x, several=True)
        if len(columns) != len(self.axes):
            raise InputError(f"each new point needs {len(self.axes)} coordinates, not {len(columns)}")
        return _offsets(self.axes, columns)

    def display_x(self, x: Array) -> Any:
        return self.axes[0].restored(x) if len(self.axes) == 1 else x


def smooth(
    x: Any,
    y: Any,
    family: Any = None,
    weights: Any = None,
    *,
    shared: bool = False,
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
        **options: See `Options`.
    """
    x, y = _rectangular(as_pandas(x)), as_pandas(y)
    shape = shape_of(y, "y")
    if len(shape) == 2 and np.ndim(x) and (1 not in shape or shared):
        single = functools.partial(_smooth_with, x, family, weights, options)
        return Selections(single, y, len(x), options, shared=shared)
    return smooth_one(x, y, family, weights, **options)


def _smooth_with(x: Any, family: Any, weights: Any, options: Options, y: Any, changes: Options) -> Selection:
    return smooth_one(x, y, family, weights, **options | changes)


def smooth_one(x: Any, y: Any, family: Any, weights: Any, **options: Unpack[Options]) -> Selection:
    x = _rectangular(as_pandas(x))
    if np.ndim(x) not in (1, 2) or not np.size(x):
        raise InputError(f"x must have shape (n,) or (n, d), with n at least 4, not {np.shape(x)}")
    columns = _columns(x, several=np.ndim(x) == 2)
    if family is None and len(columns) > 3:
        raise InputError(f"x has {len(columns)} columns, and a surface at most 3; use rgcv.additive")
    axes = tuple(Axis.of(column) for column in columns)
    positions = _offsets(axes, columns)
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
    defaults = ["x"] if len(axes) == 1 else [f"x{k + 1}" for k in range(len(axes))]
    view = PointsView(
        task="smooth",
        x_names=tuple(map(_name, columns, defaults)),
        y_name=_name(y, "y"),
        findings=() if placed is None else (Finding(Verdict.RELIABLE, dropped),),
        axes=axes,
        tabular=np.ndim(x) == 2,
        placed=placed,
        index=y.index if is_pandas(y, "Series") else None,
        label=getattr(y, "name", None),
    )
    points = positions if placed is None else positions[placed]

    def fit(values: Array, weights: Array | None, changes: Options) -> Study:
        return run(weighted(make_problem(values, family, points, weights, None, **options | changes)))

    try:
        # A range of h is given in x's own units.
        if options.get("bounds") is None:
            family, found = with_scales(family, points, values, weights)
            view = replace(view, findings=view.findings + found)
        return present(*screened(fit, points, values, weights, options, view))
    except InputError as error:
        if list(view.x_names) == defaults:
            raise
        raise InputError(f"smoothing {view.y_name} on {', '.join(view.x_names)}: {error}") from error


def _rectangular(x: Any) -> Any:
    try:
        return x if is_pandas(x, "DataFrame", "Series", "Index") else np.asanyarray(x)
    except ValueError as error:
        raise InputError(f"x must be an array: {error}") from error


def _columns(x: Any, *, several: bool) -> list[Any]:
    if is_pandas(x, "DataFrame"):
        return [column for _, column in x.items()]
    return list(np.moveaxis(np.atleast_1d(np.asanyarray(_rectangular(x))), -1, 0)) if several else [x]


def _offsets(axes: tuple[Axis, ...], columns: list[Any]) -> Array:
    offsets = [axis.offsets(column) for axis, column in zip(axes, columns, strict=True)]
    return offsets[0] if len(offsets) == 1 else np.stack(offsets, axis=-1)


def _name(column: Any, default: str) -> str:
    name = getattr(column, "name", None)
    return default if name is None else str(name)
