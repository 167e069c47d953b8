"""What rgcv adds to Girard's paper: one pure function for each addition, named as in docs/method.md."""

import numpy as np
from scipy import special

from ..contracts.arrays import Array
from ..contracts.criterion import Terms
from .girard import chi_square_quantile

# In standard errors of log GCV: the charge at interpolation, and the lead that lifts it.
CAUTION, SURELY_LOWER = 1.5, 2.5
SMALL_SAMPLE = 64
# Mean and sd of 1 - risk / (sigma^2 t) at the best h: about 0.2 for smooth signals, down to -0.5 for rough ones.
RISK_SHORTFALL = (-0.1, 0.25)
TILT_RANGE = 0.5
# The weight of a fit's surplus degrees of freedom in its excess. Set by simulation so that the 98% bound holds.
SURPLUS_WEIGHT = 0.5
# A normal law has this share beyond one standard deviation on each side.
ONE_SD = float(special.ndtr(-1))
# From this many degrees of freedom on, the data are a steady enough pilot.
DATA_PILOT_EDF = 100


def caution_near_interpolation(scores: Array, terms: Terms, *, graded: bool = True) -> Array:
    """GCV along one parameter, `(m,)` or one row for each replicate, raised where t is over 1/2.

    There GCV rests on few squared residuals, and in small samples it often sinks by chance (Wahba and
    Wang 1995). So it is charged a share of its standard error, unless it is surely the lower there.
    The replicates are charged from nothing to that much, since a rough fit may still be the best;
    rows that are not `graded` are data sets of their own.
    """
    rough = np.asarray(terms.t) > 0.5
    if rough.all() or not rough.any():
        return scores
    errors = np.sqrt(2 / np.maximum(terms.n - terms.edf, 1.0))
    doubt = np.exp(SURELY_LOWER * errors[np.argmin(scores, axis=-1)])
    unsure = scores[..., ~rough].min(axis=-1) < doubt * scores.min(axis=-1)
    if terms.n >= SMALL_SAMPLE:
        # With this many samples, chance makes a separate dip, but no steady fall.
        unsure &= np.argmin(scores[..., ~rough], axis=-1) > 0
    caution = CAUTION * np.linspace(1, 0 if graded else 1, unsure.size).reshape(unsure.shape) * unsure
    # From 0 to 1, and gently at first, since a corner would attract minima.
    beyond = np.clip(2 * terms.t - 1, 0, 1)
    ramp = 1.15 * beyond**2 / (beyond + 0.15)
    return np.asarray(scores * np.exp(caution[..., None] * errors * ramp))


def past_collapse(scores: Array) -> Array:
    """Scores along one parameter, without the slope on which criteria such as AIC fall to zero with h."""
    falls = np.flatnonzero(np.isfinite(scores[:-1]) & (scores[1:] < scores[:-1]))
    # That slope at most halves a score, so a minimum further up than that is no answer.
    if not falls.size or scores[falls[0] :].min() > 2 * scores.min():
        return scores
    return np.where(np.arange(len(scores)) < falls[0], np.inf, scores)


def data_as_pilot(edf: float, *, known: bool) -> bool:
    """Whether to take y for the pilot p, where the fit has these degrees of freedom.

    A fitted pilot has lost much of a rough signal at just the scales where h acts, so its cross term is too
    small. With y the term is too large by exactly half the trace term's variance, which `probe_error` takes off.
    """
    return known and edf >= DATA_PILOT_EDF


def probe_error(values: Array, mean: Array | float, averaged: float, *, data_pilot: bool) -> Array:
    """The probes' terms, spread further by the error of a `mean` that rests on `averaged` probes itself."""
    return np.asarray(mean + np.sqrt((0.5 if data_pilot else 1.0) + 1 / averaged) * (values - mean))


def tail_factors(bias: float, shares: Array) -> Array:
    """Factors on the noise's power, for the bias of Stein's identity under noise that is not Gaussian."""
    # Exponential, since the bias is next to nothing in a busy image and large in a flat one.
    return np.asarray(np.exp(np.clip(bias * -np.log(shares), -1.0, 2.0)))


def cliff_factors(inflation: float, shares: Array) -> Array:
    """Factors on the noise's power, where GCV has counted a cliff as noise: by `inflation`, or more where h acts.

    A third are 1, since loud patches may as well be uneven noise.
    """
    return np.asarray(inflation ** -np.maximum(6 * shares - 2, 0.0))


