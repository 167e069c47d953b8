"""Columns that crowd at one end, against known truths."""

import numpy as np
import pytest

import rgcv_framework as rgcv


def sample(seed=0, count=500):
    rng = np.random.default_rng(seed)
    return np.exp(rng.normal(0, 3, count)), rng.random(count), 0.3 * rng.normal(size=count)


def rescaled(model):
    return [reason.split("'")[1] for reason in model.reasons if "log scale" in reason]


@pytest.fixture(scope="module")
def model():
    x, z, noise = sample()
    return rgcv.additive({"x": x, "z": z}, np.sin(np.log(x)) + z + noise, replicates=50)


@pytest.mark.parametrize(
    "given", [np.positive, np.negative, lambda x: (x - x.mean()) / x.std(), lambda x: np.round(x, 3)]
)
def test_a_skewed_column_does_as_well_as_its_logarithm(given):
    x, z, noise = sample(2)
    x = np.maximum(x, 1e-3)
    truth = np.sin(np.log(x)) + z
    model = rgcv.additive({"x": given(x), "z": z}, truth + noise, replicates=0)
    assert np.mean((model.fit - truth) ** 2) < 0.1 * np.mean(noise**2)
    assert rescaled(model) == ["x"]


def test_one_skewed_column_does_not_hide_another():
    (x, _, noise), (z, *_) = sample(0), sample(1)
    truth = 0.4 * np.sin(np.log(x)) + 3 * np.cos(np.log(z))
    model = rgcv.additive({"x": x, "z": z}, truth + noise, replicates=0)
    assert np.mean((model.fit - truth) ** 2) < 0.15 * np.mean(noise**2)
    assert rescaled(model) == ["x", "z"]


@pytest.mark.parametrize("response", ["gaussian", "robust"])
def test_a_gross_outlier_does_not_hide_the_scale(response):
    x, z, noise = sample()
    truth = np.sin(np.log(x)) + z
    y = truth + noise + 300 * (np.arange(500) == 3)
    model = rgcv.additive({"x": x, "z": z}, y, response=response, replicates=0)
    assert np.mean((model.fit - truth) ** 2) < 0.1 * np.mean(noise**2)


def test_counts_with_a_curve_for_each_level():
    x, z, _ = sample()
    mean = np.exp(2 + np.where(z > 0.5, np.sin(np.log(x)), 0.0))
    table = {"x": x, "site": z > 0.5, "y": np.random.default_rng(0).poisson(mean)}
    model = rgcv.additive(table, formula="y ~ s(x, by=site)", response="poisson", replicates=0)
    assert np.mean((model.fit - mean) ** 2 / mean) < 0.1


def test_results_stay_in_the_columns_own_units(model, tmp_path):
    x = np.geomspace(0.01, 100, 30)
    new, slopes = {"x": x, "z": 0.5}, np.cos(np.log(x))
    assert np.abs(model.predict(new) - np.sin(np.log(x)) - 0.5).max() < 0.2
    assert np.abs(x * model.predict(new, derivative=1)[:, 0] - slopes).max() < 0.3
    assert np.abs(x * model.effect("x", x, derivative=1).value - slopes).max() < 0.3
    bends = x**2 * model.effect("x", x, derivative=2).value
    assert np.sqrt(np.mean((bends + slopes + np.sin(np.log(x))) ** 2)) < 0.4
    assert model.partial_residuals("x")[0] == pytest.approx(sample()[0])
    assert np.isfinite(model.predict_band({"x": [-1.0, 0.0], "z": 0.5})).all()
    model.save(tmp_path / "model.json")
    loaded = rgcv.load(tmp_path / "model.json")
    assert loaded.predict(new, derivative=1) == pytest.approx(model.predict(new, derivative=1))


def test_a_line_keeps_its_scale_and_a_logarithm_is_no_line():
    x, z, noise = sample()
    line, curve = (rgcv.additive({"x": x, "z": z}, f + z + noise, replicates=0) for f in (x / 9, np.log(x)))
    assert not rescaled(line)
    assert (line.terms["x"].status, curve.terms["x"].status) == ("linear", "smooth")


@pytest.mark.parametrize(("formula", "options"), [("s(I(x))", {}), ("s(x)", {"bounds": (1.0, 1e9)})])
def test_the_columns_own_scale_can_be_kept(formula, options):
    x, _, noise = sample(count=100)
    model = rgcv.additive({"x": x}, np.log(x) + noise, formula=f"~ {formula}", replicates=0, **options)
    assert model.design.x.ravel() == pytest.approx(x)
