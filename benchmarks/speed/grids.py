"""Linear families on grids, beside their floor: one smoothing by SciPy's DCT."""

import tracemalloc

import numpy as np
from scipy import fft

import rgcv_framework as rgcv
from benchmarks.harness import Timing, in_turn, photograph

SIGMA = 0.05


def dct_smoothing(image, h=1.0):
    rows, columns = (4 * np.sin(np.pi * np.arange(n) / (2 * n)) ** 2 for n in image.shape)
    gains = 1 / (1 + h * (rows[:, None] + columns) ** 2)
    return fft.idctn(gains * fft.dctn(image, norm="ortho"), norm="ortho")


def run(scale):
    side = 2048 if scale == 1 else 6400
    clean = np.tile(photograph("camera"), (13, 13))[:side, :side]
    image = clean + SIGMA * np.random.default_rng(0).standard_normal(clean.shape)
    for family, sigma, target in [("tikhonov", SIGMA, 2), ("tikhonov", None, 3), ("kernel", SIGMA, None)]:

        def job(family=family, sigma=sigma):
            return rgcv.denoise(image, family, sigma=sigma, workers=1).to_dict()

        seconds, floor = in_turn(job, lambda: dct_smoothing(image), rounds=5 if scale == 1 else 2)
        tracemalloc.start()
        job()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        label = f"`{family}`, {side} x {side}, {'sigma given' if sigma else 'blind'}"
        note = f"allocates {peak / image.nbytes:.1f} times the image"
        yield Timing(label, seconds, "one SciPy DCT smoothing", floor, target, peak / 2**20, note)
