"""Hard scenes. Each function of `SCENES` takes a generator and returns the image and its truth."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage, spatial

from benchmarks.harness import photograph

SIDE = 192
ROW, COLUMN = np.indices((SIDE, SIDE), dtype=float)
RADIUS = np.hypot(ROW - SIDE / 2, COLUMN - SIDE / 2)
blur = ndimage.gaussian_filter


def field(rng, width):
    values = blur(rng.standard_normal((SIDE, SIDE)), width, mode="wrap")
    return values / values.std()


def crop(name, rng, colour=False):
    picture = photograph(name, colour)
    top, left = (rng.integers(max(length - SIDE, 0) + 1) for length in picture.shape[:2])
    return 255 * picture[top : top + SIDE, left : left + SIDE]


def points(rng, count, flux, width):
    values = np.zeros((SIDE, SIDE))
    np.add.at(values, tuple(rng.integers(SIDE, size=(2, count))), flux)
    return blur(values, width)


def page(rng, size, paper=235, ink=20, side=SIDE):
    sheet = Image.new("L", (side, side), paper)
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(size)
    for top in range(0, side, round(1.2 * size)):
        words = ("".join(map(chr, rng.integers(97, 123, rng.integers(2, 9)))) for _ in range(side // 10))
        pen.text((-int(rng.integers(size)), top), " ".join(words), fill=ink, font=font)
    return np.asarray(sheet, dtype=float)


def strokes(rng, count, length, bend):
    sheet = Image.new("F", (4 * SIDE, 4 * SIDE))
    pen = ImageDraw.Draw(sheet)
    for _ in range(count):
        angles = rng.uniform(0, 7) + np.cumsum(rng.normal(0, bend, length))
        path = rng.uniform(0, 4 * SIDE, 2) + 4 * np.cumsum(np.c_[np.cos(angles), np.sin(angles)], axis=0)
        pen.line(path.ravel().tolist(), fill=1.0, width=4)
    return np.asarray(sheet).reshape(SIDE, 4, SIDE, 4).mean(axis=(1, 3)).astype(float)


def cells(rng, count):
    """The distances to the two nearest of some random centres, and their numbers."""
    pixels = np.stack([ROW, COLUMN], axis=-1)
    return spatial.KDTree(rng.uniform(0, SIDE, (count, 2))).query(pixels, k=2)


def modules(rng, size):
    return np.kron(rng.integers(2, size=(SIDE // size,) * 2), np.ones((size, size)))


def wave(period, angle):
    return np.cos(2 * np.pi / period * (ROW * np.cos(angle) + COLUMN * np.sin(angle)))


def white(truth, sd, rng):
    return truth + rng.normal(0, sd, truth.shape), truth


def counts(truth, rng, gain=1.0, read=0.0, black=0.0):
    return black + gain * rng.poisson(truth) + rng.normal(0, read, truth.shape), black + gain * truth


def shared(truth, sd, width, rng):
    return truth + sd * field(rng, width), truth


def halftone(rng):
    screen = (wave(5.3, 0.8) + wave(5.3, 0.8 + np.pi / 2) + 2) / 4
    return white(30 + 200 * blur(1.0 * (blur(crop("camera", rng), 2) / 255 > screen), 0.6), 5, rng)


def fingerprint(rng):
    seed = rng.standard_normal((SIDE, SIDE))
    for _ in range(12):
        seed = np.tanh(8 * (blur(seed, 1.2) - blur(seed, 2.2)))
    return white(120 + 70 * blur(seed, 0.6), 8, rng)


def membranes(rng):
    distances, _ = cells(rng, 500)
    return counts(8 + 90 * np.exp(-(np.diff(distances)[..., 0] ** 2) / 3), rng, gain=2.0, read=3.0, black=100)


def lattice(rng):
    angle = rng.uniform(0, 1)
    atoms = np.exp(sum(wave(6.5, angle + turn * np.pi / 3 * 2) for turn in range(3)))
    return counts(15 + 4 * atoms, rng)


def speckle_pattern(rng):
    return counts(5 + 40 * (field(rng, 1.2) ** 2 + field(rng, 1.2) ** 2), rng)


def dithered(rng):
    sheet = Image.fromarray(crop("astronaut", rng).astype(np.uint8)).convert("1")
    return white(20 + 200 * np.asarray(sheet, dtype=float), 6, rng)


def colour_print(rng):
    inks = np.stack([page(rng, 12) for _ in range(3)], axis=-1)
    return white(0.7 * inks[..., :1] + 0.3 * inks, 6, rng)


def raw_mosaic(rng):
    picture = crop("astronaut", rng, colour=True) * [0.6, 1.0, 0.4]
    filters = (ROW % 2 + COLUMN % 2).astype(int)
    return counts(5 + np.take_along_axis(picture, filters[..., None], -1)[..., 0], rng)


def bead_stack(rng):
    values = np.zeros((10, 80, 80))
    values[tuple(rng.integers(length, size=900) for length in values.shape)] = 1500
    return counts(8 + blur(values, (1.5, 1.1, 1.1)), rng)


def enlarged(rng):
    truth = crop("chelsea", rng)
    return truth + 10 * ndimage.zoom(rng.standard_normal((SIDE // 2,) * 2), 2, order=1), truth


def vignetted(rng):
    truth = crop("coffee", rng)
    return truth + (3 + 12 * (RADIUS / RADIUS.max()) ** 2) * rng.standard_normal(truth.shape), truth


def half_textured(rng):
    return white(np.where(COLUMN < 0.7 * SIDE, 120 + 25 * field(rng, 0.8), 180.0), 4, rng)


def clipped_print(rng):
    truth = page(rng, 16, paper=250, ink=5)
    return np.clip(truth + rng.normal(0, 8, truth.shape), 0, 255).round(), truth


SCENES = {
    "small print": lambda rng: white(page(rng, 10), 8, rng),
    "scanned print": lambda rng: white(blur(page(rng, 13), 0.7), 4, rng),
    "bright print on black": lambda rng: white(page(rng, 15, paper=10, ink=200), 6, rng),
    "faint print": lambda rng: white(page(rng, 12, paper=150, ink=110), 5, rng),
    "clipped print": clipped_print,
    "colour print": colour_print,
    "matrix code": lambda rng: white(30 + 190 * modules(rng, 3), 10, rng),
    "blurred matrix code": lambda rng: white(30 + 190 * blur(modules(rng, 2), 0.6), 5, rng),
    "tilted bars": lambda rng: white(
        30 + 190 * ndimage.rotate(np.tile(modules(rng, 2)[0], (SIDE, 1)), 12, reshape=False, mode="wrap"),
        6,
        rng,
    ),
    "chequerboard": lambda rng: white(60 + 120 * ((ROW // 3 + COLUMN // 3) % 2), 8, rng),
    "fine grating": lambda rng: white(128 + 40 * wave(2.9, rng.uniform(0, 3)), 6, rng),
    "grating over a picture": lambda rng: white(crop("camera", rng) + 15 * wave(4.3, 0.5), 5, rng),
    "zone plate": lambda rng: white(128 + 80 * np.cos(RADIUS**2 / 110), 8, rng),
    "spokes": lambda rng: white(
        128 + 90 * np.tanh(3 * np.sin(90 * np.arctan2(ROW - 95.5, COLUMN - 95.5))), 6, rng
    ),
    "weave": lambda rng: white(120 + (35 + 6 * field(rng, 6)) * wave(5, 0.1) * wave(7, 1.6), 5, rng),
    "halftone": halftone,
    "dithered": dithered,
    "fingerprint": fingerprint,
    "crystal grains": lambda rng: white(rng.uniform(40, 220, 1500)[cells(rng, 1500)[1][..., 0]], 6, rng),
    "membranes": membranes,
    "atomic lattice": lattice,
    "laser speckle": speckle_pattern,
    "filament mesh": lambda rng: counts(6 + 150 * blur(strokes(rng, 260, 50, 0.1), 1.0), rng),
    "hatching": lambda rng: white(230 - 180 * strokes(rng, 900, 14, 0.02), 7, rng),
    "crowded stars": lambda rng: counts(
        40 + points(rng, 5000, 150 * (1 + rng.pareto(1.5, 5000)), 1.1), rng, read=4.0
    ),
    "single molecules": lambda rng: counts(3 + points(rng, 60, 900, 1.3), rng, gain=2.2, read=2.0, black=100),
    "dense puncta": lambda rng: counts(20 + points(rng, 4000, 300, 1.4), rng, gain=4.0, read=5.0, black=400),
    "sharp stars in white noise": lambda rng: white(100 + points(rng, 300, 1500, 0.7), 5, rng),
    "pores": lambda rng: white(50 + 140 * blur(1.0 * (field(rng, 1.3) > 0.3), 0.6), 9, rng),
    "rough surface": lambda rng: white(128 + 30 * field(rng, 1.0), 5, rng),
    "fractal terrain": lambda rng: white(
        sum(6 * width**0.5 * field(rng, width) for width in (0.5, 1, 2, 4, 8, 16)), 4, rng
    ),
    "mostly texture": half_textured,
    "lawn": lambda rng: white(crop("grass", rng), 12, rng),
    "gravel in photons": lambda rng: counts(crop("gravel", rng), rng),
    "raw mosaic": raw_mosaic,
    "stack of beads": bead_stack,
    "picture in blurred noise": lambda rng: shared(crop("astronaut", rng), 12, 1.0, rng),
    "picture in streaks": lambda rng: shared(crop("coins", rng), 10, (0, 2.0), rng),
    "large print in blurred noise": lambda rng: shared(page(rng, 40), 12, 0.8, rng),
    "nuclei in blurred noise": lambda rng: shared(40 + points(rng, 25, 20_000, 6), 9, 0.7, rng),
    "enlarged picture": enlarged,
    "noisy corners": vignetted,
}
