"""Formulas, and each kind of term against dense algebra or a known truth."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import signal

import rgcv_framework as rgcv
from rgcv_framework.contracts.terms import Expansion, Part
from rgcv_framework.registry import registry
from rgcv_framework.testing import check_term
from support import SHARED, needs_shared


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.uniform(size=(400, 3)), columns=["a", "b", "c"])
    return rows.assign(
        g=rng.choice(list("pq"), 400), id=np.arange(400) % 20, t=np.arange(400), e=rng.normal(0, 0.2, 400)
    )


def fit(table, truth, formula, **options):
    return rgcv.additive(table.assign(y=truth + table.e), formula=f"y ~ {formula}", **options)


@pytest.mark.parametrize(
    "formula", ["te(a, b)", "s(a, b)", "s(a) + s(b) + ti(a, b)", "te(a, b, c)", "s(a, b, c)"]
)
def test_interactions(table, formula):
    truth = np.sin(4 * table.a) * np.cos(3 * table.b)
    model = fit(table, truth, formula, replicates=50)
    low, high = model.band()
    assert np.std(model.fit - truth) < 0.085 and np.mean((low < truth) & (truth < high)) > 0.88
    np.testing.assert_allclose(model.effects().sum(axis=1) + model.intercept, model.predict(table))
    assert model.effects().mean().abs().max() < 1e-9 and model.verdict != "unreliable"
    effect = model.effect(-1)
    np.testing.assert_allclose(model.effect(-1, effect.x).value, effect.value)


def test_a_tensor_product_has_an_h_for_each_column_and_grows(table):
    truth = np.sin(25 * table.a) * (1 + table.b)
    model = fit(table, truth, "te(a, b)", criterion="reml")
    assert model.parameter_names == ["te(a, b) along a", "te(a, b) along b"] and model.h[1] > 100 * model.h[0]
    assert np.std(model.fit - truth) < 0.1
    other = fit(table.assign(a=1000 * table.a + 5), truth, "te(a, b)", criterion="reml")
    np.testing.assert_allclose(other.fit, model.fit, atol=2e-3)
    evaluator, h = model.study.evaluator, np.array([1e-4, 1e-2])
    for axis, step in enumerate(np.exp(1e-4 * np.eye(2))):
        for name, (gradient, hessian) in evaluator.derivatives(h).items():
            up, down = (getattr(evaluator.terms(each), name) for each in (h * step, h / step))
            assert gradient[axis] == pytest.approx((up - down) / 2e-4, rel=1e-4)
            up, down = (evaluator.derivatives(each)[name][0] for each in (h * step, h / step))
            np.testing.assert_allclose(hessian[axis], (up - down) / 2e-4, rtol=1e-3, atol=1e-7)


def test_a_surface_is_the_thin_plate_spline(table):
    few, truth = table.head(40), np.sin(4 * table.a) * table.b
    model = fit(few, truth[:40], "s(a, b, k=40)", h=1e-3, replicates=0)
    plate = rgcv.smooth(
        few[["a", "b"]], model.data, rgcv.family("thin-plate", scales=1), h=1e-3, noise="white"
    )
    np.testing.assert_allclose(model.predict(table), plate.predict(table), atol=1e-6)


def test_a_curve_for_each_level_is_that_level_s_own(table):
    truth = np.where(table.g == "p", np.sin(6 * table.a), 2 + table.a)
    model = fit(table, truth, "s(a, by=g)", h=[0.002, 0.5], replicates=0)
    assert list(model.terms) == ["g", "s(a):g=p", "s(a):g=q"]
    for (_, rows), h in zip(table.groupby("g"), model.h, strict=True):
        own = rgcv.smooth(rows.a, (truth + table.e)[rows.index], h=h, noise="white", replicates=0)
        np.testing.assert_allclose(model.fit[rows.index], own.fit, atol=0.01)


def test_a_varying_coefficient_and_its_derivative(table):
    model = fit(table, 3 * table.b * np.sin(4 * table.a), "b + s(a, by=b)")
    assert list(model.terms) == ["s(a):b"] and not any("collinear" in reason for reason in model.reasons)
    for order, truth in enumerate([lambda a: 3 * np.sin(4 * a), lambda a: 12 * np.cos(4 * a)]):
        x, _, low, high = model.effect("a", derivative=order)
        assert (
            np.mean((low < truth(x)) & (truth(x) < high)) > 0.85 and np.median(high - low) < 0.4 * 12**order
        )


def test_random_effects_are_the_mixed_model_s(table):
    rng = np.random.default_rng(1)
    shifts, slopes = rng.normal(0, 1, (2, 20))
    truth = table.a + shifts[table.id] + slopes[table.id] * table.b
    model = fit(table, truth, "a + re(id) + re(id, b)", criterion="reml")
    groups, fixed = np.eye(20)[table.id], np.column_stack([np.ones(400), table.a])
    random = np.hstack([groups, groups * table.b.to_numpy()[:, None]]) / np.repeat(np.sqrt(model.h), 20)
    precision = np.linalg.inv(np.eye(400) + random @ random.T)
    covariance = np.linalg.inv(fixed.T @ precision @ fixed)
    estimates, summary = covariance @ fixed.T @ precision @ model.data, model.summary()
    np.testing.assert_allclose(summary.coefficients.estimate, estimates, rtol=1e-6)
    np.testing.assert_allclose(
        summary.coefficients.std_error, model.sigma * covariance.diagonal() ** 0.5, rtol=1e-6
    )
    assert summary.parameters["sd of re(id)"] == pytest.approx(shifts.std(ddof=1), rel=0.1)
    new = {"a": 0.5, "b": 0.0, "id": [3, 99]}
    low, high = model.predict_band(new)
    assert model.predict(new)[1] == pytest.approx(estimates @ [1, 0.5])
    assert (high - low)[1] == pytest.approx(4 * summary.parameters["sd of re(id)"], rel=0.1) and (high - low)[
        0
    ] < 1


def test_a_season_and_a_cap(table):
    dates = table.assign(day=pd.date_range("2020-01-01", periods=400, freq="3D"))
    season = np.sin(2 * np.pi * 3 * table.t / 365.25)
    model = fit(dates, season + np.sin(20 * table.a), "s(day, period=365.25) + s(a, max_edf=4)")
    assert 3.8 < model.terms["a"].edf <= 4 and model.terms["day"].status == "smooth"
    later = dates.assign(day=dates.day + pd.Timedelta(days=1461))
    np.testing.assert_allclose(model.predict_band(later), model.band(), atol=1e-8)


def test_autoregressive_errors_are_generalised_least_squares(table):
    errors = signal.lfilter([1], [1, -0.6], table.e.to_numpy().reshape(4, 100)).ravel()
    panel = table.assign(e=errors, unit=table.t // 100, t=table.t % 100).sample(330, random_state=0)
    weights = 1 + panel.c.to_numpy()
    summary = fit(panel, panel.a, "a + t + ar(t, by=unit)", weights=weights).summary()
    rho, t, unit = summary.parameters["correlation"], panel.t.to_numpy(), panel.unit.to_numpy()
    assert rho == pytest.approx(0.6, abs=0.1)
    precision = np.linalg.inv(
        rho ** abs(t - t[:, None]) * (unit == unit[:, None]) / np.sqrt(np.outer(weights, weights))
    )
    fixed = np.column_stack([np.ones(330), panel.a, t])
    covariance = np.linalg.inv(fixed.T @ precision @ fixed)
    np.testing.assert_allclose(
        summary.coefficients.estimate, covariance @ fixed.T @ precision @ (panel.a + panel.e)
    )
    np.testing.assert_allclose(summary.coefficients.std_error**2, summary.dispersion * covariance.diagonal())
    with pytest.raises(rgcv.InputError, match="by="):
        fit(panel, panel.a, "a + ar(t)")


@pytest.mark.parametrize("seed", range(2))
def test_a_season_beside_a_trend_under_correlated_noise(seed):
    t = np.arange(730.0)
    y = 12 * np.sin(2 * np.pi * t / 365) + signal.lfilter(
        [1], [1, -0.7], np.random.default_rng(seed).normal(size=730)
    )
    terms = rgcv.additive({"doy": t % 365, "t": t}, y).terms
    assert terms["doy"].status == "smooth" and terms["t"].status == "absent" and terms["t"].edf < 3


@needs_shared
@pytest.mark.parametrize("left_out", [0, 1])
def test_daily_temperatures_have_a_season_and_a_slow_trend(left_out):
    table = pd.read_csv(SHARED / "regression" / "additive_cairo.csv").query(f"fold != {left_out}")
    model = rgcv.additive(table[["day.of.year", "time"]], table.y)
    assert model.terms["day.of.year"].status == "smooth" and model.edf < 30


def test_another_family_beside_terms_with_a_basis(table):
    few, shifts = table.head(120), np.random.default_rng(2).normal(0, 1, 20)
    truth = np.sin(6 * few.a) + shifts[few.id] + few.b
    model = fit(few, truth, "s(a, family='local') + b + re(id)", replicates=20)
    assert [term.family for term in model.terms.values()] == ["local", "linear", "random"]
    assert np.std(model.fit - truth) < 0.13 and model.summary().coefficients.estimate["b"] == pytest.approx(
        1, abs=0.2
    )
    np.testing.assert_allclose(model.predict(few), model.fit, atol=1e-5)


def test_a_formula_tries_whether_a_family_is_linear(table, monkeypatch):
    class Means:
        name, bounds = "means", (0.01, 1.0)

        def __init__(self, most=np.inf):
            self.most = most

        def bind(self, design):
            self.x = design.x
            return self

        def apply(self, v, h):
            weights = np.exp(-((np.subtract.outer(self.x, self.x) / h) ** 2))
            return weights @ v.clip(-self.most, self.most) / weights.sum(axis=1)

    monkeypatch.setattr(registry(), "entries", list(registry().entries))
    rgcv.register(Means)
    few = table.head(80)
    truth = np.sin(6 * few.a) + few.b
    assert np.std(fit(few, truth, "s(a, family='means') + b", replicates=0).fit - truth) < 0.2
    with pytest.raises(rgcv.InputError, match="not linear in y"):
        fit(few, truth, "s(a, family='means', most=5) + b")


def test_names_with_spaces_dots_and_keywords(table):
    named = table.rename(columns={"a": "wind speed", "b": "x.1", "g": "class"}).assign(
        **{"y (kg)": np.exp(table.a)}
    )
    named.loc[3, "x.1"], named.loc[4, "c"] = np.nan, np.nan
    formula = "log(`y (kg)`) ~ s(`wind speed`, by=class) + I(x.1^2) + C(id) + offset(e)"
    model = rgcv.additive(named, formula=formula, replicates=0)
    assert list(model.terms) == [
        "class",
        "s(wind speed):class=p",
        "s(wind speed):class=q",
        "I(x.1 ** 2)",
        "id",
    ]
    assert np.flatnonzero(model.fit.isna()).tolist() == [3]
    pd.testing.assert_series_equal(model.predict(named.drop(columns=["c", "y (kg)"])), model.fit)
    assert list(rgcv.additive(table, "e ~ . - id - t", replicates=0).terms) == ["a", "b", "c", "g"]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("e = s(a)", "a formula is"),
        ("e ~ s(a", "in the formula"),
        ("e ~ s(idd)", "did you mean 'id'"),
        ("e ~ spline(a)", r"spline\(\) cannot stand here"),
        ("e ~ s(a, perod=2)", "period"),
        ("e ~ s(a, by='g')", "without quotes"),
        ("e ~ s(g)", "column 'g'"),
        ("e ~ a + (1 | id)", r"re\(group\)"),
        ("e ~ a - 1", "intercept"),
        ("e ~ a + a^2", r"I\(x\^2\)"),
        ("e ~ s(a):g", "by="),
        ("e ~ te(a)", "from 2 to 3"),
        ("e ~ s(a) + offset(log(id))", "not a finite number in 20"),
        ("e ~ s(a, max_edf=1)", "must be over 1"),
        ("e ~ s(e)", "both a predictor and the response"),
        ("~ s(a)", "give the response"),
    ],
)
def test_a_mistyped_formula_names_its_fault(table, formula, message):
    with pytest.raises(rgcv.InputError, match=message):
        rgcv.additive(table, formula=formula)


@pytest.mark.parametrize(
    "form", ["e ~ {}", "e ~ s({})", "e ~ s(a, k={})", "{} ~ a", "e ~ a + {{{}}}", "e ~ offset({}) + a"]
)
def test_a_formula_is_never_run(table, tmp_path, form):
    with pytest.raises(rgcv.InputError):
        rgcv.additive(table, formula=form.format(f"open({str(tmp_path / 'made')!r}, 'w')"))
    assert not any(tmp_path.iterdir())


class Waves(Part):
    def at(self, x):
        return np.cos(np.pi * x * np.arange(1, 9))

    def expand(self, design, detail, most):
        return Expansion(self, np.eye(8), np.arange(1.0, 9)[:, None] ** 4)


@dataclass
class Cosines:
    name = "cosines"

    def parts(self, arguments):
        name, column, *_ = arguments[0].variable("numbers")
        return [
            Waves(
                name=f"cosines({name})",
                kind="smooth",
                family="cosines",
                columns=(column,),
                parameters=(name,),
            )
        ]


def test_an_outsiders_term(table, monkeypatch, tmp_path):
    monkeypatch.setattr(registry(), "entries", list(registry().entries))
    rgcv.register(Cosines)
    check_term(Cosines)
    truth = np.cos(2 * np.pi * table.a) + table.b
    model = fit(table, truth, "cosines(a) + b")
    assert np.std(model.fit - truth) < 0.04
    model.save(tmp_path / "model.json")
    np.testing.assert_allclose(rgcv.load(tmp_path / "model.json").predict(table), model.fit)


def test_a_rare_level_keeps_just_its_mean(table):
    model = fit(table.assign(g=np.where(table.t < 2, "rare", table.g)), table.a, "s(a, by=g)", replicates=0)
    assert list(model.terms) == ["g", "s(a):g=p", "s(a):g=q"] and model.fit.notna().all()


def test_a_surface_grows_to_detail_that_its_first_basis_cannot_see(table):
    truth = np.sin(22 * table.a) * np.sin(22 * table.b)
    assert np.std(fit(table, truth, "s(a, b)", replicates=0).fit - truth) < 0.2


@pytest.mark.parametrize("detail", [lambda t: np.sin(t / 4), lambda t: 10 * np.exp(-(((t - 200) / 5) ** 2))])
def test_a_cycle_or_a_peak_is_not_taken_for_correlated_errors(table, detail):
    truth = detail(table.t) + table.a
    model = fit(table, truth, "s(t) + s(a)", replicates=0)
    assert not model.summary().parameters and np.std(model.fit - truth) < 0.15
