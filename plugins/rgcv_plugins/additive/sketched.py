"""The backfitting equations among sketched terms, solved directly.

A term's coefficients are its M times the moments of what the others leave. One *outer* term is eliminated, which
leaves a small system for the *inner* ones. It is the largest, or the only one that is too rough for a sketch.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from rgcv_framework.contracts.arrays import Array

from .curve_term import CurveTerm
from .sketch import KEPT_SKETCHES, LEAST_PIVOT, SIZES, Operator, Sketcher, remembered

#: Of all terms together: beyond these, sweeps cost less time or memory.
MOST_POLYNOMIALS, MOST_VALUES = 768, 2**25
#: How many values are kept of the rough terms' products with the others' polynomials.
KEPT_VALUES = 2**23

Explained = Callable[[Sequence[Array]], Array | float]


class SketchedSystem(NamedTuple):
    """The sketched terms at one h.

    Attributes:
        sizes: How many polynomials of each term it works with.
        explained: Their part of the fit, from the `Sketches.moments` of what the fixed terms and `after` leave.
        swept: The terms that it leaves out.
        after: A rough term that it includes.
    """

    sizes: Sequence[int]
    explained: Explained
    swept: Sequence[int] = ()
    after: int | None = None


class Sketches:
    """Every term's sketcher, and the solver that they make at one h.

    Args:
        unexplained: For a block, what the terms that are never penalised leave of it.
        only_mean: Whether those are the intercept alone.
    """

    def __init__(
        self,
        terms: Sequence[CurveTerm],
        bounds: Array,
        weights: Array,
        unexplained: Operator,
        *,
        only_mean: bool,
    ) -> None:
        most = int(np.clip(min(MOST_POLYNOMIALS, MOST_VALUES // len(weights)) // len(terms), 1, SIZES[-1]))
        self.sketchers = [
            Sketcher(term, ends, weights, most, unexplained) for term, ends in zip(terms, bounds, strict=True)
        ]
        self.terms, self.weights, self.unexplained, self.only_mean = terms, weights, unexplained, only_mean
        self.bases = [sketcher.spare_basis for sketcher in self.sketchers]
        # A term's own block is already in its M.
        self.grams = [
            [first @ (second * weights).T * (first is not second) for second in self.bases]
            for first in self.bases
        ]
        self._stacked = remembered(self._stack, 2)
        room = KEPT_VALUES // (most * len(terms) * len(weights))
        self._images = remembered(self._rough_images, min(max(room, 1), KEPT_SKETCHES))
        # The data and the probes ask for each h in turn.
        self.at = remembered(self._solver, 1)

    def _solver(self, *h: float) -> SketchedSystem:
        sketches = [sketcher.at(value) for sketcher, value in zip(self.sketchers, h, strict=True)]
        sizes = [len(sketch) for sketch in sketches]
        rough = [index for index, size in enumerate(sizes) if not size]
        if len(rough) == 1 and self.only_mean:
            if explained := self._beside_rough(sketches, rough[0], h[rough[0]]):
                return SketchedSystem(sizes, explained, after=rough[0])
        elif any(sizes) and (explained := self._beside_sketch(sketches, sizes.index(max(sizes)))):
            return SketchedSystem(sizes, explained, swept=rough)
        return SketchedSystem([0] * len(h), lambda _: 0.0, swept=range(len(h)))

    def moments(self, residuals: Array, sizes: Sequence[int] | None = None) -> list[Array]:
        """For each term, the products of this many of its polynomials, or of all, with each row."""
        weighted = (residuals * self.weights).T
        return [basis[: sizes[i] if sizes else None] @ weighted for i, basis in enumerate(self.bases)]

    def left(self, solver: SketchedSystem, block: Array) -> Array:
        """What the fixed terms and those of a solver with no `after` leave of a block."""
        residuals = self.unexplained(block)
        if any(solver.sizes):
            residuals -= solver.explained(self.moments(residuals, solver.sizes))
        return residuals

    def start(self, block: Array, after: int | None, h: float) -> tuple[Array, list[Array]]:
        """The fit by the fixed terms and a rough one at h, and the moments of what is left. Many solvers share them."""
        residuals = self.unexplained(block)
        if after is not None:
            residuals = self.unexplained(residuals - self.terms[after].smooth(residuals, h))
        return block - residuals, self.moments(residuals)

    def _stack(self, outer: int, *sizes: int) -> tuple[Array, Array, Array]:
        """This many polynomials of each term; their products with each other, and with all of the outer term's."""
        rows = [
            np.hstack([gram[:height, :width] for gram, width in zip(row, sizes, strict=True)])
            for row, height in zip([*self.grams, self.grams[outer]], [*sizes, None], strict=True)
        ]
        basis = np.vstack([basis[:size] for basis, size in zip(self.bases, sizes, strict=True)])
        return basis, np.vstack(rows[:-1]), rows[-1]

    def _beside_sketch(self, sketches: list[Array], outer: int) -> Explained | None:
        sketch, inner = (
            sketches[outer],
            [np.empty((0, 0)) if i == outer else each for i, each in enumerate(sketches)],
        )
        basis, grams, across = self._stacked(outer, *map(len, inner))
        own_basis, across = self.bases[outer][: len(sketch)], across[: len(sketch)]
        responses = sketch @ across
        if not (solve := _inner_solver(inner, grams - across.T @ responses)):
            return None

        def explained(moments: Sequence[Array]) -> Array:
            own = sketch @ moments[outer][: len(sketch)]
            others = solve(_leading(moments, inner) - across.T @ own)
            fits: Array = (own - responses @ others).T @ own_basis
            fits += others.T @ basis
            return fits

        return explained

    def _rough_images(self, outer: int, h: float, *sizes: int) -> tuple[Array, Array]:
        """What the rough term leaves of the inner terms' polynomials, and their products through it."""
        basis, grams, _ = self._stacked(outer, *sizes)
        images = self.unexplained(self.terms[outer].smooth(basis, h)) if len(basis) else basis
        return basis - images, grams - (basis * self.weights) @ images.T

    def _beside_rough(self, inner: list[Array], outer: int, h: float) -> Explained | None:
        spared, grams = self._images(outer, h, *map(len, inner))
        solve = _inner_solver(inner, grams)
        return solve and (lambda moments: solve(_leading(moments, inner)).T @ spared)


def _leading(moments: Sequence[Array], sketches: Sequence[Array]) -> Array:
    return np.concatenate([rows[: len(sketch)] for rows, sketch in zip(moments, sketches, strict=True)])


def _inner_solver(sketches: Sequence[Array], couplings: Array) -> Operator | None:
    """From the moments of what the outer term leaves, the inner coefficients. None if terms duplicate each other."""
    ends = itertools.accumulate(map(len, sketches))
    blocks = [
        (each, slice(end - len(each), end)) for each, end in zip(sketches, ends, strict=True) if len(each)
    ]
    if not blocks:
        return lambda moments: moments

    def smoothed(moments: Array) -> Array:
        return np.concatenate([sketch @ moments[part] for sketch, part in blocks])

    matrix = smoothed(couplings)
    matrix.flat[:: len(matrix) + 1] += 1
    # SciPy's wrappers would take longer than these small solves. The transpose is in LAPACK's order.
    factor, pivots, _ = lapack.dgetrf(matrix.T, overwrite_a=True)
    if np.abs(factor.diagonal()).min() < LEAST_PIVOT:
        return None
    # The wrapper shifts the pivots in place while it runs, so threads cannot share them.
    return lambda moments: lapack.dgetrs(factor, pivots.copy(), smoothed(moments), trans=1)[0]
