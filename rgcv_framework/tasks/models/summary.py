"""The terms and the table of results that an additive model is reported with."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import special

from ...contracts.arrays import Array
from ...contracts.errors import InputError
from ...contracts.terms import Part
from ...engine import girard
from ...engine.models.scoring import LONGEST_STEP, MOST_STEPS, Observed
from ...engine.models.significance import TermTest
from ...engine.selection import Interval
from .columns import Column
from .fitted import AdditiveModel
from .view import TableView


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


class TermsByName(dict[str, Term]):
    """It also finds `s(age)` as `age`."""

    view: TableView

    def __missing__(self, key: str) -> Term:
        try:
            return list(self.values())[self.view.term(str(key))]
        except InputError as error:
            raise KeyError(str(error)) from None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Summary:
    """Print it, or take its parts.

    Attributes:
        coefficients: A DataFrame of the intercept, the slopes, and each level against the first, on the link's scale:
            `estimate`, `std_error`, `statistic`, `p_value`, and the 95% interval `low` to `high`.
        terms: A DataFrame: `kind`, `edf` with its 95% interval `edf_low` to `edf_high`, the test's `statistic` and
            `p_value`, and `status`.
        null_deviance: That of the intercept and the offset alone.
        parameters: What else was estimated: a negative binomial's `theta`, a robust `scale`, each random effect's
            sd, the errors' `correlation`.
    """

    response: str
    link: str
    n: int
    coefficients: Any
    terms: Any
    edf: float
    deviance: float
    null_deviance: float
    dispersion: float
    parameters: dict[str, float]
    verdict: str

    @property
    def deviance_explained(self) -> float:
        return 1 - self.deviance / self.null_deviance if self.null_deviance else 0.0

    def __repr__(self) -> str:
        shown = {"float_format": "{:.4g}".format, "na_rep": ""}
        others = "".join(f", {name} {value:.4g}" for name, value in self.parameters.items())
        return "\n\n".join(
            [
                f"Response {self.response}, link {self.link}; {self.n:,} rows, {self.edf:.1f} degrees of freedom",
                f"Coefficients\n{self.coefficients.to_string(**shown)}",
                f"Terms\n{self.terms.to_string(**shown)}",
                f"Deviance explained {self.deviance_explained:.1%}; dispersion {self.dispersion:.4g}{others}\n"
                f"The smoothing is {self.verdict}.",
            ]
        )


def term_table(terms: Sequence[Term], tests: Sequence[TermTest]) -> Any:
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
        for term, test in zip(terms, tests, strict=True)
    ]
    names = ["kind", "edf", "edf_low", "edf_high", "statistic", "p_value", "status"]
    return pandas.DataFrame(rows, index=[term.name for term in terms], columns=names)


def coefficients(model: AdditiveModel, parts: Sequence[Part], columns: Sequence[Column]) -> Any:
    """Each is a term's rise from its base, where numbers are 0 and labels at their first level."""
    import pandas

    fitted = model.sum.fitted
    names, values, loadings = ["(Intercept)"], [fitted.intercept], [fitted.intercept_loadings]
    for term, part in enumerate(parts):
        if part.parameters:
            continue
        sides = [_contrasts(columns[column]) for column in part.columns]
        base = [
            0.0 if columns[column].levels is None else side[0][1]
            for column, side in zip(part.columns, sides, strict=True)
        ]
        cells = list(itertools.product(*sides))
        x = np.array([base, *([code for _, code in cell] for cell in cells)])
        effects, errors = fitted.effect(term, x), fitted.loadings(term, x)
        values[0], loadings[0] = values[0] + effects[0], loadings[0] + errors[0]
        for cell, effect, error in zip(cells, effects[1:] - effects[0], errors[1:] - errors[0], strict=True):
            if error.any():
                names.append(":".join(name for name, _ in cell))
                values.append(effect)
                loadings.append(error)
    estimates, errors = np.array(values), np.sqrt(model.sum.variance) * np.linalg.norm(loadings, axis=1)
    scores = np.divide(estimates, errors, where=errors > 0, out=np.full(len(errors), np.nan))
    half = girard.half_width(errors**2, 0.95, model.freedom)
    table = {"estimate": estimates, "std_error": errors, "statistic": scores}
    table |= {"p_value": 2 * special.stdtr(model.freedom, -np.abs(scores))}
    return pandas.DataFrame(table | {"low": estimates - half, "high": estimates + half}, index=names)


def _contrasts(column: Column) -> list[tuple[str, float]]:
    if column.fitted is None:
        return [(column.name, 1.0)]
    texts = column.texts
    return [(f"{column.name}={texts[code]}", float(code)) for code in np.flatnonzero(column.fitted)]


def deviances(data: Observed, eta: Array) -> tuple[float, float]:
    """That of this linear predictor, and that of the best constant beside the offset."""
    _, y, weights, offset, response = data
    null = np.median(eta - offset) + offset + np.zeros(len(y))
    longest = np.inf if response.link == "identity" else LONGEST_STEP / 2
    for _ in range(MOST_STEPS):
        residuals, own = response.working(y, null, weights)
        null += (step := np.clip(np.average(residuals, weights=own), -longest, longest))
        if abs(step) <= 1e-8 * np.std(residuals):
            break
    return float(response.deviances(y, eta, weights).sum()), float(response.deviances(y, null, weights).sum())
