"""Data of kinds that the plain simulations lack, fitted with no options. A cell's `noise` is the case's name."""

import functools

import numpy as np
import pandas as pd

import rgcv_framework as rgcv
from benchmarks.hard.curves import CURVES
from benchmarks.hard.later_curves import LATER_CURVES
from benchmarks.hard.later_scenes import LATER_SCENES
from benchmarks.hard.scenes import SCENES
from benchmarks.hard.unseen_curves import UNSEEN_CURVES
from benchmarks.hard.unseen_scenes import UNSEEN_SCENES
from benchmarks.quality.tables import FOLDER, fitted

from .cases import Cell

#: Larger tables take too long to search for the best h.
MOST_ROWS = 1000
SETS = {
    "hard curves": CURVES | LATER_CURVES,
    "hard scenes": SCENES | LATER_SCENES,
    "unseen curves": UNSEEN_CURVES,
    "unseen scenes": UNSEEN_SCENES,
}


def curve(cell, index, rng):
    x, y, truth = SETS[cell.kind][cell.noise](rng)
    return functools.partial(rgcv.smooth, x, y), truth


def scene(cell, index, rng):
    y, truth = SETS[cell.kind][cell.noise](rng)
    return functools.partial(rgcv.denoise, y, channel_axis=2 if y.shape[2:] == (3,) else None), truth


@functools.cache
def _real_fit(name):
    kind, rows = name.split("_")[0], pd.read_csv(FOLDER / f"{name}.csv")
    result, split = fitted(kind, rows, criterion="reml", replicates=0)
    x, y = split(rows)
    residuals = (y.to_numpy() - result.fit) / np.sqrt(1 - result.edf / len(y))
    return functools.partial(rgcv.additive if kind == "additive" else rgcv.smooth, x), result.fit, residuals


def table(cell, index, rng):
    """A wild bootstrap: the table's own x, its REML fit as the truth, and its residuals with random signs."""
    task, truth, residuals = _real_fit(cell.noise)
    return functools.partial(task, truth + residuals * rng.choice([-1, 1], len(truth))), truth


MAKERS = {kind: curve if kind.endswith("curves") else scene for kind in SETS} | {"real tables": table}


def cells():
    tables = [path for kind in ("curve", "surface", "additive") for path in sorted(FOLDER.glob(f"{kind}_*"))]
    names = [path.stem for path in tables if len(pd.read_csv(path)) <= MOST_ROWS]
    counts = {
        "hard curves": 10,
        "hard scenes": 3,
        "unseen curves": 30,
        "unseen scenes": 10,
        "real tables": 10,
    }
    return [
        Cell(kind, "default", name, 0, counts[kind])
        for kind, cases in (SETS | {"real tables": names}).items()
        for name in cases
    ]
