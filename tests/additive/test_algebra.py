"""The direct path and backfitting, against dense algebra and against each other."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import linalg, optimize

import rgcv_framework as rgcv
from rgcv_framework.engine.term_errors import term_errors
from rgcv_framework.tasks.options import make_problem
from rgcv_plugins.additive import acceleration
from support import dense, design

H = np.array([0.002, 0.05])


def reinsch(values):
    """K, with `integral f''^2 = f' K f` for the natural spline through f at these values."""
    gaps = np.diff(values)
    q = np.diff(np.diff(np.eye(len(values)), axis=0) / gaps[:, None], axis=0)
    r = np.diag((gaps[:-1] + gaps[1:]) / 3) + np.diag(gaps[1:-1] / 6, 1) + np.diag(gaps[1:-1] / 6, -1)
    return q.T @ np.linalg.solve(r, q)


def hat(x, h, weights, labels):
    """Of splines in the first columns of x, a line in the next one, and a mean for each label."""
    knots = [np.unique(column) for column in x.T[: len(h)]]
    blocks = [column[:, None] == values for column, values in zip(x.T, knots, strict=False)]
    basis = np.hstack([*blocks, x[:, len(h), None], labels[:, None] == np.unique(labels)])
    free = np.zeros((1 + len(np.unique(labels)),) * 2)
    penalty = linalg.block_diag(*(value * reinsch(at) for value, at in zip(h, knots, strict=True)), free)
    return (
        basis
        @ np.linalg.pinv(basis.T * weights @ basis + penalty, rcond=1e-12, hermitian=True)
        @ basis.T
        * weights
    )


@pytest.fixture
def mixed(simulate):
    x, y, _ = simulate(90, 3, correlation=0.6)
    rng = np.random.default_rng(1)
    labels, weights = rng.integers(0, 3, len(y)), rng.uniform(0.5, 2, len(y))
    x[:, :2] = np.round(x[:, :2] * 20) / 20
    return np.column_stack([x, labels]), y + 0.5 * labels, weights


TERMS = ["spline", "spline", "linear", "categorical"]


@pytest.mark.parametrize("direct", [True, False])
def test_both_paths_are_penalised_least_squares(mixed, direct):
    x, y, weights = mixed
    weights[::9] = 0
    x[::9] = x[1::9]
    bound = design(y.shape, x=x, weights=weights, mask=weights > 0)
    family = rgcv.family("backfitting", terms=TERMS, direct=direct)
    smoother = family.bind(bound)
    seen = np.ix_(weights > 0, weights > 0)
    expected = hat(x[weights > 0], H, weights[weights > 0], x[weights > 0, 3])
    np.testing.assert_allclose(smoother.apply_block(np.eye(len(y)), H).T[seen], expected, atol=1e-7)
    edf = term_errors(make_problem(y, family, x, weights, sigma=1.0), H).edf
    assert 1 + edf.sum() == pytest.approx(np.trace(expected), abs=1e-6 if direct else 0.4)
    np.testing.assert_allclose(smoother.predict(y, H, x), smoother.apply(y, H), atol=1e-7)
    if direct:
        np.testing.assert_allclose(smoother.diagonal(H)[weights > 0], np.diag(expected), atol=1e-7)


@pytest.mark.parametrize("criterion", ["gcv", "reml", "cv", "aic"])
def test_each_criterion_reaches_its_dense_minimum(mixed, criterion):
    x, y, weights = mixed
    selection = rgcv.additive(x, y, TERMS, weights, criterion=criterion, replicates=0)

    def score(log_h):
        a = hat(x, np.exp(log_h), weights, x[:, 3])
        residuals, t = y - a @ y, np.trace(a) / len(y)
        if criterion == "reml":
            values = np.sort(np.linalg.eigvals(np.eye(len(y)) - a).real)[6:]
            return y * weights @ residuals / len(values) / np.exp(np.log(values).mean())
        errors = residuals / {"gcv": 1 - t, "cv": 1 - np.diag(a), "aic": np.exp(-t)}[criterion]
        return np.mean(weights * errors**2)

    assert selection.score == pytest.approx(score(selection.log_h), rel=1e-6)
    best = optimize.minimize(score, np.log(H), method="Nelder-Mead", options={"xatol": 0.01})
    assert selection.score <= best.fun * (1 + 1e-6)


def test_exact_derivatives(mixed):
    x, y, weights = mixed
    evaluator = rgcv.additive(x, y, TERMS, weights, criterion="reml", replicates=0).study.evaluator
    derivatives = evaluator.derivatives(H)
    assert set(derivatives) == {"rss", "edf", "penalised_rss", "log_det"}
    for axis, step in enumerate(np.exp(1e-4 * np.eye(2))):
        for name, (gradient, hessian) in derivatives.items():
            up, down = (getattr(evaluator.terms(h), name) for h in (H * step, H / step))
            assert gradient[axis] == pytest.approx((up - down) / 2e-4, rel=1e-5)
            up, down = (evaluator.derivatives(h)[name][0] for h in (H * step, H / step))
            np.testing.assert_allclose(hessian[axis], (up - down) / 2e-4, rtol=1e-4, atol=1e-8)


def test_reduced_probes_have_the_law_of_whole_ones(mixed):
    x, y, weights = mixed
    evaluator = rgcv.additive(x, y, TERMS, weights, replicates=5000).study.evaluator
    probes, a = evaluator.probe_terms([H], 3 * H), hat(x, H, weights, x[:, 3])
    shift = (a - np.eye(len(y))) @ hat(x, 3 * H, weights, x[:, 3]) @ y
    assert probes.edf.mean() == pytest.approx(np.trace(a), rel=0.02)
    assert probes.edf.var() == pytest.approx(2 * np.trace(a @ a), rel=0.08)
    assert probes.cross.var() == pytest.approx(weights @ shift**2, rel=0.08)
    assert probes.power.mean() == pytest.approx(len(y), rel=0.01)


def test_on_the_same_basis_both_paths_choose_alike(simulate):
    x, y, _ = simulate(100, correlation=0.5)
    direct = rgcv.additive(x, y, rgcv.family("spline", knots=100), replicates=0)
    iterated = rgcv.additive(x, y, "backfitting", replicates=100)
    np.testing.assert_allclose(direct.at(H), iterated.at(H), atol=1e-5)
    assert np.std(iterated.fit - direct.fit) < 0.05 * direct.sigma
    for name in direct.terms:
        assert iterated.terms[name].edf == pytest.approx(direct.terms[name].edf, rel=0.1)
        widths = [np.mean(band.high - band.low) for band in (direct.effect(name), iterated.effect(name))]
        assert widths[0] == pytest.approx(widths[1], rel=0.2)


def test_the_modes_left_out_hardly_move_the_fit(simulate):
    x, y, _ = simulate(150, correlation=0.5)
    selection = rgcv.additive(x, y, replicates=0)
    exact = rgcv.family("backfitting").bind(design(y.shape, x=x)).apply(y, selection.h)
    assert np.std(exact - selection.fit) < 0.03 * selection.sigma


@dataclass
class Average:
    """An outsider's family: not symmetric, with no trace, no prediction and no care for gaps."""

    name = "average"
    bounds = (0.01, 3.0)
    x: np.ndarray | None = None

    def bind(self, design):
        return Average(design.x)

    def apply(self, v, h):
        kernel = np.exp(-0.5 * ((self.x[:, None] - self.x) / h) ** 2)
        return kernel @ v / kernel.sum(axis=1)


