"""Deblurring a frame that was cut from a larger scene, or that has gaps or weights.

The scene lies on a torus with a wide margin around the frame. Were all of it observed at full weight, the smoother
would be a filter F. With weights W <= 1 and D^2 = I - W, the fit is F (W v + D u), where the stand-ins u for what
was not observed solve (I - D F D) u = D F W v. Under correlated noise, I - F there is the data's precision.
"""

import functools
import math
from collections.abc import Callable

import numpy as np
from scipy import fft

from rgcv_framework import Design
from rgcv_framework.contracts.arrays import Array

from ..solvers.iterative import IterativeSmoother, Map, Solution, Solver, conjugate_gradients, dot
from .spectra import Spectra, default_bounds
from .strips import StripInverse

#: Beyond the blur's reach, the margin must be this many smoothing lengths wide for opposite edges to be independent.
SLACK_LENGTHS = 20
#: The slack to start with, by dimension; it serves ordinary photographs.
FIRST_SLACK = {1: 4096, 2: 32}
VOLUME_SLACK = 16
#: A pull towards the mean on what is unseen. It only keeps rounding from making the system indefinite at tiny h.
FAINT = 1e-13
MOST_STEPS = 2000
ROUGH_TOLERANCE = 0.01


class Scene:
    """The torus. The frame starts at its origin, so the margin along each axis is one slab at the end."""

    def __init__(
        self,
        design: Design,
        psf: Array,
        order: int,
        *,
        wraps: bool,
        slack: int | None = None,
        lags: Array | None = None,
    ) -> None:
        self.psf, self.order, self.axes, self.threads = psf, order, design.axes, design.threads
        self.lags = lags
        slack = slack or FIRST_SLACK.get(len(self.axes), VOLUME_SLACK)
        self.shape = list(design.shape)
        #: The least slack along an axis that could use more.
        self.slack = math.inf
        for axis in () if wraps else self.axes:
            length, reached = design.shape[axis], design.shape[axis] + psf.shape[axis] - 1
            self.shape[axis] = fft.next_fast_len(reached + min(slack, length), real=True)
            if self.shape[axis] - reached < length:
                self.slack = min(self.slack, self.shape[axis] - reached)
        self.frame = tuple(map(slice, design.shape))
        self.spectra = Spectra.on_torus(psf, self.shape, self.axes, order, lags, half=True)

    def filtered(self, values: Array, gains: Array) -> Array:
        spectrum = fft.rfftn(values, axes=self.axes, workers=self.threads)
        spectrum *= gains
        lengths = [self.shape[axis] for axis in self.axes]
        return np.asarray(fft.irfftn(spectrum, lengths, self.axes, workers=self.threads, overwrite_x=True))


