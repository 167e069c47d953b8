"""A Zarr volume four times the memory limit of a Dask cluster on this machine."""

import tempfile

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import rgcv_framework as rgcv
from benchmarks.harness import Timing, peak_mb, timed

WORKERS, WORKER_BYTES = 2, 512 * 2**20
SIDE, CHUNK, SIGMA = 1024, 128, 0.1


def chunk(block_id):
    z, y, x = (np.arange(CHUNK, dtype="f4") + CHUNK * index for index in block_id)
    truth = np.sin(z / 9)[:, None, None] * np.cos(y / 13)[:, None] + np.sin(x / 7)
    return truth + SIGMA * np.random.default_rng(block_id).standard_normal(truth.shape, dtype="f4")


def run(scale):
    if scale > 1:
        return
    options = {
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "memory_limit": WORKER_BYTES,
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        dask.config.set({"temporary-directory": folder}),
        LocalCluster(n_workers=WORKERS, **options) as cluster,
        Client(cluster) as client,
    ):
        made = da.map_blocks(chunk, chunks=((CHUNK,) * (SIDE // CHUNK),) * 3, meta=np.empty((0, 0, 0), "f4"))
        made.to_zarr(f"{folder}/noisy.zarr")
        volume = da.from_zarr(f"{folder}/noisy.zarr")
        floor, _ = timed(lambda: volume.to_zarr(f"{folder}/copy.zarr"))
        selecting, chosen = timed(lambda: rgcv.denoise(volume, "kernel"))
        writing, _ = timed(lambda: chosen.fit.astype("f4").to_zarr(f"{folder}/denoised.zarr"))
        times = volume.nbytes / (WORKERS * WORKER_BYTES)
        yield Timing(
            f"`kernel`, {SIDE}^3 Zarr volume, {times:.0f} times the cluster's memory",
            selecting + writing,
            "copying the volume",
            floor,
            peak_mb=sum(client.run(peak_mb).values()),
            note=f"selecting took {selecting:.1f} s; sigma read as {chosen.sigma:.3f} (true {SIGMA})",
        )
