"""Terms of a smoother that reduces to a small ridge problem, with their exact derivatives."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
from scipy import linalg

from ...contracts.arrays import Array, H
from ...contracts.criterion import Terms
from ...contracts.reduced import Reduced, Ridge
from .. import girard
from ..problem import Problem
from ..streams import Stream
from ..terms import ProbeTerms
from .base import Evaluator

# Eigenvalues of the Gram matrix below this stand for no direction in the data.
RANK_RESOLUTION = 1e-9
# From this many values of h that differ in one parameter, diagonalising that one pays.
SHORTEST_LINE = 6


class Solver:
    """V(h) = (G + penalties)^-1 at one h, or at every h that differs from it in the parameter `axis`.

    Along that line V is the anchor's, less `F diag(g) F'` for fixed directions F (Woodbury's identity).
    Methods take one row of h for each point.
    """

    def __init__(self, ridge: Ridge, h: Array, axis: int | None = None) -> None:
        self.ridge, self.h, self.axis = ridge, h, axis
        self.penalties = h[ridge.owners] * ridge.penalties
        factor = linalg.cholesky(
            (ridge.gram + np.diag(self.penalties)).T, overwrite_a=True, check_finite=False
        )
        self.log_det = 2 * np.log(factor.diagonal()).sum()
        upper = linalg.lapack.dpotri(factor, overwrite_c=True)[0] if len(factor) else factor
        self.inverse = upper.T + upper
        np.fill_diagonal(self.inverse, upper.diagonal())
        self.trace = float(np.vdot(self.inverse, ridge.gram))
        self.shares, self.directions, self.powers = np.empty(0), np.empty((len(factor), 0)), np.empty(0)
        if axis is not None:
            own = ridge.owners == axis
            roots = np.sqrt(self.penalties[own])
            scaled = self.inverse[:, own] * roots
            shares, mixtures = np.linalg.eigh(roots[:, None] * scaled[own])
            self.shares, self.directions = np.clip(shares, 0.0, 1.0), scaled @ mixtures
            self.powers = np.einsum("ij,ij->j", self.directions, ridge.gram @ self.directions)

    def serves(self, hs: Array) -> Array:
        return np.asarray(((hs == self.h) | (np.arange(len(self.h)) == self.axis)).all(axis=1))

    def _update(self, hs: Array) -> tuple[Array, Array]:
        """g, and the factors by which the determinant changes."""
        ratios = np.ones((len(hs), 1)) if self.axis is None else hs[:, [self.axis]] / self.h[self.axis]
        factors = 1 - self.shares + ratios * self.shares
        return (ratios - 1) / factors, factors

    def solve(self, hs: Array, rows: Array) -> Array:
        """V(h) times a row, for each h."""
        removed = (rows @ self.directions * self._update(hs)[0]) @ self.directions.T
        return np.asarray(rows @ self.inverse - removed)

    def traces(self, hs: Array) -> Array:
        return np.asarray(self.trace - self._update(hs)[0] @ self.powers)

    def log_dets(self, hs: Array) -> Array:
        return np.asarray(self.log_det + np.log(self._update(hs)[1]).sum(axis=1))

    def forms(self, hs: Array, rows: Array) -> Array:
        """`row' V(h) row` for each row and each h."""
        anchored = np.einsum("ij,ij->i", rows @ self.inverse, rows)
        return np.asarray(anchored[:, None] - (rows @ self.directions) ** 2 @ self._update(hs)[0].T)


