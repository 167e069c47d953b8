import numpy as np
import pytest
from scipy.signal import lfilter

import rgcv_framework as rgcv
from rgcv_plugins.noise.series import fit_auto, fit_correlated
from rgcv_plugins.noise.series.periodogram import Periodogram
from rgcv_plugins.noise.series.samples import Series

ROUGH = {
    "smooth": lambda x: np.sin(2 * np.pi * x),
    "spike": lambda x: 3 * np.exp(-0.5 * ((x - 0.5) / 0.008) ** 2),
    "jumps": lambda x: 2.0 * (x > 0.3) - 3 * (x > 0.7),
    "two scales": lambda x: np.sin(2 * np.pi * x) + 0.2 * np.sin(60 * np.pi * x),
    "doppler": lambda x: 4 * np.sqrt(x * (1 - x)) * np.sin(2.1 * np.pi / (x + 0.05)),
}


def sample(n, seed, ar=(), signal="smooth", levels=lambda x: 1.0):
    g = np.random.default_rng(seed)
    x = np.sort(g.random(n))
    noise = lfilter([1], [1, *np.negative(ar)], g.normal(size=n + 200))[200:]
    return x, ROUGH[signal](x) + 0.3 * levels(x) * noise


def fitted(x, y, fit=fit_auto, **layout):
    return fit(y, rgcv.Layout(shape=y.shape, x=x, **layout))


@pytest.mark.parametrize("signal", ROUGH)
def test_white_noise_stays_white_under_any_signal(signal):
    names = [fitted(*sample(n, seed, signal=signal)).name for n in (400, 1500) for seed in range(12)]
    assert names.count("correlated") <= 1


@pytest.mark.parametrize("ar", [[0.6], [-0.5], [0.9], [0.9, -0.4]])
def test_autoregression_is_recovered_and_drawn(ar):
    noise = fitted(*sample(3000, 1, ar))
    np.testing.assert_allclose(noise.parameters()["ar"], ar, atol=0.05)
    assert noise.sigma == pytest.approx(
        0.3 * np.linalg.norm(lfilter([1], [1, *np.negative(ar)], np.eye(1, 300))), 0.1
    )
    probes = np.array([noise.draw(np.random.default_rng(seed)) for seed in range(20)]) / noise.sigma
    assert probes.var() == pytest.approx(1, abs=0.05)
    assert np.mean(probes[:, 1:] * probes[:, :-1]) == pytest.approx(
        noise.parameters()["correlation"], abs=0.05
    )


def test_the_periodogram_holds_the_weighted_residuals_of_a_line_and_keeps_a_smooth_signal_low():
    g = np.random.default_rng(2)
    x, weights = g.random(300), g.uniform(0.2, 5, 300)
    y = 100 * np.sin(4 * x) + g.normal(size=300) / np.sqrt(weights)
    series = Series.of(y, rgcv.Layout(shape=y.shape, x=x, weights=weights))
    data = Periodogram(series)
    powers = data.powers * series.unit**2
    assert powers @ data.counts == pytest.approx(np.polyfit(x, y, 1, w=np.sqrt(weights), full=True)[1][0])
    fine = data.frequencies > 0.3
    assert np.average(powers[fine], weights=data.counts[fine]) == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("width", [3, 8])
def test_a_moving_average_is_recovered(width):
    x = np.linspace(0, 1, 2000)
    noise = fitted(
        x, np.sin(6 * x) + lfilter(np.ones(width), [10], np.random.default_rng(0).normal(size=2000))
    )
    assert noise.sigma == pytest.approx(np.sqrt(width) / 10, rel=0.1)
    assert noise.parameters()["correlation"] == pytest.approx(1 - 1 / width, abs=0.03)


def test_a_long_series_is_read_at_its_slow_scales_too():
    noise = fitted(*sample(200_000, 8, [0.995]))
    assert 1 - noise.parameters()["correlation"] == pytest.approx(0.005, rel=0.3)


@pytest.mark.parametrize("ar", [[], [0.6]])
def test_a_changing_variance_is_followed(ar):
    x, y = sample(3000, 3, ar, levels=lambda x: 0.3 + 2 * x)
    noise = fitted(x, y)
    assert (noise.name, noise.independent) == (("correlated", False) if ar else ("changing-variance", True))
    errors = np.log(noise.variance() / (0.09 * (0.3 + 2 * x) ** 2 / (1 - np.sum(np.square(ar)))))
    assert np.sqrt(np.mean(errors**2)) < 0.25


def test_weights_that_explain_the_variance_leave_white_noise():
    x, y = sample(2000, 4, levels=lambda x: 0.3 + 2 * x)
    noise = fitted(x, y, weights=7 / (0.3 + 2 * x) ** 2)
    assert noise.name == "white"
    assert noise.sigma == pytest.approx(0.3 * np.sqrt(7), rel=0.06)


