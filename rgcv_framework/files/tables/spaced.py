"""Tables whose cells are set apart by spaces, which cannot mark an empty cell."""

import re
from collections.abc import Callable

from . import cells

_CELL = re.compile(r'"((?:[^"]|"")*)"(?=[ \t]|$)|(#[ \t].*|[^ \t]+)')
_MOST_CELLS_PER_VALUE = 4
_LOOSE_SIGN = re.compile(r"(?<!\S)[-+] \.?\d")
_SIGNED_CELL = re.compile(_CELL.pattern.replace("|[^ ", r"|[-+] \.?\d[^ \t]*|[^ "))


def split(line: str, pattern: re.Pattern[str] = _CELL) -> list[str]:
    """A comment at the end of the line is one cell."""
    if pattern is _CELL and line.isascii() and '"' not in line and "#" not in line:
        return line.split()
    return [bare or quoted.replace('""', '"') for quoted, bare in pattern.findall(line)]


def splitter(lines: list[str]) -> Callable[[str], list[str]]:
    """In "1 - 2", the dash is a sign if that makes the rows more alike in length, and else a missing value."""
    lines = [line.rstrip("\r\n") for line in lines[len(lines) // 4 :][:2000]]
    if not any(map(_LOOSE_SIGN.search, lines)):
        return split

    def agreement(pattern: re.Pattern[str]) -> int:
        lengths = [len(split(line, pattern)) for line in lines]
        return max(map(lengths.count, set(lengths)))

    chosen = max((_SIGNED_CELL, _CELL), key=agreement)
    return lambda line: split(line, chosen)


def without_comment(row: list[str]) -> list[str]:
    return row[:-1] if len(row) > 1 and row[-1][:2] in ("# ", "#\t") else row


def is_terse(row: list[str]) -> bool:
    """Unlike a sentence with a number in it."""
    return len(row) <= _MOST_CELLS_PER_VALUE * sum(map(cells.is_value, row))


def with_gaps(lines: list[str], rows: list[list[str]], width: int) -> list[list[str]] | None:
    """The rows of these lines with `width` cells each, if the spacing shows which cell is which."""
    singly = [line.split(" ") for line in lines]
    if all(len(row) == width for row in singly):
        return singly
    lines = [line.expandtabs() for line in lines]
    used = 0
    for line in lines:
        used |= int("0" + re.sub(r"\S", "1", line[::-1]).replace(" ", "0"), 2)
    spans = [match.span() for match in re.finditer("1+", f"{used:b}"[::-1])]
    if len(spans) != width:
        return None
    sliced = [[line[start:stop].strip() for start, stop in spans] for line in lines]
    # Columns that only seem aligned would run a number together with its neighbour.
    is_intact = (
        list(filter(cells.is_value, old)) == list(filter(cells.is_value, new))
        for old, new in zip(rows, sliced, strict=True)
        if old != new
    )
    return sliced if all(is_intact) else None
