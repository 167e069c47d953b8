"""The noise's local level: whether it changes along x, and whether a few samples dominate it."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage, special

from rgcv_framework import Finding, Verdict
from rgcv_framework.contracts.arrays import Array

from .series import NEGLIGIBLE_POWER, Series, dot

#: A cubic through eight neighbours leaves four degrees of freedom, and next to no signal.
RUN, DEGREE = 8, 3
FREEDOM = RUN - DEGREE - 1
#: A run with this many times the power of its neighbours holds a jump, a spike or an outlier.
LOUDEST_RUN = 8.0
#: Two more degrees leave half of white noise's power, and less than this share of a smooth signal's.
SMOOTH_RUNS = 0.02
#: The chance of finding a change of variance that is not there.
FALSE_ALARM = 0.002
#: A variance whose standard deviation along x is less than this share of its mean acts as a constant one.
LEAST_CHANGE = 0.2
#: An outlier is this many standard deviations from both of its neighbours.
OUTLYING = 5.0


@dataclass(frozen=True, eq=False)
class LocalPower:
    """The noise's variance in runs of neighbours, with the ranks of their centres.

    `readable` is False if the runs show nothing but the signal, whose power falls as the degree rises.
    """

    centres: Array
    powers: Array
    readable: bool

    @classmethod
    def of(cls, series: Series) -> "LocalPower":
        runs = series.runs(RUN, RUN)
        (*_, residuals, _, finest), _ = series.detrended(runs, DEGREE + 2)
        powers = dot(residuals, residuals) / FREEDOM + NEGLIGIBLE_POWER
        loud = powers > 2 * NEGLIGIBLE_POWER
        readable = (
            loud.mean() > 0.02 and np.median(dot(finest, finest)[loud] / powers[loud]) > SMOOTH_RUNS * FREEDOM
        )
        # Rounded or sparse data have silent runs, beside which any other would seem loud.
        ordinary = np.minimum(powers, np.quantile(powers, 0.9)).mean()
        nearby = np.maximum(ndimage.median_filter(powers, 7, mode="mirror"), ordinary / LOUDEST_RUN)
        return cls(runs.mean(axis=0), np.minimum(powers, LOUDEST_RUN * nearby), bool(readable))

    @property
    def variance(self) -> float:
        return float(self.powers.mean())

    def profile(self, count: int) -> Array | None:
        """Each of `count` ranks' variance over the mean, if it clearly changes; else None."""
        if not self._changes():
            return None
        smoothed = self._smoothed()
        if smoothed.std() < LEAST_CHANGE * smoothed.mean():
            return None
        profile: Array = np.exp(np.interp(np.arange(count), self.centres, np.log(smoothed)))
        profile /= profile.mean()
        return profile

    def _changes(self) -> bool:
        """Neyman's smooth test on the log powers, over several numbers of cosines."""
        logs = np.log(self.powers + 0.02 * np.median(self.powers) + 1e-3 * self.variance)
        if len(logs) < 6:
            return False
        # Heavy tails and correlation scatter the logs more than a chi-square's would.
        scatter = max(float(np.mean(np.diff(logs) ** 2)) / 2, float(special.polygamma(1, FREEDOM / 2)))
        energy = np.cumsum(fft.dct(logs, norm="ortho")[1:] ** 2) / scatter
        orders = 2 ** np.arange(int(math.log2(len(logs) / 2)) + 1)
        return bool(special.chdtrc(orders, energy[orders - 1]).min() < FALSE_ALARM / len(orders))

    def _smoothed(self) -> Array:
        """A kernel average of the powers, at the width that best predicts each run from the others."""
        powers, count = self.powers, len(self.powers)
        spectrum, frequencies = fft.dct(powers), np.pi * np.arange(count) / count
        floor, best, least = 1e-6 * self.variance, powers, math.inf
        for width in np.geomspace(1.2, count / 3, 12):
            average = fft.idct(spectrum * np.exp(-0.5 * (width * frequencies) ** 2))
            mirrored = 2 * np.minimum(np.arange(count), np.arange(count)[::-1]) + 1
            own = (1 + np.exp(-0.5 * (mirrored / width) ** 2)) / (width * math.sqrt(2 * math.pi))
            others = np.maximum((average - own * powers) / (1 - own), floor)
            if (deviance := float(np.sum(np.log(others) + powers / others))) < least:
                best, least = np.maximum(average, floor), deviance
        return best


def outlier_findings(series: Series, variance: float) -> tuple[Finding, ...]:
    """Warn when lone samples carry much of the noise; `variance` is that of the others, at unit weight."""
    y, x = series.y, series.x
    steps = np.diff(y)
    limit = max(OUTLYING * math.sqrt(variance), 1e-3)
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
