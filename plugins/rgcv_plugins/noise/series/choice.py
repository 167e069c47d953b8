"""Rough signal in white noise, or smooth signal in correlated noise? The best account of each, and their odds."""

import math
from functools import cached_property
from operator import attrgetter

import numpy as np
from scipy import special

from rgcv_framework.contracts.arrays import Array

from ..fitted import SHARES
from . import autoregression, events
from .periodogram import Periodogram
from .samples import Series
from .whittle import (
    SLOPES,
    Account,
    Averaged,
    Blurred,
    Correlated,
    Leaking,
    Textured,
    TexturedAndCorrelated,
    Walk,
    capped,
)

#: Correlations between neighbours, white noise first, and their chances in a series that cannot tell them apart.
CORRELATIONS, PRIOR = np.array([[0.0, -0.3, 0.1, 0.2, 0.45, 0.7, 0.85], [0.4, 0, 0.3, 0.2, 0.05, 0.04, 0.01]])
HIGHEST_ORDER = 4
#: In deviance: odds of 20 to 1.
CLEAR = 6.0
#: Noise whose spectrum rises to this many times that at both ends would take cycles away.
RESONANCE = 3.0
#: In samples: the memory of a correlation of 0.7.
BRIEF = 5.7
COST = attrgetter("cost")


