"""The periodic cubic smoothing spline."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from rgcv_framework import Design, Finding, Verdict
from rgcv_framework.contracts.arrays import Array

from .samples import distinct, positions, precisions
from .spline_growth import is_cramped, next_knots
from .spline_solvers import SpectralSpline
from .spline_space import SplineSpace

#: Phases closer than this share of the period differ only by the rounding of x.
PHASE_RESOLUTION = 2.0**-30
MOST_KNOTS = 2000


def within_period(x: Array, start: float, period: float) -> Array:
    return np.asarray(start + (x - start) % period)


class PeriodicSpace(SplineSpace):
    """Splines on one period from the first x, which meet themselves in value, slope and curvature."""

    def __init__(self, design: Design, knots: int, period: float) -> None:
        x, weights = positions(design, "the family 'spline'"), precisions(design)
        self.given, self.period = design, period
        self.start = float((x if weights is None else x[weights > 0]).min())
        step = PHASE_RESOLUTION * period
        phases = self.start + np.rint((x - self.start) / step) % (1 / PHASE_RESOLUTION) * step
        values = distinct(phases, weights, 3, "within its period, a spline")
        super().__init__(replace(design, x=phases), knots, np.append(values, self.start + period))

    def parts(self) -> tuple[Array, Array]:
        lines, bends = super().parts()
        ends = self.basis.knots[[0, -1]]
        value, slope, curvature = (np.diff(self.basis.matrix(ends, k).toarray(), axis=0) for k in range(3))
        seams = np.vstack([slope, curvature]) @ bends
        bends = bends @ linalg.null_space(seams / np.linalg.norm(seams, axis=1, keepdims=True))
        return lines[:, :1], bends - lines[:, 1:] @ (value @ bends) / (value @ lines[:, 1:])


class PeriodicSpline(SpectralSpline):
    limit = "a constant"
    space: PeriodicSpace

    def wrapped(self, x: Array) -> Array:
        return within_period(x, self.space.start, self.space.period)

    def predict(self, v: Array, h: float, x: Array, derivative: int = 0) -> Array:
        return super().predict(v, h, self.wrapped(x), derivative)

    def posterior_variance(self, h: float, x: Array, derivative: int) -> Array:
        return super().posterior_variance(h, self.wrapped(x), derivative)

    def grow(self, y: Array, h: float) -> "PeriodicSpline | None":
        knots = next_knots(self, y, h, MOST_KNOTS)
        return PeriodicSpline(PeriodicSpace(self.space.given, knots, self.space.period)) if knots else None

    def findings(self, h: float) -> list[Finding]:
        if not is_cramped(self, h, MOST_KNOTS):
            return []
        text = f"The periodic spline's {self.space.asked} knots limit the fit. Is the period a shorter one?"
        return [Finding(Verdict.UNRELIABLE, text)]
