"""What must hold for every task: units, order and workers do not matter, and inputs stay as they were."""

import numpy as np
import pytest
from scipy import ndimage

import rgcv_framework as rgcv

RNG = np.random.default_rng(11)
POINTS = RNG.random((120, 2))
VALUES = np.sin(7 * POINTS[:, 0]) + np.cos(5 * POINTS[:, 1]) + 0.2 * RNG.normal(size=120)
ROWS, COLUMNS = np.mgrid[:45, :45]
IMAGE = np.sin(ROWS / 6) + (COLUMNS > 20) + 0.2 * RNG.normal(size=(45, 45))
BLUR = ndimage.gaussian_filter1d(np.eye(120), 2.0)
SIGNAL = BLUR @ np.sin(np.arange(120) / 9) + 0.1 * RNG.normal(size=120)
PSF = np.outer([1, 2, 1], [1, 2, 1]) / 16

TABLE_TASKS = {
    **{
        name: lambda x, y, name=name, **options: rgcv.smooth(x[:, 0], y, name, **options)
        for name in ("spline", "local", "window")
    },
    "thin-plate": rgcv.smooth,
    "additive": rgcv.additive,
}
TASKS = {
    **{
        name: (VALUES, lambda y, task=task, **options: task(POINTS, y, **options))
        for name, task in TABLE_TASKS.items()
    },
    **{
        name: (IMAGE, lambda y, name=name, **options: rgcv.denoise(y, name, **options))
        for name in ("kernel", "tikhonov", "wavelet", "tv", "nlmeans", "patch")
    },
    "deconvolve": (IMAGE, lambda y, **options: rgcv.deconvolve(y, PSF, **options)),
    "regularize": (SIGNAL, lambda y, **options: rgcv.regularize(BLUR, y, **options)),
}


def assert_same(first, second, fit=None):
    np.testing.assert_allclose(second.fit if fit is None else fit, first.fit, atol=2e-3)
    assert second.edf == pytest.approx(first.edf, rel=5e-3)
    assert second.verdict == first.verdict


@pytest.mark.parametrize("name", TASKS)
def test_units_of_y_and_workers_do_not_matter_and_y_is_untouched(name):
    data, task = TASKS[name]
    y = data.copy()
    plain = task(y, workers=1)
    np.testing.assert_array_equal(y, data)
    assert y.flags.writeable
    threaded = task(y, workers=2)
    np.testing.assert_allclose(threaded.fit, plain.fit, atol=1e-9)
    np.testing.assert_allclose(threaded.choices, plain.choices, rtol=1e-5)
    # Ridge regression shrinks towards zero, so an offset is no change of units there.
    for scale, offset in [(1e-6, 0.0), (1e6, 0.0), (1.0, 0.0 if name == "regularize" else 1e6)]:
        converted = task(scale * y + offset)
        assert_same(plain, converted, (converted.fit - offset) / scale)
        assert converted.regret / scale**2 == pytest.approx(plain.regret, rel=0.05)


@pytest.mark.parametrize("name", TABLE_TASKS)
def test_row_order_and_units_of_x_and_weights_do_not_matter(name):
    task, order = TABLE_TASKS[name], np.random.default_rng(0).permutation(120)
    x = POINTS.copy()
    plain = task(x, VALUES)
    np.testing.assert_array_equal(x, POINTS)
    shuffled = task(POINTS[order], VALUES[order])
    assert_same(plain, shuffled, shuffled.fit[np.argsort(order)])
    np.testing.assert_allclose(shuffled.interval(), plain.interval(), rtol=1e-3)
    assert_same(plain, task(1e4 * POINTS - 5e4, VALUES))
    assert_same(plain, task(POINTS, VALUES, weights=np.full(120, 1000.0)))


def awkward(shape):
    rng = np.random.default_rng(5)
    noise = rng.normal(size=shape)
    spike = np.arange(noise.size).reshape(shape) == 17
    return {
        "zero": np.zeros(shape),
        "constant": np.full(shape, 1e9),
        "noise": noise,
        "spike": 1.0 * spike,
        "outlier": noise + 1e12 * spike,
        "binary": 1.0 * (noise > 0),
        "ramp": np.indices(shape).sum(axis=0) * 1.0,
        "huge": 1e55 * noise,
        "tiny": 1e-55 * noise,
        "overflowing": 1e300 * noise,
        "last digit": 1 + 2e-16 * (noise > 0),
        "cauchy": rng.standard_cauchy(shape),
    }


@pytest.mark.parametrize("name", TASKS)
def test_finite_input_gives_a_finite_result_or_an_input_error(name):
    data, task = TASKS[name]
    answered = 0
    for kind, y in awkward(data.shape).items():
        try:
            chosen = task(y, replicates=20)
        except rgcv.InputError:
            continue
        answered += 1
        numbers = [
            chosen.fit,
            *chosen.band(),
            chosen.h,
            chosen.edf,
            chosen.sigma,
            chosen.risk,
            chosen.regret,
            chosen.sd,
        ]
        assert all(np.isfinite(values).all() for values in numbers), kind
        assert chosen.reasons
    assert answered >= 10
