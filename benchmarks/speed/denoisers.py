"""`rgcv.denoise` with all diagnostics, beside one pass of scikit-image's NL-means, and its calibration."""

import math
from collections.abc import Iterator

import numpy as np
from skimage import restoration

import rgcv_framework as rgcv
from benchmarks.harness import Timing, in_turn, isolated, peak_mb, photograph

SIGMA = 0.05
GRID_POINTS = 30
NL_MEANS = {"patch_size": 5, "patch_distance": 6}
ONE_PASS = "one pass of NL-means"


def noisy_photograph(rows, columns, colour=False):
    picture = photograph("astronaut", colour)
    more = [(0, rows - len(picture)), (0, columns - len(picture))] + [(0, 0)] * colour
    y = np.pad(picture, more, "symmetric")
    rng = np.random.default_rng(0)
    for row in y:
        row += SIGMA * rng.normal(size=row.shape)
    return y


def denoised(y, family="patch", colour=False):
    selection = rgcv.denoise(y, family, channel_axis=2 if colour else None, workers=1)
    return selection.fit, selection.interval(), selection.verdict


def compile_loops(family="patch", colour=False):
    denoised(noisy_photograph(512, 512, colour)[:64, :64], family, colour)


def beside_one_pass(side, family, colour):
    """Seconds for ours and for the peer, and the peak memory before the peer has run."""
    compile_loops(family, colour)
    y = noisy_photograph(side, side, colour)
    (first,), peak = in_turn(lambda: denoised(y, family, colour), rounds=1), peak_mb()
    calls = [lambda: restoration.denoise_nl_means(y, **NL_MEANS, channel_axis=2 if colour else None)]
    if side > 512:
        return first, *in_turn(*calls, rounds=1), peak
    return *in_turn(lambda: denoised(y, family, colour), *calls), peak


def beside_calibration():
    compile_loops()
    y = noisy_photograph(512, 512)
    grid = {"h": np.geomspace(0.3, 3, GRID_POINTS) * SIGMA} | {
        name: [value] for name, value in NL_MEANS.items()
    }

    def calibrated():
        return restoration.calibrate_denoiser(y, restoration.denoise_nl_means, grid)(y)

    return in_turn(lambda: denoised(y), calibrated, rounds=1)


def beside_one_application():
    compile_loops()
    y = noisy_photograph(2048, 2048)
    smoother = rgcv.family("patch").bind(rgcv.denoise(y, "tikhonov", workers=1).design)
    return in_turn(lambda: denoised(y), lambda: smoother.apply(y, 1.0), rounds=1)


def stack_beside_plane():
    compile_loops()
    picture, plane = photograph("astronaut"), noisy_photograph(1024, 2048)
    stack = np.stack([picture[shift : shift + 256, 100:356] for shift in range(32)])
    stack += SIGMA * np.random.default_rng(0).normal(size=stack.shape)
    return in_turn(lambda: denoised(stack), lambda: denoised(plane), rounds=2)


def whole_photograph():
    compile_loops(colour=True)
    y = noisy_photograph(4000, 6000, colour=True)
    return in_turn(lambda: denoised(y, colour=True), rounds=1)[0]


def run(scale: int) -> Iterator[Timing]:
    side = round(512 * math.sqrt(scale))
    for family, colour in [(name, False) for name in ("patch", "wavelet", "tv", "nlmeans")] + [
        ("patch", True)
    ]:
        (seconds, peer_seconds, peak), _ = isolated(beside_one_pass, side, family, colour)
        job = f"denoise, {family}, {side} x {side} {'colour' if colour else 'grey'}"
        yield Timing(
            job, seconds, ONE_PASS, peer_seconds, 4 if family == "patch" and not colour else None, peak
        )

    if scale > 1:
        seconds, peak = isolated(whole_photograph)
        note = "the aim is under 4 GB"
        yield Timing("denoise, patch, 4000 x 6000 colour", seconds, "none", math.nan, None, peak, note)
        return
    seconds, peer_seconds = beside_calibration()
    peer = f"calibrate_denoiser, NL-means, {GRID_POINTS} values"
    yield Timing("denoise, patch, 512 x 512 grey", seconds, peer, peer_seconds, 0.5)
    (seconds, once), peak = isolated(beside_one_application)
    yield Timing("denoise, patch, 2048 x 2048 grey", seconds, "one application", once, 2, peak)
    (seconds, plane), peak = isolated(stack_beside_plane)
    yield Timing("denoise, patch, 32 x 256 x 256", seconds, "the same on 1024 x 2048", plane, 2, peak)
