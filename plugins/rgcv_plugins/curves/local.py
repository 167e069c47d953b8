"""Local polynomial regression, and Girard's kernel estimate for a known design density."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from rgcv_framework import Design, Finding, InputError
from rgcv_framework.contracts.arrays import Array

from ..grids.kernels import KERNELS, kernel_shape
from .local_nodes import condensed, every_value
from .local_weights import LocalFits, LocalRule
from .samples import Pooled, checked_derivative, neighbourhoods
from .window import STEP_FINDING

#: Up to this many pairs of neighbours, which 400 distinct x never exceed, nothing is approximated.
EXACT_PAIRS = 160_000
#: The default range of h leaves the fit at most about this many degrees of freedom.
FINEST_SHARE = 1 / 10_000
#: Between these ratios of its variance to one sample's, a fit in a gap gives way to a straight bridge.
TRUSTED, DISTRUSTED = 2.0, 8.0
#: Each h is asked for several times, so the latest are kept, within about 50 MB. A short curve's dense rows
#: take longer to place in fresh memory than to compute again, so it keeps fewer.
KEPT_BANDWIDTHS, KEPT_ENTRIES, KEPT_PER_SAMPLE = 32, 2_500_000, 1000
LIMITS = ("a constant", "a straight line", "a parabola")


@dataclass(frozen=True)
class Local:
    """Local polynomial regression. h is the Gaussian's sd, or a compact kernel's full width, in x's units.

    Args:
        degree: 0 (Nadaraya-Watson), 1 (the default) or 2.
        kernel: The kernel's name.
        density: The known density f of x, as a function. The fit is then Girard's
            `sum K((x - x_j) / h) y_j / (n h f(x))`, which has degree 0.
    """

    name = "local"
    degree: int | None = None
    kernel: str = "gaussian"
    density: Callable[[Array], Any] | None = None

    def __post_init__(self) -> None:
        kernel_shape(self.kernel)
        if self.degree not in (None, 0, 1, 2):
            raise InputError(f"degree must be 0, 1 or 2, not {self.degree!r}")
        if self.density is not None and (self.degree or not callable(self.density)):
            raise InputError("density must be a function of x, and goes with degree 0")

    def bind(self, design: Design) -> "LocalSmoother":
        kernel, degree = kernel_shape(self.kernel), 1 if self.degree is None else int(self.degree)
        if self.density is not None:
            rule = LocalRule(kernel, None)
        elif degree and not kernel.positive:
            # A kernel with no second moment cannot fit a slope; this fit has it as its equivalent kernel.
            rule = LocalRule(KERNELS["gaussian"], 2)
        else:
            rule = LocalRule(kernel, degree)
        return LocalSmoother(Pooled(design, "the family 'local'"), rule, self.density)


class LocalSmoother:
    linear = True
    handles_missing = True
    thread_safe = True

    def __init__(self, samples: Pooled, rule: LocalRule, density: Callable[[Array], Any] | None) -> None:
        self.samples, self.rule, self.density = samples, rule, density
        self.smooth_in_h = rule.kernel.continuous
        self.limit = None if rule.degree is None else LIMITS[rule.degree]
        self._recent: tuple[_Bandwidth, ...] = ()

    @functools.cached_property
    def bounds(self) -> tuple[float, float]:
        samples, spread = self.samples, self.rule.kernel.spread
        low = 0.25 * samples.spacing * max(1, 4 * FINEST_SHARE * len(samples.values)) / spread
        return samples.bounds(self.diagonal, low, (3 if self.limit else 0.5) * samples.span / spread)

    @functools.cached_property
    def every_value(self) -> "_Nodes":
        return _Nodes(self.samples, *every_value(self.samples))

    def _at(self, h: float) -> "_Bandwidth":
        for kept in self._recent:
            if kept.h == h:
                return kept
        new = _Bandwidth(self, h)
        recent = (new, *self._recent)
        room = min(KEPT_ENTRIES, KEPT_PER_SAMPLE * len(self.samples.x))
        fitting = np.searchsorted(np.cumsum([kept.entries for kept in recent]), room)
        self._recent = recent[: np.clip(fitting, 1, KEPT_BANDWIDTHS)]
        return new

    def apply(self, v: Array, h: float) -> Array:
        fit: Array = self.apply_block(v[None], h)[0]
        return fit

    def apply_block(self, block: Array, h: float) -> Array:
        at = self._at(h)
        sums = at.nodes.sums(block)
        fits = at.nodes.spread(at.fitting @ sums)
        if len(self.samples.missing):
            fits[self.samples.missing] = at.filling @ sums
        shaped: Array = fits.T.reshape(block.shape)
        return shaped

    def diagonal(self, h: float) -> Array:
        at = self._at(h)
        diagonal: Array = (self.samples.weights * at.nodes.spread(at.own)).reshape(self.samples.shape)
        return diagonal

    def predict(self, v: Array, h: float, x: Array, derivative: int = 0) -> Array:
        order = checked_derivative(derivative, 2 if self.smooth_in_h else 0, "a local fit with this kernel")
        at, x = self._at(h), np.ravel(x)
        sums = at.nodes.sums(v[None])[:, 0]
        # The wider step steadies the second derivative under kernels that have corners.
        step = (0, 0.002, 0.1)[order] * self.rule.kernel.spread * h
        stencil = ({0: 1.0}, {-1: -0.5, 1: 0.5}, {-1: 1.0, 0: -2.0, 1: 1.0})[order]
        pieces = np.array_split(x, len(x) // 20_000 + 1)
        fits = (np.concatenate([at.reaching(part + k * step) @ sums for part in pieces]) for k in stencil)
        result: Array = np.array(list(stencil.values())) @ list(fits) / step**order
        return result

    def findings(self, h: float) -> list[Finding]:
        return [] if self.smooth_in_h else [STEP_FINDING]


class _Nodes:
    """The samples binned to nodes. `spreading` takes values at the nodes back to the samples."""

    def __init__(self, samples: Pooled, places: Array, spreading: sparse.csr_array) -> None:
        self.places, self.spreading, self.exact = places, spreading, places is samples.values
        scaled, entries = samples.weights / samples.weights.max(), len(spreading.data) // len(samples.x)
        binning = spreading.data if scaled.min() == 1 else spreading.data * np.repeat(scaled, entries)
        self.binning = sparse.csr_array((binning, spreading.indices, spreading.indptr), spreading.shape).T
        self.masses = self.binning @ np.ones(len(scaled))
        centre = self.masses @ places / self.masses.sum()
        line = (places - centre) / samples.span
        self._slope = line / (self.masses @ line**2)
        self._binning_error = self.masses * line - self.binning @ ((samples.x - centre) / samples.span)

    def sums(self, block: Array) -> Array:
        sums: Array = self.binning @ block.reshape(len(block), -1).T
        if not self.exact:
            # Binning treats a trend a little differently from the weights; undoing that keeps lines exact.
            sums += self._binning_error[:, None] * (self._slope @ sums)
        return sums

    def spread(self, values: Array) -> Array:
        return np.asarray(
            values.take(self.spreading.indices, axis=0) if self.exact else self.spreading @ values
        )


class _Bandwidth:
    """The smoother at one h: bin the samples to nodes, fit there, and interpolate back."""

    def __init__(self, smoother: LocalSmoother, h: float) -> None:
        self.samples, self.rule, self.density, self.h = smoother.samples, smoother.rule, smoother.density, h
        samples, kernel = self.samples, self.rule.kernel
        if len(samples.values) ** 2 <= EXACT_PAIRS or self._pairs() <= EXACT_PAIRS:
            self.nodes = smoother.every_value
        elif kernel.transform:
            self.nodes = _Nodes(samples, *condensed(samples, 1.5 * h, order=6))
        else:
            # A compact kernel's corners call for short cells, not a high order.
            self.nodes = _Nodes(samples, *condensed(samples, h / (24 if kernel.continuous else 96), order=4))
        rows = self._rows(self.nodes.places)
        self.own, self.fitting = rows.own / samples.weights.max(), rows.matrix()
        self.entries = self.fitting.size + self.nodes.spreading.nnz

    def _pairs(self) -> int:
        values = self.samples.values
        stride = len(values) // 1000 + 1
        starts, stops = neighbourhoods(values, values[::stride], self.rule.kernel.radius * self.h)
        return stride * int(np.sum(stops - starts))

    def _rows(self, targets: Array) -> LocalFits:
        rows = self.rule.rows(self.nodes.places, self.nodes.masses, targets, self.h)
        if self.density is None:
            return rows
        densities = np.broadcast_to(np.asarray(self.density(targets), dtype=float), targets.shape)
        if not np.all((densities > 0) & (densities < np.inf)):
            raise InputError("density must be positive and finite wherever the curve is fitted")
        return rows.scaled(1 / (self.nodes.masses.sum() * self.h * densities))

    @functools.cached_property
    def filling(self) -> sparse.csr_array:
        return self.reaching(self.samples.x[self.samples.missing])

    def reaching(self, targets: Array) -> sparse.csr_array:
        """The fits anywhere. Far from the data they follow a line through the nearest fits on either side."""
        rows, nodes = self._rows(targets), self.nodes.places
        matrix, crowding = rows.sparse(), len(self.samples.values) / len(nodes)
        doubt = np.clip((rows.inflation / crowding - TRUSTED) / (DISTRUSTED - TRUSTED), 0, 1)
        if not doubt.any():
            return matrix
        right = np.clip(np.searchsorted(nodes, targets), 1, len(nodes) - 1)
        left = right - 1
        # Beyond the ends the line rests on a bandwidth of data, not on the last two points.
        inward = max(self.rule.kernel.spread * self.h, self.samples.spacing)
        right[targets < nodes[0]] = np.searchsorted(nodes[:-1], nodes[0] + inward, side="right").clip(1)
        left[targets > nodes[-1]] = np.searchsorted(nodes[1:-1], nodes[-1] - inward)
        share = (targets - nodes[left]) / (nodes[right] - nodes[left])
        if not self.rule.degree:
            share = np.clip(share, 0, 1)
        entries = (
            np.r_[doubt * (1 - share), doubt * share],
            (np.tile(np.arange(len(left)), 2), np.r_[left, right]),
        )
        bridge = sparse.csr_array(entries, matrix.shape)
        bridge.eliminate_zeros()
        return sparse.diags_array(1 - doubt) @ matrix + bridge @ sparse.csr_array(self.fitting)
