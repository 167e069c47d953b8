"""How accurate a choice is: Girard (2010), sections 5 to 7."""

import functools
from numbers import Real

import numpy as np
from scipy import special

from ..contracts.arrays import Array, Mask
from ..contracts.errors import InputError
from .outcome import Choices, Curve
from .reference import Reference
from .streams import Stream, even_shares
from .study import Study

# The unbiased risk estimate is used once it is this many of its standard errors above zero.
RISK_SIGNIFICANCE = 5.0
# The weight of a fit's surplus degrees of freedom in its excess. Set by simulation so that the 98% bound holds.
SURPLUS_WEIGHT = 0.5
FEW_EDF = 3.0


def check_level(level: float, name: str = "level") -> None:
    if not (isinstance(level, Real) and 0 < level < 1):
        raise InputError(f"{name} must lie between 0 and 1, not {level!r}")


def quantile(values: Array, shares: float | list[float]) -> Array:
    return np.asarray(np.quantile(values, shares, axis=0))


def _whole_steps(curve: Curve, low: float, high: float) -> tuple[float, float]:
    """Widen an interval of a step function to the next steps, since every h up to them gives the same fit."""
    nodes = np.log(curve.h)
    first, last = (int(np.abs(nodes - end).argmin()) for end in (low, high))
    below = nodes[:first][~np.isclose(curve.edf[:first], curve.edf[first])]
    above = nodes[last:][~np.isclose(curve.edf[last:], curve.edf[last])]
    return (below[-1] if below.size else nodes[0]), (above[0] if above.size else nodes[-1])


def _surplus(edf: float, best_edf: Array) -> Array:
    """The share by which degrees of freedom beyond the best add to the loss, over what the criterion shows."""
    surplus = np.maximum(edf / best_edf - 1, 0.0)
    # At worst, each of them adds as much noise as each of the best fit's does.
    return np.asarray(np.minimum(SURPLUS_WEIGHT * surplus**2, surplus))


