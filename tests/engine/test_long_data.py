"""The shortcuts that long data take, against the plain library calls."""

import gc
import weakref

import numpy as np
import pytest
from scipy import fft

import rgcv_framework as rgcv
from rgcv_framework.contracts.sorting import sorted_values, sorting
from support import design


@pytest.mark.parametrize("outlier", [1.0, 1e9, 1e300])
def test_sorting_is_a_stable_argsort(outlier):
    rng = np.random.default_rng(0)
    x = np.r_[rng.random(70_000), rng.random(5000).round(2), 0.5 + 1e-15 * rng.random(50), outlier]
    found = sorting(x := rng.permutation(x))
    assert np.array_equal(found.order, np.argsort(x, kind="stable"))
    assert np.array_equal(found.values, np.sort(x))


def test_a_sorting_is_shared_only_with_an_equal_x():
    x = np.random.default_rng(1).random(100)
    held, other = sorting(x), x.copy()
    assert sorting(other) is held
    other[50] = -1
    assert np.array_equal(sorted_values(other), np.sort(other))
    assert sorting(other).order[0] == 50


def test_a_spline_is_freed_without_the_garbage_collector():
    rng = np.random.default_rng(2)
    gc.disable()
    try:
        smoother = weakref.ref(rgcv.smooth(rng.random(500), rng.normal(size=500)).study.problem.smoother)
        assert smoother() is None
    finally:
        gc.enable()


def test_a_long_splines_leverages_add_up_to_its_trace():
    rng = np.random.default_rng(3)
    x, weights = rng.random(70_000), rng.uniform(0.5, 2, 70_000)
    smoother = rgcv.family("spline").bind(design(x.shape, x=x, weights=weights))
    assert smoother.diagonal(0.01).sum() == pytest.approx(smoother.trace(0.01))
    np.testing.assert_allclose(smoother.apply(x, 0.01), x, atol=1e-9)


def test_an_image_whose_rows_are_a_power_of_two_long():
    image = np.random.default_rng(4).normal(size=(1030, 1024))
    rows, columns = (4 * np.sin(np.pi * np.arange(n) / (2 * n)) ** 2 for n in image.shape)
    gains = 1 / (1 + 3 * (rows[:, None] + columns) ** 2)
    expected = fft.idctn(gains * fft.dctn(image, norm="ortho"), norm="ortho")
    fit = rgcv.family("tikhonov").bind(design(image.shape)).apply(image, 3.0)
    np.testing.assert_allclose(fit, expected, atol=1e-10)
