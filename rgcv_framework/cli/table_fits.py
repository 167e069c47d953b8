"""From a table's columns to a task."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import rgcv_framework as rgcv

from ..contracts.arrays import Array
from ..contracts.errors import InputError
from ..files.tables import TableFile
from ..files.tables.cells import name_key
from ..registry import registry
from ..tasks.models.formula import parse
from .table_columns import predictors, smooth_columns
from .tuning import Tuning


class Fitted(NamedTuple):
    """A selection made from the table's `rows`, and any columns to add besides the fit and the band."""

    selection: "rgcv.Selection"
    rows: Array
    extras: dict[str, Array]


def fit_smooth(
    table: TableFile,
    weights: int | None,
    tuning: Tuning,
    x: Sequence[str],
    y: Sequence[str],
    shared: bool,
    response: str,
) -> list[Fitted]:
    xs, ys = [table.find(name) for name in x], [table.find(name) for name in y]
    if len(set(ys)) < len(ys):
        raise InputError(f"-y names a column twice: {table.listing(ys)}")
    xs, ys = smooth_columns(table, xs, ys, weights)
    values = pd.DataFrame({table.label(column): _response(table, column, response) for column in ys})
    frame = pd.DataFrame(
        {table.label(c): table.positions(c) for c in xs} or {"row": np.arange(len(values)) + 1}
    )
    # The reasons name rows by these labels.
    frame.index = values.index = pd.RangeIndex(1, len(values) + 1)
    rows, options = _usable_rows(table, frame, weights)
    table.notes.append(f"Smoothed {table.listing(ys)} against {table.listing(xs) or 'the row number'}.")
    options |= tuning.keywords("thin-plate" if len(xs) > 1 else "spline") | {"response": response}
    positions = frame[rows] if len(xs) > 1 else frame[rows].iloc[:, 0]
    if shared and len(ys) > 1:
        return [
            Fitted(each, rows, {}) for each in rgcv.smooth(positions, values[rows], shared=True, **options)
        ]
    return [Fitted(rgcv.smooth(positions, column, **options), rows, {}) for _, column in values[rows].items()]


def fit_additive(
    table: TableFile,
    weights: int | None,
    tuning: Tuning,
    x: Sequence[str],
    y: str,
    law: str,
    linear: Sequence[str],
    categorical: Sequence[str],
    families: dict[str, str],
) -> list[Fitted]:
    response = table.find(y)
    straight, labels = ([table.find(name) for name in names] for names in (linear, categorical))
    chosen = [table.find(name) for name in x] or predictors(table, [response, weights], labels)
    chosen = list(dict.fromkeys([*chosen, *straight, *labels, *map(table.find, families)]))
    if response in chosen:
        raise InputError(f"the column {table.label(response)!r} cannot be both a predictor and the response")
    if not chosen:
        raise InputError(f"it has no column to predict {table.label(response)!r} from")
    texts = [column for column in chosen if table.kind(column) == "text" and column not in straight]
    frame = _frame(table, chosen, [*labels, *texts])
    rows, options = _usable_rows(table, frame, weights)
    table.notes.append(f"Modelled {table.label(response)!r} on {table.listing(chosen)}.")
    options |= tuning.keywords("spline")
    if families:
        options["family"] = {table.label(table.find(column)): name for column, name in families.items()}
    selection = rgcv.additive(
        frame[rows],
        pd.Series(_response(table, response, law), frame.index, name=table.label(response))[rows],
        response=law,
        linear=[table.label(column) for column in straight],
        **options,
    )
    return [_with_effects(selection, rows)]


def fit_formula(
    table: TableFile, weights: int | None, tuning: Tuning, formula: str, response: str
) -> list[Fitted]:
    usable = {table.label(column): column for column in table.usable()}
    taken = [] if weights is None else [table.label(weights)]
    parsed = parse(formula, list(usable), registry().names("term"), taken)
    if not parsed.response:
        raise InputError("name the response to the left of the formula's ~")
    chosen = [usable[name] for name in parsed.predictors()]
    frame = _frame(table, chosen, [column for column in chosen if table.kind(column) == "text"])
    rows, options = _usable_rows(table, frame, weights)
    for name in parsed.columns():
        if name not in frame:
            frame[name] = _response(table, usable[name], response)
    table.notes.append(f"Modelled {formula}.")
    options |= tuning.keywords() | {"formula": formula, "response": response}
    selection = rgcv.additive(frame[rows], **options)
    # Only the terms know which numbers are labels, and as labels 1.1 and 1.10 are two.
    labels = {
        column.name: pd.Categorical(table.categories(usable[column.name]))
        for column in selection.model.frame.columns
        if column.levels is not None
    }
    if merged := {name: own for name, own in labels.items() if len(own.categories) > frame[name].nunique()}:
        selection = rgcv.additive(frame.assign(**merged)[rows], **options)
    return [_with_effects(selection, rows)]


def _with_effects(selection: Any, rows: Array) -> Fitted:
    return Fitted(selection, rows, {f"effect_{name}": values for name, values in selection.effects().items()})


def _response(table: TableFile, column: int, response: str) -> Any:
    labelled = response == "binomial" and table.kind(column) == "text"
    return pd.Categorical(table.categories(column)) if labelled else table.numbers(column)


def _frame(table: TableFile, chosen: list[int], labels: list[int]) -> pd.DataFrame:
    frame = pd.DataFrame(
        {
            table.label(column): pd.Categorical(table.categories(column))
            if column in labels
            else table.positions(column)
            for column in chosen
        }
    )
    frame.index += 1
    for name, categories in frame.select_dtypes("category").items():
        table.notes.extend(_spelling_notes(name, categories.cat.categories))
    return frame


def _spelling_notes(name: str, levels: Iterable[str]) -> list[str]:
    """Point out levels that may be one, typed in two ways. Merging them would spoil genotypes: Aa and aa."""
    spellings: dict[str, list[str]] = {}
    for level in levels:
        spellings.setdefault(name_key(level).rstrip(".,;"), []).append(level)
    alike = [" and ".join(map(repr, group)) for group in spellings.values() if len(group) > 1]
    if not alike:
        return []
    listed = "; ".join(alike[:3]) + (" and more" if len(alike) > 3 else "")
    return [f"In {name!r}, these count as different categories: {listed}. If they are one, spell them alike."]


def _usable_rows(table: TableFile, frame: pd.DataFrame, weights: int | None) -> tuple[Array, dict[str, Any]]:
    """Which rows have every position, and the task's options for those rows."""
    rows = frame.notna().all(axis=1).to_numpy()
    if not rows.any():
        raise InputError(
            "no row has a value in every one of these columns: " + ", ".join(map(repr, frame.columns))
        )
    if not rows.all():
        lacking = ", ".join(map(repr, frame.columns[frame.isna().any()]))
        table.notes.append(f"{(~rows).sum()} of {len(rows)} rows lack a value of {lacking}, and get no fit.")
    options: dict[str, Any] = {"progress": sys.stderr.isatty()}
    if weights is not None:
        options["weights"] = table.weights(weights)[rows]
    return rows, options
