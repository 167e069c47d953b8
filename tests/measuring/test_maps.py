"""The error map, the support and the means of regions, on scenes whose truth is known."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import rgcv_framework as rgcv
from noise.helpers import blurred_noise


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def lattice(peak, side=160):
    centres = np.zeros((side, side), dtype=bool)
    centres[8::16, 8::16] = True
    spots = ndimage.gaussian_filter(1.0 * centres, 1.3)
    return centres, 20 + peak * spots / spots.max()


@pytest.mark.parametrize(("family", "count"), [("patch", 2), ("patch", 3), ("nlmeans", 2), ("tv", 3)])
def test_one_stain_does_not_leak_into_another(family, count, rng):
    flux = np.zeros((count, 128, 256))
    flux[0, 8::32, 8::16], flux[1:, 8::16, 8::16] = 1000, 100
    truth = 20 + ndimage.gaussian_filter(flux, (0, 1.3, 1.3))
    y = rng.poisson(truth).astype(float)
    result = rgcv.denoise(y, family, channel_axis=0)
    assert not result.design.joint_channels
    shifted = y.copy()
    shifted[0] = np.roll(y[0], 16, axis=0)
    assert result.apply(shifted)[1] == pytest.approx(result.fit[1], abs=0.01)


def test_a_last_axis_of_three_is_colour_unless_it_is_said_not_to_be(rng):
    y = rng.normal(size=(40, 40, 3)) * [1, 2, 4]
    assumed, named, stack = (
        rgcv.denoise(y, "tikhonov", **options).fit
        for options in ({}, {"channel_axis": 2}, {"channel_axis": None})
    )
    assert np.array_equal(assumed, named) and not np.allclose(assumed, stack)


def test_a_photographs_colours_help_each_other(rng):
    truth = data.astronaut()[60:156, 170:266]
    y = truth + rng.normal(0, 20, truth.shape)
    errors = {
        channels: np.mean((rgcv.denoise(y, channel_axis=-1, channels=channels).fit - truth) ** 2)
        for channels in ("auto", "joint", "separate")
    }
    assert errors["auto"] == errors["joint"] < 0.8 * errors["separate"]
    with pytest.raises(rgcv.InputError, match="channels must be"):
        rgcv.denoise(y, channel_axis=-1, channels="apart")


@pytest.mark.parametrize("family", ["patch", "tikhonov"])
def test_the_band_holds_at_edges_without_being_wide(family, rng):
    truth = data.camera()[60:220, 180:340] / 255
    result = rgcv.denoise(truth + rng.normal(0, 0.07, truth.shape), family)
    low, high = result.band()
    covered, steepness = (low <= truth) & (truth <= high), np.hypot(*np.gradient(truth))
    assert covered.mean() > 0.92
    assert covered[steepness > np.quantile(steepness, 0.95)].mean() > 0.88
    assert 0.9 < np.sqrt(np.mean(result.local_error() ** 2) / np.mean((result.fit - truth) ** 2)) < 1.6
    assert (high - low) / 2 == pytest.approx(1.96 * result.local_error(), rel=1e-3)


def test_the_band_holds_at_peaks(rng):
    centres, truth = lattice(35, 224)
    low, high = rgcv.denoise(rng.poisson(truth)).band()
    assert ((low <= truth) & (truth <= high))[centres].mean() > 0.88


def test_support_marks_faint_spots_and_little_else(rng):
    centres, truth = lattice(3.5 * np.sqrt(20))
    marked = rgcv.denoise(rng.poisson(truth)).support()
    assert marked[centres].mean() > 0.9
    assert marked[ndimage.distance_transform_edt(~centres) > 5].mean() < 0.01


@pytest.mark.parametrize("width", [0, 0.5, 1.2])
def test_featureless_noise_has_no_support_and_means_near_zero(width, rng):
    result = rgcv.denoise(blurred_noise(rng, (160, 160), width))
    assert result.support().mean() < 0.01
    squares = np.add.outer(np.arange(160) // 8 * 20, np.arange(160) // 8) + 1
    _, _, low, high = result.measure(squares)
    assert 0.91 < np.mean((low <= 0) & (high >= 0)) < 0.98


def test_the_means_of_bright_spots_are_covered_in_each_channel(rng):
    centres, truth = lattice(150, 320)
    labels = 3 * ndimage.label(ndimage.binary_dilation(centres))[0]
    truths = np.stack([truth, 40 - truth / 10], axis=-1)
    found = rgcv.denoise(rng.poisson(truths), "tv", channel_axis=-1).measure(labels)
    means = np.transpose(
        [ndimage.mean(channel, labels, found.label) for channel in np.moveaxis(truths, -1, 0)]
    )
    assert found.label.tolist() == list(range(3, 1201, 3))
    assert np.mean((found.low <= means) & (means <= found.high), axis=0) == pytest.approx(0.95, abs=0.035)


def test_missing_pixels_are_neither_measured_nor_marked(rng):
    y = rng.normal(5, 1, (64, 64))
    y[:20, :20] = np.nan
    labels = np.zeros((64, 64), dtype=int)
    labels[:10, :10], labels[10:30, 10:30] = 1, 2
    result = rgcv.denoise(y, "tikhonov")
    assert result.measure(labels).mean == pytest.approx([np.nan, np.nanmean(y[10:30, 10:30])], nan_ok=True)
    assert not result.support()[:20, :20].any()
    assert np.isfinite(result.local_error()).all()
    with pytest.raises(rgcv.InputError, match="labels must be"):
        result.measure(labels[1:])
    with pytest.raises(rgcv.InputError, match="images"):
        rgcv.smooth(np.arange(40), y[-1, :40]).support()


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_the_maps_do_not_depend_on_the_datas_units(unit, rng):
    centres, truth = lattice(8, side=96)
    y = truth + rng.normal(size=truth.shape)
    plain, scaled = (rgcv.denoise(y * factor, "tikhonov") for factor in (1, unit))
    assert scaled.local_error() / unit == pytest.approx(plain.local_error(), rel=0.02)
    assert scaled.support()[centres].all()
    assert scaled.measure(centres).high / unit == pytest.approx(plain.measure(centres).high, rel=1e-3)
