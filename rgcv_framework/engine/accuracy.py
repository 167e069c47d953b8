"""How accurate a choice is: the formulas of `girard` and `corrections`, applied to a study."""

import functools
from numbers import Real

import numpy as np

from ..contracts.arrays import Array, Mask
from ..contracts.errors import InputError
from . import corrections, girard
from .reference import Reference
from .steady import COLLAPSE
from .streams import Stream, even_shares
from .study import Study

# The unbiased risk estimate is used once it is this many of its standard errors above zero.
RISK_SIGNIFICANCE = 5.0
# Draws of the best fit's loss for each replicate.
LUCKS = 4


def check_level(level: float, name: str = "level") -> None:
    if not (isinstance(level, Real) and 0 < level < 1):
        raise InputError(f"{name} must lie between 0 and 1, not {level!r}")


def check_band(level: float, derivative: int, observation: bool) -> None:
    check_level(level)
    if derivative and observation:
        raise InputError("an observation has no derivative; ask for one or the other")


def quantile(values: Array, shares: float | list[float]) -> Array:
    """Such that one more draw falls below it with just that chance."""
    return np.asarray(np.quantile(values, shares, axis=0, method="weibull"))


class Accuracy:
    """The accuracy of `log_h`, which need not be the reference criterion's own choice."""

    def __init__(self, study: Study, log_h: Array) -> None:
        self.study, self.log_h = study, log_h
        self.problem, self.outcome = study.problem, study.outcome
        self.reference = Reference(self.problem)
        self.terms = self.outcome.terms(log_h)
        self.centre_terms, self.pilot_terms = (
            self.outcome.terms(point if self.outcome.best_fit is None else self.outcome.best_fit)
            for point in (self.outcome.centre, self.outcome.pilot)
        )
        low, high = self.problem.log_bounds.T
        #: Which parameters have reached the family's own limit, where their value no longer matters.
        self.has_limit: Mask = (self.problem.traits.limit is not None) & (
            self.problem.bounds[:, 1] >= self.problem.default_bounds.reshape(-1, 2)[:, 1] * (1 - 1e-9)
        )
        self.at_low: Mask = log_h <= low + 1e-6
        self.at_high: Mask = log_h >= high - 1e-6

    @property
    def residual_freedom(self) -> float:
        """The degrees of freedom behind the noise's variance."""
        return np.inf if self.reference.known else max(self.problem.n - float(self.terms.edf), 1.0)

    @functools.cached_property
    def _fit(self) -> Array:
        return self.study.fit(self.problem.h(self.log_h)).ravel()

    @property
    def chance_worse(self) -> float:
        """That the fit is further from the truth than the data are, where there are truths to tell."""
        return float(self.outcome.truths.chance_worse(self._fit)) if self.outcome.truths else 0.0

    def require_replicates(self) -> None:
        if self.problem.replicates < 2:
            raise InputError("accuracy is estimated from replicates; select again with replicates=200")

    def log_interval(self, level: float) -> tuple[Array, Array]:
        """Percentiles of the augmented choices; infinite where they reach an end of the range."""
        check_level(level)
        self.require_replicates()
        bottom, top = self.problem.log_bounds.T
        own = self.outcome.centre, self.outcome.pilot
        low, high = quantile(self.outcome.plausible_best(self.problem), [(1 - level) / 2, (1 + level) / 2])
        low, high = np.min([low, *own], axis=0), np.max([high, *own], axis=0)
        if not self.problem.traits.smooth_in_h and self.outcome.curves:
            ends = zip(self.outcome.curves, low, high, strict=True)
            low, high = np.transpose(
                [corrections.whole_steps(np.log(curve.h), curve.edf, *pair) for curve, *pair in ends]
            )
        return np.where(low <= bottom + 1e-6, -np.inf, low), np.where(high >= top - 1e-6, np.inf, high)

    def covariance(self) -> Array:
        """Of the error in log h: Theorem 5.1, plus a one-probe criterion's error."""
        self.require_replicates()
        outcome, needs = self.outcome, self.problem.needs
        rand, aug = (
            np.atleast_2d(np.cov(corrections.without_strays(kind), rowvar=False))
            for kind in outcome.replicates
        )
        if outcome.truths:
            total = np.atleast_2d(np.mean((outcome.truths.best - outcome.pilot) ** 2))
        else:
            total = girard.debiased(corrections.ordered_covariance(rand, aug), aug, self.study.variance_ratio)
        return np.asarray(total + (aug if "augmented probe" in needs else rand if "probe" in needs else 0.0))

    @functools.cached_property
    def offset(self) -> float:
        """What the reference criterion thinks this choice loses against its own."""
        if self.study.noise_free:
            return 0.0
        own, least = (
            self.reference.loss(terms, self.outcome.variance) for terms in (self.terms, self.centre_terms)
        )
        offset = max(float(own - least), 0.0)
        if not self.follows_noise:
            return offset
        # The criterion is flattered by the very noise that such a fit has kept.
        return max(offset, float(self._variance_risk(self.terms.edf - self.pilot_terms.edf)))

    @property
    def follows_noise(self) -> bool:
        """Whether GCV has collapsed, and this fit has gone with it."""
        return bool(self.outcome.collapse and self.terms.edf > COLLAPSE * self.pilot_terms.edf)

    @functools.cached_property
    def _regrets(self) -> tuple[float, float]:
        """The randomized and augmented estimates of 7.3, from medians."""
        self.require_replicates()
        free = max(int(np.sum(~(self.at_high & self.has_limit))), 1)
        rand, aug = (
            corrections.regret_at_limits(
                girard.regret_from_median(rises, free), rises, choices - self.outcome.centre
            )
            for rises, choices in zip(self.outcome.rises, self.outcome.replicates, strict=True)
        )
        return rand, aug

    @functools.cached_property
    def _regret(self) -> float:
        """Equation 7.5, plus the offset and the tail of surplus fits that medians miss; or the mean over the truths."""
        rand, aug = self._regrets
        if truths := self.outcome.truths:
            lost = np.maximum(truths.losses(self._fit) - truths.least, 0.0)
            return float(np.mean(lost)) / self.study.plain.scale
        regret = girard.debiased(min(rand, aug), aug, self.study.variance_ratio) + self.offset
        if self._risk_is_measured or self.study.noise_free:
            return regret
        edf = self._replicate_edf()
        surplus = corrections.surplus_freedom(self.pilot_terms.edf, edf)
        return regret + float(np.mean(self._variance_risk(edf) * surplus))

    @functools.cached_property
    def regret(self) -> float:
        """Under precisions a few loud rows make the replicates' falls wild, but no fit loses more than its error."""
        return min(self._regret, self.best_risk + self.offset) if self.problem.unweighted else self._regret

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
        """The risk of a well-tuned fit with these degrees of freedom."""
        problem = self.problem
        return girard.variance_risk(
            self.outcome.variance, np.maximum(edf / problem.n, 1 / problem.design.size)
        )

    @functools.cached_property
    def best_risk(self) -> float:
        """The risk that the best fixed h would have."""
        return (
            self.unbiased_risk[0]
            if self._risk_is_measured
            else max(float(self._variance_risk(self.pilot_terms.edf)), self.study.least_risk)
        )

    @property
    def removed_signal(self) -> float:
        """The power of the signal that the residuals show, beyond what the best risk holds already."""
        power = self.study.residuals.pattern.share * self.outcome.variance
        return max(power - self.best_risk, 0.0) if self._risk_is_measured else power

    @functools.cached_property
    def kept_noise(self) -> float:
        """The noise that is expected beyond the assumed level, which a nonlinear smoother keeps as detail.

        Under GCV it is what hidden correlation puts at the fit's scales. The factors span all scales from the
        finest, where GCV reads the level, and the fit's variance grows by about their root.
        """
        if self.reference.known and self.problem.linear:
            return 0.0
        factors = self.problem.design.noise.level_factors(self.problem.streams.generator(Stream.LEVELS), 101)
        if not self.reference.known:
            hidden = not self.problem.holds_cycle
            return hidden * max(float(np.expm1(np.mean(np.log(factors)) / 2)), 0.0) * self.best_risk
        return max(float(np.mean(factors)) - 1, 0.0) * self.outcome.variance

    @functools.cached_property
    def risk(self) -> float:
        """The best risk, corrected as in 7.8, with any signal that was removed and any noise that went unseen."""
        risk = self.best_risk + self.offset + self.removed_signal + self.kept_noise
        if self.problem.replicates < 2:
            return risk
        return max(risk + girard.risk_correction(self._regrets[0], self.study.variance_ratio), self.regret)

    @property
    def band_error(self) -> float:
        """The mean squared error that the band shares out: the best risk and the regret (7.3), and what else shows."""
        regret = self.regret if self.problem.replicates > 1 else self.offset
        return self.best_risk + regret + self.removed_signal + self.kept_noise

    def excess(self, level: float) -> float:
        """A quantile of what this choice would lose if a replicate's h were the best, relative to the risk."""
        check_level(level)
        self.require_replicates()
        if self.study.noise_free:
            return 0.0
        outcome = self.outcome
        if outcome.solution:
            return float(quantile(outcome.solution.excesses(self.log_h[0]), level))
        losses = corrections.off_centre_rises(
            outcome.rises.aug,
            outcome.replicates.aug - outcome.centre,
            self.offset,
            self.log_h - outcome.centre,
        )
        if self._risk_is_measured:
            return float(quantile(losses, level) / self.best_risk)
        # A choice that has chased noise inflates the risk, so a smoother replicate is judged by its own.
        # A rougher one is not: no best fit loses more than the criterion's own choice does.
        edf = self._replicate_edf()
        luck = even_shares(self.problem.streams.generator(Stream.LEVELS, 2), LUCKS * len(edf))
        shares = losses / self._variance_risk(edf) + corrections.surplus_freedom(self.terms.edf, edf)
        shares = shares / corrections.lucky_loss(edf, luck.reshape(LUCKS, -1))
        if truths := outcome.truths:
            own = np.maximum(truths.losses(self._fit) / truths.least - 1, 0.0)
            shares = np.where(truths.replaced, np.resize(own, shares.shape), shares)
        return float(quantile(shares.ravel(), level))

    def _replicate_edf(self) -> Array:
        """`Terms.edf` at each augmented choice, from its change along each parameter; but no more than the centre's."""
        outcome = self.outcome
        edf = np.full(len(outcome.replicates.aug), float(self.centre_terms.edf))
        for curve, centre, choices in zip(
            outcome.curves, outcome.centre, outcome.replicates.aug.T, strict=True
        ):
            nodes = np.log(curve.h)
            edf += np.interp(choices, nodes, curve.edf) - np.interp(centre, nodes, curve.edf)
        return np.asarray(
            np.maximum(np.minimum(edf, self.centre_terms.edf), self.problem.n / self.problem.design.size)
        )
