"""What the text of a cell can mean: nothing, a number, or a date."""

import re
import unicodedata
from typing import NamedTuple

_MISSING = {"", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "?", "na", "n/a", "n.a.", "nan", "nat", "null"}
_MISSING |= {"<na>", "none", "#n/a", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
_SPELLINGS = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}", "--'")
_NUMBER = re.compile(
    r"(?P<open>\()?(?P<sign>[-+])?(?P<before>[$€£¥] ?)?(?P<inner>-)?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*[\d.,])?)(?P<exponent>[eE][-+]?\d+)?"
    r"(?P<trailing>-)? ?(?P<after>[%$€£¥])?(?(open)\))"
)
#: For each decimal mark, the digits that are valid with it. Groups of two are the Indian style.
_DIGITS = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}([{group}' ])(\d{{2,3}}\2)*\d{{3}})([{mark}]\d*)?")
    for mark, group in (".,", ",.")
}
_MONTH = r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIME = r"(?:,?[T ]\d\d?:?\d\d.*)?"

YEAR_FIRST = re.compile(rf"\d{{4}}(?:[-/]\d\d?|([-/.])\d\d?\1\d\d?){_TIME}|\d{{4}}-?Q[1-4]")
YEAR_LAST = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(\d{{4}}|\d\d)({_TIME})")
NAMED_MONTH = re.compile(
    r"(?:[a-z]{3,9},? )?"  # a weekday
    rf"(?:\d\d?[-. ]+{_MONTH}[-., ]+\d\d(?:\d\d)?|{_MONTH}[-. ]+(?:\d\d?\w*,? )?\d{{4}}){_TIME}",
    re.IGNORECASE,
)
CLOCK = re.compile(r"(\d+):(\d\d):(\d\d(?:[.,]\d+)?)|(\d\d?):(\d\d)")


class Number(NamedTuple):
    """A cell's value under each decimal mark that suits it, and its currency or percent sign."""

    readings: dict[str, float]
    unit: str


class Stored(str):
    """A number that a workbook holds as such, so that its point is never in doubt."""


class CellError(Exception):
    """A fault in the cell at `index` of a column. The table adds where that is."""

    def __init__(self, index: int, problem: str) -> None:
        super().__init__(problem)
        self.index = index


def tidy(cell: str) -> str:
    """The cell without padding, no-break spaces, full-width digits and typographic signs."""
    if cell.isascii():
        return cell.strip()
    return unicodedata.normalize("NFKC", cell.replace("\ufeff", "")).translate(_SPELLINGS).strip()


def is_missing(cell: str) -> bool:
    return tidy(cell).lower() in _MISSING


def number(cell: str) -> Number | None:
    if isinstance(cell, Stored):
        return Number(dict.fromkeys(".,", float(cell)), "")
    if not (match := _NUMBER.fullmatch(tidy(cell))):
        return None
    sign = "-" if match["open"] or match["inner"] or match["trailing"] else match["sign"] or ""
    readings = {}
    for mark, pattern in _DIGITS.items():
        if pattern.fullmatch(match["digits"]):
            whole, _, fraction = match["digits"].partition(mark)
            whole = re.sub(r"\D", "", whole)
            readings[mark] = float(f"{sign}{whole}.{fraction}{match['exponent'] or ''}")
    return Number(readings, (match["before"] or match["after"] or "").strip()) if readings else None


def is_date(cell: str) -> bool:
    text = tidy(cell)
    return any(pattern.fullmatch(text) for pattern in (YEAR_FIRST, YEAR_LAST, NAMED_MONTH, CLOCK))


def is_value(cell: str) -> bool:
    return number(cell) is not None or is_date(cell)


def is_text(cell: str) -> bool:
    return not is_missing(cell) and not is_value(cell)


def name_key(name: str) -> str:
    """A column's name as it is compared: in any case and spacing."""
    return " ".join(tidy(name).casefold().split())
