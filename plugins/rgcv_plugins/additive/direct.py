"""Spline terms, solved at once: the fixed point of backfitting, without iteration."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rgcv_framework import Finding, Verdict
from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.reduced import Effects, Ridge, TermErrors

from .bases import ModalBasis
from .collinearity import collinearity
from .sizing import enlarged, modes_lacking
from .summing import SumOfTerms
from .system import System

#: A term that uses this share of a basis that cannot grow is limited by it.
SATURATED = 0.7
#: At the lower bound, the roughest mode loses this share; less still, by a factor n, if no basis is larger.
LEAST_SHRINKAGE = 1e-3


class DirectSmoother(SumOfTerms):
    linear = True
    thread_safe = True
    limit = "a straight line"

    def __init__(self, system: System) -> None:
        super().__init__(system.columns)
        self.system = system
        self._lacking: dict[int, int] = {}
        self.splines = {i: basis for i, basis in enumerate(system.bases) if isinstance(basis, ModalBasis)}
        self.bounds = np.reshape([self._bounds(spline) for spline in self.splines.values()], (-1, 2))
        self.floors = [self._floor(len(s.space.values)) if s.exact else None for s in self.splines.values()]

    def _bounds(self, spline: ModalBasis) -> tuple[float, float]:
        shrinkage = LEAST_SHRINKAGE / self.columns.count if spline.exact else LEAST_SHRINKAGE
        return shrinkage / spline.penalties[-1], spline.flattest

    @property
    def ridge(self) -> Ridge:
        return self.system.ridge

    def moments(self, v: Array) -> Array:
        return np.asarray(self.system.moments(v[None])[:, 0] @ self.system.bends)

    def remainder(self, v: Array, coefficients: Array) -> Array:
        system = self.system
        whole = system.free @ (system.free.T @ system.moments(v[None])) + system.bends @ coefficients[:, None]
        return np.asarray(v - system.fit(v[None], whole)[0])

    def apply_block(self, block: Array, h: Array) -> Array:
        return self.system.fit(block, self.system.solve(self.system.moments(block), h))

    def term_errors(self, h: Array) -> TermErrors:
        return DirectErrors(self.system, h)

    def trace(self, h: Array) -> float:
        return 1 + float(self.system.edf(h).sum())

    def diagonal(self, h: Array) -> Array:
        rows = {index: basis.rows for index, basis in enumerate(self.system.bases)}
        return self.columns.full_weights * self.system.variances(self.system.covariance(h), rows)

    def log_det(self, h: Array) -> tuple[float, int]:
        penalties = h[self.ridge.owners] * self.ridge.penalties
        whole = np.linalg.slogdet(self.ridge.gram + np.diag(penalties)).logabsdet
        return float(np.log(penalties).sum() - whole), self.ridge.free

    def effects(self, v: Array, h: Array) -> Effects:
        coefficients = self.system.solve(self.system.moments(v[None]), h)[:, 0]
        return DirectEffects(self.system, float(self.columns.mean(v)), coefficients)

    def grow(self, v: Array, h: Array) -> "DirectSmoother | None":
        self._lacking = modes_lacking(self.system, v, h)
        bases = enlarged(self.system, self._lacking)
        return None if bases is None else DirectSmoother(System(self.columns, bases, self.system))

    def findings(self, h: Array) -> list[Finding]:
        edf, found = self.system.edf(h), collinearity(self.system)
        sizes = {column: len(self.splines[column].penalties) for column in self._lacking}
        if names := [
            repr(self.columns.names[column]) for column in sizes if edf[column] > SATURATED * sizes[column]
        ]:
            text = (
                f"The basis of {', '.join(names)} limits the fit, and there is no room for a larger one. "
                "Use fewer smooth terms, or more rows."
            )
            found.append(Finding(Verdict.UNCERTAIN, text))
        return found


@dataclass(frozen=True, eq=False)
class DirectEffects:
    system: System
    intercept: float
    coefficients: Array

    def effect(self, column: int, x: Array) -> Array:
        return self.system.effect(column, self.coefficients, x)

    def power(self, column: int) -> float:
        return float(np.sum(self.coefficients[self.system.parts[column]] ** 2))


class DirectErrors:
    def __init__(self, system: System, h: Array) -> None:
        self.system, self._covariance = system, system.covariance(h)
        self._h = dict(zip(system.columns.smooth, h, strict=True))
        self.edf = system.term_traces(self._covariance)
        self.powers = np.array([self._covariance.diagonal()[part].sum() for part in system.parts])

    def variance(self, columns: Sequence[int], x: Array) -> Array:
        rows = {
            column: self.system.bases[column].at(values) for column, values in zip(columns, x.T, strict=True)
        }
        total = np.zeros(len(x)) + self.system.variances(self._covariance, rows)
        for column, values in zip(columns, x.T, strict=True):
            if isinstance(spline := self.system.bases[column], ModalBasis):
                total += spline.unresolved(values, rows[column], self._h[column])
        return total
