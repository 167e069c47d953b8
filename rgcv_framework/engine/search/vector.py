"""The choice of several parameters, and its replicates."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...contracts.arrays import Array
from ...contracts.criterion import Terms
from ...contracts.errors import InputError
from ..evaluators.base import Evaluator
from ..outcome import Choices, Curve, Outcome, Rival
from ..reference import Reference
from ..terms import ProbeTerms, take
from .descent import Landscape, along
from .interpolation import minimisers, values_at
from .paths import Path, PathSum, Surveyor
from .scalar import EDGE_SHARE, RIVAL_RIDGE, WINDOW_MARGIN
from .window import PER_NODE, PROBE_SPACING, spread, travel

# In error units; by then a path has reached the bounds, or an h at which the score is undefined.
WIDEST_MARGIN = 1e8


class Leg(NamedTuple):
    """A path, the best estimate of the terms on it, and every probe's terms there."""

    path: Path
    terms: Terms
    probes: ProbeTerms


class VectorSearch:
    """Newton's method, checked by scans of each parameter. `finish` adds the replicates.

    A replicate is minimised along each of k paths (see `paths`), and the k steps are added up.
    """

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator, self.problem = evaluator, evaluator.problem
        self.reference = reference = Reference(self.problem)
        self.landscape = Landscape(evaluator, lambda terms, _: reference.score(terms), {}, reference.guarded)
        #: The reference criterion's minimiser so far, which is the pilot.
        self.centre = self.landscape.least()
        if not np.isfinite(self.landscape.score(self.centre)):
            raise InputError("every h within the bounds returns the data unchanged; raise the upper bounds")
        self.variance = reference.variance(self._terms_at(self.centre))

    def _terms_at(self, point: Array) -> Terms:
        self.landscape.terms(point[None])
        return self.landscape.known[point.tobytes()]

    def _criterion(self, edf_error: PathSum | None = None) -> Landscape:
        """The user's criterion, with the trace that the search used put right by `edf_error`."""

        def score(terms: Terms, points: Array) -> Array:
            edf = terms.edf if edf_error is None else terms.edf + edf_error(points)
            return self.reference.criterion_score(replace(terms, edf=edf), self.variance)

        return Landscape(
            self.evaluator,
            score,
            self.landscape.known,
            lambda scores, _: self.reference.past_collapse(scores),
        )

    def finish(self) -> Outcome:
        problem, criterion, seen = self.problem, self._criterion(), self.landscape.seen()
        is_reference = np.allclose(criterion.scores(seen), self.landscape.scores(seen), rtol=1e-12, atol=0)
        choice = self.centre if is_reference else criterion.least(self.centre)
        if not np.isfinite(criterion.score(choice)):
            raise InputError(
                f"the criterion {problem.criterion.name!r} is undefined at every h within the bounds"
            )
        tried = self.landscape.terms(seen)
        outcome = Outcome(
            choice=choice,
            score=criterion.score(choice),
            centre=self.centre,
            variance=self.variance,
            replicates=Choices(*np.empty((2, problem.replicates, len(choice)))),
            rises=Choices(*np.zeros((2, problem.replicates))),
            terms=self.evaluator.terms_at_log,
            curves=(),
            rivals=tuple(sorted(self._rivals(), key=lambda rival: rival.gap)),
            blind=take(tried, np.argmin(np.where(tried.t < 0.5, tried.gcv, np.inf))),
        )
        from_probes = bool(problem.needs & {"probe", "augmented probe"}) or not self.evaluator.exact
        if len(choice) and (problem.replicates or from_probes):
            legs, nodes = self._replicate(choice if from_probes else self.centre)
            rows = slice(problem.replicates)
            replicates = Choices(*(self._compose(legs, kind)[rows] for kind in nodes))
            loss = functools.partial(self.reference.loss, variance=self.variance)
            rises = Choices(*(self._rises(loss, legs, kind)[rows] for kind in nodes))
            outcome = replace(outcome, replicates=replicates, rises=rises)
            if from_probes:
                outcome = self._with_probed_trace(outcome, legs, is_reference=is_reference)
        # Last, so that the curves gain from the paths' nodes.
        return replace(
            outcome, curves=tuple(self._curve(criterion, choice, axis) for axis in range(len(choice)))
        )

    def _with_probed_trace(self, outcome: Outcome, legs: Sequence[Leg], *, is_reference: bool) -> Outcome:
        """Choose again, with the trace of all the probes, or of the one that the criterion asks for."""
        best = [leg.terms for leg in legs]
        if not self.evaluator.exact:
            centre = self._compose(legs, self._minimisers(legs, best))[0]
            terms = functools.partial(_corrected_terms, self.evaluator, self._edf_error(legs, best))
            self.variance = self.reference.variance(terms(centre))
            outcome = replace(outcome, centre=centre, terms=terms, variance=self.variance)
        shown = [self.reference.for_criterion(leg.terms, leg.probes, self.variance) for leg in legs]
        criterion = self._criterion(self._edf_error(legs, shown))
        # A one-probe criterion has the reference's formula, and differs only in the trace that it is shown.
        choice = (
            self._compose(legs, self._minimisers(legs, shown))[0]
            if is_reference
            else criterion.descend(outcome.choice)
        )
        return replace(outcome, choice=choice, score=criterion.score(choice))

    @functools.cached_property
    def _surveyor(self) -> Surveyor:
        return Surveyor(self.landscape, self.reference, self.centre, self.reference.error_unit(self.variance))

    def _compose(self, legs: Sequence[Leg], nodes: Sequence[Array]) -> Array:
        rises = self._rises(self.reference.score, legs, nodes)
        return self._surveyor.compose([leg.path for leg in legs], nodes, rises)

    def _replicate(self, covered: Array) -> tuple[list[Leg], list[list[Array]]]:
        """The legs, and for each kind of replicate and each leg, the replicates' nodes."""
        reference, bounds, surveyor = self.reference, self.problem.log_bounds, self._surveyor
        # Widening means taking every product again, so the paths start longer than a scalar's window.
        margin = WINDOW_MARGIN * (1.5 if self.evaluator.effort.probe_nodes else 4.0)
        paths = surveyor.paths(margin, covered)
        while True:
            legs = self._legs(paths)
            randomized = [reference.randomized(leg.terms, leg.probes) for leg in legs]
            augmented = [reference.augmented(leg.terms, leg.probes, self.variance) for leg in legs]
            nodes = [self._minimisers(legs, randomized), self._minimisers(legs, augmented)]
            on_edge = max(
                np.isin(at, np.setdiff1d(leg.path.nodes[[0, -1]], bounds[leg.path.axis])).mean()
                for kind in nodes
                for leg, at in zip(legs, kind, strict=True)
            )
            length = sum(len(path.points) for path in paths)
            while (
                on_edge > EDGE_SHARE
                and margin < WIDEST_MARGIN
                and sum(len(p.points) for p in paths) <= length
            ):
                margin *= 8
                paths = surveyor.paths(margin, covered)
            if sum(len(path.points) for path in paths) <= length:
                return legs, nodes

    def _legs(self, paths: Sequence[Path]) -> list[Leg]:
        """All probe terms come from one call, for only then are they sure to be of the same probes."""
        landscape = self.landscape
        terms = [landscape.terms(path.points) for path in paths]
        travels = [travel(path.nodes, found.edf) for path, found in zip(paths, terms, strict=True)]
        picks = [
            _pick(distances, path.own, self._probe_nodes(path, found))
            for path, found, distances in zip(paths, terms, travels, strict=True)
        ]
        wanted = np.vstack([path.points[picked] for path, picked in zip(paths, picks, strict=True)])
        points, columns = np.unique(wanted, axis=0, return_inverse=True)
        measured = self.evaluator.probe_terms(list(self.problem.h(points)), self.problem.h(self.centre))
        parts = np.split(columns.ravel(), np.cumsum([len(picked) for picked in picks])[:-1])
        legs = []
        for path, found, distances, picked, part in zip(paths, terms, travels, picks, parts, strict=True):
            probes = _columns(measured, part)
            if landscape.smooth:
                probes = spread(probes, distances, picked, found)
            else:
                own = int(np.searchsorted(picked, path.own))
                path, found = Path(path.axis, path.points[picked], own), take(found, picked)
            legs.append(
                Leg(path, found if probes.mean_edf is None else replace(found, edf=probes.mean_edf), probes)
            )
        return legs

    def _probe_nodes(self, path: Path, terms: Terms) -> int | None:
        """How many of the path's nodes every probe must visit: few if the fit changes little along it."""
        most = self.evaluator.effort.probe_nodes
        if most is None or not self.landscape.smooth:
            return most
        extent = max(np.ptp(np.log(np.maximum(terms.edf, 1.0))), np.ptp(path.nodes) / 4)
        return int(np.clip(2 + extent / PROBE_SPACING, 3 if self.evaluator.effort.window > most else 5, most))

    def _minimisers(self, legs: Sequence[Leg], terms: Sequence[Terms]) -> list[Array]:
        reference, smooth = self.reference, self.landscape.smooth
        return [
            minimisers(
                leg.path.nodes, reference.guarded(np.atleast_2d(reference.score(kind)), leg.terms), smooth
            )
            for leg, kind in zip(legs, terms, strict=True)
        ]

    def _rises(self, score: Callable[[Terms], Array], legs: Sequence[Leg], nodes: Sequence[Array]) -> Array:
        rises = np.zeros(len(nodes[0]))
        for leg, at, least in zip(
            legs, nodes, self._minimisers(legs, [leg.terms for leg in legs]), strict=True
        ):
            scores = values_at(leg.path.nodes, score(leg.terms), np.append(least, at), self.landscape.smooth)
            rises += np.maximum(scores[1:] - scores[0], 0.0)
        return rises

    def _edf_error(self, legs: Sequence[Leg], better: Sequence[Terms]) -> PathSum:
        """What to add to the search's trace, given a better one on the paths."""
        paths = [leg.path for leg in legs]
        errors = [
            terms.edf - self.landscape.terms(path.points).edf
            for path, terms in zip(paths, better, strict=True)
        ]
        return PathSum(paths, errors, self.landscape.smooth)

    def _curve(self, criterion: Landscape, choice: Array, axis: int) -> Curve:
        """The scan, made finer by the nodes that the search has visited on that line through the centre."""
        seen = self.landscape.seen()
        on_line = np.delete(seen == self.centre, axis, axis=1).all(axis=1)
        points = along(
            choice, axis, np.union1d(criterion.scan(choice, axis).points[:, axis], seen[on_line, axis])
        )
        return Curve(np.exp(points[:, axis]), criterion.scores(points), criterion.terms(points).edf)

    def _rivals(self) -> Iterator[Rival]:
        """A parameter at its upper bound has none: its dips are noise, whose cost the replicates show."""
        landscape, ridge = self.landscape, RIVAL_RIDGE * self.reference.error_unit(self.variance)
        for axis in np.flatnonzero(landscape.smooth & (self.centre < landscape.high)).tolist():
            points, scores, own = scan = landscape.scan(self.centre, axis)
            for dip in scan.dips():
                if (
                    0 < dip < len(scores) - 1
                    and scores[min(dip, own) : max(dip, own) + 1].max() - scores[dip] > ridge
                ):
                    yield Rival(points[dip], self._terms_at(points[dip]).edf, scores[dip] - scores[own])


def _corrected_terms(evaluator: Evaluator, edf_error: PathSum, point: Array) -> Terms:
    terms = evaluator.terms_at_log(point)
    return replace(terms, edf=terms.edf + float(edf_error(point[None])[0]))


def _pick(distances: Array, own: int, most: int | None) -> Array:
    """At most this many indices, evenly spaced in distance on each side of `own`, with it and both ends."""
    if most is None or len(distances) <= most:
        return np.arange(len(distances))
    share = (distances[own] - distances[0]) / np.ptp(distances)
    before = int(np.clip(round(share * (most - 1)), own > 0, most - 1 - (own < len(distances) - 1)))
    targets = np.append(
        np.linspace(distances[0], distances[own], before + 1),
        np.linspace(distances[own], distances[-1], most - before),
    )
    return np.unique(np.abs(distances - targets[:, None]).argmin(axis=1))


def _columns(probes: ProbeTerms, columns: Array) -> ProbeTerms:
    present: dict[str, Any] = {name: getattr(probes, name) for name in PER_NODE}
    return replace(
        probes, **{name: values[..., columns] for name, values in present.items() if values is not None}
    )
