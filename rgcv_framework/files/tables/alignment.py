"""Making sure that every cell stands under its own name."""

from dataclasses import replace

import numpy as np

from ...contracts.errors import InputError
from . import cells, spaced
from .grid import Grid
from .outline import Outline


def aligned(grid: Grid, found: Outline, delimiter_is_given: bool) -> Grid:
    """The grid with its data in their columns; refused where that is in doubt."""
    if grid.delimiter == " ":
        grid = _with_even_rows(grid, found)
    if found.header is None:
        if grid.delimiter == "," and not grid.sheet and not delimiter_is_given:
            _check_commas(grid, found)
        return grid
    width = len(found.names.cells)
    for index in found.body:
        row = spaced.without_comment(grid.rows[index])
        if (
            len(row) > width
            and "".join(row[width:]).strip()
            and not (grid.delimiter == " " and _is_remark(row, width))
        ):
            raise InputError(
                f"{grid.place(index)} has {len(row)} cells but the header on {grid.place(found.header)} has "
                f"{width}; put quotes around values that contain {grid.delimiter!r}, or check --delimiter and --header"
            )
    return grid


def _with_even_rows(grid: Grid, found: Outline) -> Grid:
    rows = [spaced.without_comment(grid.rows[index]) for index in found.body]
    width = len(found.names.cells) or max(map(len, rows))
    if max(map(len, rows)) > width:
        rows = list(map(_with_times_joined, rows))
    if any(len(row) != width for row in rows):
        lines = [grid.texts[index].partition(" # ")[0] for index in found.body]
        if mended := spaced.with_gaps(lines, rows, width):
            rows = mended
        else:
            _check_short_rows(grid, found, rows, width)
    evened = grid.rows.copy()
    for index, row in zip(found.body, rows, strict=True):
        comment = evened[index][len(spaced.without_comment(evened[index])) :]
        evened[index] = row + [""] * (width - len(row)) + comment
    return replace(grid, rows=evened)


def _is_remark(row: list[str], width: int) -> bool:
    """Whether the cells past the last name are words that follow a value, which cannot have shifted any."""
    return not cells.is_text(row[width - 1]) and all(map(cells.is_text, row[width:]))


def _with_times_joined(row: list[str]) -> list[str]:
    for place in range(len(row) - 1):
        if ":" in row[place + 1] and cells.date_parts(joined := f"{row[place]} {row[place + 1]}"):
            return [*row[:place], joined, *row[place + 2 :]]
    return row


def _check_short_rows(grid: Grid, found: Outline, rows: list[list[str]], width: int) -> None:
    """A row may lack the remarks that others end in, or everything but its first cell."""
    last_value = max(
        (k for row in rows for k in reversed(range(len(row))) if cells.is_value(row[k])), default=0
    )
    for index, row in zip(found.body, rows, strict=True):
        if len(row) <= min(last_value, width - 1) and (len(row) > 1 or grid.texts[index][0].isspace()):
            raise InputError(
                f"{grid.place(index)} has {len(row)} cells where others have {width}, and spaces do not show "
                "which are empty; write NA for each missing value"
            )


def _check_commas(grid: Grid, found: Outline) -> None:
    """Without two names above them, 1,5 and 2,25 may be one column with a decimal comma."""
    rows = [grid.rows[index] for index in found.body]
    if not all(
        len(row) <= 2 and row[0].lstrip("-").isdecimal() and all(map(str.isdecimal, row[1:])) for row in rows
    ):
        return
    steps = np.diff([float(row[0]) for row in rows])
    if any(len(row) == 2 for row in rows) and not ((steps > 0).all() or (steps < 0).all()):
        first = next(index for index in found.body if len(grid.rows[index]) == 2)
        raise InputError(
            f"{grid.place(first)}: {grid.texts[first]!r} could be two numbers or one with a decimal comma; "
            "add --delimiter , for two, or --delimiter ';' for one"
        )
