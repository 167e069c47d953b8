"""Telling a regression's noise from what its family cannot follow."""

import numpy as np
import pytest
from scipy import spatial
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import rgcv_framework as rgcv
from rgcv_framework.sklearn import family


def plane(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(100, 10))
    truth = x[:, :4] @ [2, 1, -1, 0.5]
    return x, truth, truth + rng.normal(size=100)


def friedman(x):
    a, b, c, d, e = x.T[:5]
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def sample(function, shape, sigma, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=shape)
    return x, function(x), function(x) + rng.normal(0, sigma, len(x))


def wave(x):
    return 3 * np.sin(5 * x[:, 0]) * x[:, 1] + x[:, -1]


def ridge(x):
    x = x - x.mean(axis=0)
    return lambda v, h: v.mean() + x @ np.linalg.solve(x.T @ x + h * np.eye(x.shape[1]), x.T @ v)


def neighbours(x):
    nearest = spatial.KDTree(x).query(x, 60)[1]
    return lambda v, h: v[nearest[:, :h]].mean(axis=1)


def test_a_short_kernel_does_not_take_the_place_of_the_noise():
    for seed in range(10, 30):
        x, _, y = plane(seed)
        assert 0.7 < rgcv.select(y, ridge(x), x, bounds=(0.01, 1000), replicates=0).sigma < 1.3
    for seed in range(6):
        x, _, y = sample(friedman, (100, 10), 1.0, seed)
        assert 0.7 < rgcv.select(y, neighbours(x), x, bounds=range(1, 60), replicates=0).sigma < 1.3


@pytest.mark.parametrize("seed", range(4))
def test_without_x_a_misfit_voids_the_promise(seed):
    x, truth, y = sample(wave, (200, 3), 0.2, seed)
    chosen = rgcv.select(y, neighbours(x), bounds=range(1, 60))
    assert np.mean((chosen.fit - truth) ** 2) > np.mean((y - truth) ** 2)
    assert chosen.verdict == "unreliable"
    assert any("Give sigma" in reason for reason in chosen.reasons)


def test_without_x_a_family_that_follows_keeps_its_promise():
    x, _, y = plane(0)
    assert rgcv.select(y, ridge(x), bounds=(0.01, 1000)).verdict != "unreliable"
    x, _, y = sample(lambda x: np.sin(9 * x[:, 0]), (200, 1), 0.3)
    assert rgcv.select(y, neighbours(x), bounds=range(1, 60)).verdict != "unreliable"


def test_a_named_criterion_is_judged_by_the_true_level():
    x, truth, y = sample(wave, (200, 3), 0.2)
    tree = family(DecisionTreeRegressor(), "min_samples_leaf")
    chosen = rgcv.select(y, tree, x, bounds=range(1, 30), criterion="gcv")
    assert chosen.sigma == pytest.approx(0.2, rel=0.2)
    assert chosen.risk == pytest.approx(np.mean((chosen.fit - truth) ** 2), rel=0.4)
    assert chosen.verdict == "unreliable"


def test_a_regressor_that_cannot_improve_on_the_data_is_tuned_to_predict():
    x, _, y = sample(friedman, (200, 5), 1.0)
    new, _, unseen = sample(friedman, (2000, 5), 1.0, seed=1)
    knn = family(KNeighborsRegressor(), "n_neighbors")
    chosen = rgcv.select(y, knn, x, bounds=range(1, 40))
    errors = [np.mean((KNeighborsRegressor(k).fit(x, y).predict(new) - unseen) ** 2) for k in range(1, 15)]
    assert np.mean((chosen.predict(new) - unseen) ** 2) < 1.1 * min(errors)
    assert any("predict new rows" in reason for reason in chosen.reasons)
    closest = rgcv.select(y, knn, x, bounds=range(1, 40), criterion="cl")
    assert closest.h == 1
    assert chosen.verdict == closest.verdict == "unreliable"
