"""Thirty points may not tell their signal from noise."""

import numpy as np
import pytest

import rgcv_framework as rgcv


def ripples(seed):
    rng = np.random.default_rng(seed)
    x = rng.random((30, 2))
    truth = 2 * np.sin(14 * x[:, 0]) + x[:, 1]
    return x, truth, truth + rng.normal(0, 0.3, 30)


def test_ripples_are_not_erased_under_a_promise():
    worse, broken = {"auto": [], "reml": []}, []
    for seed in range(20):
        x, truth, y = ripples(seed)
        for criterion, found in worse.items():
            chosen = rgcv.smooth(x, y, criterion=criterion)
            found.append(np.mean((chosen.fit - truth) ** 2) > 1.05 * np.mean((y - truth) ** 2))
            broken.append(found[-1] and chosen.verdict != "unreliable")
    assert np.mean(worse["reml"]) > 0.3
    assert np.mean(worse["auto"]) <= 0.15
    assert np.mean(broken) <= 0.1


def test_the_choice_is_the_same_without_replicates_and_in_any_order_or_unit():
    x, _, y = ripples(1)
    chosen = rgcv.smooth(x, y)
    assert any("less was removed" in reason for reason in chosen.reasons)
    assert rgcv.smooth(x, y, replicates=0).h == pytest.approx(chosen.h, rel=1e-3)
    assert rgcv.smooth(x[::-1], 1e3 * y[::-1] + 5).h == pytest.approx(chosen.h, rel=1e-3)


def test_the_truths_are_calibrated_on_a_smooth_curve():
    x, scores = np.linspace(0, 1, 30), []
    truth, unknown = np.sin(6 * x), rgcv.WhiteNoise(shape=(), sigma=1.0, known=False)
    for seed in range(30):
        y = truth + np.random.default_rng(seed).normal(0, 0.2, 30)
        draws = rgcv.smooth(x, y, noise=unknown, replicates=0).study.outcome.truths.values
        scores.append((draws.mean(axis=0) - truth) / draws.std(axis=0))
    assert np.std(scores) == pytest.approx(1, abs=0.2)


def test_a_fit_that_leaves_next_to_no_residuals_is_unreliable():
    rng = np.random.default_rng(0)
    x = rng.random((150, 2))
    chosen = rgcv.smooth(x, np.sin(9 * x[:, 0]) * np.cos(7 * x[:, 1]) + rng.normal(0, 0.02, 150))
    assert chosen.edf > 0.8 * 150
    assert chosen.verdict == "unreliable"


def test_a_series_may_come_as_one_row():
    y = np.sin(np.arange(40) / 6) + np.random.default_rng(0).normal(0, 0.3, 40)
    assert rgcv.select(y[None], "tikhonov").excess() == pytest.approx(rgcv.select(y, "tikhonov").excess())
