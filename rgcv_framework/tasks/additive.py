"""Additive models: one smoothing parameter for each term."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack, cast

import numpy as np

from .. import registry
from ..contracts.arrays import Array, Mask
from ..contracts.errors import InputError
from ..contracts.noise import WhiteNoise
from ..contracts.reduced import Additive
from ..contracts.verdict import Finding, Verdict
from ..engine.blas import single_threaded_blas
from ..engine.study import Study, run
from . import inputs
from .additive_checks import level_findings, residual_findings
from .additive_columns import Column, Table, holds_categories
from .additive_selection import AdditiveSelection, TableView
from .axes import is_pandas, row_values
from .options import Options, is_named, make_problem
from .screening import screened

# With fewer distinct values, a column gets a spline whatever the common family: that can do with three.
FEWEST_FOR_ANY_FAMILY = 8


def additive(
    X: Any,
    y: Any,
    family: Any = "spline",
    weights: Any = None,
    *,
    linear: Any = (),
    categorical: Any = (),
    **options: Unpack[Options],
) -> AdditiveSelection:
    """Fit y as an intercept plus one function of each column of X, and estimate the accuracy of every h.

    Args:
        X: An array `(n, d)`, a DataFrame or a dict of columns. Text, truth values and pandas categories make
            categorical terms, numbers with at most two values linear ones, and other numbers and dates smooth
            ones. A row with a missing predictor is left out, and its fit is NaN.
        y: The n values. NaN marks a missing one, which the fit fills in.
        family: The curve family of the smooth terms. Or, as a list or a dict by column, each term's family,
            "linear" or "categorical". Splines are solved for directly, unless this is the family "backfitting".
        weights: Precisions: Var y_i = sigma^2 / w_i.
        linear: The columns, by name or position, that enter as straight lines.
        categorical: The columns whose values are labels.
        **options: See `Options`. `bounds` has one pair for each smooth term, and the noise is white by default.
    """
    table = Table.of(X)
    for name in table.names:
        table.place(name)
    common, chosen, direct = _read_family(family, table)
    for kind, keys in (("linear", linear), ("categorical", categorical)):
        for key in () if keys is None else [keys] if np.isscalar(keys) else keys:
            if chosen.setdefault(table.place(key), kind) != kind:
                raise InputError(f"the column {key!r} is given two kinds of term")
    labels = [_is_label(table, place, chosen.get(place), common) for place in range(len(table.columns))]
    columns = [
        Column.of(name, values, categorical=label)
        for name, values, label in zip(table.names, table.columns, labels, strict=True)
    ]
    count = len(table.columns[0])
    values = row_values(y, "y", count, "X")
    weights = None if weights is None else row_values(weights, "weights", count, "X")
    counted = ~np.isnan(values) if weights is None else ~np.isnan(values) & (weights != 0)
    columns, x, placed = _encode(table, columns, counted)
    terms = [
        "categorical" if label else chosen.get(place) or _default_term(x[counted[placed], place], common)
        for place, label in enumerate(labels)
    ]
    values, weights = values[placed], None if weights is None else weights[placed]
    if options.get("focus") is not None:
        options["focus"] = row_values(options["focus"], "focus", count, "X")[placed]
    model = registry.family("backfitting", terms=terms, direct=direct, names=table.names)
    dropped = f"{count - len(x)} of {count} rows had a missing predictor, and were left out."
    view = TableView(
        task="additive",
        x_names=tuple(table.names),
        y_name="y" if getattr(y, "name", None) is None else str(y.name),
        findings=() if placed.all() else (Finding(Verdict.RELIABLE, dropped),),
        axes=(),
        placed=None if placed.all() else placed,
        index=y.index if is_pandas(y, "Series") else table.index,
        label=getattr(y, "name", None),
        columns=tuple(columns),
        families=tuple(str(getattr(term, "name", term)) for term in terms),
        labelled=table.labels is not None,
    )

    def fit(values: Array, weights: Array | None, changes: Options) -> Study:
        if options.get("sigma") is None and is_named(options.get("noise"), "auto", "white"):
            changes = changes | {"noise": _white_noise(values, weights)}
        return run(make_problem(values, model, x, weights, None, **options | changes))

    # The matrices are small, and NumPy's and SciPy's pools of threads only get in each other's way.
    with single_threaded_blas():
        study, view = screened(fit, x, values, weights, options, view)
        study = _with_residual_checks(study, view)
    return AdditiveSelection(study, study.outcome.choice, view)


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


def _is_label(table: Table, place: int, chosen: Any, common: Any) -> bool:
    if chosen is not None:
        return bool(chosen == "categorical")
    return common == "categorical" or holds_categories(table.columns[place], table.names[place])


def _default_term(x: Array, common: Any) -> Any:
    # The first rows nearly always settle it.
    distinct = len(np.unique(x[:100]))
    if distinct < FEWEST_FOR_ANY_FAMILY:
        distinct = len(np.unique(x))
    if distinct < 3 or common == "linear":
        return "linear"
    return "spline" if distinct < FEWEST_FOR_ANY_FAMILY else common


def _encode(table: Table, columns: list[Column], counted: Mask) -> tuple[list[Column], Array, Mask]:
    """The columns, told which levels were fitted; the complete rows as floats; and which rows those are."""
    encoded = [column.encode(values) for column, values in zip(columns, table.columns, strict=True)]
    gaps = np.isnan(encoded)
    placed = np.asarray(~gaps.any(axis=0))
    if (complete := int(np.sum(placed & counted))) < inputs.FEWEST_VALUES:
        worst = int(np.argmax(gaps.sum(axis=1)))
        cause = f"; {columns[worst].name!r} is missing in {gaps[worst].sum()}" if gaps.any() else ""
        raise InputError(
            f"at least {max(inputs.FEWEST_VALUES, len(columns) + 2)} complete rows are needed, "
            f"but there are {complete} of {len(placed)}{cause}"
        )
    used, told = placed & counted, list(columns)
    for place, (column, codes) in enumerate(zip(columns, encoded, strict=True)):
        if column.levels is not None:
            told[place] = replace(column, fitted=np.isin(np.arange(len(column.levels)), codes[used]))
            placed &= np.isin(codes, codes[used])
    return told, np.column_stack([codes[placed] for codes in encoded]), placed


def _white_noise(y: Array, weights: Array | None) -> WhiteNoise:
    """No two rows are neighbours in every column, so only the fit can tell the level; this is its ceiling."""
    data = inputs.observations(y, weights)
    squares = (data.y - np.average(data.y, weights=data.weights)) ** 2
    scale = np.sqrt(np.mean(squares if data.weights is None else (data.weights * squares)[data.weights > 0]))
    return WhiteNoise(shape=y.shape, sigma=1.0 if data.constant else float(scale), known=False)


def _with_residual_checks(study: Study, view: TableView) -> Study:
    problem = study.problem
    h, noise = problem.h(study.outcome.choice), problem.design.noise
    fit = study.fit(h)
    if study.noise_free or not noise.is_white:
        return study
    effects = cast(Additive, problem.smoother).effects(problem.y, h)
    found = residual_findings(problem, fit, effects, view.x_names, view.smooth)
    found += level_findings(problem, study.outcome.terms(study.outcome.choice).edf)
    design = replace(problem.design, noise=replace(noise, findings=(*noise.findings, *found)))
    return replace(study, problem=replace(problem, design=design))
