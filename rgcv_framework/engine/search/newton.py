"""Several parameters: Newton's method, checked by scans of each. A replicate's steps along the paths add up."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...contracts.arrays import Array
from ...contracts.criterion import Terms
from ..evaluators import Evaluator
from ..steady import firm_score, steady_choice, steadying_score
from ..terms import Path, take
from .descent import Landscape, along
from .interpolation import minimisers
from .minimiser import Minimiser
from .paths import PathSum, Surveyor

# Any one of the paths may be crowded, and all are then laid anew, so they start longer by this factor.
HEAD_START, SPECULATIVE_HEAD_START = 1.5, 4.0


class Newton(Minimiser):
    def __init__(self, evaluator: Evaluator) -> None:
        super().__init__(evaluator)
        reference = self.reference
        self.landscape = Landscape(self.visited, lambda terms, _: reference.score(terms), reference.guarded)
        self.centre = self.landscape.least()
        self._require_smoothing(self.landscape.score(self.centre))
        self.variance = reference.variance(take(self.visited.terms(self.centre[None]), np.intp(0)))

    def _criterion(self, edf_error: PathSum | None = None) -> Landscape:
        """The user's criterion, with the trace that the search used put right by `edf_error`."""

        def score(terms: Terms, points: Array) -> Array:
            edf = terms.edf if edf_error is None else terms.edf + edf_error(points)
            return self.reference.criterion_score(replace(terms, edf=edf), self.variance)

        return Landscape(self.visited, score, lambda scores, _: self.reference.past_collapse(scores))

    def _steadying(self, edf_error: Callable[[Array], Array | float] = lambda _: 0.0) -> Landscape:
        def score(terms: Terms, points: Array) -> Array:
            return steadying_score(replace(terms, edf=terms.edf + edf_error(points)))

        return Landscape(self.visited, score, lambda scores, _: scores)

    def steady(self) -> Array:
        return self._combined(self.centre, self._steadying().least(self.centre))

    def steady_again(self, first: Array, centre: Array, improved: Sequence[Path]) -> Array:
        return self._combined(centre, self._steadying(self._edf_error(improved)).descend(first))

    def _combined(self, centre: Array, steadying: Array) -> Array:
        """Terms can do each other's work, so GCV overrules only where a term was given up, or where that helps."""
        point = steadying.copy()
        for axis in np.flatnonzero(steadying > centre).tolist():
            path = self.line(point, axis)
            flattest = path.terms.edf[-1]
            if np.interp(point[axis], path.nodes, path.terms.edf) < flattest + 1:
                scores = firm_score(path.terms, max(flattest - 2, 0.0))
                firm = minimisers(path.nodes, scores[None], self.smooth)[0]
                point[axis] = steady_choice(centre[axis], point[axis], firm)
        return min(point, np.maximum(point, centre), key=self.landscape.score)

    def line(self, point: Array, axis: int) -> Path:
        points = self.landscape.scan(point, axis).points
        return Path(axis, points, self.visited.terms(points))

    def approach_choice(self) -> None:
        criterion, seen = self._criterion(), self.visited.points()
        self._is_reference = np.allclose(
            criterion.scores(seen), self.landscape.scores(seen), rtol=1e-12, atol=0
        )
        self._choice = self.centre if self._is_reference else criterion.least(self.centre)
        self._require_defined(criterion.score(self._choice))

    @functools.cached_property
    def _surveyor(self) -> Surveyor:
        return Surveyor(self.landscape, self.reference, self.centre, self.reference.error_unit(self.variance))

    def paths(self, margin: float) -> tuple[list[Path], list[slice]]:
        margin *= SPECULATIVE_HEAD_START if self.evaluator.budget.speculative else HEAD_START
        paths = self._surveyor.paths(
            margin, self._choice if self.evaluator.choice_needs_probes else self.centre
        )
        return paths, [slice(0, len(path.points)) for path in paths]

    def join(self, paths: Sequence[Path], nodes: Sequence[Array]) -> Array:
        return self._surveyor.join(paths, nodes, self.rises(self.reference.score, paths, nodes))

    def _minimum(self, paths: Sequence[Path]) -> Array:
        return np.asarray(self.join(paths, [self.least(path) for path in paths])[0])

    def _edf_error(self, better: Sequence[Path]) -> PathSum:
        """What to add to the search's trace, given a better one on the paths."""
        errors = [path.terms.edf - self.visited.terms(path.points).edf for path in better]
        return PathSum(self.centre, better, errors, self.smooth)

    def settle(self, improved: Sequence[Path]) -> tuple[Array, Callable[[Array], Terms]]:
        if not improved:
            return self.centre, self.evaluator.terms_at_log
        centre = self._minimum(improved)
        terms = functools.partial(_corrected_terms, self.evaluator, self._edf_error(improved))
        self.variance = self.reference.variance(terms(centre))
        return centre, terms

    def choose(self, probed: Sequence[Path]) -> tuple[Array, float]:
        choice, criterion = self._choice, self._criterion(self._edf_error(probed) if probed else None)
        if probed:
            # A one-probe criterion has the reference's formula, and differs only in the trace that it is shown.
            choice = self._minimum(probed) if self._is_reference else criterion.descend(choice)
        return choice, criterion.score(choice)

    def scans(self) -> Iterator[Path]:
        # The dips of a parameter at its upper bound are noise, whose cost the replicates show.
        for axis in np.flatnonzero(self.centre < self.landscape.high).tolist():
            points, _, own = self.landscape.scan(self.centre, axis)
            yield Path(axis, points, self.visited.terms(points), own)

    def curve(self, axis: int) -> Path:
        """The scan through the choice before probing, made finer by the nodes visited in line with the centre."""
        seen = self.visited.points()
        in_line = seen[np.delete(seen == self.centre, axis, axis=1).all(axis=1), axis]
        scanned = self.landscape.scan(self._choice, axis).points[:, axis]
        points = along(self._choice, axis, np.union1d(scanned, in_line))
        return Path(axis, points, self.visited.terms(points))


def _corrected_terms(evaluator: Evaluator, edf_error: PathSum, point: Array) -> Terms:
    terms = evaluator.terms_at_log(point)
    return replace(terms, edf=terms.edf + float(edf_error(point[None])[0]))
