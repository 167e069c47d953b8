"""The result of `additive`."""

import functools
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from ..contracts.arrays import Array, H
from ..contracts.errors import InputError
from ..contracts.reduced import Evidence, FittedTerms
from ..contracts.verdict import Finding, Verdict
from ..engine import girard
from ..engine.accuracy import check_level
from ..engine.models.responses import Response
from ..engine.models.scoring import Working
from ..engine.models.significance import (
    TermTest,
    least_likely_h,
    null_evidence,
    plain_edf,
    term_edf,
    term_test,
)
from ..engine.models.study import ModelStudy
from ..engine.models.term_sum import Point, TermSum, occupied
from ..engine.ridge import Reduction
from ..engine.selection import Interval, Selection
from ..engine.study import ROUNDING
from ..engine.summary import plain
from ..engine.term_errors import fitted_terms, term_errors
from .models.columns import Table
from .models.fitted import STENCILS, AdditiveModel, stencil
from .models.frame import labelled
from .models.summary import Summary, coefficients, deviances
from .models.terms import with_splines
from .models.view import TableView

#: Along each column of a term that has one, two or three.
GRID_POINTS = {1: 200, 2: 40, 3: 12}
# A fit with more degrees of freedom is visibly curved, however weak the evidence for it; one with fewer is not.
MOST_LINEAR_EDF, LEAST_CURVED_EDF = 3.0, 1.5
# An effect must be this unlikely to arise from noise to count as present, and its bends to count as such.
PRESENT, CURVED = 0.01, 0.05
# A p-value that needs no second test; and an effect, on the link's scale, that changes the rows' weights markedly.
DECISIVE, STRONG_EFFECT = 1e-6, 0.5


class Term(NamedTuple):
    """One term of an additive model. What does not apply, or was not estimated, is None.

    Attributes:
        kind: How it was modelled.
        status: What the data show. A term is "smooth" if its bends are significant at the 5% level. If not, it is
            "absent" unless its effect is significant at the 1% level, and then "linear" unless visibly curved.
        edf: Its degrees of freedom, without the intercept's: 1 for a straight line.
        h: For a tensor product, a list with one for each column; so are the interval's ends.
        interval: The 95% interval for its h.
        edf_interval: Its degrees of freedom at the two ends of that, the lesser first.
        p_value: Of the test against no effect.
    """

    name: str
    kind: Literal["smooth", "linear", "categorical", "random"]
    family: str
    status: Literal["smooth", "linear", "categorical", "random", "absent"]
    edf: float
    h: Any = None
    interval: Interval | None = None
    edf_interval: Interval | None = None
    levels: list[Any] | None = None
    p_value: float | None = None


class Effect(NamedTuple):
    """A term's function at x, centred on the data, with a band that includes the intercept's error.

    For a function of several columns, x is a dict of them.
    """

    x: Any
    value: Array
    low: Array
    high: Array


class _Terms(dict[str, Term]):
    """It also finds `s(age)` as `age`."""

    view: TableView

    def __missing__(self, key: str) -> Term:
        try:
            return list(self.values())[self.view.term(str(key))]
        except InputError as error:
            raise KeyError(str(error)) from None


