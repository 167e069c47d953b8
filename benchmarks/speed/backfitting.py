"""Three terms that are known only by their products, beside three splines that are solved for directly."""

import functools
from collections.abc import Iterator
from types import SimpleNamespace

import numpy as np

import rgcv_framework as rgcv
from benchmarks.harness import Timing, in_turn, isolated
from benchmarks.quality.additive import simulate

DATA_SETS = 3


class Own:
    """A user's Nadaraya-Watson smoother, which offers `apply` alone."""

    name = "own"
    calls = 0

    def bind(self, design):
        @functools.lru_cache(2)
        def matrix(h):
            kernel = np.exp(-0.5 * np.minimum(((design.x[:, None] - design.x) / h) ** 2, 100))
            return kernel / kernel.sum(axis=1, keepdims=True)

        def apply(v, h):
            self.calls += 1
            return matrix(h) @ v

        return SimpleNamespace(bounds=(0.003, 3.0), apply=apply)


def beside_splines(rows, family, rounds):
    """Mean seconds for both, the largest ratio among the data sets, and the mean calls of a user's smoother."""
    seconds = []
    for seed in range(DATA_SETS):
        x, y, _ = simulate(seed, 3, 0.0, rows)

        def fit(family, x=x, y=y):
            return rgcv.additive(x, y, family, workers=1).verdict

        seconds.append(in_turn(lambda: fit(family), lambda: fit("spline"), rounds=rounds))
    worst = max(ours / splines for ours, splines in seconds)
    return *np.mean(seconds, axis=0), worst, getattr(family, "calls", 0) / DATA_SETS / rounds


def run(scale: int) -> Iterator[Timing]:
    rows = 400 * scale
    jobs = [
        ("3 `local` terms", "local", 10),
        ("3 splines", "backfitting", None),
        ("3 of a user's", Own(), None),
    ]
    # The user's dense kernel does not suit many rows.
    for name, family, target in jobs if scale == 1 else jobs[:2]:
        (seconds, splines, worst, calls), peak = isolated(beside_splines, rows, family, 3 if target else 2)
        note = f"mean of {DATA_SETS} data sets; ratio at most {worst:.1f}" + f"; {calls:,.0f} calls" * bool(
            calls
        )
        yield Timing(
            f"backfitting, {name}, {rows:,} rows", seconds, "3 splines, direct", splines, target, peak, note
        )
