"""A table as its user saved it: named columns in, the same file with new columns out."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from ..contracts.arrays import Array
from ..contracts.errors import InputError
from . import cells, columns, workbook
from .disk import read_bytes
from .grid import Additions, Grid, read_text, write_text
from .limits import MAX_TEXT_BYTES
from .outline import cell_at, outline, sample

TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat")
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_NAMES_TO_LIST = 30

Kind = Literal["number", "date", "text", "empty"]


@dataclass(frozen=True, kw_only=True)
class Reading:
    """The user's answers to what a file may leave open. None leaves the matter to the file."""

    decimal: str | None = None
    date_order: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    header: int | None = None
    sheet: str | None = None


def read_table(path: Path, reading: Reading, wanted: Collection[str] = ()) -> "Table":
    data = read_bytes(path, MAX_TEXT_BYTES)
    if data.startswith(_OLD_EXCEL):
        raise InputError("it is an old or password-protected Excel file; save it as plain .xlsx or CSV")
    if data.startswith(workbook.SIGNATURE):
        return Table(workbook.read_workbook(data, reading.sheet), path.suffix, reading, wanted)
    return Table(read_text(data, reading.encoding, reading.delimiter), path.suffix, reading, wanted)


def check_output_name(path: Path) -> None:
    if path.suffix.lower() not in (*TEXT_SUFFIXES, ".xlsx"):
        raise InputError(f"cannot write {path}: a table's name must end in .xlsx, {', '.join(TEXT_SUFFIXES)}")


