"""What a search hands on, for one parameter or many."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..contracts.arrays import Array
from ..contracts.criterion import Terms

# In degrees of freedom below those at the lower bound.
USED_UP = 0.3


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
        rises: The estimated loss at each of those, less that at the centre, `(B,)`.
        terms: The best estimate of the terms at a log h among the replicates.
        curves: One for each parameter.
        blind: The terms where GCV is least, for checking a given noise level; None if not looked for.
        collapse: If GCV has collapsed, the part of the range that the centre and the replicates were kept from.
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

    def plausible_best(self, low: Array) -> Array:
        """The augmented choices, for intervals and regions; `low` is the lower bound.

        Once one of several terms has used up its basis, a smaller h changes nothing, and so counts as that bound.
        """
        aug = self.replicates.aug
        if collapse := self.collapse:
            # One that the floor has stopped stands for GCV's own choice.
            aug = np.where(aug < collapse.floor + 1e-6, np.minimum(collapse.log_h, aug), aug)
        if len(low) < 2 or not self.curves:
            return aug
        used_up = np.log([curve.h[curve.edf > curve.edf[0] - USED_UP].max() for curve in self.curves])
        return np.where((aug < used_up) & (used_up < self.centre), low, aug)
