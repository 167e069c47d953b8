"""Tikhonov deblurring: the family, and the cases that a transform diagonalises."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy import fft

from rgcv_framework import Design, InputError, Residuals
from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.family import Smoother

from ..solvers.ridge import Shrinker
from .colour import noise_lags
from .scene import Scene, SceneBlur
from .spectra import Spectra, centred, check_boundary, default_bounds, is_symmetric

#: Beyond this many coefficients, those that are halved within this distance in log h share a group.
MERGE_FROM_SIZE, MERGE_STEP = 2**12, 0.005
#: Frequencies that the blur all but removes count as halved at this h.
LEAST_HALVING = 1e-24
#: Mirrored edges stand if open ones would change the solution by less than this share of the noise in it.
EDGE_SHARE = 0.15


@dataclass(frozen=True, eq=False)
class Blur:
    """`psf * x`, where x minimises `sum w (psf * x - y)^2 + h <x, L^order x>` and L is the negative Laplacian.

    Under correlated noise, the misfit at each frequency is divided by the noise's power there.
    `rgcv.deconvolve` explains the options.
    """

    name: ClassVar[str] = "blur"
    psf: Any = None
    order: int = 2
    boundary: str = "auto"

    @classmethod
    def example(cls) -> Self:
        """A short one-sided blur of an image, for `check_family`."""
        return cls([[0.0, 2.0, 1.0]])

    def bind(self, design: Design) -> Smoother:
        if not (isinstance(self.order, Integral) and 1 <= self.order <= 3):
            raise InputError(f"order must be 1, 2 or 3, not {self.order!r}")
        psf = centred(self.psf, design)
        check_boundary(self.boundary, psf, design)
        reflects = is_symmetric(psf, design) and design.weights is None
        if self.boundary == "reflect" and not reflects:
            raise InputError("with this family, boundary='reflect' takes no gaps or weights; use 'open'")
        lags = noise_lags(design)
        if self.boundary == "periodic" and design.weights is None:
            return PeriodicBlur(
                design, Spectra.on_torus(psf, design.shape, design.axes, self.order, lags, half=False)
            )
        if self.boundary == "reflect":
            return ReflectedBlur(design, Spectra.reflected(psf, design.shape, design.axes, self.order, lags))
        if self.boundary == "auto" and reflects:
            return TentativeBlur(design, psf, self.order, lags)
        return SceneBlur(design, Scene(design, psf, self.order, wraps=self.boundary == "periodic", lags=lags))


class ReflectedBlur(Shrinker):
    """The scene mirrors itself beyond the frame, so the cosine transform diagonalises a symmetric blur."""

    limit = "a constant"

    def __init__(self, design: Design, spectra: Spectra) -> None:
        self.design, self.spectra = design, spectra
        self.bounds = default_bounds(spectra)
        with np.errstate(divide="ignore"):
            halving = np.maximum(spectra.power / spectra.damping, LEAST_HALVING).ravel()
        self.groups = np.arange(halving.size)
        if halving.size > MERGE_FROM_SIZE:
            rungs, finite = np.zeros(halving.size, dtype=np.intp), np.isfinite(halving)
            rungs[finite] = 1 + np.log(halving[finite] / LEAST_HALVING) / MERGE_STEP
            self.groups = (np.cumsum(np.bincount(rungs) > 0) - 1)[rungs]
        sizes = np.bincount(self.groups)
        super().__init__(np.bincount(self.groups, halving) / sizes, np.ones(1))
        self.group_sizes = sizes * (design.size // halving.size)

    def analyze(self, v: Array) -> Array:
        return np.asarray(fft.dctn(v, axes=self.design.axes, norm="ortho", workers=self.design.threads))

    def _restore(self, coefficients: Array) -> Array:
        return np.asarray(
            fft.idctn(coefficients, axes=self.design.axes, norm="ortho", workers=self.design.threads)
        )

    def synthesize(self, coefficients: Array, h: float) -> Array:
        return self._restore(coefficients * self.spectra.gains(h))

    def pool(self, first: Array, second: Array) -> Array:
        products, channels = first * second, self.design.channel_axis
        shared = products.size > len(self.groups)
        return np.bincount(self.groups, (products.sum(axis=channels) if shared else products).ravel())

    def trace(self, h: float) -> float:
        return float(self.gains(h) @ self.group_sizes)

    def solve(self, v: Array, h: float) -> Array:
        return self._restore(self.analyze(v) * self.spectra.inverse(h))


class TentativeBlur(ReflectedBlur):
    """Mirrored edges are quick, but ring where the scene does not mirror itself; most of all under low noise."""

    def __init__(self, design: Design, psf: Array, order: int, lags: Array | None) -> None:
        super().__init__(design, Spectra.reflected(psf, design.shape, design.axes, order, lags))
        self.psf, self.order, self.lags = psf, order, lags

    def grow(self, v: Array, h: float) -> SceneBlur | None:
        """Open edges, if they would change the solution noticeably."""
        design = self.design
        opened = SceneBlur(design, Scene(design, self.psf, self.order, wraps=False, lags=self.lags))
        opened = opened.grow(v, h) or opened
        change = np.mean((opened.rough_scene(v, h)[opened.scene.frame] - self.solve(v, h)) ** 2)
        variance = design.noise.sigma**2
        if not design.noise.known:
            variance = Residuals(design, v, v - self.apply(v, h), self.trace(h)).variance
        gains = self.spectra.inverse(h) ** 2 * (1.0 if self.spectra.colour is None else self.spectra.colour)
        return opened if change > EDGE_SHARE * variance * np.mean(gains) else None


class PeriodicBlur(ReflectedBlur):
    """The scene repeats, so the Hartley transform, which is its own inverse, diagonalises the smoother."""

    def analyze(self, v: Array) -> Array:
        spectrum = fft.fftn(v, axes=self.design.axes, norm="ortho", workers=self.design.threads)
        return np.asarray(spectrum.real - spectrum.imag)

    def _restore(self, coefficients: Array) -> Array:
        return self.analyze(coefficients)

    def solve(self, v: Array, h: float) -> Array:
        options = {"axes": self.design.axes, "workers": self.design.threads}
        return np.array(fft.ifftn(fft.fftn(v, **options) * self.spectra.inverse(h), **options).real)
