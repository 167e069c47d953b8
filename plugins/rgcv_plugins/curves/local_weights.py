"""The weights that a local polynomial gives to its neighbours."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from rgcv_framework.contracts.arrays import Array

from ..compiling import compiler
from ..grids.kernels import KernelShape
from .samples import neighbourhoods

#: Pairs of target and source that are worked on at once, so that they stay in the cache.
CHUNK_PAIRS = 2**15
#: A power of x that the lower ones explain but for this share is rounding, and is left out of the fit.
SINGULAR = 1e-20
#: The negative lobes of a kernel may cancel at most this share of its positive weight.
MOST_CANCELLED = 0.5
#: Rows are multiplied as a dense matrix once this share of the entries is filled.
DENSE_SHARE = 0.2

compiled = compiler(fastmath={"reassoc", "contract"})


class Rows(NamedTuple):
    """The fits at some targets, each a weighted sum over a run of sources.

    Attributes:
        entries: The runs' weights, end to end. They take the sources' sums of weight times value to the fits.
        starts: The first source of each run; `ends`, where the runs meet in `entries`.
        own: The entry that a source exactly at each target has.
        inflation: Each fit's variance over that of a typical neighbour; infinite if they do not determine it.
    """

    entries: Array
    starts: Array
    ends: Array
    shape: tuple[int, int]
    own: Array
    inflation: Array

    def scaled(self, scales: Array) -> "Rows":
        entries = self.entries * np.repeat(scales, np.diff(self.ends))
        return self._replace(entries=entries, own=self.own * scales)

    def sparse(self) -> sparse.csr_array:
        columns = np.arange(len(self.entries)) + np.repeat(self.starts - self.ends[:-1], np.diff(self.ends))
        return sparse.csr_array((self.entries, columns, self.ends), self.shape)

    def matrix(self) -> Any:
        """Dense or sparse, whichever multiplies faster."""
        filled = len(self.entries) / (self.shape[0] * self.shape[1])
        if filled == 1:
            return self.entries.reshape(self.shape)
        if filled < DENSE_SHARE:
            return self.sparse()
        return _scattered(self.entries, self.starts, self.ends, self.shape[1])


@dataclass(frozen=True)
class LocalRule:
    """`degree` is None for plain kernel sums, which are not divided by anything."""

    kernel: KernelShape
    degree: int | None

    def rows(self, sources: Array, masses: Array, targets: Array, h: float) -> Rows:
        starts, stops = neighbourhoods(sources, targets, self.kernel.radius * h)
        ends = np.append(0, np.cumsum(stops - starts))
        entries, own, inflation = np.empty(ends[-1]), np.ones(len(targets)), np.zeros(len(targets))
        step = max(CHUNK_PAIRS // int(np.max(stops - starts, initial=1)), 1)
        for first in range(0, len(targets), step):
            part, runs = slice(first, first + step), ends[first : first + step + 1] - ends[first]
            found = entries[ends[first] :][: runs[-1]]
            _offsets(sources, targets[part], 1 / h, starts[part], runs, found)
            heights = self.kernel.weights(found)
            if self.degree is None:
                found[:] = heights
                continue
            if not self.kernel.positive:
                _limit_lobes(heights, masses, starts[part], runs)
            _fit(found, heights, masses, starts[part], runs, self.degree, own[part], inflation[part])
        peak = float(self.kernel.weights(np.zeros(1))[0])
        return Rows(entries, starts, ends, (len(targets), len(sources)), peak * own, inflation)


@compiled
def _offsets(
    sources: Array, targets: Array, scale: float, starts: Array, ends: Array, offsets: Array
) -> None:
    for row in range(len(targets)):
        run, near, target = offsets[ends[row] : ends[row + 1]], sources[starts[row] :], targets[row]
        for i in range(len(run)):
            run[i] = (near[i] - target) * scale


@compiled
def _scattered(entries: Array, starts: Array, ends: Array, columns: int) -> Array:
    matrix = np.zeros((len(starts), columns))
    for row in range(len(starts)):
        run, line = entries[ends[row] : ends[row + 1]], matrix[row, starts[row] :]
        for i in range(len(run)):
            line[i] = run[i]
    return matrix


@compiled
def _limit_lobes(heights: Array, masses: Array, starts: Array, ends: Array) -> None:
    for row in range(len(starts)):
        run, mass = heights[ends[row] : ends[row + 1]], masses[starts[row] :]
        allowed = cancelled = 0.0
        for i in range(len(run)):
            allowed += MOST_CANCELLED * max(run[i], 0.0) * mass[i]
            cancelled -= min(run[i], 0.0) * mass[i]
        kept = _ratio(min(allowed, cancelled), cancelled)
        for i in range(len(run)):
            run[i] *= kept if run[i] < 0 else 1.0


@compiled
def _fit(
    offsets: Array,
    heights: Array,
    masses: Array,
    starts: Array,
    ends: Array,
    degree: int,
    own: Array,
    inflation: Array,
) -> None:
    """Turn the offsets into entries. Orthogonal polynomials stay accurate where the moment equations are not."""
    for row in range(len(starts)):
        u, height = offsets[ends[row] : ends[row + 1]], heights[ends[row] : ends[row + 1]]
        mass = masses[starts[row] :]
        total = first = crowd = 0.0
        for i in range(len(u)):
            weight = height[i] * mass[i]
            total += weight
            first += weight * u[i]
            crowd += weight * mass[i]
        # The polynomials are 1, `u - mean` and `(u - tilt) * (u - mean) - level`.
        constant = _ratio(1.0, total)
        mean, norm, third = first * constant, 0.0, 0.0
        scale = slope = bend = tilt = level = 0.0
        supported = total > 0
        if degree > 0:
            for i in range(len(u)):
                square = height[i] * mass[i] * (u[i] - mean) ** 2
                norm += square
                third += square * u[i]
            scale = _ratio(1.0, norm) if norm > SINGULAR * (norm + first * mean) else 0.0
            slope, tilt, level = -mean * scale, third * scale, norm * constant
            supported &= scale > 0 or abs(mean) <= 1e-6
        # Past a polynomial that was left out, the higher one is rounding too.
        if degree > 1 and scale > 0:
            norm = before = 0.0
            for i in range(len(u)):
                before += height[i] * mass[i] * (u[i] * (u[i] - mean)) ** 2
                norm += height[i] * mass[i] * ((u[i] - tilt) * (u[i] - mean) - level) ** 2
            scale = _ratio(1.0, norm) if norm > SINGULAR * before else 0.0
            bend = (tilt * mean - level) * scale
            supported &= scale > 0 or abs(tilt * mean - level) <= 1e-6
        variance = 0.0
        for i in range(len(u)):
            line = u[i] - mean
            u[i] = height[i] * (constant + slope * line + bend * ((u[i] - tilt) * line - level))
            variance += u[i] * u[i] * mass[i]
        own[row] = constant - slope * mean + bend * (tilt * mean - level)
        inflation[row] = variance * crowd * constant if supported else np.inf


@compiled
def _ratio(top: float, bottom: float) -> float:
    """The quotient, or 0 where there is nothing to divide by."""
    return top / bottom if bottom > 1e-200 else 0.0
