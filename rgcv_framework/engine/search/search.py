"""The one search: minimise, replicate along k paths through the minimum, and choose. A single h has one path."""

import copy
import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...contracts.arrays import Array
from ...contracts.criterion import Terms
from ..evaluators import Evaluator
from ..outcome import Choices, Collapse, Curve, Outcome, Rival
from ..sandwich import Sandwich
from ..steady import COLLAPSE, predicts_better
from ..terms import Leg, Path, take
from .bisection import Bisection
from .interpolation import local_minima
from .minimiser import FIRST_MARGIN
from .newton import Newton

# Paths lengthen while more than this share of the replicates end on their edges.
EDGE_SHARE = 0.012
# By the widest margin a path has reached the bounds, or an h at which the score is undefined.
MARGIN_GROWTH, WIDEST_MARGIN = 5.0, 1e12
# A dip counts as a rival minimum if a ridge of this many error units parts it from the best.
RIVAL_RIDGE = 0.5


class Search:
    """Finds a `first_choice` on being made, which is enough to grow a basis. `finish` does the rest.

    Args:
        pilot: The steady choice, if a search of a wider range has made it.
    """

    def __init__(self, evaluator: Evaluator, pilot: Array | None = None) -> None:
        self.evaluator, self.problem = evaluator, evaluator.problem
        self.minimiser = (Bisection if len(self.problem.bounds) == 1 else Newton)(evaluator)
        self.reference = self.minimiser.reference
        self._pilot, self._collapse, centre = pilot, None, self.minimiser.centre
        if pilot is None and self.problem.may_collapse and len(centre):
            self._pilot, self._collapse = self._steadied()
        if self._pilot is not None:
            self.minimiser.variance = self.reference.variance(evaluator.terms_at_log(self._pilot))
        self.first_choice = self.problem.h(self._pilot_or(centre) if self.problem.steady else centre)

    def _pilot_or(self, centre: Array) -> Array:
        return centre if self._pilot is None else self._pilot

    def _steadied(self) -> tuple[Array | None, Collapse | None]:
        """The pilot, if that is not GCV's own choice."""
        centre, steady = self.minimiser.centre, self.minimiser.steady()
        own, sound = (self.evaluator.terms_at_log(point) for point in (centre, steady))
        if sound.log_det is None and sound.t > 0.5:
            # There an inflated trace only runs into its own pole.
            return None, None
        if own.edf <= COLLAPSE * sound.edf:
            return steady if self.problem.steady else None, None
        if predicts_better(self._left_out(centre, own.t), self._left_out(steady, sound.t), len(centre)):
            return None, None
        return steady, Collapse(centre, float(own.edf), self._floor(steady, COLLAPSE * sound.edf))

    def _left_out(self, log_h: Array, t: float) -> Array:
        """Squared leave-one-out errors; without a diagonal, as GCV has them."""
        problem, h = self.problem, self.problem.h(log_h)
        leverages = diagonal(h) if (diagonal := problem.capabilities.diagonal) else t
        errors = problem.weigh(((problem.y - self.evaluator.fit(h)) / np.maximum(1 - leverages, 1e-9)) ** 2)
        return errors.ravel() if problem.design.mask is None else errors[problem.design.mask]

    def _floor(self, steady: Array, edf: float) -> Array:
        """For each parameter, where lowering it alone leads to these degrees of freedom."""
        centre, floor = self.minimiser.centre, self.problem.log_bounds[:, 0].copy()
        for axis in np.flatnonzero(centre < steady).tolist():
            path = self.minimiser.line(steady, axis)
            crossing = np.interp(-edf, -path.terms.edf, path.nodes)
            floor[axis] = crossing if crossing < steady[axis] else floor[axis]
        return floor

    def finish(self) -> Outcome:
        """If GCV has collapsed, the replicates share the accident, and are kept to the sound part of the range."""
        problem, waits = self.problem, self.evaluator.choice_needs_probes
        if not self._collapse:
            return self._outcome(problem.replicates, waits=waits)
        narrowed = copy.copy(self.evaluator)
        bounds = np.column_stack([np.exp(self._collapse.floor), problem.bounds[:, 1]])
        narrowed.problem = replace(problem, given_bounds=bounds)
        sound = Search(narrowed, self._pilot).finish()
        whole = self._outcome(0, waits=waits and not problem.steady)
        chosen = sound if problem.steady else whole
        return replace(
            sound,
            choice=chosen.choice,
            score=chosen.score,
            curves=whole.curves,
            rivals=whole.rivals,
            collapse=self._collapse,
        )

    def _outcome(self, count: int, *, waits: bool) -> Outcome:
        minimiser, reference, parameters = self.minimiser, self.reference, len(self.minimiser.centre)
        minimiser.approach_choice()
        legs, augmented, nodes = self._replicate() if parameters and (count or waits) else ([], [], [])
        improved = [leg.final for leg in legs if leg.probes.mean_edf is not None]
        centre, terms = minimiser.settle(improved)
        pilot = self._pilot_or(centre)
        if self._pilot is not None:
            if improved and not self._collapse:
                pilot = minimiser.steady_again(pilot, centre, improved)
            minimiser.variance = reference.variance(terms(pilot))
        variance = minimiser.variance
        if self.problem.steady:
            choice, score = pilot, float(reference.score(terms(pilot)))
        else:
            choice, score = minimiser.choose([self._for_criterion(leg) for leg in legs if waits])
        replicates, rises = Choices(*np.empty((2, count, parameters))), Choices(*np.zeros((2, count)))
        if legs and count:
            loss = functools.partial(reference.loss, variance=variance)
            replicates = Choices(*(minimiser.join([leg.probed for leg in legs], kind) for kind in nodes))
            falls = minimiser.falls(legs, augmented, nodes[1])
            rises = Choices(
                minimiser.rises(loss, [leg.final for leg in legs], nodes[0]), falls / reference.rise_units
            )
        curves = (minimiser.curve(axis) for axis in range(parameters))
        tried = minimiser.visited.terms(minimiser.visited.points())
        return Outcome(
            choice=choice,
            score=score,
            centre=centre,
            pilot=pilot,
            variance=variance,
            replicates=replicates,
            rises=rises,
            terms=terms,
            curves=tuple(
                Curve(np.exp(path.nodes), reference.criterion_score(path.terms, variance), path.terms.edf)
                for path in curves
            ),
            rivals=tuple(sorted(self._rivals(), key=lambda rival: rival.rise)),
            blind=take(tried, np.argmin(np.where(tried.t < 0.5, tried.gcv, np.inf))),
        )

    def _for_criterion(self, leg: Leg) -> Path:
        terms = self.reference.for_criterion(leg.probed.terms, leg.probes, self.minimiser.variance)
        return replace(leg.probed, terms=terms)

    def _replicate(self) -> tuple[list[Leg], list[Terms], list[list[Array]]]:
        """The legs, their augmented terms, and for each kind and leg, the node at which every replicate is least."""
        minimiser, reference, margin = self.minimiser, self.reference, FIRST_MARGIN
        pilot, variance = self._pilot_or(minimiser.centre), minimiser.variance
        probing = self.evaluator.probing(self.problem.h(pilot))
        paths, spans = minimiser.paths(margin)
        parts = map(Path.part, paths, spans)
        sandwich = Sandwich(self.evaluator, pilot, variance, parts) if Sandwich.suits(self.problem) else None
        while True:
            legs = probing.along(paths, spans)
            randomized = [reference.randomized(leg.probed.terms, leg.probes) for leg in legs]
            augmented = [reference.augmented(leg.probed.terms, leg.probes, variance) for leg in legs]
            if sandwich:
                augmented = list(map(sandwich.added, augmented, [leg.probed for leg in legs]))
            nodes = [
                [minimiser.least(leg.probed, terms) for leg, terms in zip(legs, kind, strict=True)]
                for kind in (randomized, augmented)
            ]
            crowded = [self._crowded(leg.probed, at) for leg, *at in zip(legs, *nodes, strict=True)]
            if not np.any(crowded) or self.evaluator.is_spent:
                return legs, augmented, nodes
            covered = _covered(paths, spans)
            while _covered(paths, spans) == covered:
                if margin > WIDEST_MARGIN:
                    return legs, augmented, nodes
                margin *= MARGIN_GROWTH
                paths, wider = minimiser.paths(margin)
                spans = list(map(_widened, legs, crowded, paths, wider))

    def _crowded(self, path: Path, kinds: Sequence[Array]) -> Array:
        """For each end of the path, whether too many replicates stop there although the range goes on."""
        ends = path.nodes[[0, -1]]
        shares = np.max([np.mean(nodes[:, None] == ends, axis=0) for nodes in kinds], axis=0)
        shares[np.isin(ends, self.problem.log_bounds[path.axis])] = 0.0
        return np.asarray((shares.sum() > EDGE_SHARE) & (shares > EDGE_SHARE / 2))

    def _rivals(self) -> Iterator[Rival]:
        ridge = RIVAL_RIDGE * self.reference.error_unit(self.minimiser.variance)
        for path in self.minimiser.scans() if self.minimiser.smooth else ():
            scores, own = self.reference.score(path.terms), path.own
            assert own is not None
            for dip in local_minima(scores):
                if dip != own and scores[min(dip, own) : max(dip, own) + 1].max() - scores[dip] > ridge:
                    yield Rival(path.points[dip], path.terms.edf[dip], scores[dip] - scores[own])


def _covered(paths: Sequence[Path], spans: Sequence[slice]) -> list[bytes]:
    return [path.nodes[span].tobytes() for path, span in zip(paths, spans, strict=True)]


def _widened(leg: Leg, crowded: Array, path: Path, wider: slice) -> slice:
    """A new node costs a product for every replicate, so only a crowded side widens."""
    first, last = np.searchsorted(path.nodes, leg.probed.nodes[[0, -1]]).tolist()
    return slice(
        min(wider.start, first) if crowded[0] else first,
        max(wider.stop, last + 1) if crowded[1] else last + 1,
    )
