"""The noise in a series that an operator has made of an unknown. Only what the operator passes can be signal."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import fft, signal, special

from rgcv_framework import Finding, Layout, Noise, Verdict, WhiteNoise
from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.operators import Images

from ..fitted import SHARES, FittedNoise
from .autoregression import Autoregression
from .choice import CLEAR
from .events import is_eventful
from .forms import AR1, PLAIN, TEXTURED, WALK, Form, exp, grid
from .periodogram import Periodogram
from .readings import DOUBTS, FEWEST_SAMPLES, LEVEL_ERROR
from .samples import Series
from .whittle import Account

#: The logs of a signal's greatest power over the noise's, at which the search begins.
HEIGHTS = np.arange(-2.0, 20.0, 3.0)
#: The share of the rows at each end that is not read, since an operator treats its edges in a way of its own.
EDGE = 0.05
#: The signal hides the noise's slow part, so a correlation beyond this is seldom more than a guess.
MOST_CORRELATION = 0.9
BOTH_FIT = (
    "Noise that is correlated from row to row ({:.2f}) and a rougher unknown both fit these data, and call for very "
    "different solutions. The noise was taken as {}; if you know better, pass noise={!r}."
)


def _colour(rows: Array, frequencies: Array) -> Array:
    return AR1.colour(rows.clip(-MOST_CORRELATION, MOST_CORRELATION), frequencies)


SERIAL = replace(AR1, colour=_colour, starts=AR1.starts[AR1.starts[:, 0] < MOST_CORRELATION])


@dataclass(frozen=True, eq=False)
class _Passed:
    """A `roughness` with these `powers` in each band, at any height; or those times a texture's."""

    powers: Array
    textured: bool = False

    def __call__(self, rows: Array, frequencies: Array) -> Array:
        own = TEXTURED.roughness(rows, frequencies) if self.textured else exp(rows[..., -1:])
        return np.asarray(own * self.powers)


def fit_passed(y: Array, layout: Layout, images: Images) -> Noise | None:
    """Correlated noise if that is clear; else white, which is `known` if the operator leaves its level in sight."""
    series = Series.of(y, layout)
    inner = series.part(slice(edge := int(EDGE * len(series)), len(series) - edge))
    if len(inner) < FEWEST_SAMPLES:
        return None
    data = Periodogram(inner)
    passed, walk = (_mean_powers(inner, data, each) for each in (images.white, images.walks))
    rough, rough_rival = _accounts(data, _Passed(passed))
    wandering, wandering_rival = _accounts(data, _Passed(walk))
    textures = grid(HEIGHTS[1::2], *(np.unique(each) for each in TEXTURED.starts.T[1:]))
    textured = Account.fit(data, Form(TEXTURED.price, textures, roughness=_Passed(passed, textured=True)))
    tame, tame_rival = _likeliest(Account.fit(data, PLAIN), wandering, textured), Account.fit(data, SERIAL)
    white, rival = _likeliest(tame, rough), _likeliest(tame_rival, wandering_rival, rough_rival)
    noise = replace(_noise(series, white), known=_level_error(white, passed) < LEVEL_ERROR)
    # Whoever penalises roughness has said that the unknown is not white, unless the data show spikes or little else.
    is_tame = images.is_smooth and rival is not rough_rival and CLEAR * rival.covariances[0] < inner.y.var()
    to_beat = tame if is_tame and not is_eventful(inner) else white
    correlations = rival.covariances[:2] / rival.covariances[0]
    chance = float(special.expit((white.cost - rival.cost) / 2 - math.log(CLEAR)))
    if to_beat.cost - rival.cost < 2 * math.log(CLEAR):
        # Noise that is less than twice as strong at the fit's scales changes little.
        doubts = _doubts(chance * (rival.memory > 2), correlations[1], "white", "correlated")
        return replace(noise, findings=doubts)
    text = f"The noise is correlated from row to row ({correlations[1]:.2f}); this is allowed for."
    return replace(
        _noise(series, rival),
        label="correlated",
        correlation=Autoregression(correlations, series),
        findings=(
            Finding(Verdict.RELIABLE, text),
            *_doubts(1 - chance, correlations[1], "correlated", "white"),
        ),
        next_reading=partial(WhiteNoise, shape=series.shape, sigma=noise.sigma, known=False),
    )


def _doubts(chance: float, correlation: float, taken: str, other: str) -> tuple[Finding, ...]:
    """From the chance of the other reading."""
    verdict = list(Verdict)[np.searchsorted(DOUBTS, chance)]
    return (Finding(verdict, BOTH_FIT.format(correlation, taken, other)),) * (verdict is not Verdict.RELIABLE)


def _likeliest(*accounts: Account) -> Account:
    return min(accounts, key=lambda account: account.cost)


def _accounts(data: Periodogram, roughness: _Passed) -> tuple[Account, Account]:
    """Of this signal in white noise, and in an autoregression."""
    white = Form(WALK.price, HEIGHTS[:, None], roughness=roughness)
    correlated = Form(
        WALK.price + AR1.price, grid([0.3, 0.6, 0.85], HEIGHTS), SERIAL.colour, SERIAL.order, roughness
    )
    return Account.fit(data, white), Account.fit(data, correlated)


def _mean_powers(series: Series, data: Periodogram, images: Array) -> Array:
    """In the data's bands, relative to the greatest."""
    scaled = signal.detrend(images[:, series.rows] / np.abs(images).max()) * series.roots
    squares = np.mean(fft.dct(scaled) ** 2, axis=0)[2:]
    borders = np.sqrt(data.frequencies[1:] * data.frequencies[:-1])
    bands = np.searchsorted(borders, np.pi * (np.arange(2, len(series)) - 0.5) / len(series))
    powers = np.bincount(bands, squares, len(data.counts)) / np.bincount(bands, None, len(data.counts)).clip(
        1
    )
    return np.asarray(powers / (powers.max() or 1.0))


def _noise(series: Series, account: Account) -> FittedNoise:
    sigma = series.unit * math.sqrt(account.covariances[0])
    return FittedNoise(shape=series.shape, sigma=sigma, log_errors=account.log_errors(account, len(SHARES)))


def _level_error(account: Account, passed: Array) -> float:
    """That of the log of a white level, if the unknown may hold a white part too, which only `passed` tells apart."""
    noise, rest = account.spectra
    own, other = np.sqrt(account.data.counts / 2) * [noise, passed] / (noise + rest)
    information = own @ own - (own @ other) ** 2 / ((other @ other) or 1.0)
    return max(1 / math.sqrt(max(information, 1e-12)), account.level_error(account.data.counts))
