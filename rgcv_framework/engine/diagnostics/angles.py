"""A curve whose y is an angle that wraps around."""

from collections.abc import Iterator

import numpy as np

from ...contracts.noise import WorkingNoise
from ...contracts.verdict import Finding, Verdict
from ..problem import Problem

TURNS = {"360": 360.0, "2 * np.pi": 2 * np.pi}
#: In turns. Between unrelated angles, the median of the steps of over half a turn would be 0.65.
LEAP = 0.8


def wrapping(problem: Problem) -> Iterator[Finding]:
    design, y = problem.design, problem.y.ravel()
    if not design.is_curve or isinstance(design.noise, WorkingNoise):
        return
    low, high = y.min(), y.max()
    for name, turn in TURNS.items():
        if high - low > LEAP * turn and any(
            first <= low and high <= first + turn for first in (0, -turn / 2)
        ):
            rows = problem.order if design.mask is None else problem.order[design.mask.ravel()[problem.order]]
            steps = np.abs(np.diff(y[rows]))
            leaps = steps[steps > turn / 2]
            if len(leaps) and np.median(leaps) > LEAP * turn:
                yield Finding(
                    Verdict.UNRELIABLE,
                    f"y looks like an angle that wraps around: it leaps by nearly {turn:.3g} in {len(leaps)} of its "
                    f"steps, which the fit cuts across. Smooth np.unwrap(y, period={name}), in x's order, instead.",
                )
