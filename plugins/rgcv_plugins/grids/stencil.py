"""Compiled loops for the Laplacian on a grid of any dimension, which they see as a stack of rows."""

from rgcv_framework.contracts.arrays import Array

from ..compiling import compiler

compiled = compiler(fastmath={"contract"})


@compiled
def laplacian(x: Array, neighbours: Array, scales: Array, wraps: bool, out: Array) -> None:
    """`neighbours[row, axis]` names the two rows beside this one; `scales` ends with that along the rows."""
    last, along = x.shape[1] - 1, scales[-1]
    for row in range(len(x)):
        here, result = x[row], out[row]
        before, middle, after, inner = here[:-2], here[1:-1], here[2:], result[1:-1]
        for i in range(last - 1):
            inner[i] = along * ((middle[i] - before[i]) + (middle[i] - after[i]))
        seam = here[0] - here[last] if wraps else 0.0
        result[0] = along * (here[0] - here[min(1, last)] + seam)
        result[last] = along * (here[last] - here[max(last - 1, 0)] - seam)
        for axis in range(neighbours.shape[1]):
            above, below, across = x[neighbours[row, axis, 0]], x[neighbours[row, axis, 1]], scales[axis]
            for i in range(last + 1):
                result[i] += across * ((here[i] - above[i]) + (here[i] - below[i]))


@compiled
def relax(x: Array, right: Array, weights: Array, penalised: Array, inverse: Array, step: float) -> None:
    """One Jacobi step on flat arrays, given the penalty's product with x."""
    for i in range(x.size):
        x[i] += step * inverse[i] * (right[i] - weights[i] * x[i] - penalised[i])
