"""Narrowing the range of h for a smoother whose products grow dear far from its `first_h`."""

import math

import numpy as np

from ...contracts.arrays import Array
from ...contracts.criterion import Terms
from ..evaluators import Evaluator
from ..reference import Reference

# The walk moves by this factor in h.
STRIDE = 4.0
# In error units above the least, which is beyond where a replicate would choose.
CLEARLY_WORSE = 25.0
# GCV is undefined at interpolation, so the walk ends this close to it.
LEAST_SLACK = 1e-4


def bracket(evaluator: Evaluator) -> Array | None:
    """The part of the range that holds the minimum, and in which the solver converges; None if all is as cheap."""
    problem = evaluator.problem
    if problem.is_vector or not (problem.traits.first_h and problem.capabilities.has_failed):
        return None
    reference, (low, high) = Reference(problem), problem.bounds[0]
    walked: dict[float, Terms] = {}

    def should_turn(h: float, factor: float) -> bool:
        walked[h] = evaluator.terms(h)
        if evaluator.has_failed(h) or (factor < 1 and not reference.known and walked[h].t > 1 - LEAST_SLACK):
            return True
        best = min(walked, key=lambda known: float(reference.score(walked[known])))
        rise = float(reference.score(walked[h])) - float(reference.score(walked[best]))
        worse = rise > CLEARLY_WORSE * reference.error_unit(reference.variance(walked[best]))
        strides = min(math.log(h / origin, factor) for origin in (best, first))
        return not evaluator.affords_stride(h, best, strides, downwards=factor < 1, worse=worse)

    top = bottom = first = float(np.clip(problem.traits.first_h, low, high))
    while not should_turn(top, STRIDE) and top < high:
        top = min(top * STRIDE, high)
    while bottom > low:
        bottom = max(bottom / STRIDE, low)
        if should_turn(bottom, 1 / STRIDE):
            break
    return np.array([bottom, max(top, min(bottom * STRIDE, high))])
