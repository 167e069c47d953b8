"""Terms of a large image, estimated from one window, for a deconvolution, which reaches across any small tile."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...contracts.arrays import Array, H
from ...contracts.criterion import Terms
from ...contracts.verdict import Finding, Verdict
from ..mosaic import Region
from ..problem import Problem
from ..terms import ProbeTerms
from .base import Evaluator
from .budget import COSTLY
from .tiles import TiledEvaluator

#: Samples in each channel of the window, for a plane and for a volume.
PLANE_SAMPLES, VOLUME_SAMPLES = 2**16, 2**17
#: A window pays only if the image is this many times larger.
LEAST_GAIN = 3


class CroppedEvaluator(Evaluator):
    """Scales the window's terms up to the whole, but leaves their errors as large as they are on the window."""

    budget = COSTLY
    _provisional = True

    def __init__(self, problem: Problem, window: Region) -> None:
        super().__init__(problem)
        whole, y = problem.design, problem.y[window]
        weights, mask = (None if values is None else values[window] for values in (whole.weights, whole.mask))
        design = replace(whole, shape=y.shape, weights=weights, mask=mask, noise=whole.noise.transfer(y))
        part = replace(problem, y=y, design=design, smoother=problem.bound_to(design))
        self.part = TiledEvaluator(part, 1)
        self.scale, self.level_ratio = (
            problem.probe_power / part.probe_power,
            whole.noise.sigma / design.noise.sigma,
        )
        self.share = part.n / problem.n

    @classmethod
    def plan(cls, problem: Problem) -> "CroppedEvaluator | None":
        """None unless this is a nonlinear inverse problem on an image so large that a window pays."""
        design, solve, least = problem.design, problem.capabilities.solve, problem.traits.least_window
        if not (solve and least and design.is_image and problem.focus is None) or problem.linear:
            return None
        sides, left = list(design.shape), float(PLANE_SAMPLES if len(design.axes) == 2 else VOLUME_SAMPLES)
        for done, axis in enumerate(sorted(design.axes, key=lambda axis: design.shape[axis])):
            sides[axis] = min(sides[axis], max(round(left ** (1 / (len(design.axes) - done))), least))
            left /= sides[axis]
        if design.size < LEAST_GAIN * math.prod(sides):
            return None
        return cls(problem, _typical_window(problem, sides))

    @property
    def part_problem(self) -> Problem:
        return self.part.problem

    def fit(self, h: H) -> Array:
        return self.problem.apply(self.problem.y, h)

    def release(self) -> None:
        self.part.release()

    def affords_stride(self, h: float, best: float, strides: float, *, downwards: bool, worse: bool) -> bool:
        return not worse and super().affords_stride(h, best, strides, downwards=downwards, worse=worse)

    def terms(self, h: H) -> Terms:
        terms = self.part.terms(h)
        return self._plain_terms(terms.rss * self.scale * self.level_ratio**2, terms.edf * self.scale)

    def probe_terms(self, hs: Sequence[H], pilot: H) -> ProbeTerms:
        probes, scale = self.part.probe_terms(hs, pilot), self.scale
        return replace(
            probes,
            edf=probes.edf * scale,
            cross=probes.cross * scale * self.level_ratio,
            power=probes.power * scale,
            mean_edf=None if probes.mean_edf is None else probes.mean_edf * scale,
        )

    def variance_ratio(self, h: H) -> float:
        return 0.0

    def edf(self, h: H) -> float | None:
        return None

    def findings(self, h: H) -> list[Finding]:
        shape = " x ".join(map(str, self.part.problem.design.shape))
        return [
            Finding(Verdict.RELIABLE, f"h was chosen on a window of {shape} with a typical amount of detail.")
        ]


def _typical_window(problem: Problem, sides: Sequence[int]) -> Region:
    """Half of the image's contrast lies in windows that have more of it than this one."""
    spans = (
        [
            slice(start, start + side)
            for start in np.linspace(0, length - side, -(-length // side)).astype(int)
        ]
        for length, side in zip(problem.design.shape, sides, strict=True)
    )
    windows = list(itertools.product(*spans))
    contrasts = np.array([problem.y[window].std(axis=problem.design.axes).sum() for window in windows])
    order = np.argsort(contrasts)
    return windows[int(order[np.searchsorted(np.cumsum(contrasts[order]), contrasts.sum() / 2)])]
