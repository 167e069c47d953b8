"""The family `backfitting`."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import rgcv_framework as rgcv
from rgcv_framework import Design, InputError
from rgcv_framework.contracts.family import Family, Smoother

from ..curves.spline import Spline
from .columns import PARAMETRIC, Columns
from .curve_term import CurveTerm
from .direct import DirectSmoother
from .iterative import BackfittingSmoother
from .sizing import first_bases
from .system import System

#: Search time grows about as the cube of this.
MOST_SMOOTH_TERMS = 50


@dataclass(frozen=True)
class Backfitting:
    """An additive model of the columns of x, with one h for each smooth term, each as its own family's.

    Args:
        terms: A curve family, "linear" or "categorical"; or one of these for each column.
        direct: If every smooth term is a `spline`, solve for all at once instead of iterating.
        names: What findings call the columns.
    """

    name = "backfitting"
    terms: Any = "spline"
    direct: bool = False
    names: Sequence[str] | None = None

    def bind(self, design: Design) -> Smoother:
        if design.x is None:
            raise InputError("the family 'backfitting' needs x, with one column for each term")
        count = design.x.size // design.size
        given = self.terms if isinstance(self.terms, list | tuple) else [self.terms] * count
        names = self.names or [f"x{column}" for column in range(count)]
        if not len(given) == len(names) == count:
            raise InputError(
                f"x has {count} columns, but there are {len(given)} terms and {len(names)} names"
            )
        kinds = [term if isinstance(term, str) and term in PARAMETRIC else "smooth" for term in given]
        if kinds.count("smooth") > MOST_SMOOTH_TERMS:
            raise InputError(
                f"{kinds.count('smooth')} smooth terms are over the limit of {MOST_SMOOTH_TERMS}; make some linear"
            )
        columns = Columns(design, kinds, names)
        families: list[Any] = [_curve_family(given[column]) for column in columns.smooth]
        knots = [family.knots for family in families if type(family) is Spline and not family.period]
        if not families or (self.direct and len(knots) == len(families)):
            return DirectSmoother(System(columns, first_bases(columns, knots)))
        terms = []
        for column, family in zip(columns.smooth, families, strict=True):
            with columns.blamed(column):
                terms.append(CurveTerm.bind(family, columns.curve(column)))
        return BackfittingSmoother(columns, terms)


def _curve_family(given: Any) -> Family:
    if isinstance(given, str):
        return rgcv.family(given)
    if not hasattr(given, "bind"):
        raise InputError(f"a term is a curve family, 'linear' or 'categorical', not {given!r}")
    return cast(Family, given() if inspect.isclass(given) else given)
