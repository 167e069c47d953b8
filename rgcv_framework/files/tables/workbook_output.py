"""A table written as a workbook, with the user's sheets and cells as they were."""

import hashlib
import io
import math
import re
import zipfile
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import openpyxl
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.packaging.custom import StringProperty

from ...contracts.errors import InputError
from . import cells
from .delimiters import sample
from .grid import Additions, Grid
from .workbook import opened

_MAX_ROWS, _MAX_COLUMNS = 1_048_576, 16_384
#: Excel keeps 15 digits, so a longer number is an identifier.
_MAX_DIGITS = 15
#: The document property that holds a digest of the sheets, and the part of the file in which it is.
_PROPERTY, _PROPERTIES, _UNSEALED = "rgcv", "docProps/custom.xml", "digest of the contents"
#: What openpyxl may not write back, by where a workbook keeps it.
_PARTS = {
    "xl/charts/chart": "charts",
    "xl/media/": "pictures",
    "xl/pivotTables/pivot": "pivot tables",
    "xl/slicers/": "slicers",
    "xl/threadedComments/": "threaded comments",
    "xl/embeddings/": "embedded objects",
    "xl/ctrlProps/": "controls",
    "xl/connections": "data connections",
    "xl/vbaProject": "macros",
}
_MARKUP = {
    rb"<(\w+:)?f[ >/]": "formulas, whose last values stay",
    rb"<\w+:sparkline>": "sparklines",
    rb"<xdr:sp[ >]": "shapes",
}


def write_workbook(
    grid: Grid, additions: Additions, header: int | None, marks: dict[int, str], prose: Collection[int]
) -> bytes:
    """The workbook, or a new one for a text file, with new cells to the right of the grid.

    `marks` has the decimal mark of each column of numbers. The rows in `prose` are titles, notes and comments.
    """
    whole = set(prose if grid.delimiter == " " else grid.comments.intersection(prose) if grid.texts else ())
    rows = [[grid.texts[index]] if index in whole else row for index, row in enumerate(grid.rows)]
    width = max(map(len, rows))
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
        codes = {
            column
            for column in marks
            if not _has_fractions([row[column] for row in sample(rows) if column < len(row)])
        }
        for index, row in enumerate(rows):
            for column, cell in enumerate(row):
                is_text = index == header or column not in marks or (column in codes and "e" in cell.lower())
                _put(page, index, column, cell if is_text else _typed(cell, marks[column]))
    for index, added in additions.items():
        for offset in range(len(added)):
            _put(page, index, width + offset, added[offset])
    if _PROPERTY in book.custom_doc_props.names:
        del book.custom_doc_props[_PROPERTY]
    book.custom_doc_props.append(StringProperty(name=_PROPERTY, value=_UNSEALED))
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def sealed(data: bytes) -> bytes:
    """What `write_workbook` wrote, with a digest of its other parts among its properties."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(buffer, "w") as target:
        digest = _digest(source)
        for member in source.infolist():
            content = source.read(member)
            target.writestr(
                member,
                content.replace(_UNSEALED.encode(), digest) if member.filename == _PROPERTIES else content,
            )
    return buffer.getvalue()


def is_sealed(data: bytes) -> bool:
    """Whether no program has saved this since it was sealed."""
    with (
        suppress(zipfile.BadZipFile, KeyError),
        zipfile.ZipFile(io.BytesIO(data)) as archive,
        archive.open(_PROPERTIES) as part,
    ):
        return _digest(archive) in part.read(2**20)
    return False


def losses(source: bytes, result: bytes) -> list[str]:
    """The kinds of thing that a workbook had more of than the one written from it."""
    return list(_inventory(source) - _inventory(result))


def _inventory(data: bytes) -> Counter[str]:
    found: Counter[str] = Counter()
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for member in archive.namelist():
            found.update(kind for start, kind in _PARTS.items() if member.startswith(start))
            if member.startswith(("xl/worksheets/", "xl/drawings/")):
                content = archive.read(member)
                found.update(kind for pattern, kind in _MARKUP.items() if re.search(pattern, content))
    return found


def _digest(archive: zipfile.ZipFile) -> bytes:
    sums = [(member.filename, member.CRC) for member in archive.infolist() if member.filename != _PROPERTIES]
    return hashlib.sha256(ascii(sums).encode()).hexdigest().encode()


def _has_fractions(column: list[str]) -> bool:
    """Among whole numbers, 1E5 is more likely the name of a well or a clone than a number."""
    return any(re.search(r"\d[.,]\d|\d[eE][-+]\d", cell) for cell in column)


def _without_formulas(data: bytes) -> Any:
    """The workbook with each formula's last result, which saving the formula itself would discard."""
    book = opened(data, data_only=True, rich_text=True)
    for page in opened(data, read_only=True).worksheets:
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
