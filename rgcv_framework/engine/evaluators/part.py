"""Terms of a large image, scaled up from those of a part of it."""

from collections.abc import Sequence
from dataclasses import replace

from ...contracts.arrays import H
from ...contracts.criterion import Terms
from ..problem import Problem
from ..terms import ProbeTerms
from .base import Evaluator
from .budget import COSTLY
from .tiles import TiledEvaluator


class PartEvaluator(Evaluator):
    """The whole is smoothed only for the fit."""

    budget = COSTLY
    _provisional = True

    def __init__(self, problem: Problem, part: TiledEvaluator) -> None:
        super().__init__(problem)
        self.part, self.share = part, part.problem.n / problem.n
        self.edf_scale = problem.probe_power / max(part.problem.probe_power, 1e-300)
        self.level_ratio = problem.design.noise.sigma / part.problem.design.noise.sigma
        self.rss_scale = self.edf_scale * self.level_ratio**2

    def release(self) -> None:
        self.part.release()

    def terms(self, h: H) -> Terms:
        return self.terms_at([h])[0]

    def terms_at(self, hs: Sequence[H]) -> list[Terms]:
        return [
            self._plain_terms(t.rss * self.rss_scale, t.edf * self.edf_scale) for t in self.part.terms_at(hs)
        ]

    def probe_terms(self, hs: Sequence[H], pilot: H) -> ProbeTerms:
        probes, scale = self.part.probe_terms(hs, pilot), self.edf_scale
        return replace(
            probes,
            edf=probes.edf * scale,
            cross=probes.cross * scale * self.level_ratio,
            power=probes.power * scale,
            mean_edf=None if probes.mean_edf is None else probes.mean_edf * scale,
            sampling=None if probes.sampling is None else probes.sampling * self.rss_scale,
        )
