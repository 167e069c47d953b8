"""A table as its user saved it, read by named columns."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from ...contracts.arrays import Array
from ...contracts.errors import InputError
from ..disk import read_bytes
from ..limits import MAX_TEXT_BYTES
from . import cells, columns, dates, missing, workbook
from .alignment import aligned
from .delimiters import sample
from .grid import Grid, read_text
from .names import loose_key
from .outline import outline
from .roles import cell_at

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_NAMES_TO_LIST = 30

Kind = Literal["number", "date", "text", "empty"]


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """The user's answers to what a file may leave open. None leaves the matter to the file."""

    decimal: str | None = None
    date_order: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    header: int | None = None
    sheet: str | None = None
    missing: tuple[str, ...] = ()


def read_table(path: Path, dialect: Dialect, wanted: Collection[str] = ()) -> "TableFile":
    data = read_bytes(path, MAX_TEXT_BYTES)
    if data.startswith(_OLD_EXCEL):
        raise InputError("it is an old or password-protected Excel file; save it as plain .xlsx or CSV")
    if data.startswith(workbook.SIGNATURE):
        return TableFile(workbook.read_workbook(data, dialect.sheet), path.suffix, dialect, wanted)
    return TableFile(read_text(data, dialect.encoding, dialect.delimiter), path.suffix, dialect, wanted)


