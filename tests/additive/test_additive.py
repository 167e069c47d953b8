import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import rgcv_framework as rgcv
from support import SHARED, needs_shared


@pytest.fixture
def frame(simulate):
    x, y, _ = simulate(300, 4, seed=1)
    rng = np.random.default_rng(5)
    table = pd.DataFrame(x, columns=["wave", "bowl", "line", "null"], index=np.arange(300) * 2)
    table["site"], table["treated"] = rng.choice(["b", "a", "c"], 300), rng.uniform(size=300) < 0.5
    table["dummy"] = rng.integers(0, 2, 300)
    return table, pd.Series(
        y + 2 * (table.site == "c") + table.treated - table.dummy, table.index, name="out"
    )


def said(selection, words):
    return any(words in reason for reason in selection.reasons)


@needs_shared
@pytest.mark.parametrize("name", ["airquality", "trees"])
def test_agrees_with_mgcv(name):
    table = pd.read_csv(SHARED / "tables" / f"{name}.csv")
    reference = json.loads((SHARED / "tables" / f"{name}_gam.json").read_text())
    selection = rgcv.additive(
        table[reference["terms"]], np.log(table.Ozone) if "Ozone" in table else table.Volume, criterion="gcv"
    )
    mgcv = reference["mgcv"]
    assert (
        np.sqrt(np.nanmean((selection.fit - np.array(mgcv["fitted"], dtype=float)) ** 2))
        < 0.2 * mgcv["sigma2"] ** 0.5
    )
    assert selection.score <= 1.02 * mgcv["gcv"]
    assert selection.verdict != "unreliable"
    if name == "trees":
        assert selection.terms["Height"].status == "linear"


def test_terms_of_every_kind(frame):
    table, y = frame
    selection = rgcv.additive(table, y)
    terms = selection.terms
    assert selection.parameter_names == ["wave", "bowl", "line", "null"]
    statuses = ["smooth", "smooth", "linear", "absent", "categorical", "categorical", "linear"]
    assert [term.status for term in terms.values()] == statuses
    assert terms["site"].levels == ["a", "b", "c"] and terms["site"].edf == pytest.approx(2)
    assert selection.effect("site").value @ [-0.5, -0.5, 1] == pytest.approx(2, abs=0.15)
    assert np.diff(selection.effect("dummy", [0, 1]).value) == pytest.approx(-1, abs=0.15)
    wave = selection.effect("wave")
    truth = np.sin(2 * np.pi * wave.x) - np.sin(2 * np.pi * table.wave).mean()
    assert np.mean((wave.low < truth) & (truth < wave.high)) > 0.8 and np.mean(wave.high - wave.low) < 0.3
    assert terms["wave"].edf_interval.low < terms["wave"].edf < terms["wave"].edf_interval.high
    pd.testing.assert_series_equal(selection.predict(table[table.columns[::-1]]), selection.fit)
    np.testing.assert_allclose(selection.effects().sum(axis=1) + selection.intercept, selection.fit)
    low, high = selection.predict_band(table)
    np.testing.assert_allclose([low, high], selection.band(), atol=1e-6)
    summary = json.loads(json.dumps(selection.to_dict(), allow_nan=False))
    assert [term["status"] for term in summary["terms"]] == statuses


def test_a_linear_or_absent_term_spoils_nothing(simulate):
    x, y, _ = simulate(2000, 4)
    full, told = rgcv.additive(x, y, replicates=1000), rgcv.additive(x[:, :3], y, linear=2, replicates=1000)
    np.testing.assert_allclose(np.log(full.interval(0.8))[:, :2], np.log(told.interval(0.8)), atol=0.5)
    assert np.all(full.interval().high[2:] == np.inf)
    assert full.contains([*told.h, np.inf, np.inf]) and not full.contains([np.inf, *full.h[1:]])
    assert full.verdict != "unreliable" and full.regret < 3 * told.regret


