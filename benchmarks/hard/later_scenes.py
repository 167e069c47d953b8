"""More hard scenes."""

import io

import numpy as np
from PIL import Image
from scipy import ndimage

from .scenes import (
    COLUMN,
    RADIUS,
    ROW,
    SIDE,
    blur,
    cells,
    counts,
    crop,
    field,
    modules,
    page,
    points,
    shared,
    strokes,
    wave,
    white,
)


def as_jpeg(rng):
    truth, file = crop("coffee", rng, colour=True), io.BytesIO()
    noisy = np.clip(truth + rng.normal(0, 14, truth.shape), 0, 255).round().astype(np.uint8)
    Image.fromarray(noisy).save(file, "JPEG", quality=92)
    return np.asarray(Image.open(file), dtype=float), truth


def rotated(rng):
    truth = crop("camera", rng)
    return truth + ndimage.rotate(
        rng.normal(0, 14, truth.shape), 20, reshape=False, order=1, mode="mirror"
    ), truth


def rings(rng):
    centres = points(rng, 700, 1.0, 0)
    radius = np.hypot(*np.mgrid[-6:7, -6:7])
    return counts(
        12 + 60 * ndimage.convolve(centres, np.exp(-((radius - 3.5) ** 2))), rng, gain=1.5, read=2.0
    )


def two_stains(rng):
    dense, sparse = 8 + points(rng, 3000, 250, 1.1), 4 + points(rng, 12, 30_000, 7)
    return counts(np.stack([dense, sparse, 6 + 80 * blur(strokes(rng, 80, 70, 0.05), 1.1)], axis=-1), rng)


LATER_SCENES = {
    "tilted print": lambda rng: white(
        ndimage.rotate(page(rng, 13), 7, reshape=False, order=1, mode="wrap"), 7, rng
    ),
    "print under uneven light": lambda rng: white(page(rng, 14) * (0.4 + 0.6 * COLUMN / SIDE), 4, rng),
    "print in photons": lambda rng: counts(page(rng, 12, paper=400, ink=40), rng),
    "graph paper": lambda rng: white(220 - 70 * ((ROW % 5 == 0) | (COLUMN % 5 == 0)), 6, rng),
    "maze": lambda rng: white(40 + 170 * (np.abs(field(rng, 1.8)) < 0.4), 8, rng),
    "grey tiles": lambda rng: white(40 + 60 * (modules(rng, 4) + modules(rng, 3) + modules(rng, 6)), 6, rng),
    "fringes": lambda rng: counts(120 + 90 * np.cos(COLUMN * 1.4 + 5 * field(rng, 14)), rng),
    "moire": lambda rng: white(128 + 35 * wave(3.7, 0.2) + 35 * wave(3.9, 0.3), 7, rng),
    "wood grain": lambda rng: white(130 + 28 * field(rng, (7, 0.9)), 5, rng),
    "canvas under a picture": lambda rng: white(
        crop("chelsea", rng) * (1 + 0.2 * wave(4, 0) * wave(4.5, 1.57)), 4, rng
    ),
    "spots on a glow": lambda rng: counts(
        20 + 500 * np.exp(-((RADIUS / 70) ** 2)) + points(rng, 2500, 500, 1.1), rng
    ),
    "dark granules": lambda rng: white(np.maximum(200 - points(rng, 3000, 500, 1.2), 20), 5, rng),
    "vesicles": rings,
    "three stains": two_stains,
    "honeycomb": lambda rng: white(60 + 130 * np.tanh(np.diff(cells(rng, 900)[0])[..., 0] / 2), 7, rng),
    "ragged fibres": lambda rng: counts(
        10 + 200 * blur(strokes(rng, 500, 25, 0.3), 0.8), rng, gain=3.0, black=200
    ),
    "clouds": lambda rng: white(60 * np.exp(0.35 * field(rng, 1.2) + 0.4 * field(rng, 5)), 5, rng),
    "bricks in faint noise": lambda rng: white(crop("brick", rng), 3, rng),
    "tissue": lambda rng: white(crop("immunohistochemistry", rng, colour=True), 6, rng),
    "compressed photograph": as_jpeg,
    "rotated photograph": rotated,
    "cells in blurred noise": lambda rng: shared(
        50 + 120 * blur(1.0 * (field(rng, 9) > 0.4), 2), 14, 1.3, rng
    ),
}
