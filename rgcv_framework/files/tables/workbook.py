"""An Excel workbook as a grid of cells."""

import datetime
import io
import warnings
import zipfile
from typing import Any

import openpyxl

from ...contracts.errors import InputError
from ..limits import MAX_CELLS, MAX_WORKBOOK_BYTES
from . import cells
from .delimiters import is_comment
from .grid import Grid

SIGNATURE = b"PK\x03\x04"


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
        book = opened(data, read_only=True, data_only=True)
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
    rows = read[title]
    comments = {
        i for i, row in enumerate(rows) if row and row[0][:1] == "#" and is_comment("\t".join(row), "\t")
    }
    return Grid(rows=rows, lines=list(range(1, len(rows) + 1)), comments=comments, sheet=title, source=data)


def opened(data: bytes, **options: bool) -> Any:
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
