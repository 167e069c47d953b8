"""What the search needs of a way to place nodes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ...contracts.arrays import Array
from ...contracts.criterion import Terms
from ...contracts.errors import InputError
from ..evaluators import Evaluator
from ..reference import Reference
from ..terms import Leg, Path, stack_terms
from .interpolation import minimisers, values_at

# In error units. Replicates rarely choose an h whose score is further above the least.
FIRST_MARGIN = 18.0


class Visited:
    """The terms at every row of log h that has been asked for."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self._rows: dict[bytes, Terms] = {}

    def terms(self, points: Array) -> Terms:
        keys = [point.tobytes() for point in points]
        if new := {key: point for key, point in zip(keys, points, strict=True) if key not in self._rows}:
            hs = self.evaluator.problem.hs(np.array(list(new.values())))
            self._rows.update(zip(new, self.evaluator.terms_at(hs), strict=True))
        return stack_terms([self._rows[key] for key in keys])

    def points(self) -> Array:
        return np.array([np.frombuffer(key) for key in self._rows])


class Minimiser(ABC):
    """Finds the reference criterion's minimum on being made, and lays one path through it for each parameter.

    Attributes:
        centre: That minimum, in log h, before any probing. It is the pilot.
        variance: The noise's mean variance, as the fit there has it, until `settle` improves it.
    """

    centre: Array
    variance: float

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator, self.problem = evaluator, evaluator.problem
        self.reference, self.visited = Reference(self.problem), Visited(evaluator)
        self.smooth = self.problem.traits.smooth_in_h and not self.problem.on_nodes

    @abstractmethod
    def steady(self) -> Array:
        """The steady choice, as far as it can be made without the probes."""

    @abstractmethod
    def steady_again(self, first: Array, centre: Array, improved: Sequence[Path]) -> Array:
        """The same, once the probes have improved the trace on these paths and so moved the centre."""

    @abstractmethod
    def line(self, point: Array, axis: int) -> Path:
        """That parameter's whole range through any point."""

    @abstractmethod
    def approach_choice(self) -> None:
        """Find the minimum of the user's criterion, as far as that can be done without the probes."""

    @abstractmethod
    def paths(self, margin: float) -> tuple[list[Path], list[slice]]:
        """The paths, and the span of each that lies within `margin` error units of the least."""

    @abstractmethod
    def join(self, paths: Sequence[Path], nodes: Sequence[Array]) -> Array:
        """Rows of log h, each from one node on every path."""

    @abstractmethod
    def settle(self, improved: Sequence[Path]) -> tuple[Array, Callable[[Array], Terms]]:
        """The final centre and the terms near it, given the paths whose trace the probes improved, if they did."""

    @abstractmethod
    def choose(self, probed: Sequence[Path]) -> tuple[Array, float]:
        """The user's choice and its score, given the paths as that criterion sees them, if it needs the probes."""

    @abstractmethod
    def scans(self) -> Iterator[Path]:
        """Whole ranges through the centre, in which to look for rival minima."""

    @abstractmethod
    def curve(self, axis: int) -> Path:
        """That parameter's whole range through the choice, for plots and for the degrees of freedom."""

    def least(self, path: Path, terms: Terms | None = None) -> Array:
        """Where on the path the reference criterion is least: for its own terms, or for each row of these."""
        scores = np.atleast_2d(self.reference.score(path.terms if terms is None else terms))
        return minimisers(path.nodes, self.reference.guarded(scores, path.terms), self.smooth)

    def rises(self, score: Callable[[Terms], Array], paths: Sequence[Path], nodes: Sequence[Array]) -> Array:
        """How far a score lies above its value at the centre, summed over these nodes on the paths."""
        total = np.zeros(len(nodes[0]))
        for path, at in zip(paths, nodes, strict=True):
            scores = values_at(path.nodes, score(path.terms), np.append(self.least(path), at), self.smooth)
            total += np.maximum(scores[1:] - scores[0], 0.0)
        return total

    def falls(self, legs: Sequence[Leg], augmented: Sequence[Terms], nodes: Sequence[Array]) -> Array:
        """How far each replicate's own criterion falls from the centre to its own nodes, summed over the legs.

        For a parabola that is as far as the data's criterion rises. But it also falls where that one is flat.
        """
        reference, total = self.reference, np.zeros(len(nodes[0]))
        for leg, terms, own in zip(legs, augmented, nodes, strict=True):
            path = leg.probed
            centre = np.full(len(own), np.clip(self.least(leg.final), *path.nodes[[0, -1]]))
            scores = reference.guarded(reference.score(terms), path.terms)
            before, after = (values_at(path.nodes, scores, at, self.smooth) for at in (centre, own))
            # GCV overstates the loss by this much, and is infinite where a probe's t passes 1.
            unit = 1.0 if reference.known else (1 - np.interp(centre, path.nodes, path.terms.t)) ** 2
            finite = np.isfinite(before) & np.isfinite(after)
            falls = unit * np.subtract(before, after, out=np.zeros(len(own)), where=finite)
            total += np.where(finite, np.maximum(falls, 0.0), self.variance)
        return total

    @staticmethod
    def _require_smoothing(scores: Array | float) -> None:
        if not np.isfinite(scores).any():
            raise InputError("every h within the bounds returns the data unchanged; raise the upper bound")

    def _require_defined(self, scores: Array | float) -> None:
        if not np.isfinite(scores).any():
            name = self.problem.criterion.name
            raise InputError(f"the criterion {name!r} is undefined at every h within the bounds")
