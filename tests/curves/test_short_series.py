"""Simulations with known truth at sizes where the asymptotics are far away."""

import numpy as np
import pytest
from scipy.signal import lfilter

import rgcv_framework as rgcv


def outcomes(n, signal, sigma, count, correlation=0.0, **options):
    """For each data set: whether the interval covers, the loss over the best, and whether it is unreliable."""
    rows = []
    for seed in range(count):
        x = np.linspace(0, 1, n)
        innovations = np.random.default_rng([n, seed]).normal(size=n + 50)
        noise = lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], innovations)[50:]
        chosen = rgcv.smooth(x, signal(x) + sigma * noise, **options)
        grid = np.geomspace(*chosen.to_dict()["bounds"], 120)
        *losses, own = (np.mean((chosen.at(h) - signal(x)) ** 2) for h in [*grid, chosen.h])
        rows.append(
            [chosen.contains(grid[np.argmin(losses)]), own / min(losses), chosen.verdict == "unreliable"]
        )
    return np.transpose(rows)


def waves(x):
    return np.sin(5 * np.pi * x) * np.exp(x)


def test_thirty_samples_are_covered_without_warnings_and_beat_plain_gcv():
    covered, losses, unreliable = outcomes(30, waves, 0.3, 80)
    assert covered.mean() >= 0.9
    assert unreliable.mean() <= 0.08
    assert losses.mean() < outcomes(30, waves, 0.3, 80, criterion="gcv")[1].mean()


def test_a_fast_signal_is_not_smoothed_away_as_a_chance_minimum():
    _, losses, _ = outcomes(30, lambda x: np.sin(14 * np.pi * x + 1) + 2 * np.sin(4 * x), 0.2, 30)
    assert np.quantile(losses, 0.8) < 2


@pytest.mark.parametrize("n", [30, 60])
def test_the_interval_allows_for_correlation_that_cannot_be_proven(n):
    covered = outcomes(n, waves, 0.3, 60, correlation=0.6)[0]
    assert covered.mean() >= 0.85
    assert outcomes(n, waves, 0.3, 60, correlation=0.6, noise="white")[0].mean() < covered.mean()


def test_a_handful_of_points_is_never_reliable():
    x = np.arange(8.0)
    verdicts = {rgcv.smooth(x, x + np.random.default_rng(seed).normal(size=8)).verdict for seed in range(20)}
    assert "reliable" not in verdicts


def test_a_faint_fast_cycle_is_kept_by_the_default():
    x = np.linspace(0, 1, 500)
    truth = np.sin(2 * np.pi * x) + 0.2 * np.sin(60 * np.pi * x)
    fits = [rgcv.smooth(x, truth + np.random.default_rng(seed).normal(0, 0.3, 500)).fit for seed in range(8)]
    # Without the cycle, the squared error is at least its power, 0.02.
    assert np.sum(np.mean((fits - truth) ** 2, axis=1) < 0.018) >= 7
