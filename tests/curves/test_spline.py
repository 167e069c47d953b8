import json
import pickle

import numpy as np
import pytest
from scipy.interpolate import BSpline, make_smoothing_spline

import rgcv_framework as rgcv
from rgcv_plugins.curves.bspline import SplineBasis, place_knots
from rgcv_plugins.curves.spline_banded import BandedSpline
from rgcv_plugins.curves.spline_solvers import SpectralSpline
from rgcv_plugins.curves.spline_space import SplineSpace
from support import SHARED, dense, design, needs_shared

DESIGNS = {
    "uniform": lambda g, n: g.random(n),
    "cauchy": lambda g, n: g.standard_cauchy(n),
    "near ties": lambda g, n: np.repeat(g.random(n // 2), 2) + 1e-10 * (np.arange(n) % 2),
    "ties": lambda g, n: g.random(n).round(1),
    "tight clusters": lambda g, n: g.integers(10, size=n) + 1e-9 * g.random(n),
    "far clusters": lambda g, n: 1e5 * g.integers(3, size=n) + g.random(n),
}


def bound(x, weights=None, **options):
    return rgcv.family("spline", **options).bind(design(x.shape, x=x, weights=weights))


@needs_shared
@pytest.mark.parametrize("name", ["mcycle", "nile"])
def test_matches_the_dense_reference(name):
    x, y = np.loadtxt(SHARED / "tables" / f"{name}.csv", delimiter=",", skiprows=1).T
    reference = json.loads((SHARED / "tables" / f"{name}_spline.json").read_text())["dense"]
    result = rgcv.smooth(x, y, criterion="gcv")
    assert result.h == pytest.approx(reference["lambda"], rel=1e-3)
    assert result.edf == pytest.approx(reference["edf"], rel=1e-4)
    assert result.score == pytest.approx(reference["gcv"], rel=1e-6)
    np.testing.assert_allclose(result.fit, reference["fitted"], atol=1e-4 * y.std())


@pytest.mark.parametrize("n", [60, 700])
def test_fit_and_derivatives_match_scipy(n):
    g = np.random.default_rng(1)
    x = 3 * (np.arange(n) + 0.8 * g.random(n)) / n
    y, weights, new = g.normal(size=n), 0.5 + g.random(n), g.uniform(x[0], x[-1], 40)
    reference, smoother = make_smoothing_spline(x, y, weights, lam=0.01), bound(x, weights, knots=n)
    np.testing.assert_allclose(smoother.apply(y, 0.01), reference(x), atol=1e-7)
    for order in range(4):
        expected = reference(new, order)
        np.testing.assert_allclose(
            smoother.predict(y, 0.01, new, order), expected, atol=1e-5 * np.ptp(expected)
        )


def test_extrapolates_linearly():
    x = np.linspace(0, 1, 50)
    y, smoother, ends = np.sin(5 * x), bound(x), np.array([0.0, 1.0])
    values, slopes = (smoother.predict(y, 1e-4, ends, order) for order in (0, 1))
    far = np.array([-2.0, 4.0])
    np.testing.assert_allclose(smoother.predict(y, 1e-4, far), values + slopes * (far - ends))
    np.testing.assert_allclose(smoother.predict(y, 1e-4, far, 1), slopes)
    assert not smoother.predict(y, 1e-4, far, 2).any()


@pytest.mark.parametrize("kind", DESIGNS)
def test_the_two_solvers_agree(kind):
    g = np.random.default_rng(2)
    x, y = DESIGNS[kind](g, 120), g.normal(size=120)
    weights = g.random(120) * (np.arange(120) % 9 > 0)
    space = SplineSpace(design(x.shape, x=x, weights=weights), 120)
    spectral, banded = SpectralSpline(space), pickle.loads(pickle.dumps(BandedSpline(space)))
    for h in spectral.bounds[1] * np.geomspace(1e-15, 1, 4):
        np.testing.assert_allclose(banded.apply(y, h), spectral.apply(y, h), atol=1e-7)
        np.testing.assert_allclose(banded.diagonal(h), spectral.diagonal(h), atol=1e-7)
        assert banded.trace(h) == pytest.approx(spectral.trace(h))
        assert banded.log_det(h)[0] == pytest.approx(np.log1p(-spectral.gains(h)[2:]).sum(), abs=1e-4)


def test_diagonal_and_gains_are_those_of_the_matrix():
    g = np.random.default_rng(3)
    smoother = bound(g.random(40).round(2), 0.2 + g.random(40))
    matrix = dense(lambda v: smoother.apply(v, 1e-4), (40,))
    np.testing.assert_allclose(smoother.diagonal(1e-4), np.diag(matrix), atol=1e-10)
    gains = smoother.gains(1e-4)
    np.testing.assert_allclose(np.sort(np.linalg.eigvals(matrix).real)[::-1][: len(gains)], gains, atol=1e-9)


@pytest.mark.parametrize("kind", DESIGNS)
@pytest.mark.parametrize("knots", [None, 3000])
def test_a_line_comes_back_unchanged(kind, knots):
    x = DESIGNS[kind](np.random.default_rng(4), 3000)
    smoother, line = bound(x, knots=knots), 2 + x / np.ptp(x)
    for h in [*np.geomspace(*smoother.bounds, 5)[2:], 1e300]:
        np.testing.assert_allclose(smoother.apply(line, h), line, atol=1e-7)


def test_a_million_points_keep_a_line_and_find_a_curve():
    g = np.random.default_rng(5)
    x = g.random(10**6)
    result = rgcv.smooth(x, np.sin(6 * x) + 0.3 * g.normal(size=x.size))
    assert np.mean((result.fit - np.sin(6 * x)) ** 2) < 0.09 * 60 / x.size
    np.testing.assert_allclose(result.study.problem.smoother.apply(1 + 2 * x, 1e30), 1 + 2 * x, atol=1e-9)


@pytest.mark.parametrize(
    ("n", "signal"),
    [
        (50_000, lambda x: np.sin(2 * np.pi * x) + 0.3 * np.sin(400 * np.pi * x)),
        (20_000, lambda x: 8 * np.exp(-0.5 * ((x - 0.4) / 3e-4) ** 2)),
        (2_000, lambda x: np.sin(300 * np.pi * x)),
    ],
)
def test_the_basis_grows_to_the_exact_spline(n, signal):
    g = np.random.default_rng(6)
    x = g.random(n)
    y = signal(x) + 0.3 * g.normal(size=n)
    result, exact = rgcv.smooth(x, y, replicates=0), bound(x, knots=n)
    best = min(np.mean((exact.apply(y, h) - signal(x)) ** 2) for h in np.geomspace(1e-13, 1e-3, 21))
    assert np.mean((result.fit - signal(x)) ** 2) < 1.15 * best
    assert np.mean((result.fit - exact.apply(y, result.h)) ** 2) < 0.01 * best


def test_the_basis_resolves_sparse_tails():
    g = np.random.default_rng(7)
    x = g.standard_t(3, 20_000)
    y = np.sin(3 * x) + 0.3 * g.normal(size=x.size)
    result = rgcv.smooth(x, y, replicates=0)
    assert np.mean((result.fit - bound(x, knots=x.size).apply(y, result.h)) ** 2) < 0.01 * result.risk


def test_the_basis_and_penalty_match_scipy():
    g = np.random.default_rng(8)
    knots = np.sort(g.random(12))
    basis, x = SplineBasis(knots), np.linspace(knots[0], knots[-1], 40_001)
    reference = BSpline(np.r_[[knots[0]] * 3, knots, [knots[-1]] * 3], np.eye(14), 3)
    np.testing.assert_allclose(basis.matrix(x).toarray(), reference(x), atol=1e-12)
    c = g.normal(size=14)
    assert c @ basis.penalty() @ c == pytest.approx(np.trapezoid((reference(x, 2) @ c) ** 2, x), rel=1e-3)
    np.testing.assert_allclose(basis.bends().T @ basis.penalty() @ basis.bends(), np.eye(12), atol=1e-6)


def test_knots_take_both_sides_of_a_gap():
    values = np.r_[np.linspace(0, 1, 1000), np.linspace(50, 51, 1000)]
    assert {0, 1, 50, 51} <= set(place_knots(values, 40))


def test_refuses_what_it_cannot_fit():
    with pytest.raises(rgcv.InputError, match="at least 3 distinct"):
        bound(np.array([0.0, 0, 1, 1]))
    with pytest.raises(rgcv.InputError, match="for curves"):
        rgcv.select(np.eye(8), "spline")
    with pytest.raises(rgcv.InputError, match="knots"):
        rgcv.family("spline", knots=2)


def test_a_strong_signal_on_three_levels_is_left_whole():
    x = np.arange(200) % 3
    result = rgcv.smooth(x, 30 * (x == 1) + 0.3 * np.random.default_rng(9).normal(size=200))
    np.testing.assert_allclose(result.predict([0, 1, 2]), [0, 30, 0], atol=0.12)
    assert result.verdict != "unreliable"
