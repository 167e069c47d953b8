"""What the direct and the iterative smoother share."""

from abc import ABC, abstractmethod

import numpy as np

from rgcv_framework import InputError
from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.reduced import Effects

from .columns import Columns


class SumOfTerms(ABC):
    handles_missing = True

    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        self.parameter_names = [name for part in columns.parts for name in part.parameters]

    def _floor(self, values: int) -> str | None:
        """What a term is that interpolates this many distinct values: a sound fit only if they repeat."""
        return "one mean for each value" if 2 * values <= self.columns.spare else None

    @abstractmethod
    def apply_block(self, block: Array, h: Array) -> Array: ...

    @abstractmethod
    def effects(self, v: Array, h: Array) -> Effects: ...

    def apply(self, v: Array, h: Array) -> Array:
        return np.asarray(self.apply_block(v[None], np.asarray(h, dtype=float))[0])

    def predict(self, v: Array, h: Array, x: Array, derivative: int = 0) -> Array:
        if derivative:
            raise InputError("an additive model predicts values, not derivatives")
        effects = self.effects(v, h)
        own = (x.reshape(len(x), -1)[:, part.columns] for part in self.columns.parts)
        terms = (effects.effect(term, at[:, 0] if at.shape[1] == 1 else at) for term, at in enumerate(own))
        return np.asarray(effects.intercept + sum(terms))
