"""k paths through a minimum, along which the criterion is a sum of k functions of one variable each.

Path j moves parameter j, keeps those of earlier paths fixed, and lets those of later ones follow to their
conditional minimum. Where the criterion is quadratic these are conjugate directions, and the sum is exact.
Elsewhere each path keeps the criterion's true shape, plateaus and second dips included.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..contracts.arrays import Array
from ..contracts.criterion import Terms
from .interpolation import values_at
from .reference import Reference
from .vector_descent import Landscape, along

STEP_GROWTH = 1.3
# While a step changes the edf by less than this, steps may be `PLATEAU_STRIDE` times as long.
PLATEAU_EDF, PLATEAU_STRIDE = 0.05, 3.0
# Coupling is tested this many error units up each path, which is about two standard errors out.
TEST_RISE = 4.0
# A parameter follows if that moves its minimum by more than this many of its standard errors.
LEAST_PULL = 0.2


@dataclass(frozen=True, eq=False)
class Path:
    """Points in log h, in order of the parameter `axis`, with the centre at row `own`."""

    axis: int
    points: Array
    own: int

    @property
    def nodes(self) -> Array:
        return self.points[:, self.axis]

    def moves(self, nodes: Array) -> Array:
        """The steps from the centre to the path's points at these nodes."""
        steps = self.points - self.points[self.own]
        return np.column_stack([np.interp(nodes, self.nodes, column) for column in steps.T])


def compose(paths: Sequence[Path], nodes: Sequence[Array], bounds: Array) -> Array:
    """The points that lie at these nodes on the paths."""
    points = paths[0].points[paths[0].own] + sum(
        path.moves(at) for path, at in zip(paths, nodes, strict=True)
    )
    for path, at in zip(paths, nodes, strict=True):
        ended = np.isin(at, bounds[path.axis])
        points[ended, path.axis] = at[ended]
    return np.asarray(np.clip(points, *bounds.T))


@dataclass(frozen=True, eq=False)
class PathSum:
    """A function that is known on the paths, continued as the sum of its changes along each."""

    paths: Sequence[Path]
    values: Sequence[Array]
    smooth: bool

    def __call__(self, points: Array) -> Array:
        at_centre = self.values[0][self.paths[0].own]
        total = np.full(len(points), at_centre)
        for path, values in zip(self.paths, self.values, strict=True):
            nodes = np.clip(points[:, path.axis], path.nodes[0], path.nodes[-1])
            total += values_at(path.nodes, values, nodes, self.smooth) - at_centre
            points = points - path.moves(nodes)
        return total


class Surveyor:
    """Lays out the paths through the reference criterion's minimum."""

    def __init__(self, landscape: Landscape, reference: Reference, centre: Array, unit: float) -> None:
        self.landscape, self.reference, self.centre, self.unit = landscape, reference, centre, unit
        inside = (landscape.low < centre) & (centre < landscape.high)
        bends = np.diag(landscape.slopes(centre, landscape.axes)[1]) if landscape.smooth else 0.0
        self.bends = np.where(inside, np.maximum(bends, 0.0), 0.0)
        # The loosest parameters come first, for one on a plateau cannot be said to follow anything.
        self.order = np.argsort(self.bends * landscape.spans**2, kind="stable")
        extremes = {1.0, reference.level_factors.min(), reference.level_factors.max()}
        self.factors = np.array(sorted(extremes) if reference.known else [1.0])[:, None]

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
        scan = self.landscape.scan(self.centre, axis)
        terms = self.landscape.terms(scan.points)
        reached = np.append(scan.points[self._rises(terms) <= margin, axis], covered)
        below, above = (
            self._march_to(end, axis, margin, farthest, np.array(followers, dtype=int))
            for end, farthest in zip(scan.points[[0, -1], axis], (reached.min(), reached.max()), strict=True)
        )
        return Path(axis, np.array([*below[:0:-1], *above]), len(below) - 1)

    def _march_to(
        self, end: float, axis: int, margin: float, farthest: float, followers: Array
    ) -> list[Array]:
        landscape = self.landscape
        sign = np.sign(end - self.centre[axis])
        finest = landscape.finest[axis]
        longest = max(landscape.spans[axis] * landscape.shares[1], finest)
        width = np.sqrt(2 * self.unit / self.bends[axis]) if self.bends[axis] else np.inf
        step = np.clip(width, finest, longest) if landscape.smooth else finest
        points, heading = [self.centre], np.zeros(len(self.centre))
        while points[-1][axis] != end:
            last = points[-1]
            node = last[axis] + sign * step if abs(end - last[axis]) > 1.5 * step else end
            point = along(last + heading * abs(node - last[axis]), axis, np.array([node]))[0]
            point = np.clip(point, landscape.low, landscape.high)
            if followers.size:
                point = np.clip(
                    point + landscape.newton_step(point, followers)[0], landscape.low, landscape.high
                )
            terms = landscape.terms(np.array([self.centre, last, point]))
            rise = self._rises(terms)[-1]
            if not np.isfinite(rise):
                break
            points.append(point)
            heading = (point - last) / abs(node - last[axis])
            if rise > margin and sign * (node - farthest) > 0 and len(points) > 2:
                break
            flat = abs(terms.edf[2] - terms.edf[1]) < PLATEAU_EDF
            step = min(step * STEP_GROWTH, longest * (PLATEAU_STRIDE if flat else 1.0))
        return points

    def _followers(self, path: Path, later: Array) -> list[int]:
        """Those of the later parameters whose minimum shifts along this straight path."""
        later = later[self.bends[later] > 0]
        if not later.size:
            return []
        rises = (
            np.maximum(self.landscape.scores(path.points) - self.landscape.score(self.centre), 0) / self.unit
        )
        pulls = np.zeros(len(later))
        for side in (np.arange(path.own)[::-1], np.arange(path.own + 1, len(rises))):
            if side.size:
                row = next(iter(side[rises[side] > TEST_RISE]), side[-1])
                gradient = self.landscape.slopes(path.points[row], later)[0]
                overshoot = np.sqrt(max(rises[row] / TEST_RISE, 1.0))
                pulls = np.maximum(
                    pulls, np.abs(gradient) / overshoot / np.sqrt(2 * self.unit * self.bends[later])
                )
        return list(later[pulls > LEAST_PULL].tolist())
