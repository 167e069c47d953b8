"""k paths through a minimum, along which the criterion is a sum of k functions of one variable each.

Path j moves parameter j, keeps those of earlier paths fixed, and lets those of later ones follow to their
conditional minimum. Where the criterion is quadratic these are conjugate directions, and the sum is exact.
Elsewhere each path keeps the criterion's true shape, plateaus and second dips included.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...contracts.arrays import Array
from ...contracts.criterion import Terms
from ..reference import Reference
from ..terms import Path
from .descent import Landscape, along
from .interpolation import values_at

STEP_GROWTH = 1.3
# While a step changes the edf by less than this, steps may be `PLATEAU_STRIDE` times as long.
PLATEAU_EDF, PLATEAU_STRIDE = 0.05, 3.0
# Coupling is tested this many error units up each path, which is about two standard errors out.
TEST_RISE = 4.0
# A parameter follows if that moves its minimum by more than this many of its standard errors.
LEAST_PULL = 0.2


def moves(path: Path, centre: Array, nodes: Array) -> Array:
    """The steps from the centre to the path's points at these nodes."""
    return np.column_stack([np.interp(nodes, path.nodes, column) for column in (path.points - centre).T])


@dataclass(frozen=True, eq=False)
class PathSum:
    """A function that is known on the paths, continued as the sum of its changes along each."""

    centre: Array
    paths: Sequence[Path]
    values: Sequence[Array]
    smooth: bool

    def __call__(self, points: Array) -> Array:
        at_centre = self.values[0][self.paths[0].own]
        total = np.full(len(points), at_centre)
        for path, values in zip(self.paths, self.values, strict=True):
            nodes = np.clip(points[:, path.axis], path.nodes[0], path.nodes[-1])
            total += values_at(path.nodes, values, nodes, self.smooth) - at_centre
            points = points - moves(path, self.centre, nodes)
        return total


