"""What every task does with the forms in which users hold their data and plugins."""

import types

import numpy as np
import pandas as pd
import pytest

import rgcv_framework as rgcv
from rgcv_framework.registry import registry
from rgcv_framework.testing import check_family

RNG = np.random.default_rng(0)
X = np.linspace(0, 1, 80)
Y = np.sin(6 * X) + RNG.normal(0, 0.2, 80)
IMAGE = np.sin(np.arange(32) / 4) + RNG.normal(0, 0.1, (32, 32))


def test_select_predicts_at_dates_in_any_unit():
    days = np.datetime64("2020-01-01") + np.arange(80)
    selection = rgcv.select(Y, "spline", days, replicates=0)
    assert selection.predict(days.astype("M8[ns]")) == pytest.approx(selection.fit)
    assert selection.to_dict()["task"] == "select"


def test_grids_keep_their_labels(tmp_path):
    series = pd.Series(Y, index=pd.date_range("2020", periods=80), name="flow")
    frame = pd.DataFrame(IMAGE, index=np.arange(32) * 5, columns=np.arange(32) / 2)
    curve, image = rgcv.select(series, "kernel"), rgcv.denoise(frame, "kernel")
    assert curve.fit.name == "flow"
    assert curve.band().low.index.equals(series.index)
    assert image.fit.index.equals(frame.index)
    assert image.at(2.0).columns.equals(frame.columns)
    for selection in (curve, image):
        selection.report(tmp_path / "report.html")


def test_single_columns_are_taken_as_vectors():
    selection = rgcv.smooth(X[:, None], Y[:, None], replicates=0)
    assert selection.predict(X[:, None]).shape == selection.fit.shape == Y.shape


def test_sigma_may_be_an_array_without_axes():
    assert rgcv.smooth(X, Y, sigma=np.array(0.2)).sigma == pytest.approx(0.2)


@pytest.mark.parametrize(
    "call",
    [
        lambda: rgcv.denoise([[1, 2], [3]]),
        lambda: rgcv.deconvolve([[1, 2], [3]], [[1]]),
        lambda: rgcv.select([10**400, 1, 2, 3], "kernel"),
        lambda: rgcv.select(Y, "spline", np.zeros((80, 0))),
        lambda: rgcv.smooth(X, Y, noise=Y),
        lambda: rgcv.smooth(X, Y, criterion=Y),
        lambda: rgcv.additive(X, Y, noise=Y),
        lambda: rgcv.regularize(np.eye(80), Y, noise=Y),
        lambda: rgcv.compare(rgcv.smooth(X, Y, replicates=0)),
    ],
)
def test_bad_input_is_an_input_error(call):
    with pytest.raises(rgcv.InputError):
        call()


@pytest.mark.parametrize("family", ["kernel", "wavelet", "tv", "nlmeans", "patch"])
def test_a_huge_h_gives_a_finite_fit(family):
    assert np.isfinite(rgcv.denoise(IMAGE, family, replicates=0).at(1e300)).all()


def test_wavelet_edf_survives_very_faint_noise():
    rows, columns = np.mgrid[-48:48, -40:56]
    image = np.exp(-(rows**2 + columns**2) / 300) + np.random.default_rng(1).normal(0, 1e-7, rows.shape)
    assert 0.9 * image.size < rgcv.denoise(image, "wavelet", sigma=1e-7).edf < 1.01 * image.size


class CurvesOnly:
    name = "curves-only"

    def __init__(self, power=2):
        self.power = power

    def bind(self, design):
        def apply(v, h):
            kernel = np.exp(-(np.abs(np.subtract.outer(design.x, design.x) / h) ** self.power))
            return kernel @ v / kernel.sum(axis=1)

        return types.SimpleNamespace(bounds=(0.01, 1.0), apply=apply)


def test_a_configured_instance_can_be_registered(monkeypatch):
    monkeypatch.setattr(registry(), "entries", list(registry().entries))
    instance = CurvesOnly(power=1)
    rgcv.register(instance)
    assert rgcv.family("curves-only") is instance


def test_the_kit_only_warns_of_data_that_a_family_is_not_meant_for():
    with pytest.warns(UserWarning, match="an image"):
        check_family(CurvesOnly)
    with pytest.raises(AssertionError, match="fails on your data"):
        check_family(CurvesOnly, IMAGE)
