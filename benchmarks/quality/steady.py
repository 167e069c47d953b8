"""The default choice beside GCV and REML on simulated curves, and how often its promises hold.

    python -m benchmarks.quality.steady [DATA_SETS] [N ...]

The count is for each shape; the published tables take 40.
"""

import sys

import numpy as np

import rgcv_framework as rgcv
from benchmarks.harness import print_table

SIGMA = 0.3
SHAPES = (
    lambda x: np.sin(2 * np.pi * x),
    lambda x: np.sin(12 * x),
    lambda x: 2 * np.exp(-3 * x),
    lambda x: np.sin(4 * x) + 2 * np.exp(-120 * (x - 0.5) ** 2),
    lambda x: np.tanh(12 * (x - 0.4)),
    lambda x: 3 * np.sqrt(np.abs(x * (1 - x))) * np.sin(2.1 * np.pi / (x + 0.3)),
)


def covered(band, truth):
    return np.mean((band[0] <= truth) & (truth <= band[1]))


def trial(shape, n, rng):
    x = rng.random(n)
    truth = shape(x)
    y = truth + SIGMA * rng.standard_normal(n)
    result = rgcv.smooth(x, y, workers=1, rng=rng)
    plain = rgcv.WhiteNoise(shape=(n,), sigma=SIGMA, known=False)
    others = [
        rgcv.smooth(x, y, criterion=name, noise=plain, replicates=0, workers=1) for name in ("gcv", "reml")
    ]
    grid = np.geomspace(*result.study.problem.bounds[0], 150)
    losses = [np.mean((result.at(h) - truth) ** 2) for h in grid]
    own, *rivals = (np.mean((each.fit - truth) ** 2) for each in (result, *others))
    best = {0: 0.0, len(grid) - 1: np.inf}.get(np.argmin(losses), grid[np.argmin(losses)])
    least, new = min(own, *losses), rng.random(200)
    slopes = (shape(new + 1e-6) - shape(new - 1e-6)) / 2e-6
    gap = np.abs(x - rng.uniform(0.1, 0.9)) < 0.1
    holed = rgcv.smooth(x, np.where(gap, np.nan, y), workers=1)
    return {
        "best": least,
        **dict(zip(("default", "GCV", "REML"), (own, *rivals), strict=True)),
        "interval": result.contains(best),
        "98% excess": own / least - 1 <= result.excess() + 1e-9,
        "reliable": result.verdict == "reliable",
        "unreliable": result.verdict == "unreliable",
        "band": covered(result.band(), truth),
        "in a gap": covered([end[gap] for end in holed.band()], truth[gap]) if gap.any() else np.nan,
        "slope": covered(result.predict_band(new, derivative=1), slopes),
        "observation": covered(
            result.predict_band(new, observation=True), shape(new) + SIGMA * rng.standard_normal(len(new))
        ),
    }


def main():
    count, *sizes = [int(word) for word in sys.argv[1:]] or [10]
    losses, shares = [], []
    for n in sizes or (30, 200, 2000):
        trials = [
            [trial(shape, n, np.random.default_rng([n, index, seed])) for seed in range(count)]
            for index, shape in enumerate(SHAPES)
        ]
        means = {
            name: np.nanmean([[each[name] for each in row] for row in trials], axis=1)
            for name in trials[0][0]
        }
        best = means.pop("best")
        losses.append([n, *(float(np.mean(means.pop(name) / best)) for name in ("default", "GCV", "REML"))])
        shares.append([n, *(f"{values.mean():.1%}" for values in means.values())])
    print_table(["n", "default", "GCV", "REML"], losses)
    print_table(["n", *means], shares)


if __name__ == "__main__":
    main()
