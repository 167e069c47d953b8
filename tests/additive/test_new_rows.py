"""Predictions at labels that were read in another way, and far from the data."""

import numpy as np
import pandas as pd
import pytest

import rgcv_framework as rgcv


def fitted(levels, formula):
    y = np.repeat(np.arange(len(levels)), 20) + np.random.default_rng(0).normal(0, 0.1, 20 * len(levels))
    return rgcv.additive(pd.DataFrame({"id": np.repeat(levels, 20), "y": y}), formula=formula, replicates=50)


@pytest.mark.parametrize("formula", ["y ~ re(id)", "y ~ C(id)"])
@pytest.mark.parametrize(
    ("levels", "last"),
    [(["01", "02", "06"], 6), (["01", "02", "06"], 6.0), ([1, 2, 6], "06"), (["FALSE", "TRUE"], True)],
)
def test_a_label_matches_what_a_file_makes_of_it(levels, last, formula, tmp_path):
    fitted(levels, formula).save(tmp_path / "model.json")
    predicted = rgcv.load(tmp_path / "model.json").predict({"id": [last]})
    assert predicted == pytest.approx(len(levels) - 1, abs=0.1)


def test_texts_that_differ_stay_apart():
    model = fitted(["1.1", "1.10", "2"], "y ~ id")
    assert model.predict({"id": ["1.10"]}) == pytest.approx(1, abs=0.1)
    with pytest.raises(rgcv.InputError, match="could be the level"):
        model.predict({"id": [1.1]})
    with pytest.raises(rgcv.InputError, match="did not occur"):
        model.predict({"id": ["2.0"]})


@pytest.mark.parametrize("response", ["poisson", "negative-binomial", "gamma"])
def test_the_range_of_a_new_value_holds_the_prediction_far_from_the_data(response):
    x = np.linspace(0, 1, 200)
    y = 1 + np.random.default_rng(0).poisson(np.exp(2 + np.sin(7 * x)))
    model, far = rgcv.smooth(x, y, response=response, replicates=50), np.array([0.5, 1.5, 3, 10, 60])
    low, high = model.predict_band(far, observation=True)
    assert np.all((low <= model.predict(far)) & (model.predict(far) <= high) & np.isfinite(high))


def test_a_response_given_as_a_family_is_pointed_out():
    with pytest.raises(rgcv.InputError, match="response='poisson'"):
        rgcv.additive({"x": np.arange(50.0)}, np.arange(50) % 7, family="poisson")


def test_a_product_of_numbers_and_labels_is_drawn_as_lines():
    rng = np.random.default_rng(0)
    table = {"z": rng.uniform(size=90), "g": np.repeat(list("abc"), 30), "y": rng.normal(size=90)}
    figure = rgcv.additive(table, formula="y ~ z * g", replicates=50).plot()
    (axes,) = (each for each in figure.axes if each.get_xlabel() == "z:g")
    assert [line.get_label() for line in axes.lines] == list("abc")
