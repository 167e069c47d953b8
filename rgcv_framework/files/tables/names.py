"""The names that a line above the data gives to the columns, if it can be matched with them one to one."""

import re
from typing import NamedTuple

from . import cells, delimiters, spaced
from .grid import Grid

_MARKER = re.compile(r"\s*(?:#+|%+|//|!|;+)[ \t]*")
_LABEL = re.compile(r"(?:columns?|fields?|names?|format|variables?)\s*[:=]\s*", re.IGNORECASE)
_WITH_UNIT = re.compile(r"[^\s(\[]+(?:\s*(?:\([^)]*\)|\[[^\]]*\]))?")
_UNIT = re.compile(r"[(\[].*[)\]]|units?|[kmµμn]?[gmslVAW]|km/h|m/s|°?[CF]|%|min|Hz|\d+[sdnSDN]|[-=_]+|")
#: Unlike "m" or "V", these are never a column's name.
_PLAIN_UNIT = re.compile(r"[a-zµμW]{1,3}/[a-zL]{1,3}[23²³]?|(?:°|[Dd]eg ?)[CF]")
#: Words by which a sentence is known, and which nobody calls a column.
_VERBS = {"is", "are", "was", "were"}
_PROSE = _VERBS | {"the", "of", "and", "with", "for", "against", "versus", "vs", "vs."}
_PROSE_INSIDE = {"in", "at", "on"}


class Names(NamedTuple):
    """`marker` is what made the line a comment."""

    cells: list[str]
    marker: str = ""


def names_in(grid: Grid, index: int, width: int) -> Names | None:
    """None for a comment, or a line of a table with spaces, that has no `width` names in it."""
    row, text = grid.rows[index], grid.text(index)
    if index not in grid.comments and grid.delimiter != " ":
        return Names(row)
    marker = found[0] if (found := _MARKER.match(text)) else ""
    if not marker and len(row) == width:
        return None if _is_prose(row) and '"' not in text else Names(row)
    if grid.delimiter != " " and row[0].strip() == "#" and len(row) == width:
        return Names(row)  # the column of row numbers
    rest = text.removeprefix(marker).lstrip(grid.delimiter).strip(" ")
    rest = rest[label.end() :] if (label := _LABEL.match(rest)) else rest
    if (
        grid.delimiter != " "
        and len(own := _split(rest, "\t" if grid.sheet else grid.delimiter)) >= width > 1
    ):
        return Names(own, marker) if not any(own[width:]) and not _is_remark(own) else None
    splits = [*(_split(rest, mark) for mark in "\t,;|"), re.split(r"\s{2,}", rest)]
    for names in (*splits, spaced.split(rest), _WITH_UNIT.findall(rest)):
        if len(names) == width and not _is_prose(names) and not (marker and _is_remark(names)):
            return Names(names, marker)
    return None


def is_units(names: list[str]) -> bool:
    """Also for a row of formats, such as 5s 16N, or of rules."""
    names = [name.strip() for name in names]
    return all(map(_UNIT.fullmatch, names)) or any(map(_PLAIN_UNIT.fullmatch, names))


def loose_key(name: str) -> str:
    """A name as it is compared when all else fails: without the mark of a comment."""
    return cells.name_key(name).lstrip("#%!/; ")


def _split(text: str, delimiter: str) -> list[str]:
    return [name.strip() for name in delimiters.split(text[:100_000], delimiter)]


def _is_prose(words: list[str]) -> bool:
    return bool(_PROSE.intersection(words) or _PROSE_INSIDE.intersection(words[1:-1]))


def _is_remark(words: list[str]) -> bool:
    """As a sentence is, or "gain: 5", or a row of data that was made a comment."""
    named = any(word.endswith((":", "=")) or ": " in word for word in words)
    is_sentence = any(_VERBS.intersection(word.split()) for word in words) or (
        words[-1].endswith(".") and len(words[-1].split()) > 3
    )
    return named or is_sentence or 2 * sum(map(cells.is_value, words)) >= len(words)
