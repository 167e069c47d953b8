"""Inverse problems, grids with gaps and scattered surfaces, each beside one solve or its peer."""

import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import fft, ndimage
from scipy.sparse import linalg
from skimage import restoration

import rgcv_framework as rgcv
from benchmarks.harness import Timing, isolated, photograph, run_r, timed
from benchmarks.quality.photon_scenes import counted, gaussian_psf

REPLICATES = 200
TPS = """
suppressMessages(library(fields))
d <- as.matrix(read.table(commandArgs(TRUE)[1]))
seconds <- system.time(fit <- Tps(d[, 1:2], d[, 3], scale.type = "unscaled"))[["elapsed"]]
cat(seconds, mean((fit$fitted.values - d[, 4])^2))
"""


def picture(side):
    return ndimage.zoom(photograph("camera"), side / 512, order=1)


def operator(scale):
    side, calls = round(128 * scale**0.5), []

    def blur(v):
        return ndimage.gaussian_filter(v.reshape(side, side), 1.5).ravel()

    K = linalg.LinearOperator((side**2,) * 2, lambda v: calls.append(1) or blur(v), blur, dtype=float)
    y = blur(picture(side)) + 0.02 * np.random.default_rng(0).normal(size=side**2)
    seconds, selection = timed(lambda: rgcv.regularize(K, y, replicates=REPLICATES))
    ours = len(calls)
    peer, solved = timed(lambda: linalg.lsqr(K, y, damp=selection.h**0.5, atol=1e-6, btol=1e-6), 3)
    allowed = 3 * (REPLICATES + 5)
    note = f"{ours} products with K, {ours / solved[2]:.0f} times one solve's; at most {allowed} times are allowed"
    return Timing(f"regularize, {side**2:,} unknowns", seconds, "one LSQR solve", peer, allowed, note=note)


def scipy_solve(y, h):
    """Conjugate gradients with the complete grid's filter as the preconditioner."""
    seen, line = np.isfinite(y), 4 * np.sin(np.pi * np.arange(len(y)) / 2 / len(y)) ** 2
    gains = 1 / (seen.mean() + h * np.add.outer(line, line) ** 2)

    def on_grid(function):
        return linalg.LinearOperator(
            (y.size,) * 2, lambda v: function(v.reshape(y.shape)).ravel(), dtype=float
        )

    system = on_grid(lambda v: seen * v + h * ndimage.laplace(ndimage.laplace(v)))
    inverse = on_grid(lambda v: fft.idctn(gains * fft.dctn(v, workers=-1), workers=-1))
    return linalg.cg(system, np.nan_to_num(y).ravel(), rtol=1e-6, M=inverse)[0]


def gappy_grid(scale):
    side, rng = fft.next_fast_len(round(1024 * scale**0.5), real=True), np.random.default_rng(0)
    y = picture(side) + 0.1 * rng.normal(size=(side, side))
    y[rng.random(y.shape) < 0.3] = np.nan
    rgcv.select(y[:200, :200], "tikhonov")
    seconds, selection = timed(lambda: rgcv.select(y, "tikhonov"))
    solve = timed(lambda: selection.at(1.01 * selection.h))[0]
    note = f"{seconds / timed(lambda: scipy_solve(y, selection.h))[0]:.0f} times one solve by SciPy's preconditioned cg"
    return Timing(
        f"tikhonov, {side} x {side}, 30% missing", seconds, "one of its solves", solve, 25, note=note
    )


def motion_blur(scale):
    side, psf = round(512 * scale**0.5), np.array([[0] * 8 + [1 / 9] * 9])
    y = ndimage.convolve(picture(side), psf) + 0.01 * np.random.default_rng(0).normal(size=(side, side))
    seconds, selection = timed(lambda: rgcv.deconvolve(y, psf, family="tikhonov"))
    solve = timed(lambda: selection.at(1.01 * selection.h))[0]
    return Timing(
        f"deconvolve, tikhonov, {side} x {side}, one-sided blur", seconds, "one of its solves", solve
    )


def stack():
    """In CPU seconds, since the peer uses one core."""
    psf = gaussian_psf(2.5, 1.5, 1.5)
    y = counted("filaments", (32, 256, 256), psf, 300, np.random.default_rng(0))[1].astype(np.float32)
    tracemalloc.start()
    start = time.process_time()
    selection = rgcv.deconvolve(y, psf, workers=1)
    assert selection.solution.min() >= 0 and selection.reasons
    seconds, allocated = time.process_time() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    start = time.process_time()
    restoration.richardson_lucy(y, psf.astype(np.float32), 10, clip=False)
    peer = 10 * (time.process_time() - start)
    note = f"CPU time; it allocates {allocated / y.nbytes:.0f} times the float32 stack, where 40 are allowed"
    return Timing(
        "deconvolve, 32 x 256 x 256 photon counts",
        seconds,
        "100 of richardson_lucy's steps",
        peer,
        1,
        note=note,
    )


def soundings(n):
    rng = np.random.default_rng(0)
    x = rng.random((n, 2))
    truth = np.sin(8 * x[:, 0]) * np.cos(6 * x[:, 1]) + np.exp(-50 * np.sum((x - 0.6) ** 2, axis=1))
    return x, truth + 0.2 * rng.normal(size=n), truth


def plate(n):
    rgcv.smooth(*soundings(100)[:2])
    x, y, truth = soundings(n)
    seconds, selection = timed(lambda: rgcv.smooth(x, y))
    return seconds, float(np.mean((selection.fit - truth) ** 2))


def tps(n):
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(table := Path(folder) / "soundings.txt", np.column_stack(soundings(n)))
        return run_r(TPS, table)


def run(scale: int) -> Iterator[Timing]:
    yield operator(scale)
    yield gappy_grid(scale)
    yield motion_blur(scale)
    if scale == 1:
        yield stack()
        (seconds, error), (peer, peer_error) = plate(2000), tps(2000)
        note = f"its squared error is {error / peer_error:.3f} times the peer's"
        yield Timing("thin-plate, 2,000 points", seconds, "fields::Tps", peer, 0.5, note=note)
    n = 100_000 if scale == 1 else 2000 * scale
    (seconds, _), peak = isolated(plate, n)
    note = "the peer would need over a minute"
    yield Timing(f"thin-plate, {n:,} points", seconds, "fields::Tps", np.nan, peak_mb=peak, note=note)
