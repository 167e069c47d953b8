"""Scenes whose signal is easily taken for noise, and noise that is easily misread; the truth is known."""

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from skimage import data

import rgcv_framework as rgcv
from noise.helpers import blurred_noise, fit, says
from support import SHARED, needs_shared

PSF = ndimage.gaussian_filter(np.pad([[1.0]], 6), 1.5)


def spots(rng, side, count, flux, width):
    field = np.zeros((side, side))
    field[tuple(rng.integers(side, size=(2, count)))] = flux
    return ndimage.gaussian_filter(field, width)


def page(rng, side=160):
    sheet = Image.new("L", (side, side), 255)
    for top in range(0, side, 17):
        words = ("".join(map(chr, rng.integers(97, 123, 5))) for _ in range(8))
        ImageDraw.Draw(sheet).text((0, top), " ".join(words), fill=0, font=ImageFont.load_default(14))
    return np.asarray(sheet, dtype=float)


def barcode(rng):
    return np.tile(255.0 * np.repeat(rng.integers(2, size=64), 2), (128, 1))


def assert_kept(result, y, truth, most=0.8, ambiguous=False):
    error = np.mean((result.fit - truth) ** 2)
    assert error < most * np.mean((y - truth) ** 2)
    assert (result.verdict == "unreliable") == ambiguous
    assert 0.5 < np.sqrt(result.risk / error) < 2


@pytest.mark.parametrize("count", [250, 500, 5000])
def test_dense_spots(count, rng):
    truth = 10 + spots(rng, 128, count, 400, 1)
    y = rng.poisson(truth)
    assert_kept(rgcv.denoise(y), y, truth, 0.6)
    assert rgcv.denoise(y, "tikhonov", noise="white").verdict != "unreliable"


@pytest.mark.parametrize("scene", [page, barcode])
def test_print(scene, rng):
    truth = scene(rng)
    y = truth + rng.normal(0, 5, truth.shape)
    result = rgcv.denoise(y)
    assert_kept(result, y, truth)
    assert result.sigma == pytest.approx(5, rel=0.1)
    assert np.abs(rgcv.denoise(truth).fit - truth).max() < 1


def test_a_texture_that_fills_the_picture_is_kept_and_the_other_reading_named(rng):
    truth = 30 * blurred_noise(rng, (128, 128), 1.1)
    y = truth + rng.normal(0, 5, truth.shape)
    result = rgcv.denoise(y)
    assert_kept(result, y, truth)
    assert says(result, 'noise="correlated"')
    assert fit(y, "correlated").sigma > 25


def test_the_residual_overrules_a_spectrum_that_looks_like_noise(rng):
    truth = 200 * ndimage.gaussian_filter(np.kron(rng.random((64, 64)) < 0.5, np.ones((2, 2))), 0.6)
    y = truth + rng.normal(0, 3, truth.shape)
    forced, result = rgcv.denoise(y, noise="correlated"), rgcv.denoise(y)
    assert forced.verdict == "unreliable" and says(forced, "does not look like noise")
    assert result.noise.independent
    assert np.mean((result.fit - truth) ** 2) < np.mean((y - truth) ** 2)


def test_a_pattern_of_single_pixels_is_left_alone(rng):
    y = 200.0 * (rng.random((96, 96)) < 0.5) + rng.normal(0, 5, (96, 96))
    result = rgcv.denoise(y)
    assert np.abs(result.fit - y).max() < 5
    assert result.verdict == "unreliable"


@pytest.mark.parametrize("family", ["patch", "tikhonov"])
def test_the_planes_of_a_colour_mosaic_are_denoised_apart(family, camera, rng):
    truth = (camera[100:260, 150:310] * np.tile([[0.5, 1], [1, 0.3]], (80, 80)))[:159]
    y = truth + rng.normal(0, 0.02, truth.shape)
    result = rgcv.denoise(y, family)
    assert says(result, "mosaic")
    assert np.mean((result.fit - truth) ** 2) < (0.5 if family == "patch" else 0.9) * 0.02**2
    y[31, 77] = 9
    assert np.ravel(rgcv.denoise(y, family).noise.outliers).tolist() == [31, 77]
    assert not says(rgcv.denoise(camera[:96, :96] + rng.normal(0, 0.002, (96, 96)), family), "mosaic")


