"""What each row of a grid looks like, beside the bulk of the file."""

import enum
from collections import Counter

from ...contracts.errors import InputError
from . import cells, spaced
from .delimiters import sample
from .grid import Grid


class Role(enum.Enum):
    DATA = "values in most of the columns that hold them, and no text there"
    SPARSE = "few values or none, and no text"
    FAULTY = "data with some text where values belong"
    SETTING = "a name and its value, as in Gain,5"
    TEXT = "text and no values"


def cell_at(row: list[str], column: int) -> str:
    return row[column] if column < len(row) else ""


class Bulk:
    """A sample of the rows that lie well inside the file.

    Attributes:
        widths: The lengths that those rows have, the commonest first.
        dated: For each column of values, whether they are dates.
    """

    def __init__(self, grid: Grid, plain: list[int]) -> None:
        self._grid = grid
        rows = [spaced.without_comment(grid.rows[i]) for i in sample(plain[(len(plain) + 2) // 4 :])]
        rows = [row for row in rows if any(map(cells.is_value, row))]
        terse = list(filter(spaced.is_terse, rows)) if grid.delimiter == " " else []
        self.rows = terse if len(terse) > 2 else rows
        self.widths = [width for width, _ in Counter(map(len, self.rows)).most_common()]
        self.dated: dict[int, bool] = {}
        for column in range(max(self.widths[:1] if grid.delimiter == " " else self.widths, default=0)):
            present = [row[column] for row in self.rows if not cells.is_missing(cell_at(row, column))]
            if 2 * sum(map(cells.is_value, present)) > len(present):
                self.dated[column] = any(map(cells.is_date, present))
        if not self.dated:
            raise InputError("it holds no column of numbers")
        self.width = self.widths[0]

    def count_names(self, row: list[str]) -> int:
        """Text over a column of values, or a date over one of numbers."""
        over = ((cell_at(row, column), dated) for column, dated in self.dated.items())
        return sum(cells.is_text(cell) or (not dated and cells.is_date(cell)) for cell, dated in over)

    def role(self, index: int) -> Role:
        row = self._grid.rows[index]
        names = self.count_names(row)
        values = sum(not cells.is_missing(cell_at(row, column)) for column in self.dated) - names
        if not names:
            return Role.DATA if 2 * values > len(self.dated) else Role.SPARSE
        if not values:
            return Role.TEXT
        leads = cells.is_value(cell_at(row, min(self.dated))) and len(row) >= self.width
        return Role.FAULTY if leads and names <= values else Role.SETTING
