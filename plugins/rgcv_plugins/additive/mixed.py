"""Curves that are known only by their products, beside terms that have a basis."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from rgcv_framework import Finding, InputError
from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.reduced import Effects, Evidence, TermErrors

from ..solvers.bounds import h_at_edf
from .bases import ModalBasis
from .columns import Columns
from .curve_term import CurveTerm
from .direct import DirectEffects, DirectSmoother
from .fitted import Fitted
from .iterative import BackfittingSmoother
from .summing import SumOfTerms

#: How many sets of the curves' h keep their products with the basis.
KEPT_PRODUCTS = 4


class MixedSmoother(SumOfTerms):
    """With S the curves' backfitting, the others' coefficients solve `(X'W (I - S) X + P) b = X'W (I - S) y`.

    Errors and tests are those of `direct`, in which a spline of equal degrees of freedom stands in for each curve.
    """

    linear = True

    def __init__(self, direct: DirectSmoother, curves: dict[int, CurveTerm]) -> None:
        super().__init__(columns := direct.columns)
        for term, curve in curves.items():
            if not curve.acts_linearly():
                raise InputError(
                    f"the family of {columns.names[term]!r} is not linear in y, as a formula's must be; "
                    "give it as family= instead, with X and y"
                )
        self.direct, self.curves, system = direct, curves, direct.system
        design = replace(columns.design, x=np.hstack([columns.own(term) for term in curves]))
        parts = [replace(columns.parts[term], columns=(place,)) for place, term in enumerate(curves)]
        self.inner = BackfittingSmoother(Columns(design, parts), list(curves.values()))
        self.axes = [columns.axes[term].start for term in curves]
        self.bounds, self.floors = direct.bounds.copy(), list(direct.floors)
        self.bounds[self.axes] = self.inner.bounds
        for axis, floor in zip(self.axes, self.inner.floors, strict=True):
            self.floors[axis] = floor
        self.limit, self.smooth_in_h = "as plain as its kind of term can be", self.inner.smooth_in_h
        self.kept = np.ones(len(system.gram), dtype=bool)
        for term in curves:
            self.kept[system.parts[term]] = False
        chosen = np.eye(len(self.kept))[:, self.kept]
        self._modes = system.fit(np.zeros((chosen.shape[1], design.size)), chosen)
        self._unexplained = functools.lru_cache(KEPT_PRODUCTS)(self._unexplained_at)

    def _unexplained_at(self, h: tuple[float, ...]) -> tuple[Array, Array]:
        """(I - S) X, with a row for each mode, and X'W times that."""
        rest = self._modes - self.inner.apply_block(self._modes, np.array(h))
        return rest, self._modes * self.columns.full_weights @ rest.T

    def _solve(self, block: Array, h: Array) -> tuple[Array, Array]:
        """The coefficients, and the fits."""
        (rest, gram), fits = (
            self._unexplained(tuple(h[self.axes])),
            self.inner.apply_block(block, h[self.axes]),
        )
        # The small ridge settles lines that a curve can follow as well.
        matrix = gram + np.diag(self.direct.system.penalties[self.kept] @ h + 1e-8)
        coefficients = np.linalg.solve(matrix, self._modes @ ((block - fits) * self.columns.full_weights).T)
        return coefficients, fits + coefficients.T @ rest

    def apply_block(self, block: Array, h: Array) -> Array:
        return self._solve(block, h)[1]

    def effects(self, v: Array, h: Array) -> "MixedEffects":
        coefficients = np.zeros(len(self.kept))
        coefficients[self.kept] = self._solve(v[None], h)[0][:, 0]
        curves = self.inner.effects(v - coefficients[self.kept] @ self._modes, h[self.axes])
        system = self.direct.system
        others = DirectEffects(system, curves.intercept - float(system.means @ coefficients), coefficients)
        return MixedEffects(others.intercept, others, curves, list(self.curves))

    def _stand_in(self, h: Array) -> Array:
        """h for `direct`."""
        h = h.copy()
        for (term, curve), axis in zip(self.curves.items(), self.axes, strict=True):
            spline = self.direct.system.bases[term]
            assert isinstance(spline, ModalBasis)
            edf = functools.partial(_edf, spline.penalties)
            h[axis] = h_at_edf(edf, curve.rough_edf(float(h[axis])) - 1, *self.direct.bounds[axis])
        return h

    def term_errors(self, h: Array) -> TermErrors:
        return self.direct.term_errors(self._stand_in(h))

    def evidence(self, v: Array, h: Array) -> list[Evidence]:
        return self.direct.evidence(v, self._stand_in(h))

    def apply_without(self, term: int, v: Array, h: Array) -> Array:
        return self.direct.apply_without(term, v, self._stand_in(h))

    def fitted_terms(self, v: Array, h: Array) -> "MixedFit":
        errors, effects = self.direct.fitted_terms(v, self._stand_in(h)), self.effects(v, h)
        loadings = errors.intercept_loadings, errors.mean_loadings
        return MixedFit(errors.terms, effects.intercept, errors.edf, *loadings, effects)

    def grow(self, v: Array, h: Array) -> "MixedSmoother | None":
        larger = self.direct.grow(v, self._stand_in(h))
        return None if larger is None else MixedSmoother(larger, self.curves)

    def findings(self, h: Array) -> list[Finding]:
        found = [*self.inner.findings(h[self.axes]), *self.direct.findings(self._stand_in(h))]
        return list(dict.fromkeys(found))


def _edf(penalties: Array, h: float) -> float:
    return float(np.sum(1 / (1 + h * penalties)))


@dataclass(frozen=True, eq=False)
class MixedEffects:
    intercept: float
    others: Effects
    curves: Effects
    curve_terms: list[int]

    def effect(self, column: int, x: Array) -> Array:
        if column in self.curve_terms:
            return self.curves.effect(self.curve_terms.index(column), x.ravel())
        return self.others.effect(column, x)


@dataclass(eq=False)
class MixedFit(Fitted):
    effects: MixedEffects

    def effect(self, term: int, x: Array) -> Array:
        return self.effects.effect(term, x)

    def state(self) -> None:
        """The curves have no coefficients."""
