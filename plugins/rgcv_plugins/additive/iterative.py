"""Backfitting (Buja, Hastie and Tibshirani 1989) over any curve families, by products alone."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rgcv_framework import Finding, Verdict
from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.reduced import Effects, TermFits

from .acceleration import MOST_SWEEPS, fixed_point
from .collinearity import SMOOTH_MODES, collinearity
from .columns import Columns
from .curve_term import CurveTerm
from .sketch import KEPT_SKETCHES
from .sketched import Sketches
from .summing import SumOfTerms
from .system import System

#: Of the size of the vector that is fitted. Differences in h of the criterion need this many digits.
TOLERANCE = 1e-9
#: The same for the probes behind the terms' bands, whose own error is some percent.
PROBE_TOLERANCE = 1e-5
#: Of one residual's size, for a linear model. It moves the criterion by less than that share of a degree of freedom.
SEARCH_TOLERANCE = 1e-2
#: Vectors are solved together up to this many values, which keeps the directions near the cache.
BLOCK_VALUES = 2**17
#: How many values a path may keep of a rough term's products, which scans of the other terms ask for again.
KEPT_VALUES = 2**21
#: By default all terms together stay below this share of the rows: near interpolation, nothing converges.
MOST_SHARE = 0.75


class Backfit(NamedTuple):
    """For each of B vectors: the smooth effects `(B, k, n)`, the other terms' coefficients `(p, B)`, the fit."""

    smooth: Array
    coefficients: Array
    fits: Array


def _fixed_fit(fixed: System, block: Array) -> tuple[Array, Array]:
    """Least squares on the intercept and the linear and categorical terms."""
    coefficients = fixed.free @ (fixed.free.T @ fixed.moments(block))
    return coefficients, fixed.fit(block, coefficients)


def _unexplained(columns: Columns, fixed: System, block: Array) -> Array:
    return np.asarray(
        block - (_fixed_fit(fixed, block)[1] if columns.fixed else columns.mean(block)[:, None])
    )


