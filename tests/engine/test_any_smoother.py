"""Smoothers that the engine knows nothing about: integer h, jumps, randomness, regressions, and few calls."""

import json
import pickle

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import fft, ndimage, signal, stats

import rgcv_framework as rgcv
from rgcv_framework.cli import main
from rgcv_framework.engine.evaluators import pick_evaluator
from rgcv_framework.tasks.options import make_problem
from rgcv_framework.testing import check_family
from support import dense

SIGMA, WINDOWS = 0.3, range(5, 201, 2)


def noisy(truth, seed=0, sigma=SIGMA):
    return truth + sigma * np.random.default_rng(seed).normal(size=truth.shape)


def wave(n):
    return np.sin(np.linspace(0, 20, n))


def savgol(v, h):
    assert type(h) is int
    assert h in WINDOWS
    return signal.savgol_filter(v, h, 2)


def threshold(v, h):
    coefficients = fft.dctn(v, norm="ortho")
    return fft.idctn(coefficients * (np.abs(coefficients) > h), norm="ortho")


def losses(function, y, truth, hs):
    return np.array([np.mean((function(y, h) - truth) ** 2) for h in hs])


def test_an_integer_h_is_one_everywhere(tmp_path):
    y = noisy(wave(400))
    chosen = rgcv.select(y, savgol, bounds=WINDOWS)
    low, high = chosen.interval()
    summary = json.loads(json.dumps(chosen.to_dict()))
    shown = [
        chosen.h,
        low,
        high,
        chosen.parsimonious().h,
        summary["h"],
        *summary["interval"],
        *summary["bounds"],
    ]
    assert all(type(h) is int and h in WINDOWS for h in shown)
    assert set(chosen.choices.aug) | set(chosen.curves[0].h) <= set(WINDOWS)
    assert chosen.contains(high) and not chosen.contains(high + 2)
    np.testing.assert_array_equal(chosen.at(21.0), savgol(y, 21))
    np.testing.assert_array_equal(chosen.at(np.inf), savgol(y, 199))
    assert np.mean((chosen.fit - wave(400)) ** 2) < 2 * losses(savgol, y, wave(400), WINDOWS).min()
    assert not any("rival" in reason for reason in chosen.reasons)
    chosen.report(tmp_path / "report.html")
    assert f"{low} to {high}" in (tmp_path / "report.html").read_text()

    given = rgcv.select(y, savgol, bounds=WINDOWS, h=45)
    assert given.h == 45
    assert given.edf == pytest.approx(np.trace(dense(lambda v: savgol(v, 45), y.shape)), rel=0.15)
    with pytest.raises(rgcv.InputError, match="only the integers"):
        chosen.at(20)


@pytest.mark.parametrize(
    "options",
    [
        {"bounds": range(5, 6)},
        {"bounds": range(-1, 9)},
        {"bounds": [WINDOWS, (1, 2)]},
        {"bounds": WINDOWS, "h": 6},
    ],
)
def test_ranges_that_cannot_serve(options):
    with pytest.raises(rgcv.InputError):
        rgcv.select(noisy(wave(400)), savgol, **options)


class Windows:
    name, bounds = "windows", range(3, 30, 2)

    def bind(self, design):
        return self

    def apply(self, v, h):
        assert type(h) is int
        assert h % 2
        return ndimage.uniform_filter(v, h)


def test_a_family_keeps_to_its_own_integers_within_any_bounds():
    check_family(Windows)
    assert rgcv.select(noisy(wave(400)), Windows(), bounds=(7.5, 60)).to_dict()["bounds"] == [9, 59]


def test_the_command_takes_a_step(tmp_path):
    np.savetxt(tmp_path / "t.csv", np.c_[:400, noisy(wave(400))], delimiter=",", header="x,y", comments="")
    options = ["--family", "local", "--bounds", "1", "61", "--step", "3", "--json"]
    summary = json.loads(CliRunner().invoke(main, ["smooth", str(tmp_path / "t.csv"), *options]).stdout)
    assert all(type(h) is int and h % 3 == 1 for h in (summary["h"], *summary["interval"]))


def test_a_degree_smooths_more_as_it_falls_to_zero():
    x = np.linspace(-1, 1, 300)

    def polynomial(v, h):
        return np.polynomial.Legendre.fit(x, v, h)(x)

    cubic = rgcv.select(noisy(4 * x**3 - 3 * x), polynomial, bounds=range(20))
    assert cubic.h == 3 == cubic.interval().low
    assert cubic.detailed(0.02).h > 3
    flat = rgcv.select(noisy(0 * x, 1), polynomial, bounds=range(20))
    assert flat.h == 0
    assert flat.verdict != "unreliable"
    capped = rgcv.select(noisy(np.sin(9 * x)), polynomial, bounds=range(6))
    assert any("upper bound, h = 5" in reason for reason in capped.reasons)


