"""Which rows of a grid are the header and the data, among titles, notes, units, comments and totals."""

import itertools
import re
from collections.abc import Collection
from typing import NamedTuple

from ...contracts.errors import InputError
from .grid import Grid
from .headers import HeaderSearch, numbers_the_columns
from .names import Names
from .roles import Bulk, Role

#: This many rows of values in a row are the table proper, and not details of the export.
_RUN = 3
_SUMMARY = re.compile(
    r"(grand |sub)?(totale?s?|sum|summe|gesamt|mean|average|median|min|max|sd|count)\b.{0,20}", re.IGNORECASE
)
#: No more rows than this are searched for the start of the data.
_MOST_OPENING_ROWS = 10_000


class Outline(NamedTuple):
    """`prose` has every row that is not empty, the header or data; `skipped`, those where data might be."""

    header: int | None
    names: Names
    body: list[int]
    skipped: list[int]
    prose: list[int]


def outline(grid: Grid, wanted: Collection[str], header_line: int | None) -> Outline:
    """Find the table. The names in `wanted` help to find its header; `header_line` 0 means none."""
    filled = [i for i, row in enumerate(grid.rows) if "".join(row).strip()]
    plain = [i for i in filled if i not in grid.comments]
    bulk = Bulk(grid, plain)
    first = _first_run(bulk, plain[:_MOST_OPENING_ROWS])
    search = HeaderSearch(grid, bulk, [i for i in filled if i < first], wanted)
    if header_line is None:
        header = search.best()
        header = plain[0] if header is None and numbers_the_columns(grid, plain) else header
    elif header_line and header_line not in grid.lines:
        raise InputError(f"no row starts on line {header_line}; check --header")
    else:
        header = grid.lines.index(header_line) if header_line else None
    if header is None:
        names, above = Names([]), reversed([i for i in plain if i < first])
        start = min(itertools.takewhile(lambda i: _may_be_data(grid, bulk, i), above), default=first)
    else:
        names, below = search.given(header), (i for i in plain if i > header)
        start = next(
            (i for i in below if bulk.role(i) is not Role.TEXT and not _is_rule(grid.rows[i])), len(grid.rows)
        )
    rows = [i for i in plain if i >= start]
    if header is not None and bulk.role(header) is not Role.DATA:  # joined files repeat the names
        end = 2 + next((k for k, name in enumerate(grid.rows[header]) if name), 0)
        opening = "\t".join(grid.rows[header][:end])
        rows = [i for i in rows if "\t".join(grid.rows[i][:end]).lstrip("\ufeff") != opening]
    body = _without_footer(grid, bulk, rows)
    if not body:
        raise InputError("it holds no rows of data")
    prose = sorted(set(filled).difference(body, [header]))
    return Outline(header, names, body, [i for i in prose if header is None or i > header], prose)


def _first_run(bulk: Bulk, plain: list[int]) -> int:
    """The row with which the data start beyond doubt."""
    run: list[int] = []
    earliest: dict[Role, int] = {}
    for index in plain:
        earliest.setdefault(role := bulk.role(index), index)
        run = [*run, index] if role is Role.DATA else run if role is Role.SPARSE else []
        if len(run) == _RUN:
            return run[0]
    return earliest.get(Role.DATA, earliest.get(Role.SPARSE, plain[-1]))


def _may_be_data(grid: Grid, bulk: Bulk, index: int) -> bool:
    """A lone number, such as a count of the rows, is not."""
    return bulk.role(index) in (Role.DATA, Role.SPARSE, Role.FAULTY) and len(grid.rows[index]) >= bulk.width


def _is_rule(row: list[str]) -> bool:
    """Dashes under the names, as a line or for "no unit"."""
    text = "".join(row).replace(" ", "")
    return (len(row) > 1 or len(text) > 1) and not text.strip("-")


def _without_footer(grid: Grid, bulk: Bulk, body: list[int]) -> list[int]:
    """A faulty row right below the data is still a row, but totals are not, nor is any text after a break."""

    def is_total(index: int) -> bool:
        return bool(_SUMMARY.fullmatch(next(cell.strip() for cell in grid.rows[index] if cell.strip())))

    end = len(body)
    while end and (bulk.role(body[end - 1]) is not Role.DATA or is_total(body[end - 1])):
        end -= 1
    for index in body[end:]:
        role, is_apart = bulk.role(index), end and index > body[end - 1] + 1
        if is_total(index) or role is Role.TEXT or (role is Role.SETTING and is_apart):
            break
        end += 1
    return body[:end]
