"""The choice of one parameter, and its replicates."""

from dataclasses import replace

import numpy as np

from ...contracts.arrays import Array, Mask
from ...contracts.criterion import Terms
from ...contracts.errors import InputError
from ..evaluators.base import Evaluator
from ..outcome import Choices, Curve, Outcome, Rival
from ..reference import Reference
from ..terms import ProbeTerms, take
from .interpolation import STENCIL, minimisers, values_at
from .profile import Profile, TermsTable, local_minima, near_minimum
from .window import Window

# Replicates rarely choose an h whose score is more than this many error units above the least.
WINDOW_MARGIN = 18.0
# The window widens while more than this share of the replicates end on its edge.
EDGE_SHARE = 0.012
# A dip counts as a rival minimum if a ridge of this many error units parts it from the best.
RIVAL_RIDGE = 0.5


class ScalarSearch:
    """A global scan of log h, refined around the minimum. `finish` adds the replicates."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator, self.problem = evaluator, evaluator.problem
        self.reference = Reference(self.problem)
        self.profile = profile = Profile(evaluator)
        if not np.isfinite(self.reference.score(profile.terms)).any():
            raise InputError("every h within the bounds returns the data unchanged; raise the upper bound")
        self._refine(WINDOW_MARGIN)
        #: The reference criterion's minimiser so far, which is the pilot.
        self.centre = self._minimiser(profile.nodes, self._scores(profile.terms))
        self.variance = self.reference.variance(
            TermsTable(profile.nodes, profile.terms, profile.smooth)(self.centre)
        )
        if not np.isfinite(self._criterion(profile.terms)).any():
            raise InputError(
                f"the criterion {self.problem.criterion.name!r} is undefined at every h within the bounds"
            )
        profile.refine(self._near_choice, None if evaluator.exact else evaluator.effort.window)

    def _minimiser(self, nodes: Array, scores: Array) -> Array:
        return minimisers(nodes, scores[None], self.profile.smooth)

    def _scores(self, terms: Terms) -> Array:
        return self.reference.guarded(self.reference.score(terms), terms)

    def _criterion(self, terms: Terms) -> Array:
        if self.problem.automatic:
            return self._scores(terms)
        scores = self.reference.criterion_score(terms, self.variance)
        return self.reference.past_collapse(scores) if scores.ndim else scores

    def _near_choice(self, terms: Terms) -> Mask:
        inside = near_minimum(self._criterion(terms), 0.0)
        return inside if self.evaluator.exact else inside | self._plausible(terms, WINDOW_MARGIN)

    def _plausible(self, terms: Terms, margin: float) -> Mask:
        """The span of nodes where a replicate may find its minimum."""
        reference = self.reference
        scores = self._scores(terms)
        best = int(np.argmin(scores))
        unit = reference.error_unit(
            reference.variance(replace(terms, rss=terms.rss[best], edf=terms.edf[best]))
        )
        inside = near_minimum(scores, margin * unit)
        if reference.known:
            for factor in {reference.level_factors.min(), reference.level_factors.max()} - {1.0}:
                inside |= near_minimum(replace(terms, variance=factor * terms.variance).cl, margin * unit)
        first, last = np.flatnonzero(inside)[[0, -1]]
        inside[first:last] = True
        return inside

    def _refine(self, margin: float) -> None:
        self.profile.refine(lambda terms: self._plausible(terms, margin), self.evaluator.effort.window)

    def _span(self, margin: float) -> slice:
        profile = self.profile
        count = len(profile.nodes)
        if self.evaluator.effort.probe_nodes is None:
            return slice(0, count)
        inside = self._plausible(profile.terms, margin)
        if not self.evaluator.exact:
            inside |= near_minimum(self._criterion(profile.terms), 0.0)
        first, last = np.flatnonzero(inside)[[0, -1]]
        padding = max((STENCIL - (last - first)) // 2, 1)
        return slice(
            max(min(first - padding, count - STENCIL), 0), min(max(last + 1 + padding, STENCIL), count)
        )

    def finish(self) -> Outcome:
        problem, profile, reference = self.problem, self.profile, self.reference
        one_probe = bool(problem.needs & {"probe", "augmented probe"})
        nodes, terms, probes = profile.nodes, profile.terms, None
        replicates = Choices(np.empty(0), np.empty(0))
        if problem.replicates or one_probe or not self.evaluator.exact:
            nodes, terms, probes, replicates = self._replicate()
        # An exact trace is known at every node; an estimated one is final only within the window.
        all_nodes, all_terms = (profile.nodes, profile.terms) if self.evaluator.exact else (nodes, terms)
        table = TermsTable(all_nodes, all_terms, profile.smooth)
        centre = self._minimiser(all_nodes, self._scores(all_terms))
        self.variance = reference.variance(table(centre))
        if one_probe and probes is not None:
            choice, score = self._choose(nodes, reference.for_criterion(terms, probes, self.variance))
        else:
            choice, score = self._choose(all_nodes, all_terms)
        losses = reference.loss(all_terms, self.variance)
        least = values_at(all_nodes, losses, centre, profile.smooth)[0]
        rises = (
            np.maximum(values_at(all_nodes, losses, kind, profile.smooth) - least, 0.0) for kind in replicates
        )
        return Outcome(
            choice=choice,
            score=score,
            centre=centre,
            variance=self.variance,
            replicates=Choices(*(kind[: problem.replicates, None] for kind in replicates)),
            rises=Choices(*(kind[: problem.replicates] for kind in rises)),
            terms=self.evaluator.terms_at_log if self.evaluator.exact else table,
            curves=(
                Curve(
                    np.exp(profile.nodes),
                    reference.criterion_score(profile.terms, self.variance),
                    profile.terms.edf,
                ),
            ),
            rivals=self._rivals(),
            blind=take(profile.terms, np.argmin(np.where(profile.terms.t < 0.5, profile.terms.gcv, np.inf))),
        )

    def _choose(self, nodes: Array, terms: Terms) -> tuple[Array, float]:
        problem = self.problem
        scores = self._criterion(terms)
        choice = self._minimiser(nodes, scores)
        sweeper = problem.capabilities.best_leave_one_out if "leave-one-out" in problem.needs else None
        if sweeper is None:
            return choice, float(values_at(nodes, scores, choice, self.profile.smooth)[0])
        choice = np.log([sweeper(problem.y, problem.weigh(np.ones(problem.y.shape)), *problem.bounds[0])])
        return choice, float(self._criterion(self.evaluator.terms(problem.h(choice))))

    def _replicate(self) -> tuple[Array, Terms, ProbeTerms, Choices]:
        reference, margin = self.reference, WINDOW_MARGIN
        window = Window(self.profile, self.problem.h(self.centre))
        span = self._span(margin)
        while True:
            nodes, terms, probes = window.cover(span)
            kinds = reference.randomized(terms, probes), reference.augmented(terms, probes, self.variance)
            scores = (reference.guarded(reference.score(kind), terms) for kind in kinds)
            replicates = Choices(*(minimisers(nodes, rows, self.profile.smooth) for rows in scores))
            ends = nodes[[0, -1]]
            on_edge = np.max([np.mean(kind[:, None] == ends, axis=0) for kind in replicates], axis=0)
            on_edge[ends == self.profile.nodes[[0, -1]]] = 0.0
            if on_edge.sum() <= EDGE_SHARE or margin > 1e12:
                return nodes, terms, probes, replicates
            margin *= 5
            self._refine(margin)
            # A new node costs a product for every replicate, so only a crowded side widens.
            wider, crowded = self._span(margin), on_edge > EDGE_SHARE / 2
            first, last = np.searchsorted(self.profile.nodes, ends).tolist()
            span = slice(
                min(wider.start, first) if crowded[0] else first,
                max(wider.stop, last + 1) if crowded[1] else last + 1,
            )

    def _rivals(self) -> tuple[Rival, ...]:
        profile = self.profile
        scores = self.reference.score(profile.terms)
        best = int(np.argmin(self._scores(profile.terms)))
        ridge = RIVAL_RIDGE * self.reference.error_unit(self.variance)
        dips = [
            dip
            for dip in local_minima(scores)
            if profile.smooth
            and scores[min(dip, best) : max(dip, best) + 1].max() - scores[dip] > ridge
            and dip != best
        ]
        rivals = (
            Rival(profile.nodes[[dip]], profile.terms.edf[dip], scores[dip] - scores[best]) for dip in dips
        )
        return tuple(sorted(rivals, key=lambda rival: rival.gap))
