"""Edge-preserving deblurring, by turns of an exact step towards the data and of the `patch` denoiser.

This is half-quadratic splitting with a denoiser as the prior (Zhang, Zuo, Gu and Zhang, 2017).
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import fft, optimize, signal

from rgcv_framework import Design, InputError, WhiteNoise
from rgcv_framework.contracts.arrays import Array

from ..denoisers.patch import PatchSmoother
from .colour import noise_lags
from .convolution import Convolution, bridged
from .scene import Scene, SceneBlur
from .spectra import Spectra, centred, check_boundary, is_symmetric, least_crop

#: The noise that the denoiser assumes in each round, relative to the error of the best linear solution.
LEVELS = np.geomspace(1.6, 0.3, 8)
#: The pull of the last round's scene, relative to what an error of that level would warrant.
PULL = 0.3
#: Each round goes on by this share of its own change.
MOMENTUM = 0.6
#: A taper keeps the edges out of the spectrum, but would smear that of a shorter axis.
SHORTEST_TAPERED = 32


@dataclass(frozen=True, eq=False)
class PatchPrior:
    """`psf * x`, where x is made of patches that resemble each other. h is the last round's strength, near 1."""

    name: ClassVar[str] = "blur-patch"
    psf: Any = None
    boundary: str = "auto"
    nonnegative: bool = False

    @classmethod
    def example(cls) -> Self:
        """A short blur of an image, for `check_family`."""
        return cls([[1.0, 2.0, 1.0]])

    def bind(self, design: Design) -> "Rounds":
        psf = centred(self.psf, design)
        check_boundary(self.boundary, psf, design)
        if not design.is_image:
            raise InputError("the family 'patch' needs an image or a volume; for a signal use 'tikhonov'")
        if self.boundary == "reflect" and design.weights is not None:
            raise InputError("with this family, boundary='reflect' takes no gaps or weights; use 'open'")
        # Along an axis that is shorter than the psf, the data cannot tell the frame from what lies beyond.
        is_thin = any(design.shape[axis] < psf.shape[axis] for axis in design.axes)
        can_reflect = design.weights is None and is_symmetric(psf, design)
        mirrors = self.boundary == "reflect" or (self.boundary == "auto" and is_thin and can_reflect)
        lags, wraps = noise_lags(design), self.boundary == "periodic"
        steps = Mirrored(design, psf, lags) if mirrors else Torus(design, psf, lags, wraps=wraps)
        return Rounds(design, psf, lags, steps, self.nonnegative)


class Torus:
    """The quadratic steps for a scene that goes on beyond the frame, or repeats. Their h is for full weight."""

    def __init__(self, design: Design, psf: Array, lags: Array | None, *, wraps: bool) -> None:
        self.solvers = [
            SceneBlur(design, Scene(design, psf, order, wraps=wraps, lags=lags)) for order in (0, 1)
        ]

    def solve(self, v: Array, h: float, order: int) -> Array:
        return self.solvers[order].rough_scene(v, h * self.solvers[order].full_weight)

    def blurred(self, values: Array) -> Array:
        scene = self.solvers[0].scene
        return scene.filtered(values, scene.spectra.transfer)[scene.frame]


class Mirrored:
    """The same for a scene that mirrors itself."""

    def __init__(self, design: Design, psf: Array, lags: Array | None) -> None:
        self.spectra = [Spectra.reflected(psf, design.shape, design.axes, order, lags) for order in (0, 1)]
        self.blur = Convolution(psf, design, "reflect")

    def solve(self, v: Array, h: float, order: int) -> Array:
        return self.blur.filtered(v, self.spectra[order].inverse(h))

    def blurred(self, values: Array) -> Array:
        return self.blur.forward(values)


