"""The across-the-curve band of Girard's section 7.3."""

import numpy as np

from ..contracts.arrays import Array
from . import girard
from .accuracy import Accuracy, check_level
from .pixel_errors import squared_errors


def half_widths(accuracy: Accuracy, level: float, variances: Array | None = None) -> Array:
    """Each point's share of the risk and the regret, as a half-width.

    The points are the samples, or any at which the fit has these posterior `variances` at a noise level of 1.
    """
    check_level(level)
    # Over the samples, posterior variances average t.
    shares = _sample_shares(accuracy) if variances is None else variances / accuracy.terms.t
    return girard.half_width(accuracy.band_error * shares, level, accuracy.residual_freedom)


def local_squared_errors(accuracy: Accuracy) -> Array:
    """At each sample. In an image they follow its peaks and edges; elsewhere, the smoother's diagonal."""
    design = accuracy.problem.design
    if not design.is_image or accuracy.study.noise_free:
        return accuracy.band_error * _sample_shares(accuracy)
    errors = squared_errors(accuracy, accuracy.band_error)
    if design.mask is None:
        return errors
    return np.where(design.mask, errors, np.maximum(errors, accuracy.band_error * _sample_shares(accuracy)))


def _sample_shares(accuracy: Accuracy) -> Array:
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