class Choice:
    """Accounts are fitted only as they are needed, from the best points of a grid of trends and correlations."""

    def __init__(self, data: Periodogram, series: Series, jumps: bool) -> None:
        self.data, self._series, self._jumps, logs = data, series, jumps, np.log(data.frequencies)
        # The slopes lie just inside their bounds, where the likelihood still has a gradient.
        axes = np.linspace(logs[0] - 0.7, math.log(np.pi), 24), np.add(SLOPES, (0.1, -0.1))
        self._nodes = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        trends = np.exp(self._nodes[:, 1:] * (self._nodes[:, :1] - logs))
        colours = autoregression.spectrum(CORRELATIONS[:, None], data.frequencies)
        first_levels = (data.powers / (colours[:, None] + trends) @ data.counts / data.size)[..., None]
        shapes = colours[:, None] + capped(first_levels * trends, self._nodes[:, 1:], data) / first_levels
        self._levels = (data.powers / shapes) @ data.counts / data.size
        self._deviances = data.size * np.log(self._levels) + np.log(shapes) @ data.counts
        self._plain = plain = Account(data, self._start(0)[:3])
        fits = plain.cost < special.chdtri(len(logs), 0.005) and not plain.peaks.any()
        #: Whether a trend in white noise fits, and no correlation fits much better, so that nothing else is tried.
        self.settled = fits and self._deviances[0].min() - self._deviances.min() < math.log(data.size)

    def _start(self, row: int, first: int = 0) -> Array:
        best = first + int(np.argmin(self._deviances[row, first:]))
        return np.array([math.log(self._levels[row, best]), *self._nodes[best], CORRELATIONS[row]])

    @cached_property
    def eventful(self) -> bool:
        return self._jumps or events.is_eventful(self._series)

    @cached_property
    def _first_order(self) -> Correlated:
        return Correlated(self.data, self._start(1 + int(self._deviances[1:].min(axis=1).argmin()))).fitted()

    @property
    def _without_trend(self) -> list[float]:
        finest = float(np.median(np.log(self.data.powers[self.data.finest])))
        return [finest - 0.3, math.log(self.data.frequencies[2]), self._nodes[0, 1]]

    @cached_property
    def _walk(self) -> Walk:
        base = self._without_trend
        return Walk(self.data, np.array([*base, base[0] - 1])).fitted()

    @cached_property
    def white(self) -> Account:
        if self.settled:
            return self._plain
        data, trend = self.data, self._first_order.parameters[:3]
        plain = min(self._plain.fitted(), Account(data, trend).fitted(), key=COST)
        logs, powers = np.log([data.frequencies, data.powers])
        rough: list[Account] = []
        for corner in (-3.5, -2.0, -0.5):
            height = np.median(powers[np.argsort(abs(logs - corner))[:7]])
            rough.append(Textured(data, np.array([*self._without_trend, height, corner, 1.4])))
        if self.eventful:
            # Texture can match the autoregression, which must not erase events because that optimum was missed.
            level, memory = self._first_order.parameters[0], max(self._first_order.memory, 2.0)
            alike = math.log(self._first_order.variance * memory), math.log(2 / memory), 0.3
            rough.append(Textured(data, np.r_[level - 2, trend[1:], alike]))
        if (cycles := plain.peaks | self._first_order.peaks).any():
            rough.append(Leaking(data, np.append(trend, 0.0), data.leakage(cycles)))
        return min(plain, self._walk, *(account.fitted() for account in rough), key=COST)

    @cached_property
    def correlated(self) -> Correlated:
        # Strong correlation under a steep trend, since the trend may otherwise take the noise's slow part.
        persistent = Correlated(self.data, self._start(-1, len(self._nodes) // 2))
        # And under none, since a steep trend levels off just as slow noise does.
        alone = Correlated(self.data, np.r_[persistent.parameters[0], self._nodes[0], CORRELATIONS[-1]])
        accounts = [min(self._first_order, persistent.fitted(), alone.fitted(), key=COST)]
        # Further coefficients would only imitate the spectrum of the events.
        for order in range(2, 2 if self.eventful else HIGHEST_ORDER + 1):
            if (higher := min(accounts, key=COST).with_order(order)).cost > accounts[-1].cost + CLEAR:
                break
            noise = higher.spectra[0]
            accounts += [higher] * bool(
                noise.max() < RESONANCE * max(noise[0], noise[self.data.finest].mean())
            )
        # Narrow peaks have a Gaussian spectrum too, and so has smooth signal above a white floor.
        if not (self.eventful or self._floor > 0.5):
            slow, fastest = np.log([np.median(self.data.powers[~self.data.finest]), self.data.powers[-1]])
            blur = math.sqrt(abs(slow - fastest)) / np.pi, fastest - slow - 1
            # An autoregression's trend may have taken the blur's whole plateau.
            trends = persistent.parameters[1:3], self._nodes[1]
            accounts += [Blurred(self.data, np.r_[slow, trend, blur]).fitted() for trend in trends]
        if isinstance(self.white, Textured):
            start = np.r_[self.white.parameters[:3], 0.5, self.white.parameters[3:5], 2.0]
            accounts.append(TexturedAndCorrelated(self.data, start).fitted())
        return max(*accounts, Averaged.like(persistent), key=self.evidence)

    @property
    def is_rough(self) -> bool:
        """Whether the white account clearly needs more signal than a trend."""
        return self.white.cost + CLEAR < self._plain.cost

    @property
    def _floor(self) -> float:
        """The share of the finest scales at which the white account's noise outweighs its signal."""
        return float(np.greater(*self.white.spectra)[self.data.finest].mean())

    def evidence(self, account: Correlated) -> float:
        """For this account against the white one, in deviance."""
        # Under a trend, long correlation may well be a walk.
        walk = self._walk.cost + np.clip(2 * (BRIEF - account.memory), -CLEAR, 0.0)
        gain = min(self.white.cost, walk) - account.cost
        shown = float((self.white.deviances - account.deviances)[self.data.finest].sum())
        if isinstance(account, TexturedAndCorrelated):
            # It holds the white account as a special case, and so may win by a better fit to the signal alone.
            return gain if shown > 0 and account.memory > 2 else -math.inf
        if (
            account.order == 1
            or isinstance(account, Blurred)
            or (account.order < HIGHEST_ORDER and self._floor < 1)
        ):
            return gain
        # With more coefficients, noise can mimic signal. So it must show that the finest scales are not white.
        return min(gain, shown - account.price)

    def log_errors(self, taken: Account, odds: float, *, known: bool = True) -> Array:
        """Equally likely values of log(true power / that of this account) where h acts, from the posterior.

        `odds` are those of correlation, in deviance. Unless the level is `known`, GCV reads that of white noise.
        """
        if not (known or self.is_rough or self._plain.peaks.any() or self.eventful):
            # From the grid, since a short series' posterior is far from normal. It is tempered by the share of
            # the data that the trend takes, whose form is only a guess.
            noise, signal = self._plain.spectra
            power = np.average(noise / (noise + signal), weights=self.data.counts) ** 2
            chances = PRIOR * np.exp(power * (self._deviances.min() - self._deviances) / 2).sum(axis=1)
            drawn = CORRELATIONS[np.searchsorted(np.cumsum(chances), SHARES * chances.sum())]
            # The whole span of that spectrum, since GCV reads the level at the finest scales.
            return np.asarray(2 * np.log((1 + drawn) / (1 - drawn)))
        weights, count = self._acting(*taken.spectra), int(np.sum(special.expit(odds / 2) > SHARES))

        def draws(account: Account, count: int) -> Array:
            (own, error), fitted = account.power(weights), taken.power(weights)[0]
            return np.asarray(own - fitted + error * special.stdtrit(6, (np.arange(count) + 0.5) / count))

        white = draws(self.white, len(SHARES) - count) * known
        return np.append(white, draws(self.correlated, count)) if count else white

    def _acting(self, noise: Array, signal: Array) -> Array:
        """How much each band matters to h: the slope of the trace of the spline that suits the signal."""
        frequencies, counts = self.data.frequencies, self.data.counts
        cutoff = np.interp(signal / (signal + noise) @ counts, np.cumsum(counts), frequencies)
        gains = 1 / (1 + (frequencies / cutoff) ** 4)
        return np.asarray(counts * gains * (1 - gains))
