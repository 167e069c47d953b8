"""The cubic smoothing spline, with a basis that grows until it no longer limits the fit."""

from dataclasses import dataclass

from rgcv_framework import Design
from rgcv_framework.contracts.arrays import Array

from .samples import distinct, positions, precisions
from .spline_solvers import SpectralSpline, SplineSmoother
from .spline_space import SplineSpace

EXACT_UP_TO = 400
FIRST_KNOTS = 160


@dataclass(frozen=True)
class Spline:
    """The cubic smoothing spline: h is lambda in `sum w (y - f)^2 + lambda integral f''^2`."""

    name = "spline"

    def bind(self, design: Design) -> SplineSmoother:
        values = distinct(positions(design, "the family 'spline'"), precisions(design), 3, "a spline")
        knots = EXACT_UP_TO if len(values) <= EXACT_UP_TO else FIRST_KNOTS
        return SpectralSpline(SplineSpace(design, knots, values), _larger)


def _larger(smoother: SplineSmoother, y: Array, h: float) -> SplineSmoother | None:
    space = smoother.space
    if space.complete or smoother.trace(h) < space.basis.size / 5 or space.basis.size > 1000:
        return None
    return SpectralSpline(SplineSpace(space.design, 3 * space.basis.size, space.values), _larger)
