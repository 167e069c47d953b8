"""Whether the data warrant local bandwidths over one global one (Girard 2010, section 1)."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Unpack

import numpy as np

from ..contracts.arrays import Array
from ..contracts.errors import InputError
from ..contracts.verdict import Verdict
from ..engine.accuracy import Accuracy, check_level
from ..engine.selection import Selection
from ..engine.study import run
from .options import Options
from .results import present
from .smooth import smooth_one

#: By default a region has about this many samples, and there are at most `MOST_REGIONS`.
REGION_SAMPLES = 120
MOST_REGIONS = 8
FEWEST_REGION_SAMPLES = 10


@dataclass(frozen=True, eq=False, repr=False)
class LocalBandwidths:
    """The answer, and the fit that goes with it.

    Attributes:
        warranted: Whether local tuning can be trusted to beat the global choice.
        p_value: The least `alpha` at which it would be warranted.
        gain: A cautious estimate of the share of the global fit's squared error that local tuning removes.
        overall: The global choice.
        regions: The choice for each region, from left to right, with its own interval.
    """

    warranted: bool
    p_value: float
    gain: float
    overall: Selection
    regions: tuple[Selection, ...]
    _centres: Array

    @property
    def centres(self) -> Any:
        """The x at which each region's h holds alone. Between them the regions' fits are blended."""
        return self.overall.view.display_x(self._centres)

    @property
    def h(self) -> Array:
        """The h in use at each centre: the region's own if that is warranted, else the global one."""
        return np.array([(region if self.warranted else self.overall).h for region in self.regions])

    @property
    def fit(self) -> Any:
        """The locally tuned fit if that is warranted, else the global one."""
        return self.local_fit if self.warranted else self.overall.fit

    @property
    def local_fit(self) -> Any:
        """The locally tuned fit, warranted or not."""
        shares = _shares(_positions(self.overall), self._centres)
        fits = [region.study.fit(region.h) for region in self.regions]
        return self.overall.view.output(np.sum(shares * fits, axis=0))

    def predict(self, x: Any) -> Array:
        """`fit` at new points."""
        if not self.warranted:
            return np.asarray(self.overall.predict(x))
        shares = _shares(self.overall.view.positions(x), self._centres)
        return np.asarray(np.sum(shares * [region.predict(x) for region in self.regions], axis=0))

    @property
    def reasons(self) -> list[str]:
        """The answer in a sentence, then anything that makes the global choice unreliable."""
        answer = (
            f"Local bandwidths are warranted (p = {self.p_value:.2g}): they remove about {self.gain:.0%} of the error."
            if self.warranted
            else f"The data do not warrant local bandwidths (p = {self.p_value:.2g}); the global one is kept."
        )
        return [answer, *(text for verdict, text in self.overall.findings if verdict is Verdict.UNRELIABLE)]

    def __repr__(self) -> str:
        return (
            f"LocalBandwidths(warranted={self.warranted}, p_value={self.p_value:.2g}, gain={self.gain:.2g})"
        )


def local_bandwidths(
    x: Any,
    y: Any,
    family: Any = None,
    weights: Any = None,
    *,
    regions: int | None = None,
    alpha: float = 0.05,
    **options: Unpack[Options],
) -> LocalBandwidths:
    """Choose h for overlapping regions of a curve, and keep those choices only if they beat one global h.

    Args:
        x: Positions, `(n,)`. With `y`, `family`, `weights` and the options, as for `smooth`.
        regions: How many regions, of about equal counts; by default from 2 to 8, as n allows.
        alpha: The largest chance of answering yes when the local fit is in fact the worse.
    """
    check_level(alpha, "alpha")
    if options.get("focus") is not None:
        raise InputError("local_bandwidths sets the focus itself")
    overall = smooth_one(x, y, family, weights, **options)
    problem, positions = overall.study.problem, _positions(overall)
    if alpha * (problem.replicates + 1) < 1:
        raise InputError(f"alpha = {alpha} needs at least {np.ceil(1 / alpha):.0f} replicates")
    if problem.is_vector or "likelihood" in getattr(problem.criterion, "needs", ()):
        raise InputError("local bandwidths need a family with one h, and a criterion that can take a focus")
    observed = np.ones(len(positions), bool) if problem.design.mask is None else problem.design.mask
    centres = _centres(positions[observed], regions)
    shares = _shares(positions, centres) * observed
    local = [
        present(run(replace(problem, focus=share / share.max(), given_h=None, given_edf=None)), overall.view)
        for share in shares
    ]

    seen, chance, real = np.sum([_gains(*pair, overall) for pair in zip(local, shares, strict=True)], axis=0)
    # The gain must be more than tuning finds by chance, and must outlast the errors of the local choices.
    doubts = max(np.sum(chance >= seen), np.sum(real <= 0))
    p_value = float((doubts + 1) / (problem.replicates + 1))
    # The criterion flatters each local choice by its regret, and the choice then loses as much again.
    regret = sum(share.sum() * region.regret for region, share in zip(local, shares, strict=True))
    saved = max(float(seen[0] - 2 * regret) / problem.n, 0.0)
    gain = saved / (max(overall.risk, saved + regret / problem.n) or 1.0)
    return LocalBandwidths(p_value <= alpha, p_value, gain, overall, tuple(local), centres)


def _gains(region: Selection, share: Array, overall: Selection) -> Array:
    """What a region gains over the global h, in total squared error, for each replicate.

    The rows are the gain that the criterion shows, the gain that it would show by chance alone, and the real
    gain if the replicate's h were the best.
    """
    outcome = region.study.outcome
    seen = Accuracy(region.study, overall.log_h).offset - Accuracy(region.study, region.log_h).offset
    seen, chance = max(seen, 0.0), outcome.rises.aug
    # Near its minimum the score is a squared distance, so the rises combine as squares do.
    side = np.sign((outcome.replicates.aug[:, 0] - outcome.centre) * (overall.log_h - outcome.centre))
    real = seen - 2 * side * np.sqrt(seen * chance)
    return np.asarray(share.sum() * np.array(np.broadcast_arrays(seen, chance, real)))


def _positions(selection: Selection) -> Array:
    x = selection.design.x
    if x is None or x.ndim > 1:
        raise InputError("local bandwidths are for curves: x must have one column")
    return x


def _centres(x: Array, regions: int | None) -> Array:
    most = len(x) // FEWEST_REGION_SAMPLES
    count = int(np.clip(round(len(x) / REGION_SAMPLES), 2, MOST_REGIONS)) if regions is None else regions
    if not (isinstance(count, Integral) and 2 <= int(count) <= most):
        raise InputError(
            f"regions must be a whole number from 2, with {FEWEST_REGION_SAMPLES} samples for each; "
            f"it is {count!r}, and there are {len(x)} samples"
        )
    return np.unique(np.quantile(x, (np.arange(count) + 0.5) / count, method="inverted_cdf"))


def _shares(x: Array, centres: Array) -> Array:
    """Each region's weight at x. They add up to 1, and have no corners."""
    hats = np.array([np.interp(x, centres, unit) for unit in np.eye(len(centres))])
    return np.asarray(hats**2 * (3 - 2 * hats))
