"""What a series may be besides a trend in white noise: a rough signal, or correlated noise, or both.

Each spectrum is relative to the noise's level, for rows of parameters and frequencies in radians per sample.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rgcv_framework.contracts.arrays import Array

#: In samples. What changes more slowly than that is taken for signal.
WIDEST_AVERAGE, WIDEST_BLUR = 32, 1.5


def _flat(rows: Array, frequencies: Array) -> Array:
    return np.ones(len(frequencies))


def _absent(rows: Array, frequencies: Array) -> Array:
    return np.zeros(1)


@dataclass(frozen=True, eq=False)
class Form:
    """The noise's `colour`, which an autoregression of this `order` matches, and the signal's `roughness`.

    The search for their parameters begins at the best row of `starts`. `price` is in units of Schwarz's: one for each
    parameter, and a half for having any. A walk pays less, since it needs no trend, and texture more, since it can
    mimic any noise.
    """

    price: float
    starts: Array
    colour: Callable[[Array, Array], Array] = _flat
    order: int = 0
    roughness: Callable[[Array, Array], Array] = _absent

    def __reduce__(self) -> str:
        """Pickled by name, since forms are told apart by identity."""
        return next(name for name, value in globals().items() if value is self)


def grid(*axes: Array | list[float]) -> Array:
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))


def exp(logs: Array) -> Array:
    return np.asarray(np.exp(logs.clip(-100, 100)))


def _walk(rows: Array, frequencies: Array) -> Array:
    """A random walk's, which steps have too."""
    return np.asarray(exp(rows) / (1 - np.cos(frequencies)))


def _texture(rows: Array, frequencies: Array) -> Array:
    """Flat up to a corner, and then falling as a random walk's does, or faster."""
    height, corner, steepness = rows[..., -3, None], rows[..., -2, None], rows[..., -1, None]
    return np.asarray(exp(height) / (1 + exp((2 + steepness**2) * (np.log(frequencies) - corner))))


def _autoregressive(rows: Array, frequencies: Array) -> Array:
    waves = np.exp(-1j * np.outer(np.arange(1, rows.shape[-1] + 1), frequencies))
    return np.asarray(np.abs(1 - rows @ waves) ** -2)


def _first_order(rows: Array, frequencies: Array) -> Array:
    return _autoregressive(rows[..., :1], frequencies)


def _mixed(rows: Array, frequencies: Array) -> Array:
    """ARMA(1, 1), which includes differenced noise, and slow noise on a white floor."""
    return np.asarray(_first_order(rows, frequencies) / _first_order(-rows[..., 1:], frequencies))


def _averaged(rows: Array, frequencies: Array) -> Array:
    """A sum over a whole number of samples, above a white floor. The sinc averages its ripple over each band."""
    width = rows[..., :1].round()
    ripple = np.cos(width * frequencies) * np.sinc(width * np.gradient(frequencies) / (2 * np.pi))
    return np.asarray((1 - ripple) / (1 - np.cos(frequencies)) + exp(rows[..., 1:]))


def _blurred(rows: Array, frequencies: Array) -> Array:
    """Behind a Gaussian filter, above a white floor."""
    width = rows[..., :1].clip(0, WIDEST_BLUR)
    gains = sum(exp(-((width * (frequencies - alias)) ** 2) / 2) for alias in (0, 2 * np.pi))
    return np.asarray(gains**2 + exp(rows[..., 1:]))


PLAIN = Form(0, np.zeros((1, 0)))
WALK = Form(1, grid(np.arange(-7.0, 4.0, 1.5)), roughness=_walk)
TEXTURED = Form(3.75, grid([1, 3, 5.5, 9], [-3.5, -2.5, -1.5, -0.7, 0], [0.4, 2]), roughness=_texture)
AR1 = Form(1.5, grid([0, -0.3, 0.1, 0.2, 0.45, 0.7, 0.85, 0.94, 0.985]), _first_order, 1)
AR2 = Form(2.5, grid([-0.5, 0.4, 0.8, 1.1], [-0.3, -0.5]), _autoregressive, 2)
ARMA = Form(2.5, grid([0, 0.5, 0.9], [-0.6, 0.5]), _mixed, 24)
AVERAGED = Form(2.5, grid(np.arange(2, WIDEST_AVERAGE + 1), [-4.6]), _averaged, 4 * WIDEST_AVERAGE)
BLURRED = Form(2.5, grid([0.6, 0.8, 1.1, 1.4], [-9, -5]), _blurred, 24)
TEXTURED_AR1 = Form(4.75, grid([0.5], [2, 4, 6, 9], [-3.5, -2.7, -2, -1.2], [2]), _first_order, 1, _texture)
INDEPENDENT, CORRELATED = (PLAIN, WALK, TEXTURED), (AR1, AR2, ARMA, AVERAGED, BLURRED, TEXTURED_AR1)
