"""Any curve family as a term of an additive model."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from rgcv_framework import Design, InputError
from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.capabilities import Capabilities
from rgcv_framework.contracts.family import Family, Smoother, Traits

from ..solvers.bounds import h_at_edf

PROBES_PURPOSE = 0xADD
#: How many values the probes hold that stand in for a missing trace.
SIGN_VALUES = 2**14
#: A smoother with no more degrees of freedom than this has all but become a straight line or a constant.
FLAT_EDF = 2.5
#: A linear smoother's fit of a sum may miss the sum of its fits by this share of the quieter one, through rounding.
LINEARITY_TOLERANCE = 1e-3


class CurveTerm:
    """A smoother of one column, with the capabilities that it lacks made up for.

    Attributes:
        rows: The rows that the smoother was bound to: the observed ones, if it cannot leave out the others.
    """

    def __init__(self, smoother: Smoother, design: Design, rows: Array | slice) -> None:
        assert design.x is not None
        self.smoother, self.design, self.rows, self.x = smoother, design, rows, design.x
        self.traits, self.capabilities = Traits.of(smoother), Capabilities.of(smoother)
        self.linear = True if self.capabilities.spectral else self.traits.linear
        if np.shape(smoother.bounds) != (2,):
            raise InputError("a term's family must have one parameter")

    @classmethod
    def bind(cls, family: Family, design: Design) -> "CurveTerm":
        smoother = family.bind(design)
        if design.mask is None or Traits.of(smoother).handles_missing:
            return cls(smoother, design, slice(None))
        assert design.x is not None
        rows = np.flatnonzero(design.mask)
        observed = replace(
            design,
            shape=rows.shape,
            x=design.x[rows],
            weights=None if design.weights is None else design.weights[rows],
            mask=None,
            noise=design.noise.transfer(np.zeros(rows.shape)),
        )
        return cls(family.bind(observed), design, rows)

    def _own_fits(self, block: Array, h: float) -> Array:
        part, apply_block = block[:, self.rows], self.capabilities.apply_block
        fits = apply_block(part, h) if apply_block else [self.smoother.apply(v, h) for v in part]
        if np.shape(fits) != part.shape or not np.isfinite(fits).all():
            raise InputError(
                f"a term's smoother must return finite values shaped like its input, at h = {h:g}"
            )
        return np.asarray(fits, dtype=float)

    def smooth(self, block: Array, h: float) -> Array:
        """Each row's fit, interpolated at the samples that the smoother was not given."""
        own = self._own_fits(block, h)
        if isinstance(self.rows, slice):
            return own
        fits = np.array([self._interpolate(fit, self.x) for fit in own])
        fits[:, self.rows] = own
        return fits

    @cached_property
    def _distinct(self) -> tuple[Array, Array]:
        return np.unique(self.x[self.rows], return_index=True)

    @cached_property
    def values(self) -> int:
        """How many distinct values of x are observed."""
        return len(np.unique(self.x if self.design.mask is None else self.x[self.design.mask]))

    def _interpolate(self, fit: Array, x: Array) -> Array:
        values, first = self._distinct
        return np.asarray(np.interp(x, values, fit[first]))

    def predict(self, v: Array, h: float, x: Array) -> Array:
        if predict := self.capabilities.predict:
            return predict(v[self.rows], h, x, 0)
        return self._interpolate(self._own_fits(v[None], h)[0], x)

    def signs(self, count: int, purpose: int) -> Array:
        """Probes, dealt out in order of x so that the order of the rows does not matter."""
        signs = np.empty((count, len(self.x)))
        signs[:, self.design.order()] = self.design.generator(purpose).choice([-1.0, 1.0], signs.shape)
        return signs if self.design.mask is None else signs * self.design.mask

    @cached_property
    def _signs(self) -> Array:
        return self.signs(max(SIGN_VALUES // len(self.x), 2), PROBES_PURPOSE)

    def acts_linearly(self) -> bool:
        """As it has declared; or else as two probes show, of which one is far louder than the noise."""
        if self.linear is not None:
            return self.linear
        quiet, loud = self.design.noise.sigma * self._signs[:2] * [[0.1], [100.0]]
        low, high = self.smoother.bounds
        block, hs = np.array([quiet, loud, quiet + loud]), np.geomspace(low, high, 5).tolist()
        return all(
            np.abs([1, 1, -1] @ self.smooth(block, h)).max() <= LINEARITY_TOLERANCE * np.abs(quiet).max()
            for h in hs
        )

    def rough_edf(self, h: float) -> float:
        if trace := self.capabilities.trace:
            return trace(h)
        return float(np.vdot(self._signs, self.smooth(self._signs, h))) / len(self._signs)

    def limit(self) -> str | None:
        flat = not self.traits.limit and self.rough_edf(self.smoother.bounds[1]) < FLAT_EDF
        return "flat or straight" if flat else self.traits.limit

    def bounds(self, most_edf: float) -> tuple[float, float]:
        """The family's own, with the lower one raised until the term has about this many degrees of freedom."""
        low, high = self.smoother.bounds
        if self.rough_edf(high) >= most_edf:
            return low, high
        return h_at_edf(self.rough_edf, most_edf, low, high, 0.01), high
