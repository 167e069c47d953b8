"""What a series may be besides a trend in white noise: a rough signal, or correlated noise, or both."""

import math
from functools import cached_property

import numpy as np
from scipy import fft

from rgcv_framework.contracts.arrays import Array

from .autoregression import spectrum
from .whittle import SLOPES, Account, exp, grid

#: In samples. What changes more slowly than that is taken for signal.
WIDEST_AVERAGE, WIDEST_BLUR = 32, 1.5
#: Noise whose spectrum rises to this many times that at both ends would take cycles away.
RESONANCE = 3.0
#: Noise that forgets itself fewer times than this cannot be told from a trend.
MIN_EFFECTIVE_N = 8


class Walk(Account):
    """Rough signal with a random walk's spectrum, which steps have too."""

    starts = grid(np.arange(-7.0, 4.0, 1.5))

    @property
    def price(self) -> float:
        """Less than others pay, since a walk can do without the trend."""
        return math.log(self.data.size)

    @staticmethod
    def roughness(further: Array, frequencies: Array) -> Array:
        return np.asarray(exp(further) / (1 - np.cos(frequencies)))


class Textured(Account):
    """Rough signal whose power is flat up to a corner, and then falls as a random walk's does, or faster."""

    starts = grid([1, 3, 5.5, 9], [-3.5, -2.5, -1.5, -0.7, 0], [0.4, 2])

    @property
    def has_cycles(self) -> bool:
        """Uneven x smears a cycle into a plateau with a steep edge."""
        return super().has_cycles or 2 + self.parameters[-1] ** 2 > SLOPES[0]

    @staticmethod
    def roughness(further: Array, frequencies: Array) -> Array:
        height, corner, steepness = further[..., -3, None], further[..., -2, None], further[..., -1, None]
        return np.asarray(exp(height) / (1 + exp((2 + steepness**2) * (np.log(frequencies) - corner))))


class Correlated(Account):
    """Noise that is drawn as an autoregression of this `order`."""

    order = 24

    @cached_property
    def covariances(self) -> Array:
        """At lags from 0. Those of a spectrum are a stationary noise's, whatever the parameters."""
        colour = self.colour(self.parameters[3:], np.pi * (np.arange(4096) + 0.5) / 4096)
        return np.asarray(exp(self.parameters[0]) * fft.dct(colour) / (2 * len(colour)))

    @property
    def memory(self) -> float:
        """How many samples of this noise are worth one independent value, for their mean."""
        return float(2 * self.covariances.sum() / self.covariances[0] - 1)

    @property
    def stakes(self) -> float:
        """The factor by which it multiplies the error if it is wrong, and so the odds that it needs."""
        return max(float(self.covariances[0] / np.add(*self.spectra).min()), 1.0)

    @property
    def wanders(self) -> bool:
        return self.data.length < MIN_EFFECTIVE_N * self.memory

    def differs_from(self, white: Account) -> bool:
        """Slow noise on a white floor is rough signal by another name, unless the finest scales are not white."""
        return self.memory < 1 or self._gain_at_finest(white) > self.price

    def _gain_at_finest(self, white: Account) -> float:
        finest = self.data.finest
        has_floor = np.greater(*white.spectra)[finest].mean() > 0.5
        return float((white.deviances - self.deviances)[finest].sum()) if has_floor else math.inf


class FirstOrder(Correlated):
    """An autoregression, whose coefficients are the further parameters."""

    starts, order = grid([0, -0.3, 0.1, 0.2, 0.45, 0.7, 0.85, 0.94, 0.985]), 1

    @staticmethod
    def colour(further: Array, frequencies: Array) -> Array:
        return spectrum(further, frequencies)

    def differs_from(self, white: Account) -> bool:
        """Only a positive second coefficient gives it a floor."""
        return self.order == 1 or self.parameters[-1] < 0 or super().differs_from(white)


class SecondOrder(FirstOrder):
    starts, order = np.array([[-0.5, -0.3], [0.4, -0.3], [0.8, -0.3], [1.1, -0.3], [1.3, -0.5]]), 2

    @property
    def price(self) -> float:
        noise = self.spectra[0]
        resonates = noise.max() > RESONANCE * max(noise[0], noise[self.data.finest].mean())
        return math.inf if resonates else super().price


class Mixed(Correlated):
    """ARMA(1, 1), which includes differenced noise, and slow noise on a white floor."""

    starts = np.array([[0.2, 0.5], [0.6, 0.5], [0.85, 0.5], [0, -0.6], [0.9, -0.5]])

    @staticmethod
    def colour(further: Array, frequencies: Array) -> Array:
        return np.asarray(spectrum(further[..., :1], frequencies) / spectrum(-further[..., 1:], frequencies))


class Averaged(Correlated):
    """Noise that an instrument has averaged over a whole number of samples, above a white floor."""

    starts, order = grid(np.arange(2, WIDEST_AVERAGE + 1), [-4.6]), 4 * WIDEST_AVERAGE

    @staticmethod
    def colour(further: Array, frequencies: Array) -> Array:
        width = further[..., :1].round()
        # The sinc averages the ripple over each band.
        ripple = np.cos(width * frequencies) * np.sinc(width * np.gradient(frequencies) / (2 * np.pi))
        return np.asarray((1 - ripple) / (1 - np.cos(frequencies)) + exp(further[..., 1:]))


class Blurred(Correlated):
    """Noise behind a Gaussian filter, above a white floor."""

    starts = grid([0.6, 0.8, 1.1, 1.4], [-9, -5])

    @staticmethod
    def colour(further: Array, frequencies: Array) -> Array:
        width = further[..., :1].clip(0, WIDEST_BLUR)
        gains = sum(exp(-((width * (frequencies - alias)) ** 2) / 2) for alias in (0, 2 * np.pi))
        return np.asarray(gains**2 + exp(further[..., 1:]))


class TexturedAndCorrelated(Correlated, Textured):
    """Texture, such as a spectrum's peaks, in noise with one coefficient."""

    starts, order = grid([0.5], [2, 4, 6, 9], [-3.5, -2.7, -2, -1.2], [2]), 1

    @staticmethod
    def colour(further: Array, frequencies: Array) -> Array:
        return spectrum(further[..., :1], frequencies)

    def differs_from(self, white: Account) -> bool:
        """It holds the white accounts as special cases, and so may win by a better fit to the signal alone."""
        return self.memory > 2 and self._gain_at_finest(white) > 0


INDEPENDENT = Account, Walk, Textured
CORRELATED = FirstOrder, SecondOrder, Mixed, Averaged, Blurred, TexturedAndCorrelated
