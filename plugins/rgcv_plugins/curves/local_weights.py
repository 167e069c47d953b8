"""The weights that a local polynomial gives to its neighbours."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rgcv_framework.contracts.arrays import Array

from ..grids.kernels import KernelShape
from .samples import neighbourhoods

#: Pairs of target and source that are worked on at once, so that they stay in the cache.
CHUNK_PAIRS = 2**15
#: A power of x that the lower ones explain but for this share is rounding, and is left out of the fit.
SINGULAR = 1e-20
#: The negative lobes of a kernel may cancel at most this share of its positive weight.
MOST_CANCELLED = 0.5


class Rows(NamedTuple):
    """The fits at some targets.

    Attributes:
        matrix: Takes the sources' sums of weight times value to the fits.
        own: The entry that a source exactly at each target has.
        inflation: Each fit's variance over that of a typical neighbour; infinite if they do not determine it.
    """

    matrix: sparse.csr_array
    own: Array
    inflation: Array


@dataclass(frozen=True)
class LocalRule:
    """`degree` is None for plain kernel sums, which are not divided by anything."""

    kernel: KernelShape
    degree: int | None

    def rows(self, sources: Array, masses: Array, targets: Array, h: float) -> Rows:
        starts, stops = neighbourhoods(sources, targets, self.kernel.radius * h)
        counts = np.maximum(stops - starts, 1)
        step = max(CHUNK_PAIRS // int(counts.max()), 1)
        pieces = []
        for first in range(0, len(targets), step):
            part = slice(first, first + step)
            columns = starts[part, None] + np.arange(counts[part].max())
            inside = columns < stops[part, None]
            np.minimum(columns, len(sources) - 1, out=columns)
            offsets = np.where(inside, sources[columns] - targets[part, None], 0) / h
            entries, own, inflation = self._fit(offsets, inside, masses[columns])
            pieces.append((entries[inside], columns[inside].astype(np.int32), own, inflation))
        entries, columns, own, inflation = map(np.concatenate, zip(*pieces, strict=True))
        ends = np.append(0, np.cumsum(stops - starts))
        return Rows(sparse.csr_array((entries, columns, ends), (len(targets), len(sources))), own, inflation)

    def _fit(self, offsets: Array, inside: Array, masses: Array) -> tuple[Array, Array, Array]:
        """Orthogonal polynomials in each row keep this accurate where the moment equations are not."""
        heights, peak = self.kernel.weights(offsets) * inside, float(self.kernel.weights(np.zeros(1))[0])
        if self.degree is None:
            return heights, np.full(len(heights), peak), np.zeros(len(heights))
        if not self.kernel.positive:
            lobes = np.maximum(-heights, 0)
            allowed, cancelled = MOST_CANCELLED * _dot(heights + lobes, masses), _dot(lobes, masses)
            heights += lobes * (1 - _ratio(np.minimum(allowed, cancelled), cancelled))[:, None]
        weights = heights * masses
        total = weights.sum(axis=1)
        own = _ratio(1.0, total)
        response = own[:, None]
        # Each is a polynomial's values, its value at the target, and 1 over its squared norm.
        lower = [(np.ones_like(offsets), np.ones(len(total)), own)]
        for _ in range(self.degree):
            values, centre = offsets * lower[-1][0], np.zeros(len(total))
            before = _dot(weights * values, values)
            for earlier, at_target, scale in lower:
                share = _dot(weights * values, earlier) * scale
                values, centre = values - share[:, None] * earlier, centre - share * at_target
            norm = _dot(weights * values, values)
            scale = _ratio(norm > SINGULAR * before, norm)
            response, own = response + values * (centre * scale)[:, None], own + centre**2 * scale
            # Past a polynomial that was left out, the higher ones are rounding too.
            lower.append((values * (scale > 0)[:, None], centre, scale))
            unsupported = (scale == 0) & (np.abs(centre) > 1e-6)
            total = np.where(unsupported, 0, total)
        entries = heights * response
        variance = _dot(entries * masses, entries) * _ratio(_dot(weights, masses), total)
        return entries, peak * own, np.where(total > 0, variance, np.inf)


def _dot(first: Array, second: Array) -> Array:
    products: Array = np.einsum("ij,ij->i", first, second)
    return products


def _ratio(top: Array | float, bottom: Array) -> Array:
    """The quotient, or 0 where there is nothing to divide by."""
    quotient: Array = np.divide(top, bottom, out=np.zeros(len(bottom)), where=bottom > 1e-200)
    return quotient
