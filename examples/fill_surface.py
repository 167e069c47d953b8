"""Recover one landscape twice: from a height map with holes, and from scattered soundings."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import rgcv_framework as rgcv


def landscape(east, north):
    hill = 60 * np.exp(-((east - 70) ** 2 + (north - 45) ** 2) / 500)
    return hill + 25 * np.sin(east / 17) * np.cos(north / 23) + 0.2 * north


rng = np.random.default_rng(0)
north, east = np.mgrid[:100, :130]
truth = landscape(east, north)

heights = truth + 4 * rng.normal(size=truth.shape)
heights[(rng.random(truth.shape) < 0.3) | (np.hypot(east - 35, north - 60) < 14)] = np.nan
filled = rgcv.select(heights, "tikhonov")

points = rng.uniform([0, 0], [129, 99], (500, 2))
soundings = landscape(*points.T) + 4 * rng.normal(size=len(points))
plate = rgcv.smooth(points, soundings)
print(filled, plate, sep="\n")

figure, axes = plt.subplots(2, 2, figsize=(10, 8), layout="constrained", sharex=True, sharey=True)
colours = {"cmap": "viridis", "vmin": truth.min(), "vmax": truth.max()}
axes[0, 0].imshow(heights, origin="lower", **colours)
axes[0, 0].set_title("A height map with holes")
axes[1, 0].scatter(*points.T, c=soundings, s=14, **colours)
axes[1, 0].set(title="500 soundings", aspect="equal")
fits = {"tikhonov": filled.fit, "thin-plate": plate.predict(np.stack([east, north], axis=-1))}
for axis, (name, fit) in zip(axes[:, 1], fits.items(), strict=True):
    axis.imshow(fit, origin="lower", **colours)
    axis.contour(fit, colors="white", linewidths=0.6)
    axis.set_title(f"{name}: rms error {np.sqrt(np.mean((fit - truth) ** 2)):.2f}, from noise of 4")
Path("out").mkdir(exist_ok=True)
figure.savefig("out/fill_surface.png", dpi=100)