class ReducedEvaluator(Evaluator):
    """White noise and no focus: a probe is then drawn as p numbers, never whole."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        smoother = cast(Reduced, problem.smoother)
        self.ridge = smoother.ridge
        self.members = (self.ridge.owners[:, None] == np.arange(len(problem.bounds))).astype(float)
        self._solvers: dict[int | None, Solver] = {}
        # Sums of squares are expanded about the roughest fit, so that a strong signal cancels no digits.
        self.origin = smoother.moments(problem.y) @ Solver(self.ridge, problem.bounds[:, 0]).inverse
        rest = smoother.remainder(problem.y, self.origin)
        self.rest_power, self.rest_moments = problem.inner(rest, rest), smoother.moments(rest)

    @staticmethod
    def suits(problem: Problem) -> bool:
        white = problem.focus is None and problem.design.noise.is_white
        return white and problem.capabilities.reduced is not None

    def _solver(self, h: Array) -> Solver:
        """A solver for this h alone; the latest is kept."""
        if None not in self._solvers or not np.array_equal(self._solvers[None].h, h):
            self._solvers[None] = Solver(self.ridge, h)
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
                self._solvers[axis] = Solver(self.ridge, anchor, axis)
        for solver in list(self._solvers.values()):
            if (served := solver.serves(hs[left])).any():
                yield left[served], solver
                left = left[~served]
            if not left.size:
                return
        for row in left:
            yield np.array([row]), self._solver(hs[row])

    def _shifts(self, hs: Array, solver: Solver) -> tuple[Array, Array]:
        """For each h, the penalties, and the coefficients less those of the origin."""
        penalties = hs[:, self.ridge.owners] * self.ridge.penalties
        return penalties, solver.solve(hs, self.rest_moments - penalties * self.origin)

    def fit(self, h: H) -> Array:
        return self.problem.apply(self.problem.y, h)

    def edf(self, h: H) -> float:
        return float(self._solver(h).trace + self.ridge.free)

    def terms(self, h: H) -> Terms:
        return self.terms_at([h])[0]

    def terms_at(self, hs: Sequence[H]) -> list[Terms]:
        found: dict[int, Terms] = {}
        if len(hs):
            points = np.array(hs, dtype=float)
            for rows, solver in self._groups(points):
                found.update(zip(rows.tolist(), self._terms(points[rows], solver), strict=True))
        if "leave-one-out" in self.problem.needs:
            y = self.problem.y
            return [self._with_leave_one_out(found[row], h, y - self.fit(h)) for row, h in enumerate(hs)]
        return [found[row] for row in range(len(hs))]

    def _terms(self, hs: Array, solver: Solver) -> list[Terms]:
        ridge = self.ridge
        penalties, shifts = self._shifts(hs, solver)
        gained = np.einsum("ij,ij->i", shifts, 2 * self.rest_moments - shifts @ ridge.gram)
        rss = np.maximum(self.rest_power - gained, 0.0)
        plain = list(map(self._plain_terms, rss, solver.traces(hs) + ridge.free))
        if "likelihood" not in self.problem.needs:
            return plain
        penalised = rss + np.einsum("ij,ij->i", penalties, (self.origin + shifts) ** 2)
        log_dets = np.log(penalties).sum(axis=1) - solver.log_dets(hs)
        return [
            replace(terms, penalised_rss=total, log_det=log_det, null_dimension=ridge.free)
            for terms, total, log_det in zip(plain, penalised, log_dets, strict=True)
        ]

    def derivatives(self, h: H) -> dict[str, tuple[Array, Array]] | None:
        if "leave-one-out" in self.problem.needs:
            return None
        solver, members = self._solver(h), self.members
        (penalties,), (shifts,) = self._shifts(h[None], solver)
        coefficients = self.origin + shifts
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
            found["log_det"] = members.sum(axis=0) - lost, members.T @ shrunk**2 @ members - np.diag(lost)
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
        coefficients = self.origin + self._shifts(pilot[None], self._solver(pilot))[1]
        edf, cross = np.empty((2, self.rows, len(points)))
        for rows, solver in self._groups(points):
            penalties = points[rows][:, self.ridge.owners] * self.ridge.penalties
            edf[:, rows] = free[:, None] + solver.forms(points[rows], moments)
            cross[:, rows] = -moments @ solver.solve(points[rows], penalties * coefficients).T
        return ProbeTerms(edf=edf, cross=cross, power=power)

    def variance_ratio(self, h: H) -> float:
        """For a change of all parameters by one factor, under which each gain a has the slope a (1 - a)."""
        solver = self._solver(h)
        roots = np.sqrt(solver.penalties)
        gains = 1 - np.linalg.eigvalsh(roots[:, None] * solver.inverse * roots)
        return girard.spectral_variance_ratio(gains, gains * (1 - gains))
