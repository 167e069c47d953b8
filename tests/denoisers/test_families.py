"""What all four denoisers promise."""

import numpy as np
import pytest

import rgcv_framework as rgcv
from support import design

SIGMA = 0.1
#: A sensible h for each family at that noise level.
STRENGTHS = {"patch": 1.0, "wavelet": 0.15, "tv": 0.08, "nlmeans": 0.06}
families = pytest.mark.parametrize("name", STRENGTHS)


def scene(shape, channel_axis=None):
    """Two flat regions with a slanted border, and a noisy copy."""
    places = np.indices(shape)
    slant = sum(places[axis] / length for axis, length in enumerate(shape) if axis != channel_axis)
    truth = 0.2 + 0.6 * (slant > np.median(slant))
    return truth, truth + SIGMA * np.random.default_rng(1).normal(size=shape)


def denoised(name, y, sigma=SIGMA, **layout):
    h = STRENGTHS[name] * (1 if name == "patch" else sigma / SIGMA)
    return rgcv.family(name).bind(design(y.shape, sigma, **layout)).apply(y, h)


def rms(values):
    return np.sqrt(np.mean(values**2))


@families
@pytest.mark.parametrize(
    ("shape", "channel_axis"),
    [
        ((45, 45), None),
        ((1001,), None),
        ((1, 300), None),
        ((300, 1), None),
        ((90, 5), None),
        ((3, 40, 37), None),
        ((40, 37, 2), None),
        ((17, 19, 18), None),
        ((33, 41, 3), 2),
        ((33, 41, 1), 2),
        ((5, 33, 41), 0),
        ((4, 2, 24, 25), 1),
        ((3, 4, 20, 21), None),
    ],
)
def test_any_shape_loses_most_of_its_noise(name, shape, channel_axis):
    truth, y = scene(shape, channel_axis)
    y.flags.writeable = False
    fit = denoised(name, y, channel_axis=channel_axis)
    assert fit.shape == shape
    assert rms(fit - truth) < 0.65 * SIGMA


@families
@pytest.mark.parametrize("shape", [(1,), (1, 1), (2,), (2, 2), (3, 3), (1, 5), (7, 9), (2, 2, 2), (20, 18)])
def test_tiny_images_stay_near_the_data(name, shape):
    _, y = scene(shape)
    assert np.abs(denoised(name, y) - y).max() < 5 * SIGMA


@families
def test_a_constant_is_unchanged(name):
    assert np.array_equal(denoised(name, np.full((40, 40), 7.3)), np.full((40, 40), 7.3))


@families
@pytest.mark.parametrize("sigma", [1e-30, 1e-7, 1e12])
def test_any_ratio_of_signal_to_noise_is_safe(name, sigma):
    truth, _ = scene((40, 40, 3), 2)
    assert np.abs(denoised(name, truth, sigma, channel_axis=2) - truth).max() < max(10 * sigma, 1e-6)


@families
@pytest.mark.parametrize(("factor", "offset"), [(1e-6, 0), (1e40, 0), (1, 1e6), (-200, 50)])
def test_units_do_not_matter(name, factor, offset):
    _, y = scene((48, 50, 3), 2)
    moved = denoised(name, factor * y + offset, abs(factor) * SIGMA, channel_axis=2)
    np.testing.assert_allclose((moved - offset) / factor, denoised(name, y, channel_axis=2), atol=1e-5)


@families
def test_a_wild_pixel_does_not_spoil_the_rest(name):
    truth, y = scene((48, 200))
    y[3, 3] = 1e9
    assert rms((denoised(name, y) - truth)[:, 100:]) < 0.5 * SIGMA


@families
def test_the_channel_axis_may_be_anywhere(name):
    _, y = scene((40, 44, 3), 2)
    first = denoised(name, np.moveaxis(y, 2, 0), channel_axis=0)
    np.testing.assert_allclose(np.moveaxis(first, 0, 2), denoised(name, y, channel_axis=2), atol=1e-6)


@families
def test_threads_do_not_change_a_bit(name):
    _, y = scene((900, 300))
    assert np.array_equal(denoised(name, y, threads=3), denoised(name, y))


@families
def test_the_fit_is_continuous_in_the_data(name):
    """Jumps would make the finite difference grow as its step shrinks."""
    _, y = scene((64, 64, 3), 2)
    probe = SIGMA * np.random.default_rng(2).normal(size=y.shape)
    fit = denoised(name, y, channel_axis=2)
    small, large = ((denoised(name, y + d * probe, channel_axis=2) - fit) / d for d in (0.001, 0.03))
    assert rms(small) < 1.3 * rms(large)


@families
def test_larger_h_is_smoother_and_the_best_is_inside_the_bounds(name):
    from skimage import data

    truth = data.camera()[100:196, 200:296] / 255
    y = truth + SIGMA * np.random.default_rng(3).normal(size=truth.shape)
    smoother = rgcv.family(name).bind(design(y.shape, SIGMA))
    fits = [smoother.apply(y, h) for h in np.geomspace(*smoother.bounds, 13)]
    changes = [rms(fit - y) for fit in fits]
    assert np.all(np.diff(changes) > -1e-3 * SIGMA)
    assert 2 <= np.argmin([rms(fit - truth) for fit in fits]) <= 10


@families
def test_distant_samples_hardly_matter(name):
    _, y = scene((64, 320))
    reach = rgcv.family(name).bind(design(y.shape, SIGMA)).reach(STRENGTHS[name])
    other = y.copy()
    other[:, :100] = np.random.default_rng(4).normal(0.5, SIGMA, (64, 100))
    assert np.abs(denoised(name, other) - denoised(name, y))[:, 100 + reach :].max() < 0.03 * SIGMA


@families
def test_scattered_points_are_refused(name):
    with pytest.raises(rgcv.InputError, match="regular grid"):
        rgcv.family(name).bind(design((9,), x=np.arange(9.0)))
