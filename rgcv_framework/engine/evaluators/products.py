"""Terms from nothing but products A_h v."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...contracts.arrays import Array, H, key_of
from ...contracts.criterion import Terms
from .. import girard
from ..problem import Problem
from ..streams import Stream
from ..terms import ProbeTerms
from .base import Evaluator
from .budget import MODERATE, STEPWISE

SCAN_PROBES = 4
# Blocks of probes hold at most this many values; and the fewer, which stay near the cache, if that leaves a fair block.
BLOCK_VALUES, CACHED_VALUES, FAIR_BLOCK = 2**21, 2**18, 16
# Ratios of traces settle once the probes' degrees of freedom add up to about this.
RATIO_EDF = 60
DERIVATIVE_STEP = 0.1


class Node(NamedTuple):
    """What the scan learnt at one h: the terms, and its probes' sums with their responses and with A y - y."""

    terms: Terms
    probe_sums: Array
    shift_sums: Array
    rss_sums: Array


class Probes(NamedTuple):
    """A block of probes, scaled to a noise level of 1, and the smoother's response to them."""

    vectors: Array
    partners: Array
    respond: Callable[[H, Array], Array]


class ProductsEvaluator(Evaluator):
    """A few probes guide the search; all of them are then evaluated at a few nodes near the minimum.

    For a nonlinear smoother, A_h e is a finite difference at y (Monte-Carlo SURE; Ramani, Blu and Unser 2008).
    """

    def __init__(self, problem: Problem, probes: int | None = None) -> None:
        super().__init__(problem)
        self.exact_edf = problem.linear and self._has_exact_edf()
        self.probe_count = probes or (self.rows if self.exact_edf else self.trace_probes)
        self.scan_probes = 0 if self.exact_edf else min(self.probe_count, SCAN_PROBES)
        self.nodes: dict[bytes, Node] = {}
        self.data_pilot: bool | None = None
        self.budget = MODERATE if problem.traits.smooth_in_h else STEPWISE
        self._provisional = not self.exact_edf

    def __getstate__(self) -> dict[str, Any]:
        # Paths may be closures, and are rebuilt on demand.
        return {name: value for name, value in vars(self).items() if name not in ("_fit_path", "_scan_block")}

    def release(self) -> None:
        self.__dict__ = self.__getstate__()

    @functools.cached_property
    def _fit_path(self) -> Callable[[H], Array]:
        return self.problem.path(self.problem.y[None])

    @functools.cached_property
    def _scan_block(self) -> Probes:
        return self._block(range(self.scan_probes))

    def _block(self, indices: range) -> Probes:
        problem, sigma = self.problem, self.problem.design.noise.sigma
        vectors = self._unit_probes(indices)
        step = problem.perturbation * sigma
        # Probes keep the data's units, in case the smoother has an absolute tolerance.
        path = problem.path(sigma * vectors if problem.linear else problem.y + step * vectors)

        def respond(h: H, fit: Array) -> Array:
            return np.asarray(path(h) / sigma if problem.linear else (path(h) - fit) / step)

        return Probes(vectors, self._partners(indices, vectors), respond)

    def _partners(self, indices: range, vectors: Array) -> Array:
        """What `_sums` pairs the responses with, besides the probes themselves."""
        return vectors

    def _sums(self, probes: Probes, responses: Array) -> Array:
        """One row for each probe; the first column is its inner product with its response."""
        count = len(probes.vectors)
        weighted = self.problem.weigh(probes.vectors).reshape(count, -1)
        flat = np.broadcast_to(responses, probes.vectors.shape).reshape(count, -1)
        return np.asarray(np.einsum("pi,pi->p", weighted, flat)[:, None])

    def _rss_sums(self, residuals: Array) -> Array:
        return np.array([self.problem.inner(residuals, residuals)])

    @functools.cached_property
    def _scan_power(self) -> float:
        return float(self._sums(self._scan_block, self._scan_block.vectors)[:, 0].sum())

    def _search_fit(self, h: H) -> Array:
        return np.asarray(self._fit_path(h)[0])

    def _concurrent(self, worthwhile: bool) -> bool:
        problem = self.problem
        if problem.workers.executor is not None:
            return True
        if problem.traits.thread_safe:
            # Families for images use their threads within each product.
            return worthwhile and not problem.design.is_image
        return problem.workers.requested

    def terms(self, h: H) -> Terms:
        return self.terms_at([h])[0]

    def terms_at(self, hs: Sequence[H]) -> list[Terms]:
        new = [h for h in hs if key_of(h) not in self.nodes]
        if new:
            offered = self.problem.capabilities
            concurrent = self._concurrent(False) and not (offered.path or offered.path_block)
            nodes = self.problem.workers.map(self._node, new, "searching", concurrent=concurrent)
            self.nodes.update(zip(map(key_of, new), nodes, strict=True))
        return [self.nodes[key_of(h)].terms for h in hs]

    def _node(self, h: H) -> Node:
        problem = self.problem
        fit = self._search_fit(h)
        residuals = problem.y - fit
        rss_sums = self._rss_sums(residuals)
        if self.exact_edf:
            probe_sums = shift_sums = np.empty(0)
            edf = self._exact_edf(h)
        else:
            probe_sums = self._sums(self._scan_block, self._scan_block.respond(h, fit))
            shift_sums = -self._sums(self._scan_block, residuals)
            edf = problem.probe_power * probe_sums[:, 0].sum() / self._scan_power
        terms = self._plain_terms(float(rss_sums.sum()), edf)
        if "leave-one-out" in problem.needs:
            terms = self._with_leave_one_out(terms, h, residuals)
        if "likelihood" in problem.needs:
            if not problem.capabilities.log_det:
                raise self._lacks("a determinant")
            log_det, null_dimension = problem.capabilities.log_det(h)
            # Both factors are free of y's offset, which would otherwise swamp their product.
            penalised = terms.rss + problem.inner(fit - fit.mean() * (null_dimension > 0), residuals)
            terms = replace(terms, penalised_rss=penalised, log_det=log_det, null_dimension=null_dimension)
        return Node(terms, probe_sums, shift_sums, rss_sums)

    def _shifts(self, hs: Sequence[H], pilot: H) -> list[Array]:
        """(A_h - I) p at each h, for the pilot p."""
        if self._data_pilot(pilot):
            return [self._search_fit(h) - self.problem.y for h in hs]
        pilot_fit = self._search_fit(pilot)
        pilot_path = self.problem.path(pilot_fit[None])
        return [pilot_path(h)[0] - pilot_fit for h in hs]

    def _all_sums(self, hs: Sequence[H], shifts: list[Array] | None) -> tuple[Array, Array, Array]:
        """`_sums` for every probe: of its responses and of the shifts `(P, m, c)`, and of itself `(P, c)`.

        Without `shifts` the pilot is y, and they are computed only if the scan's probes do not suffice.
        """
        problem = self.problem
        self.terms_at(hs)
        rest = range(self.scan_probes, self.probe_count)
        data_pilot = shifts is None
        needs_fits = rest and (data_pilot or not problem.linear)
        fits = [self._search_fit(h) if needs_fits else problem.y for h in hs]
        if shifts is None:
            shifts = [fit - problem.y for fit in fits] if rest else []
        fitting = min(
            max(CACHED_VALUES // problem.design.size, FAIR_BLOCK), BLOCK_VALUES // problem.design.size
        )
        size = int(np.clip(fitting, 1, 100 if problem.capabilities.apply_block else 25))
        blocks = [rest[start : start + size] for start in range(0, len(rest), size)]
        task = functools.partial(self._block_sums, hs, fits, shifts)
        concurrent = self._concurrent(problem.design.size >= 2000)
        parts = problem.workers.map(task, blocks, "probing", concurrent=concurrent) if blocks else []
        if self.scan_probes:
            block, nodes = self._scan_block, [self.node(h) for h in hs]
            crosses = (
                [node.shift_sums for node in nodes]
                if data_pilot
                else [self._sums(block, shift) for shift in shifts]
            )
            parts.insert(0, self._stacked(block, [node.probe_sums for node in nodes], crosses))
        edf, cross, power = (np.concatenate(part) for part in zip(*parts, strict=True))
        return edf, cross, power

    def _probed_sums(self, hs: Sequence[H], pilot: H) -> tuple[Array, Array, Array]:
        self.terms_at(hs)
        return self._all_sums(hs, None if self._data_pilot(pilot) else self._shifts(hs, pilot))

    def _block_sums(
        self, hs: Sequence[H], fits: list[Array], shifts: list[Array], indices: range
    ) -> tuple[Array, Array, Array]:
        probes = self._block(indices)
        edf = [self._sums(probes, probes.respond(h, fit)) for h, fit in zip(hs, fits, strict=True)]
        return self._stacked(probes, edf, [self._sums(probes, shift) for shift in shifts])

    def _stacked(self, probes: Probes, edf: list[Array], cross: list[Array]) -> tuple[Array, Array, Array]:
        return np.stack(edf, axis=1), np.stack(cross, axis=1), self._sums(probes, probes.vectors)

    def _data_pilot(self, pilot: H) -> bool:
        # Decided once, since later nodes may lie nearer to the pilot.
        if self.data_pilot is None:
            self.data_pilot = self._takes_data_pilot(self._nearest_edf(pilot))
        return self.data_pilot

    def _mean_edf(self, edf: Array, power: Array) -> Array | None:
        # Dividing by the probes' own power removes the part of their error that the identity shares.
        return None if self.exact_edf else self.problem.probe_power * edf.sum(axis=0) / power.sum()

    def probe_terms(self, hs: Sequence[H], pilot: H) -> ProbeTerms:
        edf, cross, power = (sums[..., 0] for sums in self._probed_sums(hs, pilot))
        rows = slice(self.rows)
        averaged = np.inf if self.exact_edf else len(power)
        mean_edf = self._mean_edf(edf, power)
        return ProbeTerms(edf[rows], cross[rows], power[rows], mean_edf, averaged, self._data_pilot(pilot))

    def variance_ratio(self, h: H) -> float:
        problem = self.problem
        if self.data_pilot or not (problem.linear and problem.scale.is_plain):
            return 0.0
        count = int(np.clip(RATIO_EDF / max(self._nearest_edf(h), 1.0), 1, 6))
        probes = problem.probes(range(count), Stream.CHECK)
        path = problem.path(np.concatenate([probes, problem.apply_block(probes, h)]))
        low, high = problem.bounds.T if problem.is_vector else problem.bounds[0]
        derivatives = path(np.minimum(h * (1 + DERIVATIVE_STEP), high)) - path(
            np.maximum(h * (1 - DERIVATIVE_STEP), low)
        )
        focused = derivatives if problem.focus is None else derivatives * np.sqrt(problem.focus)
        v2, v1 = (problem.inner(half, half) for half in np.split(focused, 2))
        return min(girard.variance_ratio(v1, v2), 1.0)

    def node(self, h: H) -> Node:
        self.terms_at([h])
        return self.nodes[key_of(h)]

    def nearest_h(self, h: H) -> H:
        """The h closest to this one at which the terms are known already."""
        return self._nearest(self.nodes, h)

    def _nearest_edf(self, h: H) -> float:
        return float(self.terms(self.nearest_h(h) if self.nodes else h).edf)

    def edf(self, h: H) -> float | None:
        problem = self.problem
        if trace := problem.capabilities.trace:
            return float(trace(h))
        if diagonal := problem.capabilities.diagonal:
            return float(
                np.sum(diagonal(h), where=True if problem.design.mask is None else problem.design.mask)
            )
        if problem.focus is None:
            return None
        unfocused = ProductsEvaluator(replace(problem, focus=None))
        unfocused.scan_probes = min(self.probe_count, max(BLOCK_VALUES // problem.design.size, 1), 50)
        return float(unfocused.terms(h).edf)
