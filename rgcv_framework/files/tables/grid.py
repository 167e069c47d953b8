"""Delimited text as a grid of cells."""

import codecs
import csv
import io
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from charset_normalizer import from_bytes

from ...contracts.errors import InputError
from ..limits import MAX_CELLS
from . import cells, spaced
from .delimiters import is_comment, sniff

#: A table has too few words to tell the legacy code pages apart, so the others need `--encoding`.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]

#: For each row that gets them, the new cells: names or numbers.
Additions = dict[int, list[str] | list[float]]


@dataclass(frozen=True, kw_only=True)
class Grid:
    """Every cell of a file as text, and how the file was written.

    Attributes:
        lines: The line of the file on which each row starts.
        texts: Each row as it was written; empty for a workbook.
        comments: The rows that are comments.
        padded: Whether spaces before a cell were dropped, as they must be where a quote follows them.
        sheet: The sheet's name, if the file is a workbook.
        source: The workbook's bytes, so that its formatting can be kept.
    """

    rows: list[list[str]]
    lines: list[int]
    comments: set[int]
    texts: list[str] = field(default_factory=list)
    padded: bool = False
    delimiter: str = ","
    newline: str = "\r\n"
    encoding: str = "utf_8_sig"
    sheet: str | None = None
    source: bytes = field(default=b"", repr=False)

    def place(self, row: int) -> str:
        return f"{'row' if self.sheet else 'line'} {self.lines[row]}"

    def text(self, row: int) -> str:
        return self.texts[row] if self.texts else "\t".join(self.rows[row]).rstrip()


def read_text(data: bytes, encoding: str | None, delimiter: str | None) -> Grid:
    text, encoding = _decoded(data, encoding)
    if text[:1000].count("\0") > 100 or re.search("[\x01-\x08]", text[:1000]):
        raise InputError("it is not a table; save it as CSV or .xlsx")
    too_large = InputError(f"it has more cells than the limit of {MAX_CELLS:,}")
    if (breaks := max(text.count("\n"), text.count("\r"))) > MAX_CELLS:
        raise too_large
    source = io.StringIO(text, newline="").readlines()
    delimiter = delimiter or sniff(source)
    if (
        sum(len(line.split()) for line in source) if delimiter == " " else text.count(delimiter) + breaks
    ) > MAX_CELLS:
        raise too_large
    newline = re.search(r"\r\n?|\n|$", text)
    grid = Grid(
        rows=[],
        lines=[],
        comments=set(),
        padded=bool(re.search(rf'(?:^|{re.escape(delimiter)}) +"', text, re.MULTILINE))
        if ' "' in text
        else False,
        delimiter=delimiter,
        newline=(newline and newline[0]) or "\n",
        encoding=encoding,
    )
    _fill(grid, source)
    return grid


def _decoded(data: bytes, encoding: str | None) -> tuple[str, str]:
    """The text, and the encoding in which to write it back."""
    if encoding:
        try:
            text, encoding = data.decode(encoding).removeprefix("\ufeff"), codecs.lookup(encoding).name
        except (LookupError, UnicodeError) as error:
            raise InputError(f"it is not text in the encoding {encoding}; check --encoding") from error
    else:
        matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
        # Its own ranking takes a short name in UTF-8, such as GRÖSSE, for Windows-1252.
        if (match := min(matches, key=lambda match: match.encoding != "utf_8", default=None)) is None:
            raise InputError("it is not text; save it as CSV or .xlsx")
        text, encoding = str(match), match.encoding
    if encoding.replace("-", "_").startswith("utf_8"):
        encoding = "utf_8_sig" if data.startswith(codecs.BOM_UTF8) else "utf_8"
    return text, encoding


def _fill(grid: Grid, source: list[str]) -> None:
    """Comments never reach the CSV reader, so that a quote in one opens nothing."""
    position = 0

    def remaining() -> Iterator[str]:
        nonlocal position
        while position < len(source):
            position += 1
            yield source[position - 1]

    reader = csv.reader(remaining(), delimiter=grid.delimiter, skipinitialspace=grid.padded)
    split = spaced.splitter(source) if grid.delimiter == " " else None
    while (start := position) < len(source):
        line = source[start].rstrip("\r\n")
        if "#" in line and is_comment(line, grid.delimiter):
            grid.comments.add(len(grid.rows))
            row, position = [line] if split else line.split(grid.delimiter), start + 1
        elif split:
            row, position = split(line), start + 1
        else:
            try:
                row = next(reader)
            except csv.Error as error:
                raise InputError(
                    f"line {start + 1} cannot be read ({error}); look for an unclosed quote"
                ) from error
            if position > start + 1:
                line = "".join(source[start:position]).rstrip("\r\n")
                if _swallows_rows(row, grid.delimiter):
                    raise InputError(f"line {start + 1} has a quote that is not closed; close or remove it")
        grid.rows.append(row)
        grid.texts.append(line)
        grid.lines.append(start + 1)


def _swallows_rows(row: list[str], delimiter: str) -> bool:
    """Whether a cell with line breaks holds what look like further rows of the table."""
    inner = [line.split(delimiter) for cell in row for line in cell.splitlines()[1:]]
    return any(len(line) >= max(len(row), 2) and any(map(cells.is_value, line)) for line in inner)
