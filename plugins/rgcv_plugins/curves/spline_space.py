"""The splines on one set of knots, evaluated at one design."""

import numpy as np
from scipy import sparse

from rgcv_framework import Design, InputError
from rgcv_framework.contracts.arrays import CHUNK, Array, chunks

from ..solvers.rows import Rows
from .bspline import SplineBasis, place_knots
from .samples import distinct, positions, precisions

#: h has the units of weight times x^3, which must stay well within floating point.
WIDEST_EXPONENT = 230
#: Points closer than this share of the range cannot both be knots.
FINEST_GAP = 1e-14


class SplineSpace:
    """Works with x scaled to a range of 1, in which units the penalty's factor is `h / span**3`.

    Attributes:
        x: The samples' positions, in their own units.
        count: How many samples are observed.
        asked: How many knots were asked for; a few fewer may have been placed.
        complete: Whether every distinct x is a knot, so that the spline is exact.
        grams: For each knot interval, the weighted products, `(4, 4)`, of its four B-splines.
    """

    def __init__(self, design: Design, knots: int, values: Array | None = None) -> None:
        self.design, self.asked = design, knots
        x, self.weights = positions(design, "the family 'spline'"), precisions(design)
        self.values = distinct(x, self.weights, 3, "a spline") if values is None else values
        self.count = design.size if self.weights is None else int(np.count_nonzero(self.weights))
        self.centre = float(self.values[len(self.values) // 2])
        self.span = float(self.values[-1]) - float(self.values[0])
        heaviest = 1.0 if self.weights is None else self.weights.max()
        if not abs(np.log10(self.span)) * 3 + abs(np.log10(heaviest)) < WIDEST_EXPONENT:
            raise InputError(
                f"x spans {self.span:.3g} and the weights reach {heaviest:.3g}, so a spline's h, "
                "in units of weight times x cubed, would leave the range of floats; rescale them"
            )
        self.complete = knots >= len(self.values)
        placed = self.scaled(place_knots(self.values, knots))
        self.basis = SplineBasis(placed[np.append(True, np.diff(placed) > FINEST_GAP)])
        self.x, (self.intervals, self.local) = x, self.basis.local(self.scaled(x))
        self.matrix = Rows(self.intervals, self.local, self.basis.size).matrix()
        self._transposed = self.matrix.T
        self.grams = np.zeros((self.basis.size - 3, 4, 4))
        for part in self._pieces():
            weighted = (
                self.local[part] if self.weights is None else self.local[part] * self.weights[part, None]
            )
            self.grams += (self._apart(part).T @ weighted).reshape(-1, 4, 4)

    def _pieces(self) -> list[slice]:
        """Pieces of the samples, each worth a pass over the knots."""
        return chunks(len(self.x), max(CHUNK, 8 * self.basis.size))

    def _apart(self, part: slice) -> sparse.csr_array:
        """These rows of B, with four columns of its own for each knot interval."""
        return Rows(4 * self.intervals[part], self.local[part], 4 * (self.basis.size - 3)).matrix()

    def scaled(self, x: Array) -> Array:
        return (x - self.centre) / self.span

    def weighted(self, rows: Array) -> Array:
        return rows if self.weights is None else rows * self.weights

    def moments(self, rows: Array) -> Array:
        """B'W v for a flat v; for a stack of them, one column each."""
        moments: Array = self._transposed @ self.weighted(rows).T
        return moments

    def parts(self) -> tuple[Array, Array]:
        """Coefficients of what the penalty leaves free, and of the rest in units of the penalty."""
        return self.basis.lines(), self.basis.bends()

    def unresolved(self, x: Array, derivative: int = 0) -> Array:
        """`SplineBasis.unresolved`, in x's own units."""
        return self.span ** (3 - 2 * derivative) * self.basis.unresolved(self.scaled(x), derivative)

    def gram(self) -> Array:
        """B'W B as a dense matrix."""
        gram, first = np.zeros((self.basis.size,) * 2), np.arange(len(self.grams))
        for j, k in np.ndindex(4, 4):
            gram[first + j, first + k] += self.grams[:, j, k]
        return gram

    def leverages(self, covariances: Array) -> Array:
        """The diagonal of B S B'W, given the block of S, `(4, 4)`, of each knot interval."""
        blocks = covariances.reshape(-1, 4)
        forms = [
            np.einsum("ij,ij->i", self._apart(part) @ blocks, self.local[part]) for part in self._pieces()
        ]
        return self.weighted(np.concatenate(forms))