class SceneBlur(IterativeSmoother):
    limit = "a constant"
    advice = "Crop the image to leave out large gaps, or use weights that differ less."

    def __init__(self, design: Design, scene: Scene) -> None:
        super().__init__(design)
        self.scene = scene
        weights = np.ones(design.shape) if design.weights is None else design.weights
        self.full_weight = float(weights.max())
        self.shares = weights / self.full_weight
        deficits = np.ones(scene.shape)
        deficits[scene.frame] -= self.shares
        #: Where on the flattened torus the stand-ins lie, and D there.
        self.places = np.flatnonzero(deficits)
        self.deficits = np.sqrt(deficits.ravel()[self.places])
        self.bounds = tuple(float(weights.mean()) * bound for bound in default_bounds(scene.spectra))
        self._latest: tuple[float, Array, list[StripInverse]] | None = None

    def _prepared(self, h: float) -> tuple[Array, list[StripInverse]]:
        """The gains of the stand-ins' F, and the exact inverse on each slab of the margin."""
        latest, scene = self._latest, self.scene
        if latest is None or latest[0] != h:
            losses = scene.spectra.precisions(h / self.full_weight)
            gains = scene.spectra.gains(h / self.full_weight) if scene.spectra.colour is None else 1 - losses
            margins = (axis for axis in scene.axes if scene.shape[axis] > self.design.shape[axis])
            strips = [
                StripInverse(losses + FAINT, scene.shape, scene.axes, axis, self.design.shape[axis])
                for axis in margins
            ]
            self._latest = latest = h, gains, strips
        return latest[1:]

    def _spread(self, values: Array) -> Array:
        torus = np.zeros(self.scene.shape)
        torus.ravel()[self.places] = values
        return torus

    def _preconditioner(self, gains: Array, strips: list[StripInverse]) -> Map:
        diagonal = 1 - self.deficits**2 * min(float(gains.mean()), 1 - 1e-12)

        def precondition(residual: Array) -> Array:
            torus, result = self._spread(residual), self._spread(residual / diagonal)
            for strip in strips:
                result[strip.slab] = 0.0
            for strip in strips:
                result[strip.slab] += strip.solve(torus[strip.slab])
            return result.ravel()[self.places]

        return precondition

    def _centred(self, v: Array) -> tuple[Array, Array]:
        totals = self.shares.sum(axis=self.design.axes, keepdims=True)
        mean = np.sum(self.shares * v, axis=self.design.axes, keepdims=True) / np.where(
            totals > 0, totals, 1.0
        )
        return self.shares * (v - mean), mean

    def _completed(self, known: Array, stand_ins: Array) -> Array:
        torus = self._spread(self.deficits * stand_ins)
        torus[self.scene.frame] += known
        return torus

    def solver(self, v: Array) -> Solver:
        return functools.partial(self._iterate, *self._centred(v))

    def _iterate(
        self, known: Array, mean: Array, h: float, start: Array | None, tolerance: float
    ) -> Solution:
        scene, (gains, strips) = self.scene, self._prepared(h)

        def implied(torus: Array) -> Array:
            return np.asarray(self.deficits * scene.filtered(torus, gains).ravel()[self.places])

        kept = max(min(gains.mean(), 1 - gains.mean()) * known.size, 1.0)
        allowed = tolerance**2 * min(self.design.noise.sigma**2 / self.full_weight * kept, dot(known, known))
        start = np.zeros(len(self.places)) if start is None else start
        change, converged = conjugate_gradients(
            lambda u: (1 + FAINT) * u - implied(self._spread(self.deficits * u)),
            self._preconditioner(gains, strips),
            implied(self._completed(known, start)) - (1 + FAINT) * start,
            None,
            lambda _, energy: energy <= allowed,
            MOST_STEPS,
        )
        stand_ins = start + change
        if scene.spectra.colour is not None:
            gains = scene.spectra.gains(h / self.full_weight)
        fit = scene.filtered(self._completed(known, stand_ins), gains)[scene.frame] + mean
        return Solution(stand_ins, fit, converged)

    def solve(self, v: Array, h: float) -> Array:
        return self._sharpened(v, h, self.finished(v, h).state)[self.scene.frame].copy()

    def solutions(self, v: Array) -> Callable[[float], Array]:
        solves = self.warm_solves(v)
        return lambda h: self._sharpened(v, h, solves(h).state)[self.scene.frame]

    def rough_scene(self, v: Array, h: float) -> Array:
        """A loose solve, on the whole torus."""
        return self._sharpened(v, h, self.solver(v)(h, None, ROUGH_TOLERANCE).state)

    def _sharpened(self, v: Array, h: float, stand_ins: Array) -> Array:
        known, mean = self._centred(v)
        torus = self._completed(known, stand_ins)
        return np.asarray(self.scene.filtered(torus, self.scene.spectra.inverse(h / self.full_weight)) + mean)

    def grow(self, v: Array, h: float) -> "SceneBlur | None":
        scene = self.scene
        wanted = SLACK_LENGTHS * (h / self.full_weight / self.shares.mean()) ** (0.5 / scene.order)
        if wanted <= scene.slack:
            return None
        return SceneBlur(
            self.design,
            Scene(self.design, scene.psf, scene.order, wraps=False, slack=int(2 * wanted), lags=scene.lags),
        )
