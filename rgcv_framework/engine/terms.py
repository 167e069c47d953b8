"""What evaluators compute: the terms of the data, and of the probes, at several values of h."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..contracts.arrays import Array
from ..contracts.criterion import Terms

VARYING_TERMS = ("rss", "edf", "loo_rss", "penalised_rss", "log_det")


def columns(terms: Terms) -> dict[str, Any]:
    """Those of the terms that vary with h, and are present."""
    return {name: values for name in VARYING_TERMS if (values := getattr(terms, name)) is not None}


def stack_terms(rows: Sequence[Terms]) -> Terms:
    """Terms at several h, as one Terms of arrays."""
    stacked: dict[str, Any] = {
        name: np.array([getattr(row, name) for row in rows], dtype=float) for name in columns(rows[0])
    }
    return replace(rows[0], **stacked)


def residual_variance(terms: Terms) -> float:
    """The noise's variance, if the fit with these terms has left no signal."""
    return float(terms.rss / max(terms.n - terms.edf, 1.0))


def take(terms: Terms, nodes: slice | Array | np.intp) -> Terms:
    """The terms at some of the nodes."""
    return replace(terms, **{name: values[nodes] for name, values in columns(terms).items()})


@dataclass(frozen=True)
class ProbeTerms:
    """The terms of B probes at m values of h, scaled to a noise level of 1.

    Attributes:
        edf: `<e, A_h e>_U`, `(B, m)`.
        cross: `<e, (A_h - I) p>_U`, `(B, m)`, in the data's units.
        power: `<e, e>_U`, `(B,)`.
        mean_edf: The best estimate of `Terms.edf`, `(m,)`; None if `terms` has it already.
        averaged: How many probes that estimate rests on; infinite if it is exact.
        data_pilot: Whether p is y itself; see `corrections.data_as_pilot`.
        sampling: Draws of the error in n C_L that comes from using part of the data, `(B, m)`.
    """

    edf: Array
    cross: Array
    power: Array
    mean_edf: Array | None = None
    averaged: float = np.inf
    data_pilot: bool = False
    sampling: Array | None = None


@dataclass(frozen=True, eq=False)
class Path:
    """Rows of log h in order of the parameter `axis`, and the terms there.

    Attributes:
        own: The row of the minimum that the path was laid through; None if that lies between rows.
    """

    axis: int
    points: Array
    terms: Terms
    own: int | None = None

    @property
    def nodes(self) -> Array:
        return self.points[:, self.axis]

    def part(self, rows: slice | Array) -> "Path":
        """Some of the rows, which include `own`."""
        own = None if self.own is None else int(np.searchsorted(self.nodes[rows], self.nodes[self.own]))
        return Path(self.axis, self.points[rows], take(self.terms, rows), own)


class Leg(NamedTuple):
    """What probing a path has shown.

    Attributes:
        probed: The part on which the probes' terms are known.
        final: All of it on which the terms are final: the probed part only, if the probes improved the trace.
    """

    probed: Path
    probes: ProbeTerms
    final: Path
