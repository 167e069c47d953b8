"""The steady choice for many curves at once, where one spectral smoother serves them all."""

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
from scipy import special

from ..contracts.arrays import Array, Mask
from ..contracts.criterion import Terms
from ..contracts.family import Spectral
from . import corrections, steady
from .problem import Problem
from .search.interpolation import minimisers

NODES = 97
#: The chance that one check sends a curve with white noise off to be fitted by itself.
FALSE_ALARM = 1e-3
#: Correlations between neighbours that are tried against none.
CORRELATIONS = (0.3, 0.6)
#: The variance is compared between this many sections of x.
SECTIONS = 5
MODES_PER_EDF = 4
#: In standard deviations of residuals that include it, a value this large may be a gross outlier.
OUTLYING = 4.8


def scan(problem: Problem) -> Array:
    """The nodes, in log h, at which every curve is scored."""
    low, high = problem.log_bounds[0]
    return np.asarray(np.linspace(low, high, NODES))


class Chosen(NamedTuple):
    """For each curve: log h, log GCV at the nodes, and whether nothing but white noise and a smooth signal shows."""

    log_h: Array
    scores: Array
    plain: Mask


class SpectralBatch:
    """Curves are rows, with no value missing. The problem's smoother is spectral, and a penalised one."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.smoother = problem, cast(Spectral, problem.smoother)
        self.nodes = scan(problem)
        self._gains = np.array([self.smoother.gains(h) for h in problem.hs(self.nodes[:, None])])
        self._free = self._gains[-1] == 1
        design = problem.design
        self._weights = np.ones(design.size) if design.weights is None else design.weights
        low, self._distinct = problem.bounds[0, 0], len(np.unique(np.asarray(design.x)))
        units = np.eye(self._gains.shape[1]) / self._gains[0]
        #: The basis, with a row for each mode.
        self.modes = np.array([self.smoother.synthesize(unit, low) for unit in units])

    @staticmethod
    def suits(problem: Problem) -> bool:
        spectral = problem.capabilities.spectral
        single = spectral is not None and np.all(spectral.group_sizes == 1)
        return bool(
            single and problem.steady and "likelihood" in problem.needs and problem.design.mask is None
        )

    def coefficients(self, curves: Array) -> Array:
        return np.asarray(curves * self._weights @ self.modes.T)

    def gains(self, log_h: Array) -> Array:
        """One row for each h. A penalty makes the odds of a gain proportional to 1 / h."""
        middle = self._gains[NODES // 2]
        return np.asarray(middle / (middle + np.exp(log_h - self.nodes[NODES // 2])[:, None] * (1 - middle)))

    def choose(self, curves: Array) -> Chosen:
        curves = curves - np.average(curves, axis=1, weights=self._weights)[:, None]
        coefficients, lost = self.coefficients(curves), 1 - self._gains
        powers, outside = coefficients**2, (curves - coefficients @ self.modes) ** 2 @ self._weights
        outside = outside[:, None] + 1e-300
        terms = Terms(
            rss=powers @ (lost**2).T + outside,
            edf=self._gains.sum(axis=1),
            n=self.problem.n,
            variance=1.0,
            penalised_rss=powers @ lost.T + outside,
            log_det=np.log(np.maximum(lost[:, ~self._free], 1e-300)).sum(axis=1),
            null_dimension=int(self._free.sum()),
        )
        gcv = corrections.caution_near_interpolation(terms.gcv, terms, graded=False)
        own, *others = (
            minimisers(self.nodes, scores) for scores in (gcv, terms.reml, steady.firm_score(terms))
        )
        log_h = steady.steady_choice(own, *others)
        gains = self.gains(log_h)
        residuals = (curves - coefficients * gains @ self.modes) * np.sqrt(self._weights)
        plain = self._is_even(residuals[:, self.problem.order]) & ~self._outgrows(residuals)
        plain &= ~self._is_correlated(terms, powers, outside)
        # A fit that GCV would take much further must pass a leave-one-out test, if GCV gains much by that.
        rough = self.gains(own).sum(axis=1) > steady.COLLAPSE * gains.sum(axis=1)
        at_choice = gcv[np.arange(len(gcv)), np.abs(self.nodes - log_h[:, None]).argmin(axis=1)]
        plain &= ~rough | (np.log(at_choice / gcv.min(axis=1)) * terms.n < steady.MIN_Z**2)
        # A basis that is not the whole may need to grow.
        most = len(self.modes) / (1 if len(self.modes) >= self._distinct else MODES_PER_EDF)
        return Chosen(log_h, np.log(gcv), plain & (gains.sum(axis=1) < min(terms.n / 2, most)))

    def _outgrows(self, residuals: Array) -> Mask:
        """Whether neighbouring residuals agree, as they do if the basis is too coarse."""
        ordered = residuals[:, self.problem.order]
        products = ordered[:, 1:] * ordered[:, :-1]
        return np.asarray(
            products.sum(axis=1) > -special.ndtri(FALSE_ALARM) * np.linalg.norm(products, axis=1)
        )

    def _is_even(self, residuals: Array) -> Mask:
        """No outlier, and by Bartlett's test one level along x."""
        squares = residuals**2 + 1e-300
        parts = np.array_split(squares, min(SECTIONS, squares.shape[1]), axis=1)
        pooled = squares.mean(axis=1)
        deviance = sum(part.shape[1] * np.log(pooled / part.mean(axis=1)) for part in parts)
        even = deviance < special.chdtri(len(parts) - 1, FALSE_ALARM)
        return np.asarray(even & (squares.max(axis=1) < OUTLYING**2 * pooled))

    def _is_correlated(self, terms: Terms, powers: Array, outside: Array) -> Mask:
        """Whether autoregressive noise is far likelier. The k-th mode makes about k half turns along the samples."""
        turns = np.pi * np.arange(powers.shape[1]) / terms.n
        signal = self._gains[:, ~self._free] / np.maximum(1 - self._gains[:, ~self._free], 1e-300)
        rest = np.pi * np.arange(powers.shape[1], terms.n) / terms.n
        best = np.full(len(powers), np.inf)
        for rho in CORRELATIONS:
            inner, outer = ((1 - rho**2) / (1 + rho**2 - 2 * rho * np.cos(at)) for at in (turns, rest))
            level = outer.mean() if len(outer) else 1.0
            shapes = signal + inner[~self._free]
            other = replace(
                terms,
                penalised_rss=powers[:, ~self._free] @ (1 / shapes).T + outside / level,
                log_det=-np.log(shapes).sum(axis=1) - len(outer) * np.log(level),
            )
            best = np.minimum(best, other.reml.min(axis=1))
        return np.asarray(
            terms.n * np.log(terms.reml.min(axis=1) / best) > special.chdtri(1, 2 * FALSE_ALARM)
        )
