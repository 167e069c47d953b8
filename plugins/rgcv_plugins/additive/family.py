"""The family `backfitting`."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import rgcv_framework as rgcv
from rgcv_framework import Design, InputError
from rgcv_framework.contracts.family import Family, Smoother
from rgcv_framework.contracts.terms import Part

from ..curves.spline import Spline
from .columns import Columns
from .curve_term import CurveTerm
from .direct import DirectSmoother
from .fitted import Fitted
from .iterative import BackfittingSmoother
from .mixed import MixedSmoother
from .parts import Categories, Curve, Straight
from .sizing import first_bases
from .system import System

#: Search time grows about as the cube of this.
MOST_SMOOTH_TERMS = 50


@dataclass(frozen=True)
class Backfitting:
    """An additive model of the columns of x, with one h for each smooth term, each as its own family's.

    Args:
        terms: A curve family, "linear" or "categorical"; or one of these for each column; or the parts of a formula.
        direct: If every curve is a `spline`, solve for all at once instead of iterating.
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
        parts = self._parts(count)
        if (parameters := sum(len(part.parameters) for part in parts)) > MOST_SMOOTH_TERMS:
            raise InputError(
                f"{parameters} smooth terms are over the limit of {MOST_SMOOTH_TERMS}; make some linear"
            )
        columns = Columns(design, parts)
        families = {term: part.curve for term, part in enumerate(parts) if isinstance(part, Curve)}
        others = [term for term, family in families.items() if type(family) is not Spline]
        if not families or (self.direct and not others):
            return DirectSmoother(System(columns, first_bases(columns)))

        def curve(term: int) -> CurveTerm:
            with columns.blamed(term):
                return CurveTerm.bind(families[term], columns.curve(term))

        if not isinstance(self.terms, tuple | list) or not isinstance(self.terms[0], Part):
            return BackfittingSmoother(columns, [curve(term) for term in families])
        curves = {term: curve(term) for term in others}
        return MixedSmoother(DirectSmoother(System(columns, first_bases(columns))), curves)

    def restore(self, state: dict[str, Any]) -> Fitted:
        return Fitted.restored(state)

    def _parts(self, count: int) -> list[Part]:
        given = self.terms if isinstance(self.terms, list | tuple) else [self.terms] * count
        if given and isinstance(given[0], Part):
            return list(given)
        names = self.names or [f"x{column}" for column in range(count)]
        if not len(given) == len(names) == count:
            raise InputError(
                f"x has {count} columns, but there are {len(given)} terms and {len(names)} names"
            )
        return [
            _part(term, name, column) for column, (term, name) in enumerate(zip(given, names, strict=True))
        ]


def _part(term: Any, name: str, column: int) -> Part:
    if isinstance(term, str) and term in ("linear", "categorical"):
        kind: Any = term
        return (Straight if term == "linear" else Categories)(
            name=name, kind=kind, family=term, columns=(column,)
        )
    curve = _curve_family(term)
    limit = "flat" if getattr(curve, "period", None) else "a straight line"
    return Curve(
        name=name, kind="smooth", family="", columns=(column,), parameters=(name,), limit=limit, curve=curve
    )


def _curve_family(given: Any) -> Family:
    if isinstance(given, str):
        return rgcv.family(given)
    if not hasattr(given, "bind"):
        raise InputError(f"a term is a curve family, 'linear' or 'categorical', not {given!r}")
    return cast(Family, given() if inspect.isclass(given) else given)
