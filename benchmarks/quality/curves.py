"""Curves under noise that is not white, the window's interval, and local against global bandwidths.

An optional argument sets the number of data sets in each row.
"""

import sys

import numpy as np
from scipy.signal import lfilter

import rgcv_framework as rgcv
from benchmarks.harness import print_table

SIGMA = 0.3


def sine(x):
    return np.sin(2 * np.pi * x)


def spike(x):
    return np.sin(4 * x - 2) + 2 * np.exp(-0.5 * ((x - 0.5) / 0.012) ** 2)


def doppler(x):
    return 4 * np.sqrt(x * (1 - x)) * np.sin(2.1 * np.pi / (x + 0.05))


def jumps(x):
    return sine(x) + 1.5 * (x > 0.3) - 2 * (x > 0.72)


def two_scales(x):
    return sine(x) + 0.2 * np.sin(60 * np.pi * x)


def white(g, x):
    return SIGMA * g.normal(size=len(x))


def filtered(ma, ar):
    def draw(g, x):
        gain = np.linalg.norm(lfilter(ma, ar, np.eye(1, 500)[0]))
        return SIGMA / gain * lfilter(ma, ar, g.normal(size=500 + len(x)))[500:]

    return draw


def ar1(coefficient):
    return filtered([1], [1, -coefficient])


def growing(noise):
    return lambda g, x: noise(g, x) * (0.3 + 1.3 * x)


def heavy(g, x):
    return SIGMA * g.standard_t(3, len(x)) / np.sqrt(3)


def data_sets(signal, noise, n, count, seed=0):
    """Equally spaced and random designs in turn."""
    for index in range(count):
        g = np.random.default_rng([seed, n, index])
        x = np.sort(g.random(n)) if index % 2 else np.linspace(0, 1, n)
        yield x, signal(x), signal(x) + noise(g, x)


def best(result, truth, nodes=45):
    """The h with the least loss, and that loss."""
    smoother, logs = result.study.problem.smoother, np.log(result.study.problem.bounds[0])
    for _ in range(2):
        grid = np.linspace(*logs, nodes)
        losses = [np.mean((smoother.apply(np.nan_to_num(result.data), h) - truth) ** 2) for h in np.exp(grid)]
        at = int(np.argmin(losses))
        logs = grid[max(at - nodes // 20, 0)], grid[min(at + nodes // 20, nodes - 1)]
    return np.exp(grid[at]), losses[at]


def outcome(result, truth, nodes=45):
    """Loss over the best h's, whether the interval covers, the band's coverage, and whether "reliable"."""
    h, least = best(result, truth, nodes)
    low, high = result.band()
    ratio = np.mean((result.fit - truth) ** 2) / least
    return ratio, result.contains(h), np.mean((low <= truth) & (truth <= high)), result.verdict == "reliable"


def summary(outcomes):
    ratios, covered, band, reliable = np.array(outcomes).T
    shares = (f"{np.mean(values):.0%}" for values in (covered, band, reliable))
    return [*map(float, np.quantile(ratios, [0.5, 0.9])), *shares, int(np.sum(reliable * (ratios > 1.5)))]


SUMMARY = [
    "median loss / best",
    "90th percentile",
    "interval covers",
    "band covers",
    "reliable",
    "of which > 1.5",
]
NOISES = [
    ("white", sine, white, 500),
    ("AR(1), 0.6", sine, ar1(0.6), 500),
    ("AR(1), 0.6", sine, ar1(0.6), 150),
    ("AR(1), 0.3", sine, ar1(0.3), 500),
    ("AR(1), 0.9", sine, ar1(0.9), 1000),
    ("moving average of 3", sine, filtered([1, 1, 1], [1]), 500),
    ("changing variance", sine, growing(white), 500),
    ("both", sine, growing(ar1(0.6)), 500),
    ("Student's t, 3", sine, heavy, 500),
    *(("white", signal, white, 500) for signal in (spike, jumps, doppler, two_scales)),
]


def noise_rows(count, cases=NOISES):
    for name, signal, noise, n in cases:
        outcomes, plain, correlated = [], [], []
        for x, truth, y in data_sets(signal, noise, n, count):
            result = rgcv.smooth(x, y, workers=1)
            outcomes.append(outcome(result, truth))
            correlated.append(result.noise.name == "correlated")
            gcv = result if result.noise.name == "white" else rgcv.smooth(x, y, criterion="gcv", replicates=0)
            plain.append(
                outcomes[-1][0] * np.mean((gcv.fit - truth) ** 2) / np.mean((result.fit - truth) ** 2)
            )
        yield [
            name,
            signal.__name__,
            n,
            f"{np.mean(correlated):.0%}",
            float(np.median(plain)),
            *summary(outcomes),
        ]


def window_rows(count):
    for signal, n in [(sine, 100), (sine, 500), (spike, 500)]:
        results = (
            (rgcv.smooth(x, y, "window", criterion="cv", workers=1), truth)
            for x, truth, y in data_sets(signal, white, n, count)
        )
        yield [signal.__name__, n, *summary([outcome(result, truth, nodes=200) for result, truth in results])]


def local_rows(count, cases=((sine, 500), (np.zeros_like, 500), (spike, 500), (doppler, 1000))):
    for signal, n in cases:
        answers = []
        for x, truth, y in data_sets(signal, white, n, count):
            answer = rgcv.local_bandwidths(x, y, workers=1)
            local, overall = (np.mean((fit - truth) ** 2) for fit in (answer.local_fit, answer.overall.fit))
            answers.append((answer.warranted, local / overall, answer.gain))
        warranted, ratios, gains = np.array(answers).T
        shares = (f"{np.mean(values):.0%}" for values in (warranted, warranted * (ratios > 1)))
        yield [signal.__name__, n, *shares, float(np.median(ratios)), float(np.median(gains))]


def main(count):
    print(f"The default call; {count} data sets in each row.\n")
    print_table(
        ["noise", "signal", "n", "read as correlated", "GCV's loss / best", *SUMMARY], noise_rows(count)
    )
    print(f"The window with cross-validation; {count} data sets in each row.\n")
    print_table(["signal", "n", *SUMMARY], window_rows(count))
    print(f"Local bandwidths; {count // 3} data sets in each row.\n")
    header = ["signal", "n", "warranted", "warranted but worse", "local / global loss", "estimated gain"]
    print_table(header, local_rows(count // 3))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
