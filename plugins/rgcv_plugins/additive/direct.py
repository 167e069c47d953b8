"""Terms that have a basis, solved at once: the fixed point of backfitting, without iteration."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rgcv_framework import Design, Finding, InputError, Verdict
from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.reduced import Effects, Evidence, Ridge, TermErrors
from rgcv_framework.contracts.terms import Whitening

from ..solvers.bounds import END_FREEDOM, h_at_edf
from ..threads import in_threads
from .bases import ModalBasis
from .collinearity import collinearity
from .fitted import Fitted
from .sizing import Lack, enlarged, is_limited, lacking
from .summing import SumOfTerms
from .system import System

#: A term that uses this share of a basis that cannot grow is limited by it.
SATURATED = 0.7
#: At the lower bound, the roughest mode loses this share; less still, by a factor n, if no basis is larger.
LEAST_SHRINKAGE = 1e-3


class DirectSmoother(SumOfTerms):
    linear = True
    thread_safe = True

    def __init__(self, system: System, collinear: list[Finding] | None = None) -> None:
        super().__init__(system.columns)
        # That concerns the columns themselves, whatever weights the fit comes to give their rows.
        self._collinear = collinearity(system) if collinear is None else collinear
        self.system, columns = system, system.columns
        self._lacking = Lack({}, {})
        self.bounds = np.vstack([np.empty((0, 2)), *map(self._bounds, columns.smooth)])
        self.floors = [
            self._floor_of(term) for term in columns.smooth for _ in columns.parts[term].parameters
        ]
        limits = {columns.parts[term].limit for term in columns.smooth} or {"a straight line"}
        self.limit = limits.pop() if len(limits) == 1 else "as plain as its kind of term can be"

    def _bounds(self, term: int) -> Array:
        system, cap = self.system, self.columns.parts[term].max_edf
        own, basis = system.parts[term], system.bases[term]
        penalties = system.penalties[own, self.columns.axes[term]]
        shrinkage = LEAST_SHRINKAGE / self.columns.count if basis.exact else LEAST_SHRINKAGE
        halving = np.divide(1, penalties, where=penalties > 0, out=np.zeros(penalties.shape))
        if isinstance(basis, ModalBasis):
            halving = 1 / basis.all_penalties[basis.free :, None]
        low, high = shrinkage / penalties.max(axis=0), halving.sum(axis=0) / END_FREEDOM
        if cap is not None:
            gram = system.gram[own, own]

            def edf(share: float) -> float:
                matrix = gram + np.diag(penalties @ np.maximum(share * high, low))
                return float(np.trace(np.linalg.lstsq(matrix, gram, rcond=1e-15)[0]))

            if cap <= edf(0.5):
                raise InputError(f"max_edf of {self.columns.names[term]!r} must be over {edf(1.0):.0f}")
            low = np.maximum(high * h_at_edf(edf, cap, float(np.min(low / high)), 0.5), low)
        return np.column_stack([low, high])

    def _floor_of(self, term: int) -> str | None:
        part, basis = self.columns.parts[term], self.system.bases[term]
        if is_limited(part):
            return "as rough as it is allowed to be"
        return self._floor(len(basis.penalties) + 1) if basis.exact else None

    def reweighted(self, design: Design, whitening: Whitening | None) -> "DirectSmoother":
        columns = self.columns.under(design, whitening)
        bases = in_threads(lambda basis: basis.under(columns), self.system.bases, columns.threads)
        return DirectSmoother(System(columns, bases), self._collinear)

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

    def fitted_terms(self, v: Array, h: Array) -> Fitted:
        return Fitted.of(self.system, v, h)

    def evidence(self, v: Array, h: Array) -> list[Evidence]:
        return list(self.system.evidence(self.system.moments(v[None])[:, 0], h))

    def apply_without(self, term: int, v: Array, h: Array) -> Array:
        coefficients = self.system.solve_without(term, self.system.moments(v[None]), h)
        return np.asarray(self.system.fit(v[None], coefficients)[0])

    def trace(self, h: Array) -> float:
        return 1 + float(self.system.edf(h).sum())

    def diagonal(self, h: Array) -> Array:
        return self.system.leverages(h)

    def log_det(self, h: Array) -> tuple[float, int]:
        penalties = self.ridge.diagonal(h)
        whole = np.linalg.slogdet(self.ridge.gram + np.diag(penalties)).logabsdet
        return float(np.log(penalties).sum() - whole), self.ridge.free

    def effects(self, v: Array, h: Array) -> Effects:
        coefficients = self.system.solve(self.system.moments(v[None]), h)
        intercept = float(self.system.intercepts(v[None], coefficients)[0])
        return DirectEffects(self.system, intercept, coefficients[:, 0])

    def grow(self, v: Array, h: Array) -> "DirectSmoother | None":
        self._lacking = lacking(self.system, v, h)
        bases = enlarged(self.system, self._lacking)
        return (
            None
            if bases is None
            else DirectSmoother(System(self.columns, bases, self.system), self._collinear)
        )

    def findings(self, h: Array) -> list[Finding]:
        edf, found = self.system.edf(h), list(self._collinear)
        sizes = {
            term: len(self.system.bases[term].penalties)
            for term in (*self._lacking.modes, *self._lacking.detail)
        }
        if names := [
            repr(self.columns.names[term])
            for term in sizes
            if edf[term] > SATURATED * sizes[term] or term in self._lacking.detail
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


class DirectErrors:
    def __init__(self, system: System, h: Array) -> None:
        self.system, self._h, self.edf = system, h, system.edf(h)

    @functools.cached_property
    def _fitted(self) -> Fitted:
        return Fitted.of(self.system, np.zeros(self.system.columns.design.size), self._h)

    def variance(self, columns: Sequence[int], x: Array) -> Array:
        fitted, own = self._fitted, list(zip(columns, x.T[..., None], strict=True))
        loadings = fitted.mean_loadings + sum(fitted.loadings(*pair) for pair in own)
        return np.asarray(np.sum(loadings**2, axis=-1) + sum(fitted.unresolved(*pair) for pair in own))
