"""The joint region for the best vector of parameters."""

import numpy as np
from scipy import special

from ..contracts.arrays import Array
from .accuracy import check_level, quantile
from .outcome import Outcome
from .problem import Problem

# Each parameter is mapped so that the replicates' quantiles at these normal scores go to those scores.
SCORES = np.array([-2.0, -1.0, 0.0, 1.0, 2.0])
# Values of log h closer than this are the same: an end of the range, or one step of a step function.
TIE = 1e-6
# The least variance left across a ridge, where the map's own error would otherwise decide.
THINNEST = 1e-3


class Margin:
    """A rising map from one parameter's log h to a scale on which its replicates are about standard normal.

    Replicates that pile up at an end of the range take the score at which the pile begins, so a term
    that is probably at its limit adds next to nothing to a distance.
    """

    def __init__(self, replicates: Array, low: float, high: float) -> None:
        self.low, self.high = low, high
        values, scores = quantile(replicates, special.ndtr(SCORES).tolist()), SCORES.copy()
        for end, sign in ((low, -1), (high, 1)):
            piled = np.abs(values - end) < TIE
            edge = -sign * special.ndtri(np.clip(np.mean(np.abs(replicates - end) < TIE), 1e-9, 0.5))
            scores[piled] = np.where(sign * SCORES[piled] >= 0, edge, SCORES[piled])
        # Of tied quantiles, the one nearest the median stands.
        inwards = np.argsort(np.abs(SCORES), kind="stable")
        kept = inwards[np.unique(np.round(values[inwards] / TIE), return_index=True)[1]]
        values, scores = values[kept], scores[kept]
        if len(kept) == 1:
            # Nearly all replicates agree, so the few that do not are all there is to set a scale.
            reach = max(float(np.abs(replicates - values[0]).max()), TIE)
            values, scores = values[0] + np.array([-reach, reach]), np.array([-3.0, 3.0])
        slopes = np.diff(scores) / np.diff(values)
        self.values = np.concatenate([[values[0] - (high - low)], values, [values[-1] + (high - low)]])
        self.scores = np.concatenate(
            [[scores[0] - slopes[0] * (high - low)], scores, [scores[-1] + slopes[-1] * (high - low)]]
        )

    def score(self, log_h: Array) -> Array:
        return np.asarray(np.interp(np.clip(log_h, self.low, self.high), self.values, self.scores))

    def log_h(self, scores: Array) -> Array:
        return np.asarray(np.clip(np.interp(scores, self.scores, self.values), self.low, self.high))


class JointRegion:
    """An ellipsoid in the parameters' normal scores, sized to hold the stated share of the augmented choices.

    Where it reaches an end of the range, it is open: it holds everything beyond.
    """

    def __init__(self, problem: Problem, outcome: Outcome) -> None:
        replicates = outcome.plausible_best(problem)
        count, size = replicates.shape
        self.margins = [Margin(replicates[:, axis], *problem.log_bounds[axis]) for axis in range(size)]
        scores = self._scores(replicates)
        products = scores.T @ scores / count
        scales = np.sqrt(np.maximum(np.diag(products), 1e-300))
        self.shape = products / scales / scales[:, None]
        np.fill_diagonal(self.shape, 1 + THINNEST)
        # The shape was fitted to the replicates, so each is measured as if it had been left out.
        distances = self._distances(replicates)
        self._sizes = distances / (1 - np.minimum(distances / count, 0.5))
        self._least_size = float(self._distances(outcome.centre[None])[0])

    def _scores(self, points: Array) -> Array:
        scores = [margin.score(column) for margin, column in zip(self.margins, points.T, strict=True)]
        return np.reshape(scores, points.T.shape).T

    def _distances(self, points: Array) -> Array:
        scores = self._scores(points)
        return np.asarray(np.sum(scores * np.linalg.solve(self.shape, scores.T).T, axis=1))

    def _size(self, level: float) -> float:
        """The squared radius. Like an interval, the region always holds the reference criterion's choice."""
        check_level(level)
        return max(float(quantile(self._sizes, level)), self._least_size) * (1 + 1e-9)

    def contains(self, log_h: Array, level: float) -> bool:
        return bool(self._distances(log_h[None])[0] <= self._size(level))

    def outline(self, first: int, second: int, level: float = 0.95) -> Array:
        """The edge of the region's shadow on two parameters: a closed curve in log h, `(m, 2)`."""
        angles = np.linspace(0, 2 * np.pi, 241)
        pair = [first, second]
        root = np.linalg.cholesky(self._size(level) * self.shape[np.ix_(pair, pair)])
        scores = root @ np.array([np.cos(angles), np.sin(angles)])
        return np.column_stack(
            [self.margins[axis].log_h(row) for axis, row in zip(pair, scores, strict=True)]
        )
