import numpy as np
import pytest

import rgcv_framework as rgcv
from rgcv_plugins.curves import window
from support import design


def brute_force(x, y, weights, h, *, leave_out=False):
    near = (np.abs(x[:, None] - x) <= h / 2) * weights * (1 - leave_out * np.eye(len(x)))
    totals = near.sum(axis=1)
    return np.divide(near @ y, totals, out=np.zeros(len(x)), where=totals > 0)


@pytest.mark.parametrize("x", [np.linspace(0, 1, 41), np.random.default_rng(0).random(41).round(2)])
@pytest.mark.parametrize("h", [0.01, 0.05, 0.1, 0.3, 5])
def test_matches_brute_force_even_on_the_windows_edge(x, h):
    g = np.random.default_rng(1)
    y, weights = 2 + g.normal(size=41), 0.5 + g.random(41)
    smoother = rgcv.family("window").bind(design(x.shape, x=x, weights=weights))
    np.testing.assert_allclose(smoother.apply(y, h), brute_force(x, y, weights, h))
    np.testing.assert_allclose(smoother.predict(y, h, x), brute_force(x, y, weights, h))
    np.testing.assert_allclose(smoother.leave_one_out(y, h), brute_force(x, y, weights, h, leave_out=True))
    np.testing.assert_allclose(smoother.diagonal(h), weights / ((np.abs(x[:, None] - x) <= h / 2) @ weights))


@pytest.mark.parametrize("seed", range(12))
def test_cross_validation_finds_the_global_minimum(seed):
    g = np.random.default_rng(seed)
    x = [g.random(50), g.integers(64, size=50) / 64, np.arange(50) / 64][seed % 3]
    y = seed % 2 * np.sin(9 * x) + 0.3 * g.normal(size=50) + seed // 6
    weights = 0.5 + g.random(50) if seed % 4 == 0 else np.ones(50)
    focus, bounds = (x > 0.1) & (x < 0.7), [(0.003, 3.0), (0.09, 0.4)][seed % 5 == 0]

    def criterion(h):
        return (
            np.sum(focus * weights * (y - brute_force(x, y, weights, h, leave_out=True)) ** 2) / focus.sum()
        )

    steps = np.unique(np.clip(np.append(2 * np.abs(x[:, None] - x), bounds), *bounds))
    result = rgcv.smooth(x, y, "window", weights, criterion="cv", focus=focus, bounds=bounds, replicates=0)
    least = min(map(criterion, steps))
    assert criterion(result.h) == pytest.approx(least, rel=1e-10)
    assert result.score == pytest.approx(least, rel=1e-10)
    np.testing.assert_allclose(result.fit, brute_force(x, y, weights, result.h))


def test_rounding_in_equal_spacing_makes_no_steps_of_its_own():
    y = np.sin(np.arange(200) / 20) + 0.3 * np.random.default_rng(2).normal(size=200)
    exact, rounded = (rgcv.smooth(np.arange(200) * unit, y, "window", criterion="cv") for unit in (1, 0.1))
    np.testing.assert_allclose(rounded.fit, exact.fit)
    assert rounded.h == pytest.approx(0.1 * exact.h)


def test_empty_windows_are_bridged():
    x, y = np.array([0.0, 1, 2, 10, 11, 12]), np.array([5.0, 5, 5, 9, 9, 9])
    smoother = rgcv.family("window").bind(design(x.shape, x=x))
    np.testing.assert_allclose(smoother.predict(y, 2.5, np.array([-9, 4, 6, 30])), [5, 6, 7, 9])


def test_a_search_too_large_is_refused(monkeypatch):
    monkeypatch.setattr(window, "MOST_PAIRS", 1000)
    g = np.random.default_rng(3)
    with pytest.raises(rgcv.InputError, match="narrow the bounds"):
        rgcv.smooth(g.random(100), g.normal(size=100), "window", criterion="cv", replicates=0)


def test_the_verdict_speaks_of_the_steps():
    g = np.random.default_rng(4)
    x = g.random(1000)
    result = rgcv.smooth(x, np.sin(6 * x) + 0.3 * g.normal(size=1000), "window", criterion="cv")
    assert result.verdict != "reliable"
    assert any("step function" in reason for reason in result.reasons)