class TableFile:
    """Columns are known by their index, and have one entry for each row of data.

    Attributes:
        names: Each column's name; empty if it has none.
        notes: What the user should know about how the file was read.
        has_shifted: Whether `positions` has counted a column from its least value.
    """

    def __init__(self, grid: Grid, suffix: str, dialect: Dialect, wanted: Collection[str]) -> None:
        self.suffix, self._dialect = suffix.lower(), dialect
        self.outline = found = outline(grid, wanted, dialect.header)
        self.grid = grid = aligned(grid, found, delimiter_is_given=dialect.delimiter is not None)
        self._body, skipped = found.body, found.skipped
        codes = dialect.missing or missing.declared(map(grid.text, found.prose))
        self._codes = [code for code in codes if code.lower() != "none"]
        self.has_shifted = False
        self._rows = [grid.rows[index] for index in self._body]
        self.notes = [f"Read the sheet {grid.sheet!r}."] if grid.sheet else []
        if skipped:
            places = ", ".join(map(grid.place, skipped[:5])) + (" and more" if len(skipped) > 5 else "")
            self.notes.append(f"Not taken as data: {places}.")
        header = found.names.cells
        if found.header is not None and header == ["", *grid.rows[found.header]]:
            self.notes.append(
                "The header has no name for the first column, which was taken for the rows' names."
            )
        self._width = max(len(header), max(map(len, self._rows)))
        self.names = [" ".join(cell_at(header, column).split()) for column in range(self._width)]

    def label(self, column: int) -> str:
        """A name for the column that no other has."""
        name = self.names[column]
        return name if name and self.names.count(name) == 1 else f"{name} column {column + 1}".strip()

    def find(self, name: str) -> int:
        """The column of this name, in any case, or else of this `label` or this number, counting from 1."""
        for key in (str.strip, cells.name_key, loose_key):
            found = [column for column, own in enumerate(self.names) if own and key(own) == key(name)]
            if len(found) == 1:
                return found[0]
            if found:
                numbers = " or ".join(str(column + 1) for column in found)
                raise InputError(f"several columns are called {name!r}; give the number instead: {numbers}")
        for column in range(self._width):
            if name in (str(column + 1), self.label(column)):
                return column
        hint = (
            " (if they look garbled, add --encoding)" if self.grid.encoding in ("cp1252", "latin_1") else ""
        )
        raise InputError(
            f"it has no column {name!r}; its columns are {self.listing(range(self._width))}{hint}"
        )

    def listing(self, chosen: Collection[int]) -> str:
        listed = ", ".join(repr(self.label(column)) for column in list(chosen)[:_NAMES_TO_LIST])
        return listed + (" and more" if len(chosen) > _NAMES_TO_LIST else "")

    def usable(self) -> list[int]:
        """The columns that hold something, without a data frame's unnamed index."""
        has_index = not self.names[0] and all(self.names[1:]) and self._width > 2
        return [column for column in range(has_index, self._width) if self.kind(column) != "empty"]

    def kind(self, column: int) -> Kind:
        present = self._present(column)
        if not present:
            return "empty"
        if dates.are_dates(present):
            return "date"
        return "number" if 2 * sum(map(cells.is_value, present)) > len(present) else "text"

    def numbers(self, column: int) -> Array:
        """Floats, with NaN where missing."""
        if self.kind(column) == "empty":
            raise InputError(f"the column {self.label(column)!r} is empty")
        with self._located(column):
            values = columns.numbers(self._cells(column), self._mark_of(column))
        codes = missing.as_numbers(self._codes) + (
            [] if self._dialect.missing else missing.undeclared(values)
        )
        for code in codes:
            if count := int(np.count_nonzero(found := values == code)):
                values[found] = np.nan
                self._note(
                    column, f"{code:.12g} was taken for a missing value, {count} time{'s' * (count > 1)}"
                )
        return values

    def weights(self, column: int) -> Array:
        """Floats that are not negative, with 0 where missing."""
        values: Array = np.nan_to_num(self.numbers(column))
        with self._located(column):
            if (values < 0).any():
                raise cells.CellError(int(np.argmax(values < 0)), "is a negative weight; 0 leaves a row out")
        return values

    def positions(self, column: int) -> Array:
        """Floats or `datetime64`, whichever the column holds."""
        if self.kind(column) != "date":
            values = self.numbers(column)
            if shifted := columns.from_origin(self._cells(column), values, self._mark_of(column)):
                (values, origin), self.has_shifted = shifted, True
                self._note(column, f"values were counted from {origin}, to keep all their digits")
            return values
        with self._located(column):
            values, notes = dates.dates(self._without_codes(self._cells(column)), self._dialect.date_order)
        for note in notes:
            self._note(column, note)
        return values

    def categories(self, column: int, levels: Collection[str] = ()) -> list[str | None]:
        """Text, with None where missing. The word "none" is a level, as in a column of treatments.

        Cells that differ only in spacing or typographic form are spelled as in `levels`, or else as the first is.
        """
        spellings = {cells.level_key(level): level for level in levels}

        @cache
        def level_of(cell: str) -> str | None:
            if cell in levels:
                return cell
            if cells.is_missing(key := cells.level_key(cell)) and key.lower() != "none":
                return None
            return spellings.setdefault(key, cell.replace("\0", "").strip())

        return list(map(level_of, self._without_codes(self._cells(column))))

    def decimal_marks(self) -> dict[int, str]:
        """For each column of numbers that leaves no doubt. Either mark will do for whole numbers."""
        marks = {}
        for column in self._numeric():
            is_whole = not any(mark in cell for cell in self._present(column) for mark in ".,")
            if mark := self._mark_of(column) or "." * is_whole:
                marks[column] = mark
        return marks

    def _numeric(self) -> list[int]:
        return [column for column in range(self._width) if self.kind(column) == "number"]

    def _note(self, column: int, text: str) -> None:
        if (note := f"In {self.label(column)!r}, {text}.") not in self.notes:
            self.notes.append(note)

    def _without_codes(self, column: list[str]) -> list[str]:
        return ["" if cell.strip() in self._codes else cell for cell in column] if self._codes else column

    def _cells(self, column: int) -> list[str]:
        """Empty where they hold a word that stands for a missing value."""
        found = [cell_at(row, column) for row in self._rows]
        words = {code for code in self._codes if not cells.number(code)}
        return ["" if cell.strip() in words else cell for cell in found] if words else found

    def _present(self, column: int) -> list[str]:
        """A sample of the column's cells that are not missing."""
        for rows in (sample(self._rows), self._rows):
            given = self._without_codes([cell_at(row, column) for row in rows])
            if present := [cell for cell in given if not cells.is_missing(cell)]:
                return list(sample(present))
        return []

    def _mark_of(self, column: int) -> str | None:
        """The column's decimal mark: as the user says, else as its own cells show, else as the others' do."""
        if self._dialect.decimal:
            return self._dialect.decimal
        present = self._present(column)
        if marks := columns.decimal_marks(present):
            return max(sorted(marks), key=lambda mark: sum(mark in cell for cell in present))
        if self.decimal_mark or self.grid.delimiter == ";":
            return self.decimal_mark
        # Without semicolons, 1.234 is a fraction, unless some numbers are written without the point.
        with_point = ["." in cell for cell in present]
        if any("," in cell for cell in present) or (self.grid.delimiter != "," and not all(with_point)):
            return None
        return "."

    @cached_property
    def decimal_mark(self) -> str | None:
        """The decimal mark of the table as a whole, if it shows one."""
        if self._dialect.decimal:
            return self._dialect.decimal
        marks = set().union(*(columns.decimal_marks(self._present(column)) for column in self._numeric()))
        return marks.pop() if len(marks) == 1 else None

    @contextmanager
    def _located(self, column: int) -> Iterator[None]:
        try:
            yield
        except cells.CellError as error:
            place, cell = self.grid.place(self._body[error.index]), cell_at(self._rows[error.index], column)
            raise InputError(f"{place}, column {self.label(column)!r}: {cell[:60]!r} {error}") from error
