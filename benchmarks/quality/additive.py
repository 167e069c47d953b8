"""Additive models on Gu and Wahba's test functions: calibration, and error beside mgcv's.

    python -m benchmarks.quality.additive [DATA_SETS] [SETTING ...]

The default count is a quick look; the published table takes 400.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import optimize, special

import rgcv_framework as rgcv
from benchmarks.harness import print_table, run_r

ROWS, SIGMA = 400, 2.0
FUNCTIONS = (
    lambda x: 2 * np.sin(np.pi * x),
    lambda x: np.exp(2 * x),
    lambda x: 0.2 * x**11 * (10 * (1 - x)) ** 6 + 10 * (10 * x) ** 3 * (1 - x) ** 10,
)
#: The number of columns, of which any beyond the third is absent from y, and their correlation.
SETTINGS = {"independent": (3, 0.0), "correlated": (3, 0.7), "null": (4, 0.0)}
MGCV = """
suppressMessages(library(mgcv)); a <- commandArgs(TRUE); n <- as.integer(a[2]); k <- as.integer(a[3])
all <- matrix(readBin(a[1], "double", file.size(a[1]) / 8), ncol = k + 2, byrow = TRUE)
colnames(all) <- c(paste0("x", 1:k), "y", "f")
model <- reformulate(sprintf("s(x%d%s)", 1:k, a[4]), "y")
for (start in seq(1, nrow(all), n)) {
  d <- as.data.frame(all[start:(start + n - 1), ]); setup <- gam(model, data = d, fit = FALSE)
  for (method in c("GCV.Cp", "REML")) cat(mean((fitted(gam(G = setup, method = method)) - d$f)^2), "")
}
"""


def simulate(seed, columns, correlation, rows=ROWS):
    rng = np.random.default_rng(seed)
    shared, own = rng.standard_normal((rows, 1)), rng.standard_normal((rows, columns))
    x = special.ndtr(np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own)
    truth = sum(function(column) for function, column in zip(FUNCTIONS, x.T, strict=False))
    return x, truth + SIGMA * rng.standard_normal(rows), truth


def best_log_h(selection, y, truth):
    """The minimiser of the true loss, by a search of its own from several starts; and that loss."""
    problem = selection.study.problem
    ridge = problem.smoother.ridge
    moments, target = problem.smoother.moments(y), problem.smoother.moments(truth)

    def loss(log_h):
        penalties = np.exp(log_h)[ridge.owners] * ridge.penalties
        matrix = ridge.gram + np.diag(penalties)
        coefficients = np.linalg.solve(matrix, moments)
        slope = ridge.gram @ coefficients - target
        gradient = -2 * np.bincount(ridge.owners, np.linalg.solve(matrix, slope) * penalties * coefficients)
        return coefficients @ (slope - target), gradient

    low, high = problem.log_bounds.T
    starts = [np.minimum(selection.log_h, high - 6), high - 9, high - 13]
    options = {"ftol": 1e-13, "gtol": 1e-4}
    found = [
        optimize.minimize(loss, np.maximum(start, low), jac=True, bounds=problem.log_bounds, options=options)
        for start in starts
    ]
    best = min(found, key=lambda result: result.fun).x
    for axis in range(len(best)):
        best = min(np.where(np.arange(len(best)) == axis, high, best), best, key=lambda point: loss(point)[0])
    return best, np.mean((selection.at(np.exp(best)) - truth) ** 2)


def measure(x, y, truth):
    selection = rgcv.additive(x, y, criterion="gcv", workers=1)
    best, least = best_log_h(selection, y, truth)
    low, high = selection.interval()
    band = selection.band()
    loss = np.mean((selection.fit - truth) ** 2)
    reml = rgcv.additive(x, y, criterion="reml", replicates=0, workers=1)
    return {
        "error": selection.log_h - best,
        "sd": np.sqrt(np.diag(selection.log_cov)),
        "covered": (low <= np.exp(best)) & (np.exp(best) <= high),
        "absent": [term.status == "absent" for term in selection.terms.values()],
        "joint": selection.contains(np.exp(best)),
        "band": np.mean((band.low <= truth) & (truth <= band.high)),
        "loss": loss,
        "reml": np.mean((reml.fit - truth) ** 2),
        "regret": selection.regret,
        "true regret": loss - least,
        "beyond excess": loss / least - 1 > selection.excess(),
        "reliable": selection.verdict == "reliable",
        "unreliable": selection.verdict == "unreliable",
        "broken promise": selection.verdict == "reliable" and loss > 1.5 * least,
    }


def mgcv_losses(sets, basis):
    """The mean squared errors of its GCV and of its REML."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "sets"
        np.vstack([np.column_stack(arrays) for arrays in sets]).tofile(path)
        return run_r(MGCV, path, ROWS, sets[0][0].shape[1], basis).reshape(-1, 2).mean(axis=0)


def main(count=100, *names):
    terms, wholes, losses = [], [], []
    for name in names or SETTINGS:
        sets = [simulate(seed, *SETTINGS[name]) for seed in range(int(count))]
        rows = [measure(*arrays) for arrays in sets]
        found = {key: np.array([row[key] for row in rows]) for key in rows[0]}
        mean = {key: values.mean(axis=0) for key, values in found.items()}
        for term, true in enumerate(found["error"].std(axis=0)):
            sd = np.sqrt(np.mean(found["sd"][:, term] ** 2))
            terms.append([name, term + 1, true, sd, sd / true, mean["covered"][term], mean["absent"][term]])
        keys = [
            "joint",
            "band",
            "regret",
            "true regret",
            "beyond excess",
            "reliable",
            "broken promise",
            "unreliable",
        ]
        wholes.append([name, *(mean[key] for key in keys)])
        (small_gcv, small_reml), (gcv, reml) = (
            mgcv_losses(sets, ", k = 10"),
            mgcv_losses(sets, ", k = 20, bs = 'cr'"),
        )
        losses.append([name, mean["loss"], gcv, small_gcv, mean["reml"], reml, small_reml])
    print(f"{count} data sets of {ROWS} rows for each setting; shares are of data sets, at a nominal 95%.\n")
    print_table(
        ["setting", "term", "true sd of log h", "estimated (rms)", "ratio", "covered", "called absent"], terms
    )
    print_table(["setting", *keys], wholes)
    peers = ["mgcv, cr, k = 20", "mgcv, default"]
    print_table(["mean squared error", "GCV", *peers, "REML", *peers], losses)


if __name__ == "__main__":
    main(*sys.argv[1:])
