"""A logarithmic scale that serves for any numbers."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from ...contracts.arrays import Array

#: How many quantiles, and how many units, a scale is chosen from.
QUANTILES, UNITS = 500, 40


class LogScale(NamedTuple):
    """`asinh((x - origin) / unit)`: a logarithm on either side of the origin, and straight within a unit of it."""

    origin: float
    unit: float

    @classmethod
    def of(cls, x: Array) -> Self:
        """The one on which x is nearest to normal, with its origin at an end or at the median."""
        shares = (np.arange(QUANTILES) + 0.5) / QUANTILES
        sample, scores = np.quantile(x, shares, method="nearest"), special.ndtri(shares)
        scales = []
        for origin in np.quantile(x, [0, 0.5, 1], method="nearest").tolist():
            distances = np.abs(x[x != origin] - origin)
            scales += [cls(origin, u) for u in np.geomspace(distances.min(), distances.max(), UNITS).tolist()]
        # Where nearly all values are tied, the ends keep the sample from being constant.
        sample[[0, -1]] = x.min(), x.max()
        return max(scales, key=lambda scale: np.corrcoef(scale.applied(sample), scores)[0, 1])

    def applied(self, x: Array) -> Array:
        return np.arcsinh((x - self.origin) / self.unit)

    def undone(self, values: Array) -> Array:
        return np.asarray(self.origin + self.unit * np.sinh(values))

    def step(self, x: Array) -> Array:
        """How far each x moves for a step of 1 on this scale."""
        return np.hypot(x - self.origin, self.unit)


def rescaled(x: Array, scales: Iterable[tuple[int, LogScale | None]]) -> Array:
    """A copy of the table, with each of these columns on its scale."""
    x = x.copy(order="K")
    for column, scale in scales:
        if scale:
            x[:, column] = scale.applied(x[:, column])
    return x
