"""Arithmetic on columns, as plain data: `["log", ["column", "area"]]`. Only the functions listed here are applied."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ...contracts.arrays import Array

#: An operation and its operands. The leaves are "number", "column", and "labels" for a column's codes.
Expression = Sequence[Any]

FUNCTIONS: dict[str, Callable[..., Any]] = {
    name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
} | {"I": np.positive}
OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mult": np.multiply,
    "Div": np.divide,
    "Mod": np.mod,
    "Pow": np.power,
    "USub": np.negative,
    "UAdd": np.positive,
}


def leaves(expression: Expression) -> Iterator[tuple[str, str]]:
    """The columns that it reads, each as its kind of leaf and its name."""
    operation, *operands = expression
    if operation in ("column", "labels"):
        yield operation, operands[0]
    elif operation != "number":
        for operand in operands:
            yield from leaves(operand)


def evaluated(expression: Expression, columns: Mapping[tuple[str, str], Array]) -> Any:
    operation, *operands = expression
    if operation == "number":
        return np.float64(operands[0])
    if operation in ("column", "labels"):
        return columns[operation, operands[0]]
    with np.errstate(all="ignore"):
        return (FUNCTIONS | OPERATORS)[operation](*(evaluated(operand, columns) for operand in operands))
