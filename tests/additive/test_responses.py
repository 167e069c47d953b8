import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special
from scipy.interpolate import CubicSpline

import rgcv_framework as rgcv
from support import SHARED, needs_shared

# From R's glm: the estimates, their standard errors, and the deviance explained. The fourth is its quasipoisson.
GLM = [
    (
        "count ~ x + g + offset(log(e))",
        "poisson",
        [-0.263468, 0.997124, 1.09481, -0.00346985],
        [0.16794, 0.19322, 0.14167, 0.17496],
        0.67118,
    ),
    (
        "hit ~ x + g",
        "binomial",
        [0.0231619, 2.30297, -0.444902, -0.950797],
        [0.69589, 1.0453, 0.72768, 0.71803],
        0.091689,
    ),
    (
        "size ~ x + g",
        "gamma",
        [-0.562433, 1.01691, 0.0603945, 0.0678137],
        [0.19173, 0.26732, 0.1897, 0.18954],
        0.18547,
    ),
    (
        "wide ~ x + g + offset(log(e))",
        "poisson",
        [-0.209799, 0.773905, 1.23661, 0.0331258],
        [0.70021, 0.78977, 0.60386, 0.75031],
        0.14737,
    ),
    (
        "size ~ x * g",
        "gaussian",
        [0.435755, 1.13413, 0.226184, 0.0702856, -0.418311, -0.0228281],
        [0.29571, 0.50292, 0.40627, 0.41297, 0.70578, 0.7091],
        0.18424,
    ),
]


def said(selection, words):
    return any(words in reason for reason in selection.reasons)


@pytest.fixture
def fixed():
    i = np.arange(60)
    x, g, e, u = i * 0.618 % 1, np.array(list("abc"))[i % 3], 1 + i % 4, (i * i * 7 + 3 * i) % 11 / 10
    mean = e * np.exp(x + (g == "b"))
    counts = {"count": np.floor(mean * (0.5 + u)), "wide": np.floor(mean * 4 * u**3)}
    return pd.DataFrame(
        {"x": x, "g": g, "e": e, "hit": u < 0.2 + 0.6 * x, "size": np.exp(x) * (0.2 + u), **counts}
    )


@pytest.mark.parametrize(("formula", "response", "estimates", "errors", "explained"), GLM)
def test_without_smooth_terms_it_is_r_s_glm(fixed, formula, response, estimates, errors, explained):
    summary = rgcv.additive(fixed, formula=formula, response=response).summary()
    assert list(summary.coefficients.index[:4]) == ["(Intercept)", "x", "g=b", "g=c"]
    np.testing.assert_allclose(summary.coefficients.estimate, estimates, atol=2e-4)
    np.testing.assert_allclose(summary.coefficients.std_error, errors, rtol=5e-3)
    assert summary.deviance_explained == pytest.approx(explained, abs=1e-4)


def draw(response, eta, rng):
    mean = special.expit(eta) if response == "binomial" else eta if response == "robust" else np.exp(eta)
    return mean, {
        "poisson": lambda: rng.poisson(mean),
        "binomial": lambda: rng.uniform(size=len(eta)) < mean,
        "gamma": lambda: rng.gamma(3, mean / 3),
        "negative-binomial": lambda: rng.negative_binomial(2, 2 / (2 + mean)),
        "robust": lambda: mean + rng.normal(0, 0.3, len(eta)) + 30 * (rng.uniform(size=len(eta)) < 0.1),
    }[response]()


