"""Wavelet shrinkage, total variation and non-local means, for grids of any dimension."""

import itertools
import math
from collections.abc import Callable
from numbers import Integral

import numpy as np

from rgcv_framework import Design, InputError
from rgcv_framework.contracts.arrays import Array

from ..threads import in_threads
from .planes import PERTURBATION, STRONGEST, Planes, element_strides

#: The default range of h, in units of the noise level. Correlated noise needs the upper decade.
RANGE = (0.02, 30.0)
#: Samples in one strip, before its margins: small enough for the cache and to share among threads.
STRIP_SAMPLES = 1 << 17
#: A strip is at least this many margins thick, which bounds the work done twice.
STRIP_MARGINS = 4


def counted(name: str, value: int) -> int:
    if not isinstance(value, Integral) or value < 1:
        raise InputError(f"{name} must be a positive integer, not {value!r}")
    return int(value)


class StripSmoother:
    """Runs `noise_in(planes, h)`, what to remove in units of the noise, on overlapping strips of the image."""

    linear = False
    thread_safe = True
    perturbation = PERTURBATION

    def __init__(self, planes: Planes, noise_in: Callable[[Array, float], Array], margin: int) -> None:
        self.planes, self.noise_in, self.margin = planes, noise_in, margin
        self.sigma = planes.sigma
        self.bounds = (RANGE[0] * self.sigma, RANGE[1] * self.sigma)

    def reach(self, h: float) -> int:
        return self.margin

    def apply(self, v: Array, h: float) -> Array:
        noisy, subtract = self.planes.split(v)
        noise = np.empty_like(noisy)
        grid = self.planes.grid
        axis = int(np.argmax(grid))
        rows = max(STRIP_SAMPLES * grid[axis] // math.prod(grid), STRIP_MARGINS * self.margin, 1)
        edges = np.linspace(0, grid[axis], max(1, grid[axis] // rows) + 1).astype(int)
        before = (slice(None),) * (axis + 1)

        def work(strip: tuple[int, int]) -> None:
            start, stop = strip
            first = max(0, start - self.margin)
            part = np.ascontiguousarray(noisy[*before, first : stop + self.margin])
            removed = self.noise_in(part, min(float(h) / self.sigma, STRONGEST))
            noise[*before, start:stop] = removed[*before, start - first : stop - first]

        in_threads(work, list(itertools.pairwise(edges)), self.planes.design.threads)
        return subtract(noise)


class Wavelet:
    """Soft thresholding of wavelet coefficients, averaged over all shifts. h is the threshold.

    Args:
        wavelet: The name of an orthogonal wavelet in PyWavelets.
        levels: The number of scales; a short axis takes part in fewer.
    """

    name = "wavelet"

    def __init__(self, wavelet: str = "haar", levels: int = 3) -> None:
        import pywt

        if wavelet not in pywt.wavelist(kind="discrete") or not pywt.Wavelet(wavelet).orthogonal:
            raise InputError(
                f"{wavelet!r} is not an orthogonal wavelet of PyWavelets, such as 'haar' or 'db2'"
            )
        self._filters = (np.array(pywt.Wavelet(wavelet).filter_bank[2:]) / math.sqrt(2)).astype(np.float32)
        self.wavelet, self.levels = wavelet, counted("levels", levels)

    def bind(self, design: Design) -> StripSmoother:
        planes = Planes(design, self.name)
        depths = [min(self.levels, length.bit_length() - 1) for length in planes.grid]
        margins = [(self._filters.shape[1] - 1) * (2**depth - 1) for depth in depths]

        def noise_in(noisy: Array, threshold: float) -> Array:
            # The transform is periodic. Mirrored margins hide the seam, and one whole mirror image has none.
            pads = [(m, m) if 2 * m < n else (0, n) for m, n in zip(margins, noisy.shape[1:], strict=True)]
            inside = tuple(slice(pad[0], pad[0] + n) for pad, n in zip(pads, noisy.shape[1:], strict=True))
            padded = (np.pad(plane, pads, "symmetric") for plane in noisy)
            return np.stack([self._clipped(plane, steps, threshold, True)[inside] for plane in padded])

        steps = [(axis, 2**j) for j in range(max(depths)) for axis, depth in enumerate(depths) if j < depth]
        return StripSmoother(planes, noise_in, max(margins))

    def _clipped(self, band: Array, steps: list[tuple[int, int]], threshold: float, smooth: bool) -> Array:
        """What thresholding removes; the fit itself would lose faint noise to float32's rounding.

        The band is split at each (axis, spacing) in turn, depth first so that few bands are held at once.
        """
        from .classic_kernels import add_filtered

        if not steps:
            return np.zeros_like(band) if smooth else band.clip(-threshold, threshold)
        (axis, spacing), *later = steps
        same_scale = [step for step in later if step[1] == spacing]
        stride = math.prod(band.shape[axis + 1 :])
        rows = band.reshape(-1, band.shape[axis] * stride)
        result = np.zeros_like(rows)
        for taps, stays_smooth in zip(self._filters, (smooth, False), strict=True):
            part = np.zeros_like(rows)
            add_filtered(part, rows, taps, spacing * stride)
            # Without decimation, each split leaves a coefficient 1 / sqrt(2) of its orthonormal size.
            part = self._clipped(
                part.reshape(band.shape),
                later if stays_smooth else same_scale,
                threshold / math.sqrt(2),
                stays_smooth,
            )
            add_filtered(result, part.reshape(rows.shape), taps, -spacing * stride)
        return result.reshape(band.shape)


class TotalVariation:
    """The u that minimises `|u - y|^2 / 2 + h TV(u)`, as scikit-image's `denoise_tv_chambolle`.

    Args:
        iterations: The number of accelerated steps. It is fixed, since stopping early would make the fit jump.
    """

    name = "tv"

    def __init__(self, iterations: int = 60) -> None:
        self.iterations = counted("iterations", iterations)

    def bind(self, design: Design) -> StripSmoother:
        return StripSmoother(Planes(design, self.name), self._noise_in, self.iterations)

    def _noise_in(self, noisy: Array, weight: float) -> Array:
        from .classic_kernels import total_variation

        grid = noisy.shape[1:]
        strides = element_strides(grid)
        fits = [total_variation(p.ravel(), np.array(grid), strides, weight, self.iterations) for p in noisy]
        return np.asarray(noisy - np.reshape(fits, noisy.shape))


class NonLocalMeans:
    """Means of pixels with similar surroundings, as scikit-image's `denoise_nl_means` given `sigma`.

    A pixel has weight `exp(-max(d - 2 sigma^2, 0) / h^2)`, where d is the patches' mean squared difference.

    Args:
        patch_size: The odd side of a patch: by default 5, or 3 in a stack.
        patch_distance: How far to look along each axis: by default 6, or 3 in a stack.
    """

    name = "nlmeans"

    def __init__(self, patch_size: int | None = None, patch_distance: int | None = None) -> None:
        self.patch_size = None if patch_size is None else counted("patch_size", patch_size)
        self.patch_distance = None if patch_distance is None else counted("patch_distance", patch_distance)
        if self.patch_size is not None and self.patch_size % 2 == 0:
            raise InputError(f"patch_size must be odd, not {patch_size}")

    def bind(self, design: Design) -> StripSmoother:
        planes = Planes(design, self.name)
        size, distance = (5, 6) if len(planes.grid) <= 2 else (3, 3)
        radius = (self.patch_size or size) // 2
        distances = [min(self.patch_distance or distance, length - 1) for length in planes.grid]
        moves = np.array(list(itertools.product(*(range(-d, d + 1) for d in distances))))

        def noise_in(noisy: Array, strength: float) -> Array:
            from .classic_kernels import nonlocal_means

            if len(noisy) > 1 and not design.joint_channels:
                return np.concatenate([noise_in(plane[None], strength) for plane in noisy])
            margins = [d + radius for d in distances]
            padded = np.pad(noisy, [(0, 0), *((m, m) for m in margins)], "reflect")
            strides = element_strides(padded.shape[1:])
            shifts = moves @ strides
            fit = nonlocal_means(
                padded.reshape(len(noisy), -1), shifts[shifts > 0], strides, radius, strength
            )
            inside = (slice(m, m + n) for m, n in zip(margins, noisy.shape[1:], strict=True))
            result: Array = noisy - fit.reshape(padded.shape)[:, *inside]
            return result

        return StripSmoother(planes, noise_in, max(distances) + radius)