class BackfittingSmoother(SumOfTerms):
    """Each term is its smoother's fit to what the others leave, less its mean."""

    def __init__(self, columns: Columns, terms: Sequence[CurveTerm]) -> None:
        super().__init__(columns)
        self.terms = terms
        self.fixed = System(columns, list(columns.fixed.values()))
        self._unexplained = functools.partial(_unexplained, columns, self.fixed)
        most_edf = np.inf if len(terms) == 1 else 2 + MOST_SHARE * columns.spare / len(terms)
        self.bounds = np.array([term.bounds(most_edf) for term in terms])
        self.linear = True if all(term.linear for term in terms) else None
        self.thread_safe = all(term.traits.thread_safe for term in terms)
        self.smooth_in_h = all(term.traits.smooth_in_h for term in terms)
        self.limits = [term.limit() for term in terms]
        self.limit = " or ".join(sorted({limit for limit in self.limits if limit})) or None
        self.floors = [
            self._floor(term.values) if term.rough_edf(low) > term.values - 0.02 else None
            for term, low in zip(terms, self.bounds[:, 0], strict=True)
        ]
        self.block_size = max(BLOCK_VALUES // (len(terms) * columns.design.size), 1)
        self._stalled: set[bytes] = set()
        self._latest: tuple[tuple[bytes, bytes], Backfit] | None = None

    def _sweep(
        self, block: Array, h: Array, swept: Sequence[int], left: Callable[[Array], Array], effects: Array
    ) -> tuple[Array, Array]:
        """New effects `(B, terms, n)` for the swept terms, and the residuals. `left` removes the other terms."""
        effects = effects.copy()
        residuals = left(block - effects.sum(axis=1))
        for place, index in enumerate(swept):
            partial = residuals + effects[:, place]
            smoothed = self.terms[index].smooth(partial, float(h[index]))
            effects[:, place] = smoothed - self.columns.mean(smoothed)[:, None]
            residuals = partial - effects[:, place]
        return effects, residuals

    def backfit(self, block: Array, h: Array) -> Backfit:
        if len(block) > 1:
            return self._converged(block, h, TOLERANCE)
        # The fit, its effects and the checks all ask for the data's.
        latest, key = self._latest, (block.tobytes(), h.tobytes())
        if latest is None or latest[0] != key:
            latest = self._latest = key, self._converged(block, h, TOLERANCE)
        return latest[1]

    def _converged(self, block: Array, h: Array, tolerance: float) -> Backfit:
        centred, every = self._unexplained(block), range(len(self.terms))
        tolerances = tolerance * np.linalg.norm(centred, axis=1)
        smooth, converged = fixed_point(
            lambda effects: (self._sweep(centred, h, every, self._unexplained, effects)[0], tolerances),
            np.zeros((len(block), len(every), block.shape[1])),
        )
        if not converged:
            self._stalled.add(h.tobytes())
        coefficients, fits = _fixed_fit(self.fixed, block - smooth.sum(axis=1))
        return Backfit(smooth, coefficients, fits + smooth.sum(axis=1))

    def _pieces(self, block: Array) -> list[Array]:
        return [block[start : start + self.block_size] for start in range(0, len(block), self.block_size)]

    def apply_block(self, block: Array, h: Array) -> Array:
        return np.vstack([self.backfit(piece, h).fits for piece in self._pieces(block)])

    @functools.cached_property
    def _sketches(self) -> Sketches:
        weights, only_mean = self.columns.full_weights, not self.columns.fixed
        return Sketches(self.terms, self.bounds, weights, self._unexplained, only_mean=only_mean)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_sketches"}

    def path_block(self, block: Array) -> Callable[[Array], Array]:
        """Only the terms that the sketches leave over are swept, starting from their effects at the last h."""
        latest: dict[int, Array] = {}
        room = int(np.clip(KEPT_VALUES // block.size, 1, KEPT_SKETCHES))
        sketches = self._sketches
        started = functools.lru_cache(room)(functools.partial(sketches.start, block))

        def fits(h: Array) -> Array:
            solver = sketches.at(*h.tolist())
            if not (rough := solver.swept):
                latest.clear()
                fitted, moments = started(
                    solver.after, 0.0 if solver.after is None else float(h[solver.after])
                )
                return np.asarray(fitted + solver.explained(moments))
            left = functools.partial(sketches.left, solver)
            start = np.stack([latest.get(index, np.zeros(block.shape)) for index in rough], axis=1)
            pieces = zip(self._pieces(block), self._pieces(start), strict=True)
            effects = np.vstack([self._loosely(piece, h, rough, left, warm) for piece, warm in pieces])
            latest.clear()
            latest.update(zip(rough, effects.swapaxes(0, 1), strict=True))
            return np.asarray(block - left(block - effects.sum(axis=1)))

        return fits

    def _loosely(
        self, block: Array, h: Array, rough: Sequence[int], left: Callable[[Array], Array], start: Array
    ) -> Array:
        least = TOLERANCE * np.linalg.norm(block - self.columns.mean(block)[:, None], axis=1)

        def sweep(effects: Array) -> tuple[Array, Array]:
            effects, residuals = self._sweep(block, h, rough, left, effects)
            return effects, np.maximum(SEARCH_TOLERANCE * np.sqrt(self.columns.mean(residuals**2)), least)

        return fixed_point(sweep, start)[0]

    def effects(self, v: Array, h: Array) -> Effects:
        return IterativeEffects(self, v, h)

    def term_fits(self, block: Array, h: Array) -> TermFits:
        """A smooth term's control is its fit alone. The others' traces are exact, so each is its own control."""
        columns, found = self.columns, self._converged(block, h, PROBE_TOLERANCE)
        fits, controls = np.zeros((2, len(block), *columns.x.shape))
        fits[:, columns.smooth], traces = found.smooth, np.zeros(len(columns.x))
        for place, column in enumerate(columns.fixed):
            fits[:, column] = controls[:, column] = self.fixed.effect(place, found.coefficients)
        traces[list(columns.fixed)] = self.fixed.edf(np.empty(0))
        for column, term, value in zip(columns.smooth, self.terms, h.tolist(), strict=True):
            if trace := term.capabilities.trace:
                alone = term.smooth(block, value)
                controls[:, column], traces[column] = alone - columns.mean(alone)[:, None], trace(value) - 1
        return TermFits(fits, controls, traces)

    def grow(self, v: Array, h: Array) -> "BackfittingSmoother | None":
        solution = self.backfit(v[None], h)
        terms = list(self.terms)
        for index, (term, partial) in enumerate(
            zip(terms, v - solution.fits + solution.smooth[0], strict=True)
        ):
            if (grow := term.capabilities.grow) and (larger := grow(partial[term.rows], h[index])):
                terms[index] = CurveTerm(larger, term.design, term.rows)
        return None if terms == list(self.terms) else BackfittingSmoother(self.columns, terms)

    def findings(self, h: Array) -> list[Finding]:
        found = collinearity(System(self.columns, self.columns.bases(2 * SMOOTH_MODES)))
        if h.tobytes() in self._stalled:
            text = (
                f"Backfitting has not converged in {MOST_SWEEPS} sweeps, so the fit is only approximate. "
                "Drop a term that duplicates others, or raise the lower bounds."
            )
            found.append(Finding(Verdict.UNRELIABLE, text))
        for name, term, limit, value in zip(self.parameter_names, self.terms, self.limits, h, strict=True):
            if self.limit and not limit and value >= term.smoother.bounds[1]:
                text = (
                    f"The search for {name} ended at its upper bound, which is no optimum. Raise that bound."
                )
                found.append(Finding(Verdict.UNRELIABLE, text))
            if findings := term.capabilities.findings:
                found += [Finding(verdict, f"For {name}: {text}") for verdict, text in findings(value)]
        return found


class IterativeEffects:
    def __init__(self, smoother: BackfittingSmoother, v: Array, h: Array) -> None:
        self.smoother, self.columns, self.h = smoother, smoother.columns, h
        self.intercept = float(self.columns.mean(v))
        solution = smoother.backfit(v[None], h)
        self.coefficients, self.partials = solution.coefficients[:, 0], v - solution.fits + solution.smooth[0]
        #: Each column's place among the smooth terms, or among the others.
        self.places = {
            column: place
            for kind in (self.columns.smooth, self.columns.fixed)
            for place, column in enumerate(kind)
        }

    def effect(self, column: int, x: Array) -> Array:
        place = self.places[column]
        if column in self.columns.fixed:
            return self.smoother.fixed.effect(place, self.coefficients, x)
        term, partial, h = self.smoother.terms[place], self.partials[place], float(self.h[place])
        return np.asarray(term.predict(partial, h, x) - self.columns.mean(term.smooth(partial[None], h)[0]))
