"""The options h and edf."""

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage

import rgcv_framework as rgcv

RNG = np.random.default_rng(0)
X = np.sort(RNG.uniform(size=300))
TRUTH = np.sin(8 * X)
Y = TRUTH + RNG.normal(0, 0.3, 300)


def blur(v, h):
    return ndimage.gaussian_filter(v, h)


def test_the_chosen_h_given_back_changes_nothing():
    free = rgcv.smooth(X, Y)
    given = rgcv.smooth(X, Y, h=free.h)
    assert given.h == free.h
    np.testing.assert_allclose(given.fit, free.fit)
    assert given.risk == pytest.approx(free.risk)


@pytest.mark.parametrize("edf", [2, 4, 12.5])
def test_edf_is_the_trace_of_the_smoother(edf):
    result = rgcv.smooth(X, Y, edf=edf)
    matrix = [result.study.problem.apply(unit, result.h) for unit in np.eye(len(X))]
    assert np.trace(matrix) == pytest.approx(edf, abs=0.02)
    np.testing.assert_allclose(rgcv.smooth(X, Y).at(edf=edf), result.fit, atol=1e-6)


@pytest.mark.parametrize("h", [1.0, 40.0, 100.0])
def test_the_risk_holds_what_a_poor_h_costs(h):
    truth = np.sin(np.arange(600) / 25)
    y = truth + np.random.default_rng(1).normal(0, 0.3, 600)
    result = rgcv.select(y, blur, bounds=(0.5, 50), h=h)
    np.testing.assert_allclose(result.fit, blur(y, h))
    assert result.risk == pytest.approx(np.mean((result.fit - truth) ** 2), rel=0.4)
    assert result.verdict != "reliable"
    assert any("h was fixed" in reason for reason in result.reasons)


def test_additive_terms_take_their_own_edf():
    table = {"a": RNG.integers(0, 2, 300), "b": X, "c": RNG.uniform(size=300)}
    result = rgcv.additive(table, Y, edf=[6, 3])
    assert [result.terms[name].edf for name in "bc"] == pytest.approx([6, 3], abs=0.01)
    assert rgcv.additive(table, Y, edf=7).edf == pytest.approx(7)


def test_images_in_memory_and_in_chunks():
    image = np.sin(np.arange(700) / 9)[:, None] + np.random.default_rng(2).normal(0, 0.3, (700, 700))
    assert rgcv.denoise(image[:64, :64], "tv", h=0.25, sigma=0.3).h == 0.25
    assert rgcv.denoise(image[:64, :64], "kernel", h=(1, 3), sigma=0.3).h.tolist() == [1, 3]
    lazy = rgcv.denoise(da.from_array(image), "kernel", edf=10_000, sigma=0.3)
    assert lazy.edf == pytest.approx(10_000, rel=0.02)


@pytest.mark.parametrize(
    "options",
    [{"h": 0}, {"h": "a"}, {"h": [1, 2]}, {"edf": 1}, {"edf": 301}, {"edf": [3, 4]}, {"h": 1, "edf": 3}],
)
def test_impossible_values_are_refused(options):
    with pytest.raises(rgcv.InputError, match=r"h|edf"):
        rgcv.smooth(X, Y, **options)
