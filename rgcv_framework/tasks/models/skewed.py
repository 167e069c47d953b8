"""A spline has one stiffness along its whole column. So a very skewed one is put on a log scale, if that is simpler."""

import contextlib
from dataclasses import replace
from typing import Any

import numpy as np

from ... import registry
from ...contracts.arrays import Array
from ...contracts.design import Layout
from ...contracts.errors import InputError
from ...contracts.noise import WhiteNoise
from ...contracts.skew import is_skewed
from ...contracts.terms import Part
from ...contracts.verdict import Finding, Verdict
from ...engine.ridge import Reduction
from ...engine.rows.outliers import along_curve
from ..options import Options, is_named, make_problem
from .log_scale import LogScale, rescaled
from .response import Target
from .terms import Model

#: The scales are compared on at most this many rows.
MOST_ROWS = 5000
#: Residuals count up to this many times their median size, so that heavy tails hide nothing.
WILD = 8.0


def on_simplest_scales(model: Model, target: Target, options: Options) -> tuple[Model, tuple[Finding, ...]]:
    """`bounds` are in the columns' own units, and a noise model other than white is read along them."""
    if options.get("bounds") is not None or not is_named(options.get("noise"), "auto", "white"):
        return model, ()
    weights = np.ones(len(target.y)) if target.weights is None else target.weights
    rows = np.flatnonzero(np.isfinite(target.y) & (weights > 0))
    if not len(rows):
        return model, ()
    columns = [c for c in range(model.x.shape[1]) if _is_free(model, c) and is_skewed(model.x[rows, c])]
    if not columns:
        return model, ()
    # The sample must not depend on the order of the rows.
    rows = rows[np.lexsort((target.y[rows], model.x[rows, columns[0]]))[:: -(-len(rows) // MOST_ROWS)]]
    y, weights, response = target.y[rows], weights[rows], target.response
    if response.link != "identity":
        eta = response.start(y, weights)
        residuals, weights = response.working(y, eta, weights)
        y = eta + residuals
    # A first fit would follow a gross outlier, on any scale.
    sound = ~along_curve(model.x[rows, columns[0]], y - model.offset[rows], np.sqrt(weights))
    rows, y, weights = rows[sound], y[sound], weights[sound]
    scales: dict[int, LogScale] = {}
    # The fit itself will say what is wrong with these rows, if anything is.
    with contextlib.suppress(InputError):
        # One column's misfit may hide another's.
        while left := [column for column in columns if column not in scales]:
            x = rescaled(model.x[rows], scales.items())
            if not (found := _simpler_scales(model, left, x, y - model.offset[rows], weights)):
                break
            scales |= found
    if not scales:
        return model, ()
    frame = replace(model.frame, scales=tuple(map(scales.get, range(model.x.shape[1]))))
    notes = tuple(_finding(model.names[column], scales[column]) for column in sorted(scales))
    return model._replace(x=rescaled(model.x, scales.items()), frame=frame), notes


def _is_curve(part: Part) -> bool:
    """Whether it is a spline that is not periodic."""
    return part.family == "spline" and (part.extends or (bool(part.held) and part.limit == Part.limit))


def _is_free(model: Model, column: int) -> bool:
    """Whether it is a bare column with a spline, and every term that reads it could bend to any scale."""
    readers = [part for part in model.parts if column in part.columns]
    bends = all(
        (_is_curve(part) or part.family == "tensor") and part.columns.index(column) < _shown(part)
        for part in readers
    )
    is_time = model.errors is not None and column in model.errors.columns
    is_bare = model.frame.variables[column][0] == "column"
    return is_bare and bends and not is_time and any(map(_is_curve, readers))


def _shown(part: Part) -> int:
    return len(part.columns) - len(part.held)


def _simpler_scales(
    model: Model, columns: list[int], x: Array, y: Array, weights: Array
) -> dict[int, LogScale]:
    """Each curve's partial residuals from a first fit are judged as `smooth` judges a series."""
    noise = WhiteNoise(shape=(), sigma=1.0, known=False)
    problem = make_problem(y, model.family, x, weights, noise=noise, replicates=0, workers=1)
    additive = problem.capabilities.additive
    reader: Any = registry.noise("auto")
    if problem.constant or not (additive and problem.capabilities.reduced):
        return {}
    h = Reduction(problem).likeliest()[0]
    effects, residuals = additive.effects(problem.y, h), y - problem.apply(problem.y, h)
    reach = WILD * np.median(np.abs(residuals) * np.sqrt(weights)) / np.sqrt(weights)
    residuals, found = np.clip(residuals, -reach, reach), {}
    for term, part in enumerate(model.parts):
        if not (_is_curve(part) and (column := part.columns[0]) in columns) or column in found:
            continue
        factors = _factors(model, part, x)
        own = factors != 0
        values = (effects.effect(term, x[own][:, part.columns]) + residuals[own]) / factors[own]
        layout = Layout(shape=values.shape, x=x[own, column], weights=(weights * factors**2)[own])
        scale = LogScale.of(x[:, column])
        if reader.is_simpler(values, layout, scale.applied):
            found[column] = scale
    return found


def _factors(model: Model, part: Part, x: Array) -> Array:
    """What multiplies the curve in each row: its `by` column, or the indicator of its level."""
    if not part.held:
        return np.ones(len(x))
    by = part.columns[-1]
    return x[:, by] if model.frame.variables[by][0] != "labels" else 1.0 * (x[:, by] == part.held[-1])


def _finding(name: str, scale: LogScale) -> Finding:
    return Finding(
        Verdict.RELIABLE,
        f"{name!r} is very skewed, and its curve is much simpler on a log scale, so it was fitted on one: "
        f"asinh(({name} {'+-'[scale.origin >= 0]} {abs(scale.origin):.3g}) / {scale.unit:.3g}). Its h, and any "
        f"straight line, refer to that scale. To keep the column's own, write s(I({name})) in a formula.",
    )
