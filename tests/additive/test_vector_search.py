import pickle

import numpy as np
import pytest
from scipy import fft, optimize

import rgcv_framework as rgcv
from rgcv_framework.engine.region import JointRegion

N = 128
FREQUENCIES = 4 * np.sin(np.pi * np.arange(N) / (2 * N)) ** 2
BOUNDS = [(1e-2, 1e3), (1e-1, 1e6)]


def gains(h):
    """Penalties on slope and on curvature, which largely stand in for each other."""
    return 1 / (1 + h[0] * FREQUENCIES + h[1] * FREQUENCIES**2)


def two_penalties(v, h):
    return fft.idct(gains(h) * fft.dct(v, norm="ortho"), norm="ortho")


def halves(v, h):
    first, second = (fft.dct(half, norm="ortho") for half in v.reshape(2, N))
    parts = first / (1 + h[0] * FREQUENCIES**2), second / (1 + h[1] * FREQUENCIES**2)
    return fft.idct(parts, norm="ortho").ravel()


def least(score, starts, bounds):
    log_bounds = np.log(bounds)
    options = {"xatol": 1e-4, "fatol": 1e-10}
    found = [
        optimize.minimize(
            lambda x: score(np.exp(x)), np.log(h), method="Nelder-Mead", bounds=log_bounds, options=options
        )
        for h in starts
    ]
    best = min(found, key=lambda result: result.fun)
    return best.x, best.fun


@pytest.fixture(scope="module")
def stack():
    """Slices that differ more than their pixels do."""
    rng = np.random.default_rng(0)
    z, x = np.meshgrid(np.linspace(0, 1, 48), np.linspace(0, 1, 96), indexing="ij")
    truth = np.sin(24 * z + 3 * x) * np.cos(5 * x) + np.exp(-40 * (x - 0.5) ** 2)
    return truth + 0.3 * rng.standard_normal(truth.shape), truth


def test_a_function_of_separate_parameters_matches_two_scalar_choices():
    rng, t = np.random.default_rng(1), np.linspace(0, 1, N)
    y = np.concatenate([np.cos(3 * np.pi * t), np.cos(12 * np.pi * t)]) + 0.3 * rng.standard_normal(2 * N)
    both = rgcv.select(y, halves, bounds=[(1e-1, 1e6)] * 2, sigma=0.3)
    for axis, half in enumerate(y.reshape(2, N)):
        alone = rgcv.select(half, "tikhonov", sigma=0.3, replicates=2000)
        assert np.log(both.h[axis] / alone.h) == pytest.approx(0, abs=0.2)
        quartiles = np.log(np.array(both.interval(0.5))[:, axis])
        np.testing.assert_allclose(quartiles, np.log(alone.interval(0.5)), atol=0.3)
    assert abs(both.correlations[0, 1]) < 0.25


def test_coupled_replicates_nearly_minimise_their_own_criteria():
    rng = np.random.default_rng(2)
    # The spectrum for which h = (3, 30) is the Wiener filter.
    y = fft.idct(0.3 * rng.standard_normal(N) / np.sqrt(1.001 - gains([3.0, 30.0])), norm="ortho")
    # As many replicates as there are probes in the pool, so that each has one of its own.
    selection = rgcv.select(y, two_penalties, bounds=BOUNDS, sigma=0.3, replicates=32)
    problem, powers = selection.study.problem, fft.dct(y, norm="ortho") ** 2
    shortfalls, gained = [], []
    for index, h in enumerate(selection.choices.rand):
        probe = fft.dct(problem.probe(index), norm="ortho") ** 2

        def score(h, probe=probe):
            return ((1 - gains(h)) ** 2 @ powers + 2 * gains(h) @ probe) / 0.3**2

        best = least(score, [h, selection.h], BOUNDS)[1]
        shortfalls.append(score(h) - best)
        gained.append(score(selection.h) - best)
    assert np.sum(shortfalls) < 0.15 * np.sum(gained)


