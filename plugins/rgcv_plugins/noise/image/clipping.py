"""What clipping does to Gaussian noise."""

import numpy as np
from scipy.special import ndtr

from rgcv_framework.contracts.arrays import Array


def clipped_moments(mean: Array, sd: Array, low: float, high: float) -> tuple[Array, Array]:
    """The mean and variance of a normal variable clipped to [low, high]; either limit may be infinite."""
    a, b = (np.clip((limit - mean) / sd, -8.0, 8.0) for limit in (low, high))
    below, above = ndtr(a), ndtr(-b)
    density_a, density_b = (np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) for z in (a, b))
    first = a * below + b * above + density_a - density_b
    second = a**2 * below + b**2 * above + 1 - below - above + a * density_a - b * density_b
    return np.clip(mean + sd * first, low, high), sd**2 * np.maximum(second - first**2, 0.0)


_MEANS = np.linspace(8.0, -8.0, 321)
_SHARES, _KEPT = ndtr(-_MEANS), clipped_moments(_MEANS, np.ones(1), 0.0, np.inf)[1]


def variance_kept(share: Array) -> Array:
    """The part of the variance that is left when this share of the samples is clipped at one limit."""
    kept: Array = np.interp(share, _SHARES, _KEPT)
    return kept
