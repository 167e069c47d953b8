"""Whole columns of text as numbers or dates. What could be read in two ways is refused."""

import contextlib
import re
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..contracts.arrays import Array
from . import cells
from .cells import CellError

MARK_NAMES = {".": "point", ",": "comma"}
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
_DAY = 86_400


def decimal_marks(column: Sequence[str]) -> set[str]:
    """The decimal marks that some cell requires."""
    found = (cells.number(cell) for cell in column)
    return {mark for number in found if number and len(number.readings) == 1 for mark in number.readings}


def numbers(column: Sequence[str], mark: str | None) -> Array:
    """Floats, NaN where missing. With no `mark`, any cell that needs one to be read is refused."""
    if mark:
        with contextlib.suppress(ValueError):
            plain = column if mark == "." else [cell.replace(".", "!").replace(",", ".") for cell in column]
            values = np.array([cell or "nan" for cell in plain], dtype=float)
            if not np.isinf(values).any():
                return values
    values, units = np.full(len(column), np.nan), set()
    for index, cell in enumerate(column):
        if cells.is_missing(cell):
            continue
        if (number := cells.number(cell)) is None or np.inf in map(abs, number.readings.values()):
            raise CellError(index, "is not a finite number; correct it or empty the cell")
        units.add(number.unit)
        if len(units) > 1:
            raise CellError(index, "has another unit than the cells above; use one for the whole column")
        values[index] = _reading(index, number.readings, mark)
    return values


def _reading(index: int, readings: dict[str, float], mark: str | None) -> float:
    if mark in readings:
        return readings[mark]
    if mark:
        raise CellError(
            index, f"does not suit the decimal {MARK_NAMES[mark]} of the other numbers; correct it"
        )
    low, high = min(readings.values()), max(readings.values())
    if low != high:
        raise CellError(
            index, f"could mean {low:.12g} or {high:.12g}; add --decimal point or --decimal comma"
        )
    return low


def are_dates(sample: Sequence[str]) -> bool:
    """Whether these cells, none of them missing, are mostly dates or times."""
    return 2 * sum(map(cells.is_date, sample)) > len(sample) or all(map(_COMPACT_DATE.fullmatch, sample))


def dates(column: Sequence[str], order: str | None) -> Array:
    """`datetime64` values, NaT where missing, or seconds for a column of clock times.

    `order` is "dmy", "mdy" or "ymd" for dates such as 01/02/24. Times with a zone are moved to UTC.
    """
    texts = ["" if cells.is_missing(cell) else cells.tidy(cell) for cell in column]
    if cells.CLOCK.fullmatch(next(text for text in texts if text)):
        return _seconds(texts)
    texts = _year_first(texts, order)
    parsed = pd.to_datetime(pd.Series(texts), format="ISO8601", utc=True, errors="coerce")
    others = [int(i) for i in np.flatnonzero(parsed.isna()) if texts[i]]
    for index in others:
        if not (cells.YEAR_FIRST.fullmatch(texts[index]) or cells.NAMED_MONTH.fullmatch(texts[index])):
            raise CellError(index, "is not a date; correct it or empty the cell")
    values: Array = parsed.dt.tz_localize(None).to_numpy(dtype="datetime64[us]", copy=True)
    with warnings.catch_warnings(action="ignore"):
        parsed = pd.to_datetime([texts[i] for i in others], format="mixed", utc=True, errors="coerce")
    values[others] = parsed.tz_localize(None).to_numpy(dtype="datetime64[us]")
    for index in others:
        # The lenient parser would swap the parts of 2024-31-01 to make it valid.
        month = re.match(r"\d{4}\D(\d+)", texts[index])
        if np.isnat(values[index]) or (month and int(month[1]) > 12):
            raise CellError(index, "is not a valid date; correct it, or check --date-order")
    return values


def _year_first(texts: list[str], order: str | None) -> list[str]:
    """Rewrite dates such as 31/01/2024 as 2024-01-31."""
    matches = {i: match for i, text in enumerate(texts) if (match := cells.YEAR_LAST.fullmatch(text))}
    order = order or _date_order(matches)
    texts = texts.copy()
    for index, match in matches.items():
        parts = dict(zip(order, map(int, match.group(1, 3, 4)), strict=True))
        if parts["y"] < 100:
            parts["y"] += 1900 if parts["y"] >= 69 else 2000  # the POSIX rule
        texts[index] = f"{parts['y']}-{parts['m']:02}-{parts['d']:02}{match[5].removeprefix(',')}"
    return texts


def _date_order(matches: dict[int, re.Match[str]]) -> str:
    for index, match in matches.items():
        if len(match[4]) == 2 and match[2] != ".":
            raise CellError(index, "has a two-digit year; add --date-order dmy, mdy or ymd")
    for match in matches.values():
        if int(match[1]) > 12:
            return "dmy"
        if int(match[3]) > 12:
            return "mdy"
    for index, match in matches.items():
        # Nobody who writes dates with points puts the month first.
        if match[2] != "." and int(match[1]) != int(match[3]):
            raise CellError(index, "could have the day or the month first; add --date-order dmy or mdy")
    return "dmy"


def _seconds(texts: list[str]) -> Array:
    values, previous = np.full(len(texts), np.nan), 0.0
    for index, text in enumerate(texts):
        if not text:
            continue
        if not (match := cells.CLOCK.fullmatch(text)):
            raise CellError(index, "is not a time like those above; correct it or empty the cell")
        parts = [float(part.replace(",", ".")) for part in match.groups() if part]
        values[index] = sum(part * unit for part, unit in zip(parts, (3600, 60, 1), strict=False))
        if values[index] < previous - _DAY / 2:
            raise CellError(index, "may belong to the next day; write the date with each time")
        previous = values[index]
    return values
