"""Draw the picture at the top of the README, into out/overview.png.

The photograph is scikit-image's bundled `camera`, by Lav Varshney (CC0).
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from skimage import data

import rgcv_framework as rgcv

BLUE, ORANGE, GREY = "#1f5fa8", "#d9730d", "#9aa0a6"
rng = np.random.default_rng(1)
noisy = data.camera()[40:296, 140:396] / 255 + rng.normal(0, 0.1, (256, 256))
image = rgcv.denoise(noisy)
x = np.sort(rng.random(200))
y = np.sin(9 * x**1.5) + rng.normal(0, 0.35, 200)
curve = rgcv.smooth(x, y)

figure = Figure(figsize=(12, 3.3), layout="constrained")
before, after, fitted, choices = figure.subplots(1, 4, width_ratios=[1, 1, 1.3, 1.1])
for axes, pixels, title in [(before, noisy, "Noisy"), (after, image.fit, f"rgcv.denoise: {image.verdict}")]:
    axes.imshow(pixels, cmap="gray", vmin=0, vmax=1)
    axes.set(title=title, xticks=[], yticks=[])

fitted.plot(x, y, ".", color=GREY, markersize=4)
fitted.plot(x, np.transpose([curve.at(h) for h in curve.interval()]), color=ORANGE, linewidth=1)
fitted.plot(x, curve.fit, color=BLUE, linewidth=2)
fitted.set(title=f"rgcv.smooth: {curve.verdict}", xticks=[], yticks=[])

replicates = curve.choices.aug
choices.hist(replicates, np.geomspace(replicates.min(), replicates.max(), 25), color=GREY)
choices.axvline(curve.h, color=BLUE, linewidth=2, label="choice")
choices.vlines(curve.interval(), 0, 1, ORANGE, transform=choices.get_xaxis_transform(), label="95% interval")
choices.set(title="Where the best h may lie", xscale="log", xlabel="h", yticks=[])
choices.legend(loc="upper left", framealpha=1)

Path("out").mkdir(exist_ok=True)
figure.savefig("out/overview.png", dpi=110)
