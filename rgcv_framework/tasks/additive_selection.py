"""The result of `additive`."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..contracts.arrays import Array, H
from ..contracts.reduced import FittedTerms
from ..contracts.verdict import Finding, Verdict
from ..engine.accuracy import check_level
from ..engine.freedom import taken_h
from ..engine.models.responses import Response
from ..engine.models.scoring import Working
from ..engine.models.significance import (
    TermTests,
    least_likely_h,
    term_edf,
)
from ..engine.models.study import ModelStudy
from ..engine.models.term_sum import Point, TermSum, occupied
from ..engine.ridge import Reduction
from ..engine.selection import Interval, Selection
from ..engine.summary import plain
from ..engine.term_errors import fitted_terms, term_errors
from .models.effects import Effect, TermEffect
from .models.fitted import AdditiveModel
from .models.frame import labelled
from .models.summary import Summary, Term, TermsByName, coefficients, deviances, term_table
from .models.terms import with_splines
from .models.view import TableView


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
    def _tests(self) -> TermTests:
        """Curves that are known only by their products are tested as splines."""
        problem, h = self._working.problem, self._h
        if not problem.capabilities.evidence:
            family = with_splines(problem.family, self._x[self._working.data.rows])
            problem = replace(problem, smoother=family.bind(problem.design), given_bounds=None, focus=None)
            h = Reduction(problem).likeliest()[0]
        working = replace(self._working, problem=problem)
        return TermTests(working, h, self.view.parts, self._fitted, self.sigma**2, self._freedom)

    def _status(self, term: int) -> Any:
        """A line on a log scale is a curve."""
        status, column = self._tests.status(term), self.view.column(self.view.parts[term].columns[0])
        return "smooth" if status == "linear" and column.scale else status

    def _log_interval(self, level: float) -> tuple[Array, Array]:
        """Where nearly all replicates lie at a term's limit they show no width, and its likelihood gives that."""
        (low, high), owners = super()._log_interval(level), self._owners
        problem, variance = self.study.problem, self.sigma**2
        if not (problem.capabilities.reduced and variance) or self.study.noise_free:
            return low, high
        bottom, top = problem.log_bounds.T
        for axis in np.flatnonzero((low >= top - 1e-6) & (np.bincount(owners)[owners] == 1)):
            end = np.log(least_likely_h(self._tests.evidence[owners[axis]], variance, level))
            low[axis] = min(low[axis], end) if end > bottom[axis] else -np.inf
        return low, high

    def edf_interval(self, level: float = 0.95) -> Interval:
        """`interval` as the degrees of freedom of each parameter's term, with the other h held; the lesser first."""
        problem, owners = self._working.problem, self._owners

        def edf(axis: int, end: Array) -> float:
            h, term = np.where(np.arange(len(owners)) == axis, end, self._h), owners[axis]
            if problem.capabilities.reduced:
                return term_edf(self._tests.evidence[term], h[owners == term])
            return float(term_errors(problem, h).edf[term])

        ends = [taken_h(problem, end) for end in self.interval(level)[::-1]]
        return Interval(
            *(self._shaped(np.array([edf(axis, end) for axis in range(len(end))])) for end in ends)
        )

    @functools.cached_property
    def terms(self) -> dict[str, Term]:
        """Every term, by name."""
        estimated = self.study.problem.replicates > 1
        spans = (
            [np.atleast_2d(np.transpose(span)) for span in (self.interval(), self.edf_interval())]
            if estimated
            else []
        )
        terms = TermsByName()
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
            terms[part.name] = term._replace(p_value=self._tests.results[index].p_value)
        return terms

    def rows_of(self, term: int) -> Array:
        """The design's observed rows that the term at this position reaches: all, or those of its one level."""
        part, rows = self.view.parts[term], np.arange(self.design.size)[self._working.data.rows]
        if part.held and self.view.column(part.columns[-1]).levels is not None:
            return np.asarray(rows[self._x[rows, part.columns[-1]] == part.held[-1]])
        return rows

    def effect(self, term: Any, x: Any = None, level: float = 0.95, derivative: int = 0) -> Effect:
        """One term, by name or position: at x, or by default across its range or at its levels.

        A curve also has the derivatives 1 and 2. A function of several columns takes x as a table of them.
        """
        index = self.view.term(term)
        return TermEffect(self.view, self.model, index, self._x, self.rows_of(index)).at(x, level, derivative)

    def partial_residuals(self, term: Any) -> tuple[Any, Array]:
        """In the fitted rows: the term's column, or a dict of several, and its effect plus the working residuals."""
        index, (observed, y, weights, _, response) = self.view.term(term), self._working.data
        residuals, rows = np.zeros(self.design.size), self.rows_of(index)
        eta = self.study.settled(self._h)[1][observed]
        residuals[observed] = y - eta if response.link == "identity" else response.working(y, eta, weights)[0]
        x = self.view.decoded(index, self._x[rows][:, self.view.shown(index)].T)
        return x, self.model.sum.effect(index, self._x[rows]) + residuals[rows]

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
        columns = [self.view.column(variable) for variable in range(self._x.shape[1])]
        deviance, null_deviance = self._deviances
        return Summary(
            response=self.response,
            link=self._working.response.link,
            n=self.study.problem.observed,
            coefficients=coefficients(self.model, self.view.parts, columns),
            terms=term_table(list(self.terms.values()), self._tests.results),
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
