"""Terms of a smoother that reduces to a small ridge problem, with their exact derivatives."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...contracts.arrays import Array, H
from ...contracts.criterion import Terms
from .. import girard
from ..problem import Problem
from ..ridge import Reduction, Solver
from ..streams import Stream
from ..terms import ProbeTerms
from .base import Evaluator

# Eigenvalues of the Gram matrix below this stand for no direction in the data.
RANK_RESOLUTION = 1e-9
# From this many values of h that differ in one parameter, diagonalising that one pays.
SHORTEST_LINE = 6
# From this many parameters on, a step in all of them costs as much as a sweep through them.
MANY_PARAMETERS = 12


class ReducedEvaluator(Evaluator):
    """White noise and no focus: a probe is then drawn as p numbers, never whole."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.data = Reduction(problem)
        self.ridge = self.data.ridge
        self._solvers: dict[int | None, Solver] = {}
        self._latest: Solver | None = None
        if len(problem.bounds) >= MANY_PARAMETERS:
            self.budget = replace(self.budget, sweeps=True)

    def _made(self, h: Array, axis: int | None) -> None:
        near = self._latest if self.budget.sweeps else None
        self._latest = self._solvers[axis] = Solver(self.ridge, h, axis, near)

    @staticmethod
    def suits(problem: Problem) -> bool:
        white = problem.focus is None and problem.design.noise.is_white
        return white and problem.capabilities.reduced is not None

    def _solver(self, h: Array) -> Solver:
        """A solver for this h alone; the latest is kept."""
        if None not in self._solvers or not np.array_equal(self._solvers[None].h, h):
            self._made(h, None)
        return self._solvers[None]

    def _groups(self, hs: Array) -> Iterator[tuple[Array, Solver]]:
        """Split the rows of hs among the lines that are known, and solvers of their own."""
        left = np.arange(len(hs))
        varying = np.flatnonzero(np.ptp(hs, axis=0)).tolist()
        if len(varying) == 1 and len(hs) >= SHORTEST_LINE:
            (axis,) = varying
            if axis not in self._solvers or not self._solvers[axis].serves(hs[:1])[0]:
                # The update loses digits with the distance from the anchor, so that lies mid-range.
                anchor = hs[0].copy()
                anchor[axis] = np.sqrt(self.problem.bounds[axis]).prod()
                self._made(anchor, axis)
        for solver in list(self._solvers.values()):
            if (served := solver.serves(hs[left])).any():
                yield left[served], solver
                left = left[~served]
            if not left.size:
                return
        for row in left:
            yield np.array([row]), self._solver(hs[row])

    def release(self) -> None:
        self._solvers.clear()

    def edf(self, h: H) -> float:
        return float(self._solver(h).trace + self.ridge.free)

    def terms(self, h: H) -> Terms:
        return self.terms_at([h])[0]

    def terms_at(self, hs: Sequence[H]) -> list[Terms]:
        found: dict[int, Terms] = {}
        if len(hs):
            points = np.array(hs, dtype=float)
            for rows, solver in self._groups(points):
                terms = self.data.terms(points[rows], solver, likelihood="likelihood" in self.problem.needs)
                found.update(zip(rows.tolist(), terms, strict=True))
        if "leave-one-out" in self.problem.needs:
            y = self.problem.y
            return [self._with_leave_one_out(found[row], h, y - self.fit(h)) for row, h in enumerate(hs)]
        return [found[row] for row in range(len(hs))]

    def derivatives(self, h: H) -> dict[str, tuple[Array, Array]] | None:
        if "leave-one-out" in self.problem.needs:
            return None
        solver, members = self._solver(h), self.ridge.shares(h)
        (penalties,), (shifts,) = self.data.shifts(h[None], solver)
        coefficients = self.data.origin + shifts
        pulls = members * (penalties * coefficients)[:, None]
        # Each column is how fast the coefficients fall as one parameter rises.
        falls = solver.inverse @ pulls
        rss_gradient = 2 * falls.T @ pulls.sum(axis=1)
        mixed = (members * (penalties * falls.sum(axis=1))[:, None]).T @ falls
        rss_hessian = 2 * (falls.T @ self.ridge.gram @ falls - mixed - mixed.T) + np.diag(rss_gradient)
        roots = np.sqrt(penalties)
        shrunk = roots[:, None] * solver.inverse * roots
        changing = shrunk - shrunk @ shrunk.T
        edf_gradient = -np.diag(changing) @ members
        found = {
            "rss": (rss_gradient, rss_hessian),
            "edf": (edf_gradient, 2 * members.T @ (shrunk * changing) @ members + np.diag(edf_gradient)),
        }
        if "likelihood" in self.problem.needs:
            roughness, lost = coefficients @ pulls, np.diag(shrunk) @ members
            found["penalised_rss"] = roughness, np.diag(roughness) - 2 * pulls.T @ falls
            gradient = members.sum(axis=0) - lost
            hessian = members.T @ (shrunk**2 @ members - members) + np.diag(gradient)
            found["log_det"] = gradient, hessian
        return found

    @functools.cached_property
    def _probes(self) -> tuple[Array, Array, Array]:
        """Each probe's moments, its power among what is never penalised, and its whole power."""
        rng, ridge = self.problem.streams.generator(Stream.GROUPS), self.ridge
        values, vectors = np.linalg.eigh(ridge.gram)
        vectors, values = vectors[:, values > RANK_RESOLUTION], values[values > RANK_RESOLUTION]
        # A symmetric root does not depend on the signs of the eigenvectors.
        draws = rng.standard_normal((self.rows, len(vectors))) @ vectors
        sizes: Any = [ridge.free, max(self.problem.observed - ridge.free - len(values), 0)]
        free, outside = 2 * rng.standard_gamma(np.divide(sizes, 2), (self.rows, 2)).T
        return draws * np.sqrt(values) @ vectors.T, free, free + outside + (draws**2).sum(axis=1)

    def probe_terms(self, hs: Sequence[H], pilot: H) -> ProbeTerms:
        moments, free, power = self._probes
        points = np.array(hs, dtype=float)
        coefficients = self.data.origin + self.data.shifts(pilot[None], self._solver(pilot))[1]
        edf, cross = np.empty((2, self.rows, len(points)))
        for rows, solver in self._groups(points):
            penalties = self.ridge.diagonal(points[rows])
            edf[:, rows] = free[:, None] + solver.forms(points[rows], moments)
            cross[:, rows] = -moments @ solver.solve(points[rows], penalties * coefficients).T
        return ProbeTerms(edf=edf, cross=cross, power=power)

    def variance_ratio(self, h: H) -> float:
        """For a change of all parameters by one factor, under which each gain a has the slope a (1 - a)."""
        solver = self._solver(h)
        roots = np.sqrt(solver.penalties)
        gains = 1 - np.linalg.eigvalsh(roots[:, None] * solver.inverse * roots)
        return girard.spectral_variance_ratio(gains, gains * (1 - gains))
