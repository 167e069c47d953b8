"""`regularize` against dense algebra, by every route."""

import numpy as np
import pytest
from scipy import ndimage, optimize, sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator, lsqr

import rgcv_framework as rgcv
from rgcv_framework.engine.evaluators import krylov

SIGMA = 0.05


@pytest.fixture
def about_the_fit(monkeypatch):
    """Stop after the search for the best fit, which is what dense algebra and the other route can check."""
    monkeypatch.setattr("rgcv_framework.engine.study.concerns_solution", lambda problem: False)


def blurred(rows=150, columns=120, width=2.0, seed=0):
    K = ndimage.gaussian_filter1d(np.eye(columns), width, axis=0)[np.arange(rows) * columns // rows]
    t = np.linspace(0, 1, columns)
    return K, K @ (np.sin(9 * t) + (t > 0.5)) + SIGMA * np.random.default_rng(seed).normal(size=rows)


def differences(n):
    return sparse.diags_array([1.0, -2.0, 1.0], offsets=[0, 1, 2], shape=(n - 2, n))


def inverse(K, h, L=None, weights=1.0):
    stiffness = np.eye(K.shape[1]) if L is None else (L.T @ L).toarray()
    return np.linalg.solve(K.T * weights @ K + h * stiffness, K.T * weights)


def best_gcv(K, y, L=None, weights=1.0):
    count = np.count_nonzero(np.broadcast_to(weights, y.shape))

    def gcv(log_h):
        hat = K @ inverse(K, np.exp(log_h), L, weights)
        return np.sum(weights * (y - hat @ y) ** 2) / (count - np.trace(hat)) ** 2

    return np.exp(optimize.minimize_scalar(gcv, bounds=(-9, 7), options={"xatol": 1e-5}).x)


def counted(K):
    calls = []
    operator = LinearOperator(K.shape, lambda v: calls.append(1) or K @ v, lambda v: K.T @ v, dtype=float)
    return operator, calls


@pytest.mark.parametrize("form", [np.asarray, sparse.coo_matrix, aslinearoperator])
@pytest.mark.parametrize("rows", [150, 90])
@pytest.mark.parametrize("smooth", [False, True])
def test_the_factorised_route_is_exact(form, rows, smooth):
    K, y = blurred(rows)
    L = differences(120) if smooth else None
    selection = rgcv.regularize(form(K), y, L, criterion="gcv")
    assert selection.h == pytest.approx(best_gcv(K, y, L), rel=1e-3)
    np.testing.assert_allclose(selection.solution, inverse(K, selection.h, L) @ y, atol=1e-8)
    np.testing.assert_allclose(selection.fit, K @ selection.solution, atol=1e-9)


@pytest.mark.parametrize("matrix_free", [False, True])
@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.usefixtures("about_the_fit")
def test_weights_and_missing_values(matrix_free, smooth):
    K, y = blurred(300, 60)
    L = differences(60) if smooth else None
    weights = np.random.default_rng(1).uniform(0.5, 2, 300)
    gappy = np.where(np.arange(300) % 7, y, np.nan)
    selection = rgcv.regularize(K, gappy, L, weights=weights, matrix_free=matrix_free, replicates=60)
    weights *= np.isfinite(gappy)
    assert selection.h == pytest.approx(
        best_gcv(K, y, L, weights), abs=selection.sd * (0.5 if matrix_free else 0.01)
    )
    np.testing.assert_allclose(selection.fit, K @ inverse(K, selection.h, L, weights) @ y, atol=1e-7)


@pytest.mark.parametrize("normal_edf", [1, 10**6])
@pytest.mark.parametrize("sigma", [None, SIGMA])
@pytest.mark.usefixtures("about_the_fit")
def test_krylov_replicates_spread_as_the_spectral_ones(sigma, normal_edf, monkeypatch):
    monkeypatch.setattr(krylov, "NORMAL_EDF", normal_edf)
    K, y = blurred(500, 400, 1.5)
    free, exact = (
        rgcv.regularize(sparse.csr_array(K), y, matrix_free=choice, sigma=sigma, replicates=400)
        for choice in (True, False)
    )
    assert free.h == pytest.approx(exact.h, abs=0.4 * exact.sd)
    assert free.edf == pytest.approx(exact.edf, rel=0.04)
    for kind, expected in zip(free.choices, exact.choices, strict=True):
        spreads = (np.ptp(np.log(np.quantile(choices, [0.1, 0.9]))) for choices in (kind, expected))
        assert next(spreads) == pytest.approx(next(spreads), rel=0.2)


@pytest.mark.parametrize("replicates", [0, 20, 200])
def test_one_run_for_each_probe_serves_every_h(replicates):
    K, y = blurred(2500, 2400)
    K = sparse.csr_array(K)
    operator, calls = counted(K)
    # A named criterion without replicates leaves out the simulations for the solution.
    selection = rgcv.regularize(operator, y, replicates=replicates, criterion="auto" if replicates else "gcv")
    steps = lsqr(K, y, damp=selection.h**0.5, atol=1e-6, btol=1e-6)[2]
    assert len(calls) <= 3 * (replicates + 5) * steps


def test_single_precision_pylops_operators_keep_their_shapes():
    pylops = pytest.importorskip("pylops")
    K = pylops.Smoothing2D((3, 3), (24, 20), dtype="float32")
    truth = np.outer(np.hanning(24), np.hanning(20))
    y = (K @ truth.astype("float32")) + SIGMA * np.random.default_rng(0).normal(size=truth.shape)
    selection = rgcv.regularize(K, y, matrix_free=True, replicates=30)
    assert selection.solution.shape == selection.fit.shape == (24, 20)
    assert selection.to_dict()["criterion"] == "gcv"
    expected = inverse(K.todense().astype(float), selection.h) @ y.ravel()
    np.testing.assert_allclose(selection.solution.ravel(), expected, atol=1e-4)


@pytest.mark.parametrize("matrix_free", [False, True])
def test_the_range_follows_the_operators_scale(matrix_free):
    K, y = blurred()
    first, second = (rgcv.regularize(k * K, v * y, matrix_free=matrix_free) for k, v in [(1, 1), (1e-9, 1e7)])
    assert second.h == pytest.approx(1e-18 * first.h, rel=1e-3)


def test_a_focus_moves_the_choice_as_it_does_in_dense_algebra():
    K, y = blurred(300, 60, 0.9)
    focus = (np.abs(np.arange(300) - 150) < 40) * 1.0
    free, exact = (
        rgcv.regularize(K, y, focus=focus, sigma=SIGMA, matrix_free=choice) for choice in (True, False)
    )
    assert free.h == pytest.approx(exact.h, abs=0.6 * exact.sd)


def test_runs_that_do_not_converge_are_reported(monkeypatch):
    monkeypatch.setattr(krylov, "MOST_STEPS", 6)
    selection = rgcv.regularize(*blurred(), matrix_free=True)
    assert selection.verdict == "unreliable"
    assert any("did not converge" in reason for reason in selection.reasons)


def test_a_solution_that_is_mostly_noise_is_not_called_reliable():
    rough = rgcv.regularize(*blurred(), bounds=(1e-9, 1e-1), criterion=rgcv.criterion("gcv", inflation=0.2))
    assert rough.verdict != "reliable"
    assert rough.interval().low > rough.h
    assert rough.excess() > 10 * rgcv.regularize(*blurred()).excess()


K, Y = blurred(40, 30)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((LinearOperator(K.shape, K.dot, lambda v: np.roll(K.T @ v, 1)), Y), "adjoint of K is wrong"),
        ((LinearOperator(K.shape, K.dot, lambda v: 1.01 * K.T @ v), Y), "adjoint of K is wrong"),
        ((LinearOperator(K.shape, K.dot), Y), "needs an adjoint"),
        ((K, Y, LinearOperator((30, 30), np.cumsum, np.cumsum)), "adjoint of penalty is wrong"),
        ((K, Y[1:]), "40 rows"),
        ((K, Y, np.eye(29)), "29 columns"),
        ((0 * K, Y), "is zero"),
        ((K * np.nan, Y), "finite"),
        ((K * 1j, Y), "complex"),
        ((K.dot, Y), "must be an array"),
    ],
)
def test_bad_operators_are_refused(arguments, message):
    with pytest.raises(rgcv.InputError, match=message):
        rgcv.regularize(*arguments)
