"""Noticing a psf that is wider than the blur in the image.

A scene's power falls with frequency, or for points stays level. Divided by too wide a psf, the image's rises.
"""

import itertools
import math

import numpy as np
from scipy import fft, ndimage, signal

from ..contracts.arrays import Array, channels_first
from ..contracts.verdict import Finding, Verdict
from ..engine.problem import Problem
from ..engine.study import Study

#: The rise that natural scenes do not show, though the power of a single disk dips and recovers.
RISE = 3.0
#: Each band holds this many times the frequencies of the last.
GROWTH = 1.5
#: In standard errors, the margin on each band's median.
MIN_Z = 2.5
#: The noise may be this much more powerful than it seems.
NOISE_MARGIN = 1.15
#: Below this share of the power, the taper's leakage hides what the psf passes.
LEAST_PASSED = 1e-6
SHORTEST = 8
#: A solution with this many times the image's variance consists of points.
POINTED = 5.0


def too_wide(problem: Problem, psf: Array) -> tuple[Finding, ...]:
    """The psf has y's axes."""
    design, noise = problem.design, problem.design.noise
    lengths = [design.shape[axis] for axis in design.axes]
    if design.weights is not None or not noise.independent or min(lengths) < SHORTEST:
        return ()
    variance = np.broadcast_to(noise.variance() if noise.known else 0.0, design.shape)
    images, variances, psfs = (
        channels_first(each, design.channel_axis) for each in (problem.y, variance, psf)
    )
    if not any(map(_rises, images, variances, itertools.cycle(psfs))):
        return ()
    text = (
        "The image holds finer detail than this psf could pass, so the solution may be far worse than the image. "
        "The psf is probably too wide: check its units and the pixel size. Clipping, compression, correlated "
        "noise and a scene of fine rings look the same."
    )
    return (Finding(Verdict.UNRELIABLE, text),)


def rests_on_width(study: Study) -> tuple[Finding, ...]:
    """Points under this psf and small blobs under a narrower one give the same image."""
    problem, solve = study.problem, study.problem.capabilities.solve
    assert solve
    solution, axes = solve(problem.y, problem.h(study.outcome.choice)), problem.design.axes
    if solution.var(axis=axes).sum() <= POINTED * problem.y.var(axis=axes).sum():
        return ()
    text = (
        "The solution is far sharper than the image, which is right only if the psf is not too wide. The data "
        "cannot tell points from small blobs under a narrower psf, so check it against a bead or a star."
    )
    return (Finding(Verdict.UNCERTAIN, text),)


def _taper(shape: tuple[int, ...]) -> Array:
    """Hann's, with a sum of squares of 1."""
    taper = math.prod(np.ix_(*(signal.windows.hann(length, sym=False) for length in shape)))
    return np.asarray(taper / np.linalg.norm(taper))


def periodogram(image: Array) -> Array:
    """White noise has its variance at every frequency."""
    taper = _taper(image.shape)
    return np.asarray(np.abs(fft.fftn((image - np.average(image, weights=taper)) * taper)) ** 2)


def passed_power(psf: Array, shape: tuple[int, ...]) -> Array:
    """The share of each frequency's power that the blur leaves, as the `periodogram` sees it."""
    circle = np.zeros(shape)
    np.add.at(circle, np.ix_(*(np.arange(a) % b for a, b in zip(psf.shape, shape, strict=True))), psf)
    passed: Array = np.abs(fft.fftn(circle / psf.sum())) ** 2
    for axis in range(len(shape)):
        passed = ndimage.convolve1d(passed, np.array([1, 4, 1]) / 6, axis, mode="wrap")
    return passed


def _rises(image: Array, variance: Array, psf: Array) -> bool:
    # Over its median, so that a pattern's few frequencies do not count.
    power, passed = periodogram(image) / math.log(2), passed_power(psf, image.shape)
    order = np.argsort(_fineness(psf, image.shape), axis=None)
    power, passed = power.ravel()[order], passed.ravel()[order]
    floor = max(np.sum(variance * _taper(image.shape) ** 2), np.median(power[len(power) // 2 :]))
    scene = (power - NOISE_MARGIN * floor) / np.maximum(passed, LEAST_PASSED)
    # The taper ties each frequency to its neighbours, and every one comes twice.
    tied, least = 2 ** (image.ndim + 1), math.inf
    edges = (tied * MIN_Z**2 * GROWTH ** np.arange(2, math.log(len(scene), GROWTH))).astype(int)
    for start, stop in itertools.pairwise(edges[edges <= len(scene)]):
        margin = min(MIN_Z / 2 * math.sqrt(tied / (stop - start)), 0.5)
        low, high = np.quantile(scene[start:stop], [0.5 - margin, 0.5 + margin])
        if low > RISE * least:
            return True
        if high > 0:
            least = min(least, high)
    return False


def _fineness(psf: Array, shape: tuple[int, ...]) -> Array:
    """Each frequency's square, on the scale of the psf's core in its direction."""
    places = np.indices(psf.shape).reshape(psf.ndim, -1)
    spread = np.atleast_2d(np.cov(places, aweights=psf.ravel() ** 2, bias=True)) + np.eye(psf.ndim) / 24
    frequencies = np.stack(np.meshgrid(*map(fft.fftfreq, shape), indexing="ij"), axis=-1)
    return np.asarray(np.sum(frequencies @ spread * frequencies, axis=-1))