@pytest.mark.parametrize("name", ["kernel", "tikhonov"])
def test_one_h_for_each_axis(stack, name):
    y, truth = stack
    family = rgcv.family(name, per_axis=True)
    selection = rgcv.select(y, family, sigma=0.3, replicates=400)
    smoother, bounds = selection.study.problem.smoother, selection.study.problem.bounds

    def cl(h):
        return np.mean((y - smoother.apply(y, h)) ** 2) + 2 * 0.3**2 * smoother.diagonal(h).mean()

    def loss(h):
        return np.mean((smoother.apply(y, h) - truth) ** 2)

    np.testing.assert_allclose(selection.log_h, least(cl, [selection.h], bounds)[0], atol=0.02)
    assert selection.h[1] > 2 * selection.h[0]
    assert loss(selection.h) < 0.8 * np.mean((rgcv.select(y, name, sigma=0.3).fit - truth) ** 2)
    assert selection.contains(np.exp(least(loss, [selection.h], bounds)[0]))
    assert not selection.contains(selection.h * [30, 1])

    # The replicates' covariance, against the spread of the real error over new noise.
    errors, rng = [], np.random.default_rng(3)
    steps = 0.05 * np.array([[1, 0], [-1, 0], [0, 1], [0, -1], [1, 1], [0, 0]])
    risks = [cl(selection.h * np.exp(step)) for step in steps]
    mixed = risks[4] - risks[0] - risks[2] + risks[5]
    hessian = np.array(
        [[risks[0] + risks[1] - 2 * risks[5], mixed], [mixed, risks[2] + risks[3] - 2 * risks[5]]]
    )
    for noise in 0.3 * rng.standard_normal((150, *y.shape)):
        products = [
            np.mean(noise * smoother.apply(truth + noise, selection.h * np.exp(step))) for step in steps[:4]
        ]
        errors.append(0.05 * np.linalg.solve(hessian, np.subtract(products[::2], products[1::2])))
    np.testing.assert_allclose(np.sqrt(np.diag(selection.log_cov)), np.std(errors, axis=0), rtol=0.3)
    assert selection.correlations[0, 1] == pytest.approx(np.corrcoef(errors, rowvar=False)[0, 1], abs=0.25)


def test_products_agree_with_the_spectral_path(stack):
    y = stack[0][:24, :48]
    spectral = rgcv.select(y, rgcv.family("kernel", per_axis=True), sigma=0.3)
    smoother = spectral.study.problem.smoother
    plain = rgcv.select(
        y, lambda v, h: smoother.apply(v, h), bounds=smoother.bounds, sigma=0.3, replicates=100
    )
    spread = np.sqrt(np.diag(spectral.log_cov))
    assert np.all(np.abs(plain.log_h - spectral.log_h) < 0.5 * spread)
    np.testing.assert_allclose(np.sqrt(np.diag(plain.log_cov)), spread, rtol=0.35)
    assert plain.edf == pytest.approx(spectral.edf, rel=0.05)


def test_a_step_function_of_h_finds_the_best_pair_of_steps(stack):
    y = stack[0]
    selection = rgcv.select(
        y, rgcv.family("kernel", kernel="rectangle", per_axis=True), criterion="gcv", sigma=0.3
    )
    smoother = selection.study.problem.smoother

    def gcv(h):
        return np.mean((y - smoother.apply(y, h)) ** 2) / (1 - smoother.diagonal(h).mean()) ** 2

    assert selection.score == pytest.approx(
        min(gcv(np.array([a, b])) for a in (1, 3, 5) for b in range(3, 25, 2)), rel=1e-3
    )


def test_a_one_probe_criterion_chooses_as_the_first_replicate(stack):
    selection = rgcv.select(stack[0], rgcv.family("tikhonov", per_axis=True), criterion="rcl", sigma=0.3)
    np.testing.assert_allclose(selection.log_h, np.log(selection.choices.rand[0]), atol=0.03)


def test_a_bound_is_never_passed_off_as_an_optimum(stack):
    selection = rgcv.select(stack[0], "kernel", bounds=[(0.3, 5), (0.3, 1.0)], sigma=0.3)
    assert selection.h[1] == 1.0
    assert selection.verdict == "unreliable"
    assert selection.interval().high[1] == np.inf


def test_the_region_holds_its_share_and_its_outline_bounds_it(stack):
    selection = pickle.loads(
        pickle.dumps(rgcv.select(stack[0], rgcv.family("tikhonov", per_axis=True), sigma=0.3))
    )
    for level in (0.5, 0.9):
        inside = [selection.contains(h, level) for h in selection.choices.aug[:100]]
        assert np.mean(inside) == pytest.approx(level, abs=0.1)
    region = JointRegion(selection.study.problem, selection.study.outcome)
    middle = np.median(selection.study.outcome.replicates.aug, axis=0)
    for point in region.outline(0, 1, 0.9)[::20]:
        assert region.contains(middle + 0.97 * (point - middle), 0.9)
        assert not region.contains(middle + 1.03 * (point - middle), 0.9)
