"""The search's shortcut through backfitting, against sweeps to convergence."""

import pickle
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.ndimage import uniform_filter1d

import rgcv_framework as rgcv
from support import design


class Own:
    """An outsider's family, which offers `apply` alone and counts its calls."""

    name = "own"

    def __init__(self, rough=False):
        self.rough, self.calls = rough, 0

    def bind(self, design):
        x, order = design.x, np.argsort(design.x)

        def apply(v, h):
            self.calls += 1
            if self.rough:
                return uniform_filter1d(v[order], 2 * int(h * len(v)) + 1)[np.argsort(order)]
            kernel = np.exp(-0.5 * ((x[:, None] - x) / h) ** 2)
            return kernel @ v / kernel.sum(axis=1)

        return SimpleNamespace(bounds=(0.01, 1.0), apply=apply)


@pytest.mark.parametrize("first", ["local", Own(), Own(rough=True)])
@pytest.mark.parametrize("last", ["categorical", "spline"])
def test_the_path_follows_the_converged_fit(first, last):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.random(200), rng.lognormal(size=200), rng.integers(0, 9, (200, 2))])
    mask = np.arange(200) % 11 > 0
    weights = rng.uniform(0.3, 3, 200) * mask
    family = rgcv.family("backfitting", terms=[first, "spline", "local", last])
    smoother = family.bind(design((200,), x=x, weights=weights, mask=mask))
    block = rng.standard_normal((3, 200)) + 5 * np.sin(4 * x[:, 0])
    path = smoother.path_block(block)
    for point in ([0.11, 0.5, 2.1], [0.012, 0.5, 2.1], [0.012, 1e-7, 2.1], [0.3, 40.0, 0.7], [1.7, 3.0, 9.0]):
        h = np.array([*point, 5.0][: len(smoother.bounds)])
        errors = path(h) - smoother.apply_block(block, h)
        assert np.sqrt(errors**2 @ weights).max() < 0.1


def test_replicates_and_nearby_h_cost_an_outsider_no_further_calls():
    rng, family = np.random.default_rng(1), Own()
    smoother = rgcv.family("backfitting", terms=family).bind(design((100,), x=rng.random((100, 2))))
    smoother.path_block(rng.standard_normal((1, 100)))(np.array([0.150, 0.21]))
    before = family.calls
    smoother.path_block(rng.standard_normal((200, 100)))(np.array([0.151, 0.22]))
    assert family.calls == before


def test_duplicate_terms_are_swept():
    rng, h = np.random.default_rng(2), np.array([0.01, 0.1])
    x, block = np.repeat(rng.random((80, 1)), 2, axis=1), rng.standard_normal((2, 80))
    smoother = rgcv.family("backfitting").bind(design((80,), x=x))
    np.testing.assert_allclose(smoother.path_block(block)(h), smoother.apply_block(block, h), atol=0.01)


def test_a_sketched_smoother_can_be_pickled():
    rng, h = np.random.default_rng(3), np.array([0.1, 0.2])
    smoother = rgcv.family("backfitting", terms="local").bind(design((60,), x=rng.random((60, 2))))
    block = rng.standard_normal((2, 60))
    fits = smoother.path_block(block)(h)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(smoother)).path_block(block)(h), fits)


def test_sketches_are_freed_with_their_smoother():
    rng = np.random.default_rng(4)
    smoother = rgcv.family("backfitting", terms="local").bind(design((60,), x=rng.random((60, 2))))
    smoother.path_block(rng.standard_normal((1, 60)))(np.array([0.1, 0.2]))
    held = [weakref.ref(each) for each in (smoother._sketches, *smoother._sketches.sketchers)]
    del smoother
    assert not any(each() for each in held)
