"""From a user's table to the design's x."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...contracts.arrays import Array
from ...contracts.errors import InputError
from ..points import PointsView
from .columns import Column, Table
from .expressions import Expression, evaluated, leaves
from .log_scale import LogScale, rescaled


@dataclass(frozen=True, kw_only=True, eq=False)
class Frame:
    """How the table's columns become floats, and those the design's columns and the offset.

    Attributes:
        columns: Those that a new table needs, and `spreads` their standard deviations.
        variables: One for each column of the design.
        scales: For each of those, the scale that it is put on, or None; empty if none has one.
        labelled: Whether the columns had names, by which those of new tables are then found.
        points: Whether new x are positions, as for `smooth`, rather than a table.
        label: What predictions are called.
    """

    columns: tuple[Column, ...]
    spreads: tuple[float, ...]
    variables: tuple[Expression, ...]
    offsets: tuple[Expression, ...] = ()
    scales: tuple[LogScale | None, ...] = ()
    labelled: bool = True
    points: bool = False
    label: Any = None

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def column_of(self, variable: int, name: str) -> Column:
        """The column that this variable is, or one of plain numbers if it is arithmetic on columns."""
        own = tuple(self.variables[variable])
        column = next((column for column in self.columns if column.leaf == own), Column(name))
        return replace(column, scale=self.scales[variable]) if self.scales else column

    def spread(self, place: int, values: Array) -> Array:
        """At these values of the column at this place, the length that a derivative's step is a share of."""
        for variable, scale in zip(self.variables, self.scales, strict=False):
            if scale and tuple(variable) == self.columns[place].leaf:
                return scale.step(values)
        return np.full(len(values), self.spreads[place])

    def design(self, raw: Array) -> tuple[Array, Array]:
        """x and the offset, from the columns as floats."""
        columns = dict(zip((column.leaf for column in self.columns), raw.T, strict=True))
        offset = sum((evaluated(each, columns) for each in self.offsets), np.zeros(len(raw)))
        needed = (each if set(leaves(each)) <= columns.keys() else ["number", 0] for each in self.variables)
        x = np.column_stack([np.broadcast_to(evaluated(each, columns), len(raw)) for each in needed])
        return rescaled(x, enumerate(self.scales)), offset

    def read(self, x: Any) -> tuple[Array, Callable[..., Any]]:
        """New x as floats, and what gives values at its rows the caller's form."""
        if self.points:
            return self._read_points(x)
        if isinstance(x, dict):
            x = _broadcast(x)
        table = Table.of(x)
        given = table.columns
        if self.labelled and table.labels is not None:
            given = [given[table.place(name)] for name in self.names]
        elif np.ndim(x) == 1 and len(given[0]) == len(self.columns) > 1:
            given = [given[0][[column]] for column in range(len(self.columns))]
        if len(given) != len(self.columns):
            raise InputError(f"the model has {len(self.columns)} columns, but the new X has {len(given)}")
        raw = np.column_stack(
            [column.encode(values) for column, values in zip(self.columns, given, strict=True)]
        )
        return raw, lambda values, names=self.names: labelled(values, table.index, names, self.label)

    def _read_points(self, x: Any) -> tuple[Array, Callable[..., Any]]:
        axes, count = tuple(column.axis for column in self.columns), len(self.columns)
        view = PointsView(x_names=tuple(self.names), axes=axes, placed=None, index=None, label=None)
        positions = view.positions(x)
        shape = positions.shape if count == 1 else positions.shape[:-1]

        def shaped(values: Array, names: Sequence[str] = ()) -> Array:
            return values.reshape(shape if values.shape[1:] in ((), (1,)) else (*shape, -1))

        return positions.reshape(-1, count), shaped


def _broadcast(columns: dict[Any, Any]) -> dict[Any, Any]:
    """One value stands for all rows."""
    rows = max((len(values) for values in columns.values() if np.ndim(values)), default=1)
    return {name: values if np.ndim(values) else [values] * rows for name, values in columns.items()}


def labelled(values: Array, index: Any, names: Sequence[str], label: Any = None) -> Any:
    """As a Series or a DataFrame, if there is an index."""
    if index is None:
        return values
    import pandas

    if values.ndim > 1:
        return pandas.DataFrame(values, index=index, columns=list(names))
    return pandas.Series(values, index=index, name=label)
