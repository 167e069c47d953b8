"""Arrays, sparse matrices and matrix-free operators behind one checked interface."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from rgcv_framework import Design, InputError
from rgcv_framework.contracts.arrays import Array

#: A relative error in the adjoint that single precision stays below, and that does the solvers no harm.
ADJOINT_TOLERANCE = 1e-4
POWER_STEPS = 4
# Beyond these norms, the powers that the solvers need overflow or vanish.
LARGEST, SMALLEST = 1e30, 1e-30


class LinearMap:
    """Acts on each row of a block. `matrix` is None for a matrix-free operator."""

    def __init__(self, given: Any, name: str, design: Design) -> None:
        self.given, self.name, self.design = given, name, design
        self.matrix: Any = None if hasattr(given, "matvec") else _real_matrix(given, name)
        self.shape: tuple[int, ...] = tuple(map(int, (given if self.matrix is None else self.matrix).shape))
        if len(self.shape) != 2 or not all(self.shape):
            raise InputError(f"{name} must have rows and columns, but has shape {self.shape}")
        self.single = self.matrix is None and getattr(given, "dtype", None) == np.float32
        if self.matrix is None:
            self._check_adjoint()

    def forward(self, rows: Array) -> Array:
        if self.matrix is not None:
            return np.asarray(rows @ self.matrix.T)
        return np.stack([self._product(self.given.matvec, row, self.shape[0]) for row in rows])

    def adjoint(self, rows: Array) -> Array:
        if self.matrix is not None:
            return np.asarray(rows @ self.matrix)
        return np.stack([self._product(self.given.rmatvec, row, self.shape[1]) for row in rows])

    def _product(self, function: Callable[[Array], Any], row: Array, length: int) -> Array:
        # Vectors go in one at a time, flat, as copies and at unit size, which is all that some operators can take.
        size = np.abs(row).max() or 1.0
        result = np.ravel(function((row / size).astype(np.float32 if self.single else float, copy=False)))
        if np.iscomplexobj(result):
            raise InputError(f"{self.name} returns complex values; stack their real and imaginary parts")
        if result.size != length or not np.isfinite(result).all():
            raise InputError(
                f"{self.name} must return {length} finite values, as its shape {self.shape} says"
            )
        return np.asarray(np.multiply(result, size, dtype=float))

    def _check_adjoint(self) -> None:
        rng = self.design.generator()
        unknowns, values = (rng.standard_normal((2, length)) for length in self.shape[::-1])
        images = self.forward(unknowns)
        try:
            pulled = self.adjoint(values)
        except (NotImplementedError, AttributeError) as error:
            raise InputError(f"{self.name} needs an adjoint: give the operator an rmatvec") from error
        mismatch = np.linalg.norm(images @ values.T - unknowns @ pulled.T)
        scale = np.linalg.norm(images) + np.linalg.norm(pulled)
        if mismatch > ADJOINT_TOLERANCE * scale:
            raise InputError(
                f"the adjoint of {self.name} is wrong, or the operator is not linear: <matvec(u), v> and "
                f"<u, rmatvec(v)> differ by {mismatch / scale:.2g} of their usual size. Check the edges and the scale"
            )

    def squared_norm(self, weights: Array | float = 1.0) -> float:
        """A rough estimate, from below, of the largest eigenvalue of K'W K."""
        vector = self.design.generator().standard_normal((1, self.shape[1]))
        size = float(np.linalg.norm(vector))
        for _ in range(POWER_STEPS):
            vector = self.adjoint(weights * self.forward(vector / size))
            size = float(np.linalg.norm(vector / (peak := np.abs(vector).max() or 1.0)) * peak)
            if not SMALLEST**2 < size < LARGEST**2:
                raise InputError(f"{self.name} is zero, or its size is outside {SMALLEST:g} to {LARGEST:g}")
        return size

    def shaped(self, unknown: Array) -> Array:
        """As PyLops does: flat for flat data, else in the shape that the operator declares."""
        return unknown.reshape(getattr(self.given, "dims", -1) if len(self.design.shape) > 1 else -1)

    def dense(self) -> Array:
        if self.matrix is not None:
            return np.asarray(self.matrix.toarray() if sparse.issparse(self.matrix) else self.matrix)
        rows, columns = self.shape
        return self.adjoint(np.eye(rows)) if rows < columns else self.forward(np.eye(columns)).T


def _real_matrix(given: Any, name: str) -> Any:
    if np.iscomplexobj(given):
        raise InputError(f"{name} is complex; stack its real and imaginary parts")
    try:
        matrix = (
            sparse.csr_array(given, dtype=float, copy=True)
            if sparse.issparse(given)
            else np.array(given, float)
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array, a sparse matrix or a LinearOperator: {error}") from error
    if not np.abs(matrix.data if sparse.issparse(matrix) else matrix).max(initial=0.0) < LARGEST:
        raise InputError(f"{name} must be finite, and below {LARGEST:g} in size")
    return matrix