def test_any_families_reach_the_solution_of_the_backfitting_equations(simulate):
    x, y, _ = simulate(40, correlation=0.9)
    h, centre = np.array([0.1, 0.01]), np.eye(40) - 1 / 40
    families = [Average(), rgcv.family("spline")]
    first, second = (
        centre @ dense(lambda v, f=family, c=column, h=value: f.bind(design((40,), x=c)).apply(v, h), (40,))
        for family, column, value in zip(families, x.T, h, strict=True)
    )
    matrix = np.block([[np.eye(40), first], [second, np.eye(40)]])
    effects = np.linalg.solve(matrix, np.concatenate([first @ y, second @ y])).reshape(2, -1)
    smoother = rgcv.family("backfitting", terms=families).bind(design((40,), x=x))
    np.testing.assert_allclose(smoother.apply(y, h), y.mean() + effects.sum(axis=0), atol=1e-7)


def test_an_outsiders_family_with_gaps(simulate):
    x, y, truth = simulate(60, sigma=0.2)
    y[::12] = np.nan
    selection = rgcv.additive(x, y, [Average(), "spline"], replicates=0)
    assert np.std(selection.fit - truth) < 0.15
    np.testing.assert_allclose(selection.predict(x), selection.fit, atol=1e-6)
    assert [term.family for term in selection.terms.values()] == ["average", "spline"]


def test_acceleration_beats_plain_sweeps():
    rates, sweeps = np.linspace(0.9, 0.9999, 8), []

    def sweep(state):
        sweeps.append(1)
        return rates * state + 1, np.array([1e-8])

    state, converged = acceleration.fixed_point(sweep, np.zeros((1, 8)))
    assert converged and len(sweeps) < 30
    np.testing.assert_allclose(state[0], 1 / (1 - rates), rtol=1e-6)


def test_backfitting_says_when_it_has_not_converged(simulate, monkeypatch):
    x, y, _ = simulate(60, correlation=0.8)
    monkeypatch.setattr(acceleration, "MOST_SWEEPS", 2)
    smoother = rgcv.family("backfitting").bind(design((60,), x=x))
    smoother.apply(y, H)
    assert any(verdict == "unreliable" and "not converged" in text for verdict, text in smoother.findings(H))


def test_many_terms_are_swept_to_the_minimum_with_exact_terms():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(600, 14)) + 0.5 * rng.uniform(size=(600, 1))
    selection = rgcv.additive(x, np.sin(4 * x[:, :7]).sum(axis=1) + rng.normal(0, 0.5, 600), criterion="gcv")
    problem = selection.study.problem

    def gcv(h):
        residuals = problem.y - problem.smoother.apply(problem.y, h)
        return np.mean(residuals**2) / (1 - problem.smoother.trace(h) / 600) ** 2

    assert selection.score == pytest.approx(gcv(selection.h), rel=1e-8)
    best = optimize.minimize(
        lambda at: 600 * np.log(gcv(np.exp(at))),
        selection.log_h,
        bounds=problem.log_bounds,
        options={"maxiter": 5},
    )
    assert 600 * np.log(selection.score) < best.fun + 0.2
