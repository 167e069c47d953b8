"""The built-in criteria."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from rgcv_framework import InputError, Terms, hookimpl
from rgcv_framework.contracts.criterion import Need


@dataclass(frozen=True)
class TraceCriterion:
    """A criterion made of the residuals and the trace.

    Args:
        inflation: A factor on the trace; values above 1, such as 1.4, favour smoother fits.
    """

    needs: ClassVar[frozenset[Need]] = frozenset()
    inflation: float = 1.0

    def __post_init__(self) -> None:
        if not (isinstance(self.inflation, Real) and 0 < self.inflation < math.inf):
            raise InputError(f"inflation must be a positive number, not {self.inflation!r}")

    def score(self, terms: Terms) -> Any:
        return self.formula(replace(terms, edf=self.inflation * terms.edf))

    def formula(self, terms: Terms) -> Any:
        raise NotImplementedError


class GCV(TraceCriterion):
    """Generalized cross-validation (Craven and Wahba 1979)."""

    name = "gcv"

    def formula(self, terms: Terms) -> Any:
        return terms.gcv


class RandomizedGCV(GCV):
    """GCV with the trace from one probe."""

    name = "rgcv"
    needs = frozenset({"probe"})


class AugmentedGCV(GCV):
    """GCV with Girard's augmented trace from one probe."""

    name = "argcv"
    needs = frozenset({"augmented probe"})


class CL(TraceCriterion):
    """Mallows' C_L, the unbiased estimate of risk."""

    name = "cl"
    needs = frozenset({"level"})

    def formula(self, terms: Terms) -> Any:
        return terms.cl


class RandomizedCL(CL):
    """C_L with the trace from one probe."""

    name = "rcl"
    needs = frozenset({"level", "probe"})


class AugmentedCL(CL):
    """C_L with Girard's augmented trace from one probe."""

    name = "arcl"
    needs = frozenset({"level", "augmented probe"})


class Penalised(TraceCriterion):
    """rss / n times a penalty that, unlike GCV's, is too weak to keep the score from falling to 0 with h.

    These penalties stand for GCV's only while t is small, so they are used below t = 1/2, as Rice's is.
    """

    collapses = True

    def formula(self, terms: Terms) -> Any:
        valid = terms.t < 0.5
        return np.where(valid, terms.rss / terms.n * self.penalty(np.where(valid, terms.t, 0.0)), np.inf)

    def penalty(self, t: Any) -> Any:
        raise NotImplementedError


class AIC(Penalised):
    """Akaike's information criterion."""

    name = "aic"

    def penalty(self, t: Any) -> Any:
        return np.exp(2 * t)


class FPE(Penalised):
    """Akaike's final prediction error."""

    name = "fpe"

    def penalty(self, t: Any) -> Any:
        return (1 + t) / (1 - t)


class Shibata(Penalised):
    """Shibata's model selector."""

    name = "shibata"

    def penalty(self, t: Any) -> Any:
        return 1 + 2 * t


class Rice(Penalised):
    """Rice's T."""

    name = "rice"

    def penalty(self, t: Any) -> Any:
        return 1 / (1 - 2 * t)


class LeaveOneOut:
    """Ordinary cross-validation."""

    name = "cv"
    needs = frozenset({"leave-one-out"})

    def score(self, terms: Terms) -> Any:
        return terms.loo_rss / terms.n


class REML:
    """Restricted maximum likelihood, in the form of Wahba's (1985) GML."""

    name = "reml"
    needs = frozenset({"likelihood"})

    def score(self, terms: Terms) -> Any:
        return terms.reml


@hookimpl
def rgcv_criteria() -> list[type]:
    randomized = [RandomizedGCV, RandomizedCL, AugmentedGCV, AugmentedCL]
    return [GCV, CL, *randomized, AIC, FPE, Shibata, Rice, LeaveOneOut, REML]
