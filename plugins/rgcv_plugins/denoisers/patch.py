"""The default denoiser: Wiener filters learnt from groups of similar patches, at several scales.

The group filter is that of non-local Bayes (Lebrun, Buades and Morel, 2013), with soft membership so that
the fit is continuous in the data. The constants were tuned on photographs with simulated noise.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from rgcv_framework import Design
from rgcv_framework.contracts.arrays import Array

from .geometry import RUN, Patches
from .planes import PERTURBATION, STRONGEST, Planes
from .scale import Grouping, Scale

#: The first pass keeps the coefficients that are larger than this many times their noise.
THRESHOLD = 2.7
#: The same for noise of uneven level, whose tails are heavier (from simulations with photon counts).
UNEVEN_THRESHOLD = 3.1
#: One block in five, staggered, comes within 0.1 dB of using them all.
PILOT_PERIOD = 5
#: The last stage runs for every h, and its errors largely cancel near h = 1, so it uses fewer.
LAST_PERIOD = 10
#: Small patches, then large ones: the second pass gains most where its errors differ from the first's.
SMALL = Grouping(volume=16, ramp=2.0, feedback=1.0, strength=1.0)
LARGE = Grouping(volume=64, ramp=4.0, feedback=0.6, strength=0.65)
#: Candidates for each group, at each resolution. Halved resolutions remove blotches wider than a patch,
#: and their smaller windows keep the fit local.
WINDOWS = (48 * 48, 32 * 32, 16 * 16)
#: Beyond this many samples, and this many sides of a patch, the fit moves by under 1% of the noise.
REACH, REACH_SIDES = 80, 10
#: The most planes filtered jointly, since the cost of that grows as their cube.
BUNDLE = 12
#: Samples of noise from which its correlation is measured, to about half a percent.
TEXTURE_SAMPLES = 1 << 16
#: No mixture of channels, and no sample, counts as having less than this share of the mean noise variance.
VARIANCE_FLOOR = 1e-3


class Patch:
    """Groups of similar patches, filtered together. h is a strength near 1, relative to the noise."""

    name = "patch"

    def bind(self, design: Design) -> "PatchSmoother":
        return PatchSmoother(design)


class PatchSmoother:
    """The fit is `estimate` at h = 1. From there it moves as a Wiener filter of blocks does with its strength.

    Far from h = 1 only that filter is left, so the fit runs from the data to their local mean.
    """

    linear = False
    thread_safe = True
    perturbation = PERTURBATION
    tail_bias = 0.05
    bounds = (0.05, 20.0)

    def __init__(self, design: Design) -> None:
        self.design = design
        self.planes = Planes(design, Patch.name)
        self.texture = None if design.noise.independent else self._whiten()
        self.grid = (*self.planes.grid[:-1], max(self.planes.grid[-1], RUN))
        small, large = Patches(self.grid, SMALL.volume), Patches(self.grid, LARGE.volume)
        self.longest_side = max(large.sides)
        steps = (PILOT_PERIOD, LAST_PERIOD, *large.cover_steps, *small.group_steps, *large.group_steps)
        self.period = math.lcm(*steps) << (len(WINDOWS) - 1)
        #: The first planes that a path was asked for, and that path. They are the data's, whose fit comes last.
        self._kept: tuple[Array, Callable[[float], Array]] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": None}

    def reach(self, h: float) -> int:
        return max(REACH, REACH_SIDES * self.longest_side)

    def apply(self, v: Array, h: float) -> Array:
        noisy, subtract = self.planes.split(v)
        noise = self._noise_path(noisy)(h)
        del noisy  # A large image needs the room for its result.
        return subtract(noise)

    def path(self, v: Array) -> Callable[[float], Array]:
        noisy, subtract = self.planes.split(v)
        noise_at = self._noise_path(noisy)
        self._kept = self._kept or (noisy, noise_at)
        return lambda h: subtract(noise_at(h))

    def _noise_path(self, planes: Array) -> Callable[[float], Array]:
        """The noise in the planes, as a cheap function of h."""
        if self._kept and np.array_equal(self._kept[0], planes):
            return self._kept[1]
        noisy, finest = widened(planes), self.scales[0]
        pilot = estimate(noisy, self.scales)
        missed = finest.smooth(noisy, pilot, 1.0, LAST_PERIOD)
        missed -= pilot

        def noise_at(h: float) -> Array:
            h = min(h, STRONGEST)
            noise = finest.block_noise(noisy, pilot, h, LAST_PERIOD)
            for plane, correction in zip(noise, missed, strict=True):
                plane += np.float32(2 * h / (1 + h * h)) * correction
            return noise[..., : planes.shape[-1]]

        return noise_at

    @cached_property
    def scales(self) -> list[Scale]:
        bundle = BUNDLE if self.design.joint_channels else 1
        scales = [Scale(self.grid, self._variance(), self.texture, self.design.threads, bundle)]
        while len(scales) < len(WINDOWS) and scales[-1].halved_axes:
            scales.append(scales[-1].coarser())
        return scales

    def _whiten(self) -> Array:
        """Mix the channels so that the planes' noises are uncorrelated and equal; return a sample of them."""
        design, planes = self.design, self.planes
        side = 2 ** math.ceil(math.log2(TEXTURE_SAMPLES) / len(planes.grid))
        shape = tuple(side if axis in design.axes else n for axis, n in enumerate(design.shape))
        texture = planes.arrange(design.noise.texture(shape, design.generator()))
        if not design.joint_channels:
            return texture.astype(np.float32)
        samples = planes.mixing @ texture.reshape(len(texture), -1)
        powers, axes = np.linalg.eigh(samples @ samples.T / samples.shape[1])
        planes.mixing = (axes / np.sqrt(np.maximum(powers, VARIANCE_FLOOR))) @ axes.T @ planes.mixing
        return planes.mix(planes.mixing, texture).astype(np.float32)

    def _variance(self) -> Array:
        """Each plane's noise variance relative to its mean: a map, or one value."""
        planes = self.planes
        channels = planes.noise_variance()
        if channels[0].size == 1:
            return np.ones((planes.channels, 1), np.float32)
        relative = np.empty((planes.channels, *planes.grid), np.float32)
        np.divide(channels, planes.levels.reshape(planes.column) ** 2, out=relative, casting="same_kind")
        shares = planes.mixing**2 / (planes.mixing**2).sum(axis=1, keepdims=True)
        mixed = planes.mix(shares.astype(np.float32), relative)
        return widened(np.maximum(mixed, VARIANCE_FLOOR, out=mixed))


def widened(planes: Array) -> Array:
    """The planes, mirrored if they are too narrow to hold a patch."""
    missing = RUN - planes.shape[-1]
    if missing <= 0:
        return planes
    return np.pad(planes, [(0, 0)] * (planes.ndim - 1) + [(0, missing)], "symmetric")


def estimate(noisy: Array, scales: list[Scale], depth: int = 0) -> Array:
    """The fit for noise at its stated level. Each pass is the next one's pilot."""
    scale, window = scales[depth], WINDOWS[depth]
    coarse = estimate(scale.halve(noisy), scales, depth + 1) if depth + 1 < len(scales) else None
    fit = scale.smooth(noisy, None, UNEVEN_THRESHOLD if scale.is_uneven else THRESHOLD, PILOT_PERIOD)
    fit = scale.smooth(noisy, fit, 1.0, PILOT_PERIOD)
    if coarse is not None:
        scale.adopt(fit, coarse)
    fit = scale.regroup(noisy, fit, SMALL, window)
    fit = scale.regroup(noisy, fit, LARGE, window)
    if coarse is not None:
        scale.adopt(fit, coarse)
    return fit
