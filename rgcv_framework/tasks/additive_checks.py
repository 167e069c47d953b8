"""Whether an additive model's residuals are shared between rows, which it assumes that they are not."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from .. import registry
from ..contracts.arrays import Array
from ..contracts.design import Layout
from ..contracts.reduced import Effects
from ..contracts.verdict import Finding, Verdict
from ..engine.problem import Problem
from ..engine.rows.groups import Groups
from .screening import LEAST_TIED_SHARE, shared_error

FEWEST_ROWS = 50
# With fewer residual degrees of freedom, the noise's variance is in doubt by more than a third.
FEWEST_SPARE = 16
# Enough neighbours to measure their correlation to 0.01.
MOST_ROWS = 10_000
# Weaker correlations from row to row change the noise's power too little to matter.
LEAST_CORRELATION = 0.2
SIGNIFICANT = 4.0


def level_findings(problem: Problem, edf: float) -> tuple[Finding, ...]:
    spare = problem.observed - edf
    if problem.design.noise.known or spare >= FEWEST_SPARE:
        return ()
    text = f"Only {spare:.0f} degrees of freedom are left to tell noise from signal. Use fewer terms, or more rows."
    return (Finding(Verdict.UNCERTAIN, text),)


def residual_findings(
    problem: Problem, fit: Array, effects: Effects, names: Sequence[str], smooth: Sequence[int]
) -> tuple[Finding, ...]:
    design = problem.design
    assert design.x is not None
    rows = slice(None) if design.mask is None else design.mask
    x, y, fit = design.x.reshape(design.size, -1)[rows], problem.y[rows], fit[rows]
    if len(y) < FEWEST_ROWS:
        return ()
    weights = None if design.weights is None else design.weights[rows]
    scaled = (y - fit) * (1.0 if weights is None else np.sqrt(weights))
    curves = {names[column]: x[:, column] for column in smooth}
    found = [
        finding
        for column in smooth
        if x.shape[1] > 1
        for finding in _shared_by_value(
            names[column], x[:, column], y - fit, weights, partial(effects.effect, column)
        )
    ]
    found += _serial_by_row(scaled, y, curves)
    for column in smooth:
        # Neighbours must stay neighbours, so a large sample is cut, not thinned.
        values = x[:, column]
        near = values <= np.partition(values, min(len(y), MOST_ROWS) - 1)[min(len(y), MOST_ROWS) - 1]
        own = (y - fit)[near] + effects.effect(column, values[near])
        layout = Layout(shape=own.shape, x=values[near], weights=None if weights is None else weights[near])
        found += _serial_along(names[column], own, layout)
    return tuple(found[:1])


def _shared_by_value(
    name: str, x: Array, residuals: Array, weights: Array | None, effect: Callable[[Array], Array]
) -> Iterator[Finding]:
    if len(x) - np.count_nonzero(np.diff(np.sort(x))) < LEAST_TIED_SHARE * len(x):
        return
    values, labels = np.unique(x, return_inverse=True)
    pooled = Groups.of(
        labels, residuals + effect(values)[labels], np.ones(len(x)) if weights is None else weights
    )
    shared, edf = shared_error(values[:, None], pooled)
    if shared:
        yield Finding(
            Verdict.UNRELIABLE,
            f"Rows with the same {name!r} share an error (sd {np.sqrt(shared):.2g}), but the choice and the bands "
            f"assume independent noise. Their means call for about {edf - 1:.0f} degrees of freedom in that term. "
            "Average such rows, or add the predictor that is missing.",
        )


def _serial_along(name: str, partial: Array, layout: Layout) -> Iterator[Finding]:
    noise = registry.noise("auto").fit(partial, layout)
    doubted = any(finding.verdict is Verdict.UNCERTAIN for finding in noise.findings)
    if not noise.independent and noise.parameters()["correlation"] > (LEAST_CORRELATION if doubted else 0.1):
        yield Finding(
            Verdict.UNCERTAIN if doubted else Verdict.UNRELIABLE,
            f"The residuals look correlated along {name!r} ({noise.parameters()['correlation']:.2f} between "
            "neighbours), but the choice assumes independent noise, so that term may follow the noise. "
            "Average neighbouring rows, or add the predictor that is missing.",
        )


def _lag_one(values: Array) -> float:
    centred = values - values.mean()
    return float(centred[1:] @ centred[:-1] / max(centred @ centred, 1e-300))


def _serial_by_row(residuals: Array, y: Array, curves: dict[str, Array]) -> Iterator[Finding]:
    """Correlation from row to row misleads only if a smooth predictor shares it. Sorting by y would fake it."""
    least = max(LEAST_CORRELATION, SIGNIFICANT / np.sqrt(len(y)))
    correlation, steps = _lag_one(residuals), np.diff(y)
    if (
        correlation > least
        and steps.min() < 0 < steps.max()
        and any(_lag_one(x) > least for x in curves.values())
    ):
        yield Finding(
            Verdict.UNRELIABLE,
            f"The residuals are correlated from row to row ({correlation:.2f}), but the choice assumes independent "
            "noise, so the fit may be too rough. Average neighbouring rows, or add the predictor that is missing.",
        )
