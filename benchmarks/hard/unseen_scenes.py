"""Scenes that were written after the method's constants were frozen. Nothing may be tuned on them."""

import numpy as np
from scipy import ndimage
from skimage import data, transform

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
    page,
    points,
    shared,
    strokes,
    white,
)

LAMP = np.exp(-(((ROW - 40) / 150) ** 2) - ((COLUMN - 60) / 130) ** 2)


def gel(rng):
    bands = blur(np.kron(rng.random((SIDE, 8)) ** 40, np.r_[np.zeros(4), np.ones(16), np.zeros(4)]), (1.5, 1))
    return counts(30 + 40 * LAMP + 900 * bands, rng, gain=1.5, read=2.0)


def circuit(rng):
    tracks = sum(
        np.kron(rng.random((SIDE // a, SIDE // b)) < 0.15, np.ones((a, b))) for a, b in ((2, 24), (24, 2))
    )
    return white(60 + 90 * blur(1.0 * (tracks > 0), 0.5), 9, rng)


def spiral_galaxy(rng):
    angle = np.arctan2(ROW - SIDE / 2, COLUMN - SIDE / 2)
    arms = (1.3 + np.cos(2 * angle - 5 * np.log1p(RADIUS))) * np.exp(0.3 * field(rng, 1.5) - RADIUS / 35)
    return counts(12 + 250 * arms + points(rng, 120, 600, 1.3), rng, read=3.0)


def dunes(rng):
    heights = 6 * field(rng, 20) + np.abs(np.sin(COLUMN / 5 + 2 * field(rng, 14)))
    return white(100 * heights, 4, rng)


def scan_of_a_head(rng):
    return shared(200 * transform.resize(data.shepp_logan_phantom(), (SIDE, SIDE)), 6, 0.6, rng)


def muscle(rng):
    fibres = 0.5 + 0.5 * np.cos(ROW / 1.1 + 3 * field(rng, (30, 6)))
    return counts(6 + 70 * LAMP * fibres * (field(rng, (40, 4)) > -0.7), rng)


def contour_map(rng):
    lines = np.exp(-((np.sin(9 * field(rng, 18)) / 0.25) ** 2))
    return white(225 - 150 * blur(lines, 0.5), 7, rng)


def bacteria(rng):
    rods = blur(strokes(rng, 260, 6, 0.05), 1.0)
    return white(90 + 120 * LAMP - 90 * rods + 40 * blur(rods, 2.5), 4, rng)


def grains_of_metal(rng):
    distances, owners = cells(rng, 150)
    shades = rng.uniform(90, 190, 150)[owners[..., 0]]
    return white(shades * (1 - 0.5 * np.exp(-(np.diff(distances)[..., 0] ** 2))), 12, rng)


def photograph_at_dusk(rng):
    return counts(0.5 + crop("rocket", rng) / 16, rng)


def rounded_colour_photograph(rng):
    y, truth = white(20 + 0.8 * crop("chelsea", rng, colour=True), 10, rng)
    return y.round().clip(0, 255), truth


def shadowed_page(rng):
    return white(blur(page(rng, 11, 200, 120), 0.6) * (0.15 + LAMP), 3, rng)


def retina(rng):
    top, left = rng.integers(300, 800, 2)
    return counts(data.retina()[top : top + SIDE, left : left + SIDE, 1] * 1.0, rng, gain=0.5, black=50)


def shifted_frame(rng):
    y, truth = white(crop("coffee", rng), 14, rng)
    return tuple(ndimage.shift(each, (0.4, 0.3), order=1, mode="reflect") for each in (y, truth))


def deep_field(rng):
    top, left = rng.integers(600, size=2)
    return white(data.hubble_deep_field()[top : top + SIDE, left : left + SIDE].mean(axis=2), 12, rng)


def growing_colony(rng):
    centres = points(rng, 40, 1.0, 0)
    frames = [15 + 2500 * blur(centres, 2 + step / 4)[:96, :96] for step in range(10)]
    return counts(np.array(frames), rng)


UNSEEN_SCENES = {
    case.__name__.replace("_", " "): case
    for case in (
        *(gel, circuit, spiral_galaxy, dunes, scan_of_a_head, muscle, contour_map, bacteria, grains_of_metal),
        *(photograph_at_dusk, rounded_colour_photograph, shadowed_page, retina, shifted_frame, deep_field),
        growing_colony,
    )
}
