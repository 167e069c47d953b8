"""The criterion behind every interval: plain C_L where the noise level is known, plain GCV where it is not."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..contracts.arrays import Array
from ..contracts.criterion import Terms
from ..contracts.errors import InputError
from .evaluators.base import ProbeTerms
from .problem import Problem
from .streams import Stream, even_shares

# In standard errors of log GCV: the charge at interpolation, and the lead that lifts it.
CAUTION, SURELY_LOWER = 1.5, 2.5
SMALL_SAMPLE = 64
# Mean and sd of 1 - risk / (sigma^2 t) at the best h: about 0.2 for smooth signals, down to -0.5 for rough ones.
RISK_SHORTFALL = (-0.1, 0.25)
TILT_RANGE = 0.5
VARYING_TERMS = ("rss", "edf", "loo_rss", "penalised_rss", "log_det")


def stack_terms(rows: Sequence[Terms]) -> Terms:
    """Terms at several h, as one Terms of arrays."""
    present = [name for name in VARYING_TERMS if getattr(rows[0], name) is not None]
    columns: dict[str, Any] = {
        name: np.array([getattr(row, name) for row in rows], dtype=float) for name in present
    }
    return replace(rows[0], **columns)


class Reference:
    """Scores the data and the replicates. Other criteria only choose h: their own replicates do not cover."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        noise = problem.design.noise
        self.known = noise.known
        rng, count = problem.streams.generator(Stream.LEVELS), max(problem.replicates, 1)
        #: Each augmented replicate's own draw of the noise power, relative to the fitted one.
        self.level_factors = np.array(noise.level_factors(rng, count), dtype=float)
        if problem.tail_bias:
            # Exponential, since the bias is next to nothing in a busy image and large in a flat one.
            sizes = -np.log(even_shares(rng, count))
            self.level_factors *= np.exp(np.clip(problem.tail_bias * sizes, -1.0, 2.0))

    def score(self, terms: Terms) -> Array:
        return np.asarray(terms.cl if self.known else terms.gcv)

    def guarded(self, scores: Array, terms: Terms) -> Array:
        """Scores along one parameter, `(m,)` or one row for each replicate, raised where t is over 1/2.

        There GCV rests on few squared residuals, and in small samples it often sinks by chance (Wahba and
        Wang 1995). So it is charged a share of its standard error, unless it is surely the lower there.
        The replicates are charged from nothing to that much, since a rough fit may still be the best.
        """
        rough = np.asarray(terms.t) > 0.5
        if self.known or rough.all() or not rough.any():
            return scores
        errors = np.sqrt(2 / np.maximum(terms.n - terms.edf, 1.0))
        doubt = np.exp(SURELY_LOWER * errors[np.argmin(scores, axis=-1)])
        unsure = scores[..., ~rough].min(axis=-1) < doubt * scores.min(axis=-1)
        if terms.n >= SMALL_SAMPLE:
            # With this many samples, chance makes a separate dip, but no steady fall.
            unsure &= np.argmin(scores[..., ~rough], axis=-1) > 0
        caution = CAUTION * np.linspace(1, 0, unsure.size).reshape(unsure.shape) * unsure
        # From 0 to 1, and gently at first, since a corner would attract minima.
        beyond = np.clip(2 * terms.t - 1, 0, 1)
        ramp = 1.15 * beyond**2 / (beyond + 0.15)
        return np.asarray(scores * np.exp(caution[..., None] * errors * ramp))

    def loss(self, terms: Terms, variance: float) -> Array:
        """The estimated loss, up to a constant. GCV's own rises overstate it, by about 1 / (1 - t)^2."""
        return np.asarray(replace(terms, variance=variance).cl)

    def criterion_score(self, terms: Terms, variance: float) -> Array:
        """The user's criterion, with anything undefined counted as infinitely bad."""
        with np.errstate(all="ignore"):
            scores = np.asarray(self.problem.criterion.score(replace(terms, variance=variance)), dtype=float)
        if scores.shape != np.broadcast(terms.rss, terms.edf).shape:
            raise InputError(f"the criterion {self.problem.criterion.name!r} must give one score for each h")
        return np.where(np.isnan(scores), np.inf, scores)

    def past_collapse(self, scores: Array) -> Array:
        """The user's scores along one parameter, without the slope on which some criteria fall to zero with h."""
        falls = np.flatnonzero(np.isfinite(scores[:-1]) & (scores[1:] < scores[:-1]))
        if not (falls.size and getattr(self.problem.criterion, "collapses", False)):
            return scores
        # That slope at most halves a score, so a minimum further up than that is no answer.
        if scores[falls[0] :].min() > 2 * scores.min():
            return scores
        return np.where(np.arange(len(scores)) < falls[0], np.inf, scores)

    def variance(self, terms: Terms) -> float:
        """The noise's variance, as given or as the fit with these terms leaves it."""
        if self.known:
            return float(terms.variance)
        return max(float(terms.rss / max(terms.n - terms.edf, 1e-6 * terms.n)), 1e-30 * float(terms.variance))

    def error_unit(self, variance: float) -> float:
        """The scale of the score's errors near its minimum, and so of the regret: sigma^2 / n without a focus."""
        focus, n = self.problem.focus, self.problem.n
        return variance / n * (1.0 if focus is None else float(np.sum(focus**2)) / n)

    def randomized(self, terms: Terms, probes: ProbeTerms) -> Terms:
        """`terms`, `(m,)`, with each probe's trace, `(B, m)`."""
        return self._with_trace(terms, probes.edf, probes, self.known)

    def augmented(self, terms: Terms, probes: ProbeTerms, variance: float) -> Terms:
        """`terms` with each probe's augmented trace, its own noise level, and the error of `terms` itself."""
        inflation = np.sqrt((0.5 if probes.data_pilot else 1.0) + 1 / probes.averaged)
        edf = terms.edf + inflation * (probes.edf - terms.edf)
        power = self.problem.probe_power + inflation * (probes.power - self.problem.probe_power)
        factors = self.level_factors[:, None] if self.known else 1.0
        trace = factors * edf + np.sqrt(factors / variance) * probes.cross
        if not self.known:
            terms = replace(terms, rss=self._doubted_rss(terms, variance))
        if probes.sampling is not None:
            terms = replace(terms, rss=terms.rss + probes.sampling)
        return self._with_trace(terms, trace, replace(probes, power=power), self.known)

    def _doubted_rss(self, terms: Terms, variance: float) -> Array:
        """Each replicate's rss, tilted about the minimum for two things that GCV takes for granted.

        One is that the risk is sigma^2 t. If it is (1 - shortfall) times that, the noise's variance is
        1 + shortfall t / (1 - t) times what GCV acts on; that matters once both t and edf are large.
        The other is that the noise has the same power at the fit's scales as in the residuals.
        """
        rng = self.problem.streams.generator(Stream.LEVELS, 1)
        shortfalls = rng.normal(*RISK_SHORTFALL, size=(len(self.level_factors), 1))
        at_centre = np.argmin(np.abs(terms.rss / np.maximum(terms.n - terms.edf, 1e-9) - variance))
        t = float(np.clip(terms.t[at_centre], 1e-9, 0.7))
        # The tilt is a local effect; left unbounded, it would make rival minima of its own.
        distance = TILT_RANGE * t * np.tanh((terms.t / t - 1) / TILT_RANGE)
        errors = self.level_factors[:, None] - 1
        slopes = shortfalls * t / (1 - t) ** 2 + np.minimum(errors, 0) / (1 - t)
        # More power may call for a far smoother fit, so that part is not bounded.
        unseen = 2 * np.maximum(errors, 0) * variance * terms.edf * (1 - terms.t)
        return np.asarray(terms.rss * np.exp(2 * slopes * distance) + unseen)

    @staticmethod
    def _with_trace(terms: Terms, trace: Array, probes: ProbeTerms, known: bool) -> Terms:
        return replace(terms, edf=trace if known else terms.n * trace / probes.power[:, None])

    def for_criterion(self, terms: Terms, probes: ProbeTerms, variance: float) -> Terms:
        """`terms` as the user's criterion sees them: with the first probe's trace if it asks for one."""
        needs = self.problem.needs
        if not needs & {"probe", "augmented probe"}:
            return terms
        trace = probes.edf + (probes.cross / np.sqrt(variance) if "augmented probe" in needs else 0.0)
        return replace(terms, edf=self._with_trace(terms, trace, probes, "level" in needs).edf[0])
