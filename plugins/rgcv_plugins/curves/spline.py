"""The cubic smoothing spline, with a basis that grows until it no longer limits the fit."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from rgcv_framework import Design, Finding, InputError, Verdict
from rgcv_framework.contracts.arrays import Array

from .periodic import PeriodicSpace, PeriodicSpline
from .samples import distinct, positions, precisions
from .spline_banded import BandedSpline
from .spline_growth import is_cramped, next_knots
from .spline_solvers import SpectralSpline, SplineSmoother
from .spline_space import SplineSpace

#: Up to this many distinct x, all are knots from the start; beyond it, at least `FIRST_KNOTS` are.
EXACT_UP_TO = 400
FIRST_KNOTS = 160
#: More knots per fifth root of n cost little beside the passes over the data, and save a round of growth.
KNOTS_PER_ROOT = 20
MOST_KNOTS = 2**18
#: Diagonalising costs knots^3 once, and the banded solver about this much for each sample.
BANDED_COST = 20_000
MOST_SPECTRAL_KNOTS = 2000


@dataclass(frozen=True)
class Spline:
    """The cubic smoothing spline: h is lambda in `sum w (y - f)^2 + lambda integral f''^2`.

    Args:
        knots: How many knots to start from. As many as there are distinct x give the exact spline.
        period: The curve repeats after this much of x; for dates, days.
    """

    name = "spline"
    knots: int | None = None
    period: float | None = None

    def __post_init__(self) -> None:
        if self.knots is not None and not (isinstance(self.knots, Integral) and self.knots >= 4):
            raise InputError(f"knots must be a whole number of at least 4, not {self.knots!r}")
        if self.period is not None and not (isinstance(self.period, Real) and 0 < self.period < math.inf):
            raise InputError(f"period must be a positive number, in days for dates, not {self.period!r}")

    def bind(self, design: Design) -> SplineSmoother:
        if self.period:
            return PeriodicSpline(PeriodicSpace(design, self.knots or FIRST_KNOTS, float(self.period)))
        values = distinct(positions(design, "the family 'spline'"), precisions(design), 3, "a spline")
        usual = max(FIRST_KNOTS, round(KNOTS_PER_ROOT * len(values) ** 0.2))
        return _spline(design, values, self.knots or (EXACT_UP_TO if len(values) <= EXACT_UP_TO else usual))


class _Growing(SplineSmoother):
    def grow(self, y: Array, h: float) -> SplineSmoother | None:
        knots = next_knots(self, y, h, MOST_KNOTS)
        return _spline(self.space.design, self.space.values, knots) if knots else None

    def findings(self, h: float) -> list[Finding]:
        if not is_cramped(self, h, MOST_KNOTS):
            return []
        space = self.space
        text = (
            f"The spline's {space.asked} knots limit the fit. Smooth shorter stretches, "
            f"or ask for more with family('spline', knots={len(space.values)})."
        )
        return [Finding(Verdict.UNRELIABLE, text)]


class _GrowingSpectral(_Growing, SpectralSpline):
    pass


class _GrowingBanded(_Growing, BandedSpline):
    pass


def _spline(design: Design, values: Array, knots: int) -> SplineSmoother:
    space = SplineSpace(design, len(values) if knots > 0.7 * len(values) else knots, values)
    count = len(space.basis.knots)
    if count <= EXACT_UP_TO or (count <= MOST_SPECTRAL_KNOTS and count**3 <= BANDED_COST * design.size):
        return _GrowingSpectral(space)
    return _GrowingBanded(space)
