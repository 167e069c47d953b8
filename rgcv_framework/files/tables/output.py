"""The user's table again, with new columns on its right."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...contracts.arrays import Array
from ...contracts.errors import InputError
from . import cells, text_output, workbook, workbook_output
from .grid import Additions, Grid
from .table import TableFile

_SUFFIXES = (".xlsx", ".csv", ".tsv", ".tab", ".txt", ".dat")


def is_table_name(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def output_name(source: Path, given: Path | None, ending: str) -> Path:
    """The name that was given, or else the source's with an ending."""
    path = (
        given or source.parent / f"{source.stem}_{ending}{source.suffix if is_table_name(source) else '.csv'}"
    )
    if not is_table_name(path):
        raise InputError(f"cannot write {path}: a table's name must end in {', '.join(_SUFFIXES)}")
    return path


def encode(table: TableFile, added: dict[str, Array], suffix: str, *, seal: bool = False) -> bytes:
    """The whole file, in the format that the suffix names. With a `seal`, `is_result` will know it."""
    grid, suffix, header, prose = table.grid, suffix.lower(), table.outline.header, set(table.outline.prose)
    additions: Additions = dict(
        zip(table.outline.body, np.column_stack([*added.values()]).tolist(), strict=True)
    )
    if header is not None:
        additions[header] = _fresh_names(list(added), table.names)
        grid = _with_header_in_cells(table, header, marked=suffix != ".xlsx")
    if suffix == ".xlsx":
        content = workbook_output.write_workbook(grid, additions, header, table.decimal_marks(), prose)
        return workbook_output.sealed(content) if seal else content
    mark, delimiter = "." if grid.sheet else table.decimal_mark or ".", grid.delimiter
    if suffix == ".csv" != table.suffix and delimiter.isspace():
        delimiter = "," if mark == "." else ";"
    elif suffix in (".tsv", ".tab") or delimiter == " ":  # spaces cannot mark an empty cell
        delimiter = "\t"
    return text_output.write_text(grid, additions, prose, delimiter, mark, seal)


def is_result(data: bytes) -> bool:
    """Whether this is a table just as `encode` sealed it."""
    is_workbook = data.startswith(workbook.SIGNATURE)
    return workbook_output.is_sealed(data) if is_workbook else text_output.is_sealed(data)


def losses(table: TableFile, result: bytes) -> list[str]:
    """What the user should know is not in the result of `encode`."""
    if not table.grid.sheet:
        return []
    if not result.startswith(workbook.SIGNATURE):
        return ["Not carried over: all of the workbook but the values on this sheet."]
    lost = workbook_output.losses(table.grid.source, result)
    return [f"Not carried over: {'; '.join(lost)}."] if lost else []


def _with_header_in_cells(table: TableFile, header: int, marked: bool) -> Grid:
    """The grid with one cell for each name, however they were written."""
    grid, (names, marker) = table.grid, table.outline.names
    row = [marker + names[0], *names[1:]] if marked else names
    if grid.sheet or row == grid.rows[header]:
        return grid
    rows, texts = grid.rows.copy(), grid.texts.copy()
    rows[header], texts[header] = row, text_output.joined(row, grid.delimiter)
    return replace(grid, rows=rows, texts=texts)


def _fresh_names(names: list[str], others: list[str]) -> list[str]:
    taken = set(map(cells.name_key, others))
    fresh, copy = names, 1
    while taken.intersection(map(cells.name_key, fresh)):
        copy += 1
        fresh = [f"{name}_{copy}" for name in names]
    return fresh
