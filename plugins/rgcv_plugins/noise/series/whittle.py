"""Accounts of a periodogram as signal plus noise, by Whittle's likelihood.

Every account has a smooth trend, whose power is `level * (cutoff / frequency)^slope` up to a cap, and may give any
band a peak, such as a cycle's, at a price. To that it may add roughness in the signal or correlation in the noise.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import fft, optimize

from rgcv_framework.contracts.arrays import Array, Mask

from . import autoregression
from .periodogram import Periodogram

#: A trend's power falls as a cubic spline's does, or faster.
SLOPES = 4.0, 8.0
#: In deviance. Noise alone makes a peak in about one series in thirty.
PEAK_PRICE = 12.0
#: In samples. What changes more slowly than that is taken for signal.
WIDEST_AVERAGE, WIDEST_BLUR = 32, 1.5
STEP, GRID = 1e-6, np.pi * (np.arange(4096) + 0.5) / 4096


@dataclass(frozen=True, eq=False)
class Account:
    """A trend in white noise. `parameters` starts with the log level, the log cutoff and the slope."""

    data: Periodogram
    parameters: Array

    def _colour(self, further: Array, frequencies: Array) -> Array | float:
        """The noise's spectrum over its level, for each row of further parameters."""
        return 1.0

    def _roughness(self, further: Array) -> Array | float:
        """The spectrum of the signal beyond its trend."""
        return 0.0

    def _parts(self, rows: Array) -> tuple[Array, Array]:
        """The noise's spectrum and the signal's, for each row of parameters."""
        (level, cutoff, slope), further, frequencies = rows.T[:3, :, None], rows[:, 3:], self.data.frequencies
        slope = slope.clip(*SLOPES)
        trend = capped(_exp(level + slope * (cutoff - np.log(frequencies))), slope, self.data)
        return _exp(level) * self._colour(further, frequencies), trend + self._roughness(further)

    def _residuals(self, rows: Array) -> Array:
        """Deviance residuals, capped where a peak is the cheaper explanation."""
        ratios = self.data.powers / np.add(*self._parts(np.atleast_2d(rows)))
        deviances = self.data.counts * (ratios - 1 - np.log(ratios))
        capped = 2 * (math.log1p(math.exp(-PEAK_PRICE / 2)) - np.logaddexp(deviances / -2, -PEAK_PRICE / 2))
        return np.copysign(np.sqrt(np.abs(np.where(ratios > 1, capped, deviances))), ratios - 1).squeeze()

    def _jacobian(self, parameters: Array) -> Array:
        residuals = self._residuals(_stepped(parameters))
        return np.asarray((residuals[1:] - residuals[0]).T / STEP)

    def fitted(self) -> Self:
        """The local maximum of the likelihood that is reached from here."""
        steps = {"ftol": 1e-3, "maxfev": 40, "factor": 0.2, "diag": np.ones(len(self.parameters))}
        found = optimize.leastsq(self._residuals, self.parameters, (), self._jacobian, True, **steps)
        return replace(self, parameters=found[0])

    @cached_property
    def deviances(self) -> Array:
        return self._residuals(self.parameters) ** 2

    @property
    def price(self) -> float:
        """Schwarz's for each further parameter, and half of one more for having any."""
        further = len(self.parameters) - 3
        return (further + 0.5 * (further > 0)) * math.log(self.data.size)

    @property
    def cost(self) -> float:
        return float(self.deviances.sum()) + self.price

    @property
    def peaks(self) -> Mask:
        """The bands that more likely than not hold one."""
        return np.asarray(self._residuals(self.parameters) > math.sqrt(PEAK_PRICE - 2 * math.log(2)))

    @cached_property
    def spectra(self) -> tuple[Array, Array]:
        """The noise's, and the signal's with its peaks."""
        noise, signal = (part[0] for part in np.broadcast_arrays(*self._parts(self.parameters[None])))
        return noise, np.where(self.peaks, self.data.powers - noise, signal)

    @property
    def variance(self) -> float:
        """The noise's. If the signal hides it at every frequency, half of the most that it may be."""
        return float(max(self.spectra[0][0], np.add(*self.spectra).min() / 2))

    def power(self, weights: Array) -> tuple[float, float]:
        """The log of the noise's power under these weights, and its posterior sd by Laplace's approximation."""
        logs = np.log(np.sum(self._parts(_stepped(self.parameters))[0] * weights, axis=1))
        gradient, jacobian = (logs[1:] - logs[0]) / STEP, self._jacobian(self.parameters)
        # A prior of unit variance bounds what the data leave open.
        hessian = jacobian.T @ jacobian + np.eye(len(gradient))
        return float(logs[0]), math.sqrt(gradient @ np.linalg.solve(hessian, gradient))


class Walk(Account):
    """Rough signal with a random walk's spectrum, which steps have too."""

    @property
    def price(self) -> float:
        return 2 * math.log(self.data.size)

    def _roughness(self, further: Array) -> Array:
        return np.asarray(_exp(further) / (1 - np.cos(self.data.frequencies)))


