import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rgcv_framework as rgcv


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    a, b, site = rng.random(80), rng.random(80), rng.choice(["north", "south"], 80)
    value = np.sin(6 * a) + 2 * b + (site == "north") + rng.normal(0, 0.1, 80)
    return pd.DataFrame({"a": a, "b": b, "site": site, "name": [f"n{i}" for i in range(80)], "Value": value})


def test_smooth_adds_the_librarys_fit_to_every_row(rgcv_command, frame):
    frame.loc[3, "a"] = frame.loc[5, "Value"] = np.nan
    frame.to_csv("t.csv", sep=";", decimal=",", index=False)
    result = rgcv_command("smooth", "t.csv", "-x", "A", "-y", "value", "-w", "b", "--level", 0.8, "--json")
    used = frame.drop(3)
    expected = rgcv.smooth(used.a, used.Value, weights=used.b)
    output = pd.read_csv("t_fit.csv", sep=";", decimal=",")
    pd.testing.assert_frame_equal(output[frame.columns], frame)
    assert output.fit.isna().tolist() == [index == 3 for index in range(80)]
    np.testing.assert_allclose(
        output.drop(3)[["fit", "fit_low", "fit_high"]].T, [expected.fit, *expected.band(0.8)]
    )
    assert json.loads(result.stdout)["h"] == pytest.approx(expected.h)


def test_dates_give_the_fit_of_their_offsets(rgcv_command, frame):
    days = np.cumsum(np.arange(80) % 5 + 1)
    dates = (pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")).strftime("%d/%m/%Y")
    values = np.sin(days / 30) + 0.3 * frame.a
    pd.DataFrame({"flow": values, "day": dates}).to_csv("t.csv", index=False)
    rgcv_command("smooth", "t.csv", "-o", "t.xlsx")
    np.testing.assert_allclose(pd.read_excel("t.xlsx").fit, rgcv.smooth(days, values).fit, atol=1e-5)


@pytest.mark.parametrize(
    ("header", "arguments", "said"),
    [
        ("t,v,note", (), "'v' against 't'"),
        ("y,x,note", (), "'y' against 'x'"),
        ("t,v,note", ("-y", "t"), "'t' against 'v'"),
        ("t,v,note", ("-x", "3"), "'t' against 'v'"),
    ],
)
def test_columns_that_leave_no_doubt_need_no_naming(rgcv_command, frame, header, arguments, said):
    frame[["a", "b", "site"]].to_csv("t.csv", header=header.split(","))
    assert said in rgcv_command("smooth", "t.csv", *arguments, "--replicates", 0).stderr


def test_of_two_columns_the_one_in_order_is_x(rgcv_command, frame):
    pd.DataFrame({"flow": frame.a, "year": range(1900, 1980)}).to_csv("t.csv", index=False)
    assert "'flow' against 'year'" in rgcv_command("smooth", "t.csv", "--replicates", 0).stderr


def test_two_x_columns_make_a_surface(rgcv_command, frame):
    frame.to_excel("t.xlsx", index=False)
    result = rgcv_command("smooth", "t.xlsx", "-x", "a", "-x", "b", "-y", "value", "--json")
    assert json.loads(result.stdout)["family"] == "thin-plate"
    expected = rgcv.smooth(frame[["a", "b"]], frame.Value).fit
    np.testing.assert_allclose(pd.read_excel("t_fit.xlsx").fit, expected, atol=1e-6)


def test_additive_recovers_each_effect(rgcv_command, frame):
    frame.loc[7, "b"] = np.nan
    frame.to_csv("t.csv", index=False)
    result = rgcv_command(
        "additive", "t.csv", "-y", "value", "--linear", "b", "--term-family", "A", "local", "--json"
    )
    assert [term["family"] for term in json.loads(result.stdout)["terms"]] == [
        "local",
        "linear",
        "categorical",
    ]
    assert "mere names: 'name'" in result.stderr
    output = pd.read_csv("t_fit.csv")
    assert output.fit.isna().tolist() == [index == 7 for index in range(80)]
    truths = {"a": np.sin(6 * frame.a), "b": 2 * frame.b, "site": frame.site == "north"}
    for name, truth in truths.items():
        assert (output[f"effect_{name}"] - truth).std() < 0.06


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("smooth t.csv", "-x and -y"),
        ("smooth t.csv -x a -y c", "no column 'c'; its columns are 'a', 'b'"),
        ("smooth t.csv -x a -y a", "both x and y"),
        ("smooth t.csv -x a -y site", "line 2, column 'site'"),
        ("smooth t.csv -x a -y b -o t.csv", "overwrite"),
        ("smooth t.csv -x a -y b --report t.csv", "ending in .html"),
        ("smooth t.csv -x a -x A -y b", "twice"),
        ("smooth t.csv -x a -y b -w value", "column 'Value': '-0."),
        ("smooth t.csv -x a -y b -o t.png", "must end in"),
        ("smooth t.csv -x a -y b --level 95", "--level"),
        ("smooth t.csv -x a -y b --encoding wrong", "encoding"),
        ("smooth t.csv -x a -y b --delimiter ab", "--delimiter"),
        ("smooth short.csv", "short.csv"),
        ("smooth months.csv", "-x and -y"),
        ("smooth .", "cannot be read"),
        ("additive t.csv", "-y"),
        ("additive t.csv -y a -x a", "both"),
    ],
)
def test_bad_input_gets_one_line(refused, frame, arguments, cause):
    frame.to_csv("t.csv", index=False)
    Path("short.csv").write_text("x,y\n1,2\n")
    Path("months.csv").write_text("month,y\nJan,1\nFeb,3\nApr,2\nMay,5\nDec,4\n")
    assert cause in refused(*arguments.split())


