"""`deconvolve` against dense algebra and on cropped photographs."""

import itertools

import numpy as np
import pytest
from scipy import ndimage, signal
from skimage import color, data

import rgcv_framework as rgcv
from rgcv_plugins.inverse.scene import Scene, SceneBlur
from support import dense, design

BINOMIAL = np.outer([1, 4, 6, 4, 1], [1, 2, 1])
LOPSIDED = np.array([[0.0, 1, 3, 2], [1, 4, 1, 0]])
MOTION = np.array([[0.0] * 6 + [1] * 7])


def blur(scene, psf, mode="reflect"):
    return ndimage.convolve(scene, psf / psf.sum(), mode=mode)


def dense_solution(y, weights, psf, h, shape, mode):
    """The frame lies at the origin of a scene of this shape."""
    frame = tuple(map(slice, y.shape))
    K = dense(lambda x: blur(x, psf, mode)[frame], shape)
    L = dense(lambda x: ndimage.laplace(x, mode=mode), shape)
    x = np.linalg.solve(K.T * weights.ravel() @ K + h * L @ L, K.T @ (weights * y).ravel())
    return x.reshape(shape)[frame], (K @ x).reshape(y.shape)


@pytest.mark.parametrize(
    ("shape", "psf", "boundary", "weighted"),
    [
        ((12, 11), BINOMIAL, "reflect", False),
        ((12, 11), LOPSIDED, "periodic", False),
        ((12, 11), LOPSIDED, "periodic", True),
        ((12, 11), LOPSIDED, "open", False),
        ((11, 10), BINOMIAL, "auto", True),
        ((60,), MOTION[0], "open", False),
        ((3, 4, 5), np.arange(12.0).reshape(2, 2, 3), "open", False),
    ],
)
def test_every_route_agrees_with_dense_algebra(shape, psf, boundary, weighted):
    rng = np.random.default_rng(0)
    y, weights = rng.normal(size=shape), np.ones(shape)
    if weighted:
        weights = rng.uniform(0.5, 3, shape) * (rng.random(shape) > 0.1)
    smoother = rgcv.family("blur", psf=psf, boundary=boundary).bind(
        design(shape, weights=weights if weighted else None)
    )
    scene = tuple(smoother.scene.shape) if hasattr(smoother, "scene") else shape
    for h in (1e-3, 2.0):
        solution, fit = dense_solution(
            y, weights, psf, h, scene, "reflect" if boundary == "reflect" else "wrap"
        )
        np.testing.assert_allclose(smoother.solve(y, h), solution, atol=1e-6)
        np.testing.assert_allclose(smoother.apply(y, h), fit, atol=1e-6)


@pytest.mark.parametrize(
    ("psf", "boundary", "mode"), [(BINOMIAL, "reflect", "reflect"), (LOPSIDED, "periodic", "wrap")]
)
def test_the_spectral_choice_is_that_of_regularize(psf, boundary, mode):
    shape = (20, 17)
    y = blur(data.camera()[100:180:4, 200:268:4] / 255, psf, mode) + 0.02 * np.random.default_rng(0).normal(
        size=shape
    )
    K, L = dense(lambda x: blur(x, psf, mode), shape), dense(lambda x: ndimage.laplace(x, mode=mode), shape)
    expected = rgcv.regularize(K, y, L, sigma=0.02, criterion="cl")
    chosen = rgcv.deconvolve(y, psf, order=2, boundary=boundary, sigma=0.02, criterion="cl")
    assert chosen.h == pytest.approx(expected.h, rel=1e-4)


def cropped(scene, psf, sigma):
    frame = (slice(16, -16),) * 2
    blurred = blur(scene, psf.reshape(psf.shape + (1,) * (scene.ndim - 2)))[frame]
    return blurred + sigma * np.random.default_rng(1).normal(size=blurred.shape), scene[frame]


def gain(selection, y, truth):
    return 10 * np.log10(np.mean((y - truth) ** 2) / np.mean((selection.solution - truth) ** 2))


def test_a_one_sided_blur_of_a_colour_photograph():
    y, truth = cropped(data.astronaut()[60:180, 160:280] / 255, MOTION, 0.01)
    selection = rgcv.deconvolve(y, MOTION, order=2)
    assert selection.solution.shape == y.shape
    assert gain(selection, y, truth) > 6


def test_edges_do_not_ring_when_the_noise_is_low():
    disc = (np.hypot(*np.mgrid[-4:5, -4:5]) <= 4) * 1.0
    y, truth = cropped(color.rgb2gray(data.astronaut())[300:480, 150:330], disc, 0.001)
    default, mirrored = (
        rgcv.deconvolve(y, disc, order=2, sigma=0.001, boundary=edges, replicates=0)
        for edges in ("auto", "reflect")
    )
    assert gain(default, y, truth) > max(5, gain(mirrored, y, truth) + 2)


@pytest.mark.parametrize("psf", [BINOMIAL, MOTION])
def test_a_ramp_does_not_wrap_around(psf):
    y, truth = cropped(np.tile(np.linspace(0, 1, 132), (72, 1)), psf, 0.02)
    default, wrapped = (
        rgcv.deconvolve(y, psf, order=2, sigma=0.02, boundary=edges) for edges in ("auto", "periodic")
    )
    assert np.abs(default.solution - truth).max() < 0.05 < 0.2 < np.abs(wrapped.solution - truth).max()


