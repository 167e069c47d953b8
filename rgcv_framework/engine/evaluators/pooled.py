"""Replicates for a linear smoother that takes one vector at a time, from few calls of it."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from ...contracts.arrays import Array, H
from ..problem import Problem
from ..streams import Stream
from ..terms import ProbeTerms
from .budget import FRUGAL, LEAN
from .products import Probes, ProductsEvaluator
from .tiles import TiledEvaluator

#: From this many samples on a call is dear, and a few probes say much.
LONG = 5000
#: For short data and for long, at the default replicates or fewer: the probes in the pool, and the calls after
#: which paths no longer lengthen. One more lengthening would still keep within 700 and 150.
POOLS = (32, 550), (8, 112)
#: A search that is repeated under another reading of the noise takes this share of the probes.
REPEAT_SHARE = 0.75


def _allowance(problem: Problem) -> tuple[int, float]:
    (probes, calls), factor = POOLS[problem.design.size >= LONG], max(problem.replicates / 200, 1.0)
    share = REPEAT_SHARE if problem.memo and problem.memo.calls > calls / 2 else 1.0
    return math.ceil(probes * factor * share), calls * factor


def _is_spent(problem: Problem) -> bool:
    return bool(problem.memo and not problem.is_vector and problem.memo.calls > _allowance(problem)[1])


class PooledEvaluator(ProductsEvaluator):
    """Only a pool of probes passes through the smoother, and each further replicate's probe is a mixture of those.

    With weights w of length 1, that mixture is exactly a draw of the noise, and its trace term is w'Mw for the
    matrix M of the pool's `<e_i, A e_j>`. So the replicates keep the skew of real probes, and their spread
    rests on all of M. A cross term needs no product, so it has a probe of its own.
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem, _allowance(problem)[0])
        self._long = problem.design.size >= LONG
        # With several parameters a replicate is joined from paths, and each path's error misplaces it on the others.
        if problem.traits.smooth_in_h and (self._long or not problem.is_vector):
            self.budget = FRUGAL if self._long else LEAN
        self.scan_probes = min(self.scan_probes, 1 if self._long else 2)

    @property
    def is_spent(self) -> bool:
        return _is_spent(self.problem)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in super().__getstate__().items() if name != "_pool"}

    def _weighed_probes(self, indices: range) -> Array:
        return self.problem.weigh(self._unit_probes(indices)).reshape(len(indices), -1)

    @functools.cached_property
    def _pool(self) -> Array:
        return self._weighed_probes(range(self.probe_count))

    def _sums(self, probes: Probes, responses: Array) -> Array:
        """With each response's inner products with the whole pool appended."""
        flat = np.broadcast_to(responses, probes.vectors.shape).reshape(len(probes.vectors), -1)
        return np.hstack([super()._sums(probes, responses), flat @ self._pool.T])

    def _mixed(self, matrices: Array) -> Array:
        """From `(P, ..., P)`, each replicate's quadratic form. The first P are the pool's own."""
        count = self.probe_count
        weights = self.problem.streams.generator(Stream.MULTIPLIERS).standard_normal((self.rows, count))
        weights /= np.linalg.norm(weights, axis=1, keepdims=True)
        own = np.einsum("i...i->i...", matrices)
        mixed = np.einsum("bi,i...b->b...", weights, matrices @ weights.T)
        # As with any sample, their spread about the pool's own mean is too small by one degree of freedom.
        mixed = own.mean(axis=0) + math.sqrt(count / (count - 1)) * (mixed - own.mean(axis=0))
        return np.concatenate([own, mixed[count:]])[: self.rows]

    def probe_terms(self, hs: Sequence[H], pilot: H) -> ProbeTerms:
        shifts = self._shifts(hs, pilot)
        edf, _, power = self._all_sums(hs, shifts)
        columns = np.column_stack([shift.ravel() for shift in shifts])
        starts = range(0, self.rows, self.probe_count)
        blocks = (range(start, min(start + self.probe_count, self.rows)) for start in starts)
        return ProbeTerms(
            edf=self._mixed(edf[..., 1:]),
            cross=np.vstack([self._weighed_probes(block) @ columns for block in blocks]),
            power=self._mixed(power[:, 1:]),
            mean_edf=self._mean_edf(edf[..., 0], power[:, 0]),
            averaged=np.inf if self.exact_edf else self.probe_count,
            data_pilot=self._data_pilot(pilot),
        )

    def variance_ratio(self, h: H) -> float:
        return 0.0 if self._long else super().variance_ratio(h)


class FrugalTiledEvaluator(TiledEvaluator):
    """As few calls, for data so large that drawing a probe for each cross term would take longer than those."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem, _allowance(problem)[0])
        self.budget, self.scan_probes, self.settled = FRUGAL, min(self.scan_probes, 1), True

    @property
    def is_spent(self) -> bool:
        return _is_spent(self.problem)

    def variance_ratio(self, h: H) -> float:
        return 0.0
