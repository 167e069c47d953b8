"""The library inside other people's programs and installs."""

import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import ndimage
from sklearn.model_selection import cross_val_predict
from threadpoolctl import threadpool_info, threadpool_limits

import rgcv_framework as rgcv
from rgcv_framework.sklearn import AdditiveRegressor, CurveRegressor
from support import ROOT


def test_kernels_compile_where_no_folder_can_hold_a_cache(tmp_path):
    # Files stand where the folders would go, which stops even the superuser.
    shutil.copytree(
        ROOT / "plugins", tmp_path / "site", ignore=shutil.ignore_patterns("__pycache__", "*.egg-info")
    )
    sources = [path for path in (tmp_path / "site").rglob("*.py") if "compiler(" in path.read_text()]
    for path in [tmp_path / "home", *(source.with_name("__pycache__") for source in sources)]:
        path.touch()
    modules = [".".join(path.relative_to(tmp_path / "site").with_suffix("").parts) for path in sources]
    script = f"""
import numpy as np, {", ".join(modules)}, rgcv_plugins.denoisers.patch_kernels
from rgcv_plugins.grids.stencil import relax
x, one = np.zeros(1), np.ones(1)
relax(x, 6 * one, one, 2 * one, one, 0.5)
print(x[0], rgcv_plugins.__file__)"""
    home = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "home"))
    environment = os.environ | home | {"PYTHONPATH": f"{tmp_path / 'site'}{os.pathsep}{ROOT}"}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert result.stdout.startswith(f"2.0 {tmp_path}"), result.stderr


def test_every_kernel_goes_through_the_one_compiler():
    sources = [*(ROOT / "plugins").rglob("*.py"), *(ROOT / "rgcv_framework").rglob("*.py")]
    assert [path.name for path in sources if "jit(" in path.read_text()] == ["compiling.py"]


def noisy_waves(side):
    rows, columns = np.mgrid[:side, :side]
    return np.sin(rows / 9) + columns / 50 + np.random.default_rng(0).normal(0, 0.3, (side, side))


@pytest.mark.parametrize("side", [120, 1100], ids=["whole", "sampled"])
def test_a_masked_dask_array_is_missing_where_masked(side):
    mask = np.random.default_rng(1).random((side, side)) < 0.01
    image = np.ma.array(np.where(mask, -9999, noisy_waves(side)), mask=mask)
    options = {"sigma": 0.3, "replicates": 0, "bounds": (1, 4)}
    lazy = rgcv.denoise(da.from_array(image, chunks=side // 2), "kernel", **options)
    assert np.nanmin(lazy.data) > -5
    part = np.s_[: side // 2, : side // 2]
    expected = ndimage.gaussian_filter(noisy_waves(side), lazy.h)[part]
    assert np.abs(lazy.fit[part].compute() - expected).max() < 0.1


@pytest.mark.parametrize(
    "family",
    [
        rgcv.family("kernel", boundary="periodic"),
        rgcv.family("tikhonov", boundary="periodic"),
        lambda v, h: ndimage.gaussian_filter(v, h, mode=("reflect", "wrap")),
    ],
    ids=["kernel", "tikhonov", "one axis"],
)
def test_a_periodic_family_wraps_around_the_whole_dask_array(family):
    image, options = noisy_waves(240), {"sigma": 0.3, "replicates": 0, "bounds": (0.5, 3)}
    lazy = rgcv.denoise(da.from_array(image, chunks=80), family, **options)
    assert lazy.fit.numblocks[1] > 1
    np.testing.assert_allclose(lazy.fit.compute(), rgcv.denoise(image, family, **options).fit, atol=0.003)


@pytest.fixture
def columns():
    rng = np.random.default_rng(0)
    dose, age, site = rng.random(120), rng.random(120), rng.choice(["a", "b"], 120)
    y = np.sin(6 * dose) + age + (site == "a") + rng.normal(0, 0.2, 120)
    return {"dose": dose, "age": age, "site": site.tolist()}, y


def test_overlapping_fits_give_blas_its_threads_back(columns):
    first_began, second_began, first_ended = (threading.Event() for _ in range(3))

    class Waiting:
        name = "waiting"

        def __init__(self, began, until):
            self.began, self.until = began, until

        def score(self, terms):
            self.began.set()
            assert self.until.wait(60)
            return terms.gcv

    def fit(*events):
        return rgcv.additive(*columns, criterion=Waiting(*events), replicates=0)

    rgcv.additive(*columns, replicates=0)  # loads every BLAS
    with threadpool_limits(2), ThreadPoolExecutor(2) as pool:
        before = threadpool_info()
        first = pool.submit(fit, first_began, second_began)
        assert first_began.wait(60)
        second = pool.submit(fit, second_began, first_ended)
        first.result()
        first_ended.set()
        second.result()
        assert threadpool_info() == before


def test_a_polars_frame_counts_as_the_pandas_one(columns):
    table, y = columns
    polars, pandas = pl.DataFrame(table), pd.DataFrame(table)
    for regressor in (AdditiveRegressor(replicates=0), CurveRegressor(column="dose", replicates=0)):
        expected = regressor.fit(pandas, y).predict(pandas)
        np.testing.assert_allclose(regressor.fit(polars, pl.Series(y)).predict(polars), expected)
    surface = rgcv.smooth(polars[["dose", "age"]], y, replicates=0)
    np.testing.assert_allclose(surface.predict(polars[["age", "dose"]]), surface.fit, atol=1e-6)


@pytest.mark.parametrize("kind", [object, "category"])
def test_a_level_that_one_fold_lacks_has_no_effect(columns, kind):
    table, y = columns
    frame = pd.DataFrame(table | {"site": ["rare", *table["site"][1:]]}).astype({"site": kind})
    predictions = cross_val_predict(AdditiveRegressor(replicates=0), frame, y, cv=2)
    model = rgcv.additive(frame[60:], y[60:], replicates=0)
    over_the_levels = model.predict(frame[60:].assign(dose=frame.dose[0], age=frame.age[0]))
    assert predictions[0] == pytest.approx(over_the_levels.mean())
    np.testing.assert_allclose(predictions[1:60], model.predict(frame[1:60]))


def test_too_large_an_exact_search_is_refused_before_any_search():
    rng = np.random.default_rng(0)
    x, start = rng.random(50_000), time.process_time()
    with pytest.raises(rgcv.InputError, match="pairs of samples"):
        rgcv.smooth(x, np.sin(6 * x) + rng.normal(size=50_000), "window", criterion="cv")
    assert time.process_time() - start < 4
