"""Curves that were written after the method's constants were frozen. Nothing may be tuned on them."""

import numpy as np
from scipy import signal, special

from .curves import filtered, peaks, white


def battery_discharge(rng):
    x = np.linspace(0, 1, 800)
    return white(rng, x, 3.7 + 0.5 * np.exp(-14 * x) - 0.3 * x - np.exp(25 * (x - 1)), 0.02)


def river_flow(rng):
    x = np.arange(730.0)
    storms = signal.lfilter([1], [1, -1.5, 0.56], rng.exponential(4, len(x)) * (rng.random(len(x)) < 0.03))
    truth = 10 + 4 * np.cos(x / 58) + storms
    return white(rng, x, truth, 0.06 * truth)


def rotation_curve(rng):
    x = np.sort(rng.exponential(6, 90))
    return white(rng, x, 220 * np.tanh(x / 2.5) + 30 * x * np.exp(-x / 3), 8 + x)


def cooling_with_a_thermostat(rng):
    x = np.arange(1440.0)
    heating = signal.square(2 * np.pi * x / rng.uniform(80, 110), 0.35)
    return white(rng, x, 20 + signal.lfilter([0.04], [1, -0.98], heating), 0.1)


def pulse_wave(rng):
    x = np.arange(2000.0) / 100
    phase = (1.2 * x + 0.1 * np.sin(1.5 * x + rng.uniform(0, 6))) % 1
    beat = np.exp(-(((phase - 0.25) / 0.1) ** 2)) + 0.4 * np.exp(-(((phase - 0.55) / 0.12) ** 2))
    return white(rng, x, beat + 0.3 * np.sin(x / 3), 0.1)


def mortality_by_age(rng):
    x = np.arange(100.0)
    truth = np.log(0.004 * np.exp(-x) + 0.0005 * np.exp(-(((x - 22) / 7) ** 2)) + 6e-5 * np.exp(x / 12))
    return white(rng, x, truth, 0.02 + 0.003 * np.exp(-truth / 2))


def sea_level(rng):
    x = np.arange(1200.0) / 12
    truth = 1.2 * x + 0.008 * x**2 + 10 * np.sin(x / 10)
    return x, truth + 18 * filtered(rng, len(x), [1], [1, -0.55]), truth


def raman_spectrum(rng):
    x = np.arange(1024.0)
    truth = 400 * np.exp(-x / 900) + peaks(rng, x, 9, (4, 14), (40, 500), lambda z: 1 / (1 + z * z))
    return x, rng.poisson(truth) + rng.normal(0, 5, len(x)), truth


def step_response(rng):
    x = np.linspace(-2, 14, 500)
    since = np.maximum(x, 0)
    return white(rng, x, 1 - np.exp(-since / 3) * np.cos(rng.uniform(2, 3) * since), 0.08)


def melting_curve(rng):
    x = np.linspace(25, 95, 71)
    return white(rng, x, 0.002 * x + special.expit((x - 55) / 2) + 0.5 * special.expit((x - 78) / 1.5), 0.03)


def variable_star(rng):
    x = np.sort(rng.random(300))
    return white(rng, x, 12 - np.arctan2(np.sin(2 * np.pi * x), 1.25 - np.cos(2 * np.pi * x)) / 2, 0.06)


def well_log(rng):
    x = np.arange(1600.0)
    beds = rng.normal(size=60)[np.cumsum(rng.random(len(x)) < 0.015)]
    return white(rng, x, np.convolve(beds, signal.windows.hann(11) / 5, "same"), 0.25)


def bicycle_counts(rng):
    x = np.arange(24.0 * 14)
    hour = x % 24
    truth = 5 + 60 * np.exp(-(((hour - 8) / 1.5) ** 2)) + 75 * np.exp(-(((hour - 17) / 2.5) ** 2))
    return x, rng.poisson(truth).astype(float), truth


def tracked_position(rng):
    x = np.cumsum(rng.uniform(0.5, 1.5, 700))
    truth = 40 * np.sin(x / 90 + rng.uniform(0, 6)) + 8 * np.sin(x / 19)
    return x, truth + 2 * filtered(rng, len(x), [1], [1, -0.4]), truth


def wages_by_age(rng):
    x = np.sort(rng.integers(18, 66, 1500)).astype(float)
    truth = 30 * (1 - np.exp(-(x - 16) / 9)) - 0.004 * (x - 40) ** 2
    return x, truth * rng.gamma(9, 1 / 9, len(x)), truth


def interferogram(rng):
    x = np.linspace(-60, 60, 1400)
    return white(rng, x, np.sinc(x / 14) * np.cos(2.2 * x + rng.uniform(0, 6)), 0.05)


UNSEEN_CURVES = {
    case.__name__.replace("_", " "): case
    for case in (
        *(
            battery_discharge,
            river_flow,
            rotation_curve,
            cooling_with_a_thermostat,
            pulse_wave,
            mortality_by_age,
        ),
        *(sea_level, raman_spectrum, step_response, melting_curve, variable_star, well_log, bicycle_counts),
        *(tracked_position, wages_by_age, interferogram),
    )
}
