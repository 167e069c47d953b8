"""The small ridge problem to which a smoother reduces the data."""

import numpy as np
from scipy import linalg

from ..contracts.arrays import Array
from ..contracts.criterion import Terms
from ..contracts.noise import WorkingNoise
from ..contracts.reduced import Ridge
from .problem import Problem
from .terms import residual_variance

# Fellner and Schall's steps end when no parameter's degrees of freedom change by more than this.
EDF_TOLERANCE, MOST_STEPS = 0.02, 40
# While the penalties of no more than this share of the columns change, an update beats a new factorisation.
UPDATED_SHARE = 0.2


class Solver:
    """V(h) = (G + penalties)^-1 at one h, or at every h that differs from it in the parameter `axis`.

    Along that line V is the anchor's, less `F diag(g) F'` for fixed directions F (Woodbury's identity).
    Methods take one row of h for each point. A solver `near` h may spare the factorisation.
    """

    def __init__(self, ridge: Ridge, h: Array, axis: int | None = None, near: "Solver | None" = None) -> None:
        self.ridge, self.h, self.axis = ridge, h, axis
        self.penalties = ridge.diagonal(h)
        changed = np.empty(0, int) if near is None else np.flatnonzero(self.penalties != near.penalties)
        if near and 0 < len(changed) < UPDATED_SHARE * len(self.penalties):
            self.inverse, self.log_det = near._with(changed, self.penalties[changed])
        else:
            factor = linalg.cholesky(
                (ridge.gram + np.diag(self.penalties)).T, overwrite_a=True, check_finite=False
            )
            self.log_det = 2 * np.log(factor.diagonal()).sum()
            upper = linalg.lapack.dpotri(factor, overwrite_c=True)[0] if len(factor) else factor
            self.inverse = upper.T + upper
            np.fill_diagonal(self.inverse, upper.diagonal())
        self.trace = float(np.vdot(self.inverse, ridge.gram))
        self.shares, self.directions, self.powers = np.empty(0), np.empty((len(self.inverse), 0)), np.empty(0)
        if axis is not None:
            moved = self.penalties * ridge.shares(h)[:, axis]
            own = moved > 0
            roots = np.sqrt(moved[own])
            scaled = self.inverse[:, own] * roots
            shares, mixtures = np.linalg.eigh(roots[:, None] * scaled[own])
            self.shares, self.directions = np.clip(shares, 0.0, 1.0), scaled @ mixtures
            self.powers = np.einsum("ij,ij->j", self.directions, ridge.gram @ self.directions)

    def _with(self, columns: Array, penalties: Array) -> tuple[Array, float]:
        """The inverse and the log determinant with other penalties on a few columns.

        Their information is a sum of squares here, so no digits cancel however far the penalties move.
        """
        block = self.inverse[np.ix_(columns, columns)]
        scales = block.diagonal() ** -0.5
        balanced = np.linalg.inv(block * scales * scales[:, None]) * scales
        directions = self.inverse[:, columns] * scales @ balanced
        others = self.penalties.copy()
        others[columns] = 0.0
        precision = directions.T @ (self.ridge.gram @ directions + others[:, None] * directions) + np.diag(
            penalties
        )
        inverse = self.inverse + directions @ (np.linalg.inv(precision) - block) @ directions.T
        inverse[columns] = np.linalg.solve(precision, directions.T)
        inverse[:, columns] = inverse[columns].T
        return inverse, self.log_det + np.linalg.slogdet(precision)[1] + np.linalg.slogdet(block)[1]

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


class Reduction:
    """The data as the ridge sees them.

    Attributes:
        origin: The coefficients of the roughest fit. Sums of squares are expanded about it, so that a strong signal
            cancels no digits.
        rest_power: That of what it leaves, and `rest_moments` the moments.
    """

    def __init__(self, problem: Problem) -> None:
        smoother, noise = problem.capabilities.reduced, problem.design.noise
        assert smoother
        self.problem, self.ridge = problem, smoother.ridge
        roughest = Solver(self.ridge, problem.bounds[:, 0])
        self.origin = smoother.moments(problem.y) @ roughest.inverse
        rest = smoother.remainder(problem.y, self.origin)
        self.rest_power, self.rest_moments = problem.inner(rest, rest), smoother.moments(rest)
        if isinstance(noise, WorkingNoise) and noise.fixed:
            # This power tells only the level, so its expectation holds every criterion to the known one.
            self.rest_power = noise.sigma**2 * (problem.n - self.ridge.free - roughest.trace)

    def shifts(self, hs: Array, solver: Solver) -> tuple[Array, Array]:
        """For each h, the penalties, and the coefficients less those of the origin."""
        penalties = self.ridge.diagonal(hs)
        return penalties, solver.solve(hs, self.rest_moments - penalties * self.origin)

    def terms(self, hs: Array, solver: Solver, *, likelihood: bool) -> list[Terms]:
        ridge, n, variance = self.ridge, self.problem.n, self.problem.design.noise.sigma**2
        penalties, shifts = self.shifts(hs, solver)
        gained = np.einsum("ij,ij->i", shifts, 2 * self.rest_moments - shifts @ ridge.gram)
        rss, edf = np.maximum(self.rest_power - gained, 0.0), solver.traces(hs) + ridge.free
        if not likelihood:
            return [Terms(*pair, n, variance) for pair in zip(rss, edf, strict=True)]
        penalised = rss + np.einsum("ij,ij->i", penalties, (self.origin + shifts) ** 2)
        log_dets = np.log(penalties).sum(axis=1) - solver.log_dets(hs)
        rows = zip(rss, edf, penalised, log_dets, strict=True)
        return [Terms(r, e, n, variance, None, total, log_det, ridge.free) for r, e, total, log_det in rows]

    def likeliest(self, start: Array | None = None) -> tuple[Array, Terms]:
        """Roughly the h of greatest restricted likelihood, by Wood and Fasiolo's (2017) steps; and its terms."""
        low, high = self.problem.bounds.T
        h = np.sqrt(low) * np.sqrt(high) if start is None else np.clip(start, low, high)
        before: Array = np.full(len(h), np.inf)
        for _ in range(MOST_STEPS):
            solver, shares = Solver(self.ridge, h), self.ridge.shares(h)
            (terms,) = self.terms(h[None], solver, likelihood=True)
            edf = (1 - solver.inverse.diagonal() * solver.penalties) @ shares
            if np.all(np.abs(edf - before) < EDF_TOLERANCE * np.sqrt(1 + edf)):
                break
            roughness = solver.penalties * (self.origin + self.shifts(h[None], solver)[1][0]) ** 2 @ shares
            level = residual_variance(terms)
            factors = np.maximum(level * edf, 0.0) / np.maximum(roughness, 1e-12 * level + 1e-300)
            h, before = np.clip(h * factors, low, high), edf
        return solver.h, terms
