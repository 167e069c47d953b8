import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import rgcv_framework as rgcv
from noise.helpers import blurred_noise, correlation, fit, verdict
from support import SHARED, needs_shared


@pytest.mark.parametrize("width", [0.5, 1.0, 1.8, (0, 1.5), (1.5, 0.5)])
def test_probes_have_the_noises_covariance(width, camera, rng):
    error = 0.05 * blurred_noise(rng, camera.shape, width)
    noise = fit(camera + error)
    assert (noise.name, verdict(noise)) == ("correlated", "uncertain")
    assert noise.sigma == pytest.approx(0.05, rel=0.07)
    probe = noise.draw(rng)
    assert probe.std() == pytest.approx(noise.sigma, rel=0.02)
    for lag in (1, 2, 4):
        for axis in (0, 1):
            assert correlation(probe, lag, axis) == pytest.approx(correlation(error, lag, axis), abs=0.07)


def test_correlated_noise_over_a_white_floor(camera, rng):
    noise = fit(camera + 0.04 * blurred_noise(rng, camera.shape, 1.2) + rng.normal(0, 0.03, camera.shape))
    assert noise.sigma == pytest.approx(0.05, rel=0.07)


def test_correlated_and_growing_with_brightness(camera, rng):
    light = ndimage.gaussian_filter(camera, 2)
    variance = 0.005 * (light + 0.05)
    noise = fit(light + np.sqrt(variance) * blurred_noise(rng, light.shape, 0.8))
    assert np.median(np.abs(noise.variance() / variance - 1)) < 0.15


def test_missing_pixels_do_not_hide_the_correlation(camera, rng):
    noise = fit(camera + 0.05 * blurred_noise(rng, camera.shape, 1), mask=rng.random(camera.shape) < 0.9)
    assert noise.name == "correlated"
    assert noise.sigma == pytest.approx(0.05, rel=0.07)


def test_naming_the_model_does_no_harm_to_white_noise(camera, rng):
    noise = fit(camera + rng.normal(0, 0.05, camera.shape), "correlated")
    assert noise.sigma == pytest.approx(0.05, rel=0.02)
    assert abs(correlation(noise.draw(rng), 1, 0)) < 0.01


def test_white_noise_shared_between_channels(astronaut, rng):
    error = rng.normal(size=astronaut.shape) * [0.02, 0.03, 0.05] + rng.normal(0, 0.04, (512, 512, 1))
    probe = fit(astronaut + error, channel_axis=2).draw(rng)
    assert np.cov(probe.reshape(-1, 3).T) == pytest.approx(np.cov(error.reshape(-1, 3).T), rel=0.12)


@pytest.mark.parametrize("axis", [0, 2])
def test_colour_noise_is_coarser_than_brightness_noise(axis, astronaut, rng):
    picture = ndimage.gaussian_filter(astronaut, (1, 1, 0))
    colour = blurred_noise(rng, picture.shape, (1.5, 1.5, 0))
    error = 0.04 * blurred_noise(rng, (512, 512, 1), (0.6, 0.6, 0)) + 0.03 * colour
    noise = fit(np.moveaxis(picture + error, 2, axis), channel_axis=axis)
    probe = np.moveaxis(noise.draw(rng), axis, 2)
    for mixture in ([1, 1, 1], [1, 0, -1], [1, -2, 1]):
        assert np.std(probe @ mixture) == pytest.approx(np.std(error @ mixture), rel=0.12)
        assert correlation(probe @ mixture, 1, 0) == pytest.approx(
            correlation(error @ mixture, 1, 0), abs=0.06
        )
    crop = np.moveaxis(picture[:7, :90], 2, axis)
    assert noise.transfer(crop).draw(rng).shape == crop.shape


def test_grey_stored_as_colour_with_an_empty_channel(camera, rng):
    grey = camera + 0.05 * blurred_noise(rng, camera.shape, 1)
    probe = fit(np.dstack([grey, grey, 0 * grey]), channel_axis=2).draw(rng)
    assert probe.std(axis=(0, 1)) == pytest.approx([0.05, 0.05, 0], abs=0.004)
    assert np.std(probe[..., 0] - probe[..., 1]) < 1e-4


@pytest.mark.parametrize("width", [(1, 0, 0), (0, 1, 1), (1, 1, 1)])
def test_stacks(width, camera, rng):
    error = 0.1 * blurred_noise(rng, (24, 96, 96), width)
    probe = fit(camera[:96, :96] + error).draw(rng)
    assert probe.std() == pytest.approx(0.1, rel=0.08)
    for axis in range(3):
        assert correlation(probe, 1, axis) == pytest.approx(correlation(error, 1, axis), abs=0.08)