def gcv_bias(terms: Terms, variance: float, level_factors: Array, normals: Array) -> Array:
    """Each replicate's rss, tilted about the minimum for two things that GCV takes for granted.

    One is that the risk is sigma^2 t. If it is (1 - shortfall) times that, the noise's variance is
    1 + shortfall t / (1 - t) times what GCV acts on; that matters once both t and edf are large.
    The other is that the noise has the same power at the fit's scales as in the residuals.
    """
    shortfalls = RISK_SHORTFALL[0] + RISK_SHORTFALL[1] * normals[:, None]
    at_centre = np.argmin(np.abs(terms.rss / np.maximum(terms.n - terms.edf, 1e-9) - variance))
    t = float(np.clip(terms.t[at_centre], 1e-9, 0.7))
    # The tilt is a local effect; left unbounded, it would make rival minima of its own.
    distance = TILT_RANGE * t * np.tanh((terms.t / t - 1) / TILT_RANGE)
    errors = level_factors[:, None] - 1
    tilts = shortfalls * t / (1 - t) ** 2 + np.minimum(errors, 0) / (1 - t)
    # More power may call for a far smoother fit, so that part is not bounded.
    unseen = 2 * np.maximum(errors, 0) * variance * terms.edf * (1 - terms.t)
    return np.asarray(terms.rss * np.exp(2 * tilts * distance) + unseen)


def ordered_covariance(rand: Array, aug: Array) -> Array:
    """The randomized choices' covariance, held below the augmented ones' in every direction, as in theory."""
    scales = np.sqrt(np.maximum(np.diag(aug), 1e-12 * np.diag(rand))) + 1e-300
    values, vectors = np.linalg.eigh((aug - rand) / scales / scales[:, None])
    return np.asarray(aug - (vectors * np.maximum(values, 0)) @ vectors.T * scales * scales[:, None])


def without_strays(choices: Array) -> Array:
    """Replicates `(B, k)`, winsorised on the rough side at twice the spread of the smooth side.

    A few run far along a flat criterion and would swamp a variance, though the best h is seldom among them.
    Those within one standard deviation's share of the median stay, as where most lie at the smoothest fit.
    """
    low, median, high = np.quantile(choices, [ONE_SD, 0.5, 1 - ONE_SD], axis=0)
    return np.asarray(np.maximum(choices, np.minimum(low, median - 2 * (high - median))))


def regret_at_limits(from_median: float, rises: Array, moves: Array) -> float:
    """The mean rise where the rises are no chi-square; `moves` are the replicates less the choice, `(B, k)`."""
    # Where most replicates sit on the choice itself, as at an end of the range, the median says nothing.
    stuck = np.mean(np.all(np.abs(moves) < 1e-9, axis=1)) > 0.1
    # Nor does it scale like a chi-square's where the loss levels off.
    mean = float(np.mean(rises))
    return mean if stuck else min(from_median, mean)


def off_centre_rises(rises: Array, moves: Array, offset: float, move: Array) -> Array:
    """What an h that lies `move` from the minimum, and `offset` above it, would lose to each replicate's h.

    Near its minimum the score is a squared distance, so rises combine by the law of cosines.
    """
    scales = moves.std(axis=0) + 1e-12
    towards, away = moves / scales, move / scales
    cosines = towards @ away / np.maximum(np.linalg.norm(towards, axis=1) * np.linalg.norm(away), 1e-300)
    return np.asarray(rises + offset - 2 * np.sqrt(rises * offset) * cosines)


def surplus_freedom(edf: float, best_edf: Array) -> Array:
    """The share by which degrees of freedom beyond the best add to the loss, over what the criterion shows.

    A choice that has chased noise has a flat criterion above it and an inflated risk, and so looks safe just
    when it is not.
    """
    surplus = np.maximum(edf / best_edf - 1, 0.0)
    # At worst, each of them adds as much noise as each of the best fit's does.
    return np.asarray(np.minimum(SURPLUS_WEIGHT * surplus**2, surplus))


def lucky_loss(edf: Array, shares: Array) -> Array:
    """The best fit's loss over its risk: a chi-square, which with few degrees of freedom is often far below 1."""
    return np.asarray(np.maximum(chi_square_quantile(edf, shares) / edf, 1e-6))


def squared_bias_factor(trace: Array, variance: Array) -> Array:
    """At a good h, squared bias raises the error from tr A'A, the `variance`, to about tr A (Nychka 1988)."""
    return np.asarray(np.clip(trace / np.maximum(variance, 1e-300), 1.0, 2.0))


def whole_steps(nodes: Array, edf: Array, low: float, high: float) -> tuple[float, float]:
    """Widen an interval of a step function to the next steps, since every h up to them gives the same fit."""
    first, last = (int(np.abs(nodes - end).argmin()) for end in (low, high))
    below = nodes[:first][~np.isclose(edf[:first], edf[first])]
    above = nodes[last:][~np.isclose(edf[last:], edf[last])]
    return (below[-1] if below.size else nodes[0]), (above[0] if above.size else nodes[-1])
