"""What an additive model's residuals hold besides independent noise."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg, ndimage

from ... import registry
from ...contracts.arrays import Array, H
from ...contracts.design import Layout
from ...contracts.noise import Noise
from ...contracts.terms import Part
from ...contracts.verdict import Finding, Verdict
from ...engine.models.responses import BIWEIGHT
from ...engine.models.scoring import SLIGHT_CORRELATION, Working
from ...engine.problem import Problem
from ...engine.rows.groups import Groups
from ...engine.rows.outliers import WINDOW
from ...engine.study import ROUNDING
from ..screening import LEAST_TIED_SHARE, shared_error

FEWEST_ROWS = 50
# With fewer residual degrees of freedom, the noise's variance is in doubt by more than a third.
FEWEST_SPARE = 16
# Enough neighbours to measure their correlation to 0.01.
MOST_ROWS = 10_000
# Weaker correlations from row to row change the noise's power too little to matter.
LEAST_CORRELATION = 0.2
SIGNIFICANT = 4.0
# Errors are of first order if that gains this share of what an autoregression of long order does in likelihood.
FIRST_ORDER_SHARE, LONG_ORDER = 0.9, 30
# Beyond this, taking signal for errors would multiply its error by ten or more, so the noise model must prefer it.
MOST_DOUBTFUL = 0.8
# An interaction is named if it holds this share of the residuals' power.
INTERACTION_SHARE = 0.1
# Innovations with more excess kurtosis are the leaps of a signal.
MOST_KURTOSIS = 5.0


def level_findings(problem: Problem, edf: float) -> tuple[Finding, ...]:
    spare = problem.observed - edf
    if problem.design.noise.known or spare >= FEWEST_SPARE:
        return ()
    text = f"Only {spare:.0f} degrees of freedom are left to tell noise from signal. Use fewer terms, or more rows."
    return (Finding(Verdict.UNCERTAIN, text),)


class Leftover:
    """What a fit at h leaves in the observed rows, and the columns along which that may be shared."""

    def __init__(self, problem: Problem, h: H, parts: Sequence[Part], names: Sequence[str]) -> None:
        design = problem.design
        assert design.x is not None and problem.capabilities.additive
        rows = slice(None) if design.mask is None else design.mask
        self.x, self.y, self.names = design.x.reshape(design.size, -1)[rows], problem.y[rows], names
        self.residuals = self.y - problem.apply(problem.y, h)[rows]
        self.is_noise = bool(self.residuals.std() > 1e3 * ROUNDING * np.abs(self.y).max())
        self.weights = None if design.weights is None else design.weights[rows]
        self.scaled = self.residuals * (1.0 if self.weights is None else np.sqrt(self.weights))
        #: The white noise under a rough term, once `serial` has met one.
        self.floor: Noise | None = None
        effects = problem.capabilities.additive.effects(problem.y, h)
        own = [(term, part) for term, part in enumerate(parts) if len(part.columns) == 1]
        self.curves = {
            part.columns[0]: partial(effects.effect, term) for term, part in own if part.kind == "smooth"
        }
        surfaces = (
            part.columns[: len(part.columns) - len(part.held)] for part in parts if part.kind == "smooth"
        )
        self.others: dict[int, Callable[[Array], Array]] = {
            c: np.zeros_like for shown in surfaces for c in shown
        }
        self.others |= {
            part.columns[0]: partial(effects.effect, term) for term, part in own if part.kind == "linear"
        }

    def shared(self) -> Iterator[Finding]:
        """By rows with one value of a curve's column, or by neighbouring rows."""
        if len(self.y) < FEWEST_ROWS:
            return
        for column, effect in self.curves.items() if self.x.shape[1] > 1 else ():
            yield from _shared_by_value(
                self.names[column], self.x[:, column], self.residuals, self.weights, effect
            )
        yield from _serial_by_row(self.scaled, self.y, [self.x[:, column] for column in self.curves])

    def serial(self, *, stiff: bool) -> Iterator["Serial"]:
        """Columns along which the noise is correlated. A `stiff` fit has left any such noise in its residuals."""
        count, suspects = min(len(self.y), MOST_ROWS), []
        for column in self.others | self.curves if count >= FEWEST_ROWS and self.is_noise else ():
            # Neighbours must stay neighbours, so a large sample is cut, not thinned.
            values = self.x[:, column]
            near = np.flatnonzero(values <= np.partition(values, count - 1)[count - 1])
            near = _in_order(near, values)
            if (correlation := _lag_one(self.scaled[near])) > max(
                SLIGHT_CORRELATION, 2 / np.sqrt(count)
            ) or not stiff:
                suspects.append((-correlation, column, near))
        for negated, column, near in sorted(suspects):
            values = self.x[near, column]
            own = self.residuals[near] + (self.others | self.curves)[column](values)
            layout = Layout(
                shape=own.shape, x=values, weights=None if self.weights is None else self.weights[near]
            )
            noise = registry.noise("auto").fit(own, layout)
            doubted = any(finding.verdict is not Verdict.RELIABLE for finding in noise.findings)
            least = LEAST_CORRELATION if doubted else SLIGHT_CORRELATION
            if not noise.independent and (found := noise.parameters()["correlation"]) > least:
                yield Serial(column, self.names[column], found, doubted, preferred=True)
            elif (
                stiff
                and -negated > max(LEAST_CORRELATION, SIGNIFICANT / np.sqrt(count))
                and _lag_one(own) < MOST_DOUBTFUL
                and (doubted or _is_first_order(self.scaled[near]))
            ):
                yield Serial(column, self.names[column], -negated, doubted=True, preferred=False)
            if noise.is_white and noise.known and not (self.floor and self.floor.sigma < noise.sigma):
                self.floor = noise

    def beside_steps(self, working: Working, scale: float) -> tuple[int, ...]:
        """The sound rows beside each step of a running median, if a robust fit ignores any of them."""
        data, rows = working.data, []
        for column, effect in self.curves.items():
            order = _in_order(np.arange(len(self.y)), self.x[:, column])
            fit, reach = effect(self.x[order, column]), BIWEIGHT * scale / np.sqrt(data.weights[order])
            own = fit + (data.y - working.eta)[order]
            medians = ndimage.median_filter(own, WINDOW, mode="mirror")
            sound, leaps = np.abs(own - medians) < reach, np.abs(np.diff(medians, prepend=medians[0]))
            # On a steep slope, or where outliers crowd, the median leaps often.
            steps = leaps > reach + ndimage.rank_filter(leaps, -2, WINDOW)
            near = sound & ndimage.maximum_filter(steps, WINDOW)
            rows += order[near].tolist() * bool(np.any(near & (np.abs(own - fit) > reach)))
        return tuple(rows)

    def interactions(self, parts: Sequence[Part]) -> Iterator[Finding]:
        """The pair of columns whose product best explains the residuals, if no term holds both."""
        columns, rows = sorted(self.others | self.curves), slice(None, None, len(self.y) // MOST_ROWS + 1)
        if len(columns) < 2 or len(self.y) < FEWEST_ROWS or not self.is_noise:
            return
        ranks = np.column_stack([_ranks(self.x[rows, column]) for column in columns])
        ranks, residuals = ranks - ranks.mean(axis=0), self.scaled[rows] - self.scaled[rows].mean()
        squares = np.maximum((ranks**2).T @ ranks**2, 1e-300)
        shares = np.triu(((ranks.T * residuals) @ ranks) ** 2 / squares, 1) / (residuals @ residuals)
        pair = [columns[index] for index in np.unravel_index(shares.argmax(), shares.shape)]
        clear = shares.max() > max(INTERACTION_SHARE, SIGNIFICANT**2 / len(residuals))
        if clear and not any(set(pair) <= set(part.columns) for part in parts):
            first, second = (self.names[column] for column in pair)
            yield Finding(
                Verdict.UNRELIABLE,
                f"{first!r} and {second!r} interact: their product holds {shares.max():.0%} of the residuals' "
                "power, which the stated error leaves out. Put te() of the two in a formula.",
            )


class Serial(NamedTuple):
    """Correlation between neighbours along a column.

    Attributes:
        doubted: Whether a rougher signal would explain it too, and `preferred` whether the noise model still takes it.
    """

    column: int
    name: str
    correlation: float
    doubted: bool
    preferred: bool

    def unmodelled(self) -> Finding:
        return Finding(
            Verdict.UNCERTAIN if self.doubted else Verdict.UNRELIABLE,
            f"The residuals look correlated along {self.name!r} ({self.correlation:.2f} between neighbours), but the "
            "choice assumes independent noise, so that term may follow the noise. Put ar() in a formula, with by= "
            "if there are several series, or add the predictor that is missing.",
        )

    def modelled(self) -> list[Finding]:
        text = (
            f"What was taken for correlated errors along {self.name!r} may instead be fine detail of the signal. "
            "To fit it as such, pass noise='white'."
        )
        return [Finding(Verdict.UNCERTAIN if self.preferred else Verdict.UNRELIABLE, text)] * self.doubted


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


def _is_first_order(series: Array) -> bool:
    """Whether the last value tells nearly all that the past does: true of errors, not of cycles, peaks or steps."""
    order, centred = min(LONG_ORDER, len(series) // 10), series - series.mean()
    covariances = np.array([centred[lag:] @ centred[: len(series) - lag] for lag in range(order + 1)])
    correlations = covariances / covariances[0]
    innovations = centred[1:] - correlations[1] * centred[:-1]
    steps, spread = (np.median(np.abs(each - np.median(each))) for each in (np.diff(series), series))
    # Between peaks, the typical step shows no correlation at all.
    peaked = steps**2 > (2 - correlations[1]) * spread**2
    if peaked or np.mean(innovations**4) > (3 + MOST_KURTOSIS) * np.mean(innovations**2) ** 2:
        return False
    left = 1 - linalg.solve_toeplitz(correlations[:-1], correlations[1:]) @ correlations[1:]
    return bool(
        -np.log1p(-(correlations[1] ** 2)) > FIRST_ORDER_SHARE * (-np.log(left) - order / len(series))
    )


def _in_order(rows: Array, values: Array) -> Array:
    """These rows by their values. Rows are often sorted by y, so ties are left in no order that could follow it."""
    return rows[np.lexsort((np.sin(1e3 * rows), values[rows]))]


def _ranks(values: Array) -> Array:
    """Tied values share their mean rank. `scipy.stats` would take longer to import than a fit does."""
    _, labels, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[labels])


def _lag_one(values: Array) -> float:
    centred = values - values.mean()
    return float(centred[1:] @ centred[:-1] / max(centred @ centred, 1e-300))


def _serial_by_row(residuals: Array, y: Array, curves: Sequence[Array]) -> Iterator[Finding]:
    """Correlation from row to row misleads only if a smooth predictor shares it. Sorting by y would fake it."""
    least = max(LEAST_CORRELATION, SIGNIFICANT / np.sqrt(len(y)))
    correlation, steps = _lag_one(residuals), np.diff(y)
    if correlation > least and steps.min() < 0 < steps.max() and any(_lag_one(x) > least for x in curves):
        yield Finding(
            Verdict.UNRELIABLE,
            f"The residuals are correlated from row to row ({correlation:.2f}), but the choice assumes independent "
            "noise, so the fit may be too rough. Put ar() or re() in a formula, or add the predictor that is missing.",
        )