def test_missing_values(frame):
    table, y = frame
    table.iloc[3, 0], table.iloc[4, 4], y.iloc[5:9] = np.nan, None, np.nan
    table.iloc[5, 4] = "never fitted"
    weights = np.where(np.arange(300) == 10, 0.0, 1.0)
    selection = rgcv.additive(table, y, weights=weights, replicates=0)
    assert np.flatnonzero(selection.fit.isna()).tolist() == [3, 4, 5]
    kept = np.setdiff1d(np.arange(300), [3, 4, 5, 6, 7, 8, 10])
    clean = rgcv.additive(table.iloc[kept], y.iloc[kept], replicates=0)
    np.testing.assert_allclose(selection.fit.iloc[6:], clean.predict(table.iloc[6:]), atol=1e-4)
    pd.testing.assert_series_equal(selection.predict(table), selection.fit)
    assert said(selection, "3 of 300 rows") and said(selection, "4 of 297 values")


def test_units_and_row_order(simulate):
    x, y, _ = simulate(columns=3)
    base, order = rgcv.additive(x, y), np.random.default_rng(0).permutation(len(y))
    scales = np.array([1e-3, 1e4, 1.0])
    other = rgcv.additive(x[order] * scales + 7, 1e-6 * y[order] + 1, weights=np.full(len(y), 1000.0))
    np.testing.assert_allclose((other.fit - 1) * 1e6, base.fit[order], atol=1e-4)
    np.testing.assert_allclose(other.h, 1000 * base.h * scales**3, rtol=1e-3)
    np.testing.assert_allclose(other.interval(), 1000 * scales**3 * base.interval(), rtol=0.02)
    assert other.verdict == base.verdict


def test_dates_and_near_ties(simulate):
    x, y, _ = simulate()
    x[:, 0], x[1::2, 1] = np.round(1000 * x[:, 0]), x[::2, 1]
    base = rgcv.additive(x, y, replicates=0)
    table = {
        "day": np.datetime64("2020-01-01") + x[:, 0].astype(int),
        "x": x[:, 1] + 1e-10 * (np.arange(200) % 2),
    }
    dated = rgcv.additive(table, y, replicates=0)
    np.testing.assert_allclose(dated.fit, base.fit, atol=1e-3)
    assert dated.effect("day").x.dtype.kind == "M"


def test_few_values_and_few_rows(simulate):
    x, y, _ = simulate()
    levels = np.arange(200) % 3
    selection = rgcv.additive({"x": x[:, 0], "three": levels, "one": np.ones(200)}, y + 30 * (levels == 1))
    assert selection.effect("three", [0, 1, 2]).value @ [-0.5, 1, -0.5] == pytest.approx(30, abs=0.3)
    assert selection.terms["one"].status == "absent" and selection.verdict != "unreliable"
    assert np.isfinite(rgcv.additive(x[:4], y[:4]).fit).all()
    with pytest.raises(rgcv.InputError, match="at least 10 complete rows"):
        rgcv.additive(*simulate(6, 8)[:2])
    with pytest.raises(rgcv.InputError, match=r"'two'.*at least 3 distinct"):
        rgcv.additive({"two": levels % 2}, y, {"two": "spline"})


def test_no_smooth_term_is_least_squares(simulate):
    x, y, _ = simulate()
    selection, basis = rgcv.additive(x, y, "linear"), np.column_stack([np.ones(200), x])
    np.testing.assert_allclose(selection.fit, basis @ np.linalg.lstsq(basis, y)[0])
    assert selection.h.shape == (0,) and selection.to_dict()["edf"] == pytest.approx(3)


def test_nothing_to_smooth(simulate):
    x, y, truth = simulate()
    for exact, words in ((np.full(200, 3.0), "constant"), (x @ [1, 2] + 5, "no noise")):
        selection = rgcv.additive(x, exact)
        np.testing.assert_allclose(selection.fit, exact)
        assert said(selection, words) and selection.to_dict()["terms"]
    smooth = rgcv.additive(x, truth)
    np.testing.assert_allclose(smooth.fit, truth, atol=1e-3)
    assert [term.status for term in rgcv.additive(x, y - truth).terms.values()] == ["absent"] * 2


