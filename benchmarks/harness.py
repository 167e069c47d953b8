"""What every benchmark shares: timing, peak memory, R, test pictures and table rows."""

import itertools
import multiprocessing
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

SHARED = Path(__file__).resolve().parents[2] / "shared"
PHOTOGRAPHS = (
    "camera",
    "astronaut",
    "coins",
    "chelsea",
    "coffee",
    "rocket",
    "moon",
    "brick",
    "clock",
    "text",
)


class Timing(NamedTuple):
    """One row of the speed table. `target` is the largest ratio we aim for, at the usual size."""

    job: str
    seconds: float
    peer: str
    peer_seconds: float
    target: float | None = None
    peak_mb: float | None = None
    note: str = ""


def timed(call, repeats=1):
    """The best wall time of `call()`, and its result."""
    best = np.inf
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        best = min(best, time.perf_counter() - start)
    return best, result


def in_turn(*calls, rounds=3):
    """The least CPU time of each call, with one thread. They take turns, so that a busy machine slows all alike."""
    seconds = np.empty((rounds, len(calls)))
    with threadpool_limits(1):
        for place in np.ndindex(seconds.shape):
            start = time.process_time()
            calls[place[1]]()
            seconds[place] = time.process_time() - start
    return seconds.min(axis=0).tolist()


def peak_mb():
    """This process's peak resident memory. ru_maxrss would start from the parent's peak."""
    (line,) = (
        line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM")
    )
    return int(line.split()[1]) / 1024


def _measured(function, arguments):
    return function(*arguments), peak_mb()


def isolated(function, *arguments):
    """Run a module-level function in a new process (Linux); return its result and peak resident MB."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measured, function, arguments).result()


def run_r(script, *arguments, timeout=None):
    """The numbers that an R script prints."""
    command = ["Rscript", "--vanilla", "-e", script, *map(str, arguments)]
    output = subprocess.run(command, check=True, capture_output=True, text=True, timeout=timeout).stdout
    return np.array(output.split(), dtype=float)


def photograph(name, colour=False):
    """One of scikit-image's bundled pictures, as floats from 0 to 1."""
    from skimage import color, data, util

    image = util.img_as_float64(getattr(data, name)())
    return color.rgb2gray(image) if image.ndim == 3 and not colour else image


def psnr(image, truth, peak=1.0):
    return float(10 * np.log10(peak**2 / np.mean((image - truth) ** 2)))


def print_table(header, rows):
    """Print Markdown, ready for the docs."""
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
    print()
