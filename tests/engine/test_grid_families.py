import numpy as np
import pytest
from scipy import integrate, ndimage

import rgcv_framework as rgcv
from rgcv_plugins.grids.kernels import KERNELS
from support import dense, design


@pytest.mark.parametrize(("boundary", "mode"), [("reflect", "reflect"), ("periodic", "wrap")])
@pytest.mark.parametrize("shape", [(31,), (12, 9), (1, 20), (3, 8, 7)])
@pytest.mark.parametrize("h", [0.6, 3.5])
def test_gaussian_is_scipys(boundary, mode, shape, h):
    v = np.random.default_rng(0).normal(size=shape)
    smoother = rgcv.family("kernel", boundary=boundary).bind(design(shape))
    np.testing.assert_allclose(
        smoother.apply(v, h), ndimage.gaussian_filter(v, h, mode=mode, truncate=9), atol=1e-10
    )


@pytest.mark.parametrize(("kernel", "power"), [("biweight", 2), ("epanechnikov", 1), ("rectangle", 0)])
def test_h_is_the_full_width_of_a_compact_kernel(kernel, power):
    v = np.random.default_rng(0).normal(size=40)
    weights = (1 - (np.arange(-4, 5) / 4.5) ** 2) ** power
    smoother = rgcv.family("kernel", kernel=kernel).bind(design(v.shape))
    np.testing.assert_allclose(
        smoother.apply(v, 9.0), ndimage.convolve1d(v, weights / weights.sum()), atol=1e-12
    )


def test_fourth_order_kernel_keeps_a_cubic():
    cubic = np.linspace(-1, 1, 200) ** 3
    smoother = rgcv.family("kernel", kernel="fourth-order").bind(design(cubic.shape))
    for h in (2.0, 5.0):
        np.testing.assert_allclose(smoother.apply(cubic, h)[50:-50], cubic[50:-50], atol=1e-9)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize(("boundary", "mode"), [("reflect", "reflect"), ("periodic", "wrap")])
def test_tikhonov_solves_its_equation(order, boundary, mode):
    shape = (7, 6)
    laplacian = -dense(lambda v: ndimage.laplace(v, mode=mode), shape)
    expected = np.linalg.inv(np.eye(42) + 2.5 * np.linalg.matrix_power(laplacian, order))
    smoother = rgcv.family("tikhonov", order=order, boundary=boundary).bind(design(shape))
    np.testing.assert_allclose(dense(lambda v: smoother.apply(v, 2.5), shape), expected, atol=1e-12)


def test_channels_are_not_mixed():
    v = np.zeros((10, 3, 10))
    v[:, 1] = 1
    smoother = rgcv.family("kernel").bind(design(v.shape, channel_axis=1))
    np.testing.assert_allclose(smoother.apply(v, 4.0), v, atol=1e-12)


def test_weights_make_a_weighted_mean():
    v, weights = np.random.default_rng(0).uniform(0.5, 2, (2, 30))
    smoother = rgcv.family("kernel").bind(design((30,), weights=weights))
    blurred = [ndimage.gaussian_filter(values, 2.0, truncate=9) for values in (weights * v, weights)]
    np.testing.assert_allclose(smoother.apply(v, 2.0), blurred[0] / blurred[1])


# Girard (2010), Table 3.1: the ratio of the integrals of K^2 and L^2, and the factor kappa.
TABLE_3_1 = {"epanechnikov": (2 / 3, 0.8660), "biweight": (1.0, 0.8165), "gaussian": (4 / 3, 0.7746)}


@pytest.mark.parametrize("name", TABLE_3_1)
def test_table_3_1(name):
    shape = KERNELS[name]
    u = np.linspace(-shape.radius, shape.radius, 200_001)
    kernel = shape.weights(u)
    ratio = integrate.trapezoid(kernel**2, u) / integrate.trapezoid((u * np.gradient(kernel, u)) ** 2, u)
    assert integrate.trapezoid(kernel, u) == pytest.approx(1)
    assert (ratio, (ratio / 2 + 1) ** -0.5) == pytest.approx(TABLE_3_1[name], abs=1e-4)


@pytest.mark.parametrize(
    ("name", "kappa"), [*((name, row[1]) for name, row in TABLE_3_1.items()), ("rectangle", 1.0)]
)
def test_randomized_choices_understate_the_error_by_kappa(name, kappa):
    n = 2**14
    y = 10 * np.sin(2 * np.pi * 40 * np.arange(n) / n) + np.random.default_rng(1).normal(size=n)
    family = rgcv.family("kernel", kernel=name, boundary="periodic")
    chosen = rgcv.select(
        y, family, noise=rgcv.WhiteNoise(shape=(n,), sigma=1.0), bounds=(3, 400), replicates=3000
    )
    assert np.std(chosen.choices.rand) / chosen.sd == pytest.approx(
        kappa, abs=0.11 if name == "rectangle" else 0.04
    )


@pytest.mark.parametrize("family", ["kernel", "tikhonov"])
def test_grouping_frequencies_leaves_the_choice_alone(family):
    rng = np.random.default_rng(0)
    y = 8 * ndimage.gaussian_filter(rng.normal(size=(600, 500)), 3) + rng.normal(size=(600, 500))
    chosen = rgcv.denoise(y, family, sigma=1.0)
    smoother = chosen.study.problem.smoother
    steps = np.array([-0.02, 0, 0.02])
    scores = [
        np.sum((y - chosen.at(h)) ** 2) + 2 * smoother.diagonal(h).sum() for h in chosen.h * np.exp(steps)
    ]
    curvature, slope, _ = np.polyfit(steps, scores, 2)
    assert abs(slope / (2 * curvature)) < 0.15 * chosen.sd / chosen.h
