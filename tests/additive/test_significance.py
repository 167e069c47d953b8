"""Strong terms are found where the fit hides the evidence for them, or shares it."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import rgcv_framework as rgcv


@pytest.mark.parametrize("seed", range(3))
def test_a_steep_rise_in_a_probability_is_present(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=100)
    y = rng.random(100) < special.expit(80 * (x - 0.5))
    model = rgcv.additive({"x": x, "z": rng.uniform(size=100)}, y, response="binomial", replicates=0)
    assert model.terms["x"].p_value < 1e-6
    assert model.terms["z"].status == "absent"


def test_a_strong_effect_on_a_probability_gets_pearsons_test():
    counts = np.array([[14, 1], [2, 13]])
    table = {"g": np.repeat(list("aabb"), counts.ravel()), "y": np.repeat([0, 1, 0, 1], counts.ravel())}
    model = rgcv.additive(table, formula="y ~ g", response="binomial", replicates=0)
    expected = stats.chi2_contingency(counts, correction=False).statistic
    assert model.summary().terms.statistic["g"] == pytest.approx(expected, rel=0.02)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.uniform(size=(300, 2)), columns=["x", "z"])
    return rows.assign(g=rng.choice(list("abc"), 300), noise=rng.normal(0, 0.3, 300))


def test_a_shared_line_belongs_to_the_plainer_term(table):
    y = np.sin(6 * table.x) + 2 * table.z + table.noise
    model = rgcv.additive(table, y, formula="~ s(x) + s(z) + te(x, z)", replicates=0)
    assert [term.status for term in model.terms.values()] == ["smooth", "linear", "absent"]
    assert np.diff(model.effect("s(z)", [0, 1]).value) == pytest.approx(2, abs=0.2)


def test_a_level_with_a_slope_of_its_own_is_present_beside_a_common_curve(table):
    y = np.sin(6 * table.x) + 2 * table.x * (table.g == "c") + table.noise
    terms = rgcv.additive(table, y, formula="~ s(x) + s(x, by=g)", replicates=0).terms
    assert terms["s(x)"].status == "smooth"
    assert terms["s(x):g=c"].p_value < 1e-6


def test_groups_with_equal_means_leave_room_for_a_small_random_effect():
    noise = np.random.default_rng(0).normal(size=(15, 20))
    table = {"id": np.repeat(np.arange(15), 20), "y": (noise - noise.mean(axis=1, keepdims=True)).ravel()}
    term = rgcv.additive(table, formula="y ~ re(id)", replicates=50).terms["re(id)"]
    # With no scatter between them, twice the log likelihood falls by 14 log(1 + 20 / h).
    assert term.interval.low == pytest.approx(20 / np.expm1(stats.chi2.ppf(0.95, 1) / 14), rel=0.1)
    assert term.edf_interval.high > 2
