"""Errors that follow a first-order autoregression."""

import math

import numpy as np
from scipy import linalg, sparse

from rgcv_framework import InputError, Layout
from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.terms import Correlation

from ..curves.samples import precisions

#: With more ties in time than this share of the rows, there are several series.
MOST_TIED = 0.1


class Autoregressive(Correlation):
    """Along the first column, and within the groups of a second if there is one."""

    def whitening(self, layout: Layout, correlation: float) -> "Innovations":
        assert layout.x is not None
        weights = precisions(layout)
        weights = np.ones(layout.size) if weights is None else weights
        rows = np.flatnonzero(weights)
        keys = layout.x.reshape(layout.size, -1)[rows][:, self.columns]
        order = np.lexsort(keys.T)
        steps = np.diff(keys[order], axis=0)
        within = ~steps[:, 1:].any(axis=1)
        gaps = steps[within, 0]
        if not gaps.size or np.mean(gaps == 0) > MOST_TIED:
            raise InputError(
                f"autoregressive errors need one row for each {self.name!r} of a series; "
                "name the column that tells the series apart with by="
            )
        links = np.zeros(len(steps))
        links[within] = correlation ** _lags(gaps)
        return Innovations(rows[order], links, weights, correlation)


def _lags(gaps: Array) -> Array:
    """In steps of the usual gap, and at least one: the closest of uneven samples share no more than neighbours."""
    return np.asarray(np.maximum(np.rint(gaps / np.median(gaps[gaps > 0])), 1))


class Innovations:
    """Each of these rows less its `links` times the row before, scaled back to its own variance."""

    def __init__(self, rows: Array, links: Array, weights: Array, correlation: float) -> None:
        self._rows, size, kept = rows, len(weights), 1 - links**2
        self._own = np.append(1.0, 1 / np.sqrt(kept))
        self._before = -links * self._own[1:] * np.sqrt(weights[rows[:-1]] / weights[rows[1:]])
        diagonal = np.ones(size)
        diagonal[rows] = self._own
        before = sparse.csr_array((self._before, (rows[1:], rows[:-1])), shape=(size, size))
        self.matrix = before + sparse.diags_array(diagonal)
        self.log_det = float(np.log(kept).sum())
        # Slow errors have the power (1 + r) / (1 - r), and r has the variance (1 - r^2) / n.
        self.doubt = min(2 / math.sqrt(np.count_nonzero(links) * (1 - correlation**2) or math.inf), 1.0)

    def undo(self, v: Array) -> Array:
        plain = v.copy()
        bands = np.array([self._own, np.append(self._before, 0.0)])
        plain[self._rows] = linalg.solve_banded((1, 0), bands, v[self._rows], check_finite=False)
        return plain
