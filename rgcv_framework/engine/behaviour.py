"""What a smoother has not declared about itself, found by trying it."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..contracts.arrays import Array, H
from ..contracts.family import Traits
from ..contracts.layout import Layout

# Where in the range of log h a smoother is tried, and about how many samples of a large image it is tried on.
TRIED_SHARES, TRIED_SAMPLES = (0.0, 0.2, 0.5, 0.8, 1.0), 2**14
# Loose enough for a function that computes in single precision.
LINEARITY_TOLERANCE = 1e-4
# Relative to the noise. The longer meets a threshold's rare jumps, and the shorter shows the small ones of rounding.
STEPS = 2.0**-8, 2.0**-12
# A continuous smoother passes on about as much as the data change, at most. This many times that is a jump.
JUMP_GAIN = 3.0
# A smoother along the order leaves at most this share of the roughness of noise, in each of so many draws.
SMOOTHED, DRAWS = 0.5, 3


class Behaviour(NamedTuple):
    """`continuous` if the fit is known neither to jump as the data change nor to be random; `falling` as in `Scale`."""

    linear: bool
    continuous: bool = True
    falling: bool = False


def tried_points(log_bounds: Array) -> Array:
    low, high = log_bounds.T
    return np.array([high if share == 1 else low + share * (high - low) for share in TRIED_SHARES])


def tried_part(layout: Layout) -> tuple[slice, ...] | None:
    """The middle of a large image; None for a smaller one, which is tried whole."""
    if layout.size <= 16 * TRIED_SAMPLES:
        return None
    return layout.middle(2 ** math.ceil(math.log2(TRIED_SAMPLES) / len(layout.axes)))


@dataclass(frozen=True, eq=False)
class Trial:
    """A smoother on some data.

    Attributes:
        draw: A draw of the noise, by its number.
        hs: Values of h from one end of the range to the other, both included. Several are tried, because at any
            one a smoother may keep everything or nothing, and so look simpler than it is.
    """

    apply: Callable[[Array, H], Array]
    y: Array
    draw: Callable[[int], Array]
    inner: Callable[[Array, Array], float]
    hs: Sequence[H]

    @functools.cached_property
    def _fit(self) -> Callable[[int], Array]:
        return functools.cache(lambda place: self.apply(self.y, self.hs[place]))

    @functools.cached_property
    def _probe(self) -> Array:
        return self.draw(0)

    @property
    def _places(self) -> list[int]:
        """From the middle outwards, without the ends."""
        return sorted(range(1, len(self.hs) - 1), key=lambda place: abs(2 * place + 1 - len(self.hs)))

    def _power(self, v: Array) -> float:
        return self.inner(v, v)

    def behaviour(self, declared: Traits, *, on_grid: bool) -> Behaviour:
        linear = declared.linear is None and self._is_linear()
        falling = np.ndim(self.hs[0]) == 0 and (declared.falling or self._is_falling(linear=linear))
        large = on_grid and self.y.size >= TRIED_SAMPLES
        return Behaviour(linear, linear or (large and self._is_continuous()), falling)

    def _is_linear(self) -> bool:
        probe = self._probe
        for place in self._places:
            h = self.hs[place]
            mismatch = self.apply(self.y - 2 * probe, h) - self._fit(place) + 2 * self.apply(probe, h)
            if self._power(mismatch) > LINEARITY_TOLERANCE**2 * self._power(probe):
                return False
        return True

    def _is_falling(self, *, linear: bool) -> bool:
        """Whether the fit follows the data more as h grows.

        A linear smoother's residuals show that at no further cost. A short median's may be as large as a long one's.
        """
        if linear:
            low, high = (self._power(self.y - self._fit(place)) for place in (1, len(self.hs) - 2))
            if not np.isclose(low, high, rtol=1e-3, atol=0):
                return high < low
        low, high = (
            self.inner(self._probe, self.apply(self.y + self._probe, self.hs[place]) - self._fit(place))
            for place in (0, len(self.hs) - 1)
        )
        return high > low

    def _is_continuous(self) -> bool:
        """Only for a large grid, on which even a short step meets some of the jumps that there are."""

        def gain(place: int, step: float) -> float:
            change = self.apply(self.y + step * self._probe, self.hs[place]) - self._fit(place)
            return float(np.sqrt(self._power(change) / self._power(self._probe)) / step)

        return all(gain(place, step) < JUMP_GAIN for place in self._places for step in STEPS)

    def follows_order(self) -> bool:
        """Whether it smooths y along its one axis, as no regression on other columns does.

        If rows are sorted by y or by a column, a regression's response to noise may be smooth too. But its fit is
        then rougher than the sorted y, or it responds to the other columns.
        """

        def smooths(place: int, index: int) -> bool:
            probe, h = self.draw(index), self.hs[place]
            limit = SMOOTHED * _roughness(probe)
            # A threshold may erase noise alone, and a short median passes on a change of a steep signal.
            return (
                _roughness(self.apply(self.y + probe, h) - self._fit(place)) < limit
                or _roughness(self.apply(self.y.mean() + probe, h)) < limit
            )

        return any(
            _roughness(self._fit(place)) < _roughness(self.y) / SMOOTHED
            and all(smooths(place, index) for index in range(DRAWS))
            for place in (*self._places, len(self.hs) - 1, 0)
        )


def _roughness(v: Array) -> float:
    """The mean size of second differences, in which a few edges count for little, over the spread."""
    spread = v.std()
    return float(np.abs(np.diff(v, 2)).mean() / spread) if spread > 1e-9 * np.abs(v).max() else np.inf
