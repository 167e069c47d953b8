"""The terms of an additive model, from the types of a table's columns or from a formula."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ... import registry
from ...contracts.arrays import Array, Mask
from ...contracts.errors import InputError
from ...contracts.terms import ColumnKind, Correlation, Part, Variable
from .. import inputs
from .columns import Column, Table, holds_categories
from .expressions import Expression, evaluated, leaves
from .formula import Call, Formula, Operand
from .frame import Frame

# With fewer distinct values, a column gets a spline whatever the common family: that can do with three.
FEWEST_FOR_ANY_FAMILY = 8


class Model(NamedTuple):
    """What is to be fitted.

    Attributes:
        x, offset: Of the `placed` rows, which lack nothing. `names` are x's columns'.
        given: Every column that was read, with all its rows as floats.
    """

    frame: Frame
    names: list[str]
    parts: list[Part]
    errors: Correlation | None
    family: Any
    x: Array
    offset: Array
    placed: Mask
    given: list[tuple[Column, Array]]


class _Reader:
    """Reads a table's columns as its terms ask for them. `counted` are the rows that have a y and a weight."""

    def __init__(self, table: Table, counted: Mask) -> None:
        self.table, self.counted = table, counted
        self.columns: dict[tuple[str, str], Column] = {}
        self.floats: dict[tuple[str, str], Array] = {}
        self.variables: list[Operand] = []
        self.closed: set[tuple[str, str]] = set()
        self.used = counted

    def read(self, leaf: tuple[str, str]) -> None:
        if leaf not in self.columns:
            values = self.table.columns[self.table.place(leaf[1])]
            self.columns[leaf] = Column.of(leaf[1], values, categorical=leaf[0] == "labels")
            self.floats[leaf] = self.columns[leaf].encode(values)

    def is_label(self, name: str) -> bool:
        return holds_categories(self.table.columns[self.table.place(name)], name)

    def complete(self) -> Mask:
        """The rows that lack none of the columns read so far. Those that also count become the `used` ones."""
        gaps = np.isnan(list(self.floats.values()))
        placed = np.asarray(~gaps.any(axis=0))
        self.used = placed & self.counted
        if (complete := int(self.used.sum())) < inputs.FEWEST_VALUES:
            worst = int(np.argmax(gaps.sum(axis=1)))
            cause = (
                f"; {list(self.floats)[worst][1]!r} is missing in {gaps[worst].sum()}" if gaps.any() else ""
            )
            raise InputError(
                f"at least {max(inputs.FEWEST_VALUES, len(gaps) + 2)} complete rows are needed, "
                f"but there are {complete} of {len(placed)}{cause}"
            )
        return placed

    def values(self, operand: Operand) -> Array:
        for leaf in leaves(operand.expression):
            self.read(leaf)
        values: Array = evaluated(operand.expression, self.floats)
        if bad := int(np.sum(~(np.abs(values[self.used]) < inputs.LARGEST))):
            raise InputError(f"{operand.text} is not a finite number in {bad} of the rows")
        return values

    def variable(self, operand: Operand, read_as: ColumnKind) -> Variable:
        operation, name = operand.expression[:2]
        if operation == "column" and read_as != "numbers" and (read_as != "any" or self.is_label(name)):
            operand = operand._replace(expression=["labels", name])
        elif read_as in ("labels", "groups") and operation != "labels":
            raise InputError(f"{operand.text} must be a column of labels")
        elif read_as == "numbers" and operation == "labels":
            raise InputError(f"C({name}) is a category, where numbers are needed")
        values, leaf = self.values(operand), tuple(operand.expression)
        if operand not in self.variables:
            self.variables.append(operand)
        levels = self.columns[leaf].texts if leaf[0] == "labels" else None
        if levels and read_as != "groups":
            self.closed.add(leaf)
        return Variable(operand.text, self.variables.index(operand), values[self.used], levels)

    def model(
        self, parts: list[Part], errors: Correlation | None, family: Any, offsets: list[Operand]
    ) -> Model:
        placed = self.complete()
        for leaf, column in self.columns.items():
            if column.levels is not None:
                fitted = np.isin(np.arange(len(column.levels)), self.floats[leaf][self.used])
                self.columns[leaf] = replace(column, fitted=fitted, open=leaf not in self.closed)
                placed &= np.isin(self.floats[leaf], np.flatnonzero(fitted)) | (leaf not in self.closed)
        every = np.array([self.values(each) for each in (*self.variables, *offsets)])
        placed &= np.isfinite(every).all(axis=0)
        every = every if placed.all() else every[:, placed]
        read: list[Expression] = [
            self.variables[column].expression for part in parts for column in part.columns
        ]
        read += [each.expression for each in offsets]
        needed = list(dict.fromkeys(leaf for expression in read for leaf in leaves(expression)))
        frame = Frame(
            columns=tuple(self.columns[leaf] for leaf in needed),
            spreads=tuple(float(self.floats[leaf][self.used].std()) or 1.0 for leaf in needed),
            variables=tuple(each.expression for each in self.variables),
            offsets=tuple(each.expression for each in offsets),
            labelled=self.table.labels is not None,
        )
        names, count = [each.text for each in self.variables], len(self.variables)
        given = [(column, self.floats[leaf]) for leaf, column in self.columns.items()]
        return Model(
            frame, names, parts, errors, family, every[:count].T, every[count:].sum(axis=0), placed, given
        )


