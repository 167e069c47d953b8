"""Structures of smoothers with several parameters: a small ridge problem, and a sum of terms."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from .arrays import Array, H


class Ridge(NamedTuple):
    """A_h = P + X (X'W X + diag(h[owners] * penalties))^-1 X'W, where P projects on what is never penalised.

    Attributes:
        gram: X'W X, `(p, p)` and positive definite, for columns X with P X = 0 and norms of at most 1.
        penalties: Positive, `(p,)`.
        owners: For each column, the index of its parameter. Or, where several penalise one column, the share of
            each, `(p, k)`; `owners @ h` then takes the place of `h[owners]`.
        free: The rank of P.
    """

    gram: Array
    penalties: Array
    owners: Array
    free: int

    def diagonal(self, h: Array) -> Array:
        """The penalty on each column, at h or at each row of h."""
        return np.asarray(
            (h[..., self.owners] if self.owners.ndim == 1 else h @ self.owners.T) * self.penalties
        )

    def shares(self, h: Array) -> Array:
        """Each parameter's share of each column's penalty, `(p, k)`."""
        if self.owners.ndim == 1:
            return np.asarray(self.owners[:, None] == np.arange(len(h)), dtype=float)
        return np.asarray(self.owners * h / (self.owners @ h)[:, None])


class Reduced(Protocol):
    """The data matter only through p numbers, so that search and replicates cost nothing that grows with n."""

    @property
    def ridge(self) -> Ridge: ...

    def moments(self, v: Array) -> Array:
        """X'W v."""

    def remainder(self, v: Array, coefficients: Array) -> Array:
        """v - P v - X times the coefficients."""


class Effects(Protocol):
    """A fit as an intercept plus one function of each column of x, whose weighted mean is zero."""

    @property
    def intercept(self) -> float: ...

    def effect(self, column: int, x: Array) -> Array:
        """That column's function at new values."""


class TermErrors(Protocol):
    """How noise of level 1 shows in the effects."""

    @property
    def edf(self) -> Array:
        """Each column's degrees of freedom; the intercept takes one more."""

    def variance(self, columns: Sequence[int], x: Array) -> Array:
        """The mean squared error of the intercept plus these columns' effects.

        `x` has one row for each point, and a value for each of `columns`.
        """


class TermFits(NamedTuple):
    """The effects of B vectors at the data's rows.

    Attributes:
        fits: `(B, columns, n)`.
        controls: The same for linear maps that are close to the effects' own, such as each term's fit alone,
            and whose traces are known; zero where there is none. They steady the degrees of freedom.
        control_traces: Those traces, `(columns,)`.
    """

    fits: Array
    controls: Array
    control_traces: Array


class Additive(Protocol):
    """It also has the capability `term_errors` or, failing that, `term_fits`."""

    def effects(self, v: Array, h: H) -> Effects:
        """`apply(v, h)`, term by term."""


class FittedTerms(Protocol):
    """A fit as an intercept and its terms, with their errors. Here x holds the term's own columns, `(m, c)`.

    An error is a row of *loadings* times independent noise of level 1, which all terms share.
    With a method `state()` that gives plain data, and its family's `restore(state)`, it can be saved without the data.

    Attributes:
        edf: Each term's degrees of freedom; the intercept takes one more.
        intercept_loadings: Those of the intercept, and `mean_loadings` those of the fit's mean over the data.
    """

    intercept: float
    edf: Array
    intercept_loadings: Array
    mean_loadings: Array

    def effect(self, term: int, x: Array) -> Array: ...

    def loadings(self, term: int, x: Array) -> Array: ...

    def unresolved(self, term: int, x: Array) -> Array:
        """The variance of what the term's basis leaves out, such as the effect of a new group."""


class Evidence(NamedTuple):
    """What the data say of one term's coefficients b, once the other terms have had their say.

    Attributes:
        moments: Normal with the mean `information @ b`, and that matrix times the noise's variance as covariance.
        penalties: `(coefficients, parameters)`, for the term's own parameters.
    """

    moments: Array
    information: Array
    penalties: Array
