"""Which rows of a grid are the header and the data, among titles, units, comments and totals."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple, TypeVar

from ..contracts.errors import InputError
from . import cells
from .grid import Grid

_SAMPLE_SIZE = 300
#: This many rows of values in a row are the table proper, and not details of the export.
_RUN = 3
_SUMMARY = re.compile(
    r"(grand |sub)?(totale?s?|sum|summe|gesamt|mean|average|median|min|max|sd|count)\b.{0,20}", re.IGNORECASE
)
_UNIT = re.compile(r"[(\[].*[)\]]|units?|[kmµμn]?[gmslVAW]|km/h|m/s|°?[CF]|%|min|Hz|")

T = TypeVar("T")


class Outline(NamedTuple):
    header: int | None
    body: list[int]
    skipped: list[int]


def sample(items: Sequence[T]) -> Sequence[T]:
    """A few hundred items from all along the sequence."""
    return items[:: max(1, len(items) // _SAMPLE_SIZE)]


def cell_at(row: list[str], column: int) -> str:
    return row[column] if column < len(row) else ""


def outline(grid: Grid, wanted: Collection[str], header_line: int | None) -> Outline:
    """Find the table. The names in `wanted` help to find its header; `header_line` 0 means none."""
    rows = grid.rows
    filled = [i for i, row in enumerate(rows) if "".join(row).strip()]
    numeric = _value_columns([rows[i] for i in sample(filled[(len(filled) + 2) // 4 :])])
    if not numeric:
        raise InputError("it holds no column of numbers")

    def count_text(index: int) -> int:
        return sum(cells.is_text(cell_at(rows[index], column)) for column in numeric)

    def has_values(index: int) -> bool:
        return any(cells.is_value(cell_at(rows[index], column)) for column in numeric)

    if header_line is None:
        opening: dict[int, int] = {}
        run = 0
        for index in filled:
            opening[index] = count_text(index)
            run = run + 1 if has_values(index) and not opening[index] else 0
            if run == _RUN or (run and len(numeric) in opening.values()):
                break
        header = _best_header(opening, rows, {cells.name_key(name) for name in wanted})
    elif header_line and header_line not in grid.lines:
        raise InputError(f"no row starts on line {header_line}; check --header")
    else:
        header = grid.lines.index(header_line) if header_line else None

    below = filled if header is None else [i for i in filled if i > header]
    start = next(
        (k for k, index in enumerate(below) if has_values(index) or not count_text(index)), len(below)
    )
    end = len(below)
    while end > start and _is_footer(rows[below[end - 1]], has_values(below[end - 1]), numeric):
        end -= 1
    names = None if header is None else rows[header][:2]  # joined files repeat them
    body = [
        i for i in below[start:end] if rows[i][:2] != names and (rows[i][0][:1] != "#" or _is_data(rows[i]))
    ]
    if not body:
        raise InputError("it holds no rows of data")
    return Outline(header, body, sorted(set(below).difference(body)) if len(body) < len(below) else [])


def _value_columns(rows: list[list[str]]) -> list[int]:
    columns = []
    for column in range(max(map(len, rows), default=0)):
        present = [row[column] for row in rows if not cells.is_missing(cell_at(row, column))]
        if 2 * sum(map(cells.is_value, present)) > len(present):
            columns.append(column)
    return columns


def _best_header(opening: dict[int, int], rows: list[list[str]], wanted: set[str]) -> int | None:
    """The row that names what is wanted, else the last with the most names over the numbers.

    `opening` has the count of names for each row from the top down into the data.
    """

    def merit(index: int) -> tuple[int, bool, int, int]:
        row = rows[index]
        named = len(wanted.intersection(cells.name_key(cell.lstrip("# ")) for cell in row))
        is_units = opening.get(index - 1, 0) >= opening[index] and all(
            _UNIT.fullmatch(c.strip()) for c in row
        )
        return named, not is_units, opening[index], index

    return max((index for index, names in opening.items() if names), key=merit, default=None)


def _is_data(row: list[str]) -> bool:
    """For a row that starts with #: whether that is an error value or an identifier, not a comment."""
    return cells.is_missing(row[0]) or (row[0][1:].isalnum() and any(map(cells.is_value, row[1:])))


def _is_footer(row: list[str], has_values: bool, numeric: list[int]) -> bool:
    if not has_values:
        return any(cells.is_text(cell_at(row, column)) for column in numeric)
    first = next(cell.strip() for cell in row if cell.strip())
    return bool(_SUMMARY.fullmatch(first))
