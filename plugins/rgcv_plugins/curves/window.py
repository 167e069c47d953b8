"""The window estimate of Collomb, Sarda and Vieu (1985)."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from rgcv_framework import Design, Finding, InputError, Verdict
from rgcv_framework.contracts.arrays import Array

from .samples import Pooled, checked_derivative, neighbourhoods

#: The exact search visits every pair of neighbours; this many take some tens of seconds.
MOST_PAIRS = 10**9

SHORT_SERIES = 64
STEP_FINDING = Finding(
    Verdict.UNCERTAIN,
    "This kernel makes the loss a jagged step function of h, which Girard's theory does not cover. In simulations "
    "the interval still covered about as often as it claims, but the choice cannot be vouched for. The family "
    "'local' with a smooth kernel has no such doubt.",
)


@dataclass(frozen=True)
class Window:
    """The weighted mean of the samples with `abs(x - x_i) <= h / 2`."""

    name = "window"

    def bind(self, design: Design) -> "WindowSmoother":
        samples = Pooled(design, "the family 'window'")
        evenly_spaced = np.ptp(np.diff(samples.values)) < 1e-6 * samples.spacing
        return (EvenWindowSmoother if evenly_spaced else WindowSmoother)(samples)


class WindowSmoother:
    linear = True
    handles_missing = True
    thread_safe = True
    smooth_in_h = False
    limit = "a constant"

    def __init__(self, samples: Pooled) -> None:
        self.samples = samples
        count = len(samples.x)
        entries = (samples.weights, samples.groups, np.arange(count + 1))
        self._pooling = sparse.csc_array(entries, (len(samples.values), count))
        self._masses = _running(self._pooling @ np.ones(count))
        self._counts = _running(np.bincount(samples.groups, samples.weights > 0))
        low, high = samples.bounds(self.diagonal, 0.9 * samples.spacing, 2.002 * samples.span)
        # With even spacing the first step is to the mean of three, which in a short series is a true optimum.
        three_may_be_best = len(samples.values) < SHORT_SERIES and self.diagonal(low).mean() < 0.5
        self.bounds = (0.9 * samples.spacing if three_may_be_best else low, high)

    def _windows(self, h: float) -> tuple[Array, Array]:
        return neighbourhoods(self.samples.values, self.samples.values, h / 2)

    def _totals(self, rows: Array) -> tuple[Array, Array]:
        """The means of the rows, and running sums about them, which a large offset then cannot spoil."""
        means = rows @ self.samples.weights / self._masses[-1]
        return means, _running(self._pooling @ (rows.T - means))

    def _means(self, totals: Array, starts: Array, stops: Array) -> Array:
        means: Array = (totals[stops] - totals[starts]) / self._mass(starts, stops)[:, None]
        return means

    def _mass(self, starts: Array, stops: Array) -> Array:
        masses: Array = np.maximum(self._masses[stops] - self._masses[starts], 1e-15 * self._masses[-1])
        return masses

    def _anywhere(self, totals: Array, x: Array, h: float) -> Array:
        """An empty window takes the line between the fits at the nearest samples."""
        values = self.samples.values
        starts, stops = neighbourhoods(values, x, h / 2)
        fits, empty = self._means(totals, starts, stops), starts == stops
        if empty.any():
            place = np.interp(x[empty], values, np.arange(len(values)))
            left, right = (
                self._means(totals, *neighbourhoods(values, values[side(place).astype(np.intp)], h / 2))
                for side in (np.floor, np.ceil)
            )
            fits[empty] = left + (place % 1)[:, None] * (right - left)
        return fits

    def apply(self, v: Array, h: float) -> Array:
        fit: Array = self.apply_block(v[None], h)[0]
        return fit

    def apply_block(self, block: Array, h: float) -> Array:
        samples = self.samples
        means, totals = self._totals(block.reshape(len(block), -1))
        fits = self._means(totals, *self._windows(h))[samples.groups]
        if len(samples.missing):
            fits[samples.missing] = self._anywhere(totals, samples.x[samples.missing], h)
        fits += means
        return fits.T.reshape(block.shape)

    def predict(self, v: Array, h: float, x: Array, derivative: int = 0) -> Array:
        checked_derivative(derivative, 0, "the window estimate, a step function,")
        means, totals = self._totals(v.reshape(1, -1))
        fit: Array = self._anywhere(totals, np.ravel(x), h)[:, 0] + means
        return fit

    def diagonal(self, h: float) -> Array:
        diagonal: Array = self.samples.weights / self._mass(*self._windows(h))[self.samples.groups]
        return diagonal.reshape(self.samples.shape)

    def leave_one_out(self, v: Array, h: float) -> Array:
        """A sample that is alone in its window is predicted as 0, by the paper's convention 0/0 = 0."""
        starts, stops = self._windows(h)
        others = (self._counts[stops] - self._counts[starts])[self.samples.groups].reshape(v.shape) > 1
        slack = np.maximum(1 - self.diagonal(h), 1e-15)
        return np.where(others, v - (v - self.apply(v, h)) / slack, 0.0)

    def best_leave_one_out(self, v: Array, loss_weights: Array, low: float, high: float) -> float:
        from .window_sweep import Sweep

        samples = self.samples
        rows = np.flatnonzero(samples.weights)
        rows = rows[np.argsort(samples.x[rows])]
        sweep = Sweep(samples.x[rows], v.ravel()[rows], samples.weights[rows], loss_weights.ravel()[rows])
        if (pairs := int(sweep.entering(low / 2, high / 2).sum())) > MOST_PAIRS:
            raise InputError(
                f"the exact search for the window would visit {pairs:,} pairs of samples, over the limit of "
                f"{MOST_PAIRS:,}; narrow the bounds, or use the criterion 'gcv' or the family 'local'"
            )
        return 2 * sweep.best_radius(low / 2, high / 2)

    def findings(self, h: float) -> list[Finding]:
        return [STEP_FINDING]


class EvenWindowSmoother(WindowSmoother):
    """On equally spaced x the steps are few enough to list."""

    def steps(self, low: float, high: float) -> Array:
        width, count = 2 * self.samples.span / (len(self.samples.values) - 1), len(self.samples.values) - 1
        return width * np.arange(min(low // width, count), min(high // width, count) + 1)


def _running(values: Array) -> Array:
    totals = np.zeros((len(values) + 1, *values.shape[1:]))
    np.cumsum(values, axis=0, out=totals[1:])
    return totals
