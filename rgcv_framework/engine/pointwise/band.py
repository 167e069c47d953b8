"""The across-the-curve band of Girard's section 7.3."""

import numpy as np

from ...contracts.arrays import Array
from ..accuracy import Accuracy
from .pixel_errors import squared_errors


def local_squared_errors(accuracy: Accuracy) -> Array:
    """At each sample. In an image they follow its peaks and edges; elsewhere, the smoother's diagonal."""
    design = accuracy.problem.design
    if not design.is_image or accuracy.study.noise_free:
        return accuracy.band_error * sample_shares(accuracy)
    errors = squared_errors(accuracy, accuracy.band_error)
    if design.mask is None:
        return errors
    return np.where(design.mask, errors, np.maximum(errors, accuracy.band_error * sample_shares(accuracy)))


def sample_shares(accuracy: Accuracy) -> Array:
    problem = accuracy.problem
    design = problem.design
    shape = np.broadcast_to(design.noise.variance() / design.noise.sigma**2, design.shape).astype(float)
    if diagonal := problem.capabilities.diagonal:
        shape *= np.abs(diagonal(problem.h(accuracy.log_h)))
    if design.weights is not None:
        shape = np.divide(shape, design.weights, out=np.zeros(design.shape), where=design.weights > 0)
    if design.mask is not None:
        # Nothing was observed there, so the fit is no surer than anywhere else.
        shape[~design.mask] = shape[design.mask].max()
    return np.asarray(shape / (problem.weigh(shape).sum() / problem.n))