@dataclass(frozen=True, eq=False, repr=False)
class AdditiveSelection(Selection):
    """A Selection whose h has one entry for each parameter, in the order of `parameter_names`.

    Fits, predictions and their bands are on y's scale; the intercept and the effects on the link's.
    """

    study: ModelStudy
    view: TableView

    @property
    def _h(self) -> Array:
        return np.asarray(self.study.problem.h(self.log_h))

    @functools.cached_property
    def _working(self) -> Working:
        return self.study.settled(self._h)[0]

    @functools.cached_property
    def _fitted(self) -> FittedTerms:
        return fitted_terms(self._working.problem, self._h)

    @property
    def _x(self) -> Array:
        assert self.design.x is not None
        return self.design.x.reshape(self.design.size, -1)

    @property
    def _freedom(self) -> float:
        return np.inf if self.study.working.response.fixed else self._accuracy.residual_freedom

    @functools.cached_property
    def model(self) -> AdditiveModel:
        """What `predict` and `predict_band` need, without the data."""
        problem, parts, x = self.study.problem, self.view.parts, self._x[self._working.data.rows]
        seen = [occupied(x[:, part.columns[0]]) if part.extends else np.empty(0) for part in parts]
        total = TermSum(self._fitted, [list(part.columns) for part in parts], seen, 1.0, 1.0)
        share = self.edf
        if problem.focus is not None:
            share = float(problem.weigh(total.squared_errors([Point(self._x)], Response())).sum())
        # The stated error is shared out as the posterior variance is.
        scale = self._accuracy.band_error * problem.n / share / (self.study.outcome.variance or 1.0)
        total = replace(total, variance=self.sigma**2, band_variance=self.sigma**2 * scale)
        names = [part.name for part in parts]
        return AdditiveModel(self.view.frame, names, total, self._working.response, self._freedom)

    @property
    def response(self) -> str:
        """The name of y's law."""
        return self.study.working.response.name

    @property
    def data(self) -> Array:
        """y, with NaN where it was missing or set aside."""
        data, y = self.study.working.data, np.full(self.design.size, np.nan)
        y[data.rows] = data.y
        return y

    @property
    def sigma(self) -> float:
        """The noise level at unit weight; for other responses than the Gaussian, the root of the dispersion."""
        return 1.0 if self.study.working.response.fixed else super().sigma

    @property
    def parameter_names(self) -> list[str]:
        """In the order of h."""
        return [name for part in self.view.parts for name in part.parameters]

    @property
    def _owners(self) -> Array:
        """Each parameter's term."""
        return np.repeat(np.arange(len(self.view.parts)), [len(part.parameters) for part in self.view.parts])

    @functools.cached_property
    def edf(self) -> float:
        """The terms' degrees of freedom, and one for the intercept."""
        return 1 + float(self._fitted.edf.sum())

    @property
    def intercept(self) -> float:
        """What the effects and the offset are added to."""
        return self._fitted.intercept

    @functools.cached_property
    def fit(self) -> Any:
        """The mean of y in each row, with missing values filled in."""
        return self.view.output(self.study.fit(self._h))

    def at(self, h: H | None = None, *, edf: Any = None) -> Any:
        """The fit at another h, or with other degrees of freedom. An h of 0 or inf stands for that end of the range."""
        return self.view.output(self.study.fit(np.atleast_1d(self._other_h(h, edf))))

    @functools.cached_property
    def _tested(self) -> tuple[Working, Array]:
        """Curves that are known only by their products are tested as splines."""
        problem, h = self._working.problem, self._h
        if not problem.capabilities.evidence:
            family = with_splines(problem.family, self._x[self._working.data.rows])
            problem = replace(problem, smoother=family.bind(problem.design), given_bounds=None, focus=None)
            h = Reduction(problem).likeliest()[0]
        return replace(self._working, problem=problem), h

    @functools.cached_property
    def _evidence(self) -> list[Evidence]:
        working, h = self._tested
        assert working.problem.capabilities.evidence
        return working.problem.capabilities.evidence(working.problem.y, h)

    @functools.cached_property
    def _tests(self) -> list[TermTest]:
        problem = self._working.problem
        variance = self.sigma**2 + ROUNDING**2 * problem.inner(problem.y, problem.y) + 1e-300
        tests = [term_test(evidence, variance, self._freedom) for evidence in self._evidence]
        working, h = self._tested
        for term, (test, part) in enumerate(zip(tests, self.view.parts, strict=True)):
            if not working.response.discrete or test.p_value < DECISIVE:
                continue
            # A strong effect takes the weight from the very rows that show it (Hauck and Donner 1977).
            effect = self._fitted.effect(term, self._x[working.data.rows][:, list(part.columns)])
            if np.abs(effect).max() > STRONG_EFFECT:
                score = term_test(null_evidence(working, term, h, self.edf), variance, self._freedom)
                tests[term] = score._replace(p_bend=test.p_bend)
        return tests

    def _log_interval(self, level: float) -> tuple[Array, Array]:
        """Where nearly all replicates lie at a term's limit they show no width, and its likelihood gives that."""
        (low, high), owners = super()._log_interval(level), self._owners
        problem, variance = self.study.problem, self.sigma**2
        if not (problem.capabilities.reduced and variance) or self.study.noise_free:
            return low, high
        bottom, top = problem.log_bounds.T
        for axis in np.flatnonzero((low >= top - 1e-6) & (np.bincount(owners)[owners] == 1)):
            end = np.log(least_likely_h(self._evidence[owners[axis]], variance, level))
            low[axis] = min(low[axis], end) if end > bottom[axis] else -np.inf
        return low, high

    def edf_interval(self, level: float = 0.95) -> Interval:
        """`interval` as the degrees of freedom of each parameter's term, with the other h held; the lesser first."""
        problem, owners = self._working.problem, self._owners

        def edf(axis: int, end: Array) -> float:
            h, term = np.where(np.arange(len(owners)) == axis, end, self._h), owners[axis]
            if problem.capabilities.reduced:
                return term_edf(self._evidence[term], h[owners == term])
            return float(term_errors(problem, h).edf[term])

        ends = [self._checked_h(end) for end in self.interval(level)[::-1]]
        return Interval(
            *(self._shaped(np.array([edf(axis, end) for axis in range(len(end))])) for end in ends)
        )

    def _status(self, term: int) -> Any:
        part, test = self.view.parts[term], self._tests[term]
        # One for a straight line, and more for any bends of the fit.
        edf = self._fitted.edf[term] + 1 - (plainest := plain_edf(self._evidence[term]))
        if part.kind == "smooth" and max(test.p_bend, test.p_value) < CURVED and edf > LEAST_CURVED_EDF:
            return "smooth"
        if test.p_value > PRESENT:
            return "absent"
        if part.kind != "smooth":
            return part.kind
        return "linear" if plainest and edf < MOST_LINEAR_EDF else "smooth"

    @functools.cached_property
    def terms(self) -> dict[str, Term]:
        """Every term, by name."""
        estimated = self.study.problem.replicates > 1
        spans = (
            [np.atleast_2d(np.transpose(span)) for span in (self.interval(), self.edf_interval())]
            if estimated
            else []
        )
        terms = _Terms()
        terms.view = self.view
        for index, part in enumerate(self.view.parts):
            edf, own = float(self._fitted.edf[index]), self._owners == index
            term = Term(part.name, part.kind, part.family, self._status(index), edf)
            if own.any():
                term = term._replace(h=self._h[own].squeeze().tolist())
            if own.any() and spans:
                term = term._replace(
                    interval=Interval(*(end.squeeze().tolist() for end in spans[0][own].T)),
                    edf_interval=Interval(float(spans[1][own].min()), float(spans[1][own].max())),
                )
            column = self.view.column(part.columns[0])
            if column.levels is not None and len(self.view.shown(index)) == 1:
                term = term._replace(levels=column.levels[column.fitted].tolist())
            terms[part.name] = term._replace(p_value=self._tests[index].p_value)
        return terms

    def rows_of(self, term: int) -> Array:
        """The design's observed rows that the term at this position reaches: all, or those of its one level."""
        part, rows = self.view.parts[term], np.arange(self.design.size)[self._working.data.rows]
        if part.held and self.view.column(part.columns[-1]).levels is not None:
            return np.asarray(rows[self._x[rows, part.columns[-1]] == part.held[-1]])
        return rows

    def _grid(self, term: int) -> list[Array]:
        shown, seen = self.view.shown(term), self._x[self.rows_of(term)]
        sides = [
            np.linspace(seen[:, c].min(), seen[:, c].max(), GRID_POINTS.get(len(shown), 2))
            if self.view.column(c).levels is None
            else np.unique(seen[:, c])
            for c in shown
        ]
        return [side.ravel() for side in np.meshgrid(*sides, indexing="ij")]

    def effect(self, term: Any, x: Any = None, level: float = 0.95, derivative: int = 0) -> Effect:
        """One term, by name or position: at x, or by default across its range or at its levels.

        A curve also has the derivatives 1 and 2. A function of several columns takes x as a table of them.
        """
        check_level(level)
        index = self.view.term(term)
        part, shown = self.view.parts[index], self.view.shown(index)
        columns = [self.view.column(variable) for variable in shown]
        if derivative not in STENCILS or (derivative and (len(shown) > 1 or columns[0].levels is not None)):
            raise InputError(
                f"{part.name} has no derivative {derivative!r}; a curve of one column has 1 and 2"
            )
        if x is None:
            own = self._grid(index)
            decoded = {
                column.name: column.decode(values) for column, values in zip(columns, own, strict=True)
            }
            x = decoded if len(shown) > 1 else decoded[columns[0].name]
        else:
            table = Table.of(x if len(shown) > 1 else {columns[0].name: x if np.ndim(x) else [x]})
            places = range(len(shown)) if table.labels is None else [table.place(c.name) for c in columns]
            own = [
                column.encode(table.columns[table.place(at)])
                for column, at in zip(columns, places, strict=True)
            ]
        points = np.zeros((len(own[0]), self._x.shape[1]))
        points[:, shown], points[:, part.columns[len(shown) :]] = np.transpose(own), part.held
        known, (values, half) = ~np.isnan(points).any(axis=1), np.full((2, len(points)), np.nan)
        if known.any():
            moved = stencil(points[known], shown[0], float(self._x[:, shown[0]].std()) or 1.0, derivative)
            at, total = [Point(each, factor=factor) for each, factor in moved], self.model.sum
            values[known] = total.values(at, Response(), index)
            half[known] = girard.half_width(total.squared_errors(at, Response(), index), level, self._freedom)
        return Effect(x, values, values - half, values + half)

    def partial_residuals(self, term: Any) -> tuple[Any, Array]:
        """In the fitted rows: the term's column, or a dict of several, and its effect plus the working residuals."""
        index, (observed, y, weights, _, response) = self.view.term(term), self._working.data
        residuals, rows = np.zeros(self.design.size), self.rows_of(index)
        eta = self.study.settled(self._h)[1][observed]
        residuals[observed] = y - eta if response.link == "identity" else response.working(y, eta, weights)[0]
        x = {
            self.view.x_names[c]: self.view.column(c).decode(self._x[rows, c]) for c in self.view.shown(index)
        }
        return x if len(x) > 1 else x.popitem()[1], self.model.sum.effect(index, self._x[rows]) + residuals[
            rows
        ]

    def effects(self, X: Any = None) -> Any:
        """One column for each term, at the data's rows or at those of X; a DataFrame if those are labelled."""
        if X is not None:
            return self.model.effects(X)
        table = np.column_stack([self.view.output(column) for column in self.model.term_values(self._x).T])
        return labelled(table, self.view.index, self.model.terms)

    def predict(self, x: Any, derivative: int = 0) -> Any:
        """The mean of y at new rows; with `derivative=1`, its slope in each column."""
        return self.model.predict(x, derivative)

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
        source = self.model if self.design.noise.is_white else Selection(self.study, self.log_h, self.view)
        return source.predict_band(x if X is None else X, level, derivative, observation)

    @functools.cached_property
    def _squared_errors(self) -> Array:
        if not self.design.noise.is_white:
            return self._predictor.at_samples()
        return self.model.sum.squared_errors([Point(self._x, self.study.offset)], self.model.response)

    def band(self, level: float = 0.95) -> Interval:
        """`(low, high)` around the fit, which covers this share of the true means on average."""
        check_level(level)
        if self.model.response.link == "identity":
            return super().band(level)
        return Interval(*map(self.view.output, self.model.band(Point(self._x, self.study.offset), level)))

    def summary(self) -> Summary:
        """Coefficients, standard errors and tests, degrees of freedom, and the deviance explained."""
        import pandas

        rows = [
            (
                term.kind,
                term.edf,
                *(term.edf_interval or (np.nan,) * 2),
                test.statistic,
                test.p_value,
                term.status,
            )
            for term, test in zip(self.terms.values(), self._tests, strict=True)
        ]
        names = ["kind", "edf", "edf_low", "edf_high", "statistic", "p_value", "status"]
        columns = [self.view.column(variable) for variable in range(self._x.shape[1])]
        deviance, null_deviance = self._deviances
        return Summary(
            response=self.response,
            link=self._working.response.link,
            n=self.study.problem.observed,
            coefficients=coefficients(self.model, self.view.parts, columns),
            terms=pandas.DataFrame(rows, index=list(self.terms), columns=names),
            edf=self.edf,
            deviance=deviance,
            null_deviance=null_deviance,
            dispersion=self.sigma**2,
            parameters=self._parameters,
            verdict=str(self.verdict),
        )

    @functools.cached_property
    def _deviances(self) -> tuple[float, float]:
        return deviances(self._working.data, self.study.settled(self._h)[1][self._working.data.rows])

    @property
    def _parameters(self) -> dict[str, float]:
        working = self._working
        found = {name: own for name in ("theta", "scale") if (own := getattr(working.response, name, None))}
        for term, h in zip(self._owners, self._h, strict=True):
            if (part := self.view.parts[term]).kind == "random":
                found[f"sd of {part.name}"] = self.sigma / float(np.sqrt(h))
        return found | ({"correlation": working.correlation} if working.errors else {})

    @functools.cached_property
    def findings(self) -> list[Finding]:
        """The reasons, each with the best verdict that it allows; the worst first."""
        found = list(Selection(self.study.of_working(), self.log_h, self.view).findings)
        for term, part in enumerate(self.view.parts):
            if (status := self._status(term)) == "absent":
                text = f"The term {part.name} looks absent: its effect is no larger than noise would give."
                found.append(Finding(Verdict.RELIABLE, text))
            elif status == "linear" and part.kind == "smooth":
                plainly = self.view.formula is None and self.view.task == "additive"
                advice = f"; linear=[{part.name!r}] would fit it as such" if plainly else ""
                found.append(Finding(Verdict.RELIABLE, f"The term {part.name} looks linear{advice}."))
        return found

    def to_dict(self) -> dict[str, Any]:
        """As for any Selection, with the response, the terms and the correlations of the errors in log h."""
        estimated = self.study.problem.replicates > 1
        terms = [
            term._asdict() | {"levels": None if term.levels is None else list(map(str, term.levels))}
            for term in self.terms.values()
        ]
        deviance, null_deviance = self._deviances
        extra = {
            "parameter_names": self.parameter_names,
            "correlations": self.correlations.tolist() if estimated else None,
            "intercept": self.intercept,
            "terms": terms,
            "response": self.response,
            "link": self._working.response.link,
            "model_parameters": self._parameters,
            "deviance_explained": 1 - deviance / null_deviance if null_deviance else None,
        }
        return super().to_dict() | {name: plain(value) for name, value in extra.items()}


@dataclass(frozen=True, eq=False, repr=False)
class CurveSelection(AdditiveSelection):
    """That of `smooth` with a response: an additive model of one term, whose h is a float."""

    def _shaped(self, values: Array) -> Any:
        return float(values[0]) if values.ndim == 1 else values[..., 0]

    @property
    def h(self) -> H:
        return float(self._h[0])
