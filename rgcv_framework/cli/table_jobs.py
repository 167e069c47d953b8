"""`rgcv smooth` and `rgcv additive`: from a table's columns to a task, and back."""

import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import click
import numpy as np
import pandas as pd

import rgcv_framework as rgcv

from .. import saved
from ..contracts.arrays import Array
from ..contracts.errors import InputError
from ..files import tables
from ..files.disk import check_targets
from ..files.ownership import check_replaceable, write_result
from ..files.tables import Dialect, Table, read_table
from ..files.tables.cells import name_key
from ..registry import registry
from ..tasks.models.formula import parse
from . import console
from .options import Settings

_MARKS = {"point": ".", "comma": ",", None: None}
#: A column of text with fewer rows than this for each level is taken for names or remarks.
_ROWS_PER_LEVEL = 2


class Fitted(NamedTuple):
    """A selection made from the table's `rows`, and any columns to add besides the fit and the band."""

    selection: "rgcv.Selection"
    rows: Array
    extras: dict[str, Array]


def smooth(x: tuple[str, ...], y: tuple[str, ...], shared: bool, response: str, **options: Any) -> None:
    if len(x) > 3:
        raise InputError("a surface has at most 3 -x columns; for more predictors use `rgcv additive`")
    if options["save"] and len(y) > 1:
        raise InputError("--save takes one -y column")
    _run(
        partial(_fit_smooth, x=x, y=y, shared=shared, response=response), [*x, *y], max(len(y), 1), **options
    )


def additive(
    x: tuple[str, ...],
    y: str | None,
    formula: str | None,
    response: str,
    linear: tuple[str, ...],
    categorical: tuple[str, ...],
    term_family: tuple[tuple[str, str], ...],
    **options: Any,
) -> None:
    has_family = options["settings"].family or options["settings"].family_options
    if formula is not None:
        if x or y or linear or categorical or term_family or has_family:
            raise InputError(
                "--formula names the columns and their terms, so leave out the options that do too"
            )
        _run(partial(_fit_formula, formula=formula, response=response), [], **options)
        return
    if y is None:
        raise InputError("name the response with -y, or give a --formula")
    if term_family and has_family:
        raise InputError("--term-family cannot be combined with --family or --option")
    terms: dict[str, Any] = {"linear": linear, "categorical": categorical, "families": dict(term_family)}
    _run(partial(_fit_additive, x=x, y=y, law=response, **terms), [*x, y, *linear, *categorical], **options)


def opened(
    path: Path, wanted: list[str], decimal: str | None, delimiter: str | None, **reading: Any
) -> Table:
    delimiter = "\t" if delimiter in ("tab", r"\t") else delimiter
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InputError(f"--delimiter takes one character, or tab, not {delimiter!r}")
    return read_table(path, Dialect(decimal=_MARKS[decimal], delimiter=delimiter, **reading), wanted)


def _run(
    fit: Callable[..., list[Fitted]],
    named: list[str],
    count: int = 1,
    *,
    path: Path,
    output: Path | None,
    report: Path | None,
    as_json: bool,
    force: bool,
    weights: str | None,
    level: float,
    settings: Settings,
    save: Path | None,
    **reading: Any,
) -> None:
    output = tables.output_name(path, output, "fit")
    reports = [report] if report else []
    if report and count > 1:
        reports = [report.with_stem(f"{report.stem}_{number + 1}") for number in range(count)]
    written = [output, *reports, *([save] if save else [])]
    check_targets([path], written)
    for target in written:
        check_replaceable(target, force)
    with console.naming(path):
        table = opened(path, [name for name in (*named, weights) if name], **reading)
        fits = fit(table, None if weights is None else table.find(weights), settings)
        added = {}
        for selection, rows, extras in fits:
            low, high = selection.band(level)
            prefix = f"{selection.view.y_name}_" if count > 1 else ""
            for name, values in {"fit": selection.fit, "fit_low": low, "fit_high": high, **extras}.items():
                added[prefix + name] = np.full(len(rows), np.nan)
                added[prefix + name][rows] = values
        content = tables.encode(table, added, output.suffix, seal=True)
    if save:
        if table.has_shifted:
            raise InputError(
                "a model cannot be saved with a column that was counted from an origin; subtract one"
            )
        write_result(save, saved.encoded(fits[0].selection), force)
    write_result(output, content, force)
    remarks = tables.losses(table, content)
    for target, fitted in zip(reports, fits, strict=False):
        from ..report.page import render

        notes = [*table.notes, *remarks]
        write_result(
            target,
            render(fitted.selection, title=path.name, notes=notes, command=console.command_line()),
            force,
        )
    if count == 1:
        if fits[0].selection.view.task == "additive":
            click.echo(f"{cast(Any, fits[0].selection).summary()}\n", err=True)
        console.announce(fits[0].selection.to_dict(), table.notes, remarks, written, as_json)
        return
    summaries = [{"y": fitted.selection.view.y_name} | fitted.selection.to_dict() for fitted in fits]
    for summary in summaries:
        first, last = summary is summaries[0], summary is summaries[-1]
        notes = [*table.notes * first, f"The column {summary['y']!r}:"]
        console.announce(summary, notes, remarks * last, written * last, as_json=False)
    if as_json:
        console.print_json(summaries)


