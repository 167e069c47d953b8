"""The two filters of `patch` at one resolution, adapted to the noise there."""

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from rgcv_framework.contracts.arrays import Array

from .geometry import SEGMENT, WIDTH, Patches, Windows
from .planes import cosine_basis

#: Kaiser's parameter for the weights that hide the blocks' edges.
TAPER = 2.0
#: White noise added to the model, as a share of its power, so that no frequency is taken as exact.
WHITE_FLOOR = 0.01
#: A strength of zero would divide zero by zero.
WEAKEST = 1e-6
#: Axes shorter than this are not halved.
SHORTEST_HALVED = 32
#: The blur, in samples, that limits a coarser fit to the frequencies where it is the better one.
CROSSOVER = 1.8
#: The cost of a squared step from the patch, beside squared differences in units of the noise.
#: It stops flat regions from matching on leftover noise.
NEARNESS = 0.05
#: Extra strength per unit of correlation between neighbours, from simulations with blurred noise.
SHARING = 0.5
#: The pilot's weight, beside about 1 for each group. It stands in where no group reaches.
PILOT_WEIGHT = 0.1


class Grouping(NamedTuple):
    """The settings of one pass over groups of similar patches.

    Attributes:
        volume: Samples in a patch.
        ramp: Weights fall to zero over the last 1 / ramp of the distances in a group.
        feedback: The share of the pilot's residual that is put back before filtering.
        strength: The noise level then assumed, relative to the image's.
    """

    volume: int
    ramp: float
    feedback: float
    strength: float


