import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import rgcv_framework as rgcv
from noise.helpers import blurred_noise, fit, says, verdict


@pytest.mark.parametrize("name", ["camera", "coins", "moon", "brick", "text"])
@pytest.mark.parametrize("sigma", [0.04, 0.1])
def test_auto_reads_white_noise_on_photographs(name, sigma, rng):
    picture = getattr(data, name)() / 255
    noise = fit(picture + rng.normal(0, sigma, picture.shape))
    assert isinstance(noise, rgcv.WhiteNoise)
    assert noise.known
    assert noise.sigma == pytest.approx(sigma, rel=0.025)
    assert verdict(noise) == "reliable"


def test_level_factors_match_the_spread_of_the_estimate(rng):
    fits = [fit(rng.normal(size=(96, 96))) for _ in range(150)]
    errors = np.log([noise.sigma**2 for noise in fits])
    claimed = np.mean([np.log(noise.level_factors(rng, 200)).std() for noise in fits])
    assert abs(errors.mean()) < 0.015
    assert 0.9 < claimed / errors.std() < 1.7


@pytest.mark.parametrize("width", [2, 6])
def test_a_smooth_random_field_is_picture(width, rng):
    noise = fit(blurred_noise(rng, (256, 256), width) + rng.normal(0, 0.2, (256, 256)))
    assert noise.name == "white"
    assert noise.sigma == pytest.approx(0.2, rel=0.03)


def test_a_blurred_photograph_with_faint_noise(camera, rng):
    noise = fit(ndimage.gaussian_filter(camera, 2) + rng.normal(0, 0.003, camera.shape))
    assert (noise.name, verdict(noise)) == ("white", "reliable")
    assert noise.sigma == pytest.approx(0.003, rel=0.02)


@pytest.mark.parametrize("name", ["grass", "gravel"])
@pytest.mark.parametrize("sigma", [0.02, 0.04, 0.1])
def test_pure_texture_is_neither_reliable_nor_taken_for_noise(name, sigma, rng):
    noise = fit(getattr(data, name)() / 255 + rng.normal(0, sigma, (512, 512)))
    assert noise.name == "white"
    assert verdict(noise) != "reliable"
    assert says(noise, "texture")


@pytest.mark.parametrize("model", ["auto", "white"])
@pytest.mark.parametrize("gain", [1.0, 1.6])
def test_clipping_lowers_the_level_as_it_does_the_noise(model, gain, camera, rng):
    first, second = (np.clip(gain * camera + rng.normal(0, 0.1, camera.shape), 0, 1) for _ in range(2))
    assert fit(first, model).sigma == pytest.approx(np.std(first - second) / np.sqrt(2), rel=0.03)


def test_a_constant_region_has_no_noise_and_leaves_the_rest_alone(camera, rng):
    y = camera + rng.normal(0, 0.1, camera.shape)
    y[:, :200] = 0.3
    noise = fit(y)
    assert noise.variance()[:, :200].max() < 1e-5
    assert noise.variance()[:, 200:] == pytest.approx(0.01, rel=0.05)
    assert noise.sigma**2 == pytest.approx(noise.variance().mean(), rel=1e-4)


@pytest.mark.parametrize("share", [0.999, 0.9, 0.7])
def test_missing_pixels(share, camera, rng):
    noise = fit(camera + rng.normal(0, 0.1, camera.shape), mask=rng.random(camera.shape) < share)
    assert (noise.name, verdict(noise)) == ("white", "reliable")
    assert noise.sigma == pytest.approx(0.1, rel=0.03)


def test_a_small_observed_region(camera, rng):
    mask = np.zeros(camera.shape, dtype=bool)
    mask[20:100, 30:110] = True
    assert fit(camera + rng.normal(0, 0.1, camera.shape), mask=mask).sigma == pytest.approx(0.1, rel=0.06)


def test_weights_are_precisions(camera, rng):
    weights = rng.uniform(0.2, 5, camera.shape)
    noise = fit(camera + rng.normal(0, 0.1, camera.shape) / np.sqrt(weights), weights=weights)
    assert noise.sigma == pytest.approx(0.1, rel=0.02)


def test_quantisation_counts_as_noise(camera, rng):
    y = np.round(10 * camera + rng.normal(0, 0.5, camera.shape))
    assert fit(y).sigma == pytest.approx(np.std(y - 10 * camera), rel=0.03)


@pytest.mark.parametrize("share", [0.001, 0.02, 0.1])
def test_salt_and_pepper_is_counted_and_flagged(share, camera, rng):
    y = camera + rng.normal(0, 0.03, camera.shape)
    hit = rng.random(y.shape) < share
    y[hit] = rng.integers(0, 2, hit.sum())
    noise = fit(y)
    assert noise.sigma == pytest.approx(np.std(y - camera), rel=0.1)
    assert says(noise, "hot pixels")


def test_laplace_noise_gets_its_true_level(camera, rng):
    assert fit(camera + rng.laplace(0, 0.05, camera.shape)).sigma == pytest.approx(
        0.05 * np.sqrt(2), rel=0.025
    )


