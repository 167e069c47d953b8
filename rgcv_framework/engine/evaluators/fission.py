"""Terms of a smoother that has no derivative, such as a tree, by data fission."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...contracts.arrays import Array, H, key_of
from ...contracts.criterion import Terms
from ...contracts.verdict import Finding
from ..gain import UNREAD_LEVEL, gains_clearly
from ..problem import Problem
from ..streams import Stream
from ..terms import ProbeTerms, residual_variance
from .base import Evaluator, least_gcv
from .budget import FISSION
from .tiles import TILES, tile_labels

#: The share of a copy's noise variance that is fresh. More makes the trace steadier, and the copy less like the
#: data; so beyond this many samples, where the choice is sharper, it falls with their root.
FRESH_SHARE, SHARP_FROM = 0.2, 4096
#: Copies at the default replicates, the fewest, and how many values they may hold in all.
COPIES, FEWEST_COPIES, COPY_VALUES = 24, 4, 2**19
#: An unknown noise level is looked for with this many values of h, until it changes by less than this factor.
LEVEL_NODES, LEVEL_SETTLED, MOST_ROUNDS = 7, 1.2, 5
#: Without x, the noise is no more than what the roughest fit below this t leaves, and may be much less.
ROUGHEST_T = 0.9


class Node(NamedTuple):
    """The terms at one h, and sums over tiles of the partners with the copies' responses and with the residuals."""

    terms: Terms
    response_sums: Array
    shift_sums: Array


