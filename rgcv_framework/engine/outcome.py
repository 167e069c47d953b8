"""What a search hands on, for one parameter or many."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..contracts.arrays import Array, Mask
from ..contracts.criterion import Terms
from .problem import Problem

# In degrees of freedom below those at the lower bound.
USED_UP = 0.3
# A fit is worse than the data if it has this many times their squared error.
WORSE = 1.05


class Choices(NamedTuple):
    """One value for each replicate: of the randomized kind, and of the augmented kind."""

    rand: Array
    aug: Array


class Curve(NamedTuple):
    """The criterion along one parameter, the others held at their choice."""

    h: Array
    score: Array
    edf: Array


class Rival(NamedTuple):
    """Another local minimum of the reference criterion, and how far above the least it lies."""

    log_h: Array
    edf: float
    rise: float


class Collapse(NamedTuple):
    """Where GCV is least and its degrees of freedom there; and the least log h that is sound."""

    log_h: Array
    edf: float
    floor: Array


class SolutionLosses(NamedTuple):
    """The error of an inverse problem's solution, for draws of the truth.

    Attributes:
        nodes: Values of log h, `(m,)`.
        rises: The log of each draw's error there over its least, `(draws, m)`.
        choice: The best log h for all draws together, and `best` that for each.
        settled: False if the truths kept changing with the choice, or the noise behind them is unknown.
    """

    nodes: Array
    rises: Array
    choice: float
    best: Array
    settled: bool

    @classmethod
    def of(cls, nodes: Array, losses: Array, choice: float | None = None, settled: bool = True) -> Self:
        logs = np.log(np.maximum(losses, np.finfo(float).tiny))
        rises = logs - logs.min(axis=1, keepdims=True)
        if choice is None:
            choice = _least(nodes, rises.mean(axis=0)[None])[0]
        return cls(nodes, rises, float(np.clip(choice, *nodes[[0, -1]])), _least(nodes, rises), settled)

    def excesses(self, log_h: float) -> Array:
        """For each draw, the error at this h over the least, less 1."""
        return np.asarray(np.expm1([np.interp(log_h, self.nodes, rise) for rise in self.rises]))


def _least(nodes: Array, rows: Array) -> Array:
    """Each row's minimiser, by a parabola through its least value at these evenly spaced nodes."""
    at = np.argmin(rows, axis=1)
    inner = np.clip(at, 1, len(nodes) - 2)
    before, middle, after = (rows[np.arange(len(rows)), inner + step] for step in (-1, 0, 1))
    offsets = (before - after) / np.maximum(2 * (before + after - 2 * middle), np.finfo(float).tiny * 1e30)
    return np.asarray(nodes[at] + np.where(at == inner, offsets, 0.0) * (nodes[1] - nodes[0]))


class Truths(NamedTuple):
    """Draws of the truth at the observed `rows`, whose squared errors count by `weights`.

    Attributes:
        data_losses: The loss of the data themselves against each draw.
        best: Each draw's best log h, `(draws, 1)`, and `least` the loss there.
        replaced: Which of the augmented replicates are such draws, `(B,)`.
    """

    rows: Array
    weights: Array
    values: Array
    data_losses: Array
    best: Array = np.empty((0, 1))
    least: Array = np.empty(0)
    replaced: Mask = np.empty(0, dtype=bool)

    def losses(self, fits: Array) -> Array:
        """One row for each draw; and one column for each fit, if there are several."""
        # About the mean draw, so that a strong signal cancels no digits.
        mean, roots = self.values.mean(axis=0), np.sqrt(self.weights)
        draws, fits = (self.values - mean) * roots, (fits[..., self.rows] - mean) * roots
        return np.asarray(
            np.add.outer(np.sum(draws**2, axis=1), np.sum(fits**2, axis=-1)) - 2 * draws @ fits.T
        )

    def chance_worse(self, fits: Array) -> Array:
        """That a fit, or each of several, is further from the truth than the data are."""
        return np.asarray(np.mean(WORSE * self.data_losses < self.losses(fits).T, axis=-1))


@dataclass(frozen=True, kw_only=True, eq=False)
class Outcome:
    """Everything is in log h, with k parameters and B replicates. An end of the range is its bound exactly.

    Attributes:
        choice: The user's criterion's minimiser, `(k,)`.
        score: That criterion's value there.
        centre: The reference criterion's minimiser, `(k,)`.
        pilot: The fit from which the noise level and the risk are read: the steady choice, or else the centre.
        variance: The noise's mean variance.
        replicates: The replicates' minimisers, `(B, k)`.
        rises: What the centre loses to each of those, `(B,)`: for the randomized kind as the criterion rises, and
            for the augmented kind as the replicate's own loss falls.
        terms: The best estimate of the terms at a log h among the replicates.
        curves: One for each parameter.
        blind: The terms where GCV is least, for checking a given noise level; None if not looked for.
        collapse: If GCV has collapsed, the part of the range that the centre and the replicates were kept from.
        solution: If the choice, the centre and the replicates concern an inverse problem's solution, its losses.
        best_fit: In that case, the reference criterion's own minimiser, on which the fit's risk rests.
        truths: With few samples, draws of the truth.
        overruled: The steady choice, if it has given way to a rougher one.
    """

    choice: Array
    score: float
    centre: Array
    pilot: Array
    variance: float
    replicates: Choices
    rises: Choices
    terms: Callable[[Array], Terms]
    curves: tuple[Curve, ...]
    rivals: tuple[Rival, ...] = ()
    blind: Terms | None = None
    collapse: Collapse | None = None
    solution: SolutionLosses | None = None
    best_fit: Array | None = None
    truths: Truths | None = None
    overruled: Array | None = None

    def plausible_best(self, problem: Problem) -> Array:
        """The augmented choices, for intervals and regions.

        They share the accidents of GCV's choice, so they move halfway to the steady one, unless a cliff explains it.
        Once one of several terms has used up its basis, a smaller h changes nothing, and so counts as the lower bound.
        """
        aug, (low, high) = self.replicates.aug, problem.log_bounds.T
        moves = ~self.truths.replaced[:, None] if self.truths else problem.inflation <= 1
        moved = np.where(moves, np.minimum(aug + np.maximum(self.pilot - self.centre, 0) / 2, high), aug)
        if collapse := self.collapse:
            # One that the floor has stopped stands for GCV's own choice.
            moved = np.where(aug < collapse.floor + 1e-6, np.minimum(collapse.log_h, aug), moved)
        aug = moved
        if len(low) < 2 or not self.curves:
            return aug
        used_up = np.log([curve.h[curve.edf > curve.edf[0] - USED_UP].max() for curve in self.curves])
        return np.where((aug < used_up) & (used_up < self.centre), low, aug)
