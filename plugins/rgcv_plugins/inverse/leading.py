"""The modes of an operator that is not factorised, from which the engine draws plausible truths."""

import numpy as np
from scipy import linalg

from rgcv_framework import Design
from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.modes import SolutionModes

from ..solvers.ridge import Modes, ridge_modes
from .maps import LinearMap

#: Each mode takes four products, and a column of unknowns and of data.
LEADING_MODES, MOST_VALUES = 256, 2**24


def solution_modes(
    operator: LinearMap, modes: Modes, directions: Array | None, weights: Array
) -> SolutionModes:
    """For the modes of K times `directions`, or of K itself."""
    unknowns = modes.mixtures if directions is None else directions @ modes.mixtures
    rows = operator.adjoint(modes.values.T * weights.ravel()) if len(modes.halving) else unknowns.T
    return SolutionModes(modes.values, unknowns, rows, modes.halving)


def leading_modes(operator: LinearMap, design: Design, least: float, count: int) -> SolutionModes | None:
    """By a randomized singular value decomposition (Halko and others, 2011); None if too few, or too large."""
    count = min(count, *operator.shape)
    if count * sum(operator.shape) > MOST_VALUES or count < min(least, *operator.shape):
        return None
    weights = np.ones(design.size) if design.weights is None else design.weights.ravel()
    roots, start = np.sqrt(weights), design.generator().standard_normal((count, operator.shape[1]))
    images = linalg.qr((roots * operator.forward(start)).T, mode="economic")[0]
    directions = linalg.qr(operator.adjoint(roots * images.T).T, mode="economic")[0]
    modes = ridge_modes(np.empty((design.size, 0)), operator.forward(directions.T).T, weights)
    is_complete = len(modes.halving) < count or count == min(operator.shape)
    return solution_modes(operator, modes, directions, weights)._replace(is_complete=is_complete)