class FissionEvaluator(Evaluator):
    """Fits copies of the data in which a share of the noise is fresh; the trace is the fits' covariance with that.

    C_L is then the coupled bootstrap's score (Oliveira, Lei and Tibshirani, arXiv 2111.09447), which is unbiased
    for the copies' risk whatever the smoother. Added noise would raise every threshold, so the data are first
    shrunk towards their smoothest fit: a copy has the data's own noise level, and a slightly fainter signal.
    """

    budget = FISSION

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        size = problem.design.size
        self.fresh = FRESH_SHARE * min(math.sqrt(SHARP_FROM / size), 1.0)
        most = COPIES * max(problem.replicates / 200, 1.0)
        self.copies = int(np.clip(most / COPIES * COPY_VALUES // size, FEWEST_COPIES, most))
        self.tile_count = int(np.clip(size // TILES, 1, TILES))
        self.nodes: dict[bytes, Node] = {}
        #: The standard deviation of the noise that the copies are to have.
        self.level = problem.design.noise.sigma
        self._rough_variance: float | None = None
        self._scanned = None if problem.design.noise.known or problem.constant else self._find_level()

    def __getstate__(self) -> dict[str, Any]:
        kept = ("_probes", "_partners", "_labels", "_shrunk")
        return {name: value for name, value in vars(self).items() if name not in kept}

    def release(self) -> None:
        self.__dict__ = self.__getstate__()

    @functools.cached_property
    def _probes(self) -> Array:
        return self._unit_probes(range(self.copies))

    @functools.cached_property
    def _partners(self) -> Array:
        """As in `TiledEvaluator`. Short data have few tiles, which keep correlated noise whole, and more partners."""
        count = max(self.copies, TILES // self.tile_count)
        return self.problem.weigh(self._unit_probes(range(count), Stream.PARTNER))

    @functools.cached_property
    def _labels(self) -> Array:
        labels = tile_labels(self.problem).ravel()
        return np.asarray(labels * self.tile_count // (labels.max() + 1))

    @functools.cached_property
    def _shrunk(self) -> Array:
        problem = self.problem
        smoothest = self.fit(problem.h(problem.log_bounds[:, 1]))
        return np.asarray(smoothest + math.sqrt(1 - self.fresh) * (problem.y - smoothest))

    def _tile_sums(self, vectors: Array) -> Array:
        """Each partner with one of the vectors in turn, scaled so that the squares add up to one product's variance."""
        sums = [
            np.bincount(self._labels, (partner * vectors[index % len(vectors)]).ravel(), self.tile_count)
            for index, partner in enumerate(self._partners)
        ]
        return np.asarray(np.concatenate(sums) / math.sqrt(len(sums)))

    def _fit_around(self, centre: Array, step: float, probes: Array, h: H) -> tuple[Terms, Array]:
        """The mean terms of `centre + step * probes`, and each one's response to its probe."""
        problem, copies = self.problem, centre + step * probes
        fits = problem.apply_block(copies, h)
        responses, centred = _centred(fits) / step, _centred(probes)
        edf = problem.probe_power * problem.inner(centred, responses) / problem.inner(centred, centred)
        return self._plain_terms(problem.inner(copies - fits, copies - fits) / len(probes), edf), responses

    def _fit_copies(self, h: H, probes: Array) -> tuple[Terms, Array]:
        step = math.sqrt(self.fresh) * self.level
        terms, responses = self._fit_around(self._shrunk, step, probes, h)
        # The fresh noise is taken out again, and the rest brought back to the data's own strength.
        rest = terms.rss - step**2 * (self.problem.probe_power - terms.edf)
        return replace(terms, rss=max(rest, self.fresh * terms.rss) / (1 - self.fresh)), responses

    def _map(self, function: Any, hs: Sequence[H]) -> list[Any]:
        workers = self.problem.workers
        return workers.map(function, hs, "searching", concurrent=workers.requested)

    def _find_level(self) -> Terms:
        """Move the level to the one that the residuals show where GCV is least, and return the terms there."""
        problem, probes = self.problem, self._probes[:FEWEST_COPIES]
        hs = problem.hs(np.linspace(problem.log_bounds[:, 0], problem.log_bounds[:, 1], LEVEL_NODES))
        for _ in range(MOST_ROUNDS):
            found = self._map(functools.partial(self._fit_copies, probes=probes), hs)
            best = least_gcv([terms for terms, _ in found])
            change = math.sqrt(max(residual_variance(best) / self.level**2, 0.01))
            self.level *= change
            if max(change, 1 / change) < LEVEL_SETTLED:
                break
        return best

    def scanned_best(self) -> Terms:
        return self._scanned or super().scanned_best()

    def _node(self, h: H) -> Node:
        terms, responses = self._fit_copies(h, self._probes)
        return Node(terms, self._tile_sums(responses), self._tile_sums((self.fit(h) - self.problem.y)[None]))

    def _nodes_at(self, hs: Sequence[H]) -> list[Node]:
        self._refuse_optional_terms()
        keys = [key_of(h) for h in hs]
        if new := {key: h for key, h in zip(keys, hs, strict=True) if key not in self.nodes}:
            self.nodes.update(zip(new, self._map(self._node, list(new.values())), strict=True))
        return [self.nodes[key] for key in keys]

    def terms(self, h: H) -> Terms:
        return self.terms_at([h])[0]

    def terms_at(self, hs: Sequence[H]) -> list[Terms]:
        return [node.terms for node in self._nodes_at(hs)]

    def _replicated(self, sums: list[Array], stream_index: int) -> Array:
        rng = self.problem.streams.generator(Stream.MULTIPLIERS, stream_index)
        return np.asarray(rng.standard_normal((self.rows, len(sums[0]))) @ np.column_stack(sums))

    def probe_terms(self, hs: Sequence[H], pilot: H) -> ProbeTerms:
        """The pilot is y: the cross term then follows the very jumps that the fit makes from one h to the next."""
        nodes = self._nodes_at(hs)
        sums = [*(node.response_sums for node in nodes), self._tile_sums(_centred(self._probes))]
        deviations = math.sqrt(2) * self._replicated(sums, 0)
        return ProbeTerms(
            edf=np.array([node.terms.edf for node in nodes]) + deviations[:, :-1],
            cross=self._replicated([node.shift_sums for node in nodes], 1),
            power=self.problem.probe_power + deviations[:, -1],
            averaged=self.copies,
            data_pilot=True,
        )

    def same_fit(self, first: H, second: H) -> bool:
        one, other = self._nodes_at([first, second])
        return np.allclose(one.shift_sums, other.shift_sums, rtol=1e-9, atol=0)

    def simulated_risk(self, h: H, fit: Callable[[H], Array], variance: float) -> float:
        design = self.problem.design
        if not (design.ordered or design.noise.known):
            self._rough_variance = min(self._variance_left_by_roughest(fit(h), variance), variance)
        return super().simulated_risk(h, fit, variance)

    def _variance_left_by_roughest(self, truth: Array, variance: float) -> float:
        """A rough fit leaves less of the signal. What share it leaves of the noise shows in a simulation."""
        readable = {key: node.terms for key, node in self.nodes.items() if node.terms.t < ROUGHEST_T}
        if not readable:
            return variance
        key, scale = max(readable, key=lambda key: readable[key].edf), self.problem.scale
        h = self.problem.h(np.log(scale.amount(np.frombuffer(key))))
        simulated, _ = self._fit_around(truth, math.sqrt(variance), self._probes, h)
        return variance * residual_variance(readable[key]) / max(residual_variance(simulated), 1e-300)

    def findings(self, h: H) -> list[Finding]:
        if not self._rough_variance:
            return []
        terms = self.terms(self._nearest(self.nodes, h))
        return [] if gains_clearly(self.problem, terms, self._rough_variance) else [UNREAD_LEVEL]

    def edf(self, h: H) -> float | None:
        if self.problem.focus is None:
            return None
        return float(FissionEvaluator(replace(self.problem, focus=None)).terms(h).edf)


def _centred(block: Array) -> Array:
    """Each row less the mean of all, with the variance that the rows had."""
    return np.asarray((block - block.mean(axis=0)) * math.sqrt(len(block) / (len(block) - 1)))
