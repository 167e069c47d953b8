"""An account of a periodogram as signal plus noise, fitted by Whittle's likelihood."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import fft, optimize, special

from rgcv_framework.contracts.arrays import Array, Mask

from .forms import Form, exp, grid
from .periodogram import Periodogram

#: A trend's power falls as a cubic spline's does, or faster.
SLOPES = 4.0, 8.0
#: In deviance. Noise alone makes a peak in about one series in thirty.
PEAK_PRICE = 12.0
STEP = 1e-6


@dataclass(frozen=True, eq=False)
class Account:
    """A trend, with the noise and any rough signal of a `form`. Any band may also hold a peak, at a price.

    `parameters` holds the noise's log level, the trend's log cutoff and its slope, and then those of the form.
    """

    data: Periodogram
    form: Form
    parameters: Array

    @classmethod
    def fit(cls, data: Periodogram, form: Form) -> Self:
        """From the scan's best point; for the simplest forms, whose contests are the closest, at each slope."""
        points, deviances = scan(data, form)
        steep = points[..., 2] > np.mean(SLOPES)
        parts = (steep, ~steep) if form.starts.shape[1] == 1 else (steep | ~steep,)
        starts = (cls(data, form, points[part][deviances[part].argmin()]) for part in parts)
        return min((start._refined() for start in starts), key=lambda account: account.cost)

    def _refined(self) -> Self:
        steps = {"ftol": 1e-3, "maxfev": 40, "factor": 0.2, "diag": np.ones(len(self.parameters))}
        found = optimize.leastsq(self._residuals, self.parameters, (), self._jacobian, True, **steps)
        return replace(self, parameters=found[0])

    def _parts(self, rows: Array) -> tuple[Array, Array]:
        """The noise's spectrum and the signal's, for each row of parameters."""
        level, further, frequencies = exp(rows[:, :1]), rows[:, 3:], self.data.frequencies
        trend = _trend(self.data, level, rows[:, 1:2], rows[:, 2:3].clip(*SLOPES))
        rough = level * self.form.roughness(further, frequencies)
        return level * self.form.colour(further, frequencies), trend + rough

    def _residuals(self, rows: Array) -> Array:
        """Deviance residuals, capped where a peak is the cheaper explanation."""
        ratios = self.data.powers / np.add(*self._parts(np.atleast_2d(rows)))
        deviances = self.data.counts * (ratios - 1 - np.log(ratios))
        capped = 2 * (math.log1p(math.exp(-PEAK_PRICE / 2)) - np.logaddexp(deviances / -2, -PEAK_PRICE / 2))
        return np.copysign(np.sqrt(np.abs(np.where(ratios > 1, capped, deviances))), ratios - 1).squeeze()

    def _jacobian(self, parameters: Array) -> Array:
        residuals = self._residuals(_stepped(parameters))
        return np.asarray((residuals[1:] - residuals[0]).T / STEP)

    @cached_property
    def deviances(self) -> Array:
        return self._residuals(self.parameters) ** 2

    @property
    def price(self) -> float:
        return self.form.price * math.log(self.data.size)

    @property
    def cost(self) -> float:
        return float(self.deviances.sum()) + self.price

    @cached_property
    def peaks(self) -> Mask:
        """The bands that more likely than not hold one."""
        return np.asarray(self._residuals(self.parameters) > math.sqrt(PEAK_PRICE - 2 * math.log(2)))

    @cached_property
    def spectra(self) -> tuple[Array, Array]:
        """The noise's, and the signal's with its peaks. Noise that is hidden everywhere is half the most it may be."""
        noise, signal = (part[0] for part in self._parts(self.parameters[None]))
        total = np.where(self.peaks, self.data.powers, noise + signal)
        noise = np.maximum(noise, total.min() / 2)
        return noise, total - noise

    @cached_property
    def covariances(self) -> Array:
        """The noise's, at lags from 0. Those of a spectrum are a stationary noise's, whatever the parameters."""
        colour = self.form.colour(self.parameters[3:], np.pi * (np.arange(4096) + 0.5) / 4096)
        return np.asarray(exp(self.parameters[0]) * fft.dct(colour) / (2 * len(colour)))

    @property
    def memory(self) -> float:
        """How many samples of this noise are worth one independent value, for their mean."""
        return float(2 * self.covariances.sum() / self.covariances[0] - 1)

    def level_error(self, weights: Array) -> float:
        """The posterior sd of the log of the noise's power under these weights, by Laplace's approximation."""
        logs = np.log(self._parts(_stepped(self.parameters))[0] @ weights)
        gradient, jacobian = (logs[1:] - logs[0]) / STEP, self._jacobian(self.parameters)
        # A prior of unit variance bounds what the data leave open.
        hessian = jacobian.T @ jacobian + np.eye(len(gradient))
        return math.sqrt(gradient @ np.linalg.solve(hessian, gradient))

    def log_errors(self, taken: "Account", count: int) -> Array:
        """Equally likely values of log(true power / that of `taken`) where h acts, if this account is true."""
        # Each band matters to h as much as it does to the slope of the trace.
        weights = self.data.counts * self.gains * (1 - self.gains)
        errors = self.level_error(weights) * special.ndtri((np.arange(count) + 0.5) / count)
        return np.asarray(errors + math.log(self.spectra[0] @ weights / (taken.spectra[0] @ weights)))

    @cached_property
    def gains(self) -> Array:
        """The share of each band that a spline keeps, if C_L tunes it to this noise."""
        data = self.data
        gains = 1 / (1 + (data.frequencies / np.geomspace(data.frequencies[0], 4 * np.pi, 60)[:, None]) ** 4)
        scores = ((1 - gains) ** 2 * data.powers + 2 * gains * self.spectra[0]) @ data.counts
        return np.asarray(gains[scores.argmin()])

    def error(self, gains: Array) -> float:
        """The expected squared error of a fit that keeps these shares, and a line, if this account is true."""
        noise, signal = self.spectra
        best = signal / (noise + signal)
        return float(
            ((gains - best) ** 2 * self.data.powers + best * noise) @ self.data.counts + 2 * noise[0]
        )


