"""Linear terms as small matrices, learnt from a few products, so that the search hardly needs to sweep.

A smoother keeps only what is smooth in its x, so on enough polynomials P it is `P' M P W`. M costs one product
for each polynomial, and then serves every vector, the h nearby, and every h of the other terms.
"""

import functools
import itertools
import math
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from scipy.linalg import lapack

from rgcv_framework.contracts.arrays import Array

from .curve_term import CurveTerm

SIZES = np.array([8, 12, 16, 24, 32, 48, 64, 96, 128])
#: What a sketch may miss, in Frobenius norm, which is about the degrees of freedom by which it moves the criterion.
#: A change of size is a ripple in h, which the search's differences would see; the largest size makes none.
TOLERANCE, LARGEST_TOLERANCE = 3e-3, 0.03
#: Sketches are learnt at the ends of this many steps in log h, and interpolated by cubics.
STEPS = 40
CHECKS, CHECKS_PURPOSE = 4, 0x5CE7
KEPT_SKETCHES = 32
#: A smaller pivot means that terms duplicate each other, and would magnify what the sketches miss.
LEAST_PIVOT = 1e-4
ROUNDING = 1e-12

Operator = Callable[[Array], Array]
Result = TypeVar("Result")


def remembered(method: Callable[..., Result], count: int) -> Callable[..., Result]:
    """A method that keeps its latest results. It holds its object weakly, so that large arrays are freed with that."""
    weak: Any = weakref.WeakMethod(method)
    return functools.lru_cache(count)(lambda *arguments: weak()(*arguments))


def polynomials(x: Array, weights: Array, most: int) -> Array:
    """Rows of degree 1 and up, orthonormal under the weights, by Arnoldi's method. They are 0 where the weight is."""
    observed = weights > 0
    values, groups = np.unique(x[observed], return_inverse=True)
    roots = np.sqrt(np.bincount(groups, weights[observed]))
    line = (values - values[0]) / (values[-1] - values[0]) - 0.5
    rows = np.empty((min(most + 1, len(values)), len(values)))
    rows[0] = roots / np.linalg.norm(roots)
    for degree in range(1, len(rows)):
        row, lower = line * rows[degree - 1], rows[:degree]
        for _ in range(2):
            row -= lower @ row @ lower
        if (norm := np.linalg.norm(row)) < 1e-12:
            # The values that are left differ only by rounding.
            rows = lower
            break
        rows[degree] = row / norm
    found = np.zeros((len(rows) - 1, len(x)))
    found[:, observed] = (rows[1:] / roots)[:, groups]
    return found


class Sketcher:
    """Finds one term's M, on as few polynomials as pass a check against products with random signs.

    Args:
        unexplained: For a block, what the terms that are never penalised leave of it. M allows for their share.
    """

    def __init__(
        self, term: CurveTerm, bounds: Array, weights: Array, most: int, unexplained: Operator
    ) -> None:
        self.term, self.weights, self.grid = term, weights, np.geomspace(bounds[0], bounds[1], STEPS + 1)
        self.basis = polynomials(term.x, weights, most)
        self.spare_basis = unexplained(self.basis)
        self.shared = (self.basis - self.spare_basis) @ (self.basis * weights).T
        self.sizes = [*SIZES[len(self.basis) > SIZES].tolist(), len(self.basis)]
        scales = np.divide(1, np.sqrt(weights), out=np.zeros(len(weights)), where=weights > 0)
        self.checks = self._centred(term.signs(CHECKS, CHECKS_PURPOSE) * scales)
        self.check_moments = (self.checks * weights) @ self.basis.T
        self._on_grid = remembered(self._at_node, STEPS + 1)
        self.at = remembered(self._sketch, KEPT_SKETCHES)

    def _centred(self, block: Array) -> Array:
        return np.asarray(block - (block @ self.weights / self.weights.sum())[:, None])

    def _at_node(self, node: int) -> Array:
        return self._learnt(float(self.grid[node]))

    def _sketch(self, h: float) -> Array:
        """M, which is empty if the term is too rough."""
        place = STEPS * math.log(h / self.grid[0]) / math.log(self.grid[-1] / self.grid[0])
        if 0 <= round(place) <= STEPS and abs(place - round(place)) < 1e-9:
            return self._on_grid(round(place))
        if not (0 < place < STEPS and self.term.traits.smooth_in_h):
            return self._learnt(h)
        found = self._interpolated(place)
        return self._learnt(h) if found is None else found

    def _interpolated(self, place: float) -> Array | None:
        first = min(max(int(place) - 1, 0), STEPS - 3)
        near = list(itertools.takewhile(len, map(self._on_grid, range(first, first + 4))))
        if len(near) < 4:
            return None
        # What the two nodes around h leave out is negligible between them too.
        size, t = max(map(len, near[int(place) - first :][:2])), place - first
        padded = np.zeros((4, size, size))
        for target, sketch in zip(padded, near, strict=True):
            target[: len(sketch), : len(sketch)] = sketch[:size, :size]
        slopes = padded[1:] - padded[:-1]
        bend, twist = slopes[1] - slopes[0], slopes[2] - 2 * slopes[1] + slopes[0]
        # The cubic's own part bounds its error, and is large where the grid is too coarse for the family.
        if np.linalg.norm(twist) / 16 > LARGEST_TOLERANCE:
            return None
        return np.asarray(padded[0] + t * (slopes[0] + (t - 1) / 2 * (bend + (t - 2) / 3 * twist)))

    def _learnt(self, h: float) -> Array:
        responses = self._centred(self.term.smooth(self.checks, h))
        moments = (responses * self.weights) @ self.basis.T
        beyond = np.sum(responses**2 * self.weights) - np.cumsum(np.sum(moments**2, axis=0))
        images = np.empty((0, len(self.weights)))
        for size in self.sizes:
            allowed = CHECKS * (LARGEST_TOLERANCE if size == self.sizes[-1] else TOLERANCE) ** 2
            # No product is spent on a size that cannot even hold the responses.
            if beyond[size - 1] <= allowed:
                more = self.term.smooth(self.basis[len(images) : size], h)
                images = np.vstack([images, more * self.weights])
                sketch: Array = self.basis[:size] @ images.T
                errors = moments[:, :size] - self.check_moments[:, :size] @ sketch.T
                if beyond[size - 1] + np.sum(errors**2) <= allowed:
                    return self._beside_fixed(sketch)
        return np.empty((0, 0))

    def _beside_fixed(self, sketch: Array) -> Array:
        """What the fixed terms share with this one's effect comes back to it."""
        size = len(sketch)
        if np.abs(self.shared[:size, :size]).max() < ROUNDING:
            return sketch
        factor, _, solved, _ = lapack.dgesv(np.eye(size) - sketch @ self.shared[:size, :size], sketch)
        return solved if np.abs(factor.diagonal()).min() > LEAST_PIVOT else np.empty((0, 0))
