"""The result of `additive`."""

import functools
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, cast

import numpy as np
from scipy import special

from ..contracts.arrays import Array
from ..contracts.errors import InputError
from ..contracts.reduced import Additive, Effects, TermErrors
from ..contracts.verdict import Finding, Verdict
from ..engine import girard
from ..engine.accuracy import check_level
from ..engine.selection import Interval, Selection
from ..engine.study import ROUNDING
from ..engine.summary import plain
from ..engine.term_errors import term_errors
from .additive_columns import Column, Table, place
from .smooth import PointsView

GRID_POINTS = 200
# A truly straight term gains more than this many error units by bending in about one data set in twenty.
LEAST_BEND_GAIN = 4.0
# A fit with more degrees of freedom is visibly curved, however weak the evidence for it.
MOST_LINEAR_EDF = 3.0
# An effect must be this unlikely to arise from noise to count as present.
PRESENT = 0.01


@dataclass(frozen=True, kw_only=True, eq=False)
class TableView(PointsView):
    """Restores what `additive` took off its input.

    Attributes:
        columns: How each column became floats.
        families: For each column, "linear", "categorical" or the name of its curve family.
        labelled: Whether the columns had names, by which those of new tables are then found.
    """

    columns: tuple[Column, ...]
    families: tuple[str, ...]
    labelled: bool

    @property
    def smooth(self) -> list[int]:
        """The positions of the smooth terms."""
        return [column for column, name in enumerate(self.families) if name not in ("linear", "categorical")]

    def positions(self, x: Any) -> Array:
        table = Table.of(x)
        given = table.columns
        if self.labelled and table.labels is not None:
            given = [given[table.place(name)] for name in self.x_names]
        elif np.ndim(x) == 1 and len(given[0]) == len(self.columns) > 1:
            given = [given[0][[column]] for column in range(len(self.columns))]
        if len(given) != len(self.columns):
            raise InputError(f"the model has {len(self.columns)} columns, but the new X has {len(given)}")
        return np.column_stack(
            [column.encode(values) for column, values in zip(self.columns, given, strict=True)]
        )

    def predictions(self, values: Array, x: Any) -> Any:
        if values.ndim > 1:
            # A category has no slope.
            values[:, [column.levels is not None for column in self.columns]] = np.nan
        if (index := Table.of(x).index) is None:
            return values
        import pandas

        if values.ndim > 1:
            return pandas.DataFrame(values, index=index, columns=list(self.x_names))
        return pandas.Series(values, index=index, name=self.label)

    def display_x(self, x: Array) -> Any:
        return x


class Term(NamedTuple):
    """One term of an additive model. What does not apply, or was not estimated, is None.

    Attributes:
        kind: How it was modelled.
        status: What the data show. If bending gains no more than noise often does, a term is "absent" unless
            its effect is significant at the 1% level, and otherwise "linear" unless it is visibly curved.
        edf: Its degrees of freedom, without the intercept's: 1 for a straight line.
        interval: The 95% interval for its h.
        edf_interval: Its degrees of freedom at the two ends of that, the lesser first.
    """

    name: str
    kind: Literal["smooth", "linear", "categorical"]
    family: str
    status: Literal["smooth", "linear", "categorical", "absent"]
    edf: float
    h: float | None = None
    interval: Interval | None = None
    edf_interval: Interval | None = None
    levels: list[Any] | None = None


class Effect(NamedTuple):
    """A term's function at x, centred on the data, with a band that includes the intercept's error."""

    x: Any
    value: Array
    low: Array
    high: Array