class Scale:
    """Filters for planes on one grid.

    Args:
        variance: The planes' relative noise variance, of their shape or with one value per plane.
        texture: A sample of the planes' noise at variance 1, or None if it is white.
        bundle: How many planes are filtered jointly.
    """

    def __init__(
        self, grid: tuple[int, ...], variance: Array, texture: Array | None, threads: int, bundle: int
    ) -> None:
        self.bundle = bundle
        self.grid, self.variance, self.texture, self.threads = grid, variance, texture, threads
        self.is_uneven = variance[0].size > 1
        self.halved_axes = [axis + 1 for axis, length in enumerate(grid) if length >= SHORTEST_HALVED]
        self.autocovariance = None if texture is None else np.stack([autocovariance(t) for t in texture])
        self.blocks = Patches(grid, WIDTH)
        size = self.blocks.size
        inset = (WIDTH - size) // 2
        cosines = functools.reduce(np.kron, map(cosine_basis, self.blocks.sides))
        is_odd = np.indices(self.blocks.sides).sum(axis=0).ravel() % 2 == 1
        basis = np.vstack([np.pad(cosines[half], [(0, inset), (0, 0)]) for half in (~is_odd, is_odd)])
        tapers: list[Array] = [np.kaiser(side, TAPER) for side in self.blocks.sides]
        self.basis = np.pad(basis, [(0, 0), (inset, inset)]).astype(np.float32)
        self.taper = np.pad(functools.reduce(np.kron, tapers), inset).astype(np.float32)
        spectra = (basis @ self.covariance(self.blocks)[:, :size, :size] * basis).sum(
            axis=2, dtype=np.float32
        )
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

    def _sharing(self) -> float:
        """How much stronger the group filter must be, because neighbours in a group share their noise."""
        if self.autocovariance is None:
            return 1.0
        dimensions = len(self.grid)
        at_one = self.autocovariance[:, *np.eye(dimensions, dtype=int)].mean()
        at_zero = np.mean([lags.flat[0] for lags in self.autocovariance])
        return float(1 + SHARING * max(at_one, 0) / (at_zero + WHITE_FLOOR))

    def smooth(self, noisy: Array, pilot: Array | None, strength: float, period: int) -> Array:
        noise = self.block_noise(noisy, pilot, strength, period)
        fit: Array = np.subtract(noisy, noise, out=noise)
        return fit

    def block_noise(self, noisy: Array, pilot: Array | None, strength: float, period: int) -> Array:
        """What shrinking the DCT of one block in `period` removes: by Wiener's rule, or with no pilot a threshold."""
        from .patch_kernels import shrink_blocks

        total = np.zeros(noisy.shape, np.float32)
        spectra = self.spectra * np.float32(max(strength, WEAKEST) ** 2)

        def work(c: int, mass: Array, start: int, stop: int) -> None:
            guide = np.empty(0, np.float32) if pilot is None else pilot[c]
            planes = total[c].ravel(), mass.ravel(), noisy[c].ravel(), guide.ravel(), self.variance[c].ravel()
            corners = self.blocks.lattice(start, stop, period)
            shrink_blocks(*planes, corners, self.blocks.runs, self.taper, self.basis, spectra[c])

        for c, plane in enumerate(total):
            mass = np.zeros(self.grid, np.float32)
            self.blocks.in_strips(functools.partial(work, c, mass), 0, self.threads)
            plane /= mass
        return total

    def regroup(self, noisy: Array, pilot: Array, grouping: Grouping, window: int) -> Array:
        """A better fit than the pilot, from groups of patches that are similar in it, among `window` candidates."""
        from .patch_kernels import filter_groups

        patches = Patches(self.grid, grouping.volume)
        windows = Windows(patches, window)
        penalties = windows.lengths.ravel() * np.float32(NEARNESS)
        covariance = self.covariance(patches) * np.float32((grouping.strength * self._sharing()) ** 2)
        total = noisy - pilot
        total *= np.float32(grouping.feedback)
        target = pilot + total
        total *= np.float32(PILOT_WEIGHT)
        sums, data, guide, variance = (a.reshape(len(a), -1) for a in (total, target, pilot, self.variance))
        if windows.lanes < SEGMENT:  # The last vector load would pass the end.
            guide = np.pad(guide, [(0, 0), (0, SEGMENT)])

        def work(bundle: slice, mass: Array, start: int, stop: int) -> None:
            planes = sums[bundle], mass, data[bundle], guide[bundle], variance[bundle]
            search = windows.searches(start, stop), windows.segments, windows.lanes, penalties, grouping.ramp
            filter_groups(*planes, *search, patches.runs, covariance[bundle])

        for first in range(0, len(noisy), self.bundle):
            bundle, mass = slice(first, first + self.bundle), np.zeros(sums.shape[1], np.float32)
            overhang = windows.sides[patches.strip_axis]
            patches.in_strips(functools.partial(work, bundle, mass), overhang, self.threads)
            mass = patches.spread(mass)
            mass += np.float32(PILOT_WEIGHT)
            sums[bundle] /= mass
        fit: Array = np.subtract(target, total, out=target)
        return fit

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
        if self.is_uneven:
            variance = self.halve(variance) / np.float32(2 ** (len(self.halved_axes) / 2))
        return Scale(
            grid,
            variance,
            None if self.texture is None else self.halve(self.texture),
            self.threads,
            self.bundle,
        )

    def adopt(self, fit: Array, coarse: Array) -> None:
        """Replace the low frequencies of `fit` by those of a fit at the next coarser scale, in place."""
        changes = (coarse - self.halve(fit)) / np.float32(2 ** (len(self.halved_axes) / 2))
        axes = [axis - 1 for axis in self.halved_axes]
        for plane, change in zip(fit, changes, strict=True):
            for axis in axes:
                change = change.take(np.arange(self.grid[axis]) // 2, axis, mode="clip")
            plane += ndimage.gaussian_filter(change, CROSSOVER, truncate=3, axes=axes)


def autocovariance(field: Array) -> Array:
    """At every circular lag, which keeps the matrices drawn from it positive definite."""
    lags: Array = fft.irfftn(np.abs(fft.rfftn(field)) ** 2, field.shape) / field.size
    return lags
