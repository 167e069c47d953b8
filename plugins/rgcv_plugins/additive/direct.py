"""Spline terms, solved at once: the fixed point of backfitting, without iteration."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from rgcv_framework import Finding, Verdict
from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.reduced import Effects, Ridge

from ..curves.spline_growth import knots_wanted
from .bases import SplineBasis
from .collinearity import collinearity
from .columns import Columns
from .summing import SumOfTerms
from .system import System

#: A smooth term's edf grows as the ninth root of n; this many knots times that root suit most.
FIRST_KNOTS = 10
#: Search costs the cube of this.
MOST_COEFFICIENTS = 1500
#: The splines take at most this share of the rows: near interpolation, GCV has spurious minima.
MOST_SHARE = 0.6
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
        self.splines = {i: basis for i, basis in enumerate(system.bases) if isinstance(basis, SplineBasis)}
        self.bounds = np.reshape([self._bounds(spline) for spline in self.splines.values()], (-1, 2))

    @classmethod
    def first(cls, columns: Columns) -> Self:
        share = _room(columns) // max(len(columns.smooth), 1)
        return cls(
            System(columns, columns.bases(max(min(round(FIRST_KNOTS * columns.count ** (1 / 9)), share), 3)))
        )

    def _bounds(self, spline: SplineBasis) -> tuple[float, float]:
        shrinkage = LEAST_SHRINKAGE / (self.columns.count if spline.space.complete else 1)
        return shrinkage / spline.penalties[-1], spline.bounds[1]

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

    def term_edf(self, h: Array) -> Array:
        return self.system.edf(h)

    def trace(self, h: Array) -> float:
        return 1 + float(self.term_edf(h).sum())

    def diagonal(self, h: Array) -> Array:
        rows = {index: basis.rows for index, basis in enumerate(self.system.bases)}
        return self.columns.full_weights * self.system.variances(self.system.covariance(h), rows)

    def log_det(self, h: Array) -> tuple[float, int]:
        penalties = h[self.ridge.owners] * self.ridge.penalties
        whole = np.linalg.slogdet(self.ridge.gram + np.diag(penalties)).logabsdet
        return float(np.log(penalties).sum() - whole), self.ridge.free

    def effects(self, v: Array, h: Array) -> Effects:
        coefficients = self.system.solve(self.system.moments(v[None]), h)[:, 0]
        return DirectEffects(self.system, h, float(self.columns.mean(v)), coefficients)

    def _room_left(self) -> int:
        return _room(self.columns) - sum(
            min(s.space.asked, len(s.space.values)) for s in self.splines.values()
        )

    def grow(self, v: Array, h: Array) -> "DirectSmoother | None":
        edf, residuals = self.term_edf(h), v - self.apply(v, self.bounds[:, 0])
        extra = {}
        for column, spline in self.splines.items():
            space = spline.space
            wanted = 0 if space.complete else knots_wanted(space, 1 + edf[column], v, residuals)
            if wanted > space.asked:
                # Whole doublings keep rounding in the edf from changing the knots.
                doubled = space.asked * 2 ** max(math.floor(math.log2(wanted / space.asked)), 1)
                extra[column] = min(doubled, len(space.values)) - space.asked
        share = min(self._room_left() / max(sum(extra.values()), 1), 1.0)
        extra = {column: int(share * count) for column, count in extra.items() if share * count >= 1}
        if not extra:
            return None
        bases = list(self.system.bases)
        for column, count in extra.items():
            space = self.splines[column].space
            bases[column] = self.columns.spline(column, space.asked + count, space.values)
        return DirectSmoother(System(self.columns, bases, self.system))

    def findings(self, h: Array) -> list[Finding]:
        edf, found = self.term_edf(h), collinearity(self.system)
        for column, spline in self.splines.items():
            if not spline.space.complete and edf[column] > SATURATED * len(spline.penalties):
                text = (
                    f"The {spline.space.asked} knots of {self.columns.names[column]!r} limit its fit, and there "
                    "is no room for more. Use fewer smooth terms or more rows, or the family 'backfitting'."
                )
                found.append(Finding(Verdict.UNCERTAIN, text))
        return found


def _room(columns: Columns) -> int:
    """How many knots all the splines together may have."""
    return min(int(MOST_SHARE * columns.spare) + 2 * len(columns.smooth), MOST_COEFFICIENTS)


@dataclass(frozen=True, eq=False)
class DirectEffects:
    system: System
    h: Array
    intercept: float
    coefficients: Array

    @cached_property
    def _covariance(self) -> Array:
        return self.system.covariance(self.h)

    def effect(self, column: int, x: Array) -> Array:
        return self.system.effect(column, self.coefficients, x)

    def variance(self, columns: Sequence[int], x: Array) -> Array:
        rows = {
            column: self.system.bases[column].at(values) for column, values in zip(columns, x.T, strict=True)
        }
        return np.asarray(self.system.variances(self._covariance, rows))