def test_categories_that_differ_only_in_spelling_are_pointed_out(rgcv_command, frame):
    arguments = ("additive", "t.csv", "-y", "value", "--replicates", 0)
    frame.to_csv("t.csv", index=False)
    assert "different categories" not in rgcv_command(*arguments).stderr
    frame.loc[:1, "site"] = ["North", "south."]
    frame.to_csv("t.csv", index=False)
    assert "'North' and 'north'; 'south' and 'south.'" in rgcv_command(*arguments).stderr


@pytest.mark.parametrize("shared", [False, True])
def test_several_responses_get_columns_of_their_own(rgcv_command, frame, shared):
    frame.to_csv("t.csv", index=False)
    arguments = ["smooth", "t.csv", "-x", "a", "-y", "Value", "-y", "b", "--json", "--replicates", "0"] + [
        "--shared"
    ] * shared
    first, second = json.loads(rgcv_command(*arguments).stdout)
    assert (first["y"], second["y"], first["h"] == second["h"]) == ("Value", "b", shared)
    expected = rgcv.smooth(frame.a, frame.b, h=second["h"])
    np.testing.assert_allclose(pd.read_csv("t_fit.csv").b_fit, expected.fit, atol=1e-3)


def test_a_model_knows_its_levels_in_python_and_in_the_command(rgcv_command, frame):
    frame["site"] = frame.site.map({"north": "5 \N{MICRO SIGN}g", "south": "10²  cfu"})
    frame.to_csv("t.csv", index=False)
    formula = "Value ~ a + re(site)"
    model = rgcv.additive(frame, formula=formula, replicates=0)
    model.save("python.json")
    rgcv_command("predict", "python.json", "t.csv")
    np.testing.assert_allclose(pd.read_csv("t_predicted.csv").fit, model.fit, rtol=1e-5)
    rgcv_command("additive", "t.csv", "--formula", formula, "--replicates", 0, "--save", "command.json")
    np.testing.assert_allclose(rgcv.load("command.json").predict(frame), model.fit, rtol=1e-5)


def test_labels_that_are_equal_as_numbers_stay_apart_in_a_formula(rgcv_command, frame):
    frame["site"] = np.where(frame.site == "north", "1.1", np.where(frame.b < 0.5, "1.10", "2"))
    frame.to_csv("t.csv", index=False)
    formula = "Value ~ a + re(site)"
    rgcv_command("additive", "t.csv", "--formula", formula, "--replicates", 0)
    expected = rgcv.additive(frame, formula=formula, replicates=0).fit
    np.testing.assert_allclose(pd.read_csv("t_fit.csv").fit, expected, rtol=1e-5)


def test_a_model_of_a_table_without_names_can_be_applied(rgcv_command, frame):
    np.savetxt("t.txt", frame[["a", "Value"]])
    rgcv_command("smooth", "t.txt", "--replicates", 0, "--save", "model.json")
    rgcv_command("predict", "model.json", "t.txt")
    np.testing.assert_allclose(np.loadtxt("t_predicted.txt")[:, 2], np.loadtxt("t_fit.txt")[:, 2], rtol=1e-5)


def test_an_earlier_fit_is_no_predictor(rgcv_command, frame):
    frame.rename(columns={"b": "effect_size"}).to_csv("t.csv", index=False)
    for name in ("t.csv", "t_fit.csv", "t_fit_fit.csv"):
        said = rgcv_command("additive", name, "-y", "Value", "--replicates", 0).stderr
        assert "on 'a', 'effect_size', 'site'." in said
