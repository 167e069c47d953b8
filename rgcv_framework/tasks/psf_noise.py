"""Checking the noise against the frequencies that the blur has weakened, where only noise can be loud.

A noise model sees no psf, and may take a camera's soft grain for picture, which deblurring then magnifies. So the
periodogram is fitted as a blurred scene plus noise, by Whittle's likelihood. Noise that is as smooth as the blur
looks like a scene of points, so this can show that there is more noise, but never that there is less.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import fft, ndimage

from .. import registry
from ..contracts.arrays import Array, channels_first
from ..contracts.operators import Images, random_unknowns
from ..contracts.verdict import Finding, Verdict
from ..engine.problem import Problem
from ..engine.streams import Stream
from .psf_width import passed_power, periodogram, too_wide

#: The scene's power is a sum of these powers of the squared frequency: from points, through photographs, to clouds.
DECAYS = (0.0, 1.0, 1.5, 2.0)
#: The noise is a sum of white noises under Gaussian blurs of these widths, in pixels down and across.
GRAINS = ((0.0, 0.0), (0.5, 0.5), (1.0, 1.0), (0.0, 2.0), (2.0, 0.0))
#: The first reading stands unless it fits as badly as if the noise were this much more powerful at every frequency.
#: Real scenes follow no such law closely, so smaller gains are no evidence.
REFUTED = 1.6
#: The middle of the image is read, with sides between these.
SHORTEST, LONGEST = 48, 256
DRAWS, STEPS = 4, 100
REREAD = Finding(
    Verdict.UNCERTAIN,
    "The noise in the flat parts does not match the detail that is finer than the psf lets through, so it was read "
    "from that detail instead. If the psf is too wide, some of the picture has been taken for noise.",
)


def under_blurred_noise(problem: Problem, psf: Array) -> Problem | None:
    """The problem under the louder noise that the spectrum shows; None if it shows none. The psf has y's axes."""
    design, axis = problem.design, problem.design.channel_axis
    if design.is_curve:
        return _under_passed_noise(problem, psf)
    lengths = [design.shape[each] for each in design.axes]
    if len(lengths) != 2 or min(lengths) < SHORTEST or design.weights is not None or not design.noise.known:
        return None
    y = problem.y[design.middle(LONGEST)]
    noise, shape = design.noise.transfer(y), tuple(min(length, LONGEST) for length in lengths)

    def planes(values: Array) -> Array:
        return channels_first(values, axis).reshape(-1, *(values.shape[each] for each in design.axes))

    def power(values: Array) -> Array:
        return np.asarray(np.mean([periodogram(plane) for plane in planes(values)], axis=0))

    drawn = [power(noise.draw(problem.streams.generator(Stream.CHECK, index))) for index in range(DRAWS)]
    stated = ndimage.uniform_filter(np.mean(drawn, axis=0), 5, mode="wrap")
    flat = tuple(each for each, length in enumerate(design.shape) if length == 1)
    passed = np.mean([passed_power(plane, shape) for plane in planes(psf.sum(flat, keepdims=True))], axis=0)
    squares = np.add.outer(*(fft.fftfreq(length) ** 2 for length in shape))
    # The taper ties each frequency to its neighbours, every one comes twice, and the lowest hold the shading.
    used = np.zeros(shape, dtype=bool)
    used[::2, : shape[1] // 2 : 2] = True
    used &= squares > (3 / min(shape)) ** 2
    seen, lags = power(y)[used] / noise.sigma**2, np.array([_autocorrelation(*widths) for widths in GRAINS])
    scenes = np.array([passed[used] / squares[used] ** decay for decay in DECAYS])
    grains = np.abs(fft.fft2(lags, shape))[:, used]
    _, deviance = _mixture(seen, scenes, stated[used] / noise.sigma**2)
    shares, least = _mixture(seen, np.vstack([grains, scenes]), 0.0)
    shares = shares[: len(lags)]
    if shares.sum() <= 1 or deviance - least < 2 * (REFUTED - 1 - math.log(REFUTED)):
        return None
    covariance = noise.sigma**2 * np.tensordot(shares, lags, 1)
    found = registry.noise("correlated", covariance=covariance).fit(problem.y, design)
    return problem.under(replace(found, findings=too_wide(problem, psf) or (REREAD,)))


def _under_passed_noise(problem: Problem, psf: Array) -> Problem | None:
    """A signal's correlated noise may have been taken for a roughness that the psf cannot have passed."""
    design = problem.design
    if problem.constant or not design.noise.independent:
        return None
    reader: Any = registry.noise("auto")
    unknowns = random_unknowns(design, design.size)
    white, walks = ndimage.convolve1d(unknowns, psf.ravel())
    noise = reader.fit_passed(problem.y, design, Images(white, walks, is_smooth=False))
    if noise is None or (noise.independent and not noise.findings):
        return None
    if noise.independent:
        noise = replace(design.noise, findings=(*design.noise.findings, *noise.findings))
    return problem.under(noise)


def _autocorrelation(*widths: float) -> Array:
    lags = np.arange(-SHORTEST // 4, SHORTEST // 4 + 1)
    down, across = (np.exp(-((lags / (2 * width)) ** 2)) if width else lags == 0 for width in widths)
    return np.outer(down, across).astype(float)


def _mixture(seen: Array, spectra: Array, fixed: Array | float) -> tuple[Array, float]:
    """The likeliest multiples of the spectra beside a fixed one, and the mean deviance up to a constant.

    The steps are those of Itakura-Saito factorisation (Févotte, Bertin and Durrieu, 2009).
    """
    seen, spectra = seen + 1e-12, spectra + 1e-12 * spectra.max(axis=1, keepdims=True)
    shares = np.quantile(seen / spectra, 0.2, axis=1)
    for _ in range(STEPS):
        model = shares @ spectra + fixed
        shares *= (spectra @ (seen / model**2)) / (spectra @ (1 / model))
    model = shares @ spectra + fixed
    return shares, 2 * float(np.mean(np.log(model) + seen / model))
