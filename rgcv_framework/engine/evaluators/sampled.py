"""Terms of a large image, estimated from a sample of its tiles."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ...contracts.arrays import Array, H
from ..mosaic import Mosaic, shows_seams
from ..problem import Problem
from ..streams import Stream
from ..terms import ProbeTerms
from .budget import COSTLY
from .part import PartEvaluator
from .products import Probes
from .tiles import TiledEvaluator

# How much the tiles' margins grow when the smoother reaches across them. Each try costs a fit of the whole.
MARGIN_GROWTH = 4


class MosaicEvaluator(TiledEvaluator):
    """For a problem whose y is a mosaic. Its replicates aim at the best h for the image that it was cut from."""

    def __init__(self, problem: Problem, mosaic: Mosaic) -> None:
        super().__init__(problem, 1, mosaic.labels(problem.design.shape))
        self.mosaic = mosaic
        self.budget, self._provisional = COSTLY, True
        # The differences between tiles include the probe's error, so the trace must come from that probe.
        self.exact_edf, self.scan_probes, self.settled = False, 1, True

    def _rss_sums(self, residuals: Array) -> Array:
        return self._tile_sums(self.problem.weigh(residuals) * residuals)

    def _sums(self, probes: Probes, responses: Array) -> Array:
        """With the probe's own sums over tiles appended."""
        own = [self._tile_sums(product) for product in self.problem.weigh(probes.vectors) * responses]
        return np.hstack([super()._sums(probes, responses), own])

    def _draws(self, sums: Array, stream_index: int) -> Array:
        # The differences between tiles hold the sample's noise already; this leaves the whole image's.
        return math.sqrt(self.mosaic.share) * super()._draws(sums[..., : -self.tile_count], stream_index)

    def _tile_scores(self, h: H) -> Array:
        node = self.node(h)
        return np.asarray(node.rss_sums + 2 * node.terms.variance * node.probe_sums[0, -self.tile_count :])

    def probe_terms(self, hs: Sequence[H], pilot: H) -> ProbeTerms:
        probes, mosaic = super().probe_terms(hs, pilot), self.mosaic
        scores = np.column_stack([self._tile_scores(h) for h in hs])
        scores -= self._tile_scores(self.nearest_h(pilot))[:, None]
        count = len(scores)
        # Neighbours in the order of the strata differ only by what stratifying could not remove.
        pieces = np.diff(scores, axis=0) * math.sqrt(count / (count - 1) / 2 * (1 - mosaic.share))
        if mosaic.screened > count:
            # Which tiles were screened in the first place is a smaller error of its own.
            shares = mosaic.weights / mosaic.weights.sum()
            spread = (scores - np.outer(shares, scores.sum(axis=0))) / np.sqrt(shares)[:, None]
            pieces = np.vstack([pieces, spread * math.sqrt(1 / mosaic.screened - 1 / mosaic.population)])
        rng = self.problem.streams.generator(Stream.SAMPLE, 1)
        return replace(probes, sampling=rng.standard_normal((self.rows, len(pieces))) @ pieces)


class SampledEvaluator(PartEvaluator):
    """For an image in memory, whose part is a mosaic."""

    def __init__(self, problem: Problem, mosaic: Mosaic) -> None:
        part = replace(problem.part(mosaic.cut), given_bounds=problem.bounds).on_mosaic(mosaic)
        super().__init__(problem, MosaicEvaluator(part, mosaic))
        self.mosaic = mosaic

    @classmethod
    def plan(cls, problem: Problem) -> "SampledEvaluator | None":
        """None unless sampling is allowed, is valid for this smoother and criterion, and pays."""
        local = problem.capabilities.reach or problem.traits.any_shape
        whole = problem.focus is not None or problem.needs & {"leave-one-out", "likelihood"}
        if whole or not (local and problem.tile_margin):
            return None
        rng = problem.streams.generator(Stream.SAMPLE)
        if not (mosaic := Mosaic.plan(problem.design, problem.tile_margin, rng, problem.y)):
            return None
        evaluator = cls(problem, mosaic)
        return evaluator if evaluator.share and _runs_on(evaluator.part.problem) else None

    def revised(self, h: H, fit: Callable[[H], Array], *, noise_free: bool) -> Problem | None:
        problem = self.problem
        if noise_free:
            # Unless the image is constant, the tiles have missed all that is in it.
            return None if problem.constant else replace(problem, tile_margin=0)
        if problem.traits.linear is False:
            return None
        mismatch = self.mosaic.cut(fit(h)) - self.part.fit(h)
        if shows_seams(self.part.problem.inner(mismatch, mismatch), self.part.terms(self.part.nearest_h(h))):
            return replace(problem, tile_margin=MARGIN_GROWTH * problem.tile_margin)
        return None


def _runs_on(part: Problem) -> bool:
    """A smoother that declares no reach, such as a user's function, may be tied to the image's shape."""
    if not part.capabilities.reach:
        try:
            part.apply(part.y, part.h(part.log_bounds.mean(axis=1)))
        except (ValueError, IndexError):
            return False
    return True
