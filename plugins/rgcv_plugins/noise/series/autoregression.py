"""Noise in which `e[i] = a[0] e[i - 1] + a[1] e[i - 2] + ... + innovation`."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg

from rgcv_framework.contracts.arrays import Array

from .samples import Series


@dataclass(frozen=True, eq=False)
class Autoregression:
    """With these correlations from each sample of `series` to the next in x; in other shapes, to the next value."""

    correlations: Array
    series: Series

    @cached_property
    def _filter(self) -> tuple[float, Array, int]:
        """The gain and the recursion that give a variance of 1, and how many steps they take to settle."""
        coefficients = np.linalg.lstsq(linalg.toeplitz(self.correlations[:-1]), self.correlations[1:])[0]
        variance, recursion = (
            max(1 - coefficients @ self.correlations[1:], 1e-12),
            np.append(1, -coefficients),
        )
        return math.sqrt(variance), recursion, math.ceil(6 / max(1 - np.abs(np.roots(recursion)).max(), 1e-4))

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        from scipy.signal import lfilter

        (gain, recursion, settling), own = self._filter, shape == self.series.shape
        innovations = rng.standard_normal(settling + (len(self.series) if own else math.prod(shape)))
        sequence: Array = lfilter([gain], recursion, innovations)[settling:]
        return self.series.scattered(sequence, 0.0) if own else sequence.reshape(shape)

    def parameters(self) -> dict[str, Any]:
        return {"correlation": float(self.correlations[1]), "ar": (-self._filter[1][1:]).tolist()}
