"""Rough signal in white noise, or smooth signal in correlated noise? One posterior over the accounts."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from rgcv_framework.contracts.arrays import Array

from ..fitted import SHARES
from .accounts import CORRELATED, INDEPENDENT, Correlated, FirstOrder, Mixed, Textured
from .periodogram import Periodogram
from .whittle import Account

#: The chances of `FirstOrder`'s starts in a series that cannot tell them apart.
PRIOR = np.array([0.4, 0, 0.3, 0.2, 0.05, 0.04, 0.01, 0, 0])
#: Odds that are clear; and a multiple of the data's error that is as ruinous as any.
CLEAR, RUINOUS = 10.0, 100.0


class Choice:
    """The `chances` of the accounts, the likeliest `white` one, and the `correlated` one if it is to be taken.

    `eventful` says whether the signal is known to be rough. If `asked`, the noise is known to be correlated.
    """

    def __init__(self, data: Periodogram, *, eventful: Callable[[], bool], asked: bool) -> None:
        points, self._scanned = FirstOrder.scan(data)
        self.white = plain = Account(data, points[0, self._scanned[0].argmin(), :3])
        self.correlated: Correlated | None = None
        self.chances = self._truths = {plain: 1.0}
        # Where a trend in white noise fits, and no correlation fits much better, nothing else is tried.
        fits = plain.cost < special.chdtri(len(data.counts), 0.005) and not plain.has_cycles
        if asked or not fits or self._scanned[0].min() - self._scanned.min() > math.log(data.size):
            self._weigh(data, eventful(), asked)

    def _weigh(self, data: Periodogram, eventful: bool, asked: bool) -> None:
        *_, textured = whites = [kind.fit(data) for kind in INDEPENDENT]
        self.white = white = min(whites, key=lambda account: account.cost)
        others = [kind.fit(data) for kind in CORRELATED]
        rivals = [account for account in others if asked or account.differs_from(white)]
        costs = {account: account.cost for account in whites + others}
        for account in others:
            # Cycles leak power as far as a slight correlation spreads it, so that must beat them clearly.
            costs[account] += 2 * math.log(max(CLEAR / account.stakes, 1)) * white.has_cycles
            # Events show that there is texture, so that to do without it saves nothing.
            costs[account] += textured.price * (eventful and not isinstance(account, Textured))
        self.chances = _chances(costs, rivals if asked else whites + rivals)
        # Slow noise on a white floor is never taken unasked, but it may still be the truth.
        self._truths = _chances(costs, whites + [a for a in others if a in rivals or isinstance(a, Mixed)])
        if rival := min((a for a in rivals if asked or not a.wanders), key=costs.__getitem__, default=None):
            odds = min(rival.stakes, RUINOUS)
            self.correlated = rival if asked or white.cost - costs[rival] > 2 * math.log(odds) else None

    def chance_of_failing(self) -> float:
        """That the fit under the account taken is worse than the data, or has over twice the stated error."""
        taken = self.correlated or self.white
        limit = 4 * taken.error(taken.gains)
        return sum(
            chance
            for truth, chance in self._truths.items()
            if truth.error(taken.gains) > min(limit, truth.error(np.ones(1)) if self.correlated else limit)
        )

    def log_errors(self, taken: Account, *, known: bool = True) -> Array:
        """Equally likely values of log(true power / that of this account) where h acts, from the posterior.

        Unless the level is `known`, GCV reads that of white noise.
        """
        counts = taken.data.counts
        if not known and type(taken) is Account and not taken.has_cycles:
            # From the scan, since a short series' posterior is far from normal. It is tempered by the share of
            # the data that the trend takes, whose form is only a guess.
            noise, signal = taken.spectra
            power = np.average(noise / (noise + signal), weights=counts) ** 2
            chances = PRIOR * np.exp(power * (self._scanned.min() - self._scanned) / 2).sum(axis=1)
            drawn = FirstOrder.starts[np.searchsorted(np.cumsum(chances), SHARES * chances.sum()), 0]
            # The whole span of that spectrum, since GCV reads the level at the finest scales.
            return np.asarray(2 * np.log((1 + drawn) / (1 - drawn)))
        draws = []
        for account, chance in self.chances.items():
            if count := round(chance * len(SHARES)):
                # Each band matters to h as much as it does to the slope of the trace.
                weights = counts * account.gains * (1 - account.gains)
                errors = account.log_error(weights) * special.stdtrit(6, (np.arange(count) + 0.5) / count)
                errors += math.log(account.spectra[0] @ weights / (taken.spectra[0] @ weights))
                draws.append(errors * (known or isinstance(account, Correlated)))
        return np.concatenate(draws)


def _chances(costs: dict[Account, float], among: Sequence[Account]) -> dict[Account, float]:
    return dict(zip(among, special.softmax([costs[account] / -2 for account in among]), strict=True))
