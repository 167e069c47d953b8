"""One parameter: a scan of its whole range, whose intervals are halved where they matter."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...contracts.arrays import Array, Mask
from ...contracts.criterion import Terms
from ..evaluators import Evaluator
from ..steady import firm_score, steady_choice, steadying_score
from ..terms import Path, columns
from .interpolation import STENCIL, minimisers, near_minimum, values_at
from .minimiser import FIRST_MARGIN, Minimiser


@dataclass(frozen=True)
class Interpolated:
    """The terms between a path's nodes; beyond them, the evaluator's own."""

    path: Path
    smooth: bool
    evaluator: Evaluator

    def __call__(self, log_h: Array) -> Terms:
        if not self.path.nodes[0] <= log_h[0] <= self.path.nodes[-1]:
            return self.evaluator.terms_at_log(log_h)
        values = {name: self._at(log_h, column) for name, column in columns(self.path.terms).items()}
        return replace(self.path.terms, **values)

    def _at(self, log_h: Array, column: Array) -> Any:
        problem, nodes = self.evaluator.problem, self.path.nodes
        if problem.on_nodes:
            return np.interp(problem.scale.snapped(log_h)[0], problem.scale.snapped(nodes), column)
        return values_at(nodes, column, np.atleast_1d(log_h), self.smooth)[0]


class Bisection(Minimiser):
    """The one path is the whole range. Minima are read off it by interpolation, so they cost no product."""

    def __init__(self, evaluator: Evaluator) -> None:
        super().__init__(evaluator)
        # First, since it may refuse a search that is too large.
        self._swept = self._sweep()
        self._lay(self._first_nodes())
        self._require_smoothing(self.reference.score(self.path.terms))
        self._margin = FIRST_MARGIN
        self._halve(self._plausible, evaluator.budget.step_across)
        self.centre = self.settle([])[0]

    def _sweep(self) -> Array | None:
        """The smoother's own exact choice, if it has one for this criterion."""
        problem = self.problem
        sweep = problem.capabilities.best_leave_one_out
        if "leave-one-out" not in problem.needs or not sweep or problem.on_nodes:
            return None
        return np.asarray(
            np.log([sweep(problem.y, problem.weigh(np.ones(problem.y.shape)), *problem.bounds[0])])
        )

    @property
    def _has_steps(self) -> bool:
        return bool(self.problem.capabilities.steps) and self.problem.scale.integers is None

    def _first_nodes(self) -> Array:
        problem, (low, high) = self.problem, self.problem.bounds[0]
        if not self._has_steps:
            return self.evaluator.budget.scan_nodes(*problem.log_bounds[0])
        assert problem.capabilities.steps
        starts = np.clip(problem.capabilities.steps(low, high), low, high)
        middles = np.log((starts + np.append(starts[1:], high)) / 2)
        middles[[0, -1]] = problem.log_bounds[0]
        return self.evaluator.budget.thinned(middles)

    def _lay(self, nodes: Array) -> None:
        if self.problem.scale.integers is not None:
            # The ends stay the bounds exactly, even if a narrowed range has them between two integers.
            ends, snapped = self.problem.log_bounds[0], self.problem.scale.snapped
            nodes, (low, high) = snapped(nodes), snapped(ends)
            nodes = np.append(nodes[(low < nodes) & (nodes < high)], ends)
        points = np.unique(nodes)[:, None]
        self.path = Path(0, points, self.visited.terms(points))

    def _halve(self, wanted: Callable[[], Mask], step: Callable[[float], float]) -> None:
        """Halve the intervals around the wanted nodes, down to the step that goes with their whole width."""
        while not self._has_steps:
            inside, nodes = wanted(), self.path.nodes
            widths, touched = np.diff(nodes), inside[1:] | inside[:-1]
            # Widths often equal that step exactly, and rounding must not decide.
            coarse = touched & (widths > step(widths[touched].sum()) * (1 + 1e-6))
            if coarse.any():
                self._lay(np.append(nodes, nodes[:-1][coarse] + widths[coarse] / 2))
            if len(self.path.nodes) == len(nodes):
                return

    def _scores(self, terms: Terms) -> Array:
        return self.reference.guarded(self.reference.score(terms), terms)

    def _criterion(self, terms: Terms) -> Array:
        if self.problem.automatic:
            return self._scores(terms)
        scores = self.reference.criterion_score(terms, self.variance)
        return self.reference.past_collapse(scores) if scores.ndim else scores

    def _plausible(self) -> Mask:
        """The run of nodes in which a replicate may find its minimum."""
        reference, terms = self.reference, self.path.terms
        scores = self._scores(terms)
        best = int(np.argmin(scores))
        variance = reference.variance(replace(terms, rss=terms.rss[best], edf=terms.edf[best]))
        margin = self._margin * reference.error_unit(variance)
        inside = near_minimum(scores, margin)
        for factor in set(reference.extreme_factors) - {1.0}:
            inside |= near_minimum(replace(terms, variance=factor * terms.variance).cl, margin)
        first, last = np.flatnonzero(inside)[[0, -1]]
        inside[first:last] = True
        return inside

    def _near_choice(self) -> Mask:
        return near_minimum(self._criterion(self.path.terms), 0.0)

    def _to_probe(self) -> Mask:
        return self._plausible() | (self.evaluator.choice_needs_probes and self._near_choice())

    def steady(self) -> Array:
        return self.steady_again(self.centre, self.centre, [self.path])

    def steady_again(self, first: Array, centre: Array, improved: Sequence[Path]) -> Array:
        (path,) = improved
        scores = np.array([steadying_score(path.terms), firm_score(path.terms)])
        return steady_choice(centre, *minimisers(path.nodes, scores, self.smooth))

    def line(self, point: Array, axis: int) -> Path:
        return self.path

    def approach_choice(self) -> None:
        self._require_defined(self._criterion(self.path.terms))
        budget = self.evaluator.budget
        if self.evaluator.choice_needs_probes:
            self._halve(self._to_probe, budget.step_across)
        else:
            self._halve(self._near_choice, lambda _: budget.finest_step)

    def paths(self, margin: float) -> tuple[list[Path], list[slice]]:
        if margin > self._margin:
            self._margin = margin
            self._halve(self._plausible, self.evaluator.budget.step_across)
        count = len(self.path.points)
        first, last = np.flatnonzero(self._to_probe())[[0, -1]]
        padding = max((STENCIL - (last - first)) // 2, 1)
        start, stop = min(first - padding, count - STENCIL), max(last + 1 + padding, STENCIL)
        return [self.path], [slice(max(start, 0), min(stop, count))]

    def join(self, paths: Sequence[Path], nodes: Sequence[Array]) -> Array:
        return nodes[0][:, None]

    def settle(self, improved: Sequence[Path]) -> tuple[Array, Callable[[Array], Terms]]:
        path = improved[0] if improved else self.path
        centre, terms = self.least(path), Interpolated(path, self.smooth, self.evaluator)
        self.variance = self.reference.variance(terms(centre))
        return centre, terms if improved else self.evaluator.terms_at_log

    def choose(self, probed: Sequence[Path]) -> tuple[Array, float]:
        if self._swept is not None:
            return self._swept, float(self._criterion(self.evaluator.terms_at_log(self._swept)))
        path = probed[0] if probed else self.path
        scores = self._criterion(path.terms)
        choice = minimisers(path.nodes, scores[None], self.smooth)
        return choice, float(values_at(path.nodes, scores, choice, self.smooth)[0])

    def scans(self) -> Iterator[Path]:
        yield replace(self.path, own=int(np.argmin(self._scores(self.path.terms))))

    def curve(self, axis: int) -> Path:
        return self.path
