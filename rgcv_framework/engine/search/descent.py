"""The least of a score over several parameters, without a grid."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...contracts.arrays import Array
from ...contracts.criterion import Terms
from .interpolation import minimisers, near_minimum
from .minimiser import Visited

# The step in log h of differences, where the evaluator's own finest is no longer.
DIFFERENCE_STEP = 0.02
# No step of Newton's crosses more than this share of the range.
LONGEST_STEP = 0.125
MOST_STEPS = 30
MOST_SCAN_NODES, DIAGONAL_NODES = 41, 9
# Scans of this many nodes are fine enough to lose every other one, if nodes are dear.
THINNED_FROM = 21
# Gains below this share of score / n, which is about one error unit, are not pursued.
NEGLIGIBLE_GAIN = 1e-5
# A dip this many error units above the least may sink below it once the other parameters adjust.
PROMISING_DIP = 4.0
# Others may replace a parameter if one step of theirs makes good this share of what losing it costs.
HANDED_SHARE = 0.02
# Sweeps end once one gains less than this many error units for each parameter.
SWEEP_GAIN, MOST_SWEEPS = 0.01, 6


class Scan(NamedTuple):
    """The score along one parameter's whole range, through a point that is its node number `own`."""

    points: Array
    scores: Array
    own: int

    def dips(self) -> list[int]:
        """The other nodes, ends included, that lie below their neighbours."""
        padded = np.concatenate([[np.inf], self.scores, [np.inf]])
        found = np.flatnonzero((self.scores <= padded[:-2]) & (self.scores < padded[2:]))
        return [dip for dip in found.tolist() if dip != self.own]


def along(point: Array, axis: int, nodes: Array) -> Array:
    """Copies of the point, with that parameter at each node."""
    points = np.tile(point, (len(nodes), 1))
    points[:, axis] = nodes
    return points