@dataclass(frozen=True, eq=False, repr=False)
class AdditiveSelection(Selection):
    """A Selection whose h has one entry for each smooth term, in the order of `parameter_names`."""

    view: TableView

    @functools.cached_property
    def _effects(self) -> Effects:
        return cast(Additive, self.study.problem.smoother).effects(self.study.problem.y, self.h)

    @property
    def _errors(self) -> TermErrors:
        return self._predictor.term_errors

    def _column(self, column: int, *, observed: bool = True) -> Array:
        design = self.design
        assert design.x is not None
        values = design.x.reshape(design.size, -1)[:, column]
        return values[design.mask] if observed and design.mask is not None else values

    @property
    def parameter_names(self) -> list[str]:
        """The smooth terms, in the order of h."""
        return [self.view.x_names[column] for column in self.view.smooth]

    @functools.cached_property
    def edf(self) -> float:
        """The terms' degrees of freedom, and one for the intercept."""
        return 1 + float(self._errors.edf.sum())

    @property
    def intercept(self) -> float:
        """The weighted mean of y."""
        return self._effects.intercept

    def edf_interval(self, level: float = 0.95) -> Interval:
        """`interval` as each smooth term's degrees of freedom, with the others' h held; the lesser first."""
        ends = [self._checked_h(end) for end in self.interval(level)[::-1]]
        own = np.eye(len(self.h), dtype=bool)
        edf = [
            [
                term_errors(self.study.problem, np.where(own[axis], end, self.h)).edf[column]
                for axis, column in enumerate(self.view.smooth)
            ]
            for end in ends
        ]
        return Interval(*np.array(edf))

    @functools.cached_property
    def _statuses(self) -> list[Any]:
        return [self._status(column) for column in range(len(self.view.columns))]

    def _status(self, column: int) -> str:
        problem, outcome, reference = self.study.problem, self.study.outcome, self._accuracy.reference
        if column in self.view.smooth and not self.study.noise_free:
            axis = self.view.smooth.index(column)
            flat = np.where(np.arange(len(self.log_h)) == axis, problem.log_bounds[:, 1], self.log_h)
            gain = reference.score(outcome.terms(flat)) - reference.score(outcome.terms(self.log_h))
            if not self._accuracy.has_limit[axis] or gain > LEAST_BEND_GAIN * reference.error_unit(
                outcome.variance
            ):
                return "smooth"
        if not self._is_present(column):
            return "absent"
        if column in self.view.smooth and self._errors.edf[column] > MOST_LINEAR_EDF:
            return "smooth"
        return "linear" if self.view.columns[column].levels is None else "categorical"

    def _is_present(self, column: int) -> bool:
        """Whether the effect's power is beyond what its own error would give."""
        power, error = self._effects.power(column), self._errors.powers[column]
        rounding = ROUNDING**2 * self.study.problem.inner(self.study.problem.y, self.study.problem.y)
        freedom = min(self._accuracy.residual_freedom, 1e9)
        threshold = special.fdtri(max(self._errors.edf[column], 1.0), freedom, 1 - PRESENT)
        return bool(power > threshold * error * self.sigma**2 + rounding)

    @functools.cached_property
    def terms(self) -> dict[str, Term]:
        """Every term, by name."""
        spans = (self.interval(), self.edf_interval()) if self.study.problem.replicates > 1 else ()
        terms = {}
        for index, (column, family) in enumerate(zip(self.view.columns, self.view.families, strict=True)):
            kind: Any = "smooth" if index in self.view.smooth else family
            details: list[Any] = []
            if kind == "smooth":
                axis = self.view.smooth.index(index)
                details = [
                    float(self.h[axis]),
                    *(Interval(float(low[axis]), float(high[axis])) for low, high in spans),
                ]
            term = Term(
                column.name, kind, family, self._statuses[index], float(self._errors.edf[index]), *details
            )
            levels = None if column.levels is None else column.levels[column.fitted].tolist()
            terms[column.name] = term._replace(levels=levels)
        return terms

    def _variances(self, columns: list[int], x: Array) -> Array:
        known, variances = ~np.isnan(x).any(axis=1), np.full(len(x), np.nan)
        variances[known] = np.maximum(self._errors.variance(columns, x[known]), 0.0)
        return variances

    def _values(self, column: int, x: Array) -> Array:
        known, values = ~np.isnan(x), np.full(len(x), np.nan)
        if known.any():
            values[known] = self._effects.effect(column, x[known])
        return values

    def effect(self, term: Any, x: Any = None, level: float = 0.95) -> Effect:
        """One term, by name or position: at x, or by default across its range or at its levels."""
        index = place(self.view.x_names, term)
        column, seen = self.view.columns[index], self._column(index)
        if x is not None:
            points = column.encode(Table.of({column.name: x if np.ndim(x) else [x]}).columns[0])
        else:
            points = (
                np.linspace(seen.min(), seen.max(), GRID_POINTS) if column.levels is None else np.unique(seen)
            )
        check_level(level)
        # The regret belongs to the whole fit, and no share of it is known to be this term's.
        errors = self.sigma**2 * self._variances([index], points[:, None])
        values, half = (
            self._values(index, points),
            girard.half_width(errors, level, self._accuracy.residual_freedom),
        )
        return Effect(column.decode(points) if x is None else x, values, values - half, values + half)

    def partial_residuals(self, term: Any) -> tuple[Any, Array]:
        """That term's column, and its effect plus the residuals, in the rows that were fitted."""
        index = place(self.view.x_names, term)
        x, residuals = self._column(index), self.data - self.study.fit(self.h)
        return self.view.columns[index].decode(x), self._values(index, x) + residuals[~np.isnan(residuals)]

    def effects(self, X: Any = None) -> Any:
        """One column for each term, at the data's rows or at those of X; a DataFrame if those are labelled."""
        count = len(self.view.columns)
        if X is None:
            values = [self._values(index, self._column(index, observed=False)) for index in range(count)]
            table, labels = np.column_stack([self.view.output(column) for column in values]), self.view.index
        else:
            table = np.column_stack([self._values(*pair) for pair in enumerate(self.view.positions(X).T)])
            labels = Table.of(X).index
        if labels is None:
            return table
        import pandas

        return pandas.DataFrame(table, index=labels, columns=list(self.view.x_names))

    def predict_band(
        self,
        x: Any = None,
        level: float = 0.95,
        derivative: int = 0,
        observation: bool = False,
        *,
        X: Any = None,
    ) -> Interval:
        """As for any Selection. The new table may also be passed as `X`, as it is to `effects`."""
        return super().predict_band(x if X is None else X, level, derivative, observation)

    @functools.cached_property
    def findings(self) -> list[Finding]:
        """The reasons, each with the best verdict that it allows; the worst first."""
        found = list(Selection(self.study, self.log_h, self.view).findings)
        for index, (name, status) in enumerate(zip(self.view.x_names, self._statuses, strict=True)):
            if status == "absent":
                text = f"The term {name} looks absent: its effect is no larger than noise would give."
                found.append(Finding(Verdict.RELIABLE, text))
            elif status == "linear" and index in self.view.smooth:
                text = f"The term {name} looks linear; linear=[{name!r}] would fit it as such."
                found.append(Finding(Verdict.RELIABLE, text))
        return found

    def to_dict(self) -> dict[str, Any]:
        """As for any Selection, with the terms, the intercept and the correlations of the errors in log h."""
        estimated = self.study.problem.replicates > 1
        terms = [
            term._asdict() | {"levels": None if term.levels is None else list(map(str, term.levels))}
            for term in self.terms.values()
        ]
        extra = {
            "parameter_names": self.parameter_names,
            "correlations": self.correlations.tolist() if estimated else None,
            "intercept": self.intercept,
            "terms": terms,
        }
        return super().to_dict() | {name: plain(value) for name, value in extra.items()}
