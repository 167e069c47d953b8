"""The two filters of `patch` at one resolution, adapted to the noise there."""

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from rgcv_framework.contracts.arrays import Array

from .geometry import SEGMENT, WIDTH, Patches, Windows
from .planes import cosine_basis

#: One block in five, staggered, comes within 0.1 dB of using them all.
BLOCK_PERIOD = 5
#: Kaiser's parameter for the weights that hide the blocks' edges.
TAPER = 2.0
#: White noise added to the model, as a share of its power, so that no frequency is taken as exact.
WHITE_FLOOR = 1e-3
#: Axes shorter than this are not halved.
SHORTEST_HALVED = 32
WINDOW = 1024


class Grouping(NamedTuple):
    """The settings of one pass over groups of similar patches.

    Attributes:
        volume: Samples in a patch.
        strength: The noise level assumed, relative to the image's.
        nearness: The cost of a squared step from the patch, beside squared differences in noise units.
            It stops flat regions from matching on leftover noise.
        ramp: Weights fall to zero over the last 1 / ramp of the distances in a group.
    """

    volume: int
    strength: float
    nearness: float
    ramp: float


class Scale:
    """Filters for planes on one grid. Each returns the noise that it would remove.

    Args:
        variance: The planes' relative noise variance, of their shape or with one value per plane.
        texture: A sample of the planes' noise at variance 1, or None if it is white.
    """

    def __init__(self, grid: tuple[int, ...], variance: Array, texture: Array | None, threads: int) -> None:
        self.grid, self.variance, self.texture, self.threads = grid, variance, texture, threads
        self.halved_axes = [axis + 1 for axis, length in enumerate(grid) if length >= SHORTEST_HALVED]
        self.autocovariance = None if texture is None else np.stack([autocovariance(t) for t in texture])
        self.blocks = Patches(grid, WIDTH)
        spare = (0, WIDTH - self.blocks.size)
        basis = functools.reduce(np.kron, map(cosine_basis, self.blocks.sides))
        taper = functools.reduce(np.kron, [np.kaiser(side, TAPER) for side in self.blocks.sides])
        self.basis = np.pad(basis, spare).astype(np.float32)
        self.taper = np.pad(taper, spare).astype(np.float32)
        spectra = ((self.basis @ self.covariance(self.blocks)) * self.basis).sum(axis=2)
        self.spectra = np.maximum(spectra, np.float32(WHITE_FLOOR**2))

    def covariance(self, patches: Patches) -> Array:
        """For each plane, the covariance of the noise in a patch, padded to `WIDTH`."""
        result = np.zeros((len(self.variance), WIDTH, WIDTH), np.float32)
        inside, identity = result[:, : patches.size, : patches.size], np.eye(patches.size)
        if self.autocovariance is None:
            inside += identity
        else:
            places = np.indices(patches.sides).reshape(len(self.grid), -1)
            inside += self.autocovariance[:, *(places[:, :, None] - places[:, None])] + WHITE_FLOOR * identity
        return result

    def shrink(self, noisy: Array, pilot: Array | None, strength: float) -> Array:
        """Shrink the DCT of sliding blocks: Wiener's rule given a pilot, else a threshold at `strength`."""
        from .patch_kernels import shrink_blocks

        total, mass = np.zeros(noisy.shape, np.float32), np.zeros(noisy.shape, np.float32)
        spectra = self.spectra * np.float32(strength**2)

        def work(start: int, stop: int) -> None:
            corners = self.blocks.lattice(start, stop, BLOCK_PERIOD)
            for c in range(len(noisy)):
                guide = np.empty(0, np.float32) if pilot is None else pilot[c]
                planes = (plane.ravel() for plane in (total[c], mass[c], noisy[c], guide, self.variance[c]))
                shrink_blocks(*planes, corners, self.blocks.runs, self.taper, self.basis, spectra[c])

        self.blocks.in_strips(work, 0, self.threads)
        total /= mass
        return total

    def group(self, noisy: Array, pilot: Array, settings: Grouping) -> Array:
        """Wiener-filter groups of patches that are similar in the pilot."""
        from .patch_kernels import filter_groups

        patches = Patches(self.grid, settings.volume)
        windows = Windows(patches, WINDOW)
        total, mass = np.zeros(noisy.shape, np.float32), np.zeros(self.grid, np.float32)
        sums, noisy, pilot, variance = (a.reshape(len(a), -1) for a in (total, noisy, pilot, self.variance))
        if windows.lanes < SEGMENT:  # The last vector load would pass the end.
            pilot = np.pad(pilot, [(0, 0), (0, SEGMENT)])
        penalties = windows.lengths.ravel() * np.float32(settings.nearness)
        covariance = self.covariance(patches) * np.float32(settings.strength**2)

        def work(start: int, stop: int) -> None:
            search = windows.searches(start, stop), windows.segments, windows.lanes, penalties, settings.ramp
            filter_groups(sums, mass.ravel(), noisy, pilot, variance, *search, patches.runs, covariance)

        patches.in_strips(work, windows.sides[patches.strip_axis], self.threads)
        total /= mass
        return total

    def halve(self, planes: Array) -> Array:
        """Sums of pairs along each long axis, scaled so that white noise keeps its level."""
        for axis in self.halved_axes:
            before, end = (slice(None),) * axis, planes.shape[axis] // 2 * 2
            planes = planes[*before, 0:end:2] + planes[*before, 1:end:2]
            planes *= np.float32(math.sqrt(0.5))
        return planes

    def coarser(self) -> "Scale":
        grid = tuple(n // 2 if axis + 1 in self.halved_axes else n for axis, n in enumerate(self.grid))
        variance = self.variance
        if variance[0].size > 1:
            variance = self.halve(variance) / np.float32(2 ** (len(self.halved_axes) / 2))
        return Scale(grid, variance, None if self.texture is None else self.halve(self.texture), self.threads)

    def adopt(self, fit: Array, coarse: Array, share: float, blur: float) -> None:
        """Move the low frequencies of `fit` towards those of a fit at the next coarser scale, in place."""
        changes = (coarse - self.halve(fit)) * np.float32(share / 2 ** (len(self.halved_axes) / 2))
        axes = [axis - 1 for axis in self.halved_axes]
        for plane, change in zip(fit, changes, strict=True):
            for axis in axes:
                change = change.take(np.arange(self.grid[axis]) // 2, axis, mode="clip")
            plane += ndimage.gaussian_filter(change, blur, truncate=3, axes=axes)


def autocovariance(field: Array) -> Array:
    """At every circular lag, which keeps the matrices drawn from it positive definite."""
    lags: Array = fft.irfftn(np.abs(fft.rfftn(field)) ** 2, field.shape) / field.size
    return lags
