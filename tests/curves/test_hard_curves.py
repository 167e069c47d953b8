"""Signal that looks like noise, and noise that looks like signal."""

from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.signal import lfilter

import rgcv_framework as rgcv

NOTTINGHAM = Path(__file__).parents[3] / "shared/data/regression/series_nottem.csv"
seeds = pytest.mark.parametrize("seed", range(3))


def noisy(truth, sigma, seed):
    return truth + sigma * np.random.default_rng(seed).normal(size=len(truth))


def check(result, truth, share):
    """The error is under this share of the data's, and is stated within a factor 2."""
    error = np.mean((result.fit - truth) ** 2)
    assert error < share * np.mean((result.data - truth) ** 2)
    assert 0.25 < result.risk / error < 4
    assert result.verdict != "unreliable"


@seeds
@pytest.mark.parametrize("noise", ["auto", "white"])
def test_a_chirp_is_kept(seed, noise):
    x = np.linspace(0, 1, 2000)
    truth = np.sin(600 * x**2)
    check(rgcv.smooth(x, noisy(truth, 0.3, seed), noise=noise), truth, 0.35)


@seeds
@pytest.mark.parametrize("width", [1, 4])
def test_daily_cycles_under_gusts_are_kept(seed, width):
    g, x = np.random.default_rng(seed), np.arange(960.0)
    cycles = np.repeat(g.uniform(1, 3, 10), 96) * np.maximum(np.sin(2 * np.pi * x / 96), 0)
    gusts = gaussian_filter1d(g.normal(size=960), width)
    y = cycles + 0.4 * gusts / gusts.std() + 0.02 * g.normal(size=960)
    assert np.mean((rgcv.smooth(x, y).fit - cycles) ** 2) < 1.05 * np.mean((y - cycles) ** 2)


@seeds
def test_a_weekly_pattern_is_kept(seed):
    days = np.arange(3650.0)
    truth = 100 + 20 * np.sin(days / 58) - 30 * (days % 7 > 4)
    result = rgcv.smooth(days, noisy(truth, 3, seed))
    assert result.sigma == pytest.approx(3, rel=0.1)
    check(result, truth, 1.0)


@pytest.mark.parametrize("seed", [0, 1, 8])
def test_wild_channels_count_for_little(seed):
    x = np.arange(1500.0)
    truth = 10 + 8 * np.exp(-0.5 * ((x - 700) / 60) ** 2)
    y = truth + uniform_filter1d(noisy(0 * x, 0.15 + 3000 * np.exp(-x / 9), seed), 11)
    errors = rgcv.smooth(x, y).fit - truth
    assert np.abs(errors).max() < 2
    assert np.mean(errors[150:] ** 2) < 0.5 * np.mean((y - truth)[150:] ** 2)


@seeds
def test_a_logarithmic_scale_is_followed_and_named(seed):
    x = np.logspace(0, 9, 500)
    truth = np.sin(2 * np.log10(x))
    result = rgcv.smooth(x, noisy(truth, 0.1, seed))
    check(result, truth, 1.0)
    assert "np.log(x)" in " ".join(result.reasons)
    assert "np.log(x)" not in " ".join(rgcv.smooth(x, noisy(x / 1e9, 0.1, seed)).reasons)


@pytest.mark.skipif(not NOTTINGHAM.exists(), reason="needs the shared data")
def test_a_plain_season_raises_no_alarm():
    x, y, _ = np.loadtxt(NOTTINGHAM, delimiter=",", skiprows=1).T
    result = rgcv.smooth(x, y)
    assert result.verdict == "reliable"
    assert result.fit.std() > 0.9 * y.std()


@seeds
def test_angles_that_cross_north_are_named(seed):
    days = np.arange(400.0)
    angles = noisy(20 * np.sin(days / 40), 8, seed)
    for y in (angles % 360, np.radians(angles) % (2 * np.pi)):
        result = rgcv.smooth(days, y)
        assert result.verdict == "unreliable"
        assert "np.unwrap" in result.reasons[0]
    for y in (np.unwrap(angles % 360, period=360), np.random.default_rng(seed).uniform(0, 360, 400)):
        assert "np.unwrap" not in " ".join(rgcv.smooth(days, y).reasons)


def uneven(seed):
    x = np.linspace(0, 1, 600)
    return x, np.sin(8 * x), np.where((x * 6).astype(int) % 2, 1.0, 0.1) * np.linspace(1, 2, 600)


@pytest.mark.parametrize("family", ["spline", "local", "tikhonov"])
def test_estimated_precisions_do_about_as_well_as_the_true_ones_in_the_users_terms(family):
    errors, stated, covered = [], [], []
    for seed in range(8):
        x, truth, sigmas = uneven(seed)
        y = noisy(truth, sigmas, seed)
        result = rgcv.smooth(x, y, family)
        others = rgcv.smooth(x, y, family, weights=sigmas**-2), rgcv.smooth(x, y, family, noise="white")
        errors.append([np.mean((each.fit - truth) ** 2) for each in (result, *others)])
        low, high = result.band()
        stated.append(result.risk)
        covered.append(np.mean((low < truth) & (truth < high)))
        assert (result.noise.name, result.design.weights) == ("changing-variance", None)
        assert result.sigma == pytest.approx(np.sqrt(np.mean(sigmas**2)), rel=0.25)
    estimated, true, unweighted = np.mean(errors, axis=0)
    assert estimated < min(1.7 * true, unweighted)
    assert 0.4 < np.mean(stated) / estimated < 2.5
    assert np.mean(covered) > 0.88


