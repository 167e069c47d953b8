"""The Demmler-Reinsch modes of a space of splines."""

import numpy as np
from scipy import linalg

from rgcv_framework.contracts.arrays import Array

#: Directions of the scaled Gram matrix below this size are rounding errors, or differences of near ties.
GRAM_RESOLUTION = 1e-13
#: Singular values below this share of the largest have too few correct digits to be used.
MODE_RESOLUTION = 1e-12


def spline_modes(gram: Array, lines: Array, bends: Array) -> tuple[Array, Array]:
    """Modes that are orthonormal under `gram`, the lines first; and the h that halves each of the others.

    The penalty of `lines @ a + bends @ b` is `b @ b`. Taking the singular values of its inverse root favours
    the smooth modes, and has twice the digits of an eigenproblem.
    """
    root = _semidefinite_root(gram)
    for _ in range(2):
        lines = lines @ np.linalg.inv(np.linalg.qr(root @ lines, mode="r"))
    along_lines = (root @ lines).T @ root
    bends = bends - lines @ (along_lines @ bends)
    _, sizes, mixtures = linalg.svd(root @ bends, full_matrices=False, check_finite=False)
    kept = min(len(root) - lines.shape[1], int(np.sum(sizes > MODE_RESOLUTION * sizes[0])))
    bends = bends @ (mixtures[:kept].T / sizes[:kept])
    return np.hstack([lines, bends - lines @ (along_lines @ bends)]), sizes[:kept] ** 2


def _semidefinite_root(gram: Array) -> Array:
    """R with R'R = gram, and as many rows as its rank."""
    scale = np.sqrt(np.diag(gram))
    scale[scale == 0] = 1
    factor, pivots, rank, _ = linalg.lapack.dpstrf(gram / scale / scale[:, None], tol=GRAM_RESOLUTION)
    root: Array = np.triu(factor[:rank])[:, np.argsort(pivots)] * scale
    return root
