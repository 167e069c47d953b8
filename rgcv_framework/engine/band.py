"""The across-the-curve band of Girard's section 7.3."""

import numpy as np

from ..contracts.arrays import Array
from . import girard
from .accuracy import Accuracy, check_level


def half_widths(accuracy: Accuracy, level: float) -> Array:
    """Each sample's share of the risk and the regret, as a half-width."""
    check_level(level)
    problem = accuracy.problem
    design = problem.design
    freedom = np.inf if accuracy.reference.known else max(problem.n - accuracy.terms.edf, 1.0)
    shape = np.broadcast_to(design.noise.variance() / design.noise.sigma**2, design.shape).astype(float)
    if diagonal := problem.capabilities.diagonal:
        shape *= np.abs(diagonal(problem.h(accuracy.log_h)))
        if design.weights is not None:
            shape = np.divide(shape, design.weights, out=np.zeros(design.shape), where=design.weights > 0)
    if design.mask is not None:
        # Nothing was observed there, so the fit is no surer than anywhere else.
        shape[~design.mask] = shape[design.mask].max()
    shape /= problem.weigh(shape).sum() / problem.n
    error = accuracy.best_risk + (accuracy.regret if problem.replicates > 1 else accuracy.offset)
    return girard.half_width((error + accuracy.removed_signal) * shape, level, freedom)
