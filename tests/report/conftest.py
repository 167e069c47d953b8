import functools

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

import rgcv_framework as rgcv

HOSTILE = '<img src=x onerror="document.title=1">$\\bad{$ 温度'


def noisy(truth, sigma=0.15):
    return truth + np.random.default_rng(1).normal(0, sigma, np.shape(truth))


def blobs(*shape):
    field = ndimage.gaussian_filter(np.random.default_rng(2).normal(size=shape), 4)
    return 0.5 + 0.2 * field / field.std()


def curve():
    days = pd.Series(pd.date_range("2024-01-01", periods=150), name=HOSTILE).sample(frac=1, random_state=0)
    values = pd.Series(noisy(np.sin(days.index / 15)), days.index, name=HOSTILE)
    return rgcv.smooth(days, values.mask(days.index == 5))


def surface(columns):
    x = np.random.default_rng(0).random((120, columns))
    return rgcv.smooth(x, noisy(np.sin(4 * x[:, 0]) * np.cos(3 * x[:, 1])))


def additive(**options):
    rng = np.random.default_rng(0)
    a, b, c, group = *rng.random((3, 150)), rng.choice([HOSTILE, "control"], 150)
    frame = pd.DataFrame({HOSTILE: a, "b": b, "c": c, "group": group})
    return rgcv.additive(
        frame, noisy(np.sin(6 * a) + 4 * (b - 0.5) ** 2 + c + (group == "control")), **options
    )


def inverse():
    blur = ndimage.gaussian_filter1d(np.eye(60), 2, axis=0)[::2]
    return rgcv.regularize(np.repeat(blur, 3, axis=0), noisy(np.repeat(blur @ blobs(60), 3), 0.02))


def image(*shape, **options):
    return rgcv.denoise(noisy(blobs(*shape)), "tikhonov", **options)


KINDS = {
    "grey": lambda: image(60, 80),
    "colour": lambda: image(3, 40, 50, channel_axis=0, replicates=0),
    "channels": lambda: image(5, 30, 30, 2, channel_axis=-1),
    "per-axis": lambda: rgcv.denoise(noisy(blobs(8, 24, 24)), rgcv.family("tikhonov", per_axis=True)),
    "constant": lambda: rgcv.denoise(np.ones((20, 20)), "tikhonov"),
    "signal": lambda: rgcv.select(noisy(blobs(1, 200)), "kernel"),
    "curve": curve,
    "surface": lambda: surface(2),
    "volume": lambda: surface(3),
    "deconvolved": lambda: rgcv.deconvolve(noisy(blobs(40, 40), 0.02), np.ones((3, 3)) / 9),
    "inverse": inverse,
    "additive": additive,
    "linear": lambda: additive(linear=[HOSTILE, "b", "c"]),
}


@pytest.fixture(scope="session")
def selection_of():
    return functools.cache(lambda kind: KINDS[kind]())


@pytest.fixture(params=KINDS)
def selection(request, selection_of):
    return selection_of(request.param)


@pytest.fixture
def hostile():
    return HOSTILE
