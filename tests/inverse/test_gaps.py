"""Tikhonov on grids with gaps or weights, against sparse algebra written out here."""

import numpy as np
import pytest
from scipy import optimize, sparse
from scipy.sparse import linalg

import rgcv_framework as rgcv
from rgcv_plugins.grids import tikhonov_weighted
from support import design


def penalty(shape, h, order=2, periodic=False, channel_axis=None):
    axes = [axis for axis in range(len(shape)) if axis != channel_axis]
    total = 0
    for axis, scale in zip(axes, np.broadcast_to(h, len(axes)), strict=True):
        n = shape[axis]
        steps = sparse.eye_array(n - 1, n, k=1) - sparse.eye_array(n - 1, n)
        if periodic:
            steps = sparse.vstack([steps, sparse.csr_array(([1.0, -1.0], ([0, 0], [0, n - 1])))])
        before, after = (sparse.eye_array(int(np.prod(part))) for part in (shape[:axis], shape[axis + 1 :]))
        total = total + scale ** (1 / order) * sparse.kron(sparse.kron(before, steps.T @ steps), after)
    return linalg.matrix_power(total.tocsr(), order)


def direct(v, weights, h, **options):
    system = sparse.diags_array(weights.ravel()) + penalty(v.shape, h, **options)
    return linalg.spsolve(system.tocsc(), (weights * v).ravel()).reshape(v.shape)


def holed(shape, seed=0):
    rng = np.random.default_rng(seed)
    weights = rng.uniform(0.5, 2, shape) * (rng.random(shape) > 0.2)
    weights[tuple(slice(n // 4, n // 2 + 1) for n in shape)] = 0
    return rng.normal(size=shape) + 5 * np.sin(np.arange(shape[-1]) / 9), weights


@pytest.fixture(params=["factorised", "iterative"])
def solver(request, monkeypatch):
    if request.param == "iterative":
        monkeypatch.setattr(tikhonov_weighted, "FACTORED_SIZE", {})


@pytest.mark.parametrize(
    ("shape", "order", "boundary", "channel_axis"),
    [
        ((20, 23), 2, "reflect", None),
        ((53, 47), 2, "reflect", None),
        ((40, 45), 1, "periodic", None),
        ((40, 45), 3, "periodic", None),
        ((1500,), 2, "reflect", None),
        ((1, 1200), 1, "reflect", None),
        ((9, 12, 13), 2, "reflect", None),
        ((33, 2, 35), 2, "reflect", 1),
    ],
)
def test_the_fit_solves_the_weighted_system(solver, shape, order, boundary, channel_axis):
    v, weights = holed(shape[shape[0] == 1 :])
    v, weights = v.reshape(shape), weights.reshape(shape)
    layout = design(shape, weights=weights, mask=weights > 0, channel_axis=channel_axis)
    smoother = rgcv.family("tikhonov", order=order, boundary=boundary).bind(layout)
    for h in (0.01, 30.0, 1e5):
        expected = direct(
            v, weights, h, order=order, periodic=boundary == "periodic", channel_axis=channel_axis
        )
        np.testing.assert_allclose(smoother.apply(v, h), expected, atol=1e-5 * np.ptp(expected) + 1e-9)


@pytest.mark.parametrize("h", [(1e-2, 1e3), (50.0, 2.0)])
def test_each_axis_may_have_its_own_h(solver, h):
    v, weights = holed((44, 39))
    smoother = rgcv.family("tikhonov", per_axis=True).bind(design(v.shape, weights=weights, mask=weights > 0))
    np.testing.assert_allclose(smoother.apply(v, np.array(h)), direct(v, weights, np.array(h)), atol=1e-5)


def test_the_largest_h_gives_the_weighted_mean_of_a_long_series():
    v, weights = holed((200_000,))
    smoother = rgcv.family("tikhonov").bind(design(v.shape, weights=weights, mask=weights > 0))
    fit = smoother.apply(v + 1e6, smoother.bounds[1])
    np.testing.assert_allclose(fit - 1e6, np.average(v, weights=weights), atol=1e-4)


def best_cl(y, weights, sigma):
    stiffness, v = penalty(y.shape, 1.0).toarray(), np.nan_to_num(y).ravel()
    w = weights.ravel()

    def cl(log_h):
        hat = np.linalg.inv(np.diag(w) + np.exp(log_h) * stiffness) * w
        return w @ (v - hat @ v) ** 2 + 2 * sigma**2 * np.trace(hat)

    return np.exp(optimize.minimize_scalar(cl, bounds=(-3, 7), options={"xatol": 1e-3}).x)


def surface(n, seed=1):
    rng = np.random.default_rng(seed)
    truth = np.sin(np.arange(n) / 4) * np.cos(np.arange(n)[:, None] / 5)
    y = truth + 0.2 * rng.normal(size=truth.shape)
    y[rng.random(y.shape) < 0.3] = np.nan
    y[n // 2 : n // 2 + 4, 5:9] = np.nan
    return y, truth


def test_the_choice_matches_dense_algebra(monkeypatch):
    y, _ = surface(24)
    expected = best_cl(y, np.isfinite(y) * 1.0, 0.2)
    assert rgcv.select(y, "tikhonov", sigma=0.2).h == pytest.approx(expected, rel=2e-3)
    monkeypatch.setattr(tikhonov_weighted, "DENSE_SIZE", 0)
    iterative = rgcv.select(y, "tikhonov", sigma=0.2)
    assert iterative.h == pytest.approx(expected, abs=iterative.sd)


def test_gaps_are_filled_and_units_do_not_matter():
    y, truth = surface(150)
    first = rgcv.select(y, "tikhonov", sigma=0.2)
    assert np.sqrt(np.mean((first.fit - truth)[np.isnan(y)] ** 2)) < 0.07
    second = rgcv.select(1e-6 * y + 1, "tikhonov", weights=np.full(y.shape, 1e4), sigma=2e-5)
    assert second.h == pytest.approx(1e4 * first.h, rel=1e-3)


def test_a_solve_that_does_not_converge_is_reported(monkeypatch):
    monkeypatch.setattr(tikhonov_weighted, "FACTORED_SIZE", {})
    monkeypatch.setattr(tikhonov_weighted, "MOST_STEPS", 2)
    with pytest.warns(UserWarning, match="did not converge"):
        selection = rgcv.select(surface(64)[0], "tikhonov", sigma=0.2, replicates=20)
    assert selection.verdict == "unreliable"
    assert any("did not converge" in reason for reason in selection.reasons)


def test_an_empty_channel_is_refused():
    y = np.random.default_rng(0).normal(size=(10, 10, 2))
    y[..., 1] = np.nan
    with pytest.raises(rgcv.InputError, match="channel"):
        rgcv.select(y, "tikhonov", channel_axis=-1, sigma=1.0)
