"""Other people's smoothers against the true best h: `python -m benchmarks.quality.any_smoother [SETS] [NAME...]`."""

import sys
import warnings
import zlib
from typing import Any, NamedTuple

import numpy as np
import pywt
from scipy import fft, ndimage, signal
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import Lasso, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import rgcv_framework as rgcv
from rgcv_framework.sklearn import family

from ..harness import photograph, print_table

GRID = 80


class Case(NamedTuple):
    """`smoother` is a function `(v, h)`, or for a regression an estimator and its parameter. `cost` thins the sets."""

    truth: Any
    smoother: Any
    bounds: Any = None
    cost: int = 1


def series(n):
    def truth(rng):
        u = np.linspace(0, 1, n)
        shapes = (
            np.sin(rng.uniform(6, 30) * u),
            2 * np.exp(-(((u - 0.3) / 0.04) ** 2)) + np.exp(-(((u - 0.7) / 0.12) ** 2)),
            np.sin(25 * u**2),
        )
        return None, shapes[rng.integers(3)], 0.3

    return truth


def blocks(rng):
    return (
        None,
        np.cumsum(rng.choice([-1, 1], 8))[np.searchsorted(np.sort(rng.uniform(0, 512, 7)), range(512))],
        0.4,
    )


def picture(rng):
    image = photograph(rng.choice(["camera", "coins", "astronaut"]))
    return None, image[rng.integers(3) :: 3, rng.integers(3) :: 3][:96, :96], 0.08


def steps(rng):
    x = rng.uniform(size=(300, 4))
    return x, 2 * (x[:, 0] > 0.5) + (x[:, 1] > 0.3) * (x[:, 2] > 0.5), 0.5


def waves(rng):
    x = rng.uniform(size=(300, 2))
    return x, np.sin(5 * x[:, 0]) + 2 * x[:, 1] ** 2, 0.5


def friedman(rng):
    x = rng.uniform(size=(300, 5))
    a, b, c, d, e = x.T
    return x, 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e, 2.0


def sparse(rng):
    x = rng.normal(size=(150, 40))
    return x, x[:, :6] @ rng.normal(0, 0.6, 6), 1.0


def hard_threshold(v, h):
    coefficients = fft.dctn(v, norm="ortho")
    return fft.idctn(coefficients * (np.abs(coefficients) > h), norm="ortho")


def savgol(v, h):
    return signal.savgol_filter(v, h, 2)


def wavelet_threshold(v, h):
    coefficients, places = pywt.coeffs_to_array(
        pywt.wavedecn(v, "sym4", "periodization", level=3 + (v.ndim == 1))
    )
    kept = np.abs(coefficients) > h
    kept[places[0]] = True
    return pywt.waverecn(pywt.array_to_coeffs(coefficients * kept, places), "sym4", "periodization")


def lowess(v, h):
    """Local lines with tricube weights that reach h samples, and two rounds of Cleveland's robust weights."""
    lags = np.arange(-int(h), int(h) + 1)
    kernel, weights = (1 - np.abs(lags / h) ** 3) ** 3, np.ones(len(v))
    for _ in range(3):
        s0, s1, s2, t0, t1 = (
            ndimage.correlate1d(values, kernel * lags**power, mode="constant")
            for values, power in (
                (weights, 0),
                (weights, 1),
                (weights, 2),
                (weights * v, 0),
                (weights * v, 1),
            )
        )
        fit = (s2 * t0 - s1 * t1) / (s0 * s2 - s1**2)
        weights = np.maximum(1 - ((v - fit) / (6 * np.median(np.abs(v - fit)))) ** 2, 1e-3) ** 2
    return fit


