import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import rgcv_framework as rgcv
from rgcv_framework.sklearn import AdditiveRegressor, CurveRegressor


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"site": rng.choice(["a", "b"], 150), "dose": rng.uniform(size=150)})
    return frame, np.sin(6 * frame.dose) + 0.3 * (frame.site == "a") + 0.2 * rng.normal(size=150)


@pytest.mark.parametrize("regressor", [CurveRegressor, AdditiveRegressor])
def test_check_estimator(regressor):
    results = check_estimator(regressor(replicates=0), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_labels_and_text_survive(table):
    frame, y = table
    model = AdditiveRegressor().fit(frame, y)
    assert list(model.feature_names_in_) == list(model.selection_.terms) == ["site", "dose"]
    np.testing.assert_allclose(model.predict(frame), rgcv.additive(frame, y).fit)


def test_curve_of_a_named_column(table):
    frame, y = table
    weights = np.linspace(1, 2, len(y))
    model = CurveRegressor(column="dose").fit(frame, y, weights=weights)
    np.testing.assert_allclose(model.predict(frame), rgcv.smooth(frame.dose, y, weights=weights).fit)


def test_in_a_pipeline(table):
    frame, y = table
    pipeline = make_pipeline(StandardScaler(), AdditiveRegressor(replicates=0))
    assert cross_val_score(pipeline, frame[["dose"]], y, cv=3).mean() > 0.8
