import numpy as np
import pytest
from skimage import data

import rgcv_framework as rgcv
from noise.helpers import fit

SCENE = data.camera()[40:200, 150:310] / 255
DRAWS = {
    "normal": lambda rng: rng.normal(size=SCENE.shape),
    "uniform": lambda rng: np.sqrt(3) * rng.uniform(-1, 1, SCENE.shape),
    "laplace": lambda rng: rng.laplace(size=SCENE.shape) / np.sqrt(2),
    "outliers": lambda rng: rng.normal(size=SCENE.shape) * np.where(rng.random(SCENE.shape) < 0.01, 8, 1),
}


def noisy(kind, seed=0):
    return SCENE + 0.07 * DRAWS[kind](np.random.default_rng(seed))


@pytest.mark.parametrize(("kind", "sign"), [("normal", 0), ("uniform", -1), ("laplace", 1)])
@pytest.mark.parametrize("options", [{}, {"model": "white", "sigma": 0.07}])
def test_kurtosis_is_seen_only_where_there_is_some(kind, sign, options):
    assert np.sign(fit(noisy(kind), **options).kurtosis) == sign


@pytest.mark.parametrize("seed", range(3))
def test_laplace_noise_does_not_make_total_variation_falsely_sure(seed):
    chosen = rgcv.denoise(noisy("laplace", seed), "tv", sigma=0.07)
    grid = chosen.h * np.geomspace(0.7, 2, 25)
    best = grid[np.argmin([np.mean((chosen.at(h) - SCENE) ** 2) for h in grid])]
    assert best > 1.05 * chosen.h
    assert chosen.contains(best)
    assert chosen.verdict != "reliable"


def test_outliers_make_only_nonlinear_families_unreliable():
    assert rgcv.denoise(noisy("outliers")).verdict == "unreliable"
    assert rgcv.denoise(noisy("outliers"), "tikhonov").verdict != "unreliable"


@pytest.mark.parametrize("value", [100.0, 1e9])
def test_one_wild_pixel_leaves_the_level_alone(value):
    y = noisy("normal")
    y[10, 10] = value
    assert fit(y).sigma == pytest.approx(0.07, rel=0.06)


def test_patterns_without_noise_get_no_wild_level_and_no_promise():
    i, j = np.mgrid[:128, :128]
    for pattern in (np.sin(i / 3) * np.cos(j / 5), (i + j) % 2 * 1.0):
        chosen = rgcv.denoise(pattern, "tikhonov")
        assert chosen.sigma < 1
        assert chosen.verdict != "reliable"
