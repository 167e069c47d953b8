"""Replicates from a few probes, for data so large or smoothers so costly that each cannot have its own."""

import math
from collections.abc import Sequence

import numpy as np

from ...contracts.arrays import Array, H
from ..problem import Problem
from ..streams import Stream
from ..terms import ProbeTerms
from .budget import COSTLY
from .products import Probes, ProductsEvaluator

TILES = 256
# Sums over tiles are near normal, and their spread is well measured, once probes x edf reaches this.
ENOUGH_EDF = 1000


class TiledEvaluator(ProductsEvaluator):
    """Draws the replicates from a normal law that is read off sums over tiles.

    A probe's trace term <e, A e> has at most twice the variance of <e', A e>, where the partner e' is a
    second draw of the noise, and exactly that when A is symmetric. Given e, that is a sum of independent
    terms over tiles, however far the smoother reaches; random multiples of them make new replicates.
    """

    def __init__(self, problem: Problem, probes: int, labels: Array | None = None) -> None:
        super().__init__(problem, probes)
        self.labels = (tile_labels(problem) if labels is None else labels).ravel()
        self.tile_count = int(self.labels.max()) + 1
        self.settled = False
        if problem.costly:
            self.budget, self.scan_probes = COSTLY, min(self.scan_probes, 2)

    def _tile_sums(self, values: Array) -> Array:
        return np.bincount(self.labels, values.ravel(), self.tile_count)

    def _partners(self, indices: range, vectors: Array) -> Array:
        return self.problem.weigh(self._unit_probes(indices, Stream.PARTNER))

    def _sums(self, probes: Probes, responses: Array) -> Array:
        by_tile = [self._tile_sums(product) for product in probes.partners * responses]
        return np.hstack([super()._sums(probes, responses), by_tile])

    def _draws(self, sums: Array, stream_index: int) -> Array:
        """Replicates of the partners' inner products, from `sums` shaped `(P, m, 1 + tiles)`."""
        pieces = np.moveaxis(sums[..., 1:], 1, -1).reshape(-1, sums.shape[1])
        rng = self.problem.streams.generator(Stream.MULTIPLIERS, stream_index)
        return np.asarray(rng.standard_normal((self.rows, len(pieces))) @ pieces / math.sqrt(len(sums)))

    def variance_ratio(self, h: H) -> float:
        return 0.0 if self.budget is COSTLY else super().variance_ratio(h)

    def probe_terms(self, hs: Sequence[H], pilot: H) -> ProbeTerms:
        if not self.settled:
            wanted = math.ceil(ENOUGH_EDF / max(self._nearest_edf(pilot), 1.0))
            self.probe_count, self.settled = max(self.probe_count, min(wanted, self.trace_probes // 4)), True
        edf, cross, power = self._probed_sums(hs, pilot)
        mean_edf = self._mean_edf(edf[..., 0], power[:, 0])
        centre = np.array([terms.edf for terms in self.terms_at(hs)]) if mean_edf is None else mean_edf
        deviations = math.sqrt(2) * self._draws(np.concatenate([edf, power[:, None]], axis=1), 0)
        return ProbeTerms(
            edf=centre + deviations[:, :-1],
            cross=self._draws(cross, 1),
            power=self.problem.probe_power + deviations[:, -1],
            mean_edf=mean_edf,
            data_pilot=self._data_pilot(pilot),
            averaged=np.inf if self.exact_edf else len(power),
        )


def tile_labels(problem: Problem) -> Array:
    """The number of each sample's tile. Tiles are compact, so that correlated noise stays within them."""
    layout = problem.design
    if not layout.is_grid:
        return np.asarray(problem.ranks * TILES // layout.size)
    labels = np.zeros((1,) * len(layout.shape), dtype=np.intp)
    left = TILES
    # Short axes first, so that the long ones make up for the cuts that those cannot take.
    axes = sorted(layout.axes, key=lambda axis: layout.shape[axis])
    for done, axis in enumerate(axes):
        lengths = [layout.shape[later] for later in axes[done:]]
        side = (math.prod(lengths) / left) ** (1 / len(lengths))
        cuts = int(np.clip(round(lengths[0] / side), 1, lengths[0]))
        along = np.arange(lengths[0]) * cuts // lengths[0]
        labels = labels * cuts + along.reshape([-1 if i == axis else 1 for i in range(labels.ndim)])
        left = max(left // cuts, 1)
    return np.broadcast_to(labels, layout.shape)