@pytest.mark.parametrize("response", ["poisson", "binomial", "gamma"])
def test_a_fit_is_the_penalised_maximum_of_the_likelihood(response):
    values, places = np.linspace(0, 1, 12), np.arange(120) % 12
    y = draw(response, np.sin(5 * values)[places], np.random.default_rng(0))[1] * 1.0
    curvatures = CubicSpline(values, np.eye(12), bc_type="natural")(np.linspace(0, 1, 20_001), 2)
    penalty = curvatures.T @ curvatures / 20_000

    def loss(f):
        eta = f[places]
        own = {
            "poisson": np.exp(eta) - y * eta,
            "binomial": np.logaddexp(0, eta) - y * eta,
            "gamma": y / np.exp(eta) + eta,
        }
        return 2 * own[response].sum() + 0.002 * f @ penalty @ f

    best = optimize.minimize(loss, np.zeros(12)).x[places]
    expected = special.expit(best) if response == "binomial" else np.exp(best)
    selection = rgcv.smooth(values[places], y, response=response)
    np.testing.assert_allclose(selection.at(0.002), expected, rtol=1e-3)
    np.testing.assert_allclose(
        rgcv.smooth(values[places], y, response=response, h=0.002).fit, expected, rtol=1e-3
    )


@pytest.mark.parametrize("response", ["poisson", "binomial", "gamma", "negative-binomial", "robust"])
def test_bands_cover_the_mean_and_new_observations(simulate, response):
    x, _, truth = simulate(1500, 3)
    rng = np.random.default_rng(2)
    (mean, y), (_, new) = (draw(response, truth - 1, rng) for _ in range(2))
    model = rgcv.additive(np.column_stack([x, rng.uniform(size=1500)]), y, response=response)
    assert [term.status for term in model.terms.values()][:3] == ["smooth", "smooth", "linear"]
    assert model.terms["x3"].p_value > 0.001
    assert model.verdict != "unreliable" and model.log_cov.shape == (4, 4) and model.contains(model.h)
    low, high = model.band()
    assert np.mean((low < mean) & (mean < high)) > 0.85 and np.median((high - low) / np.abs(mean)) < 0.6
    table = np.asarray(model.design.x)
    np.testing.assert_allclose(
        [*model.predict_band(table), model.predict(table)], [low, high, model.fit], atol=1e-8
    )
    low, high = model.predict_band(table, 0.8, observation=True)
    assert 0.77 < np.mean((low <= new) & (new <= high)) <= (1 if response == "binomial" else 0.94)
    if response == "negative-binomial":
        assert model.summary().parameters["theta"] == pytest.approx(2, rel=0.25)
    if response == "binomial":
        assert np.ptp(model.predict_band(5 * table - 2)) <= 1


def test_a_binomial_in_any_form():
    rng = np.random.default_rng(0)
    dose = np.repeat(np.linspace(0, 1, 20), 30)
    hit = rng.uniform(size=600) < special.expit(2 * np.sin(4 * dose))
    rows = pd.DataFrame({"dose": dose, "hit": hit, "word": np.where(hit, "yes", "no"), "number": 1 * hit})
    base = rgcv.additive(rows, formula="hit ~ s(dose)", response="binomial", h=0.003)
    for name in ("word", "number"):
        other = rgcv.additive(rows, formula=f"{name} ~ s(dose)", response="binomial", h=0.003)
        np.testing.assert_allclose(other.fit, base.fit)
        assert said(other, "word is 'yes'") == (name == "word")
    groups = rows.groupby("dose", as_index=False).number.sum().assign(trials=30)
    for formula, weights in (
        ("number / trials ~ s(dose)", "trials"),
        ("cbind(number, trials - number) ~ s(dose)", None),
    ):
        other = rgcv.additive(groups, formula=formula, response="binomial", weights=weights, h=0.003)
        np.testing.assert_allclose(other.predict_band(rows), base.predict_band(rows), atol=0.02)
        np.testing.assert_allclose(other.predict(rows), base.fit, atol=3e-3)


@pytest.mark.parametrize("formula", ["step ~ x", "step ~ s(x)", "inner ~ s(x)", "none ~ s(x) + g"])
def test_separation_gives_a_finite_fit_and_is_named(formula):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"x": rng.uniform(size=150), "g": rng.choice(list("abc"), 150)})
    table["step"], table["inner"] = table.x > 0.5, abs(table.x - 0.5) < 0.2
    table["none"] = (rng.uniform(size=150) < 0.5) & (table.g != "b")
    model = rgcv.additive(table, formula=formula, response="binomial")
    assert said(model, "separate y") and model.verdict != "reliable"
    y = table[formula.split()[0]]
    assert np.mean((model.fit - y)[table.g == "b"] ** 2) < 0.04 and np.isfinite(model.effects()).all(
        axis=None
    )


