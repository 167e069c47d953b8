"""Noise from repeated frames, and settings that carry over to other images."""

import json

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage import data

import rgcv_framework as rgcv
from noise.helpers import blurred_noise, correlation, says
from support import ROOT, SHARED, needs_shared

SCENE = 20 + 200 * data.camera()[60:188, 180:308] / 255


@pytest.fixture
def rng():
    return np.random.default_rng(5)


def test_drifting_frames_give_the_gain_under_any_texture(rng):
    scene = (data.camera()[::4, ::4] + 20.0) * rng.uniform(0.5, 1.5, SCENE.shape)
    noise = rgcv.calibrate([3 * rng.poisson(scene * lamp) + 100 for lamp in (1, 0.9, 0.8, 0.75)])
    assert noise.name == "poisson-gaussian"
    assert noise.parameters()["gain"] == pytest.approx(3, rel=0.08)
    result = rgcv.denoise(3 * rng.poisson(3 * SCENE) + 100, "tikhonov", noise=noise)
    assert result.sigma == pytest.approx(3 * np.sqrt(3 * SCENE.mean()), rel=0.07)


def test_correlation_is_measured_in_each_channel(rng):
    frames = SCENE + 8 * blurred_noise(rng, (2, 2, *SCENE.shape), (0, 0, 1, 1))
    noise = rgcv.calibrate(frames, channel_axis=1)
    assert noise.sigma == pytest.approx(8, rel=0.08)
    assert correlation(noise.draw(rng), 1, 2) == pytest.approx(np.exp(-0.25), abs=0.05)
    with pytest.raises(rgcv.InputError, match="axes or channels differ"):
        rgcv.denoise(SCENE, noise=noise)


@pytest.mark.parametrize("picture", [data.camera, data.grass])
def test_what_moves_is_not_taken_for_noise(picture, rng):
    frames = np.array([picture()[200:392, shift : shift + 192] for shift in (0, 7)]) + rng.normal(
        0, 15, (2, 192, 192)
    )
    noise = rgcv.calibrate(frames)
    assert says(noise, "moves")
    assert noise.sigma == pytest.approx(15, rel=0.25)


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        (SCENE, "two or more"),
        ([SCENE], "two or more"),
        ([SCENE, SCENE], "do not differ"),
        (np.eye(18).reshape(4, 9, 9), "32"),
    ],
)
def test_bad_frames_are_refused(frames, cause):
    with pytest.raises(rgcv.InputError, match=cause):
        rgcv.calibrate(frames)


@needs_shared
@pytest.mark.parametrize("name", ["Confocal_FISH", "TwoPhoton_MICE", "WideField_BPAE_G"])
def test_real_repeats(name):
    first, second = (np.asarray(Image.open(SHARED / "repeats" / f"{name}_{k}.png"), float) for k in (2, 3))
    difference = first - second * first.mean() / second.mean()
    assert rgcv.calibrate([first, second]).sigma == pytest.approx(difference.std() / np.sqrt(2), rel=0.1)


CASES = {
    "photons": lambda rng: (rng.poisson(SCENE), {}),
    "correlated": lambda rng: (SCENE + 8 * blurred_noise(rng, SCENE.shape, 0.8), {}),
    "channels": lambda rng: (
        rng.poisson([SCENE, SCENE.T / 9]),
        {"channel_axis": 0, "family": rgcv.family("wavelet", wavelet="db2")},
    ),
    "an h for each axis": lambda rng: (rng.normal(SCENE, 9), {"family": "kernel", "h": [1, 2], "sigma": 9}),
    "mosaic": lambda rng: (rng.normal(SCENE * np.tile([[0.5, 1], [1, 0.3]], (64, 64)), 3), {"family": "tv"}),
}


@pytest.mark.parametrize("case", CASES)
def test_saved_settings_repeat_the_fit(case, rng, tmp_path):
    y, options = CASES[case](rng)
    result = rgcv.denoise(y, replicates=0, **options)
    result.save(tmp_path / "plate.json")
    loaded = rgcv.load(tmp_path / "plate.json")
    assert loaded.apply(y) == pytest.approx(result.fit, abs=1e-3)
    other = np.array(y[..., 10:90, ::-1], dtype=float)
    other[..., 4, 4] = np.nan
    assert loaded.apply(other) == pytest.approx(result.apply(other), abs=1e-3)


def test_saved_settings_deconvolve(rng, tmp_path):
    psf = ndimage.gaussian_filter(np.pad([[1.0]], 4), 1.2)
    y = rng.normal(ndimage.convolve(SCENE, psf), 2)
    result = rgcv.deconvolve(y, psf, replicates=0)
    result.save(tmp_path / "blur.json")
    assert rgcv.load(tmp_path / "blur.json").apply(y) == pytest.approx(result.solution, abs=0.05)


def test_a_file_of_the_first_format_opens(rng):
    settings = rgcv.load(ROOT / "tests" / "measuring" / "version_1.json")
    assert (settings.family.name, settings.h, settings.noise.name) == ("tv", 6.0, "poisson-gaussian")
    y = rng.poisson(SCENE).astype(float)
    assert settings.noise.transfer(y).sigma == pytest.approx(np.sqrt(SCENE.mean()), rel=0.01)
    assert np.mean((settings.apply(y) - SCENE) ** 2) < 0.5 * SCENE.mean()


def test_what_cannot_be_saved_or_loaded_is_named(rng, tmp_path):
    path, y = tmp_path / "plate.json", rng.normal(SCENE[:40, :40], 5)
    mine = rgcv.denoise(y, ndimage.gaussian_filter, bounds=(0.3, 4), replicates=0)
    assert mine.apply(y.T) == pytest.approx(mine.fit.T)
    with pytest.raises(rgcv.InputError, match="cannot be saved"):
        mine.save(path)
    rgcv.denoise(y, "tikhonov", replicates=0).save(path)
    whole = path.read_text()
    for text, cause in [
        (whole[:-20], "not a whole"),
        ("[]", "not a whole"),
        (json.dumps(json.loads(whole) | {"version": 2}), "newer"),
    ]:
        path.write_text(text)
        with pytest.raises(rgcv.InputError, match=cause):
            rgcv.load(path)
