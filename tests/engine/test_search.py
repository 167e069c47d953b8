"""What the one search does alike for one parameter and for several."""

import numpy as np
import pytest
from scipy import ndimage

import rgcv_framework as rgcv
from rgcv_framework.engine.search import bisection, search


@pytest.mark.parametrize("shape", [(150,), (14, 14)])
@pytest.mark.parametrize("bare", [False, True])
def test_paths_that_start_too_short_widen_to_the_same_replicates(shape, bare, monkeypatch):
    y = np.sin(np.indices(shape).sum(axis=0) * 14 / sum(shape)) + 0.4 * np.random.default_rng(1).normal(
        size=shape
    )
    family = ndimage.gaussian_filter if bare else "kernel"
    options = {"bounds": [(0.4, 12)] * len(shape), "sigma": 0.4, "replicates": 60}
    usual = rgcv.select(y, family, **options)
    for module in (search, bisection):
        monkeypatch.setattr(module, "FIRST_MARGIN", 0.01)
    widened = rgcv.select(y, family, **options)
    np.testing.assert_allclose(widened.interval(), usual.interval(), rtol=0.1)


@pytest.mark.parametrize("columns", [1, 2])
def test_a_second_scale_is_a_rival_minimum(columns):
    rng = np.random.default_rng(2)
    x = np.column_stack([np.linspace(0, 1, 400), rng.random(400)])[:, :columns]
    y = np.sin(5 * x).sum(axis=1) + 0.2 * np.sin(160 * x[:, 0]) + 0.3 * rng.normal(size=400)
    chosen = rgcv.additive(x, y, rgcv.family("spline", knots=150), criterion="gcv")
    (curve, *_), (rival, *_) = chosen.curves, chosen.study.outcome.rivals
    rough, smooth = sorted([rival.edf, chosen.edf], reverse=True)
    assert rough > 50 and smooth < 20
    between = (curve.edf < rough) & (curve.edf > smooth)
    assert curve.score[between].max() > chosen.score + rival.rise


def test_an_iterative_family_is_walked_by_any_task(monkeypatch):
    # The walk seeks the best fit; the solution's h is sought after it, over the whole range.
    monkeypatch.setattr("rgcv_framework.engine.study.concerns_solution", lambda problem: False)
    t = np.linspace(0, 1, 80)
    kernel = np.exp(-((t[:, None] - t) ** 2) / 0.004)
    y = kernel @ np.sin(6 * t) + 0.2 * np.random.default_rng(3).normal(size=80)
    walked, dense = (
        rgcv.select(y, rgcv.family("operator", K=kernel, matrix_free=free), sigma=0.2)
        for free in (True, False)
    )
    assert walked.to_dict()["bounds"][0] > 1e3 * walked.study.problem.smoother.bounds[0]
    assert abs(walked.h - dense.h) < 0.3 * dense.sd


@pytest.mark.parametrize("amplitude", [0.0, 0.7])
def test_residuals_show_hidden_detail_and_only_that(amplitude):
    shown = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x, weights = np.arange(4096), rng.uniform(0.5, 2, 4096)
        y = amplitude * np.sin(x / 10) + rng.normal(size=4096) / np.sqrt(weights)
        design = rgcv.Design(shape=y.shape, weights=weights, noise=rgcv.WhiteNoise(shape=y.shape, sigma=1.0))
        left = rgcv.Residuals(design, y, y, 0)
        shown += [left.hidden_cells(x // 2, 2048, 16) > 0, left.neighbours_agree(x, x ^ 1)]
    assert np.mean(shown) == pytest.approx(float(amplitude > 0), abs=0.05)
