import numpy as np
import pytest
from scipy import ndimage

import rgcv_framework as rgcv
from noise.helpers import correlation, fit, verdict
from rgcv_plugins.noise.image.clipping import clipped_moments, variance_kept


@pytest.fixture(scope="module")
def light(camera):
    return 100 * ndimage.gaussian_filter(camera, 1.5)


def photons(light, rng, gain=2.0, read=3.0):
    return gain * rng.poisson(light / gain) + rng.normal(0, read, light.shape)


@pytest.mark.parametrize(
    ("model", "given"),
    [
        ("auto", {}),
        ("poisson-gaussian", {}),
        ("poisson-gaussian", {"gain": 2}),
        ("poisson-gaussian", {"offset": 9}),
    ],
)
def test_gain_and_offset_are_recovered(model, given, light, rng):
    noise = fit(photons(light, rng), model, **given)
    assert (noise.name, noise.independent, verdict(noise)) == ("poisson-gaussian", True, "reliable")
    assert noise.parameters()["gain"] == pytest.approx(2, rel=0.04)
    assert noise.parameters()["offset"] == pytest.approx(9, abs=2)
    assert noise.sigma**2 == pytest.approx(2 * light.mean() + 9, rel=0.03)
    assert np.median(np.abs(noise.variance() / (2 * light + 9) - 1)) < 0.06


def test_given_values_are_used_as_they_are_and_checked(light, rng):
    y = photons(light, rng)
    noise = fit(y, "poisson-gaussian", gain=2.0, offset=9.0)
    assert noise.parameters() == pytest.approx({"gain": 2, "offset": 9})
    assert noise.sigma**2 == pytest.approx(2 * y.mean() + 9, rel=1e-3)
    assert np.all(noise.level_factors(rng, 5) == 1)
    assert verdict(fit(y, "poisson-gaussian", gain=6.0, offset=9.0)) == "unreliable"


def test_a_pixel_does_not_set_its_own_variance(light, rng):
    y = photons(light, rng)
    noise = fit(y)
    changed = y.copy()
    changed[100, 100] += 30
    assert noise.transfer(changed).variance()[100, 100] == pytest.approx(noise.variance()[100, 100], rel=1e-5)


def test_transfer_to_a_crop(light, rng):
    y = photons(light, rng)
    noise = fit(y)
    crop = noise.transfer(y[200:300, 50:150])
    assert crop.variance()[8:-8, 8:-8] == pytest.approx(noise.variance()[208:292, 58:142], rel=1e-5)
    assert crop.sigma**2 == pytest.approx(crop.variance().mean(), rel=1e-5)
    assert crop.sigma < 0.7 * noise.sigma


@pytest.mark.parametrize("peak", [0.05, 0.5, 5])
def test_few_photons(peak, camera, rng):
    noise = fit(rng.poisson(peak * camera))
    assert noise.name == "poisson-gaussian"
    assert noise.sigma**2 == pytest.approx(peak * camera.mean(), rel=0.06)


def test_saturation(light, rng):
    first, second = (np.minimum(photons(light, rng), 80) for _ in range(2))
    noise = fit(first)
    assert noise.sigma == pytest.approx(np.std(first - second) / np.sqrt(2), rel=0.03)
    assert noise.parameters()["gain"] == pytest.approx(2, rel=0.08)


def test_each_channel_has_its_own_line(light, rng):
    y = np.stack([photons(light, rng, gain=1.0), 300 * photons(light.T, rng, gain=4.0)])
    assert fit(y, channel_axis=0).parameters()["gain"] == pytest.approx([1, 1200], rel=0.05)


def test_noise_that_is_no_line_is_followed(light, rng):
    noise = fit(light * (1 + rng.normal(0, 0.2, light.shape)))
    assert noise.name == "signal-dependent"
    assert np.median(np.abs(noise.variance() / (0.2 * light) ** 2 - 1)) < 0.2


def test_correlation_along_scan_lines_is_modelled(light, rng):
    white = rng.normal(size=light.shape)
    error = (white + 0.07 * np.roll(white, 1, axis=1)) * np.sqrt(2 * light + 9)
    noise = fit(light + error)
    assert (noise.name, noise.independent) == ("poisson-gaussian", False)
    assert noise.sigma == pytest.approx(error.std(), rel=0.025)
    probe = noise.texture(light.shape, rng)
    assert [correlation(probe, 1, axis) for axis in (0, 1)] == pytest.approx([0, 0.07], abs=0.02)


@pytest.mark.parametrize("given", [{}, {"offset": 0}, {"gain": 1, "offset": 0}])
def test_a_curve_of_counts_in_any_order(given, rng):
    x = rng.random(3000)
    mean = 50 + 45 * np.sin(7 * x)
    noise = fit(rng.poisson(mean), "poisson-gaussian", x=x, **given)
    assert noise.parameters()["gain"] == pytest.approx(1, abs=0.15)
    assert np.median(np.abs(noise.variance() / mean - 1)) < 0.12


@pytest.mark.parametrize(
    "options", [{"gain": -1}, {"gain": np.nan}, {"offset": np.inf}, {"gain": 0, "offset": 0}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(rgcv.InputError, match=r"gain|offset"):
        rgcv.noise("poisson-gaussian", **options)


def test_clipped_moments_agree_with_simulation(rng):
    draws = np.clip(rng.normal(0.3, 0.5, 400_000), 0, 1)
    assert clipped_moments(np.array(0.3), np.array(0.5), 0, 1) == pytest.approx(
        (draws.mean(), draws.var()), rel=0.01
    )
    assert variance_kept(np.array(0.5)) == pytest.approx(0.5 - 1 / (2 * np.pi))


@pytest.mark.parametrize(
    ("count", "peak", "width"), [(30, 30, 2), (8, 100, 4), (150, 10, 1.5), (150, 300, 1.5)]
)
def test_photons_on_a_background_of_exactly_zero(count, peak, width, rng):
    light = np.zeros((160, 160))
    light[*rng.integers(8, 152, (2, count))] = rng.uniform(0.3, 1, count)
    light = ndimage.gaussian_filter(light, width)
    light *= peak / light.max()
    assert fit(rng.poisson(light)).sigma == pytest.approx(np.sqrt(light.mean()), rel=0.25)


def test_thin_lines_on_black_are_not_taken_for_photons():
    drawing = np.zeros((96, 96))
    drawing[20, 5:90] = drawing[5:90, 70] = drawing[np.arange(30, 90), np.arange(60)] = 1
    assert rgcv.denoise(drawing, "tikhonov").fit == pytest.approx(drawing, abs=0.01)


@pytest.mark.parametrize(("family", "peak"), [("tv", 0.5), ("tv", 2), ("wavelet", 0.5)])
def test_a_nonlinear_family_is_not_misled_by_lone_photons(family, peak, camera, rng):
    truth = peak * camera[::4, ::4]
    chosen = rgcv.denoise(rng.poisson(truth), family, replicates=0)
    losses = [np.mean((chosen.at(h) - truth) ** 2) for h in chosen.h * 2.0 ** np.arange(-1, 4)]
    assert losses[1] < 1.3 * min(losses)
