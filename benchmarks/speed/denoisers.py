"""`rgcv.denoise` with all diagnostics, beside scikit-image's calibration and beside one application."""

import math
from collections.abc import Iterator

import numpy as np
from skimage import restoration

import rgcv_framework as rgcv
from benchmarks.harness import Timing, isolated, photograph, timed

SIGMA = 0.05
GRID_POINTS = 30
PEER = f"calibrate_denoiser, NL-means, {GRID_POINTS} values"


def noisy_photograph(rows, columns, colour=False):
    picture = photograph("astronaut", colour)
    more = [(0, rows - len(picture)), (0, columns - len(picture))] + [(0, 0)] * colour
    y = np.pad(picture, more, "symmetric")
    rng = np.random.default_rng(0)
    for row in y:
        row += SIGMA * rng.normal(size=row.shape)
    return y


def denoised(y, family="patch"):
    selection = rgcv.denoise(y, family, channel_axis=2 if y.ndim == 3 else None)
    return selection.fit, selection.interval(), selection.verdict, selection


def whole_call(rows, columns, colour=False, family="patch", then_apply=False):
    """Seconds for the whole call and, if asked, for one more application of the chosen denoiser."""
    denoised(noisy_photograph(512, 512, colour)[:64, :64], family)
    y = noisy_photograph(rows, columns, colour)
    seconds, (*_, selection) = timed(lambda: denoised(y, family))
    if not then_apply:
        return seconds, math.nan
    smoother = rgcv.family(family).bind(selection.design)
    return seconds, timed(lambda: smoother.apply(y, selection.h))[0]


def calibration_seconds(y):
    grid = {
        "h": np.geomspace(0.3, 3, GRID_POINTS) * SIGMA,
        "patch_size": [5],
        "patch_distance": [6],
        "channel_axis": [2 if y.ndim == 3 else None],
    }
    return timed(lambda: restoration.calibrate_denoiser(y, restoration.denoise_nl_means, grid)(y))[0]


def run(scale: int) -> Iterator[Timing]:
    side = round(512 * math.sqrt(scale))
    note = "" if scale == 1 else "the peer would take over a minute"
    for colour, families in ((False, ("patch", "wavelet", "tv", "nlmeans")), (True, ("patch",))):
        peer_seconds = math.nan if note else calibration_seconds(noisy_photograph(side, side, colour))
        for family in families:
            (seconds, _), peak = isolated(whole_call, side, side, colour, family)
            job = f"denoise, {family}, {side} x {side} {'colour' if colour else 'grey'}"
            yield Timing(job, seconds, PEER, peer_seconds, 0.5 if family == "patch" else None, peak, note)

    if scale == 1:
        (seconds, once), peak = isolated(whole_call, 2048, 2048, False, "patch", True)
        yield Timing("denoise, patch, 2048 x 2048 grey", seconds, "one application", once, 2.0, peak)
    else:
        (seconds, _), peak = isolated(whole_call, 4000, 6000, True)
        note = "the aim is under 4 GB"
        yield Timing("denoise, patch, 4000 x 6000 colour", seconds, "none", math.nan, None, peak, note)
