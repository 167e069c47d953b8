"""Hard curves. Each function of `CURVES` takes a generator and returns `(x, y, truth)`."""

import numpy as np
from scipy import ndimage, signal

CURVES = {}


def curve(function):
    CURVES[function.__name__.replace("_", " ")] = function
    return function


def white(rng, x, truth, sigma):
    return x, truth + sigma * rng.standard_normal(len(x)), truth


def filtered(rng, count, ma, ar=(1.0,)):
    """An ARMA sequence of unit variance."""
    gain = np.linalg.norm(signal.lfilter(ma, ar, np.eye(1, 2000)[0]))
    return signal.lfilter(ma, ar, rng.standard_normal(2000 + count))[2000:] / gain


def peaks(rng, x, count, widths, heights, shape=lambda z: np.exp(-z * z / 2)):
    centres = rng.uniform(x[0], x[-1], (count, 1))
    return rng.uniform(*heights, count) @ shape((x - centres) / rng.uniform(*widths, (count, 1)))


def hills(x):
    u = (x - x[0]) / (x[-1] - x[0])
    return np.sin(7 * u) + np.exp(-40 * (u - 0.6) ** 2)


# Rough signals under white noise.


@curve
def weierstrass(rng):
    x = np.linspace(0, 1, 1500)
    octaves = np.arange(8)[:, None]
    truth = np.sum(0.62**octaves * np.cos(2 * np.pi * (2.0**octaves * x + rng.random((8, 1)))), axis=0)
    return white(rng, x, truth, 0.15)


@curve
def brownian_path(rng):
    x = np.arange(1200.0)
    return white(rng, x, np.cumsum(rng.standard_normal(1200)), 2.0)


@curve
def band_limited(rng):
    x = np.arange(2500.0)
    truth = ndimage.gaussian_filter1d(rng.standard_normal(2500), 3.0)
    return white(rng, x, truth / truth.std(), 0.3)


@curve
def terrain_on_random_sites(rng):
    x = np.sort(rng.random(900))
    waves = np.arange(1, 120)[:, None]
    truth = np.sum(np.cos(2 * np.pi * (waves * x + rng.random(waves.shape))) / waves, axis=0)
    return white(rng, x, truth, 0.2)


# Periodic and chirped.


@curve
def tides(rng):
    x = np.arange(24.0 * 45)
    periods, heights = np.array([[12.42], [12.0], [23.93], [25.82]]), np.array([1.0, 0.4, 0.3, 0.2])
    return white(rng, x, heights @ np.cos(2 * np.pi * (x / periods + rng.random((4, 1)))), 0.15)


@curve
def heartbeat(rng):
    x = np.arange(3000.0)
    lags = x - np.cumsum(rng.normal(150, 8, (20, 1)), axis=0)
    waves = ((0.15, -30, 6), (1.0, 0, 2), (-0.25, 6, 2), (0.3, 45, 10))
    truth = sum(height * np.exp(-0.5 * ((lags - at) / width) ** 2).sum(axis=0) for height, at, width in waves)
    return white(rng, x, truth, 0.05)


@curve
def sawtooth(rng):
    x = np.arange(1000.0)
    return white(rng, x, signal.sawtooth(2 * np.pi * x / rng.uniform(50, 70)), 0.2)


@curve
def monthly_sales(rng):
    x = np.arange(144.0)
    season = 1 + 0.2 * np.sin(2 * np.pi * x / 12) + 0.08 * np.cos(2 * np.pi * x / 6 + rng.uniform(0, 6))
    truth = 100 * np.exp(x / 110) * season
    return white(rng, x, truth, 0.03 * truth)


@curve
def ringing(rng):
    x = np.arange(800.0)
    return white(rng, x, np.exp(-x / 250) * np.cos(2 * np.pi * x / rng.uniform(12, 18)), 0.1)


@curve
def falling_chirp(rng):
    x = np.linspace(0, 1, 1200)
    return white(rng, x, np.sin(110 * np.log(x + 0.15) + rng.uniform(0, 6)), 0.25)


@curve
def vibrato(rng):
    x = np.arange(4000.0)
    return white(rng, x, np.sin(x / 5 + 14 * np.sin(x / 170 + rng.uniform(0, 6))), 0.5)


@curve
def wave_packets(rng):
    x = np.arange(2000.0)
    return white(
        rng, x, peaks(rng, x, 6, (25, 50), (1, 2), lambda z: np.exp(-z * z / 2) * np.cos(9 * z)), 0.2
    )


# Spikes and steps.


@curve
def chromatogram(rng):
    x = np.arange(2000.0)
    return white(rng, x, 1 + x / 1500 + peaks(rng, x, 30, (2, 6), (0.5, 10)), 0.15)


@curve
def diffraction_counts(rng):
    x = np.arange(1500.0)
    truth = 20 + peaks(rng, x, 14, (2, 5), (100, 3000), lambda z: 1 / (1 + z * z))
    return x, rng.poisson(truth).astype(float), truth


