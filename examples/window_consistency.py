"""The cross-validated window estimate is consistent at each point (Collomb, Sarda and Vieu 1985).

As in their theorem, the criterion counts only an inner interval A, and h lies between two multiples of n^(-1/5).
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import rgcv_framework as rgcv

SIZES = (100, 300, 1000, 3000)
POINTS = np.array([0.25, 0.5, 0.75])
DATA_SETS = 20


def regression(x):
    return np.sin(2 * np.pi * x)


def errors_at_points(n, rng):
    x = rng.random(n)
    y = regression(x) + rng.uniform(-0.5, 0.5, n)
    inner, bounds = (x >= 0.2) & (x <= 0.8), (0.1 * n**-0.2, n**-0.2)
    result = rgcv.smooth(x, y, "window", criterion="cv", focus=inner, bounds=bounds, replicates=0)
    return result.predict(POINTS) - regression(POINTS)


rng = np.random.default_rng(1985)
errors = np.array([[errors_at_points(n, rng) for _ in range(DATA_SETS)] for n in SIZES])
rms = np.sqrt(np.mean(errors**2, axis=1))

print("root-mean-square error at x =", *POINTS)
for n, row in zip(SIZES, rms, strict=True):
    print(f"n = {n:4}:", *(f"{error:.3f}" for error in row))

figure = Figure(figsize=(5, 3.5), layout="constrained")
axes = figure.subplots()
axes.loglog(SIZES, rms, "o-", label=[f"x = {point}" for point in POINTS])
axes.loglog(SIZES, rms[0].mean() * (np.array(SIZES) / SIZES[0]) ** -0.4, "k--", label="$n^{-2/5}$")
axes.set(xlabel="n", ylabel="root-mean-square error")
axes.legend()
Path("out").mkdir(exist_ok=True)
figure.savefig("out/window_consistency.png", dpi=120)
