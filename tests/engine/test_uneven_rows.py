"""Where the rows differ in noise or in weight, the replicates still concern the user's own loss."""

import numpy as np

import rgcv_framework as rgcv

WHITE = rgcv.WhiteNoise(shape=(), sigma=1.0, known=False)


def best_h(chosen, truth):
    grid = chosen.h * np.geomspace(1e-3, 1e3, 40)
    return grid[np.argmin([np.mean((chosen.at(h) - truth) ** 2) for h in grid])]


def test_the_replicates_follow_the_noise_of_the_rows_with_most_leverage():
    x = np.append(np.linspace(0, 0.05, 100), np.linspace(0.06, 1, 50))
    truth, sd = np.sin(12 * x), np.where(x < 0.055, 0.4, 0.15)
    errors = []
    for seed in range(12):
        chosen = rgcv.smooth(x, truth + np.random.default_rng(seed).normal(0, sd), noise=WHITE)
        # The randomized replicates know one level alone.
        errors.append(np.median(np.log(chosen.choices), axis=1) - np.log(best_h(chosen, truth)))
    one_level, own_levels = np.abs(np.median(errors, axis=0))
    assert own_levels < 0.6 * one_level


def test_under_estimated_precisions_the_interval_is_for_the_plain_loss():
    x = np.linspace(0, 1, 300)
    # The signal bends where the noise is loud, which the weighted loss hardly sees.
    truth, sd = 3 * np.sin(25 * x) * x**3, 0.05 + 0.5 * x**2
    outcomes = []
    for seed in range(15):
        chosen = rgcv.smooth(x, truth + np.random.default_rng(seed).normal(0, sd))
        best = best_h(chosen, truth)
        excess = np.mean((chosen.fit - truth) ** 2) / np.mean((chosen.at(best) - truth) ** 2) - 1
        outcomes.append(
            [chosen.noise.name == "changing-variance", chosen.contains(best), excess < chosen.excess()]
        )
    assert np.all(np.mean(outcomes, axis=0) > 0.85)


def test_the_plain_loss_does_not_draw_the_replicates_to_the_smoothest_fit():
    x = np.linspace(0, 1, 200)
    truth, sd = (10 * x) ** 3 * (1 - x) ** 10 * 2.5, np.linspace(0.12, 0.45, 200)
    for seed in range(12):
        chosen = rgcv.smooth(x, truth + np.random.default_rng(seed).normal(0, sd), family="local")
        assert np.median(chosen.choices.aug) < 2 * chosen.h
