"""Additive models: one smoothing parameter for each term."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, Unpack

import numpy as np

from .. import registry
from ..contracts.arrays import Array, H
from ..contracts.errors import InputError
from ..contracts.noise import WhiteNoise
from ..contracts.terms import Correlation
from ..contracts.verdict import Finding, Verdict
from ..engine.blas import single_threaded_blas
from ..engine.models.responses import Response, Robust
from ..engine.models.scoring import MOST_CORRELATION, Observed, Working, studied
from ..engine.models.study import ModelStudy
from ..engine.problem import Problem
from ..engine.study import Study
from . import inputs
from .additive_selection import AdditiveSelection, CurveSelection
from .axes import is_pandas, row_values
from .models.checks import Leftover, level_findings
from .models.columns import Table
from .models.formula import EXAMPLE, Call, Formula, Operand, parse
from .models.response import Target, left_side, named_response, read_target, refuse_law_as_family
from .models.skewed import on_simplest_scales
from .models.terms import Model, errors_along, from_columns, from_formula
from .models.view import TableView
from .options import Options, is_named, make_problem
from .screening import screened, takes_rows_as_given

RELIABLE, UNCERTAIN, UNRELIABLE = Verdict


def additive(
    X: Any,
    y: Any = None,
    family: Any = "spline",
    weights: Any = None,
    *,
    formula: str | None = None,
    response: str = "gaussian",
    offset: Any = None,
    linear: Any = (),
    categorical: Any = (),
    **options: Unpack[Options],
) -> AdditiveSelection:
    """Fit y as an intercept plus functions of the columns of X, and estimate the accuracy of every h.

    Args:
        X: An array `(n, d)`, a DataFrame or a dict of columns. Without a formula, text, truth values and pandas
            categories make categorical terms, numbers with at most two values linear ones, and other numbers and
            dates smooth ones. A row with a missing predictor is left out, and its fit is NaN.
        y: The n values, unless the formula names them. NaN marks a missing one, which the fit fills in.
        family: The curve family of the smooth terms. Or, as a list or a dict by column, each term's family,
            "linear" or "categorical". Splines are solved for directly, unless this is the family "backfitting".
        weights: Precisions: Var y_i = sigma^2 / w_i; for a binomial share, its trials. With a formula, also a
            column's name.
        formula: Such as `"y ~ dose + s(age) + re(subject)"`. It is parsed, and never run as code.
        response: "gaussian", "poisson", "binomial", "gamma", "negative-binomial" or "robust".
        offset: n values that are added on the link's scale. `predict` takes them as 0, unlike a formula's offset().
        linear: The columns, by name or position, that enter as straight lines.
        categorical: The columns whose values are labels.
        **options: See `Options`. `bounds` has one pair for each parameter.
    """
    refuse_law_as_family(family)
    table, law = Table.of(X), named_response(response)
    if isinstance(y, str) and formula is None:
        formula, y = y, None
    call = {"family": family, "linear": linear, "categorical": categorical}
    if formula is None:
        if y is None:
            raise InputError(f"give y, or a formula such as {EXAMPLE!r}")
        return _fit(AdditiveSelection, table, None, y, _label(y), weights, law, offset, call, options)
    if not is_named(family, "spline") or np.size(linear or ()) or np.size(categorical or ()):
        raise InputError("a formula says what each term is, so it takes no family, linear or categorical")
    weighing = [weights] if isinstance(weights, str) else []
    weights = table.columns[table.place(weights)] if weighing else weights
    parsed = parse(formula, table.names, registry.registry().names("term"), weighing)
    if bool(parsed.response) == (y is not None):
        raise InputError("give the response either to the left of the formula's ~, or as y")
    label = _label(y)
    if parsed.response:
        (y, weights), label = left_side(table, parsed.response, weights, law), parsed.response[0].text
    return _fit(
        AdditiveSelection,
        table,
        parsed,
        y,
        label,
        weights,
        law,
        offset,
        {"formula": "~" + formula.partition("~")[2]},
        options,
    )


def smooth_response(
    columns: Sequence[tuple[str, Any]],
    y: Any,
    family: Any,
    weights: Any,
    response: str,
    offset: Any,
    options: Options,
) -> AdditiveSelection:
    """`smooth` as an additive model of one term."""
    table, formula = Table.of(dict(columns)), None
    call = {"family": [family or "spline"], "linear": (), "categorical": ()}
    if len(table.columns) < len(columns):
        raise InputError("the columns of x need different names")
    if len(columns) > 1:
        if getattr(family, "name", family) not in (None, "thin-plate"):
            raise InputError("with a response or an offset, a surface is a thin-plate spline")
        own = {} if isinstance(family, str | None) else registry.options_of(family)
        operands = [Operand(name, ["column", name]) for name in table.names]
        formula, call = Formula([], [Call("s", "s", operands, own)], []), {}
    table = replace(table, index=None)
    return _fit(
        CurveSelection, table, formula, y, _label(y), weights, named_response(response), offset, call, options
    )


def _label(y: Any) -> Any:
    return getattr(y, "name", None)


def _fit(
    kind: type[AdditiveSelection],
    table: Table,
    formula: Formula | None,
    y: Any,
    label: Any,
    weights: Any,
    response: Response,
    offset: Any,
    call: dict[str, Any],
    options: Options,
) -> AdditiveSelection:
    count, y_name = len(table.columns[0]), "y" if label is None else str(label)
    target = read_target(y, weights, response, count, y_name)
    offsets = np.zeros(count) if offset is None else row_values(offset, "offset", count, "X")
    counted = ~np.isnan(target.y) if target.weights is None else ~np.isnan(target.y) & (target.weights != 0)
    if not np.isfinite(offsets[counted]).all():
        raise InputError("the offset must be finite in every row that counts")
    model = from_formula(table, formula, counted) if formula else from_columns(table, counted=counted, **call)
    call = call | {
        "y": target.y,
        "weights": target.weights,
        "response": response.name,
        "offset": offset,
        **options,
    }
    placed = model.placed
    model = model._replace(offset=model.offset + offsets[placed])
    target = target._replace(y=target.y[placed], weights=None if weights is None else target.weights[placed])  # type: ignore[index]
    with single_threaded_blas():
        model, rescaled = on_simplest_scales(model, target, options)
    if options.get("focus") is not None:
        options = options | {"focus": row_values(options["focus"], "focus", count, "X")[placed]}
    dropped = f"{count - len(model.x)} of {count} rows had a missing predictor, and were left out."
    view = TableView(
        task="smooth" if kind is CurveSelection else "additive",
        x_names=tuple(model.names),
        y_name=y_name,
        loss=TableView.loss if type(response) is Response else "deviance from the truth",
        findings=target.findings + rescaled + (() if placed.all() else (Finding(RELIABLE, dropped),)),
        axes=(),
        placed=None if placed.all() else placed,
        index=y.index if is_pandas(y, "Series") else table.index,
        label=label,
        frame=replace(model.frame, label=label, points=kind is CurveSelection),
        parts=tuple(model.parts),
        formula=formula,
        given=model.given,
        call=call,
    )
    # The matrices are small, and NumPy's and SciPy's pools of threads only get in each other's way.
    with single_threaded_blas():
        study, view = _screened_study(model, target, options, view)
        view = replace(view, findings=(*view.findings, *_findings(study, model)))
    return kind(study, study.outcome.choice, view)


def _screened_study(
    model: Model, target: Target, options: Options, view: TableView
) -> tuple[ModelStudy, TableView]:
    def fit(y: Array, weights: Array | None, changes: Options) -> ModelStudy:
        return _study(model, target._replace(y=y, weights=weights), options, changes)

    if type(target.response) is not Response:
        # Counts repeat by nature, and their law or their loss says what an outlier is.
        return fit(target.y, target.weights, {}), view
    # The rules for the rows of a curve do not hold for a lone category or random effect.
    is_curve = model.x.shape[1] > 1 or (
        model.parts[0].kind in ("smooth", "linear") and not model.offset.any()
    )
    x = model.x if is_curve else np.tile(model.x, 2)
    study, screening = screened(fit, x, target.y, target.weights, options, replace(view, task="additive"))
    assert isinstance(study, ModelStudy)
    return study, replace(screening, task=view.task)


def _study(model: Model, target: Target, options: Options, changes: Options) -> ModelStudy:
    y, weights, response, _ = target
    linear = type(response) is Response
    values = y - np.nan_to_num(model.offset) if linear else y
    if options.get("sigma") is None and is_named(options.get("noise"), "auto", "white"):
        changes = changes | {"noise": _white_noise(values, weights)}
    elif not linear:
        raise InputError(
            f"the response {response.name!r} says what the noise is, so it takes no sigma or noise"
        )
    problem = make_problem(values, model.family, model.x, weights, None, **options | changes)
    design = problem.design
    if not (design.noise.is_white or (model.errors is None and _is_plain(model))):
        raise InputError("a noise model other than white is for models with one term for each column")
    if model.errors and not problem.capabilities.reweighted:
        raise InputError("ar() needs every curve to be a spline")
    rows = slice(None) if design.mask is None else np.flatnonzero(design.mask)
    prior = np.ones(problem.observed) if design.weights is None else design.weights[rows]
    data = Observed(rows, y[rows], prior, model.offset[rows], response)
    working = Working(problem, data, response.start(data.y, prior))
    if not linear:
        constant = problem.constant and not np.ptp(data.offset) and not response.discrete
        working = replace(working, problem=replace(problem, constant=constant)).at(working.eta)
    said: list[Finding] = []
    doubts: list[Finding] = []

    def detect(working: Working, h: H) -> Working:
        left, mends = Leftover(working.problem, h, model.parts, model.names), not takes_rows_as_given(options)
        found = list(left.serial(stiff=True))
        for serial in found if mends else ():
            errors = errors_along(serial.name, serial.column)
            # In doubt a lone curve keeps its detail, but a term would take the other terms' effects with it.
            if (not serial.doubted or len(model.parts) > 1) and _is_one_series(errors, working.problem):
                doubts[:] = serial.modelled()
                return replace(working, errors=errors)
        said[:] = [each.unmodelled() for each in found[:1]]
        if mends and left.floor and response.link == "identity":
            return replace(working, floor=left.floor.transfer(y))
        return working

    working, study = studied(replace(working, errors=model.errors), detect)
    if isinstance(robust := working.response, Robust) and not study.noise_free:
        left = Leftover(working.problem, working.problem.h(study.outcome.choice), model.parts, model.names)
        if trusted := left.beside_steps(working, robust.scale):
            # The fit that ignored the step has read the noise without it.
            floor = WhiteNoise(shape=y.shape, sigma=float(np.sqrt(study.outcome.variance)))
            data = data._replace(response=replace(robust, trusted=trusted))
            working, study = studied(replace(working, data=data, floor=floor).at(working.eta), detect)
    own = {field.name: getattr(study, field.name) for field in fields(Study)}
    return ModelStudy(
        **own, working=working, offset=model.offset, serial=tuple(doubts if working.errors else said)
    )


def _is_plain(model: Model) -> bool:
    own = [part.columns for part in model.parts] == [(column,) for column in range(model.x.shape[1])]
    return own and not model.offset.any()


def _is_one_series(errors: Correlation, problem: Problem) -> bool:
    try:
        errors.whitening(problem.design, 0.0)
    except InputError:
        return False
    return True


def _white_noise(y: Array, weights: Array | None) -> WhiteNoise:
    """No two rows are neighbours in every column, so only the fit can tell the level; this is its ceiling."""
    data = inputs.observations(y, weights)
    squares = (data.y - np.average(data.y, weights=data.weights)) ** 2
    scale = np.sqrt(np.mean(squares if data.weights is None else (data.weights * squares)[data.weights > 0]))
    return WhiteNoise(shape=y.shape, sigma=1.0 if data.constant else float(scale), known=False)


def _findings(study: ModelStudy, model: Model) -> list[Finding]:
    problem, working, choice = study.problem, study.working, study.outcome.choice
    found = working.response.findings(study.outcome.variance)
    if working.separated:
        text = (
            "The terms separate y: for some rows the likeliest mean lies at the very edge of its range, as for a "
            "level with no events. Firth's correction keeps the fit finite, but there it is only a bound."
        )
        found.append(Finding(UNCERTAIN, text))
    if not working.converged:
        text = f"The fit of the {working.response.name} response has not converged. Try fewer terms, or another law."
        found.append(Finding(UNRELIABLE, text))
    if working.errors:
        text = f"The errors are correlated along {working.errors.name!r} ({working.correlation:.2f} between neighbours)"
        if abs(working.correlation) > MOST_CORRELATION - 1e-3:
            found.append(
                Finding(
                    UNRELIABLE, f"{text}. They wander like a random walk, which no trend can be told from."
                )
            )
        else:
            found.append(Finding(RELIABLE, f"{text}; this is allowed for."))
    if study.noise_free or not problem.design.noise.is_white:
        return found
    shared = list(study.serial)
    if not working.errors:
        left = Leftover(problem, problem.h(choice), model.parts, model.names)
        shared = [*left.shared(), *shared, *left.interactions(model.parts)]
        shared += [] if working.is_reduced else [each.unmodelled() for each in left.serial(stiff=False)]
    spare = () if working.response.fixed else level_findings(problem, study.outcome.terms(choice).edf)
    return [*found, *shared[:1], *spare]
