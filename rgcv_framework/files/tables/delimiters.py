"""What separates a text file's cells, and which of its lines are comments."""

import csv
import re
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from . import cells, spaced

_DELIMITERS = "\t;|,"
_SAMPLE_SIZE = 300

T = TypeVar("T")


class _Yield(NamedTuple):
    """Of the rows that a delimiter splits and finds values in."""

    values: int
    rows: int
    pure_rows: int


def sample(items: Sequence[T]) -> Sequence[T]:
    """A few hundred items from all along the sequence."""
    return items[:: max(1, len(items) // _SAMPLE_SIZE)]


def is_comment(line: str, delimiter: str) -> bool:
    """A line that starts with # may also be data, whose first cell is an error value or an identifier."""
    if not (line := line.lstrip(" ")).startswith("#"):
        return False
    first, *others = line.split(None if delimiter == " " else delimiter)
    if delimiter == " " and not first[1:].isdecimal():
        return not cells.is_missing(first)
    return not (cells.is_missing(first) or (first[1:].isalnum() and any(map(cells.is_value, others))))


def sniff(lines: list[str]) -> str:
    """The delimiter that yields the most numbers. Ties go against the comma, which may be a decimal one."""
    if stated := re.match(r'"?sep=(.)"?[\r\n]', lines[0] if lines else ""):
        return stated[1]
    plain = [line for line in lines if line[:2] != "# " and not line.isspace()]
    lines = [line.rstrip("\r\n")[:10_000] for line in sample(plain)]
    found = {delimiter: _yield([split(line, delimiter) for line in lines]) for delimiter in _DELIMITERS}
    best = max(_DELIMITERS, key=lambda delimiter: found[delimiter].values)
    spaces = _yield(
        [row for row in map(spaced.split, lines) if spaced.is_terse(row) or not found[best].values]
    )
    # Other delimiters may occur only in the notes above a table, and commas only within its numbers.
    has_decimal_commas = best == "," and not any(
        ", " in line or " ," in line for line in lines[len(lines) // 2 :]
    )
    if spaces.rows > 2 * found[best].rows or (
        has_decimal_commas and spaces.pure_rows > 2 * found[best].pure_rows
    ):
        return " "
    return best if found[best].values else ","


def split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _yield(rows: list[list[str]]) -> _Yield:
    counts = [(sum(map(cells.is_value, row)), len(row)) for row in rows]
    parted = [(values, length) for values, length in counts if values and length > 1]
    if len(parted) <= sum(values == length == 1 for values, length in counts):
        return _Yield(0, 0, 0)
    return _Yield(
        sum(values for values, _ in parted), len(parted), sum(values == length for values, length in parted)
    )