class Landscape:
    """A score as a function of log h. Points are rows.

    Args:
        score: Of the terms at some points, and those points.
        guard: Raises spurious minima in scores that run from rough fits to smooth ones.
    """

    def __init__(
        self, visited: Visited, score: Callable[[Terms, Array], Array], guard: Callable[[Array, Terms], Array]
    ) -> None:
        self.evaluator = evaluator = visited.evaluator
        self.problem, self.terms = evaluator.problem, visited.terms
        self._score, self._guard = score, guard
        self.low, self.high = self.problem.log_bounds.T
        self.spans = self.high - self.low
        self.finest = np.minimum(evaluator.budget.finest_step, self.spans / 8)
        self.shares = np.linspace(0.0, 1.0, min(evaluator.budget.scan, MOST_SCAN_NODES))
        self.smooth = self.problem.traits.smooth_in_h and not self.problem.on_nodes
        self.axes = np.arange(len(self.low))

    def scores(self, points: Array) -> Array:
        return self._score(self.terms(points), points)

    def score(self, point: Array) -> float:
        return float(self.scores(point[None])[0])

    def _diagonal(self, shares: Array) -> Array:
        """Points at these shares of every range."""
        return np.asarray(np.where(shares[:, None] == 1, self.high, self.low + shares[:, None] * self.spans))

    def _scan_scores(self, points: Array) -> Array:
        terms = self.terms(points)
        return self._guard(self._score(terms, points), terms)

    def scan(self, point: Array, axis: int) -> Scan:
        nodes = self._diagonal(self.shares)[:, axis]
        apart = np.abs(nodes - point[axis]) > self.finest[axis] / 4
        if self.smooth and not self.evaluator.budget.speculative and len(nodes) >= THINNED_FROM:
            # Away from the point only a dip matters, and a dip is wider than two steps.
            apart[1::2] &= np.abs(nodes[1::2] - point[axis]) < 2 * (nodes[1] - nodes[0])
        apart[[0, -1]] = True
        nodes = np.union1d(nodes[apart], point[axis])
        points = along(point, axis, nodes)
        return Scan(points, self._scan_scores(points), int(np.searchsorted(nodes, point[axis])))

    def derivatives(self, point: Array, axes: Array) -> tuple[Array, Array]:
        """The score's gradient and Hessian in these parameters; zero beside a point where it is undefined."""
        count, steps = len(axes), np.maximum(self.finest, np.minimum(DIFFERENCE_STEP, self.spans / 8))[axes]
        moves = np.eye(len(point))[axes] * steps[:, None]
        first, second = np.nonzero(np.tri(count, k=-1))
        offsets = np.vstack([np.zeros_like(point), moves, -moves, moves[first] + moves[second]])
        middle = point.copy()
        derivatives = self.evaluator.derivatives(self.problem.h(point))
        if derivatives is None:
            middle[axes] = np.clip(point[axes], self.low[axes] + steps, self.high[axes] - steps)
            scores = self.scores(np.clip(middle + offsets, self.low, self.high))
        else:
            # Differences of the terms' Taylor series carry their derivatives through any criterion.
            terms = self.terms(point[None])
            series = {
                name: getattr(terms, name)
                + offsets @ gradient
                + np.sum(offsets @ hessian * offsets, axis=1) / 2
                for name, (gradient, hessian) in derivatives.items()
            }
            scores = self._score(replace(terms, **series), point + offsets)
        if not np.isfinite(scores).all():
            return np.zeros(count), np.zeros((count, count))
        up, down, both = np.split(scores[1:] - scores[0], [count, 2 * count])
        hessian = np.diag(up + down)
        hessian[first, second] = hessian[second, first] = both - up[first] - up[second]
        hessian /= np.outer(steps, steps)
        return (up - down) / (2 * steps) + hessian @ (point - middle)[axes], hessian

    def newton_step(self, point: Array, axes: Array) -> tuple[Array, float]:
        """A step downhill in those of these parameters that no bound holds, and the gain that it promises."""
        gradient, hessian = self.derivatives(point, axes)
        pressed = np.where(gradient > 0, point[axes] <= self.low[axes], point[axes] >= self.high[axes])
        free = ~pressed & (gradient != 0)
        step = np.zeros(len(point))
        if not free.any():
            return step, 0.0
        axes, gradient, hessian = axes[free], gradient[free], hessian[np.ix_(free, free)]
        reach = LONGEST_STEP * self.spans[axes]
        scales = np.sqrt(np.abs(np.diag(hessian)) + np.abs(gradient) / reach)
        values, vectors = np.linalg.eigh(hessian / scales / scales[:, None])
        moves = -vectors @ (vectors.T @ (gradient / scales) / np.maximum(np.abs(values), 1e-4)) / scales
        step[axes] = moves / max(float(np.max(np.abs(moves) / reach)), 1.0)
        return step, float(-gradient @ step[axes] / 2)

    def descend(self, point: Array, axes: Array | None = None) -> Array:
        """The local minimum below the point, in all parameters or in these."""
        if not self.smooth:
            return self._zoom(point)
        score = self.score(point)
        for _ in range(MOST_STEPS):
            step, gain = self.newton_step(point, self.axes if axes is None else axes)
            if gain <= NEGLIGIBLE_GAIN * abs(score) / self.problem.n:
                break
            trials = (np.clip(point + step / 3**tries, self.low, self.high) for tries in range(4))
            if (better := next((trial for trial in trials if self.score(trial) < score), None)) is None:
                break
            settled = np.all(np.abs(better - point) < self.finest / 4)
            point, score = better, self.score(better)
            if settled:
                break
        return point

    def _zoom(self, point: Array) -> Array:
        """For a step function: ever finer scans around the point."""
        steps = self.spans * self.shares[1]
        while np.any(steps > self.finest):
            steps = steps / 2
            for axis in self.axes.tolist():
                nodes = point[axis] + steps[axis] * np.array([0, 1, -1, 2, -2])
                points = np.clip(along(point, axis, nodes), self.low, self.high)
                point = points[np.argmin(self.scores(points))]
        return point

    def least(self, *starts: Array) -> Array:
        """The lowest minimum that these starts, a scan of the diagonal, and scans of each parameter lead to."""
        diagonal = self._diagonal(np.linspace(0.0, 1.0, min(len(self.shares), DIAGONAL_NODES)))
        start = diagonal[_last_least(self._scan_scores(diagonal))]
        start = min([start, *starts], key=self.score)
        if self.evaluator.budget.sweeps:
            return self._swept(start)
        # Newton's method would creep across a plateau, one unit of log h at a time.
        for axis in self.axes.tolist():
            start = self._lowest_along(start, axis)
        best = self.descend(start)
        tried: set[tuple[int, float]] = set()
        axes, settled = itertools.cycle(self.axes.tolist()), 0
        while settled < len(best) and np.isfinite(score := self.score(best)):
            unit = abs(score) / self.problem.n
            found = (self.descend(start) for start in self._fresh_starts(best, next(axes), unit, tried))
            better = next((point for point in found if self._improves(point, best, unit)), None)
            best, settled = (best, settled + 1) if better is None else (better, 0)
        return best

    def _swept(self, point: Array) -> Array:
        """Each parameter in turn to its least, until that gains little; Newton's method finishes a slow zigzag."""
        for _ in range(MOST_SWEEPS):
            before = self.score(point)
            for axis in self.axes.tolist():
                point = self._lowest_along(point, axis)
            if before - self.score(point) < SWEEP_GAIN * len(point) * abs(before) / self.problem.n:
                return point
        return self.descend(point)

    def _improves(self, point: Array, best: Array, unit: float) -> bool:
        # On a plateau the gain is next to nothing, but only its very end says that the limit is reached.
        flatter = np.sum(point == self.high) > np.sum(best == self.high)
        return self.score(best) - self.score(point) > (0.0 if flatter else 100 * NEGLIGIBLE_GAIN * unit)

    def _fresh_starts(
        self, best: Array, axis: int, unit: float, tried: set[tuple[int, float]]
    ) -> Iterator[Array]:
        """Points from which a descent may end lower. `tried` keeps those that led nowhere from coming up again."""
        scan = self.scan(best, axis)
        promising = near_minimum(scan.scores, PROMISING_DIP * unit)
        for dip in sorted(scan.dips(), key=lambda dip: scan.scores[dip]):
            key = axis, float(scan.points[dip, axis])
            if scan.scores[dip] < scan.scores[scan.own] or (promising[dip] and key not in tried):
                tried.add(key)
                yield self._bottom(scan, axis, dip)
        restarts = self.smooth and self.evaluator.budget.speculative
        if restarts and best[axis] < self.high[axis] and (axis, np.inf) not in tried:
            tried.add((axis, np.inf))
            yield from self._handed_over(best, axis)

    def _handed_over(self, best: Array, axis: int) -> Iterator[Array]:
        """Where others can do a parameter's work, no one scan shows the minimum at which they do."""
        smoothest, others = along(best, axis, self.high[[axis]])[0], np.delete(self.axes, axis)
        step, gain = self.newton_step(smoothest, others)
        released = np.any((step < 0) & (best == self.high))
        if released or gain > HANDED_SHARE * (self.score(smoothest) - self.score(best)):
            yield self._lowest_along(self.descend(smoothest, others), axis)

    def _lowest_along(self, point: Array, axis: int) -> Array:
        scan = self.scan(point, axis)
        return self._bottom(scan, axis, _last_least(scan.scores))

    def _bottom(self, scan: Scan, axis: int, dip: int) -> Array:
        near = slice(max(dip - 1, 0), dip + 2)
        node = minimisers(scan.points[near, axis], scan.scores[None, near], self.smooth)
        points = along(scan.points[dip], axis, np.append(scan.points[dip, axis], node))
        return np.asarray(points[np.argmin(self.scores(points))])


def _last_least(scores: Array) -> int:
    """Of equal scores the last, which is the smoothest fit."""
    return len(scores) - 1 - int(np.argmin(scores[::-1]))
