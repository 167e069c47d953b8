"""Ridge regression with some unpenalised columns, diagonalised once for every h."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from rgcv_framework.contracts.arrays import Array

from .bounds import END_FREEDOM, h_at_edf

#: Singular values below this share of the largest have too few correct digits to be used.
RESOLUTION = 1e-13


class Modes(NamedTuple):
    """Patterns that are orthonormal under the weights, and that smoothing only shrinks.

    Attributes:
        values: One column for each mode, one row for each sample.
        halving: The h that halves each mode; infinite for the unpenalised ones, which come first.
        mixtures: Each mode in terms of the free columns and then the penalised ones.
    """

    values: Array
    halving: Array
    mixtures: Array


def ridge_modes(free: Array, penalised: Array, weights: Array, resolution: float = RESOLUTION) -> Modes:
    """The modes of `sum w (v - free a - penalised b)^2 + h |b|^2`."""
    seen = weights > 0
    roots = np.sqrt(weights[seen])[:, None]
    rest = roots * penalised[seen]
    scale = float(np.linalg.norm(rest))
    flat, free_mixtures, _ = _principal_axes(roots * free[seen], 1e3 * resolution, 0.0)
    overlap = flat.T @ rest
    rest -= flat @ overlap
    bent, mixtures, sizes = _principal_axes(rest, resolution, scale, len(rest) - flat.shape[1])
    bent -= flat @ (flat.T @ bent)
    mixtures = np.block(
        [
            [free_mixtures, -free_mixtures @ (overlap @ mixtures)],
            [np.zeros((len(mixtures), flat.shape[1])), mixtures],
        ]
    )
    values = np.empty((len(weights), mixtures.shape[1]))
    values[seen] = np.hstack([flat, bent]) / roots
    values[~seen] = np.hstack([free[~seen], penalised[~seen]]) @ mixtures
    return Modes(values, np.concatenate([np.full(flat.shape[1], np.inf), sizes**2]), mixtures)


def _principal_axes(
    columns: Array, resolution: float, scale: float, most: int | None = None
) -> tuple[Array, Array, Array]:
    """An orthonormal basis of the columns' span, the mixtures of columns that give it, and the singular values."""
    left, sizes, right = linalg.svd(columns, full_matrices=False, check_finite=False)
    kept = np.flatnonzero(sizes > resolution * sizes.max(initial=scale))[:most]
    return left[:, kept], right[kept].T / sizes[kept], sizes[kept]


class Shrinker:
    """A spectral smoother that multiplies each of its modes by `halving / (halving + h)`."""

    linear = True
    handles_missing = True
    thread_safe = True

    def __init__(self, halving: Array, weights: Array) -> None:
        self.halving, self.weights = halving, weights
        self.group_sizes = np.ones(len(halving), dtype=int)

    def analyze(self, v: Array) -> Array:
        raise NotImplementedError

    def synthesize(self, coefficients: Array, h: float) -> Array:
        raise NotImplementedError

    def gains(self, h: float) -> Array:
        return np.asarray(1 / (1 + h / self.halving))

    def trace(self, h: float) -> float:
        return float(self.gains(h).sum())

    def pool(self, first: Array, second: Array) -> Array:
        return np.asarray(first * second)

    def apply(self, v: Array, h: float) -> Array:
        return self.synthesize(self.analyze(v), h)

    def default_bounds(self, depth: float, spare: float) -> tuple[float, float]:
        """From `depth` times the least halving h, but leaving `spare` degrees of freedom, to the unpenalised fit."""
        finite = self.halving[np.isfinite(self.halving)]
        if not finite.size:
            return 1.0, 1 / END_FREEDOM
        low, top = depth * float(finite.min()), float(finite.sum()) / END_FREEDOM
        return h_at_edf(self.trace, np.count_nonzero(self.weights) - spare, low, top), top


class DenseShrinker(Shrinker):
    """Holds every mode's value at every sample."""

    def __init__(self, modes: Modes, weights: Array) -> None:
        super().__init__(modes.halving, weights)
        self.modes = modes

    def analyze(self, v: Array) -> Array:
        # The unpenalised part goes first, so that rounding cannot spill a large offset into the other modes.
        flat = self.modes.values[:, : np.isinf(self.halving).sum()]
        weights = self.weights.ravel()
        offset = (weights * v.ravel()) @ flat
        coefficients: Array = (weights * (v.ravel() - flat @ offset)) @ self.modes.values
        coefficients[: len(offset)] += offset
        return coefficients

    def synthesize(self, coefficients: Array, h: float) -> Array:
        return np.reshape(self.modes.values @ (self.gains(h) * coefficients), self.weights.shape)

    def diagonal(self, h: float) -> Array:
        return np.asarray(self.weights * (self.modes.values**2 @ self.gains(h)).reshape(self.weights.shape))
