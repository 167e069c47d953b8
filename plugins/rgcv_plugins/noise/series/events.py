"""Lone events: jumps, which are signal, and outliers, which are not."""

import math
from dataclasses import replace

import numpy as np
from scipy import ndimage, special

from rgcv_framework import Finding, Verdict

from .samples import Series

#: An event stands this many standard deviations out of all steps, and out of those around it.
MIN_Z = 5.0
NEIGHBOURS = np.r_[-6:0, 1:7]
#: Gaps in x count up to the first multiple of the usual one, and random x seldom leaves the second.
WIDE_GAP, OUTAGE = 3.0, 10.0
#: Jumps mislead GCV once their squares add up to this share of the noise's.
MISLEADING = 0.1


class Events:
    """The steps that stand out of their neighbours' median, which holds even where every fifth is a jump.

    Attributes:
        jumps: How many of them last; 0 unless they matter beside noise of this variance.
        closed: The series without those.
        outliers: The squared heights, at unit weight, of those that return at once.
    """

    def __init__(self, series: Series, variance: float) -> None:
        y, x, steps, limit = series.y, series.x, np.diff(series.y), MIN_Z / special.ndtri(0.75)
        sample = np.abs(steps[:: len(y) // 4096 + 1])
        # At an end, a jump cannot be told from an outlier.
        at = np.flatnonzero(np.abs(steps[2:-2]) > limit * np.median(np.append(sample[sample > 0], 1))) + 2
        around = len(steps) - 1 - np.abs(len(steps) - 1 - np.abs(at[:, None] + NEIGHBOURS))
        sizes, others = steps[at], steps[around]
        usual = limit * np.median(np.abs(others), axis=1)
        # A step across a wide gap may be a mere slope.
        rises = np.abs(others.T.clip(-usual, usual).sum(axis=0)) * (x[at + 1] - x[at])
        steep = np.abs(sizes) * np.sum(x[around + 1] - x[around], axis=1) >= 3 * rises
        lone, squares = steep & (np.abs(sizes) > usual), (sizes * series.roots[at + 1]) ** 2
        levels = y[at[:, None] + np.arange(-2, 4)] / sizes[:, None]
        lasting = lone & (levels[:, 3:].min(axis=1) - levels[:, :3].max(axis=1) > 0.5)
        self.outliers = squares[lone & (np.ptp(np.delete(levels, 3, axis=1), axis=1) < 0.5)]
        self.closed, self.jumps = series, 0
        if squares[lasting].sum() > MISLEADING * len(y) * variance:
            rises = np.bincount(at + 1, lasting * (sizes - np.median(others, axis=1)), len(y))
            self.closed, self.jumps = replace(series, y=y - np.cumsum(rises)), int(lasting.sum())

    def findings(self, variance: float) -> tuple[Finding, ...]:
        """Warn when outliers carry much of the noise; `variance` is that of the other samples."""
        total = self.outliers.sum() + len(self.closed) * variance
        # Averages over a hundred of them are normal enough again.
        if (share := self.outliers.sum() / total) < 0.2 or total**2 > 100 * np.sum(self.outliers**2):
            return ()
        text = (
            f"Lone outlying samples carry {share:.0%} of the noise's power, so the fit is pulled aside and the "
            "interval may fail. Check the largest residuals, and set wrong values to NaN."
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
