"""The degrees of freedom and the errors of an additive model's terms, where the smoother knows only their fits."""

from collections.abc import Sequence

import numpy as np
from scipy.interpolate import make_interp_spline

from ..contracts.arrays import Array, H
from ..contracts.reduced import Effects, FittedTerms, TermErrors
from . import corrections
from .problem import Problem
from .streams import Stream

# They leave an error of 7% in a band's width.
PROBES = 100
BLOCK_VALUES = 2**17
# Responses are kept at this many values of each column, which is more than a category may have levels.
KEPT_VALUES = 2048


def term_errors(problem: Problem, h: H) -> TermErrors:
    exact = problem.capabilities.term_errors
    return exact(h) if exact else ProbedTermErrors(problem, h)


def fitted_terms(problem: Problem, h: H) -> FittedTerms:
    offered = problem.capabilities
    if offered.fitted_terms:
        return offered.fitted_terms(problem.y, h)
    assert offered.additive
    return ProbedTerms(offered.additive.effects(problem.y, h), ProbedTermErrors(problem, h))


class ProbedTermErrors:
    """Read off each term's response to probes, which are the same at every h."""

    def __init__(self, problem: Problem, h: H) -> None:
        design, term_fits = problem.design, problem.capabilities.term_fits
        assert term_fits and design.x is not None
        x = design.x.reshape(design.size, -1).T
        weights = np.ones(design.size) if design.weights is None else design.weights
        kept = [_spread_rows(column, np.flatnonzero(weights)) for column in x]
        size = max(BLOCK_VALUES // x.size, 1)
        responses, (traces, controlled, powers) = [], np.zeros((3, len(x)))
        for start in range(0, PROBES, size):
            indices = range(start, min(start + size, PROBES))
            probes = problem.probes(indices, Stream.CHECK) / design.noise.sigma
            found = term_fits(probes, h)
            traces += np.einsum("bcn,bn->c", found.fits, probes * weights) / PROBES
            controlled += np.einsum("bcn,bn->c", found.controls, probes * weights) / PROBES
            powers += np.einsum("bcn,n->c", found.fits**2, weights) / PROBES
            responses.append([found.fits[:, column, rows] for column, rows in enumerate(kept)])
        factors = corrections.squared_bias_factor(traces, powers)
        self.edf = np.maximum(traces - controlled + found.control_traces, 0.0)
        self.intercept_variance = 1 / weights.sum()
        self.curves = [
            make_interp_spline(
                column[rows], np.sqrt(factor) * np.vstack(parts), k=min(len(rows) - 1, 1), axis=1
            )
            for column, rows, factor, parts in zip(
                x, kept, factors, zip(*responses, strict=True), strict=True
            )
        ]

    def variance(self, columns: Sequence[int], x: Array) -> Array:
        errors = sum(self.curves[column](values) for column, values in zip(columns, x.T, strict=True))
        return np.asarray(self.intercept_variance + np.mean(errors**2, axis=0))


class ProbedTerms:
    """`FittedTerms` of one column each, whose loadings are their responses to the probes."""

    def __init__(self, effects: Effects, errors: ProbedTermErrors) -> None:
        self._effects, self._curves = effects, errors.curves
        self.intercept, self.edf = effects.intercept, errors.edf
        self.mean_loadings = np.append(np.zeros(PROBES), np.sqrt(errors.intercept_variance))
        self.intercept_loadings = self.mean_loadings

    def effect(self, term: int, x: Array) -> Array:
        return self._effects.effect(term, x[:, 0])

    def loadings(self, term: int, x: Array) -> Array:
        return np.column_stack([self._curves[term](x[:, 0]).T / np.sqrt(PROBES), np.zeros(len(x))])

    def unresolved(self, term: int, x: Array) -> Array:
        return np.zeros(len(x))


def _spread_rows(x: Array, observed: Array) -> Array:
    """Observed rows with rising, distinct values of x, from end to end."""
    rows = observed[np.unique(x[observed], return_index=True)[1]]
    return np.asarray(rows[np.unique(np.linspace(0, len(rows) - 1, KEPT_VALUES).round().astype(int))])