class Textured(Account):
    """Rough signal whose power is flat up to a corner, and then falls as a random walk's does, or faster."""

    @property
    def texture(self) -> Array:
        return np.asarray(self._roughness(self.parameters[None])[0])

    @property
    def is_like_noise(self) -> bool:
        """Whether it falls slowly from a wide plateau, just as slow noise on top of white noise would."""
        return bool(
            abs(self.parameters[-1]) < 1 and self.parameters[-2] > math.log(10 * self.data.frequencies[0])
        )

    def _roughness(self, further: Array) -> Array:
        height, corner, steepness = further.T[-3:, :, None]
        fall = (2 + steepness**2) * (np.log(self.data.frequencies) - corner)
        return np.asarray(_exp(height) / (1 + _exp(fall)))


@dataclass(frozen=True, eq=False)
class Leaking(Account):
    """Cycles leak to other bands by up to `leakage`, as their phases have it. That is no assumption, and so is free."""

    leakage: Array
    price = 0.0

    def _roughness(self, further: Array) -> Array:
        return np.asarray(self.leakage / (1 + _exp(-further)))


class Correlated(Account):
    """Autoregressive noise, whose coefficients are the further parameters."""

    @property
    def order(self) -> int:
        return len(self.parameters) - 3

    def _colour(self, further: Array, frequencies: Array) -> Array:
        return autoregression.spectrum(further, frequencies)

    @cached_property
    def covariances(self) -> Array:
        """At lags from 0 to the order. Those of a spectrum are a stationary noise's, whatever the parameters."""
        colour = self._colour(self.parameters[3:], GRID)
        return np.asarray(_exp(self.parameters[0]) * fft.dct(colour)[: self.order + 1] / (2 * len(colour)))

    @property
    def variance(self) -> float:
        return float(self.covariances[0])

    @property
    def memory(self) -> float:
        """How many samples of this noise are worth one independent value, for their mean."""
        return float(
            _exp(self.parameters[0]) * self._colour(self.parameters[3:], GRID[:2])[0] / self.variance
        )

    def with_order(self, order: int) -> Self:
        """Fitted from the Yule-Walker estimate for what this account takes as noise."""
        data, (noise, signal), (level, cutoff, slope) = self.data, self.spectra, self.parameters[:3]
        shares = data.counts * np.where(signal < noise, data.powers, noise) / data.size
        waves = np.cos(np.outer(np.arange(order + 1), data.frequencies))
        coefficients, variance = autoregression.yule_walker(waves @ shares)
        cutoff += (level - math.log(variance)) / slope.clip(*SLOPES)
        return replace(self, parameters=np.r_[math.log(variance), cutoff, slope, coefficients]).fitted()


class TexturedAndCorrelated(Correlated, Textured):
    """Texture, such as a spectrum's peaks, in noise with one coefficient."""

    order = 1

    def _colour(self, further: Array, frequencies: Array) -> Array:
        return autoregression.spectrum(further[..., :1], frequencies)


@dataclass(frozen=True, eq=False)
class Averaged(Correlated):
    """Noise that an instrument has averaged over `width` samples, above a white floor: a long autoregression."""

    width: int

    @classmethod
    def like(cls, start: Account) -> Self:
        """Fitted with the width that best suits the finer scales."""
        data, widths = start.data, np.arange(2, WIDEST_AVERAGE + 1)
        counts, floor = data.counts * (data.frequencies > 0.5), 0.01
        shapes = _moving_sum(data.frequencies, widths[:, None]) + floor
        levels = (data.powers / shapes) @ counts / counts.sum()
        best = int(np.argmin(counts.sum() * np.log(levels) + np.log(shapes) @ counts))
        parameters = np.r_[math.log(levels[best]), start.parameters[1:3], math.log(floor)]
        return cls(data, parameters, int(widths[best])).fitted()

    @property
    def order(self) -> int:
        return 4 * self.width

    @property
    def price(self) -> float:
        return super().price + 2 * math.log(WIDEST_AVERAGE)

    def _colour(self, further: Array, frequencies: Array) -> Array:
        return np.asarray(_moving_sum(frequencies, self.width) + _exp(further))


class Blurred(Correlated):
    """Noise behind a Gaussian filter, of a width up to `WIDEST_BLUR` samples, above a white floor."""

    order = 24

    def _colour(self, further: Array, frequencies: Array) -> Array:
        width, floor = further[..., :1].clip(0, WIDEST_BLUR), _exp(further[..., 1:])
        return np.asarray(
            sum(_exp(-((width * (frequencies - k)) ** 2) / 2) for k in (0, 2 * np.pi)) ** 2 + floor
        )


def capped(trend: Array, slope: Array, data: Periodogram) -> Array:
    """A steep trend levels off at the most power that is seen, as the spectrum of a signal with few bends does.

    Such a signal would otherwise need a shallow slope, which takes the slow part of correlated noise. A shallow
    trend does not level off, or it could imitate a random walk.
    """
    return np.asarray(trend / (1 + 10 ** (slope - SLOPES[1]) * trend / data.powers.max()))


def _moving_sum(frequencies: Array, width: Array | int) -> Array:
    """Its spectrum, averaged over each band."""
    ripple = np.cos(width * frequencies) * np.sinc(width * np.gradient(frequencies) / (2 * np.pi))
    return np.asarray((1 - ripple) / (1 - np.cos(frequencies)))


def _stepped(parameters: Array) -> Array:
    """The parameters, and then with a small step in each."""
    return parameters + STEP * np.eye(len(parameters) + 1, len(parameters), -1)


def _exp(logs: Array) -> Array:
    return np.asarray(np.exp(logs.clip(-100, 100)))
