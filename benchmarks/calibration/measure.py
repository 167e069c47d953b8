"""One data set's outcome, and the statistics of many."""

import zlib
from typing import NamedTuple

import numpy as np
from scipy import optimize

from . import cases, hard_cases

MAKERS = cases.MAKERS | hard_cases.MAKERS
#: A fit is worse than the data if it has this many times their squared error.
WORSE = 1.05


class Record(NamedTuple):
    covers_50: bool
    covers_80: bool
    covers_95: bool
    estimated_variance: float
    squared_error: float
    within_se: float
    regret: float
    lost: float
    loss_ratio: float
    beyond_excess: bool
    over_input: float
    stated_over_true: float
    reliable: bool
    wrong: bool
    unreliable: bool


def generator(cell, index):
    return np.random.default_rng([zlib.crc32(repr(cell[:4]).encode()), index])


def best_h(chosen, truth, steps=False):
    """The h that minimises this data set's loss, and that loss; found with the truth, which rgcv never sees."""
    low, high = np.log(np.reshape(chosen.to_dict()["bounds"], (-1, 2))).T

    def loss(log_h):
        return np.mean((chosen.at(np.exp(log_h)) - truth) ** 2)

    start = np.log(np.atleast_1d(chosen.h))
    if len(start) > 1:
        found = optimize.minimize(
            lambda point: loss(point) / loss(start),
            start,
            method="L-BFGS-B",
            bounds=np.c_[low, high],
            options={"eps": 1e-4},
        )
        return np.exp(found.x), loss(found.x)
    count = 150 if steps else 30 if truth.ndim == 1 else 6
    grid = np.unique([*np.linspace(low[0], high[0], count), start[0]])
    losses = [loss(node) for node in grid]
    best = int(np.argmin(losses))
    if not steps:
        bracket = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
        found = optimize.minimize_scalar(loss, bounds=bracket, options={"xatol": 0.005})
        if found.fun < losses[best]:
            return np.exp(found.x), found.fun
    return np.exp(grid[best]), losses[best]


def measure(cell, index):
    task, truth = MAKERS[cell.kind](cell, index, generator(cell, index))
    chosen = task(rng=index, workers=1)
    h, least = best_h(chosen, truth, steps=cell.family == "window")
    loss = np.mean((chosen.fit - truth) ** 2)
    reliable = chosen.verdict == "reliable"
    # Errors count in units of the data set's own, so that no single picture or noise level outweighs the rest.
    unit = chosen.risk if truth.ndim > 1 or cell.kind in hard_cases.MAKERS else 1.0
    return Record(
        covers_50=chosen.contains(h, 0.5),
        covers_80=chosen.contains(h, 0.8),
        covers_95=chosen.contains(h, 0.95),
        estimated_variance=np.mean(np.diag(chosen.log_cov)),
        squared_error=np.mean(np.log(chosen.h / h) ** 2),
        within_se=np.mean(np.log(chosen.h / h) ** 2 <= np.diag(chosen.log_cov) + 1e-12),
        regret=chosen.regret / unit,
        lost=(loss - least) / unit,
        loss_ratio=loss / least,
        beyond_excess=loss / least - 1 > chosen.excess(0.98),
        over_input=loss / np.mean((task.args[-1] - truth) ** 2),
        stated_over_true=np.sqrt(chosen.risk / loss),
        reliable=reliable,
        wrong=reliable and loss / least - 1 > chosen.to_dict()["tolerance"],
        unreliable=chosen.verdict == "unreliable",
    )


HEADER = (
    "data sets",
    "50% covers",
    "80% covers",
    "95% covers",
    "SE ratio",
    "within one SE",
    "regret ratio",
    "loss / best",
    "beyond excess",
    "stated / true",
    "within a factor 2",
    "worse than the data",
    "reliable",
    "of which wrong",
    "unreliable",
)


def _share(hits, digits=0):
    if not len(hits):
        return "-"
    # Two successes and failures are added for the error alone, so that it is not zero at 0% and 100%.
    smoothed = (np.sum(hits) + 2) / (len(hits) + 4)
    return f"{100 * np.mean(hits):.{digits}f} ± {100 * np.sqrt(smoothed * (1 - smoothed) / len(hits)):.{digits}f}"


def _ratio(top, bottom, power=1.0):
    if len(top) < 2 or not bottom.mean() > 0:
        return "-"
    ratio = top.mean() / bottom.mean()
    error = np.std(top - ratio * bottom, ddof=1) / np.sqrt(len(top)) / bottom.mean()
    return f"{ratio**power:.2f} ± {power * ratio ** (power - 1) * error:.2f}"


def statistics(records):
    """A row of `HEADER`. All but the last four columns leave out results that were called unreliable."""
    everything = Record(*np.array(records, dtype=float).T)
    kept = Record(*(column[everything.unreliable == 0] for column in everything))
    return [
        len(records),
        _share(kept.covers_50),
        _share(kept.covers_80),
        _share(kept.covers_95),
        _ratio(kept.estimated_variance, kept.squared_error, 0.5),
        _share(kept.within_se),
        _ratio(kept.regret, kept.lost),
        _ratio(kept.loss_ratio, np.ones(len(kept.loss_ratio))),
        _share(kept.beyond_excess, 1),
        f"{np.median(kept.stated_over_true):.2f}" if len(kept.lost) else "-",
        _share(np.abs(np.log2(kept.stated_over_true)) <= 1),
        _share(everything.over_input > WORSE, 1),
        _share(everything.reliable),
        _share(everything.wrong[everything.reliable == 1], 1),
        _share(everything.unreliable),
    ]
