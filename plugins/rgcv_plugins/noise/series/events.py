"""Lone events: jumps, which are signal, and outliers, which are not."""

import math
from dataclasses import replace

import numpy as np
from scipy import ndimage, special

from rgcv_framework import Finding, Verdict

from .samples import Series

#: An event stands this many standard deviations out of the noise, and out of the steps around it.
MIN_Z = 5.0
NEIGHBOURS = np.r_[-6:0, 1:7]
#: Gaps in x count up to the first multiple of the usual one, and random x seldom leaves the second.
WIDE_GAP, OUTAGE = 3.0, 10.0
#: Jumps mislead GCV once their squares add up to this share of the noise's.
MISLEADING = 0.1


def without_jumps(series: Series, variance: float) -> tuple[Series, int]:
    """The series with its jumps closed, and their number; none, unless they matter beside noise of this variance.

    Steps are judged by the median of others, which holds even where every fifth is a jump.
    """
    y, x, sizes = series.y, series.x, np.abs(series.steps())
    sample, limit = sizes[:: len(sizes) // 4096 + 1], MIN_Z / special.ndtri(0.75)
    # At an end, a jump cannot be told from an outlier.
    at = np.flatnonzero(sizes[2:-2] > limit * np.median(np.append(sample[sample > 0], 1))) + 2
    around = np.abs(at[:, None] + NEIGHBOURS)
    around = np.minimum(around, 2 * len(sizes) - 2 - around)
    steps, others = y[at + 1] - y[at], y[around + 1] - y[around]
    levels = y[at[:, None] + np.arange(-2, 4)] / steps[:, None]
    real = levels[:, 3:].min(axis=1) - levels[:, :3].max(axis=1) > 0.5
    real &= sizes[at] > limit * np.median(sizes[around], axis=1)
    # A step across a wide gap may be a mere slope.
    real &= np.sum(x[around + 1] - x[around], axis=1) > 3 * (x[at + 1] - x[at]) * abs(
        others.sum(axis=1) / steps
    )
    if np.sum(sizes[at[real]] ** 2) <= MISLEADING * len(y) * variance:
        return series, 0
    rises = np.bincount(at + 1, real * (steps - np.median(others, axis=1)), len(y))
    return replace(series, y=y - np.cumsum(rises)), int(real.sum())


def outlier_findings(series: Series, variance: float) -> tuple[Finding, ...]:
    """Warn when lone samples carry much of the noise; `variance` is that of the others, at unit weight."""
    y, x = series.y, series.x
    steps = np.diff(y)
    limit = max(MIN_Z * math.sqrt(variance), 1e-3)
    at = np.flatnonzero(np.abs(steps[1:-2]) > limit) + 2
    heights = np.where(steps[at - 1] * steps[at] < 0, np.minimum(abs(steps[at - 1]), abs(steps[at])), 0)
    # A sharp peak of the signal has steep flanks too, or too few samples near it to tell.
    lone = heights > 1.5 * np.minimum(abs(steps[at - 2]), abs(steps[at + 1]))
    wider = x[np.minimum(at + 10, len(x) - 1)] - x[np.maximum(at - 10, 0)]
    lone &= x[at + 1] - x[at - 1] <= np.minimum(wider / 2, (x[-1] - x[0]) / 10)
    heights = (heights * series.roots[at])[lone]
    powers = heights[heights > limit] ** 2
    if not len(powers):
        return ()
    total = powers.sum() + len(y) * variance
    share, carriers = powers.sum() / total, total**2 / np.sum(powers**2)
    # Averages over many outliers are normal enough again.
    if share < 0.2 or carriers > 100:
        return ()
    subject = "One outlying sample carries" if len(powers) == 1 else f"{len(powers)} outlying samples carry"
    text = (
        f"{subject} {share:.0%} of the noise's power, so the fit is pulled aside and the interval may fail. "
        "Check the largest residuals, and set wrong values to NaN."
    )
    return (Finding(Verdict.UNRELIABLE if share > 0.5 else Verdict.UNCERTAIN, text),)


def is_eventful(series: Series) -> bool:
    """Whether the series behaves as rough signal does and stationary noise does not.

    Signal moves further across wider gaps in x. And its steps and peaks give its bends heavy tails.
    """
    part = series.part(slice(4096))
    gaps, steps = np.diff(part.x), part.steps()
    usual = ndimage.median_filter(gaps, len(NEIGHBOURS) + 1, mode="mirror")
    # Across an outage, even a smooth signal leaps.
    kept = (gaps <= OUTAGE * usual) | (usual == 0)
    covariance = np.cov(np.abs(steps[kept]), np.minimum(gaps, WIDE_GAP * np.median(gaps))[kept])
    if covariance[0, 1] > (0.1 + 2 / math.sqrt(len(gaps))) * math.sqrt(covariance.diagonal().prod()):
        return True
    joined = np.cumsum(np.diff(part.y) * kept)
    means, roots = (v[: len(v) // 4 * 4].reshape(-1, 4).mean(axis=1) for v in (joined, part.roots[1:]))
    bends = np.diff(means, 2) * np.minimum(roots[2:], roots[:-2])
    return bool(np.mean(bends**4) > (4 + 3 * math.sqrt(24 / len(bends))) * np.mean(bends**2) ** 2)