class Accuracy:
    """The accuracy of `log_h`, which need not be the reference criterion's own choice."""

    def __init__(self, study: Study, log_h: Array) -> None:
        self.study, self.log_h = study, log_h
        self.problem, self.outcome = study.problem, study.outcome
        self.reference = Reference(self.problem)
        self.terms = self.outcome.terms(log_h)
        self.centre_terms = self.outcome.terms(self.outcome.centre)
        low, high = self.problem.log_bounds.T
        #: Which parameters have reached the family's own limit, where their value no longer matters.
        self.has_limit: Mask = (self.problem.traits.limit is not None) & (
            self.problem.bounds[:, 1] >= self.problem.default_bounds.reshape(-1, 2)[:, 1] * (1 - 1e-9)
        )
        self.at_low: Mask = log_h <= low + 1e-6
        self.at_high: Mask = log_h >= high - 1e-6

    def require_replicates(self) -> None:
        if self.problem.replicates < 2:
            raise InputError("accuracy is estimated from replicates; select again with replicates=200")

    def log_interval(self, level: float) -> tuple[Array, Array]:
        """Plain percentiles of the augmented choices; infinite where they reach an end of the range."""
        check_level(level)
        self.require_replicates()
        bottom, top = self.problem.log_bounds.T
        low, high = quantile(self.outcome.plausible_best(bottom), [(1 - level) / 2, (1 + level) / 2])
        low, high = np.minimum(low, self.outcome.centre), np.maximum(high, self.outcome.centre)
        if not self.problem.traits.smooth_in_h and self.outcome.curves:
            low, high = np.transpose(list(map(_whole_steps, self.outcome.curves, low, high)))
        return np.where(low <= bottom + 1e-6, -np.inf, low), np.where(high >= top - 1e-6, np.inf, high)

    def covariance(self, replicates: Choices) -> Array:
        """Of the error in h, on the scale of these replicates: Theorem 5.1, plus a one-probe criterion's error."""
        self.require_replicates()
        rand, aug = (np.atleast_2d(np.cov(kind, rowvar=False)) for kind in replicates)
        # In theory the randomized choices spread less than the augmented in every direction; hold them to it.
        scales = np.sqrt(np.maximum(np.diag(aug), 1e-12 * np.diag(rand))) + 1e-300
        values, vectors = np.linalg.eigh((aug - rand) / scales / scales[:, None])
        cross = (vectors * np.maximum(values, 0)) @ vectors.T * scales * scales[:, None]
        half_ratio = self.study.variance_ratio / 2
        corrected = (1 - half_ratio) * aug + half_ratio * cross
        needs = self.problem.needs
        return np.asarray(
            corrected + (aug if "augmented probe" in needs else rand if "probe" in needs else 0.0)
        )

    def standard_errors(self) -> Array:
        """Of h itself; computed relative to the choice, because squares of h may overflow."""
        centre = self.outcome.centre
        relative = Choices(*(np.exp(kind - centre) for kind in self.outcome.replicates))
        return np.asarray(np.exp(centre) * np.sqrt(np.diag(self.covariance(relative))))

    @functools.cached_property
    def offset(self) -> float:
        """What the reference criterion thinks this choice loses against its own."""
        if self.study.noise_free:
            return 0.0
        own, least = (
            self.reference.loss(terms, self.outcome.variance) for terms in (self.terms, self.centre_terms)
        )
        return max(float(own - least), 0.0)

    @functools.cached_property
    def _regrets(self) -> tuple[float, float]:
        """The randomized and augmented estimates of 7.3, from medians."""
        self.require_replicates()
        free = max(int(np.sum(~(self.at_high & self.has_limit))), 1)
        median_over_mean = 2 * special.gammaincinv(free / 2, 0.5) / free
        estimates = []
        for gaps, choices in zip(self.outcome.gaps, self.outcome.replicates, strict=True):
            # Where most replicates sit on the choice itself, as at an end of the range, the median says nothing.
            stuck = np.mean(np.all(np.abs(choices - self.outcome.centre) < 1e-9, axis=1)) > 0.1
            # Nor does it scale like a chi-square's where the loss levels off.
            mean = float(np.mean(gaps))
            estimates.append(mean if stuck else min(float(np.median(gaps) / median_over_mean), mean))
        return estimates[0], estimates[1]

    @functools.cached_property
    def regret(self) -> float:
        """Equation 7.5, plus the offset, plus the tail of surplus fits that medians miss."""
        rand, aug = self._regrets
        regret = aug - self.study.variance_ratio / 2 * min(rand, aug) + self.offset
        if self._risk_is_measured or self.study.noise_free:
            return regret
        edf = self._replicate_edf()
        return regret + float(np.mean(self._variance_risk(edf) * _surplus(self.centre_terms.edf, edf)))

    @functools.cached_property
    def unbiased_risk(self) -> tuple[float, float]:
        """C_L less the noise's power at the reference choice, and the standard error of that."""
        problem, variance = self.problem, self.outcome.variance
        terms = self.centre_terms
        estimate = (terms.rss + variance * (2 * terms.edf - problem.probe_power)) / problem.n
        spread = 2 * self.reference.error_unit(variance) * variance / self.study.evaluator.share
        level = variance * np.sqrt(np.mean((self.reference.level_factors - 1) ** 2)) * abs(1 - 2 * terms.t)
        return float(estimate), float(np.sqrt(spread + level**2))

    @property
    def _risk_is_measured(self) -> bool:
        estimate, error = self.unbiased_risk
        return self.reference.known and estimate > RISK_SIGNIFICANCE * error

    def _variance_risk(self, edf: Array | float) -> Array:
        """The risk of a well-tuned fit with these degrees of freedom (Girard's 7.6)."""
        problem = self.problem
        return np.asarray(self.outcome.variance * np.maximum(edf / problem.n, 1 / problem.design.size))

    @functools.cached_property
    def best_risk(self) -> float:
        """The risk that the best fixed h would have."""
        return (
            self.unbiased_risk[0]
            if self._risk_is_measured
            else float(self._variance_risk(self.centre_terms.edf))
        )

    @functools.cached_property
    def risk(self) -> float:
        """The best risk, corrected as in 7.8."""
        if self.problem.replicates < 2:
            return self.best_risk + self.offset
        correction = (1 - self.study.variance_ratio) * self._regrets[0]
        return max(self.best_risk + correction + self.offset, self.regret)

    def excess(self, level: float) -> float:
        """A quantile of what this choice would lose if a replicate's h were the best, relative to the risk."""
        check_level(level)
        self.require_replicates()
        if self.study.noise_free:
            return 0.0
        outcome = self.outcome
        # Near its minimum the score is a squared distance, so gaps combine by the law of cosines.
        scales = outcome.replicates.aug.std(axis=0) + 1e-12
        towards, away = (
            (points - outcome.centre) / scales for points in (outcome.replicates.aug, self.log_h)
        )
        cosines = towards @ away / np.maximum(np.linalg.norm(towards, axis=1) * np.linalg.norm(away), 1e-300)
        gaps = outcome.gaps.aug
        losses = gaps + self.offset - 2 * np.sqrt(gaps * self.offset) * cosines
        if self._risk_is_measured:
            return float(quantile(losses, level) / self.best_risk)
        # A choice that has chased noise has a flat criterion above it and an inflated risk, and so looks safe
        # just when it is not. So each replicate is judged by its own risk, and charged for the surplus.
        edf = self._replicate_edf()
        shares = losses / self._variance_risk(edf) + _surplus(self.terms.edf, edf)
        # The best fit's own loss is a chi-square, which with few degrees of freedom is often next to nothing.
        luck = even_shares(self.problem.streams.generator(Stream.LEVELS, 2), len(edf))
        sizes = 2 * special.gammaincinv(edf / 2, luck) / edf
        return float(quantile(shares / np.where(edf < FEW_EDF, np.maximum(sizes, 1e-6), 1.0), level))

    def _replicate_edf(self) -> Array:
        """`Terms.edf` at each augmented choice, from its change along each parameter."""
        outcome = self.outcome
        edf = np.full(len(outcome.replicates.aug), float(self.centre_terms.edf))
        for curve, centre, choices in zip(
            outcome.curves, outcome.centre, outcome.replicates.aug.T, strict=True
        ):
            nodes = np.log(curve.h)
            edf += np.interp(choices, nodes, curve.edf) - np.interp(centre, nodes, curve.edf)
        return np.asarray(np.maximum(edf, self.problem.n / self.problem.design.size))
