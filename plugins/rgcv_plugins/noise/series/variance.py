"""The noise's local level, read from short runs of neighbours."""

import math

import numpy as np
from scipy import fft, linalg, ndimage, special

from rgcv_framework.contracts.arrays import Array

from .samples import NEGLIGIBLE_POWER, Series

#: A quartic through eight neighbours leaves three degrees of freedom, and next to no signal.
RUN, FREEDOM = 8, 3
#: Runs read from a long series: enough to settle a variance to 1%.
MOST_RUNS = 4096
#: A run with this many times the power of its neighbours holds a jump, a spike or an outlier.
LOUDEST_RUN = 8.0


class LocalPower:
    """The noise's variance in runs of neighbours, with the ranks of their centres.

    `readable` is False if the runs show nothing but the signal, whose power falls as the degree rises.
    """

    def __init__(self, series: Series) -> None:
        starts = np.linspace(0, len(series) - RUN, min(len(series) // RUN, MOST_RUNS)).astype(np.intp)
        squares = _polynomial_coefficients(series, starts + np.arange(RUN)[:, None]) ** 2
        powers = squares[-FREEDOM:].mean(axis=0) + NEGLIGIBLE_POWER
        loud = powers > 2 * NEGLIGIBLE_POWER
        coarser = squares[-FREEDOM - 2 : -FREEDOM].mean(axis=0) + NEGLIGIBLE_POWER
        self.readable = loud.mean() > 0.02 and np.median(powers[loud] / coarser[loud]) > 1e-4
        # Rounded or sparse data have silent runs, beside which any other would seem loud.
        floor = powers.mean() if loud.mean() < 0.5 else np.quantile(powers[loud], 0.05)
        powers = np.where(loud, powers, floor)
        nearby = ndimage.median_filter(powers, 7, mode="nearest")
        self.centres, self.powers = starts + (RUN - 1) / 2, np.minimum(powers, LOUDEST_RUN * nearby)
        self.variance = float(self.powers.mean())

    def profile(self, count: int) -> Array | None:
        """Each of `count` ranks' variance over the mean; None unless a change is the likelier.

        The log of the variance is a random walk, seen through the scatter of the runs' log powers.
        """
        logs = np.log(self.powers)
        squares = fft.dct(logs, norm="ortho")[1:] ** 2
        gains = (2 * np.sin(np.pi * np.arange(1, len(logs)) / len(logs) / 2)) ** -2
        ratios = np.append(0, np.geomspace(len(logs) ** -2, 10, 20))
        shapes = 1 + ratios[:, None] * gains
        # Heavy tails and correlation scatter the logs more than a chi-square's would, but nothing scatters them less.
        scatters = np.maximum(np.mean(squares / shapes, axis=1), special.polygamma(1, FREEDOM / 2))[:, None]
        deviances = np.sum(np.log(scatters * shapes) + squares / (scatters * shapes), axis=1)
        best = int(np.argmin(deviances))
        if deviances[0] - deviances[best] < math.log(count):
            return None
        levels = _walk(self.powers, ratios[best] * scatters[best, 0])
        # A walk flattens a level that rises towards an end, where too low a level would do most harm.
        for end in (levels, levels[::-1]):
            end[0] = max(end[0], end[1] * np.min(end[1:-1][:2] / end[2:4]))
        profile = np.interp(np.arange(count), self.centres, levels)
        return np.asarray(profile / profile.mean())


def _walk(powers: Array, step_variance: float) -> Array:
    """The likeliest variances if their log takes Student's t steps, which lets it rest here and leap there."""
    logs = np.log(powers)
    stiffness = np.full(len(logs) - 1, 1 / step_variance)
    targets, weights = logs, np.full(len(logs), FREEDOM / 2)
    for _ in range(12):
        above = np.append(0, -stiffness)
        band = np.array([above, weights - above - np.roll(above, -1)])
        logs = linalg.solveh_banded(band, weights * targets, check_finite=False)
        stiffness = 4 / (step_variance + np.diff(logs) ** 2)
        # Newton's step for a chi-square where the run is loud, and Fisher's where it is quiet.
        ratios = powers * np.exp(-logs)
        weights = FREEDOM / 2 * np.maximum(ratios, 1)
        targets = logs + (ratios - 1) / np.maximum(ratios, 1)
    return np.asarray(np.exp(logs))


def _polynomial_coefficients(series: Series, runs: Array) -> Array:
    """Each run's coefficients, `(degree, run)`, on the polynomials that are orthonormal under its weights."""
    x, roots, y = series.x[runs], series.roots[runs], series.y[runs]
    spans = x[-1] - x[0]
    t = (x - x[0]) / np.where(spans > 0, spans, 1)
    # A trace of the rank keeps the polynomials distinct among tied x.
    t += 1e-3 * np.outer(np.linspace(0, 1, RUN), np.diff(t, axis=0).min(axis=0) < 1e-9)
    residuals, column = (y - y[0]) * roots, roots
    basis, coefficients = np.empty((RUN, *runs.shape)), np.empty(runs.shape)
    for degree in range(RUN):
        earlier = basis[:degree]
        column = column - np.einsum("kij,kj->ij", earlier, np.einsum("kij,ij->kj", earlier, column))
        basis[degree] = column / np.sqrt(np.maximum(np.einsum("ij,ij->j", column, column), 1e-300))
        coefficients[degree] = np.einsum("ij,ij->j", basis[degree], residuals)
        residuals, column = residuals - basis[degree] * coefficients[degree], basis[degree] * t
    return coefficients
