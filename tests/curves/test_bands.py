"""Bands in gaps, at new points, for derivatives and for new observations."""

import numpy as np
import pytest
from scipy import spatial

import rgcv_framework as rgcv


def share_within(band, truth):
    return np.mean((band.low <= truth) & (truth <= band.high))


def kriging_variance(kernel, trend, h):
    """At the last of the points, from noisy values at the others, for a prior of this generalised covariance over h."""
    count, free = len(kernel) - 1, trend.shape[1]
    system = np.block(
        [[kernel[:-1, :-1] / h + np.eye(count), trend[:-1]], [trend[:-1].T, np.zeros((free, free))]]
    )
    right = np.append(kernel[:-1, -1] / h, trend[-1])
    return -right @ np.linalg.solve(system, right)


@pytest.mark.parametrize("point", [0.1, 0.5, 1.4])
@pytest.mark.parametrize("columns", [1, 2])
def test_the_posterior_variance_is_that_of_kriging(columns, point):
    rng = np.random.default_rng(0)
    x = rng.random((90, columns))
    x = x[np.abs(x[:, 0] - 0.5) > 0.15]
    result = rgcv.smooth(x, np.sin(5 * x[:, 0]) + 0.2 * rng.normal(size=len(x)), replicates=0, noise="white")
    points = np.vstack([x, np.full(columns, point)])
    r = spatial.distance.cdist(points, points)
    kernel = r**3 / 12 if columns == 1 else r**2 * np.log(r + 1e-300) / (8 * np.pi)
    expected = kriging_variance(kernel, np.column_stack([np.ones(len(points)), points]), result.h)
    found = result.study.problem.smoother.posterior_variance(result.h, points[-1:], 0)
    assert found == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("family", ["spline", "local"])
def test_curves_are_covered_beyond_the_data_in_slope_and_in_new_observations(family):
    shares = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x, new = rng.random(200), 0.8 * rng.random(300)
        y = np.where(x > 0.8, np.nan, np.sin(8 * x) + 0.3 * rng.normal(size=200))
        result = rgcv.smooth(x, y, family, replicates=0)
        low, high = result.band()
        np.testing.assert_allclose(result.predict_band(x), (low, high), atol=1e-6)
        shares.append(
            [
                np.mean(((low <= np.sin(8 * x)) & (np.sin(8 * x) <= high))[x > 0.8]),
                share_within(result.predict_band(new, derivative=1), 8 * np.cos(8 * new)),
                share_within(
                    result.predict_band(new, observation=True), np.sin(8 * new) + 0.3 * rng.normal(size=300)
                ),
            ]
        )
    gap, slope, observation = np.mean(shares, axis=0)
    assert min(gap, slope) >= 0.9
    assert 0.93 <= observation <= 0.97


def test_a_hole_in_a_grid_is_covered():
    rows, columns = np.mgrid[:48, :48]
    truth, hole = np.sin(rows / 5) * np.cos(columns / 6), np.hypot(rows - 24, columns - 20) < 10
    y = np.where(hole, np.nan, truth + np.random.default_rng(0).normal(0, 0.1, truth.shape))
    low, high = rgcv.select(y, "tikhonov", sigma=0.1, replicates=0).band()
    assert np.mean(((low <= truth) & (truth <= high))[hole]) >= 0.9
    assert (high - low)[24, 20] > 3 * np.median((high - low)[~hole])


@pytest.mark.parametrize("task", [rgcv.smooth, rgcv.additive])
def test_several_columns_are_covered_in_a_gap_in_gradient_and_in_new_observations(task):
    def truth(x):
        return np.sin(6 * x[:, 0]) + x[:, 1] ** 2

    shares = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        x, new = rng.random((250, 2)), rng.random((400, 2)) * (0.75, 1)
        gap = x[:, 0] > 0.75
        result = task(x, np.where(gap, np.nan, truth(x) + 0.2 * rng.normal(size=250)), replicates=0)
        np.testing.assert_allclose(result.predict_band(x), result.band(), atol=1e-6)
        gradient = np.column_stack([6 * np.cos(6 * new[:, 0]), 2 * new[:, 1]])
        shares.append(
            [
                share_within(result.predict_band(x[gap]), truth(x[gap])),
                share_within(result.predict_band(new, derivative=1), gradient),
                share_within(
                    result.predict_band(new, observation=True), truth(new) + 0.2 * rng.normal(size=400)
                ),
            ]
        )
    gap, slope, observation = np.mean(shares, axis=0)
    assert min(gap, slope) >= 0.9
    assert 0.93 <= observation <= 0.97


def test_near_ties_leave_the_derivatives_their_digits():
    x = np.repeat(np.linspace(0, 1, 60), 2) + np.tile([0, 1e-10], 60)
    y = np.sin(6 * x) + np.random.default_rng(0).normal(0, 0.3, 120)
    near, tied = rgcv.smooth(x, y, noise="white"), rgcv.smooth(x.round(8), y, noise="white")
    assert near.predict(x[[0, -1]], derivative=2) == pytest.approx(0, abs=1e-6)
    np.testing.assert_allclose(near.predict(x, derivative=2), tied.predict(x, derivative=2), atol=0.5)
    widths = [np.subtract(*each.predict_band(x, derivative=1)) for each in (near, tied)]
    np.testing.assert_allclose(*widths, rtol=0.1)
