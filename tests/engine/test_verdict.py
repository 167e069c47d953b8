import numpy as np
import pytest
from scipy import ndimage

import rgcv_framework as rgcv

X = np.linspace(0, 1, 200)
F = np.sin(2 * np.pi * X)
NOISE = 0.3 * np.random.default_rng(0).normal(size=200)
SQUARE = 0.2 + 0.6 * np.pad(np.ones((32, 32)), 16)
IMAGE = SQUARE + 0.1 * np.random.default_rng(1).normal(size=SQUARE.shape)


def says(selection, words):
    return any(words in reason for reason in selection.reasons)


@pytest.mark.parametrize(("bounds", "end", "side"), [((0.5, 1.0), 1.0, "upper"), ((30, 40), 30, "lower")])
@pytest.mark.parametrize("family", ["kernel", ndimage.gaussian_filter])
def test_an_end_of_the_range_is_no_optimum(family, bounds, end, side):
    chosen = rgcv.select(F + NOISE, family, bounds=bounds)
    assert (chosen.h, chosen.verdict) == (end, "unreliable")
    assert says(chosen, f"{side} bound")
    assert chosen.interval()[side == "upper"] == (np.inf if side == "upper" else 0)


@pytest.mark.parametrize(
    ("y", "words"), [(np.full(200, 7.0), "constant"), (F, "free of noise"), (NOISE, "pure noise")]
)
def test_nothing_to_smooth_or_nothing_else(y, words):
    chosen = rgcv.select(y, "kernel")
    assert np.isfinite([*chosen.fit, chosen.h, chosen.edf, chosen.sigma, chosen.risk, chosen.sd]).all()
    assert says(chosen, words)


@pytest.mark.parametrize("family", ["kernel", "tikhonov"])
def test_a_sigma_that_is_too_large_is_contradicted(family):
    assert rgcv.denoise(IMAGE, family, sigma=0.1).verdict != "unreliable"
    for chosen in (rgcv.denoise(IMAGE, family, sigma=0.3), rgcv.select(F + NOISE, family, sigma=0.6)):
        assert chosen.verdict == "unreliable"
        assert says(chosen, "sigma")


def test_a_sigma_that_is_too_small_is_contradicted():
    for chosen in (rgcv.denoise(IMAGE, "kernel", sigma=0.05), rgcv.select(F + NOISE, "kernel", sigma=0.2)):
        assert chosen.verdict == "unreliable"
        assert says(chosen, "sigma")


def test_the_global_minimum_wins_and_its_rival_is_named():
    y = F + 0.4 * np.sin(60 * np.pi * X) + NOISE
    chosen = rgcv.select(y, "tikhonov", criterion="gcv")
    (curve,) = chosen.curves
    assert chosen.score <= curve.score.min()
    assert chosen.edf > 50
    assert says(chosen, "rival minimum")


def test_the_tolerance_decides_between_reliable_and_uncertain():
    excess = rgcv.select(F + NOISE, "tikhonov", sigma=0.3).excess(0.98)
    verdicts = [
        rgcv.select(F + NOISE, "tikhonov", sigma=0.3, tolerance=excess * share).verdict
        for share in (1.01, 0.99)
    ]
    assert verdicts == ["reliable", "uncertain"]


def test_tight_clusters_are_a_doubt():
    rng = np.random.default_rng(0)
    x = np.repeat(np.arange(20.0), 30) + 0.01 * rng.random(600)
    chosen = rgcv.smooth(x, np.repeat(rng.normal(size=20), 30) + 0.3 * rng.normal(size=600), criterion="gcv")
    assert chosen.verdict != "reliable"
    assert says(chosen, "20 tight clusters")


def test_the_default_passes_over_a_chance_minimum_near_interpolation():
    collapsed = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x = rng.random(30)
        y = np.sin(2 * np.pi * x) + 0.3 * rng.normal(size=30)
        literal = rgcv.smooth(x, y, criterion="gcv", replicates=0)
        if literal.edf > 22:
            collapsed += 1
            assert rgcv.smooth(x, y).edf < 15
    assert collapsed >= 2


@pytest.mark.parametrize("family", ["kernel", ndimage.gaussian_filter])
def test_missing_values_are_left_out_counted_and_filled(family):
    image = IMAGE.copy()
    image[30, 30] = image[5:8, 5:8] = np.nan
    chosen = rgcv.denoise(image, family, sigma=0.1, bounds=(0.3, 5))
    assert chosen.h == pytest.approx(rgcv.denoise(IMAGE, "kernel", sigma=0.1).h, rel=0.05)
    assert np.abs(chosen.fit - SQUARE)[np.isnan(image)].max() < 0.2
    assert says(chosen, "10 of 4096")


def test_a_criterion_that_is_flat_promises_nothing():
    chosen = rgcv.regularize(np.eye(200), F + NOISE)
    assert chosen.verdict == "unreliable"
    assert rgcv.regularize(np.eye(200), F + NOISE, sigma=0.3).verdict == "reliable"


def test_a_nonlinear_smoother_is_distrusted_under_noise_that_is_not_gaussian():
    noise = rgcv.WhiteNoise(shape=IMAGE.shape, sigma=0.1, kurtosis=6.0)
    assert says(rgcv.denoise(IMAGE, "tv", noise=noise), "far from Gaussian")
    assert rgcv.denoise(IMAGE, "kernel", noise=noise).verdict != "unreliable"


@pytest.mark.parametrize("criterion", ["aic", "fpe", "shibata"])
def test_a_ripple_on_the_smooth_plateau_is_no_minimum(criterion):
    assert np.mean((rgcv.denoise(IMAGE, "kernel", criterion=criterion).fit - SQUARE) ** 2) < 0.1**2


def test_a_reason_names_the_loss_and_never_sets_a_figure_against_itself():
    x = np.linspace(0, 1, 300)
    y = np.exp(np.sin(6 * x)) * np.random.default_rng(0).gamma(10, 0.1, 300)
    excess = rgcv.smooth(x, y, response="gamma").excess(0.98)
    reason = rgcv.smooth(x, y, response="gamma", tolerance=excess - 1e-9).reasons[0]
    assert reason.startswith("The deviance")
    assert "just beyond the tolerance. " in reason