class Table:
    """Columns are known by their index, and have one entry for each row of data.

    Attributes:
        names: Each column's name; empty if it has none.
        notes: What the user should know about how the file was read.
    """

    def __init__(self, grid: Grid, suffix: str, reading: Reading, wanted: Collection[str]) -> None:
        self._grid, self._suffix, self._reading = grid, suffix.lower(), reading
        self._header, self._body, skipped = outline(grid, wanted, reading.header)
        self._rows = [grid.rows[index] for index in self._body]
        self.notes = [f"Read the sheet {grid.sheet!r}."] if grid.sheet else []
        if skipped:
            places = ", ".join(map(grid.place, skipped[:5])) + (" and more" if len(skipped) > 5 else "")
            self.notes.append(f"Not taken as data: {places}.")
        header = [] if self._header is None else grid.rows[self._header]
        self._width = max(len(header), max(map(len, self._rows)))
        self.names = [" ".join(cell_at(header, column).split()) for column in range(self._width)]
        self.names[0] = self.names[0].removeprefix("# ")
        self._check_widths(header)

    def label(self, column: int) -> str:
        """A name for the column that no other has."""
        name = self.names[column]
        return name if name and self.names.count(name) == 1 else f"{name} column {column + 1}".strip()

    def find(self, name: str) -> int:
        """The column of this name, in any case, or else of this number, counting from 1."""
        for key in (str.strip, cells.name_key):
            found = [column for column, own in enumerate(self.names) if key(own) == key(name)]
            if len(found) == 1:
                return found[0]
            if found:
                numbers = " or ".join(str(column + 1) for column in found)
                raise InputError(f"several columns are called {name!r}; give the number instead: {numbers}")
        if name.isdecimal() and 1 <= int(name) <= self._width:
            return int(name) - 1
        hint = (
            " (if they look garbled, add --encoding)" if self._grid.encoding in ("cp1252", "latin_1") else ""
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
        if columns.are_dates(present):
            return "date"
        return "number" if 2 * sum(map(cells.is_value, present)) > len(present) else "text"

    def numbers(self, column: int) -> Array:
        """Floats, with NaN where missing."""
        if self.kind(column) == "empty":
            raise InputError(f"the column {self.label(column)!r} is empty")
        with self._located(column):
            return columns.numbers(self._cells(column), self._mark_of(column))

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
            return self.numbers(column)
        with self._located(column):
            return columns.dates(self._cells(column), self._reading.date_order)

    def categories(self, column: int) -> list[str | None]:
        """Text, with None where missing. The word "none" is a level, as in a column of treatments."""
        texts = [" ".join(cells.tidy(cell).replace("\0", "").split()) for cell in self._cells(column)]
        return [None if cells.is_missing(text) and text.lower() != "none" else text for text in texts]

    def encode(self, added: dict[str, Array], suffix: str) -> bytes:
        """The whole file with these columns on its right, in the format that the suffix names."""
        additions: Additions = dict(zip(self._body, np.column_stack([*added.values()]).tolist(), strict=True))
        if self._header is not None:
            additions[self._header] = self._fresh_names(list(added))
        grid, suffix = self._grid, suffix.lower()
        if suffix == ".xlsx":
            return workbook.write_workbook(grid, additions, self._mark or ".")
        mark, delimiter = "." if grid.sheet else self._mark or ".", grid.delimiter
        if suffix == ".csv" != self._suffix and delimiter.isspace():
            delimiter = "," if mark == "." else ";"
        elif suffix in (".tsv", ".tab") or delimiter == " ":  # spaces cannot mark an empty cell
            delimiter = "\t"
        return write_text(grid, additions, delimiter, mark)

    def _fresh_names(self, names: list[str]) -> list[str]:
        taken = set(map(cells.name_key, self.names))
        fresh, copy = names, 1
        while taken.intersection(map(cells.name_key, fresh)):
            copy += 1
            fresh = [f"{name}_{copy}" for name in names]
        return fresh

    def _cells(self, column: int) -> list[str]:
        return [row[column] if column < len(row) else "" for row in self._rows]

    def _present(self, column: int) -> list[str]:
        """A sample of the column's cells that are not missing."""
        for rows in (sample(self._rows), self._rows):
            if present := [row[column] for row in rows if not cells.is_missing(cell_at(row, column))]:
                return list(sample(present))
        return []

    def _mark_of(self, column: int) -> str | None:
        """The column's decimal mark: as the user says, else as its own cells show, else as the others' do."""
        if self._reading.decimal:
            return self._reading.decimal
        present = self._present(column)
        if marks := columns.decimal_marks(present):
            return max(sorted(marks), key=lambda mark: sum(mark in cell for cell in present))
        if self._mark or self._grid.delimiter == ";":
            return self._mark
        # Without semicolons, 1.234 is a fraction, unless some numbers are written without the point.
        with_point = ["." in cell for cell in present]
        if any("," in cell for cell in present) or (self._grid.delimiter != "," and not all(with_point)):
            return None
        return "."

    @cached_property
    def _mark(self) -> str | None:
        """The decimal mark of the table as a whole, if it shows one."""
        if self._reading.decimal:
            return self._reading.decimal
        numeric = [column for column in range(self._width) if self.kind(column) == "number"]
        marks = set().union(*(columns.decimal_marks(self._present(column)) for column in numeric))
        return marks.pop() if len(marks) == 1 else None

    def _check_widths(self, header: list[str]) -> None:
        """A row with surplus cells has probably been split at a comma inside a value."""
        if self._header is None:
            return
        width = len(header)
        for index, row in zip(self._body, self._rows, strict=True):
            if len(row) > width and "".join(row[width:]).strip():
                raise InputError(
                    f"{self._grid.place(index)} has {len(row)} cells but the header on "
                    f"{self._grid.place(self._header)} has {width}; put quotes around values that contain "
                    f"{self._grid.delimiter!r}, or check --delimiter and --header"
                )

    @contextmanager
    def _located(self, column: int) -> Iterator[None]:
        try:
            yield
        except cells.CellError as error:
            place, cell = self._grid.place(self._body[error.index]), cell_at(self._rows[error.index], column)
            raise InputError(f"{place}, column {self.label(column)!r}: {cell[:60]!r} {error}") from error
