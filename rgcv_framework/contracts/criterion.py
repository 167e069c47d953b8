"""Criteria, and the terms that they are made from."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol, runtime_checkable

import numpy as np

#: What a criterion may list in its optional `needs` attribute:
#: "level": it uses `variance`, as C_L does, and so suits any noise model; all others assume white noise.
#: "leave-one-out" and "likelihood": the optional terms below.
#: "probe" and "augmented probe": `edf` is one probe's estimate instead of the trace.
Need = Literal["level", "leave-one-out", "likelihood", "probe", "augmented probe"]


@dataclass(frozen=True)
class Terms:
    """What is known at one h, or, as arrays that broadcast, at many.

    Attributes:
        rss: The residual sum of squares, weighted by focus and weights.
        edf: tr(U A). Under noise of covariance S it is tr(U A S) / `variance`.
        n: The sum of the focus over observed samples; their count by default.
        variance: The noise's mean variance at unit weight.
        loo_rss: As `rss`, for leave-one-out residuals.
        penalised_rss: `<y, (I - A) y>`.
        log_det: The log of the product of the non-zero eigenvalues of I - A.
        null_dimension: How many eigenvalues of I - A are zero.
    """

    rss: Any
    edf: Any
    n: float
    variance: Any
    loo_rss: Any = None
    penalised_rss: Any = None
    log_det: Any = None
    null_dimension: int = 0

    @property
    def t(self) -> Any:
        """Girard's trace term, tr(U A) / tr(U)."""
        return self.edf / self.n

    @property
    def cl(self) -> Any:
        """Mallows' C_L."""
        return (self.rss + 2 * self.variance * self.edf) / self.n

    @property
    def gcv(self) -> Any:
        """Generalized cross-validation; infinite from t = 1 on, which a randomized t can pass."""
        slack = 1 - self.t
        return np.where(slack > 1e-6, self.rss / self.n / np.maximum(slack, 1e-6) ** 2, np.inf)

    @property
    def reml(self) -> Any:
        """The restricted likelihood, in the form of Wahba's (1985) GML; it needs the optional terms."""
        freedom = self.n - self.null_dimension
        return self.penalised_rss / freedom * np.exp(-self.log_det / freedom)


@runtime_checkable
class Criterion(Protocol):
    """A rule for choosing h.

    It may declare `needs`, a set of `Need`; and `collapses = True` if its score falls away as h shrinks,
    so that the engine looks for a minimum beyond that slope.
    """

    name: ClassVar[str]

    def score(self, terms: Terms) -> Any:
        """The value to minimise, computed elementwise."""