def test_a_falling_h_gives_the_mirror_image():
    y = noisy(wave(400))
    rising = rgcv.select(y, ndimage.gaussian_filter, bounds=(0.5, 50))
    falling = rgcv.select(y, lambda v, h: ndimage.gaussian_filter(v, 1 / h), bounds=(0.02, 2))
    assert 1 / falling.h == pytest.approx(rising.h, rel=1e-3)
    assert 1 / np.array(falling.interval()[::-1]) == pytest.approx(rising.interval(), rel=1e-3)
    assert falling.sd / falling.h == pytest.approx(rising.sd / rising.h, rel=0.05)


def test_a_median_is_not_taken_to_fall_where_a_short_one_leaves_more():
    y = noisy(np.zeros(300)) + 0.5 * (-1.0) ** np.arange(300)
    assert np.var(y - ndimage.median_filter(y, 3)) > np.var(y - ndimage.median_filter(y, 41))
    problem = make_problem(y, ndimage.median_filter, sigma=SIGMA, bounds=range(1, 99, 2))
    assert not problem.examined().scale.falling


def test_fission_counts_the_jumps_of_a_hard_threshold():
    """On noise alone the trace is n E[z^2; |z| > h], of which the derivative sees only n P(|z| > h)."""
    y = noisy(np.zeros(4000), sigma=1.0)
    terms = pick_evaluator(make_problem(y, threshold, sigma=1.0, bounds=(0.5, 9))).terms(2.0)
    expected = 4000 * 2 * (stats.norm.sf(2) + 2 * stats.norm.pdf(2))
    assert terms.edf == pytest.approx(expected, rel=0.08)
    assert terms.rss == pytest.approx(4000 - expected, rel=0.05)


@pytest.mark.parametrize("sigma", [SIGMA, None])
def test_a_threshold_keeps_its_promises(sigma):
    truth, hs, rows = np.sin(25 * np.linspace(0, 1, 256) ** 2), np.geomspace(0.1, 5, 60), []
    for seed in range(12):
        y = noisy(truth, seed)
        chosen = rgcv.select(y, threshold, bounds=(0.1, 5), sigma=sigma, rng=seed)
        found, loss = losses(threshold, y, truth, hs), np.mean((chosen.fit - truth) ** 2)
        held = loss / found.min() - 1 <= chosen.excess()
        rows.append(
            [chosen.contains(hs[found.argmin()]), held, 0.25 < chosen.risk / loss < 4, loss / found.min()]
        )
    *promises, ratio = np.mean(rows, axis=0)
    assert min(promises) > 0.8
    assert ratio < 1.4


@pytest.mark.parametrize("kind", ["random", "rounded"])
def test_an_image_turns_to_fission_by_itself(kind):
    rng = np.random.default_rng(1)
    truth = 10 * np.outer(wave(128), wave(128))

    def smoother(v, h):
        if kind == "rounded":
            return np.round(ndimage.gaussian_filter(v, h))
        kept = rng.random(v.shape) < 0.7
        return ndimage.gaussian_filter(v * kept, h) / np.maximum(ndimage.gaussian_filter(1.0 * kept, h), 1e-9)

    y = noisy(truth, sigma=3.0)
    chosen = rgcv.denoise(y, smoother, bounds=(0.5, 10), sigma=3.0)
    loss = np.mean((chosen.fit - truth) ** 2)
    assert loss < 1.1 * losses(smoother, y, truth, np.geomspace(1, 4, 12)).min()
    assert chosen.edf == pytest.approx(128**2 / (2 * np.pi * chosen.h**2), rel=0.15)


def test_a_result_by_fission_travels_and_ignores_workers():
    y = noisy(wave(300))
    chosen = rgcv.select(y, threshold, bounds=(0.1, 5))
    assert pickle.loads(pickle.dumps(chosen)).to_dict() == chosen.to_dict()
    assert rgcv.select(y, threshold, bounds=(0.1, 5), workers=2).to_dict() == chosen.to_dict()


