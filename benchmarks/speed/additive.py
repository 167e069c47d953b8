"""Additive models beside mgcv's `bam(discrete=TRUE)`, with all replicates and the verdict, in CPU time."""

import math
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import special

import rgcv_framework as rgcv
from benchmarks.harness import Timing, isolated, run_r
from benchmarks.quality.additive import simulate

BAM = """
suppressMessages(library(mgcv)); a <- commandArgs(TRUE); k <- as.integer(a[2])
d <- as.data.frame(matrix(readBin(a[1], "double", file.size(a[1]) / 8), ncol = k + 1, byrow = TRUE))
names(d) <- c(paste0("x", 1:k), "y")
fit <- function(d) bam(reformulate(sprintf("s(x%d, bs = 'cr', k = 20)", 1:k), "y"), a[3], d, discrete = TRUE)
invisible(fit(d[1:400, ]))
cat(min(replicate(as.integer(a[4]), sum(system.time(fit(d))[1:2]))))
"""
PEER = "mgcv bam, discrete, bs='cr', k=20"
TARGETS = {"gaussian": 0.6, "poisson": 2.0, "binomial": 2.0}


def data(rows, terms, response):
    x, y, truth = simulate(0, terms, 0.0, rows)
    rng = np.random.default_rng(1)
    if response == "poisson":
        y = rng.poisson(np.exp(truth / 7))
    if response == "binomial":
        y = rng.uniform(size=rows) < special.expit((truth - 7) / 3)
    return x, y


def ours(rows, terms, response, repeats, family="spline"):
    (x, y), times = data(rows, terms, response), []
    rgcv.additive(x[:200, :2], y[:200], family, response=response)
    for _ in range(repeats):
        start = time.process_time()
        assert rgcv.additive(x, y, family, response=response, workers=1).verdict
        times.append(time.process_time() - start)
    return min(times)


def bam(rows, terms, response, repeats):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table"
        np.column_stack(data(rows, terms, response)).tofile(path)
        return float(run_r(BAM, path, terms, response, repeats)[0])


def run(scale: int) -> Iterator[Timing]:
    rows, repeats = 10**5 * scale, 3 if scale == 1 else 1
    for response, target in TARGETS.items():
        seconds, peak = isolated(ours, rows, 4, response, repeats)
        job = f"additive, {response}, 4 terms, {rows:,} rows"
        yield Timing(job, seconds, PEER, bam(rows, 4, response, repeats), target, peak, "CPU time")
    seconds, peak = isolated(ours, rows, 10, "gaussian", 1)
    job = f"additive, 10 terms, {rows:,} rows"
    yield Timing(job, seconds, PEER, bam(rows, 10, "gaussian", 1), None, peak, "CPU time")
    if scale == 1:
        seconds, peak = isolated(ours, 5000, 50, "gaussian", 1)
        yield Timing("additive, 50 terms, 5,000 rows", seconds, PEER, math.nan, None, peak, "CPU time")