@needs_shared
def test_the_facets_of_an_eye_stay_out_of_the_residual():
    y = tifffile.imread(SHARED / "unpaired" / "xy_8bit__em_fly_eye.tif").astype(float)
    eye = np.s_[60:140, 230:310]
    detail = (y - ndimage.gaussian_filter(y, 2))[eye]
    assert np.var((y - rgcv.denoise(y).fit)[eye]) < 0.01 * detail.var()


@pytest.mark.parametrize("seed", range(5))
def test_photon_noise_with_few_bright_pixels(seed):
    rng = np.random.default_rng(seed)
    noise = fit(rng.poisson(5 + spots(rng, 128, 30, 1800, 1.2)))
    assert noise.name == "poisson-gaussian"
    assert noise.parameters()["gain"] == pytest.approx(1, rel=0.25)
    assert fit(5 + spots(rng, 128, 30, 1800, 1.2) + rng.normal(0, 2.2, (128, 128))).name == "white"


@pytest.mark.parametrize("noise", ["auto", rgcv.noise("poisson-gaussian", gain=1, offset=0)])
def test_deconvolving_a_few_stars(noise, rng):
    scene = 2 + spots(rng, 128, 15, 3000, 0)
    truth = ndimage.convolve(scene, PSF)
    y = rng.poisson(truth)
    result = rgcv.deconvolve(y, PSF, noise=noise)
    assert_kept(result, y, truth, 0.4)
    assert np.mean((result.solution - scene) ** 2) < np.mean((y - scene) ** 2)


def test_the_bias_of_a_magnitude_image_is_named(rng):
    truth = 200 * data.shepp_logan_phantom()[::3, ::3]
    real, imaginary = rng.normal(0, 10, (2, *truth.shape))
    result = rgcv.denoise(np.hypot(truth + real, imaginary))
    assert result.verdict == "unreliable" and says(result, "Rician")
    assert not says(fit(np.hypot(truth + 100 + real, imaginary)), "Rician")


def test_hot_pixels_are_counted_and_can_be_filled_in(camera, rng):
    truth = 255 * camera[100:228, 150:278]
    y = truth + rng.normal(0, 5, truth.shape)
    y[[3, 40, 41, 90, 127], [7, 60, 100, 20, 64]] = 4095
    result = rgcv.denoise(y)
    assert result.verdict == "unreliable" and says(result, "5 hot")
    assert y[result.noise.outliers].tolist() == [4095] * 5
    assert np.mean((rgcv.denoise(y, remove_hot_pixels=True).fit - truth) ** 2) < 0.7 * 5**2


@needs_shared
def test_a_real_hot_pixel_is_found():
    y = tifffile.imread(SHARED / "unpaired" / "xyc_16bit__membranes_nuclei_hot_pixel.tif")
    assert y[fit(y, channel_axis=0).outliers].tolist() == y.max(axis=(1, 2)).tolist()


def test_speckle_is_followed_and_not_vouched_for(camera, rng):
    truth = 20 + 200 * camera[::4, ::4]
    y = truth * rng.gamma(8, 1 / 8, truth.shape)
    result = rgcv.denoise(y)
    assert_kept(result, y, truth, 0.2)
    assert result.verdict == "uncertain" and says(result, "speckle")


def test_a_crowd_of_faint_stars_beside_bright_ones(rng):
    truth = 40 + spots(rng, 128, 2200, 150 * (1 + rng.pareto(1.5, 2200)), 1.1)
    y = rng.poisson(truth) + rng.normal(0, 4, truth.shape)
    assert_kept(rgcv.denoise(y), y, truth)


@pytest.mark.parametrize("seed", range(3))
def test_a_wide_doubt_about_the_level_leaves_the_choice_sound(seed):
    rng = np.random.default_rng(seed)
    truth = 5 + 40 * sum(blurred_noise(rng, (128, 128), 1.2) ** 2 for _ in range(2))
    y = rng.poisson(truth)
    result = rgcv.denoise(y)
    assert 0 < result.edf < y.size
    assert np.mean((result.fit - truth) ** 2) < 0.95 * np.mean((y - truth) ** 2)


