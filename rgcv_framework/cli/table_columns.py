"""Which columns to use, where the user has not named them."""

import re

import numpy as np

from ..contracts.errors import InputError
from ..files.tables import TableFile
from ..files.tables.cells import name_key

#: A column of text with fewer rows than this for each level is taken for names or remarks.
_ROWS_PER_LEVEL = 2
#: The columns that a run adds, with a tab after each name.
_ADDED = re.compile(r"([^\t]*)fit(_\d+|)\t\1fit_low\2\t\1fit_high\2\t(?:effect_[^\t]*\t)*")


def smooth_columns(
    table: TableFile, xs: list[int], ys: list[int], weights: int | None
) -> tuple[list[int], list[int]]:
    """Fill in the columns that the user did not name, where the table leaves no doubt."""
    if both := set(xs) & set(ys):
        raise InputError(f"the column {table.label(min(both))!r} cannot be both x and y")
    if len(set(xs)) < len(xs):
        raise InputError(f"-x names a column twice: {table.listing(xs)}")
    if xs and ys:
        return xs, ys
    free = [c for c in table.usable() if c not in (*xs, *ys, weights) and table.kind(c) != "text"]
    called = {name_key(table.names[column]): column for column in free}
    numbers = [column for column in free if table.kind(column) == "number"]
    # Beside an empty or unreadable column, the row number is unlikely to be the x that was meant.
    is_lone = len(table.usable()) == 1 and sum(map(bool, table.names)) <= 1
    if xs:
        if len(numbers) == 1 or ("y" in called and "z" not in called):
            return xs, [called.get("y", numbers[0])]
    elif ys:
        if len(free) == 1 or is_lone:
            return free, ys
        if "x" in called:
            return [called[name] for name in "xy" if name in called], ys
    elif {"x", "y"} <= called.keys():
        *named, last = (called[name] for name in "xyz" if name in called)
        return named, [last]
    elif numbers and (len(free) == 2 or is_lone):

        def likeness_to_y(column: int) -> tuple[bool, bool, bool, int]:
            steps = np.diff(table.numbers(column))
            in_order = not (steps < 0).any() or not (steps > 0).any()
            return column == called.get("y"), column != called.get("x"), not in_order, column

        response = max(numbers, key=likeness_to_y)
        return [column for column in free if column != response], [response]
    raise InputError(f"say which columns to use with -x and -y; they are {table.listing(table.usable())}")


def predictors(table: TableFile, taken: list[int | None], labels: list[int]) -> list[int]:
    """Every other column, except those that can explain nothing or everything."""
    chosen: list[int] = []
    unused: list[int] = []
    if earlier := [column for column in _earlier_results(table.names) if column not in taken]:
        table.notes.append(f"Not used, being an earlier fit: {table.listing(earlier)}.")
    for column in table.usable():
        if column not in (*taken, *earlier):
            present = [text for text in table.categories(column) if text is not None]
            levels = len(set(present))
            is_remark = table.kind(column) == "text" and levels * _ROWS_PER_LEVEL > len(present)
            (unused if (is_remark or levels < 2) and column not in labels else chosen).append(column)
    if unused:
        table.notes.append(f"Not used, being constant or mere names: {table.listing(unused)}.")
    return chosen


def _earlier_results(names: list[str]) -> list[int]:
    """As predictors, these would hand the model its own response."""
    header = "".join(f"{name}\t" for name in names)
    spans = ((header.count("\t", 0, end) for end in run.span()) for run in _ADDED.finditer(header))
    return [column for span in spans for column in range(*span)]
