"""Girard (2010), as pure functions with the paper's section and equation numbers.

A probe e is a fresh draw of the noise, scaled to a level of 1. `ratio` is v1 / v2. The exact criteria, C_L
and GCV, are `Terms.cl` and `Terms.gcv`. What rgcv adds to the paper is in `corrections`.
"""

from dataclasses import replace
from typing import TypeVar

import numpy as np
from scipy import special

from ..contracts.arrays import Array
from ..contracts.criterion import Terms

Values = TypeVar("Values", float, Array)


def randomized(terms: Terms, trace: Array, power: Array, *, known: bool) -> Terms:
    """Terms whose `cl` is RCL (section 1.3) if the noise level is `known`, or else whose `gcv` is RGCV (1.7).

    `trace` is `<e, A_h e>_U`, with a row for each probe, and `power` is `<e, e>_U`.
    With the `augmented_trace` they are ARCL (1.12) and ARGCV (1.13).
    """
    return replace(terms, edf=trace if known else terms.n * trace / power[:, None])


def augmented_trace(trace: Array, cross: Array, variance: Array | float) -> Array:
    """(1.12) and (1.13): `<e*, A_h (p + e*) - p>_U / sigma^2`, for e* = sigma e and the pilot fit p.

    `cross` is `<e, (A_h - I) p>_U`.
    """
    return np.asarray(trace + cross / np.sqrt(variance))


def variance_ratio(v1: float, v2: float) -> float:
    """v1 / v2 of (1.15), from `tr (A' A)^2` and `tr A'^2`, where A' is the derivative in h at any scale."""
    return float(v1 / v2) if v2 > 0 else 0.0


def spectral_variance_ratio(gains: Array, derivatives: Array, sizes: Array | float = 1.0) -> float:
    """The same from the eigenvalues of A and A', each `sizes` times. For a spline it is twice (6.1)."""
    squares = sizes * derivatives**2
    return variance_ratio(squares @ gains**2, squares.sum())


def debiased(rand: Values, aug: Values, ratio: float) -> Values:
    """Theorem 5.1 for the variances of the two kinds of choice, and (7.5) for their two regrets."""
    return aug - ratio / 2 * rand


def regret_from_median(rises: Array, parameters: int = 1) -> float:
    """RR of section 7.3: by Theorem 7.2 the criterion's rises over the replicates are a scaled chi-square."""
    return float(np.median(rises) * parameters / chi_square_quantile(parameters, 0.5))


def variance_risk(variance: float, t: Array | float) -> Array:
    """The risk of a well-tuned fit as (7.6) has it, `sigma^2 tr U A / tr U`."""
    return np.asarray(variance * t)


def half_width(risk: Array, level: float, freedom: float = np.inf) -> Array:
    """(7.7), for a risk that is a mean over the samples. The paper's quantile has infinite `freedom`."""
    return np.asarray(special.stdtrit(freedom, (1 + level) / 2) * np.sqrt(risk))


def risk_correction(rand_regret: float, ratio: float) -> float:
    """(7.8) at z = 0: what the risk of the chosen h adds to that of the best fixed one."""
    return (1 - ratio) * rand_regret


def chi_square_quantile(freedom: Array | float, share: Array | float) -> Array:
    return np.asarray(2 * special.gammaincinv(freedom / 2, share))