class Surveyor:
    """Lays out the paths through the reference criterion's minimum."""

    def __init__(self, landscape: Landscape, reference: Reference, centre: Array, unit: float) -> None:
        self.landscape, self.reference, self.centre, self.unit = landscape, reference, centre, unit
        inside = (landscape.low < centre) & (centre < landscape.high)
        self.hessian = (
            landscape.derivatives(centre, landscape.axes)[1] if landscape.smooth else np.zeros((1, 1))
        )
        curvatures = np.diag(self.hessian)
        self.curvatures = np.where(inside, np.maximum(curvatures, 0.0), 0.0)
        # The loosest parameters come first, for one on a plateau cannot be said to follow anything.
        self.order = np.argsort(self.curvatures * landscape.spans**2, kind="stable")
        #: How far each parameter moves to raise the score by one error unit, if that is quadratic.
        self.widths = np.sqrt(
            np.divide(2 * unit, self.curvatures, out=np.full(len(centre), np.inf), where=self.curvatures > 0)
        )
        self.factors = np.array(reference.extreme_factors)[:, None]

    def join(self, paths: Sequence[Path], nodes: Sequence[Array], rises: Array) -> Array:
        """The points at these nodes on the paths, along which the score rises by `rises` in all."""
        landscape = self.landscape
        steps = np.array([moves(path, self.centre, at) for path, at in zip(paths, nodes, strict=True)])
        longest = np.take_along_axis(steps, np.abs(steps).argmax(axis=0)[None], axis=0)[0]
        points, modest = self.centre + steps.sum(axis=0), self.centre + longest
        for path, at in zip(paths, nodes, strict=True):
            ended = np.isin(at, landscape.problem.log_bounds[path.axis])
            points[ended, path.axis] = modest[ended, path.axis] = at[ended]
        points = np.clip(points, landscape.low, landscape.high)
        # Several paths may each take a parameter across one flat stretch, and their sum up the wall beyond it.
        piled = np.abs(points - self.centre) - np.abs(longest) > self.widths
        for row in np.flatnonzero(piled.any(axis=1)):
            rise = landscape.score(points[row]) - landscape.score(self.centre)
            if rise > 2 * rises[row] + TEST_RISE * self.unit:
                other = np.clip(np.where(piled[row], modest[row], points[row]), landscape.low, landscape.high)
                points[row] = min(points[row], other, key=landscape.score)
        return np.asarray(points)

    def paths(self, margin: float, covered: Array) -> list[Path]:
        """Paths that reach as far as `covered`, and until the score is `margin` error units above its least."""
        paths = []
        for place, axis in enumerate(self.order.tolist()):
            path = self._march(axis, margin, covered[axis])
            followers = self._followers(path, self.order[place + 1 :])
            paths.append(self._march(axis, margin, covered[axis], followers) if followers else path)
        return paths

    def _rises(self, terms: Terms) -> Array:
        """How many error units each point scores above the least, at the noise level that favours it most."""
        scores = self.reference.score(replace(terms, variance=self.factors * terms.variance))
        scores = np.atleast_2d(scores)
        return np.asarray((scores - scores.min(axis=1, keepdims=True)).min(axis=0) / self.unit)

    def _march(self, axis: int, margin: float, covered: float, followers: Sequence[int] = ()) -> Path:
        landscape = self.landscape
        scan = landscape.scan(self.centre, axis)
        scanned, terms = scan.points[:, axis], landscape.terms(scan.points)
        reached = np.append(scanned[self._rises(terms) <= margin], covered)
        sides = []
        for end, farthest in zip(scanned[[0, -1]], (reached.min(), reached.max()), strict=True):
            nodes = self._nodes(axis, end, scanned, terms.edf)
            # The path goes at least this far, and then on until it has risen by the margin.
            least = max(int(np.sum(np.abs(nodes - nodes[0]) <= abs(farthest - nodes[0]))), 2)
            points = self._walk(axis, nodes, np.array(followers, dtype=int))
            at_once = not followers and landscape.evaluator.budget.speculative
            sides.append(self._until_risen(list(points) if at_once else [], points, least, margin))
        laid = np.array([*sides[0][:0:-1], *sides[1]])
        return Path(axis, laid, landscape.terms(laid), len(sides[0]) - 1)

    def _until_risen(
        self, taken: list[Array], more: Iterator[Array], least: int, margin: float
    ) -> list[Array]:
        """The points up to the first beyond `least` that has risen by the margin, but none that is undefined."""
        taken += itertools.islice(more, least + 1)
        while True:
            rises = self._rises(self.landscape.terms(np.array(taken)))
            ends = [
                *(np.flatnonzero(rises[least:] > margin) + least + 1),
                *np.flatnonzero(~np.isfinite(rises)),
            ]
            if ends or (point := next(more, None)) is None:
                return taken[: min(ends, default=None)]
            taken.append(point)

    def _nodes(self, axis: int, end: float, scanned: Array, edf: Array) -> Array:
        """From the centre to an end of the range, in steps that start at about one standard error."""
        landscape, nodes = self.landscape, [self.centre[axis]]
        finest = landscape.finest[axis]
        longest = max(landscape.spans[axis] * landscape.shares[1], finest)
        step = min(max(self.widths[axis], finest), longest) if landscape.smooth else finest
        while (left := end - nodes[-1]) != 0:
            nodes.append(nodes[-1] + math.copysign(step, left) if abs(left) > 1.5 * step else end)
            before, after = np.interp(nodes[-2:], scanned, edf)
            step = min(
                step * STEP_GROWTH, longest * (PLATEAU_STRIDE if abs(after - before) < PLATEAU_EDF else 1)
            )
        return np.array(nodes)

    def _walk(self, axis: int, nodes: Array, followers: Array) -> Iterator[Array]:
        """The path's points. The followers keep their heading, and one step of Newton's corrects them."""
        landscape, point, heading = self.landscape, self.centre, np.zeros(len(self.centre))
        if not followers.size:
            yield from along(point, axis, nodes)
            return
        yield point
        for node, step in zip(nodes[1:], np.diff(nodes), strict=True):
            guess = np.clip(point + heading * step, landscape.low, landscape.high)
            guess[axis] = node
            move = landscape.newton_step(guess, followers)[0]
            trials = np.clip([guess + move, guess], landscape.low, landscape.high)
            found = trials[np.argmin(landscape.scores(trials))]
            point, heading = found, (found - point) / step
            yield point

    def _followers(self, path: Path, later: Array) -> list[int]:
        """Those of the later parameters whose minimum shifts along this straight path."""
        later = later[self.curvatures[later] > 0]
        if not later.size:
            return []
        if self.landscape.evaluator.budget.sweeps:
            # The pulls of a quadratic criterion, which need no further derivatives.
            scales = np.sqrt(self.curvatures[later] * (self.curvatures[path.axis] or np.inf) / TEST_RISE)
            return list(later[np.abs(self.hessian[path.axis, later]) > LEAST_PULL * scales].tolist())
        rises = (
            np.maximum(self.landscape.scores(path.points) - self.landscape.score(self.centre), 0) / self.unit
        )
        pulls, own = np.zeros(len(later)), self.centre[path.axis]
        for side in (np.flatnonzero(path.nodes < own)[::-1], np.flatnonzero(path.nodes > own)):
            if side.size:
                row = next(iter(side[rises[side] > TEST_RISE]), side[-1])
                gradient = self.landscape.derivatives(path.points[row], later)[0]
                overshoot = np.sqrt(max(rises[row] / TEST_RISE, 1.0))
                pulls = np.maximum(
                    pulls, np.abs(gradient) / overshoot / np.sqrt(2 * self.unit * self.curvatures[later])
                )
        return list(later[pulls > LEAST_PULL].tolist())