@pytest.mark.parametrize("seed", [6, 7, 8])
def test_noise_that_varies_with_position_is_followed(seed, camera):
    levels = np.linspace(0.03, 0.12, 512)
    error = np.random.default_rng(seed).normal(size=camera.shape) * levels
    noise = fit(camera + error)
    assert noise.sigma == pytest.approx(error.std(), rel=0.05)
    assert np.median(np.abs(np.sqrt(noise.variance()) / levels - 1)) < 0.06
    assert (noise.name, verdict(noise)) == ("uneven white", "uncertain")


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_channels_with_their_own_levels(axis, astronaut, rng):
    levels = np.array([0.03, 0.06, 0.1])
    noise = fit(
        np.moveaxis(astronaut + rng.normal(size=astronaut.shape) * levels, 2, axis), channel_axis=axis
    )
    assert noise.independent
    assert noise.variance().shape[axis] == noise.variance().size == 3
    assert np.sqrt(noise.variance().ravel()) == pytest.approx(levels, rel=0.03)


@pytest.mark.parametrize(
    "shape", [(45, 45), (16, 300), (3, 45, 45), (20, 20, 20), (2, 3, 40, 40), (1, 64, 64)]
)
def test_small_and_stacked_shapes(shape, rng):
    noise = fit(rng.normal(size=shape))
    assert noise.known
    assert noise.sigma == pytest.approx(1, rel=0.1)


@pytest.mark.parametrize(("scale", "shift"), [(1e-100, 0), (1e100, 0), (255, 1e6)])
def test_units_do_not_matter(scale, shift, camera, rng):
    y = camera[:256, :256] + rng.normal(0, 0.05, (256, 256))
    assert fit(scale * y + shift).sigma == pytest.approx(scale * fit(y).sigma, rel=1e-6)


@pytest.mark.parametrize("model", ["auto", "white", "poisson-gaussian", "correlated"])
@pytest.mark.parametrize("picture", [data.horse, data.shepp_logan_phantom])
def test_drawings_have_no_noise(model, picture):
    noise = fit(picture(), model)
    assert 0 < noise.sigma < 1e-3
    assert says(noise, "No noise")


def test_a_smooth_function_has_next_to_no_noise():
    assert fit(np.outer(np.sin(np.arange(200) / 9), np.cos(np.arange(200) / 13))).sigma < 1e-3


@pytest.mark.parametrize("model", ["auto", "white", "poisson-gaussian", "correlated"])
def test_odd_pictures_get_a_finite_level(model, rng):
    dot = np.zeros((100, 100))
    dot[50, 50] = 1
    for y in (dot, rng.random((32, 32)) < 0.5, np.indices((64, 64)).sum(axis=0) % 2, np.indices((40, 50))[0]):
        noise = fit(y, model)
        assert 0 < noise.sigma < np.inf
        assert np.isfinite(noise.draw(rng)).all()


def test_a_rough_scale_where_no_level_can_be_read(rng):
    x, weights = rng.random((200_000, 3)).round(3), rng.uniform(1, 9, 200_000)
    y = 5 * x[:, 0] + rng.normal(0, 0.3, len(x)) / np.sqrt(weights)
    noise = fit(y, x=x, weights=weights)
    assert not noise.known
    assert noise.sigma == pytest.approx(0.3, rel=0.03)
    assert fit(y[::-1], x=x[::-1], weights=weights[::-1]).sigma == pytest.approx(noise.sigma, rel=1e-12)
    assert not fit(rng.normal(size=(20, 20))).known


@pytest.mark.parametrize("name", ["camera", "coins", "grass", "gravel", "brick"])
@pytest.mark.parametrize("sigma", [0.01, 0.04, 0.1])
def test_the_right_sigma_raises_no_alarm(name, sigma, rng):
    picture = getattr(data, name)() / 255
    noise = fit(picture + rng.normal(0, sigma, picture.shape), "white", sigma=sigma)
    assert isinstance(noise, rgcv.WhiteNoise)
    assert (noise.sigma, verdict(noise)) == (sigma, "reliable")


@pytest.mark.parametrize("sigma", [0.05, 0.15, 0.3])
def test_a_wrong_sigma_is_contradicted(sigma, rng):
    y = rng.normal(0.2, 0.1, (64, 64))
    y[16:48, 16:48] += 0.6
    noise = fit(y, "white", sigma=sigma)
    assert verdict(noise) == "unreliable"
    assert says(noise, "given sigma")


@pytest.mark.parametrize("sigma", [None, 0.05])
def test_white_says_when_the_noise_is_not(sigma, camera, rng):
    assert (
        verdict(fit(camera + 0.05 * blurred_noise(rng, camera.shape, 1), "white", sigma=sigma))
        == "unreliable"
    )
    assert verdict(fit(rng.poisson(200 * camera) / 200, "white", sigma=sigma)) == "uncertain"
    curve = 0.05 * blurred_noise(rng, 2000, 0.8)
    assert says(fit(curve, "white", sigma=sigma), "shared between neighbours")


@pytest.mark.parametrize("sigma", [0, -1, np.nan, np.inf, "1"])
def test_a_bad_sigma_is_refused(sigma):
    with pytest.raises(rgcv.InputError, match="sigma"):
        rgcv.noise("white", sigma=sigma)
