"""Ways of leaning towards smoother fits, side by side: the comparison that Girard's section 7.2 leaves open."""

import numpy as np

import rgcv_framework as rgcv

from .cases import Cell, curve_data
from .measure import best_h, generator

NAMES = ("default", "plain GCV", "parsimonious", "GCV, trace x 1.4", "REML")
HEADER = ("n", "choice", "mean loss / best", "median", "95th percentile", "over 2 x best, %")
CELLS = [Cell("curve", "spline", "white", size, 500) for size in (30, 200, 2000)]


def loss_ratios(cell, index):
    x, y, truth, _ = curve_data(cell, index, generator(cell, index))
    plain = rgcv.smooth(x, y, criterion="gcv", workers=1)
    inflated, reml = (
        rgcv.smooth(x, y, criterion=criterion, replicates=0, workers=1)
        for criterion in (rgcv.criterion("gcv", inflation=1.4), "reml")
    )
    choices = rgcv.smooth(x, y, replicates=0, workers=1), plain, plain.parsimonious(), inflated, reml
    return np.array([np.mean((choice.fit - truth) ** 2) for choice in choices]) / best_h(plain, truth)[1]


def rows(cell, ratios):
    for name, column in zip(NAMES, np.transpose(ratios), strict=True):
        mean = f"{column.mean():.2f} ± {column.std(ddof=1) / np.sqrt(len(column)):.2f}"
        yield [cell.size, name, mean, *np.quantile(column, [0.5, 0.95]), 100 * np.mean(column > 2)]