def test_a_narrow_range_is_not_an_optimum(simulate):
    selection = rgcv.additive(*simulate()[:2], bounds=[(1.0, 10.0), (1e-4, 10.0)])
    assert selection.verdict == "unreliable" and said(selection, "for x0 ended at its lower bound")


@pytest.mark.parametrize("cycles", [8, 60])
def test_the_basis_grows_to_a_fast_component(simulate, cycles):
    x, y, truth = simulate(2000)
    fast = 0.2 * np.sin(2 * np.pi * cycles * x[:, 1])
    selection = rgcv.additive(x, y + fast, replicates=0)
    assert selection.terms["x1"].edf > 2 * cycles and selection.terms["x0"].edf < 15
    assert np.std(selection.fit - truth - fast) < 0.7 * np.std(fast)


@pytest.mark.parametrize("seed", range(4))
def test_no_other_start_finds_a_lower_minimum(simulate, seed):
    x, y, _ = simulate(120, 4, correlation=0.8, sigma=0.6, seed=seed)
    selection = rgcv.additive(x, y, criterion="gcv", replicates=0)
    evaluator, bounds = selection.study.evaluator, selection.study.problem.log_bounds
    for start in np.random.default_rng(0).uniform(*bounds.T, (5, 4)):
        found = optimize.minimize(lambda x: 120 * np.log(evaluator.terms_at_log(x).gcv), start, bounds=bounds)
        assert 120 * np.log(selection.score) < found.fun + 0.02


@pytest.mark.parametrize("seed", range(3))
def test_coupled_replicates_score_as_their_paths_promise(simulate, seed):
    selection = rgcv.additive(*simulate(150, 4, correlation=0.9, sigma=0.6, seed=seed)[:2], replicates=60)
    outcome, unit = selection.study.outcome, selection.sigma**2 / 150
    gaps = np.array([outcome.terms(point).gcv for point in outcome.replicates.aug]) - selection.score
    assert np.mean(gaps > 2 * outcome.rises.aug + 6 * unit) <= 0.05


@pytest.mark.parametrize("jitter", [0.0, 1e-7, 0.01])
def test_collinear_terms_are_named(simulate, jitter):
    x, y, truth = simulate()
    twin = x[:, 0] + jitter * np.random.default_rng(1).standard_normal(200)
    selection = rgcv.additive(np.column_stack([x, twin]), y)
    assert said(selection, "'x0', 'x2' are nearly collinear") and selection.verdict != "reliable"
    assert np.std(selection.fit - truth) < 0.12


def test_residuals_that_contradict_white_noise(simulate):
    x, y, truth = simulate(600)
    noise = y - truth
    assert not said(rgcv.additive(x, y, replicates=0), "assume")
    uneven = truth + noise * (0.2 + 3 * x[:, 1])
    assert said(rgcv.additive(x, uneven, replicates=0), "with 'x1'")
    assert not said(rgcv.additive(x, uneven, weights=(0.2 + 3 * x[:, 1]) ** -2, replicates=0), "assume")
    serial = np.convolve(noise, 0.7 ** np.arange(30))[:600][np.argsort(np.argsort(x[:, 0]))]
    selection = rgcv.additive(x, truth + serial, noise="white")
    assert said(selection, "correlated along 'x0'") and selection.verdict == "unreliable"
    mended = rgcv.additive(x, truth + serial)
    assert mended.summary().parameters["correlation"] == pytest.approx(0.7, abs=0.07)
    assert np.std(mended.fit - truth) < 0.6 * np.std(selection.fit - truth)


