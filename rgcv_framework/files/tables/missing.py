"""Codes that stand for missing values: those that a file's notes declare, and those that can be nothing else."""

import re
from collections.abc import Iterable

import numpy as np

from ...contracts.arrays import Array
from . import cells

_NUMBER = r"(?<![\w.])[-+]?\d+(?:[.,]\d+)?(?:e[-+]?\d+)?(?![\w%]|\.\d)"
_WORDS = (
    r"(?:missing|no[-_ ]?data|fill[-_ ]?value|null[-_ ]value|bad[-_ ](?:flag|value)"
    r"|invalid|not available|fehlwert)"
)
_KEYWORD = re.compile(_WORDS, re.IGNORECASE)
#: A number, anything in quotes, or the line's last word.
_CODE = rf"[\"']?({_NUMBER}|(?<=[\"'])[^\"']+(?=[\"'])|(?<!\w)\w+(?=\W*$))"
_CODE_NAME = rf"(?:{_WORDS}[-_ ]?(?:data[-_ ])?(?:value|code|flag|indicator)|no_?data|fill[-_ ]?value)"
_MARKED = r"\b(?:coded|denoted|marked|indicated|flagged|given|shown|set) (?:as|by|with|to) (?:an? )?"
#: Ways of naming a code that are not ways of giving a count, as "missing values: 4" is.
_DECLARATIONS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_CODE_NAME}\b(?: is\b|[\s:=,;])+{_CODE}",
        rf"{_WORDS}.{{0,40}}?{_MARKED}{_CODE}",
        rf"({_NUMBER}|\b\w)[\"']?\s*(?:=|(?:means|denotes|indicates|marks)\b)\s*(?:an? )?{_WORDS}",
    )
]
_REPEATED = re.compile(r"-(1|9+|(\d)\2\2+)(\.0*)?|-9+\.9+0*|-999+\.\d+|(9\.?){3,}0*")
_NINES = re.compile(r"-99+(\.9*)?0*|9999+(\.9*)?0*")
#: An undeclared code lies this many times the range of the other values beyond them.
_FAR = 3


def declared(notes: Iterable[str]) -> list[str]:
    """The codes that these lines declare."""
    codes = []
    for note in filter(_KEYWORD.search, (cells.tidy(note[:1000]) for note in notes)):
        codes += [code for pattern in _DECLARATIONS for code in pattern.findall(note)]
        codes += filter(_looks_like_code, re.findall(_NUMBER, note, re.IGNORECASE))
    return list(dict.fromkeys(codes))


def _looks_like_code(text: str) -> bool:
    """Unlike a year or a count, which may stand in the same sentence."""
    value = float(text.replace(",", "."))
    is_limit = abs(value) >= 1e20 or abs(value) in (32767, 32768, 65535)
    return is_limit or bool(_REPEATED.fullmatch(text.replace(",", ".")))


def as_numbers(codes: Iterable[str]) -> list[float]:
    found = [number.readings for number in map(cells.number, codes) if number]
    return [value for readings in found for value in readings.values()]


def undeclared(values: Array) -> list[float]:
    """The extremes that are written in nines, as -999 is, and lie far from everything else."""
    distinct = np.unique(values[~np.isnan(values)])
    ends = np.append(distinct[:2], distinct[-2:]).tolist()
    nines = sorted({value for value in ends if _NINES.fullmatch(repr(value))})
    if not nines or len(rest := np.setdiff1d(distinct, nines)) < 3:
        return []
    return [value for value in nines if max(rest[0] - value, value - rest[-1]) > _FAR * np.ptp(rest)]
