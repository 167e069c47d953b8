"""Richardson-Lucy deconvolution above a background, accelerated, and continuous in the number of iterations."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import ndimage, special

from rgcv_framework import Design, InputError
from rgcv_framework.contracts.arrays import Array

from .convolution import Convolution, bridged
from .spectra import centred, check_boundary, least_crop

#: Iterates are kept at numbers of iterations this far apart, and h blends three of them.
RUNG = math.sqrt(2)
FEWEST_ITERATIONS, MOST_ITERATIONS = 0.25, 4096.0
#: The background is read from the least mean of boxes of about this many samples.
BACKGROUND_SAMPLES = 400
#: Data and model are lifted to this many standard deviations of the background's noise, so that read noise
#: counts as photons do (Snyder, Hammoud and White, 1993).
LIFT = 3.0
#: Relative to the mean signal, the least that a pixel holds. It can recover from there, and stays a normal float.
FAINTEST = 1e-6
#: Light from beyond the frame is held still where less than this share of it is seen.
LEAST_SEEN = 1e-3
#: Sources beyond the frame could be of any strength, so they would fit the noise at its edge and take its flux.
#: An exponential prior on the light that misses the frame costs this many standard deviations of a step.
TOLL = 0.15


@dataclass(frozen=True, eq=False)
class RichardsonLucy:
    """`psf * x`, where x is what 1 / h plain iterations would give. `rgcv.deconvolve` explains the options."""

    name: ClassVar[str] = "richardson-lucy"
    psf: Any = None
    boundary: str = "auto"
    background: float | None = None

    @classmethod
    def example(cls) -> Self:
        """A short blur of an image, for `check_family`."""
        return cls([[1.0, 2.0, 1.0]])

    def bind(self, design: Design) -> "Iterations":
        psf = centred(self.psf, design)
        check_boundary(self.boundary, psf, design)
        if self.background is not None and not 0 <= self.background < math.inf:
            raise InputError(f"background must be finite and not negative, not {self.background!r}")
        # A measured psf dips below zero by its noise, which multiplicative steps cannot take.
        psf = np.maximum(psf, 0.0)
        psf /= psf.sum(axis=design.axes, keepdims=True)
        return Iterations(design, psf, "open" if self.boundary == "auto" else self.boundary, self.background)


class Iterations:
    """Nesterov's momentum acts on the log of the scene, with fixed weights, so the fit is smooth in the data."""

    linear = False
    handles_missing = True
    costly = True
    thread_safe = True
    tail_bias = 0.0
    limit = "nearly flat"
    floors = ("that of the most iterations",)
    bounds = (1 / MOST_ITERATIONS, 1 / FEWEST_ITERATIONS)
    first_h = 1 / 16
    perturbation = 0.05

    def __init__(self, design: Design, psf: Array, boundary: str, background: float | None) -> None:
        self.design, self.background = design, background
        self.blur = blur = Convolution(psf, design, boundary)
        self.least_crop = least_crop(psf, design)
        self._latest: tuple[Array, float, tuple[Array, Array]] | None = None
        self.weights = (
            None if design.weights is None else (design.weights / design.weights.max()).astype(np.float32)
        )
        self.seen = self.tolls = None
        if self.weights is not None or blur.shape != design.shape:
            self.seen = blur.adjoint(np.ones(design.shape, np.float32) * self._weights)
            np.maximum(self.seen, LEAST_SEEN, out=self.seen)
        if blur.shape != design.shape:
            spread = design.noise.sigma * np.sqrt(np.sum(psf**2, axis=design.axes, keepdims=True))
            self.tolls = (TOLL * spread).astype(np.float32) * (
                1 - blur.adjoint(np.ones(design.shape, np.float32))
            )
        variance = np.broadcast_to(design.noise.variance(), design.shape)
        self.lift = LIFT * np.sqrt(np.quantile(variance, 0.1, axis=design.axes, keepdims=True))

    @property
    def _weights(self) -> Any:
        return np.float32(1) if self.weights is None else self.weights

    def has_failed(self, h: float) -> bool:
        return False

    def _mean(self, values: Array) -> Array:
        weights, axes = np.broadcast_to(self._weights, values.shape), self.design.axes
        total = np.sum(values * weights, axis=axes, keepdims=True, dtype=float)
        return np.asarray(total / np.maximum(weights.sum(axis=axes, keepdims=True, dtype=float), FAINTEST))

    def _floor(self, v: Array) -> Array:
        """Each channel's background."""
        if self.background is not None:
            return np.array(float(self.background))
        axes = self.design.axes
        sides = [min(round(BACKGROUND_SAMPLES ** (1 / len(axes))), v.shape[axis]) for axis in axes]
        means = ndimage.uniform_filter(bridged(v, self.design), sides, axes=axes)
        for axis, side in zip(axes, sides, strict=True):
            means = means.take(np.arange(side // 2, v.shape[axis] - (side - 1) // 2), axis)
        # The least of so many boxes lies this far below a flat background.
        boxes = math.prod(v.shape[axis] / side for axis, side in zip(axes, sides, strict=True))
        shortfall = self.lift / LIFT / math.sqrt(math.prod(sides)) * special.ndtri(boxes / (boxes + 1))
        floor = means.min(axis=axes, keepdims=True) + shortfall
        return np.asarray(np.maximum(np.minimum(floor, self._mean(v)), 0.0))

    def _scenes(self, data: Array, unit: Array) -> Iterator[Array]:
        """The scene above the background after each step, from a flat one. In this unit the data have a mean of 1."""
        lift, per_level = (self.lift / unit).astype(np.float32), (1 / (unit + self.lift)).astype(np.float32)
        np.maximum(data, -lift, out=data)
        blur = self.blur
        logs, velocity = np.zeros(blur.shape, np.float32), np.zeros(blur.shape, np.float32)
        yield np.exp(logs)
        for step in itertools.count():
            velocity *= np.float32(step / (step + 3))
            logs += velocity
            model = np.maximum(blur.forward(np.exp(logs)), FAINTEST)
            misfit = data - model
            model += lift
            misfit /= model
            if self.weights is not None:
                misfit *= self.weights
            change = blur.adjoint(misfit)
            if self.tolls is not None:
                change -= per_level * self.tolls
            if self.seen is not None:
                change /= self.seen
            np.log1p(np.maximum(change, FAINTEST - 1, out=change), out=change)
            np.maximum(change, math.log(FAINTEST) - logs, out=change)
            logs += change
            velocity += change
            del model, misfit, change
            yield np.exp(logs)

    def _rungs(self, data: Array, unit: Array) -> Iterator[Array]:
        """The scene at each rung. With this momentum, k steps go as far as k (k + 7) / 8 plain ones."""
        scenes, steps = self._scenes(data, unit), 1
        before, after = next(scenes), next(scenes)
        for rung in itertools.count(-1):
            wanted = (math.sqrt(49 + 32 * FEWEST_ITERATIONS * RUNG**rung) - 7) / 2
            while steps < wanted:
                before, after, steps = after, next(scenes), steps + 1
            yield after + np.float32(steps - wanted) * (before - after)

    def _start(self, v: Array) -> tuple[Iterator[Array], Callable[[Array], tuple[Array, Array]]]:
        """The rungs for v, and the function from a blend of them to the solution and the fit."""
        floor = self._floor(v)
        signal = np.maximum(self._mean(v) - floor, 0.0)
        unit = np.maximum(signal, FAINTEST * self.design.noise.sigma)

        def finish(scene: Array) -> tuple[Array, Array]:
            fit = self.blur.forward(scene)
            # Above a background, the iteration keeps the flux only in the limit. It fits the noise's peaks but
            # not its dips, so a surplus comes out of the background, as far as that goes.
            mean = np.maximum(self._mean(fit), FAINTEST)
            base = np.clip(floor + signal - unit * mean, floor if self.background is not None else 0.0, floor)
            scale = (floor + signal - base) / mean
            return scene[self.blur.frame] * scale + base, fit * scale + base

        return self._rungs(((v - floor) / unit).astype(np.float32), unit), finish

    def _run(self, v: Array) -> Callable[[float], tuple[Array, Array]]:
        """`h -> (solution, fit)`, which iterates only as far as it has been asked."""
        rungs, finish = self._start(v)
        kept: list[Array] = []

        def at(h: float) -> tuple[Array, Array]:
            first, shares = _blend(h)
            kept.extend(itertools.islice(rungs, max(first + len(shares) - len(kept), 0)))
            return finish(_weighted_sum(shares, kept[first:]))

        return at

    def _once(self, v: Array, h: float) -> tuple[Array, Array]:
        """The same without keeping the rungs. The latest for the read-only data serves both fit and solution."""
        if (latest := self._latest) and latest[0] is v and latest[1] == h:
            return latest[2]
        (rungs, finish), (first, shares) = self._start(v), _blend(h)
        scene = _weighted_sum(shares, itertools.islice(rungs, first, None))
        del rungs
        result = finish(scene)
        if not v.flags.writeable:
            self._latest = v, h, result
        return result

    def solutions(self, v: Array) -> Callable[[float], Array]:
        at = self._run(v)
        return lambda h: at(h)[0]

    def path(self, v: Array) -> Callable[[float], Array]:
        at = self._run(v)
        return lambda h: at(h)[1]

    def apply(self, v: Array, h: float) -> Array:
        return self._once(v, h)[1].copy()

    def solve(self, v: Array, h: float) -> Array:
        return self._once(v, h)[0].copy()


def _blend(h: float) -> tuple[int, list[float]]:
    """The first of three rungs, and a quadratic B-spline's weights, which are positive and smooth in h."""
    place = max(math.log(1 / h / FEWEST_ITERATIONS, RUNG), 0.0)
    past = place - round(place)
    return round(place), [(0.5 - past) ** 2 / 2, 0.75 - past**2, (0.5 + past) ** 2 / 2]


def _weighted_sum(shares: list[float], scenes: Iterable[Array]) -> Array:
    return np.asarray(sum(np.float32(share) * scene for share, scene in zip(shares, scenes, strict=False)))