def test_focus_and_a_known_sigma(simulate):
    x, y, truth = simulate()
    for options in ({"focus": x[:, 0] < 0.5}, {"sigma": 0.3}):
        selection = rgcv.additive(x, y, replicates=50, **options)
        assert np.std((selection.fit - truth)[x[:, 0] < 0.5]) < 0.1 and selection.contains(selection.h)
    assert said(rgcv.additive(x, y, sigma=1.0), "contradict")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"linear": "wavy"}, "no column 'wavy'"),
        ({"linear": "site"}, "column 'site'"),
        ({"linear": "wave", "categorical": [0]}, "two kinds"),
        ({"categorical": "wave"}, "'wave' alone has 300 levels"),
        ({"family": ["spline"]}, "lists 1 terms"),
        ({"family": "splin"}, "did you mean"),
        ({"weights": [1.0]}, "300 rows"),
        ({"bounds": [(1, 2)] * 2}, "4 parameters"),
    ],
)
def test_bad_input_names_its_cause(frame, change, message):
    with pytest.raises(rgcv.InputError, match=message):
        rgcv.additive(*frame, **change)


def test_stray_text_among_numbers_is_refused(frame):
    table, y = frame
    with pytest.raises(rgcv.InputError, match="'wave' mixes text, such as 'n/a'"):
        rgcv.additive(table.assign(wave=["n/a", *table.wave.round(1)[1:]]), y)


def test_an_unseen_level_is_refused(frame):
    table, y = frame
    with pytest.raises(rgcv.InputError, match="'site': the level 'z'"):
        rgcv.additive(table[["wave", "site"]], y, replicates=0).predict(table.assign(site="z"))


@pytest.mark.parametrize(("seed", "width", "step"), [(0, 20, 1), (1, 20, 1), (7, 1, 0.2), (10, 1, 0.2)])
def test_level_shifts_or_a_walk_in_a_term_are_neither_errors_nor_noise(seed, width, step):
    g, t = np.random.default_rng(seed), np.arange(300.0)
    z = g.uniform(size=300)
    shifts = g.normal(0, step, 300 // width)
    truth = np.repeat(shifts if width > 1 else np.cumsum(shifts), width) + z
    y = truth + g.normal(0, 0.1, 300)
    model = rgcv.additive({"t": t, "z": z}, y)
    assert model.sigma < 0.16
    assert np.mean((model.fit - truth) ** 2) < 1.5 * np.mean((y - truth) ** 2)


def test_an_omitted_interaction_is_named():
    g = np.random.default_rng(0)
    x, z = g.random((2, 400))
    table = {"x": x, "z": z, "y": 4 * (x - 0.5) * (z - 0.5) + np.sin(6 * x) + g.normal(0, 0.1, 400)}
    plain = rgcv.additive(table, formula="y ~ s(x) + s(z)")
    assert plain.verdict == "unreliable" and "'x' and 'z' interact" in plain.reasons[0]
    assert rgcv.additive(table, formula="y ~ te(x, z)").verdict != "unreliable"


def test_a_robust_fit_follows_a_step_and_not_the_outliers():
    g, x = np.random.default_rng(0), np.linspace(0, 1, 300)
    truth, noise = np.sin(6 * x) + 3 * (x > 0.5), g.normal(0, 0.1, 300)
    wild = 3 * g.choice([-1, 0, 1], 300, p=[0.02, 0.96, 0.02])
    for y, most in ((truth + noise, 1), (truth + noise + wild, 2)):
        result = rgcv.smooth(x, y, response="robust")
        assert np.mean((result.fit - truth) ** 2) < most * np.mean(noise**2)
        assert result.verdict != "unreliable"


def test_compare_allows_for_an_offset_and_says_why_it_refuses_counts():
    rng = np.random.default_rng(0)
    x, offset = rng.random(200), 3 * rng.normal(size=200)
    y = np.sin(6 * x) + 0.3 * rng.normal(size=200)

    def fits(y, **options):
        return [rgcv.additive({"x": x}, y, formula=f"~ {term}", **options) for term in ("s(x)", "x")]

    plain, shifted = rgcv.compare(fits(y)), rgcv.compare(fits(y + offset, offset=offset))
    assert shifted[1].difference == pytest.approx(plain[1].difference, rel=1e-3)
    with pytest.raises(rgcv.InputError, match="response other than"):
        rgcv.compare(fits(rng.poisson(np.exp(y)), response="poisson", replicates=0))
