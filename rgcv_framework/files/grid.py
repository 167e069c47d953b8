"""Delimited text as a grid of cells, and back."""

import csv
import io
import itertools
import math
import re
from collections import Counter
from dataclasses import dataclass, field

from charset_normalizer import from_bytes

from ..contracts.errors import InputError
from . import cells
from .limits import MAX_CELLS

#: A table has too few words to tell the legacy code pages apart, so the others need `--encoding`.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]
_DELIMITERS = "\t;|,"
_LINES_TO_SNIFF = 200
_FORMULA = re.compile(r"\s*[-=+@]\s*\S|[\t\r]")
_HARMLESS = re.compile(r"\s*(?:-[\d.]+|[-+]inf|-+)\s*", re.IGNORECASE)

#: For each row that gets them, the new cells: names or numbers.
Additions = dict[int, list[str] | list[float]]


@dataclass(frozen=True, kw_only=True)
class Grid:
    """Every cell of a file as text, and how the file was written.

    Attributes:
        lines: The line of the file on which each row starts.
        sheet: The sheet's name, if the file is a workbook.
        source: The workbook's bytes, so that its formatting can be kept.
    """

    rows: list[list[str]]
    lines: list[int]
    delimiter: str = ","
    newline: str = "\r\n"
    encoding: str = "utf_8_sig"
    sheet: str | None = None
    source: bytes = field(default=b"", repr=False)

    def place(self, row: int) -> str:
        return f"{'row' if self.sheet else 'line'} {self.lines[row]}"


def read_text(data: bytes, encoding: str | None, delimiter: str | None) -> Grid:
    matches = from_bytes(data, cp_isolation=[encoding] if encoding else _ENCODINGS, threshold=math.inf)
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if match is None:
        raise InputError(f"it is not text in the encoding {encoding}; check --encoding")
    text = str(match)
    if text[:1000].count("\0") > 100 or re.search("[\x01-\x08]", text[:1000]):
        raise InputError("it is not a table; save it as CSV or .xlsx")
    delimiter = delimiter or _sniff(text[:1_000_000])
    if text.count(delimiter) + max(text.count("\n"), text.count("\r")) > MAX_CELLS:
        raise InputError(f"it has more cells than the limit of {MAX_CELLS:,}")
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows, lines = [], [1]
    try:
        for row in reader:
            rows.append(row)
            lines.append(reader.line_num + 1)
    except csv.Error as error:
        raise InputError(f"line {lines[-1]} cannot be read ({error}); look for an unclosed quote") from error
    for index in range(len(rows)):
        if lines[index + 1] > lines[index] + 1 and _swallows_rows(rows[index], delimiter):
            raise InputError(f"line {lines[index]} has a quote that is not closed; close or remove it")
    newline = re.search(r"\r\n?|\n|$", text)
    return Grid(
        rows=rows,
        lines=lines[:-1],
        delimiter=delimiter,
        newline=(newline and newline[0]) or "\n",
        encoding="utf_8_sig" if match.bom and match.encoding == "utf_8" else match.encoding,
    )


def _swallows_rows(row: list[str], delimiter: str) -> bool:
    """Whether a cell with line breaks holds what look like further rows of the table."""
    inner = [line.split(delimiter) for cell in row for line in cell.splitlines()[1:]]
    return any(len(line) >= max(len(row), 2) and any(map(cells.is_value, line)) for line in inner)


def _sniff(text: str) -> str:
    """The delimiter that yields the most numbers. Ties go against the comma, which may be a decimal one."""
    if stated := re.match(r'"?sep=(.)"?[\r\n]', text):
        return stated[1]
    lines = text.splitlines()[:_LINES_TO_SNIFF]

    def values_found(delimiter: str) -> int:
        try:
            rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            return 0
        rows = [row for row in rows if any(map(cells.is_value, row))]
        widths = Counter(len(row) > 1 for row in rows)
        return sum(map(cells.is_value, itertools.chain(*rows))) if widths[True] > widths[False] else 0

    best = max(_DELIMITERS, key=values_found)
    if values_found(best):
        return best
    return " " if values_found(" ") and not any(map(cells.is_value, lines)) else ","


def write_text(grid: Grid, additions: Additions, delimiter: str, mark: str) -> bytes:
    """The grid with new cells to its right."""
    width = max(map(len, grid.rows))
    buffer = io.StringIO()
    # The writer quotes only the line breaks that are in its own terminator.
    writer = csv.writer(_Retermed(buffer, grid.newline), delimiter=delimiter, lineterminator="\r\n")
    blank = [""] * len(next(iter(additions.values())))
    for index, row in enumerate(grid.rows):
        written = [_defused(cell) if cell[:1] in "=+-@\t\r\n " else cell for cell in row]
        if index in additions or len(row) == width:
            added = [_spelled(value, mark) for value in additions.get(index, blank)]
            written += [""] * (width - len(row)) + added
        writer.writerow(written)
    return buffer.getvalue().encode(grid.encoding, errors="replace")


@dataclass
class _Retermed:
    buffer: io.StringIO
    newline: str

    def write(self, line: str) -> None:
        self.buffer.write(line[:-2] + self.newline)


def _spelled(value: str | float, mark: str) -> str:
    if isinstance(value, str):
        return _defused(value)
    return "" if math.isnan(value) else repr(value).replace(".", mark)


def _defused(cell: str) -> str:
    """Text that a spreadsheet would run as a formula, behind the apostrophe that keeps it text."""
    if not _FORMULA.match(cell) or _HARMLESS.fullmatch(cell) or cells.number(cell):
        return cell
    return "'" + cell
