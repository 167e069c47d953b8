"""Choosing the header among the lines above the data."""

import re
from collections.abc import Collection

from ...contracts.errors import InputError
from . import cells
from .grid import Grid
from .names import Names, is_units, loose_key, names_in
from .roles import Bulk, Role, cell_at

_ROWS_TO_INSPECT = 50


class HeaderSearch:
    """`opening` has the rows above the data that are not empty, and `wanted` the columns that the user named."""

    def __init__(self, grid: Grid, bulk: Bulk, opening: list[int], wanted: Collection[str]) -> None:
        self._grid, self._bulk, self._opening = grid, bulk, opening
        self._wanted = {loose_key(name) for name in wanted if not name.isdecimal()}
        self._roles = {index: bulk.role(index) for index in opening if index not in grid.comments}
        self._settings = [index for index, role in self._roles.items() if role is Role.SETTING]

    def best(self) -> int | None:
        """The row that names what is wanted, else the last with the most names over the values."""
        merits: dict[int, tuple[int, ...]] = {}
        seen, previous = set(), 0
        for index in self._opening:
            names = self.names(index)
            count = self._bulk.count_names(names.cells) if names else 0
            named = self._count_wanted(names.cells) if names else 0
            if names and count and (named or self._may_head(index, names.cells)):
                is_new = tuple(names.cells) not in seen
                is_names = previous < count or not is_units(names.cells)
                merits[index] = named, is_names, not names.marker, count, is_new, index
                seen.add(tuple(names.cells))
            previous = count
        best = max(merits, key=merits.__getitem__, default=None)
        if best is None or not merits[best][0]:
            self._refuse_unmatched([index for index in self._opening[-3:] if index not in merits])
        return best

    def given(self, index: int) -> Names:
        """The names on a row that is known to be the header."""
        if names := self.names(index):
            return names
        if self._grid.delimiter == " " and len(self._grid.rows[index]) != self._bulk.width:
            raise self._unmatched(index)
        return Names(self._grid.rows[index])

    def names(self, index: int) -> Names | None:
        """The names that a row gives, with an empty one put over row names."""
        grid, bulk = self._grid, self._bulk
        if (
            index not in grid.comments
            and len(grid.rows[index]) == bulk.width - 1
            and self._has_row_names(index)
        ):
            return Names(["", *grid.rows[index]])
        widths = [bulk.width]
        # A row that lacks a value is shorter, and a date with its time is two cells.
        if grid.delimiter == " ":
            has_times = any(dated and bulk.dated.get(column + 1) for column, dated in bulk.dated.items())
            widths += [width for width in bulk.widths if width > bulk.width] + [bulk.width - 1] * has_times
        return next(filter(None, (names_in(grid, index, width) for width in widths)), None)

    def _count_wanted(self, names: list[str]) -> int:
        return len(self._wanted.intersection(map(loose_key, names)))

    def _may_head(self, index: int, names: list[str]) -> bool:
        """Whether a row is more like a header than like a title, an instrument's setting or data."""
        bulk, present = self._bulk, [name.strip() for name in names if name.strip()]
        if self._roles.get(index) is Role.FAULTY or present[0].endswith((":", "=")):
            return False
        if len(names) < bulk.width:  # it will be refused, since a value may have been split
            return len(present) > 1 and index == self._opening[-1]
        if len(present) > 2 or bulk.width == 1:
            return True
        if any(map(cells.is_value, present)):
            return len(self._roles) == 1
        # Among settings such as "Gain,5", "Operator,Ann" is one more.
        has_later = bool(self._settings) and self._settings[-1] > index
        return not (has_later and (len(self._settings) > 1 or self._settings[-1] != self._opening[-1]))

    def _has_row_names(self, header: int) -> bool:
        """R's write.table puts no name over them. They are quoted, or text, or count the rows."""
        grid, row = self._grid, self._grid.rows[header]
        below = [i for i in range(header + 1, min(header + _ROWS_TO_INSPECT, len(grid.rows))) if grid.rows[i]]
        labels = [grid.rows[i][0] for i in below]
        is_plain = row and all(map(cells.is_text, row)) and loose_key(row[0]) == cells.name_key(row[0])
        if (
            grid.sheet
            or not is_plain
            or len(set(labels)) < max(len(labels), 2)
            or any(map(cells.is_date, labels))
        ):
            return False
        if all(grid.texts[i][:1] == '"' and grid.texts[i].count('"') < 2 * len(grid.rows[i]) for i in below):
            return True
        if not (self._count_wanted(row) or (len(row) > 1 and self._opening[-1:] == [header])):
            return False
        if all(map(cells.is_text, labels)):
            return True
        # A decimal comma also makes one cell too many, of digits alone.
        digits = (
            all(cell_at(other, c).isdecimal() for other in self._bulk.rows) for c in range(1, len(row) + 1)
        )
        counts = [[str(start + i) for i in range(len(labels))] for start in (0, 1)]
        return labels in counts and not (grid.delimiter == "," and any(digits))

    def _refuse_unmatched(self, rows: list[int]) -> None:
        """A line that has the wanted names, but not one for each column, could only be guessed at."""
        for index in rows:
            if self._wanted and self._wanted <= set(
                map(loose_key, re.split(r"[\s,;|]+", self._grid.text(index)))
            ):
                raise self._unmatched(index)

    def _unmatched(self, index: int) -> InputError:
        return InputError(
            f"the names on {self._grid.place(index)} do not match the {self._bulk.width} cells of a row one to "
            "one; write one name for each column, or give the columns' numbers"
        )


def numbers_the_columns(grid: Grid, plain: list[int]) -> bool:
    """Whether the first row is the 0, 1, 2 that a data frame without names gets for a header."""
    row, *below = (grid.rows[index] for index in plain[:_ROWS_TO_INSPECT])
    labels = row[not row[0] :]
    if len(row) < 2 or not below or labels != list(map(str, range(len(labels)))):
        return False
    # Whoever writes 1.0 below would not write 1 here; and an x that starts at 0 rises from there.
    if not row[0] or any(cell.endswith(".0") for other in below for cell in other):
        return True
    places = [min(number.readings.values()) for other in below if (number := cells.number(other[0]))]
    has_fractions = any("." in cell for other in below for cell in other)
    return has_fractions and not (places and places[0] > 0 and places == sorted(places))