class Rounds:
    """Only the frame is denoised. What lies beyond it follows the quadratic steps alone."""

    linear = False
    handles_missing = True
    costly = True
    thread_safe = True
    bounds = (0.25, 4.0)
    floors = ("as sharp as this family goes",)
    limit = "as smooth as this family goes"
    perturbation = 0.1
    tail_bias = 0.05
    erases_texture = True

    def __init__(
        self, design: Design, psf: Array, lags: Array | None, steps: Torus | Mirrored, nonnegative: bool
    ) -> None:
        self.design, self.psf, self.lags, self.steps, self.nonnegative = design, psf, lags, steps, nonnegative
        self.frame = tuple(map(slice, design.shape))
        variance = np.broadcast_to(design.noise.variance(), design.shape).mean(design.axes, keepdims=True)
        #: The noise's variance in each channel, at full weight.
        self.variance = variance / (1.0 if design.weights is None else design.weights.max())
        self.denoiser = PatchSmoother(
            replace(design, weights=None, mask=None, noise=WhiteNoise(shape=design.shape, sigma=1.0))
        )
        self.least_crop = least_crop(psf, design)
        self._latest: tuple[Array, Callable[[float], Array]] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_latest": None}

    def _linear_model(self, v: Array) -> tuple[float, float]:
        """The likeliest h for a penalty on slope, which suits natural scenes, and that solution's error over sigma."""
        axes = self.design.axes
        twice = signal.fftconvolve(self.psf, np.flip(self.psf, axes), axes=axes)
        tapered = (v - v.mean(axes, keepdims=True)) / np.sqrt(self.variance)
        for axis in axes:
            if v.shape[axis] >= SHORTEST_TAPERED:
                taper = signal.windows.tukey(v.shape[axis])
                np.moveaxis(tapered, axis, -1)[...] *= taper / np.sqrt(np.mean(taper**2))
        spectra = Spectra.reflected(twice, v.shape, axes, 1, self.lags)
        colour = 1.0 if spectra.colour is None else spectra.colour
        passed, roughness, _ = np.broadcast_arrays(
            np.maximum(spectra.transfer, 0.0) / colour, spectra.roughness, v
        )
        varying = roughness > 0
        powers = (fft.dctn(tapered, axes=axes, norm="ortho") ** 2 / colour)[varying]
        ratios = passed[varying] / roughness[varying]

        def slope(log_h: float) -> float:
            """Of Whittle's likelihood."""
            losses = 1 / (1 + ratios / math.exp(log_h))
            return float(np.sum((1 - losses) * (1 - powers * losses)))

        low, high = math.log(1e-10), math.log(1e3)
        h = math.exp(
            high if slope(high) >= 0 else low if slope(low) <= 0 else optimize.brentq(slope, low, high)
        )
        return h, math.sqrt(np.mean(1 / (passed + h * roughness)))

    def _scenes(self, v: Array) -> Callable[[float], Array]:
        """`h -> scene`. The latest for the read-only data is kept, since both the fit and the solution need it."""
        if (latest := self._latest) and latest[0] is v:
            return latest[1]
        steps, frame, (stiffness, error) = self.steps, self.frame, self._linear_model(bridged(v, self.design))
        scene, before = steps.solve(v, stiffness, 1), None
        sigmas = [level * error * np.sqrt(self.variance) for level in LEVELS]
        axes = self.design.axes
        # The denoiser's errors follow its lattice of patches, and would add up if every round had the same.
        flips = itertools.cycle([axes, axes[::2], axes[1::2], ()])
        for sigma, next_level, flip in zip(sigmas, LEVELS[1:], flips, strict=False):
            clean = sigma * np.flip(self.denoiser.apply(np.flip(scene[frame], flip) / sigma, 1.0), flip)
            scene[frame], before = clean if before is None else clean + MOMENTUM * (clean - before), clean
            scene += steps.solve(v - steps.blurred(scene), PULL / (next_level * error) ** 2, 0)
        last = self.denoiser.path(scene[frame] / sigmas[-1])

        def at(h: float) -> Array:
            result = scene.copy()
            result[frame] = sigmas[-1] * last(h)
            return np.maximum(result, 0.0) if self.nonnegative else result

        if not v.flags.writeable:
            self._latest = v, at
        return at

    def solutions(self, v: Array) -> Callable[[float], Array]:
        scenes = self._scenes(v)
        return lambda h: scenes(h)[self.frame].copy()

    def path(self, v: Array) -> Callable[[float], Array]:
        scenes = self._scenes(v)
        return lambda h: self.steps.blurred(scenes(h))

    def apply(self, v: Array, h: float) -> Array:
        return self.path(v)(h)

    def solve(self, v: Array, h: float) -> Array:
        return self.solutions(v)(h)
