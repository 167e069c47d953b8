"""An additive model's columns and terms, by the names that its user knows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ...contracts.arrays import Array
from ...contracts.terms import Part
from ..points import PointsView
from .columns import Column, place
from .formula import Formula
from .frame import Frame


@dataclass(frozen=True, kw_only=True, eq=False)
class TableView(PointsView):
    """Restores what `additive` took off its input. `x_names` are those of the design's columns.

    Attributes:
        given: Every column that was read, with all its rows as floats.
    """

    frame: Frame
    parts: tuple[Part, ...]
    formula: Formula | None
    given: list[tuple[Column, Array]]

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.frame.columns

    def column(self, variable: int) -> Column:
        return self.frame.column_of(variable, self.x_names[variable])

    def shown(self, term: int) -> Sequence[int]:
        """The columns that a term is shown as a function of."""
        part = self.parts[term]
        return part.columns[: len(part.columns) - len(part.held)]

    def decoded(self, term: int, values: Iterable[Array]) -> Any:
        """Those columns as the user holds them: the one, or a dict of several."""
        columns = map(self.column, self.shown(term))
        x = {column.name: column.decode(own) for column, own in zip(columns, values, strict=True)}
        return x if len(x) > 1 else x.popitem()[1]

    def term(self, key: Any) -> int:
        """From its name or its position, or from the one column that no other term is a function of."""
        names = [part.name for part in self.parts]
        spelled = [
            term for term, name in enumerate(names) if name.replace(" ", "") == str(key).replace(" ", "")
        ]
        own = [term for term in range(len(names)) if [self.x_names[c] for c in self.shown(term)] == [key]]
        if str(key) not in names and len(found := spelled or own) == 1:
            return found[0]
        return place(names, key, "term")

    def positions(self, x: Any) -> Array:
        return self.frame.design(self.frame.read(x)[0])[0]

    def predictions(self, values: Array, x: Any) -> Any:
        return self.frame.read(x)[1](values)

    def display_x(self, x: Array) -> Any:
        return x
