"""Positions as users hold them, and results in their rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..contracts.arrays import Array, Mask
from ..contracts.errors import InputError
from .axes import Axis, as_pandas, is_pandas
from .results import SeriesView


@dataclass(frozen=True, kw_only=True, eq=False)
class PointsView(SeriesView):
    """Restores what `smooth` took off its input.

    Attributes:
        axes: How each column of x became floats.
        tabular: Whether x had an axis of columns, so that a single column of new x is one too.
        placed: The rows that had an x; None if all did.
        call: The task's arguments, with every column as floats, from which a saved model is fitted again.
    """

    axes: tuple[Axis, ...]
    tabular: bool = True
    placed: Mask | None
    call: dict[str, Any] | None = None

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
            offsets = self.axes[0].offsets(rectangular(x))
            return offsets[:, 0] if self.tabular and offsets.shape[1:] == (1,) else offsets
        columns = columns_of(x, several=True)
        if len(columns) != len(self.axes):
            raise InputError(f"each new point needs {len(self.axes)} coordinates, not {len(columns)}")
        return offsets_of(self.axes, columns)

    def display_x(self, x: Array) -> Any:
        return self.axes[0].restored(x) if len(self.axes) == 1 else x


def rectangular(x: Any) -> Any:
    try:
        return x if is_pandas(x, "DataFrame", "Series", "Index") else np.asanyarray(x)
    except ValueError as error:
        raise InputError(f"x must be an array: {error}") from error


def columns_of(x: Any, *, several: bool) -> list[Any]:
    if is_pandas(x, "DataFrame"):
        return [column for _, column in x.items()]
    return list(np.moveaxis(np.atleast_1d(np.asanyarray(rectangular(x))), -1, 0)) if several else [x]


def offsets_of(axes: tuple[Axis, ...], columns: list[Any]) -> Array:
    offsets = [axis.offsets(column) for axis, column in zip(axes, columns, strict=True)]
    return offsets[0] if len(offsets) == 1 else np.stack(offsets, axis=-1)
