"""Terms of a large image, estimated from a sample of its tiles."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...contracts.arrays import Array, H
from ...contracts.capabilities import Capabilities
from ...contracts.criterion import Terms
from ..problem import Problem
from ..streams import Stream
from ..terms import ProbeTerms
from .base import COSTLY, Evaluator
from .mosaic import Mosaic
from .products import Probes
from .tiles import TiledEvaluator

# The fit on the mosaic stands for the whole fit if they differ by less than this share of its variance.
SEAM_TOLERANCE = 0.1


class MosaicEvaluator(TiledEvaluator):
    """For a problem whose y is a mosaic. Its replicates aim at the best h for the image that it was cut from."""

    def __init__(self, problem: Problem, mosaic: Mosaic) -> None:
        super().__init__(problem, 1, mosaic.labels(problem.design.shape))
        self.mosaic = mosaic
        self.effort = COSTLY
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


class SampledEvaluator(Evaluator):
    """For an image in memory: scales a mosaic's terms up to the whole, and smooths the whole only for the fit."""

    effort = COSTLY

    def __init__(self, problem: Problem, mosaic: Mosaic) -> None:
        super().__init__(problem)
        self.mosaic = mosaic
        part = _cut_problem(problem, mosaic)
        self.part = MosaicEvaluator(part, mosaic)
        self.edf_scale = problem.probe_power / max(part.probe_power, 1e-300)
        self.level_ratio = problem.design.noise.sigma / part.design.noise.sigma
        self.rss_scale = self.edf_scale * self.level_ratio**2
        self.share = part.n / problem.n

    @property
    def exact(self) -> bool:
        return False

    def fit(self, h: H) -> Array:
        return self.problem.apply(self.problem.y, h)

    def release(self) -> None:
        self.part.release()

    def represents(self, fit: Array, h: H) -> bool:
        """Whether the whole image's fit agrees with the mosaic's on the tiles' cores."""
        part, terms = self.part.problem, self.part.node(self.part.nearest_h(h)).terms
        mismatch = self.mosaic.cut(fit) - self.part.fit(h)
        return bool(part.inner(mismatch, mismatch) <= SEAM_TOLERANCE * terms.variance * terms.edf)

    def terms(self, h: H) -> Terms:
        return self.terms_at([h])[0]

    def terms_at(self, hs: Sequence[H]) -> list[Terms]:
        return [
            self._plain_terms(t.rss * self.rss_scale, t.edf * self.edf_scale) for t in self.part.terms_at(hs)
        ]

    def probe_terms(self, hs: Sequence[H], pilot: H) -> ProbeTerms:
        probes, scale = self.part.probe_terms(hs, pilot), self.edf_scale
        assert probes.mean_edf is not None and probes.sampling is not None
        return replace(
            probes,
            edf=probes.edf * scale,
            cross=probes.cross * scale * self.level_ratio,
            power=probes.power * scale,
            mean_edf=probes.mean_edf * scale,
            sampling=probes.sampling * self.rss_scale,
        )

    def variance_ratio(self, h: H) -> float:
        return 0.0

    def edf(self, h: H) -> float | None:
        return None


def _cut_problem(problem: Problem, mosaic: Mosaic) -> Problem:
    y, whole = mosaic.cut(problem.y), problem.design
    weights, mask = (None if values is None else mosaic.cut(values) for values in (whole.weights, whole.mask))
    design = replace(whole, shape=y.shape, weights=weights, mask=mask, noise=whole.noise.transfer(y))
    smoother = problem.family.bind(design)
    if problem.is_vector and (per_axis := Capabilities.of(smoother).per_axis):
        smoother = per_axis()
    focus = mosaic.focus(y.shape) * (1.0 if mask is None else mask)
    return replace(problem, y=y, design=design, smoother=smoother, focus=focus, given_bounds=problem.bounds)
