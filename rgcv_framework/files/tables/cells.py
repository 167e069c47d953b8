"""What the text of a cell can mean: nothing, a number, or a date."""

import re
import unicodedata
from typing import NamedTuple

_MISSING = {"", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", ".", "?", "na", "n/a", "n.a.", "<na>"}
_MISSING |= {"nan", "+nan", "-nan", "nat", "null", "none"}
_MISSING |= {"#n/a", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
_SPELLINGS = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}", "--'")
_NUMBER = re.compile(
    r"(?P<open>\()?(?:(?P<sign>[-+]) *)?(?P<before>[$€£¥] ?)?(?P<inner>-)?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*[\d.,])?)(?P<exponent>[eE][-+]?\d+|[dD][-+]\d\d+)?"
    r"(?P<trailing>-)? ?(?P<after>[%$€£¥])?(?(open)\))"
)
#: For each decimal mark, the digits that are valid with it. Groups of two are the Indian style.
_DIGITS = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}([{group}' ])(\d{{2,3}}\2)*\d{{3}})([{mark}]\d*)?")
    for mark, group in (".,", ",.")
}
_MONTH = (
    r"(?P<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<y>\d{4}|\d\d)"
_HALF = r"(?: ?(?P<half>[ap])\.?m\b\.?)?"
_ZONE = (
    r"(?: ?(?P<zone>[a-z]{1,5}|[a-z]+/[a-z_/]+)?(?: ?(?P<offset>[-+]\d\d?(?::?\d\d)?))?(?: [(\[].*[)\]])?)"
)
_SECONDS = r"(?P<S>\d\d(?:[.,]\d+)?)"
_TIME = rf"(?:(?:,? +|[T_]| at )(?P<H>\d\d?):?(?P<M>\d\d)(?::?{_SECONDS})?{_HALF}{_ZONE})?"

#: `a` and `b` are a day and a month in either order, and `n` is a day or a year.
DATES = [
    re.compile(pattern + _TIME, re.IGNORECASE)
    for pattern in (
        r"(?P<y>\d{4})(?P<mark>[-/.])(?P<m>\d\d?)(?P=mark)(?P<d>\d\d?)",
        r"(?P<a>\d\d?)(?P<mark>[-/.])(?P<b>\d\d?)(?P=mark)(?P<y>\d{4}|\d\d)",
        r"(?P<y>\d{4})(?:[-/](?P<m>\d\d?)|-?Q(?P<quarter>[1-4]))",
        rf"(?:[a-z]{{3,9}},? )?{_DAY}[-./ ]*{_MONTH}[-./, ]*{_YEAR}",
        rf"(?:[a-z]{{3,9}},? )?{_MONTH}[-. ]+{_DAY}(?:, ?|[- ]){_YEAR}",
        rf"{_MONTH}[-./ ]+'?(?:(?P<y>\d{{4}})|(?P<n>\d\d))",
        rf"(?P<y>\d{{4}})[-/ ]{_MONTH}(?:[-/ ](?P<d>\d\d?))?",
        r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)(?=T| \d\d:)",
    )
]
#: This is a number too, so only a whole column of them is taken for dates.
COMPACT_DATE = re.compile(rf"(?P<y>(?:19|20)\d\d)(?P<m>0[1-9]|1[0-2])(?P<d>0[1-9]|[12]\d|3[01]){_TIME}")
CLOCK = re.compile(rf"(?P<H>\d+(?=:\d\d:)|\d\d?):(?P<M>\d\d)(?::{_SECONDS})?{_HALF}{_ZONE}", re.IGNORECASE)


class Number(NamedTuple):
    """A cell as Python writes numbers, under each decimal mark that suits it; and its currency or percent sign."""

    spellings: dict[str, str]
    unit: str

    @property
    def readings(self) -> dict[str, float]:
        return {mark: float(text) for mark, text in self.spellings.items()}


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
    text = tidy(cell)
    return text.lower() in _MISSING or not text.strip("*")


def number(cell: str) -> Number | None:
    if isinstance(cell, Stored):
        return Number(dict.fromkeys(".,", str(cell)), "")
    # Tidied, 10² would be 102, and a footnote's mark one more digit.
    is_raised = not cell.isascii() and any(letter.isdigit() and not letter.isdecimal() for letter in cell)
    if is_raised or not (match := _NUMBER.fullmatch(tidy(cell))):
        return None
    sign = "-" if match["open"] or match["inner"] or match["trailing"] else match["sign"] or ""
    exponent = f"e{match['exponent'][1:]}" if match["exponent"] else ""
    spellings = {}
    for mark, pattern in _DIGITS.items():
        if pattern.fullmatch(match["digits"]):
            whole, _, fraction = match["digits"].partition(mark)
            whole = re.sub(r"\D", "", whole)
            spellings[mark] = f"{sign}{whole}.{fraction}{exponent}"
    return Number(spellings, (match["before"] or match["after"] or "").strip()) if spellings else None


def date_parts(text: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.fullmatch(text) for pattern in DATES)), None)


def is_date(cell: str) -> bool:
    text = tidy(cell)
    return bool(date_parts(text) or CLOCK.fullmatch(text))


def is_value(cell: str) -> bool:
    return number(cell) is not None or is_date(cell)


def is_text(cell: str) -> bool:
    return not is_missing(cell) and not is_value(cell)


def level_key(level: str) -> str:
    """A category as it is compared: in any spacing and typographic form."""
    return " ".join(tidy(level).replace("\0", "").split())


def name_key(name: str) -> str:
    """A column's name as it is compared: in any case too."""
    return level_key(name).casefold()
