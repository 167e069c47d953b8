"""Additive models beside mgcv's `gam`, with all replicates and the verdict."""

import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import rgcv_framework as rgcv
from benchmarks.harness import Timing, isolated, run_r, timed
from benchmarks.quality.additive import simulate

# Cubic regression splines are mgcv's fastest basis; its default, thin-plate, is several times slower to set up.
GAM = """
suppressMessages(library(mgcv)); a <- commandArgs(TRUE); k <- as.integer(a[2])
d <- as.data.frame(matrix(readBin(a[1], "double", file.size(a[1]) / 8), ncol = k + 1, byrow = TRUE))
names(d) <- c(paste0("x", 1:k), "y")
model <- reformulate(sprintf("s(x%d, bs = 'cr', k = 20)", 1:k), "y")
invisible(gam(model, data = d[1:400, ]))
cat(system.time(gam(model, data = d, method = "GCV.Cp"))[["elapsed"]])
"""
PEER = "mgcv gam, GCV, bs='cr', k=20"


def ours(rows, terms, family, repeats):
    x, y, _ = simulate(0, terms, 0.0, rows)
    rgcv.additive(x[:200, :2], y[:200])
    return timed(lambda: rgcv.additive(x, y, family).verdict, repeats)[0]


def gam(rows, terms):
    x, y, _ = simulate(0, terms, 0.0, rows)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table"
        np.column_stack([x, y]).tofile(path)
        return float(run_r(GAM, path, terms)[0])


def run(scale: int) -> Iterator[Timing]:
    rows = 10**5 * scale
    seconds, peak = isolated(ours, rows, 4, "spline", 2)
    yield Timing(f"additive, 4 terms, {rows:,} rows", seconds, PEER, gam(rows, 4), 0.25, peak)
    # Ten times the largest would not fit most machines, so the two scales show the growth up to it.
    for rows in (10**5, 10**6) if scale == 1 else (2 * 10**6,):
        seconds, peak = isolated(ours, rows, 10, "spline", 1)
        note = "gam is not run: it holds a dense matrix of 191 columns, and several copies"
        yield Timing(f"additive, 10 terms, {rows:,} rows", seconds, PEER, math.nan, None, peak, note)
    rows = 400 * scale
    seconds, peak = isolated(ours, rows, 3, "backfitting", 1)
    note = "by products alone, as for any curve family"
    yield Timing(f"backfitting, 3 terms, {rows:,} rows", seconds, PEER, gam(rows, 3), None, peak, note)
