import numpy as np
import pandas as pd
import pytest

import rgcv_framework as rgcv

X = np.linspace(0, 1, 800)
DOPPLER = 4 * np.sqrt(X * (1 - X)) * np.sin(2.1 * np.pi / (X + 0.1))


def noise(seed, n=800):
    return 0.3 * np.random.default_rng(seed).normal(size=n)


@pytest.mark.parametrize("family", ["spline", "local"])
def test_uneven_roughness_warrants_them(family):
    y = pd.Series(DOPPLER + noise(0), index=np.arange(800) + 5)
    y.iloc[400] = np.nan
    answer = rgcv.local_bandwidths(X, y, family, regions=4, replicates=60)
    assert answer.warranted
    assert np.mean((answer.fit - DOPPLER) ** 2) < 0.75 * np.mean((answer.overall.fit - DOPPLER) ** 2)
    assert answer.h[0] <= answer.overall.h < answer.h[-1]
    assert answer.fit.index.equals(y.index)
    np.testing.assert_allclose(answer.predict(X), answer.fit, atol=1e-4)


def test_even_roughness_keeps_the_global_fit():
    x = np.linspace(0, 1, 240)
    answers = [
        rgcv.local_bandwidths(x, np.sin(4 * np.pi * x) + noise(seed, 240), replicates=60) for seed in range(6)
    ]
    kept = [answer for answer in answers if not answer.warranted]
    assert len(kept) >= 5
    np.testing.assert_array_equal(kept[0].fit, kept[0].overall.fit)
    assert "do not warrant" in kept[0].reasons[0]


def test_constant_data_warrant_nothing():
    assert not rgcv.local_bandwidths(X, np.ones(800)).warranted


@pytest.mark.parametrize(
    "options",
    [{"regions": 1}, {"regions": 500}, {"alpha": 2}, {"replicates": 0}, {"focus": X}, {"criterion": "reml"}],
)
def test_refuses_what_it_cannot_answer(options):
    with pytest.raises(rgcv.InputError):
        rgcv.local_bandwidths(X, DOPPLER + noise(0), **options)
