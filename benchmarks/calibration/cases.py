"""The simulated data sets: every family, under every kind of noise that applies to it, at several sizes."""

import functools
import itertools
from typing import NamedTuple

import numpy as np
from scipy import ndimage, signal

import rgcv_framework as rgcv
from benchmarks.harness import PHOTOGRAPHS, photograph

SHAPES = (
    lambda x: np.sin(2 * np.pi * x),
    lambda x: np.sin(5 * np.pi * x) * np.exp(x),
    lambda x: 2 * x + 2 * np.exp(-60 * (x - 0.5) ** 2),
    lambda x: (0.2 * x**11 * (10 * (1 - x)) ** 6 + 10 * (10 * x) ** 3 * (1 - x) ** 10) / 4,
    lambda x: np.sin(4 * np.pi * x**2) + x,
)
#: Noise that our models describe, and noise that they do not.
WHITE = ("white", "white, sigma given")
NOT_GAUSSIAN = ("Laplace", "heavy-tailed", "skewed", "outliers")


class Cell(NamedTuple):
    kind: str
    family: str
    noise: str
    size: int
    data_sets: int


def unit_noise(name, shape, rng):
    """Noise of unit variance, apart from any outliers."""
    normal = rng.standard_normal(shape)
    if name == "heavy-tailed":
        return rng.standard_t(4, shape) / np.sqrt(2)
    if name == "Laplace":
        return rng.laplace(size=shape) / np.sqrt(2)
    if name == "skewed":
        return rng.standard_exponential(shape) - 1
    if name == "outliers":
        return normal * np.where(rng.random(shape) < 0.01, 8.0, 1.0)
    if name == "correlated" and len(shape) == 1:
        return 0.8 * signal.lfilter([1], [1, -0.6], rng.standard_normal(shape[0] + 50))[50:]
    if name == "correlated":
        blurred = ndimage.gaussian_filter(normal, 0.7, mode="wrap")
        return blurred / np.linalg.norm(ndimage.gaussian_filter(np.pad([[1.0]], 5), 0.7))
    return normal


def observe(truth, cell, sigma, rng):
    """The data, and the options that tell rgcv what a user would know."""
    scale = 1.0
    if cell.noise == "changing variance":
        scale = np.linspace(0.4, 1.5, len(truth))
    elif cell.noise == "poisson-gaussian":
        gain = 0.9 * sigma**2 / truth.mean()
        return gain * rng.poisson(truth.clip(0) / gain) + np.sqrt(0.1) * sigma * rng.standard_normal(
            truth.shape
        ), {}
    y = truth + sigma * scale * unit_noise(cell.noise, truth.shape, rng)
    return y, {"sigma": sigma} if cell.noise == "white, sigma given" else {}


def curve_data(cell, index, rng):
    n = cell.size
    on_grid = cell.family in ("kernel", "tikhonov")
    x = np.linspace(0, 1, n) if on_grid or index % 2 else np.sort(rng.random(n))
    truth = SHAPES[index % len(SHAPES)](x)
    y, options = observe(truth, cell, 0.3, rng)
    return x, y, truth, options


def curve(cell, index, rng):
    x, y, truth, options = curve_data(cell, index, rng)
    return functools.partial(rgcv.smooth, x, y, family=cell.family, **options), truth


def crop(index, side, rng):
    pictures = [picture for picture in map(_photograph, PHOTOGRAPHS) if min(picture.shape) >= side]
    picture = pictures[index % len(pictures)]
    top, left = (rng.integers(length - side + 1) for length in picture.shape)
    return picture[top : top + side, left : left + side]


_photograph = functools.cache(photograph)


def image(cell, index, rng):
    truth = crop(index, cell.size, rng)
    y, options = observe(truth, cell, rng.uniform(0.04, 0.1), rng)
    return functools.partial(rgcv.denoise, y, family=cell.family, **options), truth


def scattered(cell, index, rng):
    x = rng.random((cell.size, 2))
    truth = SHAPES[index % 3](x[:, 0]) * np.cos(2 * x[:, 1]) + np.sin(5 * x[:, 1])
    y, options = observe(truth, cell, 0.3, rng)
    return functools.partial(rgcv.smooth, x, y, **options), truth


def additive(cell, index, rng):
    x = rng.random((cell.size, 2 if cell.size < 100 else 3))
    truth = sum(SHAPES[(index + term) % len(SHAPES)](column) for term, column in enumerate(x.T))
    y, options = observe(truth, cell, 0.3, rng)
    return functools.partial(rgcv.additive, x, y, **options), truth


MAKERS = {
    "curve": curve,
    "image": image,
    "surface": scattered,
    "additive": additive,
}


def cells():
    curve_noise = (*WHITE, "correlated", "changing variance", *NOT_GAUSSIAN[1:])
    image_noise = (*WHITE, "correlated", "poisson-gaussian", *NOT_GAUSSIAN)
    plain_noise = (*WHITE, *NOT_GAUSSIAN[1:])
    plans = [
        (
            "curve",
            ("spline", "local", "window", "kernel", "tikhonov"),
            curve_noise,
            {30: 100, 200: 100, 2000: 50},
        ),
        ("image", ("kernel", "tikhonov"), image_noise, {64: 50, 256: 50}),
        ("image", ("wavelet", "tv", "nlmeans", "patch"), image_noise, {64: 30, 256: 20}),
        ("surface", ("thin-plate",), plain_noise, {30: 100, 400: 50}),
        ("additive", ("backfitting",), plain_noise, {30: 50, 400: 50}),
    ]
    return [
        Cell(kind, family, noise, size, sizes[size])
        for kind, families, noises, sizes in plans
        for family, noise, size in itertools.product(families, noises, sizes)
    ]