def test_missing_pixels_are_filled_and_units_do_not_matter():
    y, truth = cropped(data.camera()[90:180, 190:280] / 255, BINOMIAL, 0.01)
    y[30:34, 40:45] = y[::9, ::7] = np.nan
    first, second = (
        rgcv.deconvolve(y, BINOMIAL, sigma=0.01),
        rgcv.deconvolve(255 * y + 9, 1e-3 * BINOMIAL, sigma=2.55),
    )
    assert np.mean((first.solution - truth) ** 2) < np.nanmean((y - truth) ** 2)
    np.testing.assert_allclose((second.solution - 9) / 255, first.solution, atol=1e-4)


@pytest.mark.parametrize(
    ("psf", "options", "message"),
    [
        (np.zeros((3, 3)), {}, "positive sum"),
        ([[1, -1]], {}, "positive sum"),
        ([[np.nan]], {}, "finite"),
        (np.ones(3), {}, "one axis for each"),
        (np.ones((50, 50)), {}, "whole image"),
        (LOPSIDED, {"boundary": "reflect"}, "symmetric"),
        (BINOMIAL, {"boundary": "zero"}, "unknown boundary"),
    ],
)
def test_bad_point_spread_functions_are_refused(psf, options, message):
    with pytest.raises(rgcv.InputError, match=message):
        rgcv.deconvolve(np.random.default_rng(0).normal(size=(20, 20)), psf, **options)


def grain(shape, widths, rng):
    field = ndimage.gaussian_filter(rng.normal(size=shape), widths, mode="wrap")
    return field / field.std()


def test_an_open_solve_under_correlated_noise_agrees_with_dense_algebra():
    shape, lags = (9, 8), np.outer([0.3, 1, 0.3], [0.4, 1, 0.4])
    y, psf = np.random.default_rng(0).normal(size=shape), BINOMIAL / BINOMIAL.sum()
    scene = Scene(design(shape), psf, 1, wraps=False, lags=lags)
    K = dense(lambda x: blur(x, psf, "wrap")[scene.frame], tuple(scene.shape))
    L = -dense(lambda x: ndimage.laplace(x, mode="wrap"), tuple(scene.shape))
    precision = np.linalg.inv(dense(lambda e: ndimage.convolve(e, lags, mode="constant"), shape))
    x = np.linalg.solve(K.T @ precision @ K + 0.1 * L, K.T @ precision @ y.ravel())
    smoother = SceneBlur(design(shape), scene)
    np.testing.assert_allclose(smoother.solve(y, 0.1), x.reshape(scene.shape)[scene.frame], atol=1e-6)
    np.testing.assert_allclose(smoother.apply(y, 0.1).ravel(), K @ x, atol=1e-6)


def test_the_default_allows_for_correlated_noise():
    psf, rng = ndimage.gaussian_filter(np.pad([[1.0]], 5), 1.3), np.random.default_rng(0)
    y, truth = cropped(color.rgb2gray(data.astronaut())[40:168, 160:288], psf, 0.0)
    y += 0.04 * grain(y.shape, 0.7, rng)
    default, linear = (rgcv.deconvolve(y, psf, family=name, replicates=0) for name in ("auto", "tikhonov"))
    assert gain(default, y, truth) > gain(linear, y, truth) > 0


def test_the_quadratic_penalty_weighs_frequencies_by_the_noise():
    psf, rng = np.array([[0, 0, 0, 0, 1, 1, 1, 1, 1]]) / 5, np.random.default_rng(0)
    y, truth = cropped(data.camera()[90:218, 190:318] / 255, psf, 0.0)
    y += 0.05 * grain(y.shape, 1.2, rng)
    assert gain(rgcv.deconvolve(y, psf, family="tikhonov", replicates=0), y, truth) > 1.5


def test_a_signals_correlated_noise_is_not_taken_for_a_roughness_that_the_psf_removes():
    psf, truth = 0.8 ** np.arange(-30, 31) * (np.arange(61) >= 30) / 5, np.repeat([0, 1, -1, 2, 0.5], 200)
    wide = ndimage.gaussian_filter1d(np.pad([1.0], 20), 5)
    for each, seed in itertools.product((psf, wide), range(2)):
        noise = signal.lfilter([0.02], [1, -0.7], np.random.default_rng(seed).normal(size=1000))
        y = ndimage.convolve1d(truth, each) + noise
        assert gain(rgcv.deconvolve(y, each, replicates=0), y, truth) > 0


def test_noise_that_the_psf_cannot_have_passed_is_not_magnified():
    psf, rng = ndimage.gaussian_filter(np.pad([[1.0]], 6), 1.5), np.random.default_rng(0)
    y, truth = cropped(data.camera()[70:198, 170:298] * 1.0, psf, 2.0)
    assert rgcv.deconvolve(y, psf, order=2, replicates=0).noise.name == "white"
    y += 6 * grain(y.shape, (0, 3), rng)
    selection = rgcv.deconvolve(y, psf, order=2, replicates=0)
    assert selection.sigma == pytest.approx(np.hypot(2, 6), rel=0.25)
    assert gain(selection, y, truth) > 0
