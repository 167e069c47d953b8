"""scikit-learn's regressors as families."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import rgcv_framework as rgcv
from rgcv_framework.sklearn import family

RNG = np.random.default_rng(0)
X = RNG.uniform(size=(150, 3))
TRUTH = 2 * (X[:, 0] > 0.5) + (X[:, 1] > 0.4)
Y = TRUTH + RNG.normal(0, 0.5, 150)
TREE = DecisionTreeRegressor(random_state=0)


@pytest.mark.parametrize(
    ("estimator", "parameter", "hs", "sigma"),
    [
        (TREE, "ccp_alpha", np.geomspace(1e-4, 1, 30), 0.5),
        (TREE, "max_depth", range(1, 12), None),
        (
            make_pipeline(StandardScaler(), KNeighborsRegressor()),
            "kneighborsregressor__n_neighbors",
            range(1, 30),
            0.5,
        ),
    ],
)
def test_a_regressor_comes_out_near_its_best(estimator, parameter, hs, sigma):
    def fitted(h):
        return clone(estimator).set_params(**{parameter: h}).fit(X, Y)

    chosen = rgcv.select(Y, family(estimator, parameter), X, sigma=sigma)
    losses = [np.mean((fitted(h).predict(X) - TRUTH) ** 2) for h in hs]
    assert np.mean((chosen.fit - TRUTH) ** 2) < 1.3 * min(losses)
    assert chosen.contains(hs[int(np.argmin(losses))])
    assert 2 < chosen.edf < 100
    assert not any("contradict" in reason for reason in chosen.reasons)
    np.testing.assert_allclose(chosen.predict(X[:5] / 2), fitted(chosen.h).predict(X[:5] / 2))


def test_ridge_takes_weights_gaps_and_named_columns():
    weights, y = RNG.uniform(0.5, 2, 150), np.where(np.arange(150) % 10, Y, np.nan)
    table = pd.DataFrame(X, columns=list("abc"))
    chosen = rgcv.select(y, family(Ridge(), "alpha"), table, weights=weights, criterion="gcv", replicates=0)
    seen = ~np.isnan(y)
    expected = Ridge(chosen.h).fit(X[seen], y[seen], sample_weight=weights[seen]).predict(X)
    np.testing.assert_allclose(chosen.fit, expected)
    np.testing.assert_allclose(chosen.predict(table[list("cab")]), expected)


def test_a_forest_follows_rng_and_leaves_the_estimator_alone():
    forest = RandomForestRegressor(2)
    chosen = rgcv.select(Y, family(forest, "max_depth"), X, bounds=(1, 3), sigma=0.5)
    np.testing.assert_array_equal(chosen.at(1), chosen.at(1))
    assert not np.array_equal(chosen.at(2), chosen.at(3))
    np.testing.assert_array_equal(chosen.predict(X), chosen.fit)
    assert forest.random_state is None and forest.max_depth is None


def test_what_a_tree_cannot_follow_is_not_taken_for_noise():
    truth = 6 * np.sin(3 * X[:, 0]) + 5 * X[:, 1] * X[:, 2] + 4 * X[:, 2]
    y = truth + Y - TRUTH
    chosen = rgcv.select(y, family(TREE, "min_samples_leaf"), X, bounds=range(1, 30), criterion="cl")
    assert chosen.sigma == pytest.approx(0.5, rel=0.2)
    assert np.mean((chosen.fit - truth) ** 2) < 1.2 * np.mean((y - truth) ** 2)

    def blind(v, h):
        return clone(TREE).set_params(min_samples_leaf=h).fit(X, v).predict(X)

    unread = rgcv.select(y, blind, bounds=range(1, 30))
    assert unread.verdict == "unreliable"
    assert any("Give sigma" in reason for reason in unread.reasons)


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda: family(Ridge(), "depth"), "no parameter"),
        (lambda: family(Ridge, "alpha"), "must be a scikit-learn regressor"),
        (lambda: family(LogisticRegression(), "C"), "no regressor"),
        (lambda: rgcv.select(Y, family(Ridge(), "alpha")), "x=X"),
    ],
)
def test_mistakes_are_named(call, complaint):
    with pytest.raises(rgcv.InputError, match=complaint):
        call()
