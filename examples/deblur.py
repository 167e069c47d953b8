"""Undo a one-sided motion blur in a frame that was cut from a larger scene."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage
from skimage import data

import rgcv_framework as rgcv

psf = np.array([[0.0] * 8 + [1 / 9] * 9])
scene = data.camera() / 255
frame = np.s_[60:316, 140:396]
truth = scene[frame]
blurred = ndimage.convolve(scene, psf)[frame] + 0.01 * np.random.default_rng(0).normal(size=truth.shape)

selection = rgcv.deconvolve(blurred, psf)
print(selection, *selection.reasons, sep="\n")

figure, axes = plt.subplots(1, 3, figsize=(12, 4.4), layout="constrained")
pictures = {"Blurred": blurred, "Solution": selection.solution, "Truth": truth}
for axis, (name, image) in zip(axes, pictures.items(), strict=True):
    axis.imshow(image, cmap="gray", vmin=0, vmax=1)
    error = np.mean((image - truth) ** 2)
    axis.set_title(f"{name}: {-10 * np.log10(error):.1f} dB" if error else name)
    axis.set_axis_off()
Path("out").mkdir(exist_ok=True)
figure.savefig("out/deblur.png", dpi=100)