CASES = {
    "Gaussian filter, 300": Case(series(300), ndimage.gaussian_filter, (0.5, 60)),
    "Gaussian filter, 5,000": Case(series(5000), ndimage.gaussian_filter, (1, 500), 2),
    "Savitzky-Golay, 400": Case(series(400), savgol, range(5, 301, 2)),
    "Savitzky-Golay, 5,000": Case(series(5000), savgol, range(5, 2001, 2), 3),
    "moving average": Case(series(400), ndimage.uniform_filter1d, range(1, 151, 2)),
    "running median": Case(blocks, ndimage.median_filter, range(1, 151, 2)),
    "cosine threshold": Case(series(512), hard_threshold, (0.1, 5)),
    "cosine threshold, image": Case(picture, hard_threshold, (0.02, 1), 4),
    "wavelet threshold": Case(blocks, wavelet_threshold, (0.1, 8), 2),
    "wavelet threshold, image": Case(picture, wavelet_threshold, (0.02, 1), 4),
    "median filter, image": Case(picture, ndimage.median_filter, range(1, 10, 2), 10),
    "LOWESS": Case(series(300), lowess, (2.5, 120), 2),
    "ridge": Case(sparse, (Ridge(), "alpha"), cost=4),
    "lasso": Case(sparse, (Lasso(), "alpha"), cost=4),
    "neighbours": Case(waves, (KNeighborsRegressor(), "n_neighbors"), range(1, 80), 4),
    "pruned tree, steps": Case(steps, (DecisionTreeRegressor(), "ccp_alpha"), cost=4),
    "tree's depth, waves": Case(waves, (DecisionTreeRegressor(), "max_depth"), cost=4),
    "tree's leaves, Friedman": Case(
        friedman, (DecisionTreeRegressor(), "min_samples_leaf"), range(1, 60), 10
    ),
    "forest's leaves, waves": Case(waves, (RandomForestRegressor(10), "min_samples_leaf"), range(1, 60), 20),
    "boosting's rounds, Friedman": Case(
        friedman, (GradientBoostingRegressor(learning_rate=0.4), "n_estimators"), range(1, 81), 40
    ),
}


def measure(case, seed, *, known):
    rng = np.random.default_rng(seed)
    x, truth, sigma = case.truth(rng)
    y, calls = truth + sigma * rng.normal(size=truth.shape), []

    def counted(v, h):
        calls.append(h)
        return case.smoother(v, h)

    smoother = counted if callable(case.smoother) else family(*case.smoother)
    chosen = rgcv.select(y, smoother, x, bounds=case.bounds, sigma=sigma if known else None, rng=seed[-1])
    summary, count = chosen.to_dict(), len(calls)
    low, high = summary["bounds"]
    grid = np.geomspace(low, high, GRID)
    if step := summary.get("step"):
        grid = low + step * np.rint((grid - low) / step)
    grid = np.union1d(grid, chosen.h)
    losses = np.array([np.mean((chosen.at(h) - truth) ** 2) for h in grid])
    best, loss = grid[losses.argmin()], np.mean((chosen.fit - truth) ** 2)
    return {
        "verdict": summary["verdict"],
        "covers 80": chosen.contains(best, 0.8),
        "covers 95": chosen.contains(best),
        "loss": loss / losses.min(),
        "exceeded": loss / losses.min() - 1 > summary["excess"] + 1e-9,
        "broken": summary["verdict"] == "reliable" and loss / losses.min() - 1 > summary["tolerance"],
        "worse": loss > 1.001 * np.mean((y - truth) ** 2),
        "stated": np.sqrt(chosen.risk / loss),
        "calls": count,
    }


HEADER = (
    "smoother",
    "sigma",
    "sets",
    "unreliable",
    "80% covers",
    "95% covers",
    "loss / best",
    "over `excess`",
    "reliable",
    "of which wrong",
    "worse than data",
    "error stated / true",
    "beyond a factor 2",
    "most calls",
)


def statistics(records):
    """All but the first two and the last leave out results that were called unreliable."""
    kept = [record for record in records if record["verdict"] != "unreliable"]
    counts = [len(records), len(records) - len(kept)]
    if not kept:
        return counts + ["-"] * (len(HEADER) - 4)
    column = {name: np.array([record[name] for record in kept]) for name in kept[0]}
    return [
        *counts,
        f"{column['covers 80'].mean():.0%}",
        f"{column['covers 95'].mean():.0%}",
        f"{column['loss'].mean():.2f}",
        int(column["exceeded"].sum()),
        int(np.sum(column["verdict"] == "reliable")),
        int(column["broken"].sum()),
        int(column["worse"].sum()),
        f"{np.median(column['stated']):.2f}",
        int(np.sum(np.abs(np.log2(column["stated"])) > 1)),
        max(record["calls"] for record in records) or "-",
    ]


def rows(cases, sets):
    everything = []
    for name, case in cases.items():
        for known in (True, False):
            seeds = ([zlib.crc32(name.encode()), index] for index in range(max(sets // case.cost, 2)))
            records = [measure(case, seed, known=known) for seed in seeds]
            everything += records
            yield [name, "given" if known else "unknown", *statistics(records)]
    yield ["all", "", *statistics(everything)]


def main(sets="100", *names):
    warnings.simplefilter("ignore")
    cases = {name: case for name, case in CASES.items() if not names or any(part in name for part in names)}
    print_table(HEADER, rows(cases, int(sets)))


if __name__ == "__main__":
    main(*sys.argv[1:])
