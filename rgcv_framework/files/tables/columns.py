"""Whole columns of text as numbers. What could be read in two ways is refused."""

import contextlib
import sys
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from ...contracts.arrays import Array
from . import cells
from .cells import CellError

MARK_NAMES = {".": "point", ",": "comma"}
#: Positions are held to this share of their mean spacing.
_FINEST_SHARE = 1e-6


def decimal_marks(column: Sequence[str]) -> set[str]:
    """The decimal marks that some cell requires."""
    found = (cells.number(cell) for cell in column)
    return {mark for number in found if number and len(number.spellings) == 1 for mark in number.spellings}


def numbers(column: Sequence[str], mark: str | None) -> Array:
    """Floats, NaN where missing. With no `mark`, any cell that needs one to be read is refused."""
    if mark and "_" not in "".join(column):  # Python reads 1_2 as 12
        with contextlib.suppress(ValueError):
            plain = column if mark == "." else [cell.replace(".", "!").replace(",", ".") for cell in column]
            values = np.array([cell or "nan" for cell in plain], dtype=float)
            if not np.isinf(values).any():
                return values
    values, units = np.full(len(column), np.nan), set()
    for index, cell in enumerate(column):
        if cells.is_missing(cell):
            continue
        if (number := cells.number(cell)) is None or np.inf in map(abs, number.readings.values()):
            raise CellError(index, "is not a finite number; correct it or empty the cell")
        units.add(number.unit)
        if len(units) > 1:
            raise CellError(index, "has another unit than the cells above; use one for the whole column")
        values[index] = _reading(index, number.readings, mark)
    return values


def _reading(index: int, readings: dict[str, float], mark: str | None) -> float:
    if mark in readings:
        return readings[mark]
    if mark:
        raise CellError(
            index, f"does not suit the decimal {MARK_NAMES[mark]} of the other numbers; correct it"
        )
    low, high = min(readings.values()), max(readings.values())
    if low != high:
        raise CellError(
            index, f"could mean {low:.12g} or {high:.12g}; add --decimal point or --decimal comma"
        )
    return low


def from_origin(column: Sequence[str], values: Array, mark: str | None) -> tuple[Array, Decimal] | None:
    """Differences from the least value, if the cells have more digits than floats can tell apart."""
    if max(map(len, column)) <= sys.float_info.dig:
        return None
    present = np.flatnonzero(~np.isnan(values))
    rounding = np.spacing(np.abs(values[present]).max(initial=0))
    if not present.size or rounding * len(present) <= _FINEST_SHARE * np.ptp(values[present]):
        return None
    spellings = [number.spellings for i in present.tolist() if (number := cells.number(column[i]))]
    exact = [Decimal(found[mark] if mark in found else min(found.values())) for found in spellings]
    if len(exact) < len(present) or all(
        len(value.as_tuple().digits) <= sys.float_info.dig for value in exact
    ):
        return None
    origin, offsets = min(exact), values.copy()
    offsets[present] = [float(value - origin) for value in exact]
    return offsets, origin
