"""`rgcv smooth` and `rgcv additive`: reading the table, and writing and telling the results."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast

import click
import numpy as np

from .. import saved
from ..contracts.errors import InputError
from ..files import tables
from ..files.ownership import check_results, write_result
from ..files.tables import Dialect, read_table
from . import console
from .table_fits import Fitted, fit_additive, fit_formula, fit_smooth
from .tuning import Tuning


def smooth(x: tuple[str, ...], y: tuple[str, ...], shared: bool, response: str, **options: Any) -> None:
    if len(x) > 3:
        raise InputError("a surface has at most 3 -x columns; for more predictors use `rgcv additive`")
    if options["save"] and len(y) > 1:
        raise InputError("--save takes one -y column")
    _run(partial(fit_smooth, x=x, y=y, shared=shared, response=response), [*x, *y], max(len(y), 1), **options)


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
    has_family = options["tuning"].family or options["tuning"].family_options
    if formula is not None:
        if x or y or linear or categorical or term_family or has_family:
            raise InputError(
                "--formula names the columns and their terms, so leave out the options that do too"
            )
        _run(partial(fit_formula, formula=formula, response=response), [], **options)
        return
    if y is None:
        raise InputError("name the response with -y, or give a --formula")
    if term_family and has_family:
        raise InputError("--term-family cannot be combined with --family or --option")
    terms: dict[str, Any] = {"linear": linear, "categorical": categorical, "families": dict(term_family)}
    _run(partial(fit_additive, x=x, y=y, law=response, **terms), [*x, y, *linear, *categorical], **options)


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
    tuning: Tuning,
    save: Path | None,
    **dialect: Any,
) -> None:
    output = tables.output_name(path, output, "fit")
    reports = [report] if report else []
    if report and count > 1:
        reports = [report.with_stem(f"{report.stem}_{number + 1}") for number in range(count)]
    written = [output, *reports, *([save] if save else [])]
    check_results([path], written, force)
    with console.naming(path):
        table = read_table(path, Dialect(**dialect), [name for name in (*named, weights) if name])
        fits = fit(table, None if weights is None else table.find(weights), tuning)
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
