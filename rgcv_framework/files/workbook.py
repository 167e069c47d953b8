"""Excel workbooks as a grid of cells, and back."""

import datetime
import io
import math
import warnings
import zipfile
from typing import Any

import openpyxl
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from ..contracts.errors import InputError
from . import cells
from .grid import Additions, Grid
from .limits import MAX_CELLS, MAX_WORKBOOK_BYTES

SIGNATURE = b"PK\x03\x04"
_MAX_ROWS, _MAX_COLUMNS = 1_048_576, 16_384
#: Excel keeps 15 digits, so a longer number is an identifier.
_MAX_DIGITS = 15


def read_workbook(data: bytes, sheet: str | None) -> Grid:
    """The named sheet, or else the visible one with the most numbers."""
    try:
        if (
            sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
            > MAX_WORKBOOK_BYTES
        ):
            raise InputError(
                f"unzipped, it is over the limit of {MAX_WORKBOOK_BYTES / 1e6:.0f} MB; save it as CSV"
            )
        book = _open(data, read_only=True, data_only=True)
        if sheet is None:
            candidates = [page for page in book.worksheets if page.sheet_state == "visible"]
        else:
            candidates = [
                page for page in book.worksheets if cells.name_key(page.title) == cells.name_key(sheet)
            ]
        if not candidates:
            raise InputError(
                f"it has no sheet {sheet!r}; its sheets are {', '.join(map(repr, book.sheetnames))}"
            )
        read = {page.title: _rows(page) for page in candidates}
    except InputError:
        raise
    except Exception as error:  # zip, XML and openpyxl each have their own
        raise InputError(f"it is not a readable .xlsx workbook ({error})") from error
    title = max(
        read, key=lambda title: sum(cells.is_value(cell) for row in read[title][:1000] for cell in row)
    )
    return Grid(rows=read[title], lines=list(range(1, len(read[title]) + 1)), sheet=title, source=data)


def write_workbook(grid: Grid, additions: Additions, mark: str) -> bytes:
    """The workbook, or a new one for a text file, with new cells to the right of the grid."""
    width = max(map(len, grid.rows))
    if len(grid.rows) > _MAX_ROWS or width + max(map(len, additions.values())) > _MAX_COLUMNS:
        raise InputError("the table is too large for a workbook; end the output's name in .csv")
    if grid.sheet:
        book = _without_formulas(grid.source)
        page = book[grid.sheet]
        for merged in [area for area in page.merged_cells.ranges if area.max_col > width]:
            page.unmerge_cells(merged.coord)
    else:
        book = openpyxl.Workbook()
        page = book.active
        for index, row in enumerate(grid.rows):
            for column, cell in enumerate(row):
                _put(page, index, column, _typed(cell, mark))
    for index, added in additions.items():
        for offset in range(len(added)):
            _put(page, index, width + offset, added[offset])
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def _open(data: bytes, **options: bool) -> Any:
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return openpyxl.load_workbook(io.BytesIO(data), **options)


def _rows(page: Any) -> list[list[str]]:
    page.reset_dimensions()  # some programs state them wrongly
    rows, count = [], 0
    for values in page.iter_rows(values_only=True):
        count += len(values) + 1
        if count > MAX_CELLS:
            raise InputError(f"it has more cells than the limit of {MAX_CELLS:,}")
        row = [_text(value) for value in values]
        while row and not row[-1]:
            row.pop()
        rows.append(row)
    width = max(map(len, rows), default=0)
    return [row + [""] * (width - len(row)) if row else row for row in rows]


def _text(value: Any) -> str:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    if isinstance(value, float):
        return cells.Stored(value)
    return "" if value is None else str(value)


def _without_formulas(data: bytes) -> Any:
    """The workbook with each formula's last result, which saving the formula itself would discard."""
    book = _open(data, data_only=True)
    for page in _open(data, read_only=True).worksheets:
        page.reset_dimensions()
        for row in page.iter_rows():
            for cell in row:
                if cell.data_type == "f" and book[page.title][cell.coordinate].data_type == "n":
                    kept = book[page.title][cell.coordinate].value
                    formula = getattr(cell.value, "text", str(cell.value))
                    _put(book[page.title], cell.row - 1, cell.column - 1, formula if kept is None else kept)
    return book


def _typed(cell: str, mark: str) -> str | float:
    """A number if that loses nothing of what was written, as it would for 007 or 12%."""
    number, digits = cells.number(cell), cell.strip().lstrip("-")
    if not number or number.unit or mark not in number.readings or not math.isfinite(number.readings[mark]):
        return cell
    is_code = digits[0] == "+" or (
        digits.isdigit() and (len(digits) > _MAX_DIGITS or digits != str(int(digits)))
    )
    return cell if is_code else number.readings[mark]


def _put(page: Any, row: int, column: int, value: str | float) -> None:
    if isinstance(value, str):
        if value:
            page.cell(row + 1, column + 1, ILLEGAL_CHARACTERS_RE.sub("", value)).data_type = "s"
    elif not math.isnan(value):
        page.cell(row + 1, column + 1, value)