@pytest.mark.parametrize("decimals", [12, 3])
def test_row_order_and_units_do_not_matter(decimals):
    x, y = sample(600, 5, [0.7], levels=lambda x: 0.3 + 2 * x)
    x, order = x.round(decimals), np.random.default_rng(0).permutation(600)
    base, other = rgcv.smooth(x, y), rgcv.smooth(10 * x[order], 1e-3 * y[order] + 5)
    assert base.noise.name == "correlated"
    np.testing.assert_allclose(other.fit, 1e-3 * base.fit[order] + 5, atol=1e-9)
    np.testing.assert_allclose(other.interval(), 1000 * np.array(base.interval()), rtol=1e-4)


def test_the_default_does_not_chase_correlated_noise():
    ratios, covered = [], []
    for seed in range(12):
        x, y = sample(500, seed, [0.6])
        result, truth = rgcv.smooth(x, y), ROUGH["smooth"](x)
        losses = {h: np.mean((result.at(h) - truth) ** 2) for h in np.geomspace(1e-5, 1, 60)}
        ratios.append(np.mean((result.fit - truth) ** 2) / min(losses.values()))
        covered.append(result.contains(min(losses, key=losses.get)))
    assert np.median(ratios) < 1.5
    assert sum(covered) >= 10


def test_doubt_about_the_power_matches_its_error():
    errors = []
    for seed in range(30):
        noise = fitted(*sample(400, seed, [0.6]), fit=fit_correlated)
        rho = noise.parameters()["correlation"]
        error = np.log(noise.sigma**2 * (1 + rho) / (1 - rho) / (0.09 / 0.4**2))
        errors.append(error / np.log(noise.level_factors(np.random.default_rng(0), 500)).std())
    assert 0.6 < np.sqrt(np.mean(np.square(errors))) < 1.4


def test_a_weak_fast_signal_is_not_passed_off_as_noise():
    for seed in range(6):
        x, y = sample(250, seed)
        result = rgcv.smooth(x, y + 0.4 * np.sin(60 * np.pi * x**2))
        assert result.noise.name == "white" or any("both fit" in reason for reason in result.reasons)


def test_a_gross_outlier_is_flagged_and_a_jump_is_not():
    x, y = sample(300, 6)
    assert [finding.verdict for finding in fitted(x, y + 20 * (x > 0.5)).findings] == ["reliable"]
    y[100] += 20
    result = rgcv.smooth(x, y, noise="white")
    assert result.verdict == "unreliable"
    assert "outlying" in " ".join(result.reasons)


@pytest.mark.parametrize("fit", [fit_auto, fit_correlated])
@pytest.mark.parametrize("n", [24, 130])
def test_awkward_data_give_a_finite_level(fit, n):
    g = np.random.default_rng(7)
    u = g.random(n)
    for x in (u, np.arange(n) % 3.0, g.standard_cauchy(n)):
        for y in (np.eye(1, n)[0], np.sin(9 * x), 1.0 * (u < 0.03) + (u == u.max()), x, g.standard_cauchy(n)):
            noise = fitted(x, y, fit)
            assert 0 < noise.sigma < np.inf
            assert np.isfinite(noise.draw(g)).all()
            assert np.isfinite(noise.level_factors(g, 50)).all()


def test_slow_noise_is_read_at_its_own_scale():
    noise = fitted(*sample(6000, 8, [0.98]))
    assert 1 - noise.parameters()["correlation"] == pytest.approx(0.02, rel=0.3)


def test_a_random_walk_is_flagged():
    x, y = sample(800, 9, [1.0])
    assert any("random walk" in finding.text for finding in fitted(x, y).findings)


def test_data_without_noise_get_no_noise_model():
    x = np.random.default_rng(10).random(20_000)
    assert [fitted(x, y).name for y in (np.sin(6 * x), abs(x - 0.4), np.sin(300 * x))] == ["white"] * 3


@pytest.mark.parametrize("n", [200, 1000])
def test_jumps_are_not_counted_as_noise(n):
    x = np.linspace(0, 1, n)
    truth = np.sign(np.sin(20 * x + 0.1))
    chosen = rgcv.smooth(x, truth + 0.1 * np.random.default_rng(0).normal(size=n))
    grid = np.geomspace(*chosen.to_dict()["bounds"], 200)
    losses = [np.mean((chosen.at(h) - truth) ** 2) for h in grid]
    assert chosen.sigma == pytest.approx(0.1, rel=0.2)
    assert chosen.contains(grid[np.argmin(losses)])
    assert np.mean((chosen.fit - truth) ** 2) < 1.1 * min(losses)


def test_heavy_tails_and_steep_slopes_are_no_jumps():
    for seed in range(10):
        g = np.random.default_rng(seed)
        x = np.sort(g.random(500))
        assert not fitted(x, np.sin(6 * x) + 0.3 * g.standard_t(2.5, 500)).known
        assert not fitted(x, 50 * x + 0.01 * g.normal(size=500)).known
