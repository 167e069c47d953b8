"""Terms of a large image, estimated from one crop, for a deconvolution, which reaches across any small tile."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from ...contracts.arrays import H
from ...contracts.verdict import Finding, Verdict
from ..mosaic import Region
from ..problem import Problem
from .part import PartEvaluator
from .tiles import TiledEvaluator

#: Samples in each channel of the crop, for a plane and for a volume.
PLANE_SAMPLES, VOLUME_SAMPLES = 2**16, 2**17
#: A crop pays only if the image is this many times larger.
LEAST_GAIN = 3


class CroppedEvaluator(PartEvaluator):
    """The terms' errors stay as large as they are on the crop."""

    def __init__(self, problem: Problem, crop: Region) -> None:
        super().__init__(problem, TiledEvaluator(problem.part(lambda values: values[crop]), 1))

    @classmethod
    def plan(cls, problem: Problem) -> "CroppedEvaluator | None":
        """None unless this is a nonlinear inverse problem on an image so large that a crop pays."""
        design, solve, least = problem.design, problem.capabilities.solve, problem.traits.least_crop
        if not (solve and least and design.is_image and problem.focus is None) or problem.linear:
            return None
        sides, left = list(design.shape), float(PLANE_SAMPLES if len(design.axes) == 2 else VOLUME_SAMPLES)
        for done, axis in enumerate(sorted(design.axes, key=lambda axis: design.shape[axis])):
            sides[axis] = min(sides[axis], max(round(left ** (1 / (len(design.axes) - done))), least))
            left /= sides[axis]
        if design.size < LEAST_GAIN * math.prod(sides):
            return None
        return cls(problem, _typical_crop(problem, sides))

    @property
    def part_problem(self) -> Problem:
        return self.part.problem

    def affords_stride(self, h: float, best: float, strides: float, *, downwards: bool, worse: bool) -> bool:
        return not worse and super().affords_stride(h, best, strides, downwards=downwards, worse=worse)

    def findings(self, h: H) -> list[Finding]:
        shape = " x ".join(map(str, self.part.problem.design.shape))
        return [
            Finding(Verdict.RELIABLE, f"h was chosen on a crop of {shape} with a typical amount of detail.")
        ]


def _typical_crop(problem: Problem, sides: Sequence[int]) -> Region:
    """Half of the image's contrast lies in crops that have more of it than this one."""
    spans = (
        [
            slice(start, start + side)
            for start in np.linspace(0, length - side, -(-length // side)).astype(int)
        ]
        for length, side in zip(problem.design.shape, sides, strict=True)
    )
    crops = list(itertools.product(*spans))
    contrasts = np.array([problem.y[crop].std(axis=problem.design.axes).sum() for crop in crops])
    order = np.argsort(contrasts)
    return crops[int(order[np.searchsorted(np.cumsum(contrasts[order]), contrasts.sum() / 2)])]
