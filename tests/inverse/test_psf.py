"""Point-spread functions: made from the optics, and mended."""

import numpy as np
import pytest
from scipy import ndimage, special
from skimage import data

import rgcv_framework as rgcv
from rgcv_framework.tasks.psf_checks import mended

RADII = np.hypot(*np.mgrid[-6:7, -6:7])
GAUSSIAN = np.exp(-0.5 * (RADII / 1.5) ** 2)
TRUTH = data.camera()[100:164, 200:264] / 255
Y = ndimage.convolve(TRUTH, GAUSSIAN / GAUSSIAN.sum()) + np.random.default_rng(0).normal(0, 0.01, TRUTH.shape)


def test_a_small_aperture_gives_airys_pattern_and_a_sinc_along_the_axis():
    psf = rgcv.psf("widefield", na=0.2, wavelength=500, spacing=(4000, 50, 50), shape=(21, 81, 81))
    v = 2 * np.pi * 0.2 / 500 * 50 * np.arange(1, 41)
    np.testing.assert_allclose(psf[10, 40, 41:] / psf.max(), (2 * special.j1(v) / v) ** 2, atol=0.005)
    along = np.sinc(4000 * np.arange(-10, 11) * (1 - np.sqrt(0.96)) / 500) ** 2
    np.testing.assert_allclose(psf[:, 40, 40] / psf.max(), along, atol=0.005)
    assert psf.sum() == pytest.approx(1)


def test_a_closed_pinhole_squares_the_psf():
    optics = {"na": 1.2, "wavelength": 0.52, "spacing": (0.2, 0.01, 0.01), "shape": (5, 41, 41)}
    wide, confocal = rgcv.psf("widefield", **optics), rgcv.psf("confocal", pinhole=0.02, **optics)
    np.testing.assert_allclose(confocal / confocal.max(), (wide / wide.max()) ** 2, atol=0.01)


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"na": 1.6}, "refractive"), ({"spacing": 0.065}, "one unit"), ({"shape": (3, 3, 3)}, "like spacing")],
)
def test_impossible_optics_are_refused(changes, message):
    with pytest.raises(rgcv.InputError, match=message):
        rgcv.psf("widefield", **{"na": 1.4, "wavelength": 520, "spacing": 65, **changes})


@pytest.mark.parametrize(
    ("psf", "note"),
    [
        (np.fft.ifftshift(GAUSSIAN), "corner"),
        (np.fft.ifftshift(np.pad(GAUSSIAN, (26, 25))), "corner"),
        (np.roll(GAUSSIAN, 3, axis=0), "centred"),
        (np.roll(GAUSSIAN, (1, -2), axis=(0, 1)), "centred"),
        (GAUSSIAN + 0.1, "pedestal"),
        (np.roll(GAUSSIAN, 2, axis=1) + np.random.default_rng(0).normal(0.1, 0.005, RADII.shape), "pedestal"),
    ],
)
def test_slips_are_mended_with_a_note(psf, note):
    right, slipped = (rgcv.deconvolve(Y, each, order=2, replicates=0) for each in (GAUSSIAN, psf))
    assert np.mean((slipped.solution - TRUTH) ** 2) < 1.1 * np.mean((right.solution - TRUTH) ** 2)
    assert any(note in reason for reason in slipped.reasons)


@pytest.mark.parametrize(
    "psf",
    [
        GAUSSIAN[3:-3, 3:-3],
        np.exp(-0.2 * np.add.outer(*2 * [(np.arange(12) - 5.5) ** 2])),
        (1 + (RADII / 2) ** 2) ** -1.5,
        1.0 * (RADII < 5),
        np.ones((7, 7)),
        np.array([[0.0] * 8 + [1] * 9]),
        np.array([[0.0] * 4 + [8, 4, 2, 1, 0.5]]),
        np.array([[1.0, 0, 0, 0, 0, 0, 1]]),
        rgcv.psf("widefield", na=1.4, wavelength=520, spacing=(200, 65, 65), shape=(21, 15, 15)),
        rgcv.psf("widefield", na=1.4, wavelength=520, spacing=65),
    ],
)
def test_sound_ones_are_left_alone(psf):
    result, notes = mended(psf)
    assert not notes
    np.testing.assert_array_equal(result, psf)


@pytest.mark.parametrize("options", [{}, {"order": 2, "boundary": "reflect"}])
def test_a_psf_may_be_deeper_than_the_stack(options):
    rng = np.random.default_rng(0)
    psf = ndimage.gaussian_filter(np.pad([[[1.0]]], 4), 1.2)
    truth = 2 + ndimage.gaussian_filter(3000.0 * (rng.random((4, 32, 32)) < 0.005), 0.7)
    y = rng.poisson(ndimage.convolve(truth, psf))
    solution = rgcv.deconvolve(y, psf, replicates=0, **options).solution
    assert np.mean((solution - truth) ** 2) < 0.7 * np.mean((y - truth) ** 2)


@pytest.mark.parametrize(
    ("family", "boundary"),
    [("blur", "reflect"), ("blur", "open"), ("blur", "periodic"), ("richardson-lucy", "open")],
)
def test_each_channel_may_have_its_own(family, boundary):
    psfs, y = np.stack([GAUSSIAN, 5 * GAUSSIAN**3]), np.stack([Y, Y.T])
    options = {"family": family, "boundary": boundary, "h": 0.02, "replicates": 0}
    options["noise"] = rgcv.WhiteNoise(shape=Y.shape, sigma=0.01)
    alone = [rgcv.deconvolve(*pair, **options).solution for pair in zip(y, psfs, strict=True)]
    np.testing.assert_allclose(rgcv.deconvolve(y, psfs, channel_axis=0, **options).solution, alone, atol=1e-3)


def blurred_points(width):
    rng, field = np.random.default_rng(0), np.zeros((96, 96))
    field[tuple(rng.integers(96, size=(2, 60)))] = 5000
    return rng.poisson(2 + ndimage.gaussian_filter(field, width)).astype(float)


def gaussian(width):
    return ndimage.gaussian_filter(np.pad([[1.0]], 10), width)


@pytest.mark.parametrize("family", ["auto", "tikhonov"])
def test_a_psf_that_is_too_wide_is_named(family):
    right, wide = (
        rgcv.deconvolve(blurred_points(1.5), gaussian(width), family=family, replicates=20)
        for width in (1.5, 2.4)
    )
    assert not any("probably too wide" in reason for reason in right.reasons)
    assert any("probably too wide" in reason for reason in wide.reasons)
    assert wide.verdict == "unreliable"


def test_blobs_that_a_wide_psf_turns_into_points_are_not_vouched_for():
    chosen = rgcv.deconvolve(blurred_points(2.0), gaussian(2.0))
    assert chosen.verdict != "reliable"
    assert any("cannot tell points from small blobs" in reason for reason in chosen.reasons)
