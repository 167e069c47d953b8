"""Reproduce Tables 8.1 and 8.2 of Girard (2010), J. Nonparametric Statistics 22, 41-64.

    python examples/girard_tables.py [DATA_SETS]

The curve is x^3 (1 - x)^3 on n equally spaced points, the smoother a periodic biweight kernel, and the
criterion C_L with sigma known. Bandwidths are shares of the period. Each cell is a mean (and an sd).
"""

import sys

import numpy as np

import rgcv_framework as rgcv

COLUMNS = ("h_0", "h_CL", "h_CL - h_0", "SD_RAND", "SD_AUG-RAND", "SD_BOOT", "plug-in")
#: (sigma, n) -> the paper's mean and sd, over its 100 data sets, for each column.
PAPER = {
    (0.0015, 128): [(0.209, 0.033), (0.200, 0.038), (-0.009, 0.054),
                    (0.052, 0.014), (0.060, 0.014), (0.107, 0.034), (0.053, 0.014)],
    (0.0015, 512): [(0.156, 0.025), (0.151, 0.026), (-0.005, 0.040),
                    (0.035, 0.010), (0.040, 0.010), (0.050, 0.013), (0.034, 0.008)],
    (0.011, 128): [(0.480, 0.093), (0.457, 0.129), (-0.023, 0.188),
                   (0.168, 0.044), (0.195, 0.042), (0.255, 0.044), (0.185, 0.072)],
    (0.011, 512): [(0.346, 0.072), (0.326, 0.090), (-0.020, 0.133),
                   (0.109, 0.027), (0.130, 0.028), (0.155, 0.032), (0.111, 0.042)],
}  # fmt: skip
PLUG_IN_CONSTANT = 0.5796
BIWEIGHT = rgcv.family("kernel", kernel="biweight", boundary="periodic")


class Oracle:
    """C_L and the true loss on a fine grid of h, by plain FFT, without rgcv."""

    def __init__(self, n, sigma):
        self.h = np.geomspace(2.1 / n, 1.0, 400)
        distance = np.minimum(np.arange(n), n - np.arange(n)) / n
        weights = np.maximum(1 - 4 * (distance / self.h[:, None]) ** 2, 0) ** 2
        self.gains = np.fft.fft(weights / weights.sum(axis=1, keepdims=True)).real.T
        self.sigma = sigma

    def best_h(self, y, truth):
        y, truth = np.fft.fft(y), np.fft.fft(truth)
        loss = np.abs(y) ** 2 @ self.gains**2 - 2 * (y * truth.conj()).real @ self.gains
        return self.h[loss.argmin(axis=-1)]

    def cl_h(self, y):
        rss = np.abs(np.fft.fft(y, norm="ortho")) ** 2 @ (1 - self.gains) ** 2
        return self.h[(rss + 2 * self.sigma**2 * self.gains.sum(axis=0)).argmin(axis=-1)]

    def bootstrap_sd(self, fit, rng):
        """Nychka's (1991) bootstrap, with the fit in the place of the truth."""
        pseudo = fit + self.sigma * rng.standard_normal((200, len(fit)))
        return np.std(self.cl_h(pseudo) - self.best_h(pseudo, fit), ddof=1)


def simulate(sigma, n, data_sets):
    """One row of `COLUMNS` for each data set, and how often the 95% interval covered h_0."""
    rng = np.random.default_rng(2010)
    x = np.arange(1, n + 1) / n
    truth = x**3 * (1 - x) ** 3
    oracle = Oracle(n, sigma)
    rows, covered = [], []
    for seed in range(data_sets):
        y = truth + sigma * rng.standard_normal(n)
        chosen = rgcv.select(y, BIWEIGHT, sigma=sigma, criterion="cl", bounds=(2.1, n), rng=seed)
        best, h = oracle.best_h(y, truth), chosen.h / n
        spreads = [np.std(kind / n, ddof=1) for kind in chosen.choices]
        rows.append(
            [best, h, h - best, *spreads, oracle.bootstrap_sd(chosen.fit, rng), PLUG_IN_CONSTANT * h**1.5]
        )
        covered.append(chosen.contains(best * n))
    return np.array(rows), np.mean(covered)


def main(data_sets=1000):
    print("| case |", " | ".join(COLUMNS), "| 95% covers |")
    print("|---" * (len(COLUMNS) + 2) + "|")
    for (sigma, n), published in PAPER.items():
        rows, coverage = simulate(sigma, n, data_sets)
        ours = zip(rows.mean(axis=0), rows.std(axis=0, ddof=1), strict=True)
        for label, cells, last in [
            (f"sigma {sigma}, n {n}", ours, f"{coverage:.1%}"),
            ("the paper", published, ""),
        ]:
            print(
                f"| {label} |",
                " | ".join(f"{mean:.3f} ({sd:.3f})" for mean, sd in cells),
                f"| {last} |",
                flush=True,
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
