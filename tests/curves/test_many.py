"""Many curves in one call, against a loop."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import rgcv_framework as rgcv

RNG = np.random.default_rng(0)
X = np.sort(RNG.random(150))
TRUTH = np.sin(np.outer(X, np.linspace(3, 14, 8)))
Y = TRUTH + RNG.normal(0, 0.3, TRUTH.shape)


def test_each_curve_gets_the_fit_that_it_would_alone():
    many = pickle.loads(pickle.dumps(rgcv.smooth(X, Y)))
    alone = [rgcv.smooth(X, y, noise="white") for y in Y.T]
    np.testing.assert_allclose(many.h, [each.h for each in alone], rtol=0.01)
    np.testing.assert_allclose(many.fit.T, [each.fit for each in alone], atol=1e-3)
    np.testing.assert_allclose(many.sigma, [each.sigma for each in alone], rtol=1e-3)
    np.testing.assert_allclose(
        many.predict([0.3, 1.2], 1).T, [each.predict([0.3, 1.2], 1) for each in alone], atol=0.02
    )
    assert many[3].interval() == alone[3].interval()
    np.testing.assert_array_equal(rgcv.smooth(X, Y.T).fit, many.fit.T)


def test_curves_with_faults_are_fitted_by_themselves():
    table = pd.DataFrame(Y[:, :5], columns=["gap", "outlier", "correlated", "constant", "plain"], copy=True)
    table.loc[40:50, "gap"], table.loc[70, "outlier"], table["constant"] = np.nan, 50.0, 2.0
    table["correlated"] = TRUTH[:, 0] + lfilter([0.2], [1, -0.75], np.random.default_rng(1).normal(size=150))
    many = rgcv.smooth(X, table)
    for name in table.columns[:4]:
        pd.testing.assert_series_equal(many.fit[name], rgcv.smooth(X, table[name]).fit)
    low, high = many.band()
    assert ((low <= many.fit) & (many.fit <= high)).all(axis=None)


@pytest.mark.parametrize("family", ["spline", "local"])
def test_a_shared_h_is_near_the_best_for_all(family):
    many = rgcv.smooth(X, Y[:, 3:7], family, shared=True, replicates=0)
    assert np.ptp(many.h) == 0
    losses = [
        np.mean([(many[k].at(h) - TRUTH[:, 3 + k]) ** 2 for k in range(4)])
        for h in many.h[0] * np.geomspace(0.2, 5, 9)
    ]
    assert np.mean((many.fit - TRUTH[:, 3:7]) ** 2) < 1.15 * min(losses)


def test_given_degrees_of_freedom_hold_for_every_curve():
    np.testing.assert_allclose(rgcv.smooth(X, Y, edf=6).edf, 6, rtol=1e-5)
    with pytest.raises(rgcv.InputError, match="150 rows"):
        rgcv.smooth(X, Y[:100])
