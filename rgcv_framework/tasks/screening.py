"""Fitting a table as it comes: rows that are no measurements of their own are set aside, and named."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from scipy import spatial, special

from ..contracts.arrays import Array, Mask
from ..contracts.design import Layout
from ..contracts.errors import InputError
from ..contracts.noise import WhiteNoise
from ..contracts.sorting import sorting
from ..contracts.verdict import Finding, Verdict
from ..engine.rows import groups, outliers, repeats
from ..engine.study import Study, run
from ..engine.view import View
from . import inputs
from .options import Options, is_named, make_problem

RELIABLE, UNCERTAIN, UNRELIABLE = Verdict
#: Ties among fewer than this share of the rows cannot mislead the choice.
LEAST_TIED_SHARE = 0.1
#: This many means show a shared error as well as all do.
MOST_MEANS = 300
MOST_NAMED, MOST_REFITS = 8, 2
#: A fit that has chased an outlier gives it a leverage near 1, which says nothing of how well others predict it.
LEAST_SLACK = 0.3
KEEP = "To take every row as it is, pass noise='white'."
LEFT_IN = "Leave out sigma, the criterion and the noise model, and this is allowed for."

Shown = TypeVar("Shown", bound=View)
#: From y, the weights and changes to the options, to the finished study.
Fit = Callable[[Array, Array | None, Options], Study]


def takes_rows_as_given(options: Options) -> bool:
    """Whoever names a criterion or the noise has said what the rows are, and is only told of their faults."""
    named = not is_named(options.get("criterion"), "auto", "steady") or not is_named(
        options.get("noise"), "auto"
    )
    return named or options.get("sigma") is not None


def screened(
    fit: Fit, x: Array | None, y: Array, weights: Array | None, options: Options, view: Shown
) -> tuple[Study, Shown]:
    """The study, and the view with what was found. Without x, y is a series."""
    rows = _Rows(x, y, weights, view, mends=not takes_rows_as_given(options))
    rows.drop_repeats()
    if rows.is_curve:
        rows.drop_outliers(outliers.along_curve(rows.points[:, 0], rows.values, rows.roots))
    additive = view.task == "additive"
    if rows.is_curve or not additive:
        rows.pool()
    study = fit(rows.y, rows.weights, {})
    if not rows.is_curve and not study.noise_free:
        count = len(rows.order)
        rows.drop_outliers(_outliers_by_refit(rows, study, fit, scattered=not additive))
        study = study if len(rows.order) == count else fit(rows.y, rows.weights, {})
    if not study.noise_free:
        rows.name_rounding(study.fit(study.problem.h(study.outcome.choice)))
    return study, replace(view, findings=(*view.findings, *rows.found), set_aside=rows.set_aside)


def shared_error(x: Array, pooled: groups.Groups) -> tuple[float, float]:
    """The variance of an error for each of the groups at x, and the degrees of freedom that their means call for."""
    tied = pooled.freedom >= LEAST_TIED_SHARE * len(pooled.labels)
    if len(x) < groups.FEWEST_GROUPS or not tied or not np.ptp(pooled.means):
        return 0.0, np.inf
    spreads = np.maximum(x.std(axis=0), 1e-300)
    distances = np.linalg.norm((x - np.median(x, axis=0)) / spreads, axis=1)
    which = np.sort(np.argsort(distances, kind="stable")[:MOST_MEANS])
    family, noise = (
        "spline" if x.shape[1] == 1 else "thin-plate",
        WhiteNoise(shape=(), sigma=1.0, known=False),
    )
    means, totals = pooled.means[which], pooled.totals[which]
    try:
        study = run(
            make_problem(means, family, x[which] / spreads, totals, noise=noise, replicates=0, workers=1)
        )
    except InputError:
        # These points determine no surface.
        return 0.0, np.inf
    edf, fit = study.outcome.terms(study.outcome.choice).edf, study.fit(study.problem.h(study.outcome.choice))
    return 0.0 if study.noise_free else pooled.shared_variance(which, fit, edf), edf * len(x) / len(which)


class _Rows:
    """A table on its way to the fit.

    Attributes:
        y: NaN where a row is missing or set aside.
        order: The other rows, by x and then by y. `points`, `values` and the weights' `roots` are in that order.
        tied: Whether each but the first has the x of the one before.
    """

    def __init__(self, x: Array | None, y: Array, weights: Array | None, view: View, *, mends: bool) -> None:
        data = inputs.observations(y, weights)
        # A long table has no room for copies; y gets one when a row is set aside.
        x = np.arange(float(y.size)) if x is None else np.reshape(x, inputs.positions(x, y.shape).shape)
        self.x, self.y, self.weights = x.reshape(len(y), -1).astype(float, copy=False), y, weights
        self.is_curve, self.view, self.mends = x.ndim == 1, view, mends
        #: Held, so that the noise model and the probes share it.
        self._sorting = sorting(self.x[:, 0])
        order = Layout(shape=y.shape, x=x, weights=data.weights).order(data.y)
        self._arrange(order if data.mask is None else order[data.mask[order]])
        self.found: list[Finding] = []
        self.set_aside = 0

    def _arrange(self, order: Array) -> None:
        self.order, self.values, whole = (
            order,
            self.y.take(order),
            self.is_curve and len(order) == len(self.y),
        )
        self.points = self._sorting.values[:, None] if whole else self.x.take(order, axis=0)
        self.roots = (
            np.broadcast_to(1.0, order.shape) if self.weights is None else np.sqrt(self.weights[order])
        )
        self.tied: Mask = (self.points[1:] == self.points[:-1]).all(axis=1)

    def _drop(self, faulty: Mask, fault: str, remedy: str, verdict: Verdict) -> bool:
        """Whether these of the ordered rows were set aside."""
        if not faulty.any() or np.sum(~faulty) < inputs.FEWEST_VALUES:
            return False
        if not self.mends:
            self.found.append(Finding(UNCERTAIN if verdict is RELIABLE else UNRELIABLE, f"{fault} {LEFT_IN}"))
            return False
        self.found.append(Finding(verdict, f"{fault} {remedy} {KEEP}"))
        self.y = self.y.copy()
        self.y[self.order[faulty]] = np.nan
        self._arrange(self.order[~faulty])
        self.set_aside += int(faulty.sum())
        return True

    def drop_repeats(self) -> None:
        values, tied = self.values, self.tied
        if not np.any(values[1:] == values[:-1]):
            return
        if self.is_curve and (held := repeats.held(tied, values)).any():
            fault = f"{held.sum()} rows repeat the value before them, as held readings do."
            self._drop(held, fault, "Only the first of each run was fitted.", UNCERTAIN)
            return
        copies = repeats.copies(tied, values)
        # Of equal rows, the first is kept.
        self._arrange(self.order[np.lexsort((self.order, np.cumsum(~copies)))])
        fault = f"{copies.sum()} rows are exact duplicates of others: {self._names(copies)}."
        self._drop(copies, fault, "Each was counted once.", RELIABLE)

    def drop_outliers(self, gross: Mask) -> None:
        count = "One gross outlier lies" if gross.sum() == 1 else f"{gross.sum()} gross outliers lie"
        remedy = "The fit and its errors are those of the other rows, and miss any real spike there."
        self._drop(gross, f"{count} far beyond the noise: {self._names(gross)}.", remedy, UNCERTAIN)

    def pool(self) -> None:
        """Where rows with one x share an error, their mean stands for them."""
        tied = self.tied
        if not tied.any() or self.x.shape[1] > 3:
            return
        pooled = groups.Groups.of(np.cumsum(np.append(0, ~tied)), self.values, self.roots**2)
        first = self.order[pooled.first]
        if shared := shared_error(self.x[first], pooled)[0]:
            fault = (
                f"Rows with the same x share an error (sd {np.sqrt(shared):.2g}), unless the signal leaps from each x "
                "to the next."
            )
            remedy = f"So their {len(first)} means were fitted."
            if self._drop(np.append(False, tied), fault, remedy, UNCERTAIN):
                self.weights = np.ones(len(self.y)) if self.weights is None else self.weights.copy()
                self.y[first], self.weights[first] = pooled.means, pooled.precisions(shared)
                self._arrange(self.order)

    def name_rounding(self, fit: Array) -> None:
        values = self.values
        if np.mean(values[1:] == values[:-1]) < 0.5 and self.is_curve:
            return
        if self.view.task != "additive" or self.is_curve:
            order = self.order if self.is_curve else self.order[np.argsort(fit[self.order])]
            if step := repeats.coarse_step(self.y[order], self.y[order] - fit[order]):
                text = (
                    f"y is rounded to steps of {step:.3g}, which is coarse beside its noise. Neighbours then share "
                    "their rounding error, so the fit may follow the steps, and be off by up to half of one."
                )
                self.found.append(Finding(UNRELIABLE, text))

    def _names(self, faulty: Mask) -> str:
        rows = np.sort(self.order[faulty])
        runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1) if len(rows) else []
        names = [_span(self.view.row_labels(run[[0, -1]])) for run in runs[:MOST_NAMED]]
        return f"row{'s' * (len(rows) > 1)} {', '.join(names)}{' and more' * (len(runs) > MOST_NAMED)}"


def _span(ends: Sequence[Any]) -> str:
    return str(ends[0]) if ends[0] == ends[1] else f"{ends[0]} to {ends[1]}"


def _outliers_by_refit(rows: _Rows, study: Study, fit: Fit, *, scattered: bool) -> Mask:
    """Suspects pull the fit towards them, so they are judged by one that has not seen them, the largest first."""
    problem, order = study.problem, rows.order
    h, suspects = problem.h(study.outcome.pilot), np.zeros(len(order), dtype=bool)

    def scored(study: Study, factors: Array | float) -> Array:
        fitted = study.fit(study.problem.h(study.outcome.pilot))
        return outliers.robust_scores(
            (rows.values - fitted[order]) * rows.roots * factors, rows.values * rows.roots.mean()
        )

    # Among many rows, the largest of Gaussian residuals is itself beyond half the limit.
    usual = max(outliers.GROSS_Z / 2, -special.ndtri(0.01 / len(order)))
    if len(order) < outliers.FEWEST_ROWS or scored(study, 1.0).max() < usual:
        return suspects
    diagonal = problem.capabilities.diagonal
    slack = np.sqrt(np.clip(1 - diagonal(h)[order], 1e-9, 1)) if diagonal else np.ones(len(order))
    scores = scored(study, 1 / slack)
    for _ in range(MOST_REFITS):
        if (top := scores[~suspects].max()) <= outliers.GROSS_Z:
            break
        suspects |= scores > max(top / 2, outliers.GROSS_Z)
        without = rows.y.copy()
        without[order[suspects]] = np.nan
        try:
            study = fit(without, rows.weights, {"replicates": 0, "h": None, "edf": None})
        except InputError:
            return np.zeros_like(suspects)
        scores = scored(study, np.where(suspects, np.maximum(slack, LEAST_SLACK), 1.0))
    gross = outliers.apart_from_tail(scores)
    if scattered and gross.any():
        # Those that are neighbours are a peak or a cliff.
        points = rows.points / np.maximum(rows.x.std(axis=0), 1e-300)
        gross[gross] = gross[spatial.KDTree(points).query(points[gross], k=4)[1]].sum(axis=1) < 2
    return gross
