"""The default choice where the noise level is unknown, as pure functions of the terms.

GCV now and then follows the noise, and REML flattens sharp features. So the choice is the smoother of their two h,
unless GCV shows more against REML's than chance would.
"""

from dataclasses import replace

import numpy as np

from ..contracts.arrays import Array
from ..contracts.criterion import Terms

#: Without a likelihood, GCV with this factor on the trace stands in for REML (Kim and Gu 2004).
INFLATION = 1.4
#: Noise lowers GCV by a random walk in the degrees of freedom, and seldom by this many error units times their root.
CHANCE_GAIN = 5.0
#: GCV has collapsed if it takes this many times the steady choice's degrees of freedom.
COLLAPSE = 2.0
#: Unless it predicts the samples better, as with a fast cycle: by this many standard errors, or by this factor.
MIN_Z, LARGE_GAIN = 3.0, 0.7


def steadying_score(terms: Terms) -> Array:
    """REML, or what stands in for it."""
    return np.asarray(replace(terms, edf=INFLATION * terms.edf).gcv if terms.log_det is None else terms.reml)


def firm_score(terms: Terms, others_edf: float = 0.0) -> Array:
    """GCV along one parameter, `(..., m)`, with the gains that noise could give taken back, as by a risk hull.

    A separate dip beyond t = 1/2 does not count. It rests on the closest samples, which often share their errors.
    """
    charge = (
        CHANCE_GAIN * np.sqrt(np.maximum(terms.edf - others_edf, 0)) / np.maximum(terms.n - terms.edf, 1.0)
    )
    scores, rough = terms.gcv * np.exp(charge), np.asarray(terms.t) > 0.5
    if rough.all():
        return np.asarray(scores)
    separate = np.argmin(scores[..., ~rough], axis=-1) > 0
    return np.where(rough & separate[..., None], np.inf, scores)


def predicts_better(first: Array, second: Array, parameters: int) -> bool:
    """Whether the first of two fits' squared leave-one-out errors are clearly the smaller.

    Each parameter that was tuned flatters the first, so each asks for the large gain anew.
    """
    gains = second - first
    return bool(
        gains.sum() > MIN_Z * np.sqrt(len(gains)) * gains.std()
        or first.sum() < LARGE_GAIN**parameters * second.sum()
    )


def steady_choice(gcv: Array, steadying: Array, firm: Array) -> Array:
    """From the log h at which each of the three scores is least."""
    return np.asarray(np.maximum(gcv, np.minimum(steadying, firm)))
