"""The accuracy of an h that was chosen among nodes, each of which stands for the values around it."""

import numpy as np

from ...contracts.arrays import Array
from ..evaluators import Evaluator
from ..outcome import Outcome


def whole_cells(evaluator: Evaluator, outcome: Outcome, low: Array, high: Array) -> tuple[Array, Array]:
    """Each end moves out to halfway to the next node; or past all nodes with its fit, which are just as good."""
    if len(low) != 1 or not outcome.curves:
        return low, high
    problem, nodes = evaluator.problem, np.log(outcome.curves[0].h)

    def moved(end: Array, outwards: int) -> Array:
        if np.isinf(end[0]):
            return end
        ordered = nodes[::outwards]
        beyond = ordered[outwards * (ordered - end[0]) > -1e-9]
        hs = problem.hs(beyond[:, None])
        other = next((k for k in range(1, len(hs)) if not evaluator.same_fit(hs[0], hs[k])), None)
        if other is None:
            return np.array([outwards * np.inf])
        edge = beyond[other] if other > 1 else (beyond[0] + beyond[1]) / 2
        if (integers := problem.scale.integers) is not None and problem.h(edge) == hs[other]:
            inwards = integers.step * np.sign(hs[0] - hs[other])
            edge = np.log(problem.scale.amount(hs[other] + inwards))
        return problem.scale.snapped(np.array([edge]))

    return moved(low, -1), moved(high, 1)