@pytest.mark.parametrize(("columns", "sigma"), [(1, None), (30, None), (30, 1.0)])
def test_sorted_rows_are_no_series(columns, sigma):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, columns))
    y = x @ rng.normal(0, 0.5, columns) + rng.normal(size=200)

    def ridge(order):
        rows = x[order]

        def fit(v, h):
            return rows @ np.linalg.solve(rows.T @ rows + h * np.eye(columns), rows.T @ v)

        return rgcv.select(y[order], fit, bounds=(0.01, 1e4), sigma=sigma)

    given, by_y = ridge(np.arange(200)), ridge(np.argsort(y))
    assert by_y.sigma == pytest.approx(1, rel=0.12)
    assert [by_y.h, *by_y.interval()] == pytest.approx([given.h, *given.interval()], rel=1e-4)
    assert by_y.reasons == given.reasons
    solved = rgcv.regularize(x[np.argsort(y)], np.sort(y), sigma=sigma)
    assert not any("pattern" in reason for reason in solved.reasons)


@pytest.mark.parametrize(
    ("function", "bounds"),
    [(ndimage.median_filter, range(3, 12, 2)), (threshold, (0.1, 5)), (savgol, WINDOWS)],
)
def test_a_series_stays_one(function, bounds):
    errors = signal.lfilter([0.2], [1, -0.7], np.random.default_rng(0).normal(size=1000))
    assert rgcv.select(wave(1000) + errors, function, bounds=bounds).noise.name == "correlated"


@pytest.mark.parametrize(("n", "most"), [(300, 700), (5000, 150)])
@pytest.mark.parametrize("shape", ["wave", "step", "cycle"])
def test_a_linear_function_is_called_seldom(n, most, shape):
    extra = {"wave": 0.0, "step": 2.0 * (np.arange(n) > n / 3), "cycle": 0.3 * np.sin(0.9 * np.arange(n))}[
        shape
    ]
    calls = []
    chosen = rgcv.select(
        noisy(wave(n) + extra),
        lambda v, h: calls.append(h) or ndimage.gaussian_filter(v, h),
        bounds=(0.4, n / 20),
    )
    chosen.to_dict()
    assert len(calls) <= most


def test_mixed_probes_have_the_law_of_real_ones():
    y = noisy(wave(100))
    problem = make_problem(y, ndimage.gaussian_filter, sigma=SIGMA, bounds=(1, 30), replicates=1500)
    traces = pick_evaluator(problem).probe_terms([8.0], 8.0).edf[:, 0]
    gains = np.linalg.eigvalsh(dense(lambda v: ndimage.gaussian_filter(v, 8.0), y.shape))
    assert traces.mean() == pytest.approx(gains.sum(), rel=0.1)
    assert traces.var() == pytest.approx(2 * np.sum(gains**2), rel=0.2)
    assert stats.skew(traces) == pytest.approx(8**0.5 * np.sum(gains**3) / np.sum(gains**2) ** 1.5, rel=0.3)


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_a_median_under_correlated_noise_is_credited_with_its_gain(seed):
    x = np.linspace(0, 1, 400)
    truth = np.sin(9 * x) + (x > 0.6)
    y = truth + signal.lfilter([0.2], [1, -0.7], np.random.default_rng(seed).normal(size=400))
    chosen = rgcv.select(y, ndimage.median_filter, bounds=range(1, 81, 2))
    assert np.mean((chosen.fit - truth) ** 2) < 0.5 * np.mean((y - truth) ** 2)
    assert chosen.verdict != "unreliable"


def test_a_function_of_integers_is_pointed_to_a_range():
    y = noisy(wave(200))
    with pytest.raises(rgcv.InputError, match=r"bounds=range\(1, 81\)"):
        rgcv.select(y, ndimage.median_filter, bounds=(1, 80))
    with pytest.raises(TypeError, match="len"):
        rgcv.select(y, lambda v, h: v * len(h), bounds=(1, 80))


def test_several_falling_parameters_keep_an_interval_each():
    class Sharpness:
        name, linear, falling, bounds = "sharpness", True, True, [(0.1, 2.0)] * 2

        def bind(self, design):
            return self

        def apply(self, v, h):
            return ndimage.gaussian_filter(v, 1 / h)

    y = np.sin(np.arange(20) / 2)[:, None] + np.random.default_rng(0).normal(0, 0.3, (20, 20))
    chosen = rgcv.select(y, Sharpness(), sigma=0.3, replicates=20)
    low, high = chosen.interval()
    assert np.shape(low) == (2,)
    assert np.all((low <= chosen.h) & (chosen.h <= high))
