"""The default denoiser: Wiener filters learnt from groups of similar patches, at several scales."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from rgcv_framework import Design
from rgcv_framework.contracts.arrays import Array

from .geometry import RUN
from .planes import Planes
from .scale import Grouping, Scale

THRESHOLD = 2.7
WIENER = 1.0
SMALL = Grouping(volume=16, strength=1.0, nearness=0.03, ramp=10.0)
LARGE = Grouping(volume=64, strength=0.6, nearness=0.03, ramp=4.0)
FEEDBACK = 0.6
SCALES = 3
EARLY = (1.0, 2.0)
LATE = (0.7, 2.0)
GROUP_SHARE = 0.75
LAST = 0.8
#: Samples of noise from which its correlation is measured, to about half a percent.
TEXTURE_SAMPLES = 1 << 16
#: No plane counts as having less than this share of the channels' noise variance, nor any sample of its plane's.
VARIANCE_FLOOR = 1e-3


class Patch:
    """Groups of similar patches, filtered together. h is a strength near 1, relative to the noise."""

    name = "patch"

    def bind(self, design: Design) -> "PatchSmoother":
        return PatchSmoother(design)


class PatchSmoother:
    linear = False
    thread_safe = True
    bounds = (0.05, 20.0)

    def __init__(self, design: Design) -> None:
        self.design = design
        self.planes = Planes(design, Patch.name)
        self.texture = None if design.noise.independent else self._whiten()

    def reach(self, h: float) -> int:
        return 32

    def apply(self, v: Array, h: float) -> Array:
        removed, subtract = self._removal(v)
        noise = removed(h)
        del removed  # Frees two copies of the image before the result takes its memory.
        return subtract(noise)

    def path(self, v: Array) -> Callable[[float], Array]:
        removed, subtract = self._removal(v)
        return lambda h: subtract(removed(h))

    def _removal(self, v: Array) -> tuple[Callable[[float], Array], Callable[[Array], Array]]:
        """The noise in v's planes as a cheap function of h, and the function that takes it from v."""
        planes, subtract = self.planes.split(v)
        noisy = widened(planes)
        pilot = estimate(noisy, self.scales)

        def removed(h: float) -> Array:
            share = GROUP_SHARE * (2 * h / (1 + h * h)) ** 2
            noise = self.scales[0].shrink(noisy, pilot, LAST * h)
            for plane, own, fitted in zip(noise, noisy, pilot, strict=True):
                plane += np.float32(share) * (own - fitted - plane)
            return noise[..., : self.planes.grid[-1]]

        return removed, subtract

    @cached_property
    def scales(self) -> list[Scale]:
        grid = (*self.planes.grid[:-1], max(self.planes.grid[-1], RUN))
        scales = [Scale(grid, self._variance(), self.texture, self.design.threads)]
        while len(scales) < SCALES and scales[-1].halved_axes:
            scales.append(scales[-1].coarser())
        return scales

    def _whiten(self) -> Array:
        """Mix the channels so that the planes' noises are uncorrelated and equal; return a sample of them."""
        design, planes = self.design, self.planes
        side = 2 ** math.ceil(math.log2(TEXTURE_SAMPLES) / len(planes.grid))
        shape = tuple(side if axis in design.axes else n for axis, n in enumerate(design.shape))
        texture = planes.arrange(design.noise.texture(shape, np.random.default_rng(0)))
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
    return (
        planes if missing <= 0 else np.pad(planes, [(0, 0)] * (planes.ndim - 1) + [(0, missing)], "symmetric")
    )


def estimate(noisy: Array, scales: list[Scale]) -> Array:
    """The fit for noise at its stated level. Each pass is the next one's pilot."""
    scale, *coarser = scales
    coarse = estimate(scale.halve(noisy), coarser) if coarser else None
    fit = noisy - scale.shrink(noisy, None, THRESHOLD)
    fit = noisy - scale.shrink(noisy, fit, WIENER)
    if coarse is not None:
        scale.adopt(fit, coarse, *EARLY)
    fit = noisy - scale.group(noisy, fit, SMALL)
    target = fit + np.float32(FEEDBACK) * (noisy - fit)
    target -= scale.group(target, fit, LARGE)
    if coarse is not None:
        scale.adopt(target, coarse, *LATE)
    return target