def test_overdispersed_counts_are_not_taken_for_signal():
    rng = np.random.default_rng(3)
    x = rng.uniform(size=500)
    mean = np.exp(3 + np.sin(5 * x))
    model = rgcv.smooth(x, 8 * rng.poisson(mean / 8), response="poisson")
    low, high = model.band()
    assert model.edf < 10 and model.sigma**2 == pytest.approx(8, rel=0.2) and said(model, "times a Poisson's")
    assert np.mean((low < mean) & (mean < high)) > 0.85


@pytest.mark.parametrize("family", [None, "local"])
def test_a_curve_of_counts_with_an_exposure(family):
    rng = np.random.default_rng(4)
    x, exposure = rng.uniform(size=200), rng.uniform(10, 50, 200)
    y = rng.poisson(exposure * np.exp(np.sin(5 * x))).astype(float)
    y[:3] = np.nan
    curve = rgcv.smooth(x, y, family, response="poisson", offset=np.log(exposure), replicates=10)
    grid = np.linspace(0.1, 0.9, 6).reshape(2, 3)
    np.testing.assert_allclose(curve.predict(grid), np.exp(np.sin(5 * grid)), rtol=0.1)
    slopes = (curve.predict(grid + 1e-3) - curve.predict(grid - 1e-3)) / 2e-3
    np.testing.assert_allclose(curve.predict(grid, 1), slopes, atol=0.05)
    np.testing.assert_allclose(curve.fit, exposure * curve.predict(x), rtol=1e-5)
    assert isinstance(curve.h, float) and curve.interval().low < curve.h < curve.interval().high


@pytest.mark.parametrize(
    ("response", "y", "message"),
    [
        ("poisson", [1, -2], "not negative, but y is -2"),
        ("negative-binomial", [1, 2.5], "whole count"),
        ("poisson", [0, 0], "0 in every row"),
        ("binomial", [0, 3], "between 0 and 1"),
        ("binomial", [0, 0.4], "trials as weights"),
        ("binomial", ["a", "b", "c", "a"], "two labels"),
        ("gamma", [1, 0], "is positive"),
        ("gaussian", ["no", "yes"], "response='binomial'"),
        ("poison", [1, 2], "did you mean 'poisson'"),
    ],
)
def test_y_outside_the_support_is_refused(response, y, message):
    with pytest.raises(rgcv.InputError, match=message):
        rgcv.additive(np.arange(40.0), y * (40 // len(y)), response=response)


@needs_shared
@pytest.mark.parametrize(
    ("name", "formula", "response"),
    [
        ("mack", "y ~ s(b.depth) + s(c.dist) + s(temp.surf) + offset(log(net.area))", "negative-binomial"),
        ("Chick", "y ~ s(Time, by=Diet) + re(Chick) + re(Chick, Time)", "gaussian"),
    ],
)
def test_held_out_error_is_near_mgcv_s(name, formula, response):
    folder = SHARED / "regression"
    table, total = pd.read_csv(folder / f"additive_{name}.csv"), 0.0
    for _, rows in table.groupby("fold"):
        model = rgcv.additive(table.drop(rows.index), formula=formula, response=response, replicates=0)
        total += np.sum((model.predict(rows) - rows.y) ** 2) / len(table)
    assert (
        total < 1.1 * pd.read_csv(folder / "reference.csv", index_col="table").mgcv_richer[f"additive_{name}"]
    )


def test_steep_or_rare_outcomes_are_neither_separation_nor_detail():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 2))
    for eta in (8 * x[:, 0], np.sin(x[:, 0]) - 5):
        model = rgcv.additive(
            x, rng.uniform(size=2000) < special.expit(eta), response="binomial", replicates=0
        )
        assert not said(model, "separate y") and model.edf < 10
        assert len(model.study.problem.smoother.ridge.gram) < 100
