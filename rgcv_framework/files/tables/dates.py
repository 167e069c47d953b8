"""Whole columns of text as instants. What could be read in two ways is refused."""

import contextlib
import datetime
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...contracts.arrays import Array
from . import cells
from .cells import CellError

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAY = 86_400
#: What NumPy reads by itself, and far faster.
_PLAIN = re.compile(r"(?:\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?Z?)?)?")
#: Hours east of Greenwich, for the abbreviations that have one meaning in practice.
_ZONES = {
    **dict.fromkeys(("Z", "UT", "UTC", "GMT", "WET"), 0),
    **dict.fromkeys(("CET", "MET", "MEZ", "WEST", "WAT"), 1),
    **dict.fromkeys(("CEST", "MEST", "MESZ", "EET", "SAST", "CAT"), 2),
    **{"EEST": 3, "MSK": 3, "EAT": 3, "SGT": 8, "HKT": 8, "AWST": 8, "JST": 9, "KST": 9},
    **{"ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "NST": -3.5, "NDT": -2.5},
    **{"ADT": -3, "EDT": -4, "EST": -5, "CDT": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8},
    **{"AKDT": -8, "AKST": -9, "HST": -10},
}
#: Abbreviations of several zones, which the name of the other season settles.
_SEASONAL = {"CST": ("CDT", -6), "AST": ("ADT", -4), "BST": ("GMT", 1), "IST": ("GMT", 1)}
#: A two-digit year lies no further ahead than this.
_YEARS_AHEAD = 10

Parts = dict[str, Any]


def are_dates(sample: Sequence[str]) -> bool:
    """Whether these cells, none of them missing, are mostly dates or times."""
    compact = (cells.COMPACT_DATE.fullmatch(cell.strip()) for cell in sample)
    return 2 * sum(map(cells.is_date, sample)) > len(sample) or all(compact)


def dates(column: Sequence[str], order: str | None) -> tuple[Array, list[str]]:
    """`datetime64` values, NaT where missing, or seconds for clock times; and notes on how they were read.

    `order` is "dmy", "mdy" or "ymd" for dates such as 01/02/24. Times with a zone are moved to UTC.
    """
    if all(map(_PLAIN.fullmatch, column)):
        with contextlib.suppress(ValueError):  # the long way round names the cell
            return np.array([cell.removesuffix("Z") for cell in column], "M8[us]"), []
    texts = {index: cells.tidy(cell) for index, cell in enumerate(column) if not cells.is_missing(cell)}
    is_clock = bool(cells.CLOCK.fullmatch(next(iter(texts.values()))))
    parts = {index: _parts(index, text, is_clock) for index, text in texts.items()}
    offsets, notes = _offsets(parts)
    times = np.array([_nanoseconds(index, found, is_clock) for index, found in parts.items()])
    if is_clock:
        if (back := np.flatnonzero(np.diff(times) < -_DAY / 2 * 1e9)).size:
            raise CellError(
                list(parts)[back[0] + 1], "may belong to the next day; write the date with each time"
            )
        seconds = np.full(len(column), np.nan)
        seconds[list(parts)] = times / 1e9 - offsets
        return seconds, notes
    _settle_order(parts, order)
    notes += _settle_centuries(parts)
    days = np.array([_ordinal(index, found) for index, found in parts.items()]) + np.datetime64("0000-12-31")
    unit = "ns" if (times % 1000).any() else "us"
    values = np.full(len(column), "NaT", f"M8[{unit}]")
    values[list(parts)] = days + (times.astype("m8[ns]") - offsets.astype("m8[s]")).astype(f"m8[{unit}]")
    return values, notes


def _parts(index: int, text: str, is_clock: bool) -> Parts:
    match = (
        cells.CLOCK.fullmatch(text)
        if is_clock
        else cells.date_parts(text) or cells.COMPACT_DATE.fullmatch(text)
    )
    if not match:
        raise CellError(
            index, f"is not a {'time like those above' if is_clock else 'date'}; correct it or empty the cell"
        )
    return {key: text for key, text in match.groupdict().items() if text}


def _nanoseconds(index: int, found: Parts, is_clock: bool) -> int:
    """The time of day."""
    whole, _, fraction = found.get("S", "0").replace(",", ".").partition(".")
    hours, minutes, seconds = int(found.get("H", 0)), int(found.get("M", 0)), int(whole)
    if minutes > 59 or seconds > 60 or hours > (12 if "half" in found else 10**6 if is_clock else 24):
        raise CellError(index, "is not a valid time; correct it")
    if "half" in found:
        hours = hours % 12 + 12 * (found["half"] in "pP")
    return (3600 * hours + 60 * minutes + seconds) * 10**9 + int(fraction[:9].ljust(9, "0"))


def _offsets(parts: dict[int, Parts]) -> tuple[Array, list[str]]:
    """Each time's seconds east of Greenwich. As people write it, GMT+1 is an hour ahead."""
    zones = {
        i: (found.get("zone", "").upper(), found.get("offset", ""))
        for i, found in parts.items()
        if "H" in found
    }
    distinct = set(zones.values())
    names = {name for name, _ in distinct}
    hours = _ZONES | {name: hour for name, (other, hour) in _SEASONAL.items() if other in names}
    seconds: dict[tuple[str, str], float | None] = {}
    for name, offset in distinct:
        if found := re.fullmatch(
            r"([-+])(\d\d?):?(\d\d)?", offset if len(offset) != 4 else f"{offset[0]}0{offset[1:]}"
        ):
            seconds[name, offset] = int(f"{found[1]}1") * (3600 * int(found[2]) + 60 * int(found[3] or 0))
        else:
            seconds[name, offset] = 3600 * hours[name] if name in hours else None
    notes = []
    for index, zone in zones.items():
        if seconds[zone] is None and zone[0] and len(distinct) > 1:
            raise CellError(
                index, "has a zone that is unknown or has several meanings; write its offset, as in +01:00"
            )
        if seconds[zone] is None and not zone[0] and any(seconds.values()):
            raise CellError(index, "has no zone, unlike other times in its column; give all a zone, or none")
    if unknown := [name for (name, _), east in seconds.items() if name and east is None]:
        notes.append(
            f"the zone {unknown[0]} is unknown or has several meanings, so the times were taken as written"
        )
    return np.array([seconds[zones[i]] or 0 if i in zones else 0 for i in parts], dtype=np.int64), notes


def _settle_order(parts: dict[int, Parts], order: str | None) -> None:
    """Give every date its `y` as text, and its `m` and `d`."""
    open_order = {index: found for index, found in parts.items() if "a" in found}
    letters = order or _date_order(open_order)
    for found in parts.values():
        if "a" in found:
            found.update(zip(letters, (found["a"], found["b"], found["y"]), strict=True))
        elif "name" in found:
            found["m"] = _MONTHS.index(found["name"][:3].lower()) + 1
            if order == "ymd" and "d" in found and len(found["y"]) == 2:
                found["y"], found["d"] = found["d"], found["y"]
        elif "quarter" in found:
            found["m"] = 3 * int(found["quarter"]) - 2
    if bare := {index: found for index, found in parts.items() if "n" in found}:
        if not _are_years(np.array([(int(found["n"]), found["m"]) for found in bare.values()])):
            raise CellError(
                next(iter(bare)), "could be a month of a year or a day of a month; write the year in full"
            )
        for found in bare.values():
            found["y"] = found["n"]


def _date_order(parts: dict[int, Parts]) -> str:
    for index, found in parts.items():
        if len(found["y"]) == 2 and found["mark"] != ".":
            raise CellError(index, "has a two-digit year; add --date-order dmy, mdy or ymd")
    for found in parts.values():
        if int(found["a"]) > 12:
            return "dmy"
        if int(found["b"]) > 12:
            return "mdy"
    for index, found in parts.items():
        # Nobody who writes dates with points puts the month first.
        if found["mark"] != "." and int(found["a"]) != int(found["b"]):
            raise CellError(index, "could have the day or the month first; add --date-order dmy or mdy")
    return "dmy"


def _are_years(pairs: Array) -> bool:
    """For cells such as Jan-24: whether the numbers can be no days, or are in far better order as years."""
    numbers, months = pairs.T
    if numbers.min() == 0 or numbers.max() > 31 or not np.ptp(numbers):
        return True
    as_years, as_days = (
        min((steps < 0).sum(), (steps > 0).sum())
        for steps in np.diff([12 * numbers + months, 31 * months + numbers])
    )
    return bool(as_days and 2 * as_years <= as_days)


def _settle_centuries(parts: dict[int, Parts]) -> list[str]:
    short = {index: found for index, found in parts.items() if len(found["y"]) <= 2}
    if not short:
        return []
    digits = np.array([int(found["y"]) for found in short.values()])
    full = [int(found["y"]) for found in parts.values() if len(found["y"]) > 2]
    latest = int(np.median(full)) + 50 if full else datetime.date.today().year + _YEARS_AHEAD
    years = latest - (latest - digits) % 100
    steps = (np.diff(digits) + 50) % 100 - 50
    if not full and ((steps >= 0).all() or (steps <= 0).all()):  # in order, so each follows from the last
        years = digits[0] + np.append(0, np.cumsum(steps))
        years += (latest - years.max()) // 100 * 100
    elif not full and (gaps := np.diff(np.unique(years))).size and gaps.max() > 100 - np.ptp(years):
        index = list(short)[int(np.argmin(years))]
        raise CellError(index, f"could be in {years.min()} or {years.min() + 100}; write the years in full")
    for found, year in zip(short.values(), years, strict=True):
        found["y"] = year
    return [f"two-digit years were read as {years.min()} to {years.max()}"]


def _ordinal(index: int, found: Parts) -> int:
    try:
        return datetime.date(int(found["y"]), int(found["m"]), int(found.get("d", 1))).toordinal()
    except ValueError:
        raise CellError(index, "is not a valid date; correct it, or check --date-order") from None
