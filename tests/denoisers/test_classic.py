"""The classic denoisers against PyWavelets, scikit-image and their definitions."""

import itertools

import numpy as np
import pytest
import pywt
from scipy import ndimage
from skimage import data, restoration

import rgcv_framework as rgcv
from rgcv_plugins.denoisers import classic
from support import design

SIGMA = 0.1
PICTURE = data.camera()[100:164, 200:264] / 255 + SIGMA * np.random.default_rng(0).normal(size=(64, 64))
STACK = PICTURE.reshape(4, 32, 32)


def applied(name, y, h, **options):
    return rgcv.family(name, **options).bind(design(y.shape, SIGMA)).apply(y, h)


@pytest.mark.parametrize("wavelet", ["haar", "db2"])
def test_wavelet_is_the_mean_over_shifts_of_orthonormal_thresholding(wavelet):
    mirrored, fits = np.pad(PICTURE, 16, "symmetric"), []
    for shift in itertools.product(range(4), repeat=2):
        smooth, *details = pywt.wavedec2(np.roll(mirrored, shift, (0, 1)), wavelet, "periodization", level=2)
        details = [tuple(pywt.threshold(band, 0.15) for band in level) for level in details]
        fit = pywt.waverec2([smooth, *details], wavelet, "periodization")
        fits.append(np.roll(fit, np.negative(shift), (0, 1))[16:-16, 16:-16])
    ours = applied("wavelet", PICTURE, 0.15, wavelet=wavelet, levels=2)
    np.testing.assert_allclose(ours, np.mean(fits, axis=0), atol=1e-5)


@pytest.mark.parametrize("y", [PICTURE, STACK, PICTURE[0]])
def test_tv_converges_to_scikit_images_solution(y):
    expected = restoration.denoise_tv_chambolle(y, 0.07, eps=0, max_num_iter=2000)
    np.testing.assert_allclose(applied("tv", y, 0.07, iterations=500), expected, atol=1e-3)
    assert np.std(applied("tv", y, 0.07) - expected) < 0.01 * SIGMA


@pytest.mark.parametrize("y", [PICTURE, STACK])
def test_nlmeans_follows_its_definition(y):
    padded, total, mass = np.pad(y, 3, "reflect"), 0, 0
    for move in itertools.product(range(-2, 3), repeat=y.ndim):
        other = np.roll(padded, move, range(y.ndim))
        distance = ndimage.uniform_filter((padded - other) ** 2, 3)
        weight = np.exp(-np.maximum(distance - 2 * SIGMA**2, 0) / 0.08**2)
        total, mass = total + weight * other, mass + weight
    expected = (total / mass)[(slice(3, -3),) * y.ndim]
    np.testing.assert_allclose(
        applied("nlmeans", y, 0.08, patch_size=3, patch_distance=2), expected, atol=2e-3
    )


@pytest.mark.parametrize(("name", "options"), [("wavelet", {}), ("tv", {"iterations": 8}), ("nlmeans", {})])
def test_strips_leave_no_seams(name, options, monkeypatch):
    y = np.tile(PICTURE, (4, 1))
    whole = applied(name, y, 0.1, **options)
    monkeypatch.setattr(classic, "STRIP_SAMPLES", 1)
    np.testing.assert_allclose(applied(name, y, 0.1, **options), whole, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("wavelet", {"wavelet": "bior2.2"}, "orthogonal"),
        ("wavelet", {"wavelet": "nonsense"}, "orthogonal"),
        ("wavelet", {"levels": 0}, "levels"),
        ("tv", {"iterations": 2.5}, "iterations"),
        ("nlmeans", {"patch_size": 4}, "odd"),
    ],
)
def test_bad_options_are_named(name, options, cause):
    with pytest.raises(rgcv.InputError, match=cause):
        rgcv.family(name, **options)
