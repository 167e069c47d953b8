"""The steady default, and rows as they come."""

import numpy as np
import pandas as pd
import pytest

import rgcv_framework as rgcv
from support import SHARED, needs_shared

U = np.linspace(0, 1, 1200)
NOISE = np.random.default_rng(0).normal(0, 0.3, 1200)


def says(result, words):
    return any(words in reason for reason in result.reasons)


def error(result, truth):
    return np.sqrt(np.mean((result.fit - truth) ** 2))


def test_where_gcv_collapses_the_verdict_judges_the_fit_in_hand():
    collapses = 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        x = rng.random(32)
        y = np.exp(-3 * x) + 0.15 * rng.normal(size=32)
        if rgcv.smooth(x, y, criterion="gcv", replicates=0).edf > 12:
            collapses += 1
            assert rgcv.smooth(x, y, criterion="gcv").verdict == "unreliable"
            for sound in (rgcv.smooth(x, y), rgcv.smooth(x, y, criterion="reml")):
                assert sound.edf < 7 and sound.verdict != "unreliable"
                assert sound.sigma == pytest.approx(0.15, rel=0.3)
            spline = sound.study.problem
            assert rgcv.smooth(x, y, spline.apply, bounds=spline.bounds[0], replicates=0).edf < 7
    assert collapses


def test_duplicated_rows_count_once():
    x = np.random.default_rng(1).random(300)
    y = np.sin(6 * x) + NOISE[:300]
    doubled = rgcv.smooth(np.r_[x, x[:30]], np.r_[y, y[:30]])
    np.testing.assert_allclose(doubled.fit[:300], rgcv.smooth(x, y).fit, atol=1e-6)
    assert says(doubled, "rows 300 to 329") and doubled.to_dict()["missing"] == 0


def test_counts_that_repeat_by_chance_are_all_kept():
    x = np.repeat(np.arange(30.0), 10)
    for rate in (0.3, 3.0, 30.0):
        result = rgcv.smooth(x, np.random.default_rng(2).poisson(rate * (1 + x / 10)), replicates=0)
        assert not np.isnan(result.data).any()


def test_gross_outliers_are_named_and_left_out():
    y = np.sin(12 * U) + NOISE
    wrong = np.isin(np.arange(1200), range(600, 605))
    result = rgcv.smooth(U, np.where(wrong, -99, y))
    np.testing.assert_allclose(result.fit, rgcv.smooth(U, np.where(wrong, np.nan, y)).fit)
    assert says(result, "rows 600 to 604")
    kept = rgcv.smooth(U[::4], np.where(wrong, -99, y)[::4], noise="white")
    assert kept.verdict == "unreliable" and says(kept, "rows 150 to 151")


@pytest.mark.parametrize("task", [rgcv.smooth, rgcv.additive])
def test_an_outlier_among_several_columns_is_named_by_its_label(task):
    x = np.random.default_rng(3).random((250, 2))
    y = pd.Series(np.sin(6 * x[:, 0]) + NOISE[:250], index=[f"case{row}" for row in range(250)])
    result = task(x, y + 300 * (y.index == "case7"))
    np.testing.assert_allclose(result.fit, task(x, y.where(y.index != "case7")).fit, atol=1e-6)
    assert says(result, "row case7.")


def test_a_narrow_peak_is_no_outlier():
    truth = 30 * np.exp(-(((U - 0.5) * 1200 / 1.2) ** 2) / 2)
    assert not np.isnan(rgcv.smooth(U[400:800], (truth + NOISE)[400:800], replicates=0).data).any()


def test_held_and_rounded_values():
    truth = np.sin(12 * U)
    held = rgcv.smooth(U, np.repeat((truth + NOISE)[::4], 4))
    assert held.edf < 20 and 0.5 < np.sqrt(held.risk) / error(held, truth) < 2
    rounded = rgcv.smooth(U[::3], np.round(3 * np.sin(6 * U) + NOISE / 3)[::3], replicates=0)
    assert rounded.verdict == "unreliable" and says(rounded, "rounded to steps of 1")


def test_errors_shared_within_ties_or_clusters():
    rng = np.random.default_rng(4)
    x, other = np.repeat(rng.random(80), 5), rng.random(400)
    y = np.sin(6 * x) + np.repeat(NOISE[:80], 5) + NOISE[100:500] / 3
    for pooled in (rgcv.smooth(x, y), rgcv.additive({"x": x}, y)):
        assert pooled.edf < 10 and 0.5 < np.sqrt(pooled.risk) / error(pooled, np.sin(6 * x)) < 2
    named = rgcv.additive({"x": x, "other": other}, y + other, replicates=0)
    assert named.verdict == "unreliable" and says(named, "same 'x' share an error")
    assert not says(rgcv.smooth(x, np.sin(6 * x) + NOISE[:400]), "share an error")
    points = np.repeat(rng.random((20, 2)), 10, axis=0) + rng.normal(0, 0.005, (200, 2))
    assert says(rgcv.smooth(points, np.repeat(NOISE[:20], 10) + NOISE[20:220] / 5), "tight clusters")


def test_a_surface_is_scaled_only_if_its_columns_differ_in_unit():
    x = np.random.default_rng(5).random((200, 2))
    y = np.sin(5 * x[:, 0]) * np.cos(4 * x[:, 1]) + NOISE[:200] / 3
    mixed = rgcv.smooth(x * (1000, 1), y)
    np.testing.assert_allclose(mixed.predict(x * (1000, 1)), rgcv.smooth(x, y).fit, atol=0.02)
    strip = x * (6, 1)
    assert not says(
        rgcv.smooth(strip, np.sin(3 * strip[:, 0]) * np.cos(3 * strip[:, 1]) + NOISE[:200] / 3), "scaled"
    )


@needs_shared
@pytest.mark.parametrize("name", ["curve_mtcars", "curve_Boston_nox", "curve_GAGurine"])
def test_real_tables_are_predicted_as_well_as_by_mgcv(name):
    table = pd.read_csv(SHARED / "regression" / f"{name}.csv")
    reference = pd.read_csv(SHARED / "regression" / "reference.csv", index_col="table").mgcv[name]
    errors = [
        rgcv.smooth(*table[table.fold != fold][["x", "y"]].T.to_numpy(), replicates=0).predict(held.x)
        - held.y
        for fold, held in table.groupby("fold")
    ]
    assert np.mean(np.concatenate(errors) ** 2) < 1.1 * reference


def test_a_lone_row_at_the_end_of_a_steep_curve_is_no_outlier():
    x = np.r_[0.0, 0.1, 0.1001, np.linspace(0.15, 1, 17)]
    y = 8 * np.exp(-20 * x) + np.random.default_rng(0).normal(0, 0.003, 20)
    assert rgcv.smooth(x, y).fit[0] == pytest.approx(8, abs=0.1)