@curve
def calcium_transients(rng):
    x = np.arange(2000.0)
    return white(rng, x, signal.lfilter([1], [1, -0.93], 1.0 * (rng.random(2000) < 0.015)), 0.15)


@curve
def telegraph(rng):
    x = np.arange(1500.0)
    return white(rng, x, np.cumsum(rng.random(1500) < 0.03) % 2.0, 0.2)


@curve
def staircase(rng):
    x = np.sort(rng.random(400))
    return white(rng, x, np.floor(9 * x + rng.random()), 0.15)


# Awkward designs.


@curve
def impedance_sweep(rng):
    x = np.logspace(0, 6, 300)
    return white(rng, x, 3 / (1 + (x / 30) ** 2) + 2 / (1 + (x / 2e4) ** 2), 0.08)


@curve
def lognormal_doses(rng):
    x = np.sort(rng.lognormal(0, 2.5, 800))
    return white(rng, x, np.tanh(np.log(x)) + 0.5 * np.cos(np.log(x)), 0.15)


@curve
def observing_nights(rng):
    x = np.sort((rng.choice(60, (15, 1), replace=False) + 0.3 * rng.random((15, 30))).ravel())
    return white(rng, x, np.sin(2 * np.pi * x / 1.7), 0.15)


@curve
def replicated_levels(rng):
    x = np.repeat(np.arange(25.0), 8)
    return white(rng, x, np.sin(x / 1.5), 0.1 + x / 40)


# Uneven noise.


@curve
def noisy_band_edges(rng):
    x = np.linspace(-1, 1, 1000)
    return white(rng, x, hills(x), 0.05 + 30 * x**16)


@curve
def bursts_of_interference(rng):
    x = np.arange(1500.0)
    loud = np.repeat(rng.permutation(30) < 4, 50)
    return white(rng, x, hills(x), np.where(loud, 3.0, 0.1))


@curve
def decay_with_relative_error(rng):
    x = np.linspace(0, 8, 400)
    truth = 1000 * np.exp(-x) + 5 * np.exp(-x / 6)
    return white(rng, x, truth, 0.08 * truth)


@curve
def volatile_returns(rng):
    x = np.arange(2000.0)
    return white(rng, x, hills(x), 0.3 * np.exp(0.8 * filtered(rng, 2000, [1], [1, -0.98])))


# Noise that is really correlated.


@curve
def boxcar_averaged_sensor(rng):
    x = np.arange(1500.0)
    return x, hills(x) + 0.3 * filtered(rng, 1500, np.ones(5)), hills(x)


@curve
def resonant_noise(rng):
    x = np.arange(1200.0)
    return x, hills(x) + 0.3 * filtered(rng, 1200, [1], [1, -1.0, 0.5]), hills(x)


@curve
def differenced_noise(rng):
    x = np.arange(600.0)
    return x, hills(x) + 0.4 * filtered(rng, 600, [1, -0.8]), hills(x)


@curve
def drift_and_hiss(rng):
    x = np.arange(3000.0)
    drift = 0.2 * filtered(rng, 3000, [1], [1, -0.85])
    return x, hills(x) + drift + 0.15 * rng.standard_normal(3000), hills(x)


@curve
def peaks_in_red_noise(rng):
    x = np.arange(2000.0)
    truth = peaks(rng, x, 12, (6, 15), (2, 6))
    return x, truth + 0.3 * filtered(rng, 2000, [1], [1, -0.6]), truth


@curve
def seasons_and_weather(rng):
    x = np.arange(365.0 * 8)
    season = np.cos(2 * np.pi * x / 365.25)
    return x, 10 - 9 * season + (3 + season) * filtered(rng, len(x), [1], [1, -0.75]), 10 - 9 * season


# Short and long.


@curve
def sixteen_points(rng):
    x = np.arange(16.0)
    return white(rng, x, 5 / (1 + np.exp(7 - x)), 0.4)


@curve
def short_oscillation(rng):
    x = np.arange(60.0)
    return white(rng, x, np.sin(2 * np.pi * x / rng.uniform(7, 10)) + x / 40, 0.25)


@curve
def short_red_record(rng):
    x = np.arange(70.0)
    return x, hills(x) + 0.3 * filtered(rng, 70, [1], [1, -0.5]), hills(x)


@curve
def long_hum(rng):
    x = np.arange(40_000.0)
    return white(rng, x, hills(x) + (1 + 0.5 * np.sin(x / 900)) * np.sin(x / 6 + np.sin(x / 300)), 0.4)


@curve
def long_red_record(rng):
    x = np.arange(50_000.0)
    truth = hills(x) + 0.5 * np.sin(x / 400)
    return x, truth + 0.5 * filtered(rng, len(x), [1], [1, -0.9]), truth
