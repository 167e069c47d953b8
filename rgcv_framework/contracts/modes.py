"""An inverse problem in the coordinates in which the noise is white and the operator is diagonal."""

from typing import NamedTuple

from .arrays import Array


class SolutionModes(NamedTuple):
    """The r modes of `sum w (K x - y)^2 + h |L x|^2`, for n samples and N unknowns. Any penalty L will do.

    Attributes:
        values: Each mode in the data, `(n, r)`; they are orthonormal under the weights.
        unknowns: An x whose image is each of those, `(N, r)`.
        rows: What takes any x to the coefficients of K x, `(r, N)`.
        halving: The h that halves each mode, in falling order; infinite for the unpenalised ones.
        is_complete: False if these are only the leading modes.
        nonnegative: Whether x is known to have no negative entry.
    """

    values: Array
    unknowns: Array
    rows: Array
    halving: Array
    is_complete: bool = True
    nonnegative: bool = False