def test_a_bare_function_still_works_where_the_level_changes():
    x, truth, sigmas = uneven(0)
    result = rgcv.smooth(x, noisy(truth, sigmas, 0), gaussian_filter1d, bounds=(0.5, 100))
    assert result.noise.name == "changing-variance"
    check(result, truth, 0.1)
    for rank in rgcv.compare([result, rgcv.smooth(x, result.data)]):
        assert abs(rank.risk - np.mean((rank.selection.fit - truth) ** 2)) < 0.02 + 3 * rank.se


@seeds
@pytest.mark.parametrize("noise", ["auto", rgcv.noise("poisson-gaussian", gain=1, offset=0)])
def test_peaks_are_not_flattened_for_being_noisy(seed, noise):
    x = np.linspace(0, 1, 1000)
    truth = 2 + 5000 * np.exp(-(((x - 0.3) / 0.02) ** 2)) + 800 * np.exp(-(((x - 0.7) / 0.02) ** 2))
    check(rgcv.smooth(x, np.random.default_rng(seed).poisson(truth), noise=noise), truth, 0.7)


@seeds
def test_peaks_in_correlated_noise_keep_both_apart(seed):
    g, x = np.random.default_rng(seed), np.arange(3000.0)
    truth = g.uniform(3, 8, 15) @ np.exp(-0.5 * ((x - g.uniform(0, 3000, (15, 1))) / 12) ** 2)
    check(rgcv.smooth(x, truth + lfilter([0.3], [1, -0.5], g.normal(size=3000))), truth, 0.5)


def test_slow_noise_over_white_noise_is_not_passed_off_as_signal():
    g, x = np.random.default_rng(0), np.arange(2000.0)
    result = rgcv.smooth(
        x, np.sin(x / 300) + lfilter([0.15], [1, -0.8], g.normal(size=2000)) + noisy(0 * x, 0.15, 1)
    )
    assert result.noise.name == "correlated" or "noise='correlated'" in result.reasons[0]


@seeds
def test_a_walk_under_faint_noise_is_no_worse_than_the_data(seed):
    truth = np.cumsum(np.random.default_rng([1, seed]).normal(size=1200))
    check(rgcv.smooth(np.arange(1200.0), noisy(truth, 0.5, seed)), truth, 1.05)


@seeds
def test_a_faint_fast_cycle_on_random_x_is_kept(seed):
    x = np.sort(np.random.default_rng([1, seed]).random(500))
    truth = np.sin(2 * np.pi * x) + 0.22 * np.sin(60 * np.pi * x)
    result = rgcv.smooth(x, noisy(truth, 0.3, seed))
    assert result.edf > 50
    check(result, truth, 0.2)


def test_outages_do_not_hide_correlated_noise():
    errors = []
    for seed in range(5):
        g = np.random.default_rng(seed)
        x = np.flatnonzero(np.repeat(g.random(60) < 0.75, 20))
        truth, noise = 5 * np.sin(x / 58), lfilter([1], [1, -0.5], g.normal(size=1200))[x]
        errors.append(np.mean((rgcv.smooth(x, truth + noise).fit - truth) ** 2) / noise.var())
    assert np.median(errors) < 0.15


@pytest.mark.skipif(not NOTTINGHAM.exists(), reason="needs the shared data")
def test_a_mass_spectrum_is_not_correlated_noise_about_a_line():
    x, y, _ = np.loadtxt(NOTTINGHAM.with_name("series_massspec.csv"), delimiter=",", skiprows=1).T
    result = rgcv.smooth(x, y)
    assert result.noise.independent and result.edf > 30


@pytest.mark.parametrize("trend", [0, 8])
def test_a_short_walk_is_seldom_taken_for_a_trend_in_correlated_noise(trend):
    x, worse = np.arange(300.0), 0
    for seed in range(20):
        truth = np.cumsum(np.random.default_rng([2, seed]).normal(0, 0.2, 300)) + trend * np.sin(x / 40)
        y = noisy(truth, 0.1, seed)
        worse += np.mean((rgcv.smooth(x, y, replicates=0).fit - truth) ** 2) > 1.2 * np.mean((y - truth) ** 2)
    assert worse <= 1


@seeds
def test_dense_steps_and_brief_pulses_are_kept(seed):
    g, x = np.random.default_rng([3, seed]), np.arange(600.0)
    for truth in (np.repeat(g.normal(size=120), 5), 3.0 * (np.cumsum(g.random(600) < 0.04) % 2)):
        y = noisy(truth, 0.1, seed)
        assert np.mean((rgcv.smooth(x, y).fit - truth) ** 2) < 1.1 * np.mean((y - truth) ** 2)


@seeds
def test_a_step_does_not_hide_correlated_noise(seed):
    x = np.sort(np.random.default_rng([4, seed]).random(500))
    truth = np.sin(6 * x) + 3 * (x > 0.4)
    result = rgcv.smooth(x, truth + lfilter([0.24], [1, -0.6], noisy(0 * x, 1, seed)))
    assert result.noise.name == "correlated"
    check(result, truth, 1.0)
