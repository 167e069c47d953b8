"""The default call beside R's smooth.spline, and local linear regression beside statsmodels' KernelReg."""

import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import rgcv_framework as rgcv
from benchmarks.harness import Timing, isolated, run_r, timed

SMOOTH_SPLINE = """
arguments <- commandArgs(TRUE)
n <- as.integer(arguments[2])
data <- matrix(readBin(arguments[1], "double", 3 * n), n)
seconds <- system.time(fit <- smooth.spline(data[, 1], data[, 2]))[["elapsed"]]
cat(seconds, mean((predict(fit, data[, 1])$y - data[, 3])^2))
"""
#: KernelReg's search takes minutes, so one evaluation is timed, and their number is counted on this many points.
KERNEL_REG_SUBSET = 400


def sample(n):
    rng = np.random.default_rng(0)
    x = rng.random(n)
    truth = np.sin(2 * np.pi * x) + np.exp(-200 * (x - 0.6) ** 2)
    return x, truth + 0.3 * rng.normal(size=n), truth


def ours(n, family):
    x, y, truth = sample(n)

    def call(rows=slice(None)):
        result = rgcv.smooth(x[rows], y[rows], family)
        return result.fit, result.interval(), result.regret, result.verdict

    call(slice(1000))
    seconds, (fit, *_) = timed(call, 3 if n <= 10**6 else 1)
    return seconds, float(np.mean((fit - truth) ** 2))


def smooth_spline(n):
    with tempfile.TemporaryDirectory() as folder:
        np.array(sample(n)).tofile(path := Path(folder) / "sample")
        return run_r(SMOOTH_SPLINE, path, n)


def kernel_reg(n):
    """Seconds for KernelReg's cross-validation: one evaluation at size n, times the number that it takes."""
    from statsmodels.nonparametric.kernel_regression import KernelReg

    evaluations = []

    class Counting(KernelReg):
        def cv_loo(self, bw, func):
            evaluations.append(bw)
            return super().cv_loo(bw, func)

    x, y, _ = sample(n)
    Counting(y[:KERNEL_REG_SUBSET], x[:KERNEL_REG_SUBSET], "c", rng=0)
    model = KernelReg(y, x, "c", bw=[0.01], rng=0)
    return timed(lambda: model.cv_loo(model.bw, model.est["ll"]))[0] * len(evaluations), len(evaluations)


def run(scale: int) -> Iterator[Timing]:
    n = 10**6 * scale
    (seconds, error), peak = isolated(ours, n, "spline")
    peer_seconds, peer_error = smooth_spline(n)
    note = f"squared error {error / peer_error:.2f} of the peer's"
    yield Timing(f"spline, {n:,} random x", seconds, "R smooth.spline", peer_seconds, 0.15, peak, note)

    n = 10**4 * scale
    (seconds, _), peak = isolated(ours, n, "local")
    peer_seconds, note = math.nan, "the peer would take hours"
    if scale == 1:
        peer_seconds, count = kernel_reg(n)
        note = f"peer: one evaluation timed, times the {count} that its search takes on {KERNEL_REG_SUBSET} points"
    yield Timing(
        f"local linear, {n:,} random x", seconds, "statsmodels KernelReg", peer_seconds, 0.01, peak, note
    )
