import datetime
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import rgcv_framework as rgcv

X = np.linspace(0, 1, 200)
TRUTH = np.sin(2 * np.pi * X)
NOISE = 0.3 * np.random.default_rng(0).normal(size=200)
Y = TRUTH + NOISE
FAMILIES = {"spline": 3, "local": 1, "window": 1}
each_family = pytest.mark.parametrize("family", FAMILIES)


def quick(x, y, family=None, **options):
    return rgcv.smooth(x, y, family, replicates=0, **options)


def error(fit, truth=TRUTH):
    return np.sqrt(np.mean((fit - truth) ** 2))


@each_family
def test_units_do_not_matter(family):
    base = quick(X, Y, family)
    for scale in (1e-3, 1e4):
        scaled = quick(X * scale, Y, family)
        np.testing.assert_allclose(scaled.fit, base.fit, atol=1e-7)
        assert scaled.h == pytest.approx(base.h * scale ** FAMILIES[family], rel=1e-5)
    np.testing.assert_allclose(quick(X, Y * 1e-6, family).fit * 1e6, base.fit, atol=1e-7)
    np.testing.assert_allclose(quick(X, Y + 1e6, family).fit - 1e6, base.fit, atol=1e-5)
    heavy = quick(X, Y, family, weights=np.full(200, 1000))
    np.testing.assert_allclose(heavy.fit, base.fit, atol=1e-7)
    assert heavy.edf == pytest.approx(base.edf)
    whole = (200 * Y).astype("i8")
    np.testing.assert_allclose(quick(X, whole, family).fit, quick(X, whole.astype(float), family).fit)


@each_family
def test_ties_are_pooled_and_their_scatter_counts(family):
    result = quick(X.round(1), Y, family)
    assert len(np.unique(result.fit.round(9))) <= 11
    assert result.score == pytest.approx(
        np.mean((Y - result.fit) ** 2) / (1 - result.edf / 200) ** 2, rel=1e-4
    )
    assert error(result.fit) < 0.2


@each_family
def test_near_ties_act_as_ties(family):
    x = np.repeat(X[::2], 2)
    near, tied = quick(x + 1e-10 * (np.arange(200) % 2), Y, family), quick(x, Y, family)
    assert error(near.fit, tied.fit) < (0.03 if family == "window" else 1e-3)


@each_family
@pytest.mark.parametrize("x", [X, X.round(1)], ids=["distinct", "tied"])
def test_row_order_does_not_matter(family, x):
    order = np.random.default_rng(1).permutation(200)
    shuffled, base = rgcv.smooth(x[order], Y[order], family), rgcv.smooth(x, Y, family)
    np.testing.assert_allclose(shuffled.fit, base.fit[order], atol=1e-7)
    np.testing.assert_allclose(shuffled.interval(), base.interval(), rtol=1e-4)


HOURS = pd.date_range("2024-03-28", periods=200, freq="h", tz="Europe/Paris")
PLAIN = HOURS.tz_convert(None)
TIMES = {
    "datetime64": (PLAIN.to_numpy().astype("M8[h]"), 1 / 24),
    "nanoseconds": (np.datetime64("2024-01-01", "ns") + np.arange(200), 1 / 86_400e9),
    "index": (PLAIN, 1 / 24),
    "zone": (pd.Series(HOURS), 1 / 24),
    "datetimes": (list(HOURS.to_pydatetime()), 1 / 24),
    "dates": ([datetime.date(2024, 1, 1) + datetime.timedelta(day) for day in range(200)], 1),
    "periods": (pd.period_range("2024-01-01", periods=200, freq="D"), 1),
    "durations": (pd.to_timedelta(np.arange(200), "h"), 1 / 24),
    "long integers": (1_700_000_000_000_000_001 + 3 * np.arange(200), 3),
    "nullable integers": (pd.Series(1_700_000_000_000_000_001 + np.arange(200), dtype="Int64"), 1),
}


@pytest.mark.parametrize("kind", TIMES)
def test_times_act_as_their_offsets(kind):
    x, step = TIMES[kind]
    result, base = quick(x, Y), quick(np.arange(200) * step, Y)
    np.testing.assert_allclose(result.fit, base.fit, atol=1e-7)
    assert result.h == pytest.approx(base.h, rel=1e-5)
    np.testing.assert_allclose(result.predict(x[5:9]), base.fit[5:9], atol=1e-7)
    assert result.predict(x[7]) == pytest.approx(base.fit[7])
    np.testing.assert_allclose(result.predict(x[5:9], 1), base.predict(np.arange(5, 9) * step, 1), rtol=1e-5)


def test_new_dates_may_come_in_other_forms():
    result = quick(HOURS, Y)
    np.testing.assert_allclose(result.predict(HOURS.tz_convert("Asia/Tokyo")), result.fit, atol=1e-9)
    assert result.predict("2024-03-28 05:00") == pytest.approx(result.fit[5])
    assert result.view.display_x(result.design.x)[5] == np.datetime64("2024-03-28T05")
    with pytest.raises(rgcv.InputError, match="must be dates"):
        result.predict([1.5])
    with pytest.raises(rgcv.InputError, match="time zone"):
        quick(PLAIN, Y).predict(HOURS)
    with pytest.raises(rgcv.InputError, match="fitted to numbers"):
        quick(X, Y).predict(PLAIN)


def test_months_count_their_days():
    months = np.datetime64("1600-01") + 30 * np.arange(200)
    np.testing.assert_allclose(
        quick(months, Y).fit, quick(months.astype("M8[D]").astype(float), Y).fit, atol=1e-7
    )