def scan(data: Periodogram, form: Form) -> tuple[Array, Array]:
    """The parameters and the deviance for each start, in rows, under each of a grid of trends."""
    frequencies, further = data.frequencies, form.starts[:, None]
    # The slopes lie just inside their bounds, where the likelihood still has a gradient.
    trends = grid(np.linspace(np.log(frequencies[0] / 2), np.log(np.pi), 24), np.add(SLOPES, (0.1, -0.1)))
    shapes = form.colour(further, frequencies) + form.roughness(further, frequencies)
    levels = np.median((data.powers / shapes)[..., data.finest], axis=-1).reshape(-1, 1, 1)
    # About the ratio at which a peak becomes the cheaper explanation, so that none raises the level.
    most = 1 + np.sqrt(2 * PEAK_PRICE / data.counts) + 2 / 3 * PEAK_PRICE / data.counts
    for _ in range(2):
        ratios = data.powers / (levels * shapes + _trend(data, levels, trends[:, :1], trends[:, 1:]))
        factors = (np.minimum(ratios, most) @ data.counts / data.size)[..., None]
        levels, ratios = levels * factors, ratios / factors
    deviances = data.counts * (ratios - 1 - np.log(ratios))
    parts = [part + 0 * levels for part in (np.log(levels), trends, further)]
    return np.dstack(parts), np.minimum(deviances, np.where(ratios > 1, PEAK_PRICE, np.inf)).sum(axis=-1)


def _trend(data: Periodogram, level: Array, cutoff: Array, slope: Array) -> Array:
    """A power law. If steep, it levels off at the most power that is seen, as that of a signal with few bends does.

    Such a signal would otherwise need a shallow slope, which takes the slow part of correlated noise. A shallow
    trend does not level off, or it could imitate a random walk.
    """
    law = level * exp(slope * (cutoff - np.log(data.frequencies)))
    return np.asarray(law / (1 + 10 ** (slope - SLOPES[1]) / data.powers.max() * law))


def _stepped(parameters: Array) -> Array:
    """The parameters, and then with a small step in each."""
    return parameters + STEP * np.eye(len(parameters) + 1, len(parameters), -1)
