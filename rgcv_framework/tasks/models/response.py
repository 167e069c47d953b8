"""y as users hold it, checked against the support of its law."""

from typing import Any, NamedTuple

import numpy as np

from ... import registry
from ...contracts.arrays import Array
from ...contracts.errors import InputError, suggestion
from ...contracts.verdict import Finding, Verdict
from ...engine.models.responses import RESPONSES, Binomial, Gamma, Poisson, Response
from ..axes import row_values
from .columns import Column, Table, holds_categories
from .expressions import evaluated, leaves
from .formula import Operand


class Target(NamedTuple):
    """y with NaN where it is missing, its weights, its law, and what there is to say of how it was read."""

    y: Array
    weights: Array | None
    response: Response
    findings: tuple[Finding, ...]


def refuse_law_as_family(family: Any) -> None:
    """In R, `family` is the law of y."""
    name = family.lower() if isinstance(family, str) else None
    if name in RESPONSES and family not in registry.registry().names("family"):
        raise InputError(f"family is the kind of smoother; for the law of y, pass response={name!r}")


def named_response(name: Any) -> Response:
    if isinstance(name, str) and name.lower() in RESPONSES:
        return RESPONSES[name.lower()]()
    raise InputError(
        f"unknown response {name!r}{suggestion(name, RESPONSES)}; choose from {', '.join(RESPONSES)}"
    )


def left_side(table: Table, operands: list[Operand], weights: Any, response: Response) -> tuple[Any, Any]:
    """y and its weights, from a formula."""
    if len(operands) == 1 and operands[0].expression[0] in ("column", "labels"):
        return table.columns[table.place(operands[0].expression[1])], weights
    floats = {
        leaf: Column(leaf[1]).encode(table.columns[table.place(leaf[1])])
        for operand in operands
        for leaf in leaves(operand.expression)
    }
    values, present = (
        [evaluated(each.expression, floats) for each in operands],
        ~np.isnan(sum(floats.values())),
    )
    for operand, own in zip(operands, values, strict=True):
        if bad := int(np.sum(present & ~np.isfinite(own))):
            raise InputError(f"{operand.text} is not a finite number in {bad} of the rows")
    if len(values) == 1:
        return values[0], weights
    if not isinstance(response, Binomial) or weights is not None or np.any(np.less(values, 0)):
        raise InputError("cbind(successes, failures) takes two counts, response='binomial', and no weights")
    trials = np.nan_to_num(values[0] + values[1])
    return np.divide(values[0], trials, where=trials > 0, out=np.full(len(trials), np.nan)), trials


def read_target(y: Any, weights: Any, response: Response, count: int, name: str) -> Target:
    found: tuple[Finding, ...] = ()
    if np.ndim(y) == 1 and holds_categories(given := Table.of({name: y}).columns[0], name):
        column = Column.of(name, given, categorical=True)
        if isinstance(response, Binomial) and column.texts not in (["False"], ["True"]):
            if len(column.levels) != 2:
                raise InputError(
                    f"a binomial {name} has two labels, not {len(column.levels)}: {column.texts[:5]}"
                )
            y = column.encode(given)
            if column.texts not in (["False", "True"], ["0", "1"]):
                found = (
                    Finding(
                        Verdict.RELIABLE, f"The fit is the probability that {name} is {column.texts[1]!r}."
                    ),
                )
        elif len(column.levels) == 2 and isinstance(first := column.levels[0], str) and first[:1].isalpha():
            raise InputError(
                f"{name} holds the labels {column.texts}; for their odds, pass response='binomial'"
            )
    values = row_values(y, "y", count, "X")
    weights = None if weights is None else row_values(weights, "weights", count, "X")
    counted = ~np.isnan(values) if weights is None else ~np.isnan(values) & (weights != 0)
    if counted.any():
        _check_support(values[counted], response, name, weighted=weights is not None)
    return Target(values, weights, response, found)


def _check_support(y: Array, response: Response, name: str, *, weighted: bool) -> None:
    def refuse(bad: Array, rule: str, advice: str = "") -> None:
        if bad.any():
            raise InputError(
                f"a {response.name} response {rule}, but {name} is {y[bad][0]:g} "
                f"({bad.sum()} of {len(y)} rows are outside that){advice}"
            )

    fractional = np.zeros(len(y), dtype=bool) if weighted else np.abs(y - np.rint(np.nan_to_num(y))) > 1e-6
    if isinstance(response, Binomial):
        refuse(
            (y < 0) | (y > 1),
            "lies between 0 and 1",
            "; give the share of successes, and the trials as weights",
        )
        refuse(fractional, "without weights is 0 or 1", "; for shares, give the trials as weights")
    elif isinstance(response, Poisson):
        refuse(y < 0, "is not negative")
        refuse(
            fractional,
            "is a whole count",
            "; for rates, give the counts and the log of the exposure as an offset",
        )
    elif isinstance(response, Gamma):
        refuse(y <= 0, "is positive", "; for counts, use 'negative-binomial'")
    if response.discrete and (not y.any() or (isinstance(response, Binomial) and y.min() == 1)):
        raise InputError(f"{name} is {y[0]:g} in every row, so there is nothing to model")
