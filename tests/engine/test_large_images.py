"""Selecting on a sample of tiles, in memory and through Dask."""

import os
import threading
import time

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from scipy import ndimage, optimize
from skimage import data

import rgcv_framework as rgcv


def scene(repeats):
    clean = np.tile(
        np.block([[data.camera(), data.moon()], [data.brick(), data.camera().T]]) / 255, (repeats, repeats)
    )
    return clean, clean + 0.1 * np.random.default_rng(0).standard_normal(clean.shape)


def gaussian(v, h):
    return ndimage.gaussian_filter(v, h)


def test_the_interval_carries_the_error_of_sampling():
    clean, image = scene(1)
    best = optimize.minimize_scalar(lambda h: np.mean((gaussian(image, h) - clean) ** 2), bounds=(0.5, 3)).x
    runs = [rgcv.denoise(image, gaussian, bounds=(0.3, 10), sigma=0.1, rng=seed) for seed in range(20)]
    assert sum(run.contains(best) for run in runs) >= 17
    assert 0.7 < np.mean([run.sd for run in runs]) / np.std([run.h for run in runs]) < 1.8
    assert np.mean([run.risk for run in runs]) == pytest.approx(np.mean((runs[0].fit - clean) ** 2), rel=0.1)


def test_four_megapixels_cost_under_two_applications():
    _, image = scene(2)
    sizes = []
    chosen = rgcv.denoise(
        image, lambda v, h: sizes.append(v.size) or gaussian(v, h), bounds=(0.3, 10), sigma=0.1
    )
    assert sum(sizes) < 2 * image.size
    np.testing.assert_array_equal(chosen.fit, gaussian(image, chosen.h))


def test_a_smoother_that_reaches_across_the_tiles_is_selected_on_the_whole():
    rng = np.random.default_rng(0)
    image = 20 * gaussian(rng.standard_normal((900, 900)), 25) + rng.standard_normal((900, 900))
    focused = rgcv.denoise(image, "kernel", noise=rgcv.Noise(shape=image.shape, sigma=1.0))
    assert focused.h == pytest.approx(rgcv.denoise(image, "kernel", sigma=1.0).h, rel=0.06)


@pytest.mark.parametrize(
    ("family", "bounds"), [("tikhonov", None), ("tv", None), ("patch", None), (gaussian, (0.3, 10))]
)
def test_a_dask_array_gives_a_lazy_result_without_seams(family, bounds):
    _, image = scene(1)
    image = image[200:500, 300:620]
    chosen = rgcv.denoise(da.from_array(image, chunks=150), family, sigma=0.1, bounds=bounds)
    assert isinstance(chosen.fit, da.Array)
    whole = rgcv.denoise(image, family, sigma=0.1, bounds=bounds)
    assert chosen.h == pytest.approx(whole.h)
    assert np.abs(chosen.fit.compute() - whole.fit).max() < 0.003


def test_a_dask_arrays_tiles_widen_for_a_smoother_that_reaches_across_them():
    rng = np.random.default_rng(0)
    image = 20 * gaussian(rng.standard_normal((1400, 1400)), 25) + rng.standard_normal((1400, 1400))
    lazy = rgcv.denoise(da.from_array(image, chunks=700), "kernel", sigma=1.0)
    assert lazy.h == pytest.approx(rgcv.denoise(image, "kernel", sigma=1.0).h, rel=0.03)


def test_a_large_dask_array_is_only_sampled():
    clean, tile = scene(1)
    read = []

    def load(block_id=None):
        read.append(block_id)
        return clean[:512, :512] + 0.1 * np.random.default_rng(block_id).standard_normal((512, 512))

    image = da.map_blocks(load, chunks=((512,) * 64,) * 2, meta=np.empty((0, 0)))
    chosen = rgcv.denoise(image, "kernel")
    assert len(set(read)) < 0.1 * 64**2
    assert chosen.contains(rgcv.denoise(tile[:512, :512], "kernel", sigma=0.1).h)
    assert chosen.sigma == pytest.approx(0.1, rel=0.05)
    assert chosen.fit.shape == chosen.band().low.shape == image.shape


@pytest.fixture
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


def test_a_cluster_gives_the_serial_answer_even_if_a_worker_dies(client):
    def slow(v, h):
        time.sleep(0.003)
        return ndimage.gaussian_filter(v, h)

    y = np.sin(np.arange(200) / 15) + 0.3 * np.random.default_rng(0).normal(size=200)
    victim = min(client.run(os.getpid).values())

    def kill_when_busy():
        while not any(client.processing().values()):
            time.sleep(0.01)
        os.kill(victim, 9)

    killer = threading.Thread(target=kill_when_busy, daemon=True)
    killer.start()
    spread = rgcv.select(y, slow, bounds=(0.5, 40), workers=client.get_executor())
    killer.join(10)
    assert victim not in client.run(os.getpid).values()
    np.testing.assert_array_equal(spread.choices, rgcv.select(y, gaussian, bounds=(0.5, 40)).choices)
