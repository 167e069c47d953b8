"""The weights that a local polynomial gives to its neighbours."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from rgcv_framework.contracts.arrays import Array

from ..grids.kernels import KernelShape
from .samples import neighbourhoods

#: Pairs of target and source that are worked on at once, so that they stay in the cache.
CHUNK_PAIRS = 2**15
#: Rows are multiplied as a dense matrix once this share of the entries is filled.
DENSE_SHARE = 0.1


class LocalFits(NamedTuple):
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

    def scaled(self, scales: Array) -> "LocalFits":
        entries = self.entries * np.repeat(scales, np.diff(self.ends))
        return self._replace(entries=entries, own=self.own * scales)

    def sparse(self) -> sparse.csr_array:
        columns = np.arange(len(self.entries)) + np.repeat(self.starts - self.ends[:-1], np.diff(self.ends))
        return sparse.csr_array((self.entries, columns, self.ends), self.shape)

    def matrix(self) -> Any:
        """Dense or sparse, whichever multiplies faster."""
        from .local_kernels import scattered

        filled = len(self.entries) / (self.shape[0] * self.shape[1])
        if filled == 1:
            return self.entries.reshape(self.shape)
        if filled < DENSE_SHARE:
            return self.sparse()
        return scattered(self.entries, self.starts, self.ends, self.shape[1])


@dataclass(frozen=True)
class LocalRule:
    """`degree` is None for plain kernel sums, which are not divided by anything."""

    kernel: KernelShape
    degree: int | None

    def rows(self, sources: Array, masses: Array, targets: Array, h: float) -> LocalFits:
        from .local_kernels import fill_offsets, fit_polynomials, limit_lobes

        starts, stops = neighbourhoods(sources, targets, self.kernel.radius * h)
        ends = np.append(0, np.cumsum(stops - starts))
        entries, own, inflation = np.empty(ends[-1]), np.ones(len(targets)), np.zeros(len(targets))
        step = max(CHUNK_PAIRS // int(np.max(stops - starts, initial=1)), 1)
        for first in range(0, len(targets), step):
            part, runs = slice(first, first + step), ends[first : first + step + 1] - ends[first]
            found = entries[ends[first] :][: runs[-1]]
            fill_offsets(sources, targets[part], 1 / h, starts[part], runs, found)
            heights = self.kernel.weights(found)
            if self.degree is None:
                found[:] = heights
                continue
            if not self.kernel.positive:
                limit_lobes(heights, masses, starts[part], runs)
            fit_polynomials(
                found, heights, masses, starts[part], runs, self.degree, own[part], inflation[part]
            )
        peak = float(self.kernel.weights(np.zeros(1))[0])
        return LocalFits(entries, starts, ends, (len(targets), len(sources)), peak * own, inflation)