def _fit_smooth(
    table: Table,
    weights: int | None,
    settings: Settings,
    x: Sequence[str],
    y: Sequence[str],
    shared: bool,
    response: str,
) -> list[Fitted]:
    xs, ys = [table.find(name) for name in x], [table.find(name) for name in y]
    if len(set(ys)) < len(ys):
        raise InputError(f"-y names a column twice: {table.listing(ys)}")
    xs, ys = _smooth_columns(table, xs, ys, weights)
    values = pd.DataFrame({table.label(column): _response(table, column, response) for column in ys})
    frame = pd.DataFrame(
        {table.label(c): table.positions(c) for c in xs} or {"row": np.arange(len(values)) + 1}
    )
    # The reasons name rows by these labels.
    frame.index = values.index = pd.RangeIndex(1, len(values) + 1)
    rows, options = _usable_rows(table, frame, weights)
    table.notes.append(f"Smoothed {table.listing(ys)} against {table.listing(xs) or 'the row number'}.")
    options |= settings.keywords("thin-plate" if len(xs) > 1 else "spline") | {"response": response}
    positions = frame[rows] if len(xs) > 1 else frame[rows].iloc[:, 0]
    if shared and len(ys) > 1:
        return [
            Fitted(each, rows, {}) for each in rgcv.smooth(positions, values[rows], shared=True, **options)
        ]
    return [Fitted(rgcv.smooth(positions, column, **options), rows, {}) for _, column in values[rows].items()]


def _smooth_columns(
    table: Table, xs: list[int], ys: list[int], weights: int | None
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


def _fit_additive(
    table: Table,
    weights: int | None,
    settings: Settings,
    x: Sequence[str],
    y: str,
    law: str,
    linear: Sequence[str],
    categorical: Sequence[str],
    families: dict[str, str],
) -> list[Fitted]:
    response = table.find(y)
    straight, labels = ([table.find(name) for name in names] for names in (linear, categorical))
    chosen = [table.find(name) for name in x] or _predictors(table, [response, weights], labels)
    chosen = list(dict.fromkeys([*chosen, *straight, *labels, *map(table.find, families)]))
    if response in chosen:
        raise InputError(f"the column {table.label(response)!r} cannot be both a predictor and the response")
    if not chosen:
        raise InputError(f"it has no column to predict {table.label(response)!r} from")
    texts = [column for column in chosen if table.kind(column) == "text" and column not in straight]
    frame = _frame(table, chosen, [*labels, *texts])
    rows, options = _usable_rows(table, frame, weights)
    table.notes.append(f"Modelled {table.label(response)!r} on {table.listing(chosen)}.")
    options |= settings.keywords("spline")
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


def _fit_formula(
    table: Table, weights: int | None, settings: Settings, formula: str, response: str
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
    options |= settings.keywords() | {"formula": formula, "response": response}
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


def _response(table: Table, column: int, response: str) -> Any:
    labelled = response == "binomial" and table.kind(column) == "text"
    return pd.Categorical(table.categories(column)) if labelled else table.numbers(column)


def _frame(table: Table, chosen: list[int], labels: list[int]) -> pd.DataFrame:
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


def _predictors(table: Table, taken: list[int | None], labels: list[int]) -> list[int]:
    """Every other column, except those that can explain nothing or everything."""
    chosen: list[int] = []
    unused: list[int] = []
    for column in table.usable():
        if column not in taken:
            present = [text for text in table.categories(column) if text is not None]
            levels = len(set(present))
            is_remark = table.kind(column) == "text" and levels * _ROWS_PER_LEVEL > len(present)
            (unused if (is_remark or levels < 2) and column not in labels else chosen).append(column)
    if unused:
        table.notes.append(f"Not used, being constant or mere names: {table.listing(unused)}.")
    return chosen


def _usable_rows(table: Table, frame: pd.DataFrame, weights: int | None) -> tuple[Array, dict[str, Any]]:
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