@dataclass(frozen=True)
class _Argument:
    reader: _Reader
    operand: Operand

    def variable(self, read_as: ColumnKind = "any") -> Variable:
        return self.reader.variable(self.operand, read_as)


def from_formula(table: Table, formula: Formula, counted: Mask) -> Model:
    reader = _Reader(table, counted)
    for name in formula.predictors():
        reader.read(("labels" if reader.is_label(name) else "column", name))
    reader.complete()
    found = [part for call in formula.calls for part in _parts(call, reader)]
    errors = [part for part in found if isinstance(part, Correlation)]
    named: dict[str, Part] = {}
    for part in (part for part in found if isinstance(part, Part)):
        if named.setdefault(part.name, part) is not part and part.parameters:
            raise InputError(f"the formula has {part.name} twice")
    spanned = {name for part in named.values() for name in part.spans}
    parts = [part for part in named.values() if not (part.name in spanned and part.kind == "linear")]
    if len(errors) > 1 or not parts:
        raise InputError("a formula needs a term for the mean, and may have one for the errors")
    family = registry.family("backfitting", terms=parts, direct=True)
    return reader.model(parts, errors[0] if errors else None, family, formula.offsets)


def _parts(call: Call, reader: _Reader) -> Sequence[Part | Correlation]:
    options = {
        name: _Argument(reader, value) if isinstance(value, Operand) else value
        for name, value in call.options.items()
    }
    try:
        term = registry.registry().build("term", call.kind, options)
        return list(term.parts([_Argument(reader, each) for each in call.operands]))
    except InputError as error:
        raise InputError(f"the term {call.text}: {error}") from error


def errors_along(name: str, column: int) -> Correlation:
    """What `ar(name)` would be, for this column of the design."""

    class Known:
        def variable(self, read_as: ColumnKind = "any") -> Variable:
            return Variable(name, column, np.empty(0))

    errors: Correlation = registry.registry().build("term", "ar", {}).parts([Known()])[0]
    return errors


def from_columns(table: Table, family: Any, linear: Any, categorical: Any, counted: Mask) -> Model:
    """One term for each column."""
    common, chosen, direct = _read_family(family, table)
    for kind, keys in (("linear", linear), ("categorical", categorical)):
        for key in () if keys is None else [keys] if np.isscalar(keys) else keys:
            if chosen.setdefault(table.place(key), kind) != kind:
                raise InputError(f"the column {key!r} is given two kinds of term")
    reader, operands = _Reader(table, counted), []
    for place, name in enumerate(table.names):
        given = chosen.get(place)
        label = (
            given == "categorical" if given is not None else common == "categorical" or reader.is_label(name)
        )
        reader.read(leaf := ("labels" if label else "column", name))
        operands.append(Operand(name, leaf))
    reader.complete()
    terms, parts = [], []
    for place, operand in enumerate(operands):
        name, _, values, levels = reader.variable(
            operand, "numbers" if operand.expression[0] == "column" else "any"
        )
        terms.append(term := "categorical" if levels else chosen.get(place) or _default_term(values, common))
        kind_of: Any = term if term in ("linear", "categorical") else "smooth"
        parts.append(
            Part(
                name=name,
                kind=kind_of,
                family=str(getattr(term, "name", term)),
                columns=(place,),
                parameters=(name,) * (kind_of == "smooth"),
                extends=kind_of == "smooth" and getattr(term, "period", None) is None,
            )
        )
    return reader.model(
        parts, None, registry.family("backfitting", terms=terms, direct=direct, names=table.names), []
    )


def with_splines(family: Any, x: Array) -> Any:
    """A family from `from_columns`, with splines in place of its other curves."""
    given = registry.options_of(family)
    terms = [
        term if term in ("linear", "categorical") else _default_term(values, "spline")
        for term, values in zip(given["terms"], x.T, strict=True)
    ]
    return registry.family("backfitting", terms=terms, direct=True, names=given["names"])


def _read_family(family: Any, table: Table) -> tuple[Any, dict[int, Any], bool]:
    """The common family, the terms that were chosen for single columns, and whether to solve directly."""
    direct = True
    if getattr(family, "name", family) == "backfitting":
        given = registry.options_of(registry.family(family) if isinstance(family, str) else family)
        family, direct = given["terms"], given["direct"]
    if isinstance(family, Mapping):
        return "spline", {table.place(key): term for key, term in family.items()}, direct
    if not isinstance(family, list | tuple):
        return family, {}, direct
    if len(family) != len(table.columns):
        raise InputError(f"X has {len(table.columns)} columns, but family lists {len(family)} terms")
    return "spline", dict(enumerate(family)), direct


def _default_term(x: Array, common: Any) -> Any:
    # The first rows nearly always settle it.
    distinct = len(np.unique(x[:100]))
    if distinct < FEWEST_FOR_ANY_FAMILY:
        distinct = len(np.unique(x))
    if distinct < 3 or common == "linear":
        return "linear"
    return "spline" if distinct < FEWEST_FOR_ANY_FAMILY else common
