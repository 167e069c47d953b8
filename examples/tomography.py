"""Reconstruct a phantom from noisy projections, through PyLops operators (`pip install pylops`)."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pylops
from scipy import sparse
from skimage import data, transform

import rgcv_framework as rgcv

SIDE, ANGLES, DETECTORS = 48, 60, 70


def projection(angle):
    """Each pixel is shared between the two detectors nearest to its shadow."""
    rows, columns = np.mgrid[:SIDE, :SIDE].reshape(2, -1) - (SIDE - 1) / 2
    left, share = np.divmod(columns * np.cos(angle) + rows * np.sin(angle) + (DETECTORS - 1) / 2, 1)
    places = np.concatenate([left, left + 1]).astype(int), np.tile(np.arange(SIDE**2), 2)
    return sparse.csr_array((np.concatenate([1 - share, share]), places), shape=(DETECTORS, SIDE**2))


K = pylops.MatrixMult(sparse.vstack([projection(angle) for angle in np.arange(ANGLES) * np.pi / ANGLES]))
K.dims, K.dimsd = (SIDE, SIDE), (ANGLES, DETECTORS)
truth = transform.resize(data.shepp_logan_phantom(), K.dims, anti_aliasing=True)
sinogram = K @ truth + 0.3 * np.random.default_rng(0).normal(size=K.dimsd)

images = {"Truth": truth}
for name, penalty in {"Identity": None, "Gradient": pylops.Gradient(K.dims, kind="forward")}.items():
    selection = rgcv.regularize(K, sinogram, penalty, matrix_free=True)
    error = np.linalg.norm(selection.solution - truth) / np.linalg.norm(truth)
    images[f"{name} penalty: {error:.0%} error"] = selection.solution
    print(name, selection)

figure, axes = plt.subplots(1, 4, figsize=(14, 3.9), layout="constrained")
axes[0].imshow(sinogram, cmap="gray", aspect="auto")
axes[0].set(title="Sinogram", xlabel="Detector", ylabel="Angle")
for axis, (title, image) in zip(axes[1:], images.items(), strict=True):
    axis.imshow(image, cmap="gray", vmin=0, vmax=0.6)
    axis.set_title(title)
    axis.set_axis_off()
Path("out").mkdir(exist_ok=True)
figure.savefig("out/tomography.png", dpi=100)