def glow(side):
    across = np.linspace(-1, 1, side) ** 2
    return np.exp(-2 * np.add.outer(across, across))


def fractal(rng, side, exponent):
    """With steps of about 1 between neighbours."""
    frequencies = np.hypot(*np.meshgrid(*[np.fft.fftfreq(side)] * 2))
    frequencies[0, 0] = np.inf
    field = np.fft.ifft2(np.fft.fft2(rng.normal(size=(side, side))) * frequencies ** (-exponent / 2)).real
    return field / np.diff(field).std()


@pytest.mark.parametrize(
    ("pattern", "ambiguous"),
    [
        (page, False),
        (lambda rng: 30 * blurred_noise(rng, (160, 160), 1.1), True),
        (lambda rng: spots(rng, 160, 1500, 500, 1.1), False),
    ],
    ids=["print", "texture", "spots"],
)
def test_a_strong_smooth_background_does_not_turn_a_pattern_into_noise(pattern, ambiguous, rng):
    truth = pattern(rng)
    truth = truth + 20 * truth.std() * glow(160)
    y = truth + rng.normal(0, 5, truth.shape)
    assert_kept(rgcv.denoise(y), y, truth, 0.9, ambiguous)


@pytest.mark.parametrize(("exponent", "sigma"), [(2, 0.2), (3, 0.2), (3.7, 0.05)])
def test_faint_noise_under_a_fractal(exponent, sigma, rng):
    truth = fractal(rng, 192, exponent)
    y = truth + rng.normal(0, sigma, truth.shape)
    assert np.mean((rgcv.denoise(y).fit - truth) ** 2) < 1.15 * sigma**2


def test_a_coloured_fractal_is_not_a_cameras_noise(rng):
    truth = fractal(rng, 128, 3)[..., None] * [1, 0.8, 0.6]
    y = truth + rng.normal(0, 0.1, truth.shape)
    assert np.mean((rgcv.denoise(y, channel_axis=2).fit - truth) ** 2) < 1.15 * 0.1**2


@pytest.mark.parametrize(
    "pattern",
    [page, barcode, lambda rng: spots(rng, 160, 2500, 500, 1.1)],
    ids=["print", "bars", "spots"],
)
def test_a_pattern_over_a_photograph_is_no_noise(pattern, astronaut, rng):
    truth = pattern(rng)
    photograph = astronaut[100 : 100 + len(truth), 100 : 100 + len(truth)].mean(axis=2)
    y = truth + 2.5 * truth.std() / photograph.std() * photograph + rng.normal(0, 8, truth.shape)
    noise = fit(y)
    assert noise.independent
    assert 7 < noise.sigma < 11


@pytest.mark.parametrize("width", [0, 0.7])
def test_the_level_between_strokes_is_read_within_its_stated_error(width):
    inside = []
    for rng in map(np.random.default_rng, range(10)):
        noise = fit(ndimage.gaussian_filter(page(rng), width) + rng.normal(0, 5, (160, 160)))
        assert noise.name == "white"
        assert noise.sigma == pytest.approx(5, rel=0.1)
        low, high = noise.sigma**2 * np.quantile(noise.level_factors(rng, 200), [0.025, 0.975])
        inside.append(low < 25 < high)
    assert sum(inside) >= 8


@pytest.mark.parametrize("corner", [(0, 0), (172, 206)])
def test_a_coloured_texture_under_weak_noise_is_kept(corner, rng):
    truth = data.immunohistochemistry()[corner[0] :, corner[1] :][:160, :160].astype(float)
    noise = fit(truth + rng.normal(0, 3, truth.shape), channel_axis=2)
    assert noise.independent
    assert noise.sigma == pytest.approx(3, rel=0.2)


def test_neither_gaps_nor_coarse_rounding_pass_for_an_absence_of_noise(rng):
    truth = data.text()[::2, ::2].astype(float)
    rows, columns = np.indices(truth.shape) % 20
    noise = fit(truth + rng.normal(0, 5, truth.shape), mask=(rows > 5) | (columns > 5))
    assert noise.sigma == pytest.approx(5, rel=0.3)
    assert fit(64 * np.round(data.grass()[::3, ::3] / 64)).sigma > 0.8 * 64 / np.sqrt(12)
