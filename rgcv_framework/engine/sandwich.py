"""What the criterion misses by treating all rows alike, for the augmented replicates.

C_L and GCV charge every degree of freedom the same noise. In a real table the rows with most leverage are often
quieter or louder than the rest, and the right charge is the sandwich `sum A_ii s_i^2`. Under estimated precisions
the criterion also weighs the rows otherwise than the user's loss does. Both differences are sums over the rows,
so a multiplier bootstrap of those sums gives each replicate its own.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from scipy.interpolate import CubicSpline

from ..contracts.arrays import Array
from ..contracts.criterion import Terms
from ..contracts.noise import WorkingNoise
from .evaluators import Evaluator
from .problem import Problem
from .streams import Stream
from .terms import Path

#: The nodes of a path at which the rows are looked at.
NODES = 5
#: Beyond this many rows times parameters, the leverages would cost more than the search.
MOST_VALUES = 5000
#: A row that only fits itself has no residual to show its noise.
LEAST_SLACK = 0.05


def _reads_sizes(problem: Problem) -> bool:
    noise = problem.design.noise
    affordable = problem.observed * len(problem.bounds) <= MOST_VALUES
    return bool(noise.is_white and not noise.known and problem.capabilities.diagonal and affordable)


class Sandwich:
    """Draws the differences on being made, along the `paths` on which most replicates will lie.

    Attributes:
        sizes: Each row's noise power over the mean, from its residual (MacKinnon and White's HC2).
        stress: Its weight in the user's loss over that in the criterion's.
    """

    def __init__(self, evaluator: Evaluator, pilot: Array, variance: float, paths: Iterable[Path]) -> None:
        self.evaluator, self.problem, self.variance = evaluator, evaluator.problem, variance
        problem, mask = self.problem, evaluator.problem.design.mask
        self._rows = slice(None) if mask is None else mask.ravel()
        terms = evaluator.terms_at_log(pilot)
        self._rss, self._edf = float(terms.rss), float(terms.edf)
        squares, leverages = self._at(pilot, self._edf)
        self.sizes: Array | float = 1.0
        if _reads_sizes(problem) and squares.any():
            sizes = squares / np.maximum(1 - leverages, LEAST_SLACK)
            self.sizes = sizes / sizes.mean()
        self.stress: Array | float = 1.0
        if problem.unweighted:
            own, even = (
                each.weigh(np.ones(problem.y.shape)).ravel()[self._rows] for each in (problem.plain, problem)
            )
            self.stress = own / even / np.average(own / even, weights=leverages)
        self._at_pilot = self._differences(squares, leverages)
        self._differences_along = {path.axis: self._drawn(path) for path in paths}

    @staticmethod
    def suits(problem: Problem) -> bool:
        """A working response's residuals follow its law, and not their own sizes."""
        is_table = not (problem.design.is_image or problem.capabilities.solve)
        is_plain = problem.focus is None and not isinstance(problem.design.noise, WorkingNoise)
        return bool(
            problem.replicates and is_table and is_plain and (problem.unweighted or _reads_sizes(problem))
        )

    def _at(self, log_h: Array, edf: float) -> tuple[Array, Array]:
        """Each row's squared residual in units of the noise, and its share of the degrees of freedom."""
        problem, h = self.problem, self.problem.h(log_h)
        squares = problem.weigh((problem.y - self.evaluator.fit(h)) ** 2).ravel()[self._rows] / self.variance
        diagonal = problem.capabilities.diagonal
        leverages = diagonal(h).ravel()[self._rows] if diagonal else np.ones(len(squares))
        return squares, leverages * (edf / leverages.sum())

    def _differences(self, squares: Array, leverages: Array) -> Array:
        unevenness = (leverages - leverages.mean()) * (self.sizes - 1)
        return np.asarray((self.stress - 1) * (squares + 2 * leverages) + 2 * self.stress * unevenness)

    def _drawn(self, path: Path) -> Callable[[Array], Array]:
        """Each replicate's difference at any nodes; beyond this part of a path it stays level."""
        edf = path.terms.edf
        travel = np.append(0.0, np.cumsum(np.abs(np.diff(np.log1p(np.maximum(edf, 0.0))))))
        picked = np.unique(np.abs(travel - np.linspace(0, travel[-1], NODES)[:, None]).argmin(axis=1))
        if len(picked) < 2:
            return np.zeros_like
        changes = (
            np.array([self._differences(*self._at(path.points[k], edf[k])) for k in picked]) - self._at_pilot
        )
        values, vectors = np.linalg.eigh(changes @ changes.T)
        root = vectors * np.sqrt(np.maximum(values, 0.0)) @ vectors.T
        rng = self.problem.streams.generator(Stream.ROWS, path.axis)
        errors = rng.standard_normal((self.problem.replicates, len(picked))) @ root
        if self.problem.unweighted:
            # The residuals' part is a quadratic form in the noise, of whose variance the rows' squares show half.
            errors *= np.sqrt(2)
        # A few loud rows make the sums wild. Beforehand, they are about as large as the charge that they correct.
        prior = 4 * np.sum((edf[picked] - self._edf) ** 2)
        trust = prior / (prior + values.sum())
        draws = self.variance * (trust * changes.sum(axis=1) + np.sqrt(trust) * errors)
        between = CubicSpline(travel[picked], draws, axis=1)
        return lambda nodes: between(np.interp(nodes, path.nodes, travel))

    def added(self, terms: Terms, path: Path) -> Terms:
        """The replicates' `terms` on a path, each with its draw of the difference."""
        draws = self._differences_along[path.axis](path.nodes)
        if self.problem.design.noise.known:
            return replace(terms, rss=terms.rss + draws)
        # GCV divides by next to nothing towards interpolation, so there the change must vanish with the rss.
        factors = np.maximum(1 + draws / np.maximum(path.terms.rss, self._rss), LEAST_SLACK)
        return replace(terms, rss=terms.rss * factors)
