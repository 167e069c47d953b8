"""Rough signal in white noise, or smooth signal in correlated noise? One posterior over the accounts."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from rgcv_framework.contracts.arrays import Array

from ..fitted import SHARES
from .forms import AR1, AR2, ARMA, CORRELATED, INDEPENDENT, PLAIN, TEXTURED, TEXTURED_AR1
from .periodogram import Periodogram
from .whittle import SLOPES, Account, scan

#: The chances of `AR1`'s starts in a series that cannot tell them apart.
PRIOR = np.array([0.4, 0, 0.3, 0.2, 0.05, 0.04, 0.01, 0, 0])
#: Odds that are clear; and a multiple of the data's error that is as ruinous as any.
CLEAR, RUINOUS = 20.0, 100.0
#: Noise whose spectrum rises to this many times that at both ends would take cycles away.
RESONANCE = 3.0


class Choice:
    """The likeliest `white` account, and the `correlated` one if it is to be taken.

    `eventful` says whether the signal is known to be rough. If `asked`, the noise is known to be correlated.
    """

    def __init__(self, data: Periodogram, *, eventful: Callable[[], bool], asked: bool) -> None:
        points, self._scanned = scan(data, AR1)
        self.white = plain = Account(data, PLAIN, points[0, self._scanned[0].argmin(), :3])
        self.correlated: Account | None = None
        self._drawn = self._truths = {plain: 1.0}
        # Where a trend in white noise fits, and no correlation fits much better, nothing else is tried.
        fits = plain.cost < special.chdtri(len(data.counts), 0.005) and not plain.peaks.any()
        if asked or not fits or self._scanned[0].min() - self._scanned.min() > math.log(data.size):
            self._weigh(data, eventful(), asked)

    def _weigh(self, data: Periodogram, eventful: bool, asked: bool) -> None:
        whites, others = ([Account.fit(data, form) for form in forms] for forms in (INDEPENDENT, CORRELATED))
        costs = {account: account.cost for account in whites + others}
        self.white = white = min(whites, key=costs.__getitem__)
        # Uneven x smears a cycle into texture with a steep edge.
        smeared = white.form is TEXTURED and 2 + white.parameters[-1] ** 2 > SLOPES[0]
        for account in others:
            # Correlation takes up the power that cycles leak, and a slight one may be nothing else.
            odds = CLEAR if white.peaks.any() else CLEAR / _stakes(account) if smeared else 1
            costs[account] += 2 * math.log(max(odds, 1))
            # Events show that there is texture, so that to do without it saves nothing.
            costs[account] += (eventful and account.form is not TEXTURED_AR1) * whites[-1].price
        # Slow noise on a white floor is never taken unasked, but what passes for texture may well be that.
        slow = asked or white.form is TEXTURED
        possible = [a for a in others if _differs(a, white) or (slow and a.form is ARMA)]
        rivals = [account for account in possible if asked or _differs(account, white)]
        self._truths = _posterior(costs, whites + possible)
        self._drawn = _posterior(costs, rivals if asked else whites + rivals)
        rival = min(rivals, key=costs.__getitem__)
        if asked or white.cost - costs[rival] > 2 * math.log(_stakes(rival)):
            self.correlated = rival

    def chance_of_failing(self, taken: Account) -> float:
        """That a fit under this account has over twice its stated error, or is made worse than the data."""
        chance, gains = 0.0, taken.gains
        for truth, own in self._truths.items():
            of_data = truth.error(np.ones(1)) if taken.form.order else math.inf
            chance += own * (truth.error(gains) > min(4 * taken.error(gains), of_data))
        return chance

    def log_errors(self, taken: Account, *, known: bool = True) -> Array:
        """Equally likely values of log(true power / that of this account) where h acts, from the posterior.

        Unless the level is `known`, GCV reads that of white noise.
        """
        if not known and taken.form is PLAIN and not taken.peaks.any():
            # From the scan, since a short series' posterior is far from normal. It is tempered by the share of
            # the data that the trend takes, whose form is only a guess.
            noise, signal = taken.spectra
            power = np.average(noise / (noise + signal), weights=taken.data.counts) ** 2
            chances = PRIOR * np.exp(power * (self._scanned.min() - self._scanned) / 2).sum(axis=1)
            drawn = AR1.starts[np.searchsorted(np.cumsum(chances), SHARES * chances.sum()), 0]
            # The whole span of that spectrum, since GCV reads the level at the finest scales.
            return np.asarray(2 * np.log((1 + drawn) / (1 - drawn)))
        draws = [
            truth.log_errors(taken, count) * (known or truth.form.order > 0)
            for truth, chance in self._drawn.items()
            if (count := round(chance * len(SHARES)))
        ]
        return np.concatenate(draws)


def _stakes(account: Account) -> float:
    """The factor by which correlated noise multiplies the error if it is wrong, and so the odds that it needs."""
    return float(np.clip(account.covariances[0] / np.add(*account.spectra).min(), 1, RUINOUS))


def _differs(account: Account, white: Account) -> bool:
    """Whether the noise is more than signal by another name. Over a white floor, the finest scales must show it."""
    finest, noise = account.data.finest, account.spectra[0]
    has_floor = np.greater(*white.spectra)[finest].mean() > 0.5
    shown = float((white.deviances - account.deviances)[finest].sum()) if has_floor else math.inf
    if account.form is TEXTURED_AR1:
        # It holds the white accounts as special cases, and so may win by a better fit to the signal alone.
        return account.memory > 2 and shown > 0
    if account.form is AR2 and account.parameters[-1] < 0:
        return bool(noise.max() < RESONANCE * max(noise[0], noise[finest].mean()))
    return account.form is AR1 or account.memory < 1 or shown > account.price


def _posterior(costs: dict[Account, float], among: Sequence[Account]) -> dict[Account, float]:
    return dict(zip(among, special.softmax([costs[account] / -2 for account in among]), strict=True))
