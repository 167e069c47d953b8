"""Saved models, in Python and at the command line."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import rgcv_framework as rgcv
from rgcv_framework.cli import main

HERE = Path(__file__).parent
FORMULA = (
    "count ~ s(day, period=365.25) + s(`dose (mg)`, by=site) + te(a, b, k=3) + re(plot) + offset(log(area))"
)


def make_table(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    days, dose, area = rng.integers(0, 1000, rows), rng.uniform(size=rows), rng.uniform(1, 3, rows)
    table = pd.DataFrame(
        {"day": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"), "dose (mg)": dose, "area": area}
    )
    table = table.assign(site=rng.choice(["n", "s"], rows), plot=rng.integers(0, 6, rows))
    table["a"], table["b"] = rng.uniform(size=(2, rows))
    eta = np.sin(days / 58.13) + np.sin(4 * dose) + table.a * table.b + np.sin(table["plot"]) / 2
    return table.assign(count=rng.poisson(area * np.exp(eta)))


def assert_alike(loaded, model, new):
    for derivative in (0, 1):
        np.testing.assert_allclose(
            loaded.predict(new, derivative), model.predict(new, derivative), rtol=1e-6, atol=1e-9
        )
    for options in ({}, {"observation": True}, {"derivative": 1, "level": 0.8}):
        np.testing.assert_allclose(
            loaded.predict_band(new, **options), model.predict_band(new, **options), rtol=1e-5
        )


def zoned(table):
    return table.assign(day=table.day.dt.tz_localize("Europe/Paris"), band=pd.cut(table.a, [0, 0.5, 1]))


MODELS = {
    "counts": lambda t: (rgcv.additive(t, formula=FORMULA, response="negative-binomial", replicates=20), ...),
    "columns": lambda t: (rgcv.additive(t[["day", "a", "band"]], t["count"], response="robust"), ...),
    "errors": lambda t: (
        rgcv.additive(t, "count ~ s(a, b) + site:area + ar(`dose (mg)`)", replicates=20),
        ...,
    ),
    "backfitted": lambda t: (rgcv.additive(t[["a", "site"]], t["count"], "local", replicates=20), ...),
    "curve": lambda t: (rgcv.smooth(t.day, np.sqrt(t["count"])), "day"),
    "curve of counts": lambda t: (rgcv.smooth(t.a, t["count"], response="poisson"), "a"),
    "surface": lambda t: (
        rgcv.smooth(t[["a", "b"]], t["count"], criterion=rgcv.criterion("gcv")),
        ["a", "b"],
    ),
}


@pytest.mark.parametrize("kind", MODELS)
def test_a_loaded_model_predicts_as_the_fitted_one(kind, tmp_path):
    model, columns = MODELS[kind](zoned(make_table(150)))
    new = zoned(make_table(30, 1)).assign(plot=np.arange(30), b=np.linspace(-0.5, 1.5, 30))
    model.save(tmp_path / "model.json")
    assert_alike(rgcv.load(tmp_path / "model.json"), model, new if columns is ... else new[columns])


def test_the_file_of_an_additive_model_does_not_hold_the_data(tmp_path):
    rgcv.additive(make_table(20_000), "count ~ s(a) + site", replicates=0).save(tmp_path / "model.json")
    assert (tmp_path / "model.json").stat().st_size < 100_000


def test_version_1_keeps_opening():
    model, expected = (
        rgcv.load(HERE / "model_version_1.json"),
        pd.read_csv(HERE / "model_version_1.csv", parse_dates=["day"]),
    )
    np.testing.assert_allclose(model.predict(expected), expected.fit, rtol=1e-8)
    np.testing.assert_allclose(model.predict_band(expected), [expected.fit_low, expected.fit_high], rtol=1e-8)


def test_damaged_and_newer_files_are_refused(tmp_path):
    record, path = json.loads((HERE / "model_version_1.json").read_text()), tmp_path / "model.json"
    for change, message in (({"version": 2}, "newer rgcv"), ({"sum": {}}, "not a whole file")):
        path.write_text(json.dumps(record | change))
        with pytest.raises(rgcv.InputError, match=message):
            rgcv.load(path)


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table, new = make_table(), make_table(20, 1).assign(plot=np.arange(20.0)).drop(columns="count")
    new.loc[2, "a"] = np.nan
    table.to_csv("plots.csv", index=False)
    new.to_csv("new.csv", index=False)

    def run(*arguments, code=0):
        result = CliRunner().invoke(main, arguments)
        assert result.exit_code == code, result.output
        return result

    options = "--response", "poisson", "--replicates", "20", "--save", "model.json"
    told = run("additive", "plots.csv", "--formula", FORMULA, *options, "--json", "--report", "model.html")
    assert json.loads(told.stdout)["response"] == "poisson" and "site=s" in told.stderr
    model = rgcv.additive(table, formula=FORMULA, response="poisson", replicates=20)
    np.testing.assert_allclose(pd.read_csv("plots_fit.csv").fit, model.fit, rtol=1e-4)
    run("predict", "model.json", "new.csv")
    written = pd.read_csv("new_predicted.csv")
    np.testing.assert_allclose(
        written[["fit", "fit_low", "fit_high"]].T, [model.predict(new), *model.predict_band(new)], rtol=1e-4
    )
    new.drop(columns="area").to_csv("short.csv", index=False)
    assert "area" in run("predict", "model.json", "short.csv", code=2).stderr
    assert "did you mean" in run("additive", "plots.csv", "--formula", "count ~ s(sight)", code=2).stderr
    for response in ("poisson", "gaussian"):
        run(
            "smooth",
            "plots.csv",
            "-x",
            "day",
            "-y",
            "count",
            *options,
            "--response",
            response,
            "--report",
            "curve.html",
        )
        run("predict", "model.json", "plots.csv", "--observation")
        np.testing.assert_allclose(
            pd.read_csv("plots_predicted.csv").fit, pd.read_csv("plots_fit.csv").fit, rtol=1e-4
        )
