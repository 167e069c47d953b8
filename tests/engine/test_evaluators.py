"""Each evaluator against dense matrices."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage, optimize, signal

import rgcv_framework as rgcv
from rgcv_framework.engine.evaluators import pick_evaluator
from rgcv_framework.engine.evaluators.tiles import TiledEvaluator
from rgcv_framework.tasks.options import make_problem
from support import dense

N, SIGMA = 80, 0.3
X = np.linspace(0, 1, N)
Y = np.sin(2 * np.pi * X) + SIGMA * np.random.default_rng(3).normal(size=N)
FOCUS = np.exp(-8 * (X - 0.3) ** 2)
FOCUS /= FOCUS.max()


def gaussian(v, h):
    return ndimage.gaussian_filter(v, h, truncate=9)


def one_sided(v, h):
    return signal.lfilter([1 / (1 + h)], [1, -h / (1 + h)], v)


def dense_terms(function, h, focus):
    matrix = dense(lambda v: function(v, h), Y.shape)
    return focus @ (Y - matrix @ Y) ** 2, focus @ np.diag(matrix), matrix


def dense_choice(function, score, focus, bounds):
    def objective(log_h):
        rss, edf, matrix = dense_terms(function, np.exp(log_h), focus)
        return score(rss / focus.sum(), edf / focus.sum(), matrix)

    found = optimize.minimize_scalar(objective, bounds=np.log(bounds), options={"xatol": 1e-8})
    return np.exp(found.x), found.fun


FORMULAS = {
    "gcv": lambda mse, t, _: mse / (1 - t) ** 2,
    "cl": lambda mse, t, _: mse + 2 * SIGMA**2 * t,
    "aic": lambda mse, t, _: mse * np.exp(2 * t),
    "fpe": lambda mse, t, _: mse * (1 + t) / (1 - t),
    "shibata": lambda mse, t, _: mse * (1 + 2 * t),
    "rice": lambda mse, t, _: mse / (1 - 2 * t),
}


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize("focus", [None, FOCUS])
def test_spectral_choice(name, focus):
    chosen = rgcv.select(Y, "kernel", criterion=name, sigma=SIGMA, focus=focus)
    h, score = dense_choice(gaussian, FORMULAS[name], np.ones(N) if focus is None else focus, (1.7, 10))
    assert (chosen.h, chosen.score) == pytest.approx((h, score), rel=1e-4)
    assert chosen.edf == pytest.approx(np.trace(dense_terms(gaussian, h, np.ones(N))[2]), rel=1e-4)


def test_leave_one_out_and_inflation():
    def leave_one_out(mse, t, matrix):
        return np.mean(((Y - matrix @ Y) / (1 - np.diag(matrix))) ** 2)

    for criterion, formula in [
        ("cv", leave_one_out),
        (rgcv.criterion("gcv", inflation=1.4), lambda mse, t, _: mse / (1 - 1.4 * t) ** 2),
    ]:
        h, _ = dense_choice(gaussian, formula, np.ones(N), (1.7, 10))
        assert rgcv.select(Y, "kernel", criterion=criterion).h == pytest.approx(h, rel=1e-4)


def test_reml_maximises_the_likelihood_of_the_differences():
    differences = np.diff(np.eye(N), axis=0)

    def deviance(log_h):
        covariance = differences @ differences.T + np.eye(N - 1) / np.exp(log_h)
        quadratic = np.diff(Y) @ np.linalg.solve(covariance, np.diff(Y))
        return (N - 1) * np.log(quadratic) + np.linalg.slogdet(covariance)[1]

    expected = np.exp(optimize.minimize_scalar(deviance, bounds=(-3, 8)).x)
    assert rgcv.select(Y, rgcv.family("tikhonov", order=1), criterion="reml").h == pytest.approx(
        expected, rel=1e-3
    )


@pytest.mark.parametrize(("family", "function"), [(one_sided, one_sided), ("kernel", gaussian)])
def test_probe_terms_are_the_dense_quadratic_forms(family, function):
    problem = make_problem(Y, family, sigma=SIGMA, focus=FOCUS, bounds=(0.5, 20), replicates=32)
    terms = pick_evaluator(problem).probe_terms([2.0, 5.0], 3.0)
    probes = np.array([problem.probe(index) for index in range(32)]) / SIGMA
    pilot = function(Y, 3.0)
    for column, h in enumerate([2.0, 5.0]):
        matrix = dense_terms(function, h, FOCUS)[2]
        np.testing.assert_allclose(terms.edf[:, column], np.sum(probes * FOCUS * (probes @ matrix.T), axis=1))
        np.testing.assert_allclose(terms.cross[:, column], probes @ (FOCUS * (matrix @ pilot - pilot)))


@pytest.mark.parametrize("focus", [np.ones(N), FOCUS])
def test_products_choice_for_a_non_symmetric_smoother(focus):
    chosen = rgcv.select(Y, one_sided, sigma=SIGMA, focus=focus, bounds=(0.1, 30), replicates=1000)
    h, _ = dense_choice(one_sided, FORMULAS["cl"], focus, (0.1, 30))
    assert abs(chosen.h - h) < 0.15 * chosen.sd


@pytest.mark.parametrize("kind", ["grouped", "tiled"])
def test_simulated_probe_terms_have_the_law_of_real_probes(kind):
    y = np.resize(Y, 8000)
    problem = make_problem(y, "kernel", noise=rgcv.WhiteNoise(shape=y.shape, sigma=SIGMA), replicates=4000)
    evaluator = pick_evaluator(problem) if kind == "grouped" else TiledEvaluator(problem, 4)
    terms = evaluator.probe_terms([2.0, 3.0], 2.5)
    impulse = np.arange(8000) == 4000
    row = gaussian(1.0 * impulse, 2.0) - gaussian(1.0 * impulse, 3.0)
    assert terms.data_pilot
    assert np.mean(terms.edf @ [1, -1]) == pytest.approx(8000 * row[4000], rel=0.01)
    assert np.std(terms.edf @ [1, -1]) == pytest.approx(np.sqrt(2 * 8000 * row @ row), rel=0.08)
    assert np.std(terms.cross @ [1, -1]) == pytest.approx(
        np.linalg.norm(gaussian(y, 2.0) - gaussian(y, 3.0)), rel=0.08
    )


def test_variance_ratio_has_the_papers_constants():
    y = np.random.default_rng(0).normal(size=4000)
    for family, h, expected, tolerance in [
        ("kernel", 8.0, np.sqrt(2) / 8, 0.01),
        (gaussian, 8.0, np.sqrt(2) / 8, 0.25),
        ("tikhonov", 1e4, 2 * 0.1203, 0.01),
    ]:
        evaluator = pick_evaluator(make_problem(y, family, criterion="gcv", bounds=(1, 1e5)))
        assert evaluator.variance_ratio(h) == pytest.approx(expected, rel=tolerance)


@pytest.mark.parametrize("shape", [(300,), (48, 48)])
@pytest.mark.parametrize("options", [{"sigma": SIGMA}, {"criterion": "gcv"}])
def test_a_bare_function_agrees_within_ten_products_a_replicate(shape, options):
    rng = np.random.default_rng(7)
    y = np.sin(np.indices(shape).sum(axis=0) / 12) + SIGMA * rng.normal(size=shape)
    calls = []
    bare = rgcv.select(y, lambda v, h: calls.append(h) or gaussian(v, h), bounds=(0.4, 40), **options)
    spectral = rgcv.select(y, "kernel", bounds=(0.4, 40), **options)
    assert abs(bare.h - spectral.h) < spectral.sd / 4
    assert bare.sd == pytest.approx(spectral.sd, rel=0.25)
    assert len(calls) <= 10 * 200


def test_monte_carlo_sure_finds_the_exact_sure_of_a_soft_threshold():
    rng = np.random.default_rng(0)
    y = 4 * (rng.random(20_000) < 0.1) + rng.normal(size=20_000)

    def soft(v, h):
        return np.sign(v) * np.maximum(np.abs(v) - h, 0)

    grid = np.linspace(0.5, 2, 300)
    sure = [np.sum(np.minimum(y**2, h**2) + 2 * (np.abs(y) > h)) for h in grid]
    chosen = rgcv.select(y, soft, noise=rgcv.WhiteNoise(shape=y.shape, sigma=1.0), bounds=(0.1, 5))
    assert chosen.h == pytest.approx(grid[np.argmin(sure)], abs=0.06)
    assert chosen.edf == pytest.approx(np.sum(np.abs(y) > chosen.h), rel=0.03)


def test_weights_are_precisions():
    weights = np.where(X < 0.5, 1.0, 9.0)
    penalty = np.diff(np.eye(N), 2, axis=0).T @ np.diff(np.eye(N), 2, axis=0)

    def hat(h):
        return np.linalg.solve(np.diag(weights) + h * penalty, np.diag(weights))

    smoother = SimpleNamespace(bounds=(1, 1e6), apply=lambda v, h: hat(h) @ v)
    family = SimpleNamespace(name="whittaker", bind=lambda design: smoother)
    y = np.sin(2 * np.pi * X) + SIGMA * np.random.default_rng(1).normal(size=N) / np.sqrt(weights)
    grid = np.geomspace(10, 1e5, 400)
    scores = [weights @ (y - hat(h) @ y) ** 2 + 2 * SIGMA**2 * np.trace(hat(h)) for h in grid]
    chosen = rgcv.select(y, family, weights=weights, sigma=SIGMA)
    assert abs(np.log(chosen.h / grid[np.argmin(scores)])) < 0.25 * np.sqrt(chosen.log_cov[0, 0])
