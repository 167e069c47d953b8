"""The noise along the rows of an operator's data, against known truths."""

import numpy as np
import pytest
from scipy import linalg, signal, sparse

import rgcv_framework as rgcv

COUNT = 200
BENDS = np.diff(np.eye(COUNT), 2, axis=0)
SUMS = np.tri(COUNT) / COUNT
WAVE = np.cos(np.linspace(0, 7, COUNT))


def error(selection, truth):
    return np.mean((selection.solution - truth) ** 2)


def normals(seed, count=COUNT):
    return np.random.default_rng(seed).normal(size=count)


@pytest.mark.parametrize("seed", range(3))
def test_correlated_noise_is_found(seed):
    y = SUMS @ WAVE + signal.lfilter([0.005], [1, -0.7], normals(seed))
    found, white = (rgcv.regularize(SUMS, y, BENDS, noise=noise) for noise in ("auto", "white"))
    assert found.noise.parameters()["correlation"] == pytest.approx(0.7, abs=0.15)
    assert error(found, WAVE) < 0.003 < 0.1 * error(white, WAVE)


def test_white_noise_is_left_to_gcv():
    y = SUMS @ WAVE + 0.005 * normals(0)
    assert rgcv.regularize(SUMS, y, BENDS).h == rgcv.regularize(SUMS, y, BENDS, noise="white").h


@pytest.mark.parametrize("penalty", [None, BENDS])
def test_what_the_operator_has_correlated_is_not_taken_for_noise(penalty):
    decay, spikes = np.tril(linalg.toeplitz(0.8 ** np.arange(COUNT))), 1.0 * (normals(0) > 1.6)
    selection = rgcv.regularize(decay, decay @ spikes + 0.02 * normals(1), penalty)
    assert selection.noise.is_white
    assert error(selection, spikes) < 0.05 * spikes.var()


def test_the_level_is_read_under_a_mild_blur():
    K = sparse.diags_array([0.2, 0.6, 0.2], offsets=[-1, 0, 1], shape=(3000, 3000))
    truth = np.sin(np.arange(3000) / 40)
    y = K @ truth + 0.1 * normals(0, 3000)
    read, given = (rgcv.regularize(K, y, sigma=sigma, replicates=50) for sigma in (None, 0.1))
    assert read.sigma == pytest.approx(0.1, rel=0.05)
    assert error(read, truth) < 1.05 * error(given, truth)


def test_a_white_unknown_is_not_read_as_the_level():
    assert not rgcv.regularize(np.eye(COUNT), normals(0)).noise.known


def test_the_rows_of_a_regression_may_be_sorted():
    rng = np.random.default_rng(0)
    K = rng.normal(size=(COUNT, 1)) + 0.3 * rng.normal(size=(COUNT, 20))
    y = K @ rng.normal(1, 1, 20) + rng.normal(size=COUNT)
    order = np.argsort(y)
    assert rgcv.regularize(K[order], y[order]).sigma == pytest.approx(1, rel=0.15)
