import numpy as np
import pytest
from scipy.interpolate import CubicSpline

import rgcv_framework as rgcv


def test_it_is_the_periodic_smoothing_spline():
    rng = np.random.default_rng(0)
    phases, weights = np.sort(rng.uniform(0, 7, 25)), rng.uniform(0.5, 2, 25)
    y = np.sin(2 * np.pi * phases / 7) + rng.normal(0, 0.3, 25)
    cardinal = CubicSpline(np.append(phases, phases[0] + 7), np.eye(25)[[*range(25), 0]], bc_type="periodic")
    curvatures = cardinal(np.linspace(0, 7, 100_000, endpoint=False), 2)
    penalty = curvatures.T @ curvatures * 7 / len(curvatures)
    expected = np.linalg.solve(np.diag(weights) + 0.3 * penalty, weights * y)
    x = phases + 7 * rng.integers(-3, 3, 25)
    selection = rgcv.smooth(x, y, rgcv.family("spline", period=7), weights, h=0.3, noise="white")
    np.testing.assert_allclose(selection.fit, expected, atol=1e-4)
    new = np.linspace(-30, 50, 77)
    for order in range(3):
        np.testing.assert_allclose(selection.predict(new, order), cardinal(new, order) @ expected, atol=1e-3)


def test_a_season_is_as_sure_in_any_year():
    days = np.arange(1500)
    truth = np.exp(np.cos(2 * np.pi * days / 365.25))
    y = truth + np.random.default_rng(1).normal(0, 0.5, len(days))
    dates = np.datetime64("2015-01-01") + days
    selection = rgcv.smooth(dates, y, rgcv.family("spline", period=365.25))
    assert np.std(selection.fit - truth) < 0.06 and selection.verdict != "unreliable"
    np.testing.assert_allclose(selection.predict_band(dates + 14610), selection.band(), atol=1e-6)


@pytest.mark.parametrize("period", [0, -1, "year", np.inf])
def test_a_period_is_a_positive_number(period):
    with pytest.raises(rgcv.InputError, match="period must be"):
        rgcv.family("spline", period=period)
