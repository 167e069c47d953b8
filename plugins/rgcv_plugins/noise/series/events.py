"""Lone events: jumps, which are signal, and outliers, which are not."""

import math
from dataclasses import replace

import numpy as np
from scipy import ndimage, special

from rgcv_framework import Finding, Verdict

from .samples import NEGLIGIBLE_POWER, Series

#: An event stands this many standard deviations out of the noise, and out of the steps around it.
MIN_Z = 5.0
NEIGHBOURS = np.r_[-6:0, 1:7]
#: A step across a gap this many times the usual may be a mere slope; and random x seldom leaves the second kind.
WIDE_GAP, OUTAGE = 3.0, 10.0
#: Jumps mislead GCV once their squares add up to this share of the noise's.
MISLEADING = 0.1


def without_jumps(series: Series, variance: float) -> Series | None:
    """The series with its jumps closed; None if it has none that matter beside noise of this variance."""
    steps, x = np.diff(series.y), series.x
    at = np.flatnonzero(np.abs(steps) > MIN_Z * np.sqrt(2 * variance))
    # At an end, a jump cannot be told from an outlier.
    at = at[(at > 1) & (at < len(steps) - 2)]
    around = np.abs(at[:, None] + NEIGHBOURS)
    around = np.where(around < len(steps), around, 2 * len(steps) - 2 - around)
    sizes = np.abs(steps[at]) * np.sqrt(2) / np.hypot(1 / series.roots[at], 1 / series.roots[at + 1])
    lone = steps[at] ** 2 > MIN_Z**2 * np.mean(steps[around] ** 2, axis=1)
    near = x[at + 1] - x[at] < WIDE_GAP * np.mean(x[around + 1] - x[around], axis=1)
    real = lone & near & (sizes > MIN_Z * np.sqrt(2 * variance))
    if np.sum(sizes[real] ** 2) <= MISLEADING * len(series) * variance:
        return None
    rises = np.zeros(len(series))
    rises[at[real] + 1] = steps[at[real]] - np.mean(steps[around[real]], axis=1)
    return replace(series, y=series.y - np.cumsum(rises))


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


def _without_outages(series: Series) -> Series:
    """The stretches of a record joined end to end: across an outage, even a smooth signal leaps."""
    gaps, steps = np.diff(series.x), np.diff(series.y)
    usual = ndimage.median_filter(gaps, len(NEIGHBOURS) + 1, mode="mirror")
    outage = (gaps > OUTAGE * usual) & (usual > 0)
    x, y = (np.append(0, np.cumsum(np.where(outage, *pair))) for pair in ((usual, gaps), (0, steps)))
    return replace(series, x=x, y=y)


def stays_eventful(closed: Series) -> bool:
    """Whether a series whose jumps were closed still has events, or a step too large for normal noise."""
    sizes = np.abs(closed.steps())
    spread = np.median(sizes) / special.ndtri(0.75)
    return bool(sizes.max() > -special.ndtri(0.025 / len(sizes)) * spread) or is_eventful(closed)


def is_eventful(series: Series) -> bool:
    """Whether the series behaves as rough signal does and stationary noise does not.

    Signal moves further across wider gaps in x. Steps give its bends heavy tails. And the power of peaks and
    chirps comes and goes, whereas in normal noise each cell of a spectrogram, over its frequency's mean, has
    a mean square of 2.
    """
    part = _without_outages(series.part(slice(4096)))
    steps, x, gaps = part.steps(), part.x[1:], np.diff(part.x)
    covariance = np.cov(np.abs(steps), np.minimum(gaps, WIDE_GAP * np.median(gaps)))
    if covariance[0, 1] > (0.1 + 2 / math.sqrt(len(x))) * math.sqrt(covariance.diagonal().prod()):
        return True
    means, roots = (v[: len(v) // 4 * 4].reshape(-1, 4).mean(axis=1) for v in (part.y, part.roots))
    bends = np.diff(means, 2) * np.minimum(roots[2:], roots[:-2])
    if np.mean(bends**4) > (4 + 3 * math.sqrt(24 / len(bends))) * np.mean(bends**2) ** 2:
        return True
    for length in (length for length in (32, 64) if 4 * length <= len(x)):
        rows = np.arange(0, len(x) - length + 1, length // 2)[:, None] + np.arange(length)
        turns = (x[rows] - x[rows[:, :1]]) / (np.ptp(x[rows], axis=1, keepdims=True) + 1e-300)
        waves = np.exp(2j * np.pi * turns[..., None] * np.arange(2, length // 4 + 1))
        cells = np.abs(np.einsum("ij,ijk->ik", steps[rows] * np.sin(np.pi * turns) ** 2, waves)) ** 2
        if np.mean((cells / (cells.mean(axis=0) + NEGLIGIBLE_POWER)) ** 2) > 2.5 + 3 / math.sqrt(cells.size):
            return True
    return False
