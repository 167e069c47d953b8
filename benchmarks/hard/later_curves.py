"""More hard curves."""

import numpy as np
from scipy import integrate, special

from .curves import filtered, peaks, white


def epidemic(rng):
    x = np.arange(240.0)
    truth = 8 + peaks(rng, x, 3, (12, 25), (80, 400))
    return x, rng.poisson(truth).astype(float), truth


def growth_chart(rng):
    x = np.sort(18 * rng.random(350) ** 1.5)
    truth = 50 + 32 * np.sqrt(x) ** 0.9 + 12 * special.expit(x - 13)
    return white(rng, x, truth, 0.04 * truth)


def titration(rng):
    x = np.linspace(0, 50, 120)
    return white(rng, x, 7 + np.arcsinh(3 * (x - rng.uniform(20, 30))), 0.12)


def drug_doses(rng):
    x = np.arange(0, 96, 0.25)
    since = np.maximum(x - np.arange(0, 96, 12)[:, None], 0)
    truth = np.sum(np.exp(-since / 9) - np.exp(-since), axis=0)
    return white(rng, x, truth, 0.06)


def transit(rng):
    x = np.linspace(-1, 1, 1800)
    truth = 1 - 0.01 * np.sqrt(np.maximum(1 - (x / 0.2) ** 2, 0)) + 0.003 * x**2
    return x, truth + 0.002 * filtered(rng, len(x), [1], [1, -0.4]), truth


def predator_and_prey(rng):
    x = np.linspace(0, 45, 450)
    start = [rng.uniform(2, 3), 1]
    truth = integrate.odeint(lambda z, _: [z[0] * (1 - z[1]), z[1] * (z[0] - 1)], start, x)[:, 0]
    return white(rng, x, truth, 0.15)


def airy_fringes(rng):
    x = np.linspace(-40, 6, 900)
    return white(rng, x, special.airy(x)[0], 0.06)


def absorption_lines(rng):
    x = np.linspace(400, 700, 2500)
    truth = 300 * np.exp(-(((x - 520) / 200) ** 2) - peaks(rng, x, 40, (0.3, 1), (0.05, 0.8)))
    return white(rng, x, truth, 0.5 * np.sqrt(truth))


def office_power(rng):
    x = np.arange(24.0 * 28)
    truth = 20 + 30 * np.exp(-(((x % 24 - 13) / 5) ** 4)) * (x // 24 % 7 < 5)
    return x, truth + 3 * filtered(rng, len(x), [1], [1, -0.3]), truth


def skewed_design(rng):
    x = np.sort(rng.beta(2, 5, 250))
    truth = np.sin(9 * x + rng.uniform(0, 6))
    return x, truth + 0.25 * rng.laplace(size=len(x)), truth


def tree_rings(rng):
    x = np.arange(600.0)
    truth = 1 + 2 * np.exp(-x / 120) + 0.3 * np.sin(x / 35)
    return x, truth + 0.25 * filtered(rng, len(x), [1, 0.3], [1, -0.4]), truth


def dose_response(rng):
    x = np.repeat(np.arange(12.0), 4)
    return white(rng, x, 100 * special.expit(1.2 * (x - rng.uniform(4, 7))), 7)


def stress_and_strain(rng):
    x = np.linspace(0, 1, 700)
    return white(rng, x, np.minimum(8 * x, 1 + 0.6 * x - 0.7 * x**4), 0.03)


def station_with_outages(rng):
    x = np.flatnonzero(np.repeat(rng.random(60) < 0.75, 20)).astype(float)
    truth = 5 * np.sin(x / 58) + np.sin(x / 11)
    return x, truth + filtered(rng, 1200, [1], [1, -0.5])[x.astype(int)], truth


def gait(rng):
    x = np.arange(1500.0)
    phase = 2 * np.pi * np.cumsum(1 + 0.05 * filtered(rng, len(x), [1], [1, -0.99])) / 55
    return white(rng, x, np.sin(phase) + 0.5 * np.sin(2 * phase + 1) + 0.2 * np.sin(4 * phase) + x / 100, 0.3)


def opinion_polls(rng):
    x = np.sort(rng.uniform(0, 1000, 400))
    truth = 0.4 + 0.06 * np.sin(x / 130 + rng.uniform(0, 6)) + 0.04 * special.expit((x - 600) / 15)
    return x, rng.binomial(800, truth) / 800, truth


LATER_CURVES = {
    case.__name__.replace("_", " "): case
    for case in (
        *(epidemic, growth_chart, titration, drug_doses, transit, predator_and_prey, airy_fringes),
        *(absorption_lines, office_power, skewed_design, tree_rings, dose_response, stress_and_strain),
        *(station_with_outages, gait, opinion_polls),
    )
}
