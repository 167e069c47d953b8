"""Scenes of fluorescence and of the sky, blurred and counted."""

import numpy as np
from scipy import ndimage, signal

KINDS = ("filaments", "spots", "stars")


def gaussian_psf(*sds):
    impulse = np.zeros([2 * round(4 * sd) + 1 for sd in sds])
    impulse[tuple(size // 2 for size in impulse.shape)] = 1
    return ndimage.gaussian_filter(impulse, sds, mode="constant")


def scene(kind, shape, rng):
    field, count = np.zeros(shape), max(round(np.prod(shape) ** (2 / len(shape)) / 400), 12)
    if kind == "filaments":
        for _ in range(count // 4 + 3):
            headings = rng.normal(size=len(shape)) + np.cumsum(0.03 * rng.normal(size=(400, len(shape))), 0)
            steps = 0.3 * headings / np.linalg.norm(headings, axis=1, keepdims=True)
            places = np.round(rng.random(len(shape)) * shape + np.cumsum(steps, axis=0)).astype(int)
            inside = np.all((places >= 0) & (places < shape), axis=1)
            np.add.at(field, tuple(places[inside].T), rng.uniform(0.4, 1))
        return ndimage.gaussian_filter(field, 0.7)
    places = tuple(rng.integers(size, size=2 * count) for size in shape)
    if kind == "spots":
        field[places] = rng.uniform(0.3, 1, 2 * count)
        return ndimage.gaussian_filter(field, 1.2)
    field[places] = rng.uniform(0.03, 1, 2 * count) ** 3
    return field


def counted(kind, shape, psf, peak, rng, *, is_cut=True):
    """The truth and the counts.

    The frame is cut from a larger scene, on a background of 2% of the peak. Or else the scene is empty beyond the
    frame and near its edges, as scikit-image assumes.
    """
    if is_cut:
        sharp = scene(kind, np.add(shape, psf.shape) - 1, rng)
    else:
        margins = np.array(psf.shape) // 3
        sharp = np.pad(
            scene(kind, shape - 2 * margins, rng), np.c_[2 * (margins + np.array(psf.shape) // 2,)]
        )
    blurred = np.maximum(signal.fftconvolve(sharp, psf, "valid"), 0.0)
    frame = tuple(slice(size // 2, size // 2 + length) for size, length in zip(psf.shape, shape, strict=True))
    truth, mean = (peak * (values / blurred.max() + 0.02 * is_cut) for values in (sharp[frame], blurred))
    return truth, rng.poisson(mean).astype(float)


def best_peer(y, psf, truth, most=500):
    """The least squared error of scikit-image's iteration, whose every step is looked at, and that step."""
    x, mirrored, errors = np.full(y.shape, 0.5, np.float32), np.flip(psf).astype(np.float32), []
    y, psf = y.astype(np.float32), psf.astype(np.float32)
    while len(errors) < most and (len(errors) < 20 or np.argmin(errors) > len(errors) / 2):
        x *= signal.fftconvolve(y / (signal.fftconvolve(x, psf, "same") + 1e-12), mirrored, "same")
        errors.append(np.mean((x - truth) ** 2))
    return min(errors), int(np.argmin(errors)) + 1
