"""What every evaluator provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from ...contracts.arrays import Array, H
from ...contracts.criterion import Terms
from ...contracts.errors import InputError
from ...contracts.verdict import Finding
from .. import corrections
from ..problem import Problem
from ..streams import Stream
from ..terms import ProbeTerms
from .budget import CHEAP
from .probing import Probing

# A trace taken from fewer probes than this would add visibly to the error in h.
FEWEST_TRACE_PROBES = 32
# A walk turns back this many strides past the best h once it is clearly worse there, and on a plateau this many.
STRIDES_PAST, MOST_STRIDES_PAST = 2, 5
# A risk is simulated with at most this many values, and draws. That of larger data can be measured.
SIMULATED_VALUES, MOST_SIMULATIONS = 2**14, 12
# Beyond this t, GCV rests on too few residuals to read the noise level.
READABLE_T = 0.8


def least_gcv(rows: Sequence[Terms]) -> Terms:
    """Of these, which run from rough fits to smooth ones."""
    return min(reversed(rows), key=lambda terms: float(terms.gcv) if terms.t < READABLE_T else np.inf)


class Evaluator(ABC):
    """Computes the terms of one problem. Nothing above it asks what kind of smoother they came from."""

    budget = CHEAP
    #: Whether the trace in `terms` is a first estimate, which `probe_terms` improves.
    _provisional = False
    #: The share of the data that the terms rest on.
    share = 1.0

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        #: How many rows `probe_terms` returns. The first also serves the one-probe criteria.
        self.rows = max(problem.replicates, 1)
        #: How many probes an inexact trace should rest on.
        self.trace_probes = self.rows if problem.one_probe else max(self.rows, FEWEST_TRACE_PROBES)

    def fit(self, h: H) -> Array:
        """A_h y."""
        return self.problem.apply(self.problem.y, h)

    @abstractmethod
    def terms(self, h: H) -> Terms:
        """The terms at h, including those that the criterion needs."""

    @abstractmethod
    def probe_terms(self, hs: Sequence[H], pilot: H) -> ProbeTerms:
        """Every probe's terms at each h. Unless `budget.probe_nodes` is None, all calls use the same probes."""

    def variance_ratio(self, h: H) -> float:
        """Girard's v1 / v2 at h (equation 1.15). Zero where it is unknown, which is safe, or the pilot is y."""
        return 0.0

    def edf(self, h: H) -> float | None:
        """tr A_h, whatever the focus; None if the estimate in `Terms.edf` is the best there is."""
        return None

    @property
    def part_problem(self) -> Problem:
        """The problem, or a smaller one that stands for it."""
        return self.problem

    @property
    def choice_needs_probes(self) -> bool:
        """Whether h cannot be chosen from `terms` alone."""
        return self._provisional or self.problem.one_probe

    @property
    def is_spent(self) -> bool:
        """Whether it can afford no longer paths."""
        return False

    def probing(self, pilot: H) -> Probing:
        """The probes' terms along any paths, within the budget."""
        problem = self.problem
        return Probing(
            lambda points: self.probe_terms(problem.hs(points), pilot),
            self.budget,
            smooth=problem.traits.smooth_in_h,
            integers=problem.scale.integers is not None and problem.linear,
        )

    def derivatives(self, h: H) -> dict[str, tuple[Array, Array]] | None:
        """The gradient and Hessian in log h of each term that varies; None if they must come from differences."""
        return None

    def has_failed(self, h: float) -> bool:
        """Whether the terms at this h, which have been computed, rest on a solve that did not converge."""
        has_failed = self.problem.capabilities.has_failed
        return bool(has_failed and has_failed(h))

    def affords_stride(self, h: float, best: float, strides: float, *, downwards: bool, worse: bool) -> bool:
        """Whether a walk goes on from h, which lies `strides` past the best so far, and may be clearly `worse`."""
        return strides + 0.5 <= (STRIDES_PAST if worse else MOST_STRIDES_PAST)

    def revised(self, h: H, fit: Callable[[H], Array], *, noise_free: bool) -> Problem | None:
        """The problem to run instead, if the choice h shows that this evaluator's shortcut did not hold."""
        return None

    def scanned_best(self) -> Terms:
        """The terms where GCV is least in a coarse scan, all parameters moving together."""
        low, high = self.problem.log_bounds.T
        points = np.linspace(low, high, len(self.budget.scan_nodes(low[0], high[0])))
        return least_gcv(self.terms_at(self.problem.hs(points)))

    def simulated_risk(self, h: H, fit: Callable[[H], Array], variance: float) -> float:
        """The risk at h if the fit there were the truth; 0 for large data.

        sigma^2 tr A / n has no bias in it for a window or for neighbours, and too little noise for a median.
        """
        problem = self.problem
        if problem.design.size > SIMULATED_VALUES:
            return 0.0
        count = int(np.clip(SIMULATED_VALUES // problem.design.size, 1, MOST_SIMULATIONS))
        scale = np.sqrt(variance) / problem.design.noise.sigma
        noises = scale * problem.probes(range(count), Stream.CHECK)
        errors = problem.apply_block(fit(h) + noises, h) - fit(h)
        return problem.inner(errors, errors) / count / problem.n

    def same_fit(self, first: H, second: H) -> bool:
        """Whether two values of h, at which the terms have been computed, are known to give one fit."""
        return False

    def terms_at(self, hs: Sequence[H]) -> list[Terms]:
        return self.problem.workers.map(self.terms, hs, "searching", concurrent=False)

    def terms_at_log(self, log_h: Array) -> Terms:
        return self.terms(self.problem.h(log_h))

    def release(self) -> None:  # noqa: B027
        """Let go of what only the search needed."""

    def findings(self, h: H) -> list[Finding]:
        """Doubts about the computation itself."""
        return []

    def _unit_probes(self, indices: range, stream: Stream = Stream.PROBE) -> Array:
        """Scaled to a noise level of 1."""
        return self.problem.probes(indices, stream) / self.problem.design.noise.sigma

    def _nearest(self, keys: Iterable[bytes], h: H) -> H:
        """Of the values of h with these keys, the closest to this one."""
        scale = self.problem.scale
        known = scale.amount([np.frombuffer(key) for key in keys])
        nearest = scale.h(known[np.argmin(np.abs(np.log(known / scale.amount(h))).sum(axis=1))])
        return nearest if self.problem.is_vector else nearest[0].item()

    def _takes_data_pilot(self, edf: float) -> bool:
        return corrections.data_as_pilot(edf, known=self.problem.design.noise.known)

    def _plain_terms(self, rss: float, edf: float) -> Terms:
        return Terms(rss=rss, edf=edf, n=self.problem.n, variance=self.problem.design.noise.sigma**2)

    def _has_exact_edf(self) -> bool:
        problem = self.problem
        return problem.design.noise.independent and bool(
            self._uniform_trace() or problem.capabilities.diagonal
        )

    def _uniform_trace(self) -> Callable[[H], float] | None:
        problem = self.problem
        uniform = problem.focus is None and np.ndim(problem.design.noise.variance()) == 0
        return problem.capabilities.trace if uniform else None

    def _exact_edf(self, h: H) -> float:
        """`Terms.edf` from the smoother's own trace or diagonal."""
        if trace := self._uniform_trace():
            return float(trace(h))
        diagonal = self.problem.capabilities.diagonal
        assert diagonal
        return float(np.sum(diagonal(h) * self.problem.noise_shares))

    def _with_leave_one_out(self, terms: Terms, h: H, residuals: Array) -> Terms:
        problem = self.problem
        if leave_one_out := problem.capabilities.leave_one_out:
            errors = problem.y - leave_one_out(problem.y, h)
        elif diagonal := problem.capabilities.diagonal:
            slack = 1 - diagonal(h)
            # A sample that only fits itself cannot be predicted from the others.
            alone = slack < 1e-8
            if problem.weigh(alone).any():
                return replace(terms, loo_rss=np.inf)
            errors = residuals / np.where(alone, 1.0, slack)
        else:
            raise self._lacks("the diagonal of the smoother")
        return replace(terms, loo_rss=problem.inner(errors, errors))

    def _refuse_optional_terms(self) -> None:
        if "leave-one-out" in self.problem.needs:
            raise self._lacks("the diagonal of the smoother")
        if "likelihood" in self.problem.needs:
            raise self._lacks("a determinant")

    def _lacks(self, what: str) -> InputError:
        problem = self.problem
        return InputError(
            f"the criterion {problem.criterion.name!r} needs {what}, which the family "
            f"{problem.family.name!r} does not offer for these data; use 'gcv' or 'cl'"
        )
