"""A fit as coefficients and their covariance, without the data."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from rgcv_framework.contracts.arrays import Array

from ..solvers.rows import as_matrix
from .bases import ModalBasis
from .functions import Storable, restored
from .system import System


class FittedTerm(NamedTuple):
    """`functions.at(x) @ modes @ coefficients`.

    Attributes:
        root: The coefficients' loadings.
        prior: The factor on the variance that the functions leave out.
        left_out: `ModalBasis.left_out`; empty for other terms.
    """

    functions: Any
    modes: Array
    coefficients: Array
    root: Array
    prior: Array
    left_out: Array


@dataclass(eq=False)
class Fitted:
    """`FittedTerms` of terms that have a basis."""

    terms: Sequence[FittedTerm]
    intercept: float
    edf: Array
    intercept_loadings: Array
    mean_loadings: Array

    @classmethod
    def of(cls, system: System, v: Array, h: Array) -> Self:
        coefficients, root = system.solve(system.moments(v[None]), h), system.root(h)
        edf = system.term_traces(root)
        # The last loading is the error of the mean under the metric, which no coefficient shares.
        root = np.column_stack([root, np.zeros(len(root))])
        constant = -system.means @ root
        constant[-1] = system.columns.total_weight**-0.5
        terms, mean = [], constant.copy()
        for basis, modes, part, axes in zip(
            system.bases, system.modes, system.parts, system.columns.axes, strict=True
        ):
            prior = np.array(1 / h[axes][0] if len(h[axes]) == 1 else 0.0)
            left_out = basis.left_out(h[axes][0]) if isinstance(basis, ModalBasis) else np.empty(0)
            terms.append(
                FittedTerm(basis.functions, modes, coefficients[part, 0], root[part], prior, left_out)
            )
            mean += basis.means @ modes @ root[part]
        return cls(terms, float(system.intercepts(v[None], coefficients)[0]), edf, constant, mean)

    def effect(self, term: int, x: Array) -> Array:
        own = self.terms[term]
        return np.asarray(as_matrix(own.functions.at(x)) @ (own.modes @ own.coefficients))

    @functools.cached_property
    def _roots(self) -> list[Array]:
        return [own.modes @ own.root for own in self.terms]

    def loadings(self, term: int, x: Array) -> Array:
        return np.asarray(as_matrix(self.terms[term].functions.at(x)) @ self._roots[term])

    def unresolved(self, term: int, x: Array) -> Array:
        own = self.terms[term]
        if not (own.prior and isinstance(own.functions, Storable)):
            return np.zeros(len(x))
        variances = own.prior * own.functions.unresolved(x)
        if own.left_out.size:
            rows = own.functions.at(x)
            variances += np.einsum("ij,ijk,ik->i", rows.local, own.left_out[rows.first], rows.local)
        return np.asarray(variances)

    def state(self) -> dict[str, Any] | None:
        """None if another plugin's functions are among these."""
        if not all(isinstance(own.functions, Storable) for own in self.terms):
            return None
        return {
            "terms": [own._asdict() | {"functions": own.functions.state()} for own in self.terms],
            "intercept": self.intercept,
            **{name: getattr(self, name) for name in _ARRAYS},
        }

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        arrays = [np.array(state[name], dtype=float) for name in _ARRAYS]
        terms = []
        for own in state["terms"]:
            term = FittedTerm(
                restored(own["functions"]), *(np.array(own[n], float) for n in FittedTerm._fields[1:])
            )
            terms.append(term._replace(root=term.root.reshape(len(term.coefficients), len(arrays[1]))))
        return cls(terms, float(state["intercept"]), *arrays)


_ARRAYS = ("edf", "intercept_loadings", "mean_loadings")
