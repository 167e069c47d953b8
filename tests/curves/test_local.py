import numpy as np
import pytest

import rgcv_framework as rgcv
from rgcv_plugins.grids.kernels import KERNELS
from support import dense, design

POSITIVE = [name for name, kernel in KERNELS.items() if kernel.positive]


def bound(x, weights=None, **options):
    return rgcv.family("local", **options).bind(design(x.shape, x=x, weights=weights))


def least_squares(x, y, weights, targets, h, kernel="gaussian", degree=1):
    def at(target):
        roots = np.sqrt(weights * KERNELS[kernel].weights((x - target) / h))
        return np.linalg.lstsq(roots[:, None] * np.vander((x - target) / h, degree + 1), roots * y)[0][-1]

    return np.array([at(target) for target in targets])


@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.parametrize("kernel", POSITIVE)
def test_is_weighted_least_squares(kernel, degree):
    g = np.random.default_rng(0)
    x, y, new = g.random(90).round(2), g.normal(size=90), g.uniform(0.1, 0.9, 10)
    weights, h = (
        (0.5 + g.random(90)) * ((np.arange(90) % 7 > 0) | (abs(x - 0.5) > 0.4)),
        0.0713 / KERNELS[kernel].spread,
    )
    smoother = bound(x, weights, kernel=kernel, degree=degree)
    expected = least_squares(x, y, weights, np.r_[x, new], h, kernel, degree)
    np.testing.assert_allclose(np.r_[smoother.apply(y, h), smoother.predict(y, h, new)], expected, atol=1e-9)
    matrix = dense(lambda v: smoother.apply(v, h), (90,))
    np.testing.assert_allclose(smoother.diagonal(h), np.diag(matrix), atol=1e-10)
    np.testing.assert_allclose(smoother.apply_block(np.eye(90), h), matrix.T, atol=1e-12)


@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.parametrize(
    ("kernel", "share"), [("gaussian", 2e-3), ("biweight", 2e-3), ("epanechnikov", 0.01), ("rectangle", 0.1)]
)
def test_many_points_are_fitted_to_a_small_share_of_the_error(kernel, share, degree):
    g = np.random.default_rng(1)
    x = g.normal(size=6000)
    y, h = np.sin(2 * x) + g.normal(size=x.size), 0.15 / KERNELS[kernel].spread
    smoother, rows = bound(x, kernel=kernel, degree=degree), np.argsort(x)[np.r_[:20, 20:6000:100]]
    errors = smoother.apply(y, h)[rows] - least_squares(x, y, 1.0, x[rows], h, kernel, degree)
    assert np.sqrt(np.mean(errors**2 / smoother.diagonal(h)[rows])) < share
    units = (np.arange(x.size) == rows[:, None]).astype(float)
    diagonal = np.diag(smoother.apply_block(units, h)[:, rows])
    np.testing.assert_allclose(smoother.diagonal(h)[rows], diagonal, rtol=3 * share)


@pytest.mark.parametrize("n", [80, 3000])
@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.parametrize("kernel", KERNELS)
def test_gaps_and_edges_stay_sound(kernel, degree, n):
    g = np.random.default_rng(2)
    x = np.r_[g.random(n // 2), 5 + g.random(n // 2), 3, 3 + 1e-10]
    y, new = g.uniform(-1, 1, x.size), np.linspace(0, 6, 301)
    smoother = bound(x, kernel=kernel, degree=degree)
    for h in np.geomspace(*smoother.bounds, 5):
        assert np.abs(smoother.predict(y, h, new[(new > x.min()) & (new < x.max())])).max() < 4
        assert np.abs(smoother.apply(y, h)).max() < 2
        line = 3 + min(degree, 1) * x
        np.testing.assert_allclose(smoother.apply(line, h), line, atol=1e-6)
        np.testing.assert_allclose(
            smoother.predict(line, h, 2 * new - 3), 3 + min(degree, 1) * (2 * new - 3), atol=1e-4
        )


def test_known_density_is_girards_estimate():
    g = np.random.default_rng(3)
    x = np.sqrt(3 * (np.arange(150) + 0.5) / 150 + 1) - 1
    y, h = np.sin(6 * x) + 0.2 * g.normal(size=150), 0.2
    family = rgcv.family("local", kernel="biweight", density=lambda t: 2 * (1 + t) / 3)
    matrix = KERNELS["biweight"].weights((x[:, None] - x) / h) / (150 * h * 2 * (1 + x[:, None]) / 3)
    result = rgcv.smooth(x, y, family, focus=np.abs(x - 0.5) < 0.3)
    np.testing.assert_allclose(result.at(h), matrix @ y, atol=1e-12)
    np.testing.assert_allclose(result.study.problem.smoother.diagonal(h), np.diag(matrix))
    assert 0.1 < result.h < 0.6


def test_derivatives_follow_the_signal():
    g = np.random.default_rng(4)
    x, new = g.random(4000), np.linspace(0.2, 0.8, 7)
    smoother, y = bound(x, degree=2), np.sin(4 * x) + 0.01 * g.normal(size=4000)
    np.testing.assert_allclose(smoother.predict(y, 0.05, new, 1), 4 * np.cos(4 * new), atol=0.05)
    np.testing.assert_allclose(smoother.predict(y, 0.05, new, 2), -16 * np.sin(4 * new), atol=1)


def test_cross_validation_is_leaving_one_out():
    g = np.random.default_rng(5)
    x = g.random(60)
    y = np.sin(6 * x) + 0.3 * g.normal(size=60)
    result = rgcv.smooth(x, y, "local", criterion="cv", replicates=0)
    left_out = [
        least_squares(x, y, 1.0 - unit, [t], result.h)[0] for t, unit in zip(x, np.eye(60), strict=True)
    ]
    assert result.score == pytest.approx(np.mean((y - left_out) ** 2), rel=1e-4)


@pytest.mark.parametrize(
    "options", [{"degree": 3}, {"kernel": "box"}, {"density": 1}, {"density": abs, "degree": 1}]
)
def test_refuses_bad_options(options):
    with pytest.raises(rgcv.InputError):
        rgcv.family("local", **options)
