"""The default denoiser: its quality, and how it adapts to the noise."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import ndimage
from skimage import data, io, restoration
from skimage.metrics import peak_signal_noise_ratio

import rgcv_framework as rgcv
from support import SHARED, design, needs_shared

GREY = data.camera()[60:188, 180:308] / 255
COLOUR = data.astronaut()[60:188, 160:288] / 255


@dataclass(frozen=True, kw_only=True, eq=False)
class Blurred(rgcv.Noise):
    """Noise shared between neighbours or channels, by a Gaussian of these widths."""

    widths: tuple

    def texture(self, shape, rng):
        field = ndimage.gaussian_filter(rng.standard_normal(shape), self.widths, mode="wrap")
        return field / field.std()


@dataclass(frozen=True, kw_only=True, eq=False)
class Uneven(rgcv.Noise):
    independent = True
    variances: np.ndarray

    def variance(self):
        return self.variances


def uneven(shape, variances):
    return Uneven(shape=shape, sigma=np.sqrt(variances.mean()), variances=variances)


def psnr(fit, truth):
    return peak_signal_noise_ratio(truth, fit, data_range=1)


def with_noise(truth, sigma=0.08):
    return truth + sigma * np.random.default_rng(1).normal(size=truth.shape)


def smoother(shape, sigma=0.08, **layout):
    return rgcv.family("patch").bind(design(shape, sigma, **layout))


@pytest.mark.parametrize(("truth", "axis"), [(GREY, None), (COLOUR, 2)])
def test_the_blind_default_beats_tuned_scikit_image(truth, axis):
    y = with_noise(truth)
    peers = [restoration.denoise_tv_chambolle(y, h, channel_axis=axis) for h in (0.04, 0.055, 0.07, 0.09)]
    peers += [
        restoration.denoise_nl_means(y, 5, 6, h, sigma=0.08, channel_axis=axis) for h in (0.04, 0.05, 0.06)
    ]
    assert psnr(rgcv.denoise(y, channel_axis=axis).fit, truth) > max(psnr(fit, truth) for fit in peers) + 0.4


def test_the_choice_is_as_good_as_the_best_h():
    selection = rgcv.denoise(with_noise(GREY), sigma=0.08)
    best = max(psnr(selection.at(h), GREY) for h in np.geomspace(0.4, 2.5, 25))
    assert psnr(selection.fit, GREY) > best - 0.03


@pytest.mark.parametrize("shape", [(400, 64), (3, 40, 720), (330, 20, 20)])
def test_a_crop_at_a_multiple_of_the_period_has_the_same_fit_inside(shape):
    axis = np.argmax(shape)
    y = with_noise(0.3 * np.sin(np.indices(shape).sum(axis=0) / 9))
    whole = smoother(shape)
    crop = np.delete(y, range(whole.period), axis)
    change = smoother(crop.shape).apply(crop, 1.3) - np.delete(whole.apply(y, 1.3), range(whole.period), axis)
    assert np.abs(np.delete(change, range(whole.reach(1.3)), axis)).max() < 0.003


def test_the_path_is_the_fit_at_every_h():
    y, bound = with_noise(COLOUR[:40, :40]), smoother((40, 40, 3), channel_axis=2)
    path, fresh = bound.path(y), smoother((40, 40, 3), channel_axis=2)
    for h in (3.0, 0.3, 1.0):
        assert np.array_equal(path(h), fresh.apply(y, h))


def test_a_kept_path_serves_only_its_own_data():
    y, bound = with_noise(GREY[:40, :40]), smoother((40, 40))
    bound.path(y)
    for change in (0.0, 0.3):
        y[7, 9] += change
        assert np.array_equal(bound.apply(y, 1.2), smoother((40, 40)).apply(y, 1.2))


@pytest.mark.parametrize(
    ("truth", "noise"),
    [
        (GREY, Blurred(shape=GREY.shape, sigma=0.05, widths=(1, 1))),
        (GREY, Blurred(shape=GREY.shape, sigma=0.05, widths=(0, 2))),
        (COLOUR, Blurred(shape=COLOUR.shape, sigma=0.05, widths=(0, 0, 9))),
        (GREY, uneven(GREY.shape, np.geomspace(0.01, 0.15, 128) ** 2)),
        (COLOUR, uneven(COLOUR.shape, np.array([0.01, 0.03, 0.15]) ** 2)),
    ],
    ids=["neighbours", "rows", "channels", "uneven", "uneven channels"],
)
def test_knowing_the_noise_beats_any_strength_for_white_noise(truth, noise):
    y, axis = truth + noise.draw(np.random.default_rng(2)), 2 if truth.ndim == 3 else None
    adapted = rgcv.family("patch").bind(rgcv.Design(shape=y.shape, noise=noise, channel_axis=axis))
    white = [smoother(y.shape, k * noise.sigma, channel_axis=axis).apply(y, 1.0) for k in (1, 1.4, 2)]
    assert psnr(adapted.apply(y, 1.0), truth) > max(psnr(fit, truth) for fit in white) + 0.3


def test_weights_are_precisions():
    variances = np.broadcast_to(np.geomspace(0.02, 0.1, 128) ** 2, GREY.shape)
    y = with_noise(GREY, np.sqrt(variances))
    mapped = rgcv.family("patch").bind(rgcv.Design(shape=y.shape, noise=uneven(y.shape, variances)))
    weighted = smoother(y.shape, sigma=3.0, weights=9 / variances)
    np.testing.assert_allclose(weighted.apply(y, 1.0), mapped.apply(y, 1.0), atol=1e-5)


def test_places_and_channels_without_noise_are_left_alone():
    variances = np.zeros(COLOUR.shape)
    variances[:, 64:, :2] = 0.01
    noise = uneven(COLOUR.shape, variances)
    y = COLOUR + noise.draw(np.random.default_rng(3))
    fit = rgcv.family("patch").bind(rgcv.Design(shape=y.shape, noise=noise, channel_axis=2)).apply(y, 1.0)
    assert np.std((fit - y)[:, :32]) < 0.005
    assert np.std((fit - y)[..., 2]) < 0.001


@pytest.mark.parametrize(("slices", "channel_axis"), [(2, None), (7, None), (14, 0)])
def test_slices_and_channels_help_each_other(slices, channel_axis):
    truth = np.stack([GREY[:64, :64] * (1 - 0.03 * i) for i in range(slices)])
    y = with_noise(truth)
    alone = np.stack([smoother(plane.shape).apply(plane, 1.0) for plane in y])
    assert psnr(smoother(y.shape, channel_axis=channel_axis).apply(y, 1.0), truth) > psnr(alone, truth) + 1


@needs_shared
@pytest.mark.parametrize("name", ["fmd_Confocal_MICE", "cc_d800_iso6400_1"])
def test_real_noise_is_removed_better_than_by_tuned_tv(name):
    y, truth = (
        io.imread(SHARED / "noisy" / f"{name}_{end}.png")[:256, :256] / 255 for end in ("noisy", "ref")
    )
    axis = 2 if y.ndim == 3 else None
    tv = [restoration.denoise_tv_chambolle(y, h, channel_axis=axis) for h in np.geomspace(0.02, 0.2, 7)]
    assert psnr(rgcv.denoise(y, channel_axis=axis).fit, truth) > max(psnr(fit, truth) for fit in tv)
