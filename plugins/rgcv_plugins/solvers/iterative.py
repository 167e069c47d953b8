"""Smoothers whose every product is a solve by conjugate gradients."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import linalg

from rgcv_framework import Design, Finding, Verdict
from rgcv_framework.contracts.arrays import Array, H

#: Tolerances are relative to the smaller of the fit and its residual. Terms of the criteria err by about the
#: square of a solve's error, so the search can be loose. A fit errs up to 100 times more inside a large hole.
SEARCH_TOLERANCE, FIT_TOLERANCE, SMALL_FIT_TOLERANCE = 1e-3, 1e-7, 1e-9
SMALL_SIZE = 2**14
#: A warm start interpolates between at most this many earlier solutions, this close in log h.
WARM_NODES, WARM_REACH = 4, 3.0
#: Beyond this sum of its coefficients' sizes, interpolation would magnify the earlier solutions' errors.
WARM_MAGNIFICATION = 6.0
KEPT_SOLUTIONS = 8
#: No step is expected to leave less than this share of the error's energy.
BEST_STEP = 0.1
#: A solve that failed within this distance in log h may have moved the choice or its interval.
FAILURE_REACH = 2.5


class Solution(NamedTuple):
    """`state` is whatever the solver iterates on; it varies smoothly with h."""

    state: Array
    fit: Array
    converged: bool


#: Solves for one vector, given h, a start and a tolerance.
Solver = Callable[[H, Array | None, float], Solution]
Map = Callable[[Array], Array]


def dot(first: Array, second: Array) -> float:
    # Not BLAS, whose threads cost more than they save here and would change the rounding.
    return float(np.einsum("i,i", first.ravel(), second.ravel()))


def factorised(matrix: Any) -> Map:
    """The inverse of a sparse positive definite matrix, for arrays of any shape."""
    factors = linalg.splu(
        matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True}
    )
    return lambda right: factors.solve(right.ravel()).reshape(right.shape)


def conjugate_gradients(
    multiply: Map,
    precondition: Map,
    right: Array,
    start: Array | None,
    settled: Callable[[Array, float], bool],
    most_steps: int,
) -> tuple[Array, bool]:
    """Solve `multiply(x) = right`, until `settled(x, energy)`, and say whether it was.

    The energy is a forecast of `<r, precondition(r)>` for x's residual r, which spares the last preconditioning.
    """
    x, residual = (
        (np.zeros_like(right), right.copy()) if start is None else (start.copy(), right - multiply(start))
    )
    direction, previous = None, np.inf
    for _ in range(most_steps):
        correction = precondition(residual)
        energy = dot(residual, correction)
        if energy == 0:
            return x, True
        if direction is None:
            direction = correction.copy() if correction is residual else correction
        else:
            direction *= energy / previous
            direction += correction
        image = multiply(direction)
        curvature = dot(direction, image)
        if not (energy > 0 and 0 < curvature < np.inf):
            break
        image *= energy / curvature
        residual -= image
        x += np.multiply(direction, energy / curvature, out=image)
        if settled(x, energy * min(max(energy / previous, BEST_STEP), 1.0)):
            return x, True
        previous = energy
    return x, False


class IterativeSmoother(ABC):
    """Starts each solve from those at nearby h, and reports any that did not converge."""

    linear = True
    handles_missing = True
    costly = True
    #: What to try when a solve does not converge.
    advice: str

    def __init__(self, design: Design) -> None:
        self.design = design
        self.failures: list[H] = []
        self._finished: tuple[Array, H, Solution] | None = None
        small = design.size <= SMALL_SIZE
        self.fit_tolerance = SMALL_FIT_TOLERANCE if small else FIT_TOLERANCE

    @abstractmethod
    def solver(self, v: Array) -> Solver:
        """Does once what does not depend on h."""

    def finished(self, v: Array, h: H) -> Solution:
        """A solve to full accuracy. The latest for the read-only data is kept, since it gives the unknown too."""
        if self._finished and self._finished[0] is v and np.array_equal(self._finished[1], h):
            return self._finished[2]
        solution = self.solver(v)(h, None, self.fit_tolerance)
        if not solution.converged:
            self.failures.append(h)
            warnings.warn(self._complaint(h), stacklevel=2)
        if not v.flags.writeable:
            self._finished = v, h, solution
        return solution

    def apply(self, v: Array, h: H) -> Array:
        return self.finished(v, h).fit.copy()

    def path(self, v: Array) -> Callable[[H], Array]:
        solves = self.warm_solves(v)
        return lambda h: solves(h).fit

    def warm_solves(self, v: Array) -> Callable[[H], Solution]:
        """Loose solves, each started from those at nearby h."""
        solve = self.solver(v)
        earlier: list[tuple[Array, Array]] = []

        def at(h: H) -> Solution:
            log_h = np.log(np.atleast_1d(h))
            earlier.sort(key=lambda known: float(np.abs(known[0] - log_h).max()))
            solution = solve(h, _warm_start(earlier[:WARM_NODES], log_h), SEARCH_TOLERANCE)
            if not solution.converged:
                self.failures.append(h)
            others = [known for known in earlier if not np.allclose(known[0], log_h, rtol=0, atol=1e-9)]
            earlier[:] = [(log_h, solution.state), *others[: KEPT_SOLUTIONS - 1]]
            return solution

        return at

    def findings(self, h: H) -> list[Finding]:
        if not self.failures:
            return []
        distances = [np.abs(np.log(np.divide(failure, h))).max() for failure in self.failures]
        nearest = self.failures[int(np.argmin(distances))]
        if min(distances) < FAILURE_REACH:
            return [Finding(Verdict.UNRELIABLE, self._complaint(nearest))]
        text = f"{self._complaint(nearest)} That is far from the choice, but a rival minimum there would be missed."
        return [Finding(Verdict.UNCERTAIN, text)]

    def _complaint(self, h: H) -> str:
        shown = ", ".join(f"{value:.3g}" for value in np.atleast_1d(h))
        return (
            f"Conjugate gradients did not converge at h = {shown}, so the fit there is inexact. {self.advice}"
        )


def _warm_start(nearest: list[tuple[Array, Array]], log_h: Array) -> Array | None:
    """Interpolate in (g - h) / (g + h), where every mode of the solution at g is analytic on the unit disc."""
    nearest = [known for known in nearest if np.abs(known[0] - log_h).max() < WARM_REACH]
    if not nearest:
        return None
    for count in range(len(nearest) if len(log_h) == 1 else 1, 1, -1):
        nodes = np.tanh([(known[0] - log_h)[0] / 2 for known in nearest[:count]])
        shares = np.linalg.solve(np.vander(nodes, increasing=True).T, np.eye(count)[0])
        if np.abs(shares).sum() <= WARM_MAGNIFICATION:
            start: Array = shares[0] * nearest[0][1]
            for share, known in zip(shares[1:], nearest[1:count], strict=True):
                start += share * known[1]
            return start
    return nearest[0][1]