def test_a_given_covariance_is_reproduced(rng):
    covariance = 4 * np.outer([0.3, 1, 0.3], [0.25, 0.6, 1, 0.6, 0.25])
    noise = fit(rng.normal(size=(400, 400)), "correlated", covariance=covariance)
    probe = noise.draw(rng)
    seen = [[np.mean(probe * np.roll(probe, (i, j), (0, 1))) for j in range(-2, 3)] for i in range(-1, 2)]
    assert noise.sigma == 2
    assert np.array(seen) == pytest.approx(covariance, abs=0.08)


def test_the_level_under_a_given_autocorrelation(camera, rng):
    lags = np.exp(-(np.arange(-6, 7) ** 2) / 4)
    y = camera + 0.05 * blurred_noise(rng, camera.shape, 1)
    assert fit(y, "correlated", autocorrelation=np.outer(lags, lags)).sigma == pytest.approx(0.05, rel=0.04)


def test_a_curves_autocorrelation_follows_x(rng):
    x = rng.random(20_000)
    order, y = np.argsort(x), np.empty(len(x))
    y[order] = 3 * blurred_noise(rng, len(x), 1)
    noise = fit(y, "correlated", x=x, autocorrelation=np.exp(-(np.arange(7) ** 2) / 4))
    assert noise.sigma == pytest.approx(3, rel=0.04)
    assert correlation(noise.draw(rng)[order], 1, 0) == pytest.approx(np.exp(-0.25), abs=0.02)
    assert fit(y, x=x).name == fit(y, "correlated", x=x).name == "correlated"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"covariance": [1, 0.5]}, "2 axes"),
        ({"covariance": np.ones((2, 3))}, "odd lengths"),
        ({"covariance": [[0.9, 1, 0.9]]}, "negative"),
        ({"covariance": [[np.nan]]}, "finite"),
        ({"covariance": "wide"}, "numbers"),
        ({"covariance": [[1]], "autocorrelation": [[1]]}, "not both"),
        ({"sigma": 1.0}, "autocorrelation"),
    ],
)
def test_a_bad_covariance_is_refused(options, cause, rng):
    with pytest.raises(rgcv.InputError, match=cause):
        fit(rng.normal(size=(40, 40)), "correlated", **options)


@needs_shared
@pytest.mark.parametrize(
    ("name", "model", "error"),
    [
        ("fmd_Confocal_FISH", "poisson-gaussian", 0.05),
        ("fmd_TwoPhoton_MICE", "poisson-gaussian", 0.05),
        ("fmd_WideField_BPAE_G", "correlated", 0.1),
        ("cc_d800_iso6400_1", "correlated", 0.15),
    ],
)
def test_real_images(name, model, error):
    y, reference = (
        np.asarray(Image.open(SHARED / "noisy" / f"{name}_{kind}.png"), float) for kind in ("noisy", "ref")
    )
    noise = fit(y, channel_axis=2 if y.ndim == 3 else None)
    assert noise.name == model
    assert noise.sigma == pytest.approx(np.std(y - reference), rel=error)


@needs_shared
@pytest.mark.parametrize("frame", [2, 3, 4])
def test_a_wide_field_frame_that_is_mostly_noise_is_read_as_correlated(frame):
    files = f"repeats/WideField_BPAE_G_{frame}.png", "noisy/fmd_WideField_BPAE_G_ref.png"
    y, reference = (np.asarray(Image.open(SHARED / name), float) for name in files)
    assert fit(y).sigma == pytest.approx(np.std(y - reference), rel=0.15)


@needs_shared
@pytest.mark.parametrize("name", ["Canon5D2_5_160_6400_circuit_3", "Canon600D_4-5_125_1600_book_11"])
def test_a_cameras_picture_in_grey_is_denoised_and_its_error_stated(name):
    y, reference = (
        np.asarray(Image.open(SHARED / "cameras" / f"{name}_{kind}.jpg"), float).mean(axis=2)
        for kind in ("noisy", "ref")
    )
    result = rgcv.denoise(y, replicates=0)
    error = np.mean((result.fit - reference) ** 2)
    assert error < 0.85 * np.mean((y - reference) ** 2)
    assert 0.5 < np.sqrt(result.risk / error) < 2


@needs_shared
def test_the_edges_that_a_linear_family_softens_do_not_refute_a_cameras_noise():
    y, reference = (
        np.asarray(Image.open(SHARED / "noisy" / f"cc_d600_iso3200_3_{kind}.png"), float)[128:384, 128:384]
        for kind in ("noisy", "ref")
    )
    result = rgcv.denoise(y, "tikhonov", replicates=0)
    assert result.noise.name == "correlated"
    assert np.mean((result.fit - reference) ** 2) < 0.9 * np.mean((y - reference) ** 2)
