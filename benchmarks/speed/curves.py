"""The default call beside R's smooth.spline, and local linear regression beside statsmodels' KernelReg."""

import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import rgcv_framework as rgcv
from benchmarks.harness import Timing, in_turn, isolated, run_r

SMOOTH_SPLINE = """
arguments <- commandArgs(TRUE)
n <- as.integer(arguments[2])
data <- matrix(readBin(arguments[1], "double", 3 * n), n)
seconds <- sum(system.time(fit <- smooth.spline(data[, 1], data[, 2]))[1:2])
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
    """Seconds for a tenth of the points and for all, and the squared error."""
    x, y, truth = sample(n)

    def call(count):
        result = rgcv.smooth(x[:count], y[:count], family, workers=1)
        return result.fit, result.interval(), result.regret, result.verdict

    error = float(np.mean((call(n)[0] - truth) ** 2))
    return *in_turn(lambda: call(n // 10), lambda: call(n)), error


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
    return in_turn(lambda: model.cv_loo(model.bw, model.est["ll"]), rounds=1)[0] * len(evaluations), len(
        evaluations
    )


def run(scale: int) -> Iterator[Timing]:
    n = 10**6 * scale
    (tenth, seconds, error), peak = isolated(ours, n, "spline")
    peer_seconds, peer_error = smooth_spline(n)
    note = f"squared error {error / peer_error:.2f} of the peer's; {seconds / tenth:.1f} times the time of n / 10"
    yield Timing(f"spline, {n:,} random x", seconds, "R smooth.spline", peer_seconds, 0.15, peak, note)

    n = 10**4 * scale
    (_, seconds, _), peak = isolated(ours, n, "local")
    peer_seconds, note = math.nan, "the peer would take hours"
    if scale == 1:
        peer_seconds, count = kernel_reg(n)
        note = f"peer: one evaluation timed, times the {count} that its search takes on {KERNEL_REG_SUBSET} points"
    yield Timing(
        f"local linear, {n:,} random x", seconds, "statsmodels KernelReg", peer_seconds, 0.01, peak, note
    )
