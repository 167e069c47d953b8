"""Thin-plate splines against R's values, SciPy's interpolator and known surfaces."""

import json

import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator

import rgcv_framework as rgcv
from rgcv_plugins.surfaces import thin_plate
from support import SHARED, dense, design, needs_shared


def scattered(n, dimension=2, waves=5, sigma=0.1, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random((n, dimension))
    truth = np.sin(waves * x[:, 0]) * np.cos(0.7 * waves * x[:, 1])
    return x, truth + sigma * rng.normal(size=n), truth


@needs_shared
def test_gcv_matches_the_dense_reference_for_topo():
    table = np.loadtxt(SHARED / "tables" / "topo.csv", delimiter=",", skiprows=1)
    reference = json.loads((SHARED / "tables" / "topo_tps.json").read_text())["dense"]
    selection = rgcv.smooth(table[:, :2], table[:, 2], criterion="gcv")
    assert selection.h == pytest.approx(reference["lambda"], rel=1e-4)
    assert selection.edf == pytest.approx(reference["edf"], rel=1e-5)
    assert selection.score == pytest.approx(reference["gcv"], rel=1e-8)
    np.testing.assert_allclose(selection.fit, reference["fitted"], atol=1e-3)


@pytest.mark.parametrize(("dimension", "kernel"), [(2, "thin_plate_spline"), (3, "linear")])
def test_weights_ties_gaps_and_prediction_agree_with_scipy(dimension, kernel):
    x, y, _ = scattered(80, dimension)
    x = 30 * x + 1000
    x[10:20], x[20:25] = x[:10], x[:5] + 1e-10
    weights = np.random.default_rng(1).uniform(0.2, 5, 80)
    y[::9] = np.nan
    selection, seen = rgcv.select(y, "thin-plate", x, weights=weights), np.isfinite(y)
    smoothing = 8 * np.pi * selection.h / weights[seen]
    expected = RBFInterpolator(x[seen], y[seen], kernel=kernel, degree=1, smoothing=smoothing)
    np.testing.assert_allclose(selection.fit, expected(x), atol=1e-7)
    np.testing.assert_allclose(selection.predict(x[:9] + 7), expected(x[:9] + 7), atol=1e-7)


@pytest.mark.parametrize("knots", [None, 25])
@pytest.mark.parametrize("stored", [0, 2**20])
def test_the_diagonal_and_the_trace_are_the_matrixs(knots, stored, monkeypatch):
    monkeypatch.setattr(thin_plate, "STORED_VALUES", stored)
    x, _, _ = scattered(60)
    x[50:] = x[:10]
    weights = np.random.default_rng(2).uniform(0.2, 5, 60)
    smoother = rgcv.family("thin-plate", knots=knots).bind(design((60,), x=x, weights=weights))
    hat = dense(lambda v: smoother.apply(v, 1e-3), (60,))
    np.testing.assert_allclose(smoother.diagonal(1e-3), np.diag(hat), atol=1e-9)
    assert smoother.trace(1e-3) == pytest.approx(np.trace(hat))


def test_few_knots_lose_nothing_against_the_exact_spline():
    x, y, truth = scattered(1100, sigma=0.2)
    low_rank, exact = (rgcv.select(y, rgcv.family("thin-plate", knots=knots), x) for knots in (None, 1100))
    assert len(low_rank.study.problem.smoother.knots) < 500
    assert np.mean((low_rank.fit - truth) ** 2) < 1.03 * np.mean((exact.fit - truth) ** 2)


def test_the_basis_grows_for_detail_that_it_cannot_see(monkeypatch):
    monkeypatch.setattr(thin_plate, "EXACT_SITES", 100)
    monkeypatch.setattr(thin_plate, "FIRST_KNOTS", 30)
    x, y, truth = scattered(700, waves=35)
    assert np.mean((rgcv.select(y, "thin-plate", x).fit - truth) ** 2) < 0.012
    limited = rgcv.select(y, rgcv.family("thin-plate", knots=30), x)
    assert limited.verdict == "unreliable"
    assert any("30 knots" in reason for reason in limited.reasons)


@pytest.mark.parametrize("knots", [None, 60])
def test_units_and_row_order_do_not_matter(knots):
    x = np.mgrid[:15, :14].reshape(2, -1).T.astype(float)
    rng = np.random.default_rng(3)
    y, order = np.sin(x[:, 0] / 3) + 0.2 * rng.normal(size=len(x)), rng.permutation(len(x))
    family = rgcv.family("thin-plate", knots=knots)
    first, second = rgcv.select(y, family, x), rgcv.select(y[order] + 1e6, family, 0.3e4 * x[order] + 5e6)
    np.testing.assert_allclose(second.fit - 1e6, first.fit[order], atol=1e-5)
    assert second.h == pytest.approx(0.3e4**2 * first.h, rel=1e-4)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.arange(20.0)[:, None] * [1, 2] + 3, "collinear"),
        (np.column_stack([np.arange(20.0), np.ones(20)]), "collinear"),
        (np.random.default_rng(0).random((20, 2)) @ [[1, 0, 1], [0, 1, 1]], "coplanar"),
        (np.tile([[0, 0], [0, 1], [1, 0]], (7, 1))[:20], "at least 4 distinct"),
        (np.random.default_rng(0).random((20, 4)), "2 or 3 columns"),
    ],
)
def test_points_that_determine_no_surface_are_refused(x, message):
    with pytest.raises(rgcv.InputError, match=message):
        rgcv.select(np.random.default_rng(0).normal(size=20), "thin-plate", x)


def test_the_interval_allows_for_a_cliff_that_gcv_takes_for_noise():
    outcomes = []
    for seed in range(15):
        rng = np.random.default_rng(seed)
        x, noise = rng.random((400, 2)), 0.1 * rng.normal(size=400)
        truth = np.sin(4 * x[:, 0]) + (x.sum(axis=1) > 1)
        chosen, smooth = rgcv.smooth(x, truth + noise), rgcv.smooth(x, np.sin(6 * x[:, 0]) + noise)
        grid = chosen.h * np.geomspace(0.01, 10, 100)
        best = grid[np.argmin([np.mean((chosen.at(h) - truth) ** 2) for h in grid])]
        flagged, false_alarm = ("cliff" in " ".join(fit.reasons) for fit in (chosen, smooth))
        outcomes.append([chosen.contains(best), flagged, not false_alarm])
    assert np.all(np.mean(outcomes, axis=0) > 0.8)


def test_the_regret_holds_where_the_fit_takes_a_fifth_of_the_freedom():
    stated, lost = [], []
    for seed in range(25):
        rng = np.random.default_rng(seed)
        x = rng.random((250, 2))
        truth = np.sin(7 * x[:, 0]) * np.cos(3 * x[:, 1]) + np.sin(5 * x[:, 1])
        chosen = rgcv.smooth(x, truth + rng.normal(0, 0.25, 250))
        own, *others = (
            np.mean((chosen.at(h) - truth) ** 2) for h in chosen.h * np.r_[1, np.geomspace(0.2, 5, 25)]
        )
        stated.append(chosen.regret)
        lost.append(own - min(others))
    assert 0.6 < np.mean(stated) / np.mean(lost) < 1 / 0.6