@each_family
def test_missing_values_are_left_out_counted_and_filled(family):
    gone = np.arange(200) % 7 == 0
    result, without = quick(X, np.where(gone, np.nan, Y), family), quick(X[~gone], Y[~gone], family)
    np.testing.assert_allclose(result.fit, without.predict(X), atol=1e-7)
    np.testing.assert_allclose(quick(X, Y + 50 * gone, family, weights=1.0 - gone).fit, result.fit, atol=1e-7)
    assert result.score == pytest.approx(without.score)
    assert any("29 of 200" in reason for reason in result.reasons)


def test_labels_survive_and_rows_without_x_get_nan():
    table = pd.DataFrame({"dose": X, "effect": Y}, index=np.arange(200)[::-1] * 2).astype("Float64")
    table.iloc[3, 0] = table.iloc[9, 1] = pd.NA
    result = rgcv.smooth(table["dose"], table["effect"], weights=[1] * 200, focus=np.ones(200))
    for values in (result.fit, result.at(1.0), *result.band()):
        assert values.index.equals(table.index)
        assert values.name == "effect"
        assert np.flatnonzero(values.isna()).tolist() == [3]
    assert (result.view.x_names, result.view.y_name) == (("dose",), "effect")
    assert any("1 of 200 rows had no x" in reason for reason in result.reasons)
    assert np.isnan(quick(PLAIN.where(X > 0), Y).fit[0])


def test_lists_and_single_columns_are_curves():
    fit = quick(X, Y).fit
    for x in (list(X), X[:, None], pd.DataFrame({"t": X})):
        result = quick(x, list(Y))
        np.testing.assert_allclose(result.fit, fit)
        np.testing.assert_allclose(np.ravel(result.predict(x)), fit, atol=1e-9)


def test_two_columns_make_a_surface():
    g = np.random.default_rng(2)
    table = pd.DataFrame(g.random((80, 2)), columns=["east", "north"])
    result = quick(table, np.sin(3 * table.east) * table.north + 0.05 * g.normal(size=80))
    assert result.study.problem.family.name == "thin-plate"
    np.testing.assert_allclose(result.predict(table[["north", "east"]]), result.fit, atol=1e-7)


@each_family
def test_a_grid_uses_the_sample_index(family):
    expected = quick(np.arange(200), Y, family).fit
    np.testing.assert_allclose(rgcv.select(Y[None], family, replicates=0).fit, expected[None], atol=1e-9)


@each_family
def test_little_data_get_a_fit_or_the_minimum_size(family):
    for x, y in [(X[:4], Y[:4]), ((2 * X).round(), Y)]:
        result = rgcv.smooth(x, y, family)
        assert np.isfinite([result.fit, *result.band()]).all()
        assert len(x) > 4 or result.verdict != "reliable"
    with pytest.raises(rgcv.InputError, match="at least 4"):
        rgcv.smooth(X[:3], Y[:3], family)
    with pytest.raises(rgcv.InputError, match=r"dose.*at least \d distinct"):
        rgcv.smooth(pd.Series(np.ones(200), name="dose"), Y, family)


@each_family
@pytest.mark.parametrize(("y", "word"), [(np.full(200, 3.0), "constant"), (TRUTH, "free of noise")])
def test_nothing_to_smooth_is_said(family, y, word):
    result = rgcv.smooth(X, y, family)
    assert error(result.fit, y) < 0.01
    assert result.verdict != "reliable"
    assert word in " ".join(result.reasons)


def test_pure_noise_is_said():
    result = rgcv.smooth(X, np.random.default_rng(3).normal(size=200))
    assert result.edf < 2.1
    assert "pure noise" in " ".join(result.reasons)


@pytest.mark.parametrize("bounds", [(1.0, 2.0), (1e-7, 2e-7)])
def test_an_end_of_the_range_is_no_optimum(bounds):
    result = rgcv.smooth(X, Y, bounds=bounds)
    assert result.h in bounds
    assert result.verdict == "unreliable"


def test_the_global_minimum_is_found_and_its_rival_named():
    result = rgcv.smooth(X, Y + 0.2 * np.sin(60 * np.pi * X))
    smoother, y = result.study.problem.smoother, result.data
    scores = [
        np.mean((y - smoother.apply(y, h)) ** 2) / (1 - smoother.trace(h) / 200) ** 2
        for h in np.geomspace(1e-8, 10, 300)
    ]
    assert result.noise.name == "white"
    assert result.score <= min(scores) * (1 + 1e-6)
    assert "rival" in " ".join(result.reasons)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (X, Y[:-1], "200 rows"),
        (["a"] * 200, Y, "real numbers"),
        (np.r_[np.inf, X[1:]], Y, "finite"),
        (np.ones((200, 5)), Y, "additive"),
        ([], [], "at least 4"),
        (np.full(200, np.nan), Y, "at least 4"),
    ],
)
def test_bad_input_names_its_cause(x, y, message):
    with pytest.raises(rgcv.InputError, match=message):
        rgcv.smooth(x, y)


def test_arrays_need_neither_pandas_nor_numba():
    script = (
        "import sys, numpy as np, rgcv_framework as rgcv; x = np.arange(50);"
        "rgcv.smooth(x.astype('M8[D]'), np.sin(x / 5) + np.random.default_rng(0).normal(size=50)).band();"
        "assert not {'pandas', 'numba'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
