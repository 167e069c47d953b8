"""The criterion behind every interval: plain C_L where the noise level is known, plain GCV where it is not."""

import functools
from dataclasses import replace

import numpy as np

from ..contracts.arrays import Array
from ..contracts.criterion import Terms
from ..contracts.errors import InputError
from . import corrections, girard
from .problem import Problem
from .streams import Stream, even_shares
from .terms import ProbeTerms


class Reference:
    """Scores the data and the replicates. Other criteria only choose h: their own replicates do not cover."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        noise = problem.design.noise
        self.known = noise.known
        rng, count = problem.streams.generator(Stream.LEVELS), max(problem.replicates, 1)
        #: Each augmented replicate's own draw of the noise power, relative to the fitted one.
        self.level_factors = np.array(noise.level_factors(rng, count), dtype=float)
        if problem.holds_cycle and not self.known:
            # The cycle accounts for the power that hinted at correlation.
            self.level_factors[:] = 1.0
        if problem.tail_bias:
            self.level_factors *= corrections.tail_factors(problem.tail_bias, even_shares(rng, count))
        if problem.inflation > 1:
            self.level_factors *= corrections.cliff_factors(problem.inflation, even_shares(rng, count))

    @functools.cached_property
    def extreme_factors(self) -> list[float]:
        """The factors on the noise's power between which every replicate's C_L lies; only 1 under GCV."""
        extremes = (self.level_factors.min(), self.level_factors.max()) if self.known else ()
        return sorted({1.0, *extremes})

    @property
    def rise_units(self) -> Array:
        """A replicate that drew hidden correlation has its rise measured in its own, louder noise.

        What it smooths away is signal to the fitted loss, but noise if that draw is the truth.
        """
        design = self.problem.design
        along_x = design.is_curve or self.problem.capabilities.additive
        hidden = not self.known or (along_x and design.noise.independent)
        return np.maximum(self.level_factors, 1.0) if hidden else np.ones_like(self.level_factors)

    def score(self, terms: Terms) -> Array:
        return np.asarray(terms.cl if self.known else terms.gcv)

    def guarded(self, scores: Array, terms: Terms) -> Array:
        """Scores along one parameter, `(m,)` or one row for each replicate, as they are minimised."""
        return scores if self.known else corrections.caution_near_interpolation(scores, terms)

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
        """The user's scores along one parameter, as they are minimised."""
        collapses = getattr(self.problem.criterion, "collapses", False)
        return corrections.past_collapse(scores) if collapses else scores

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
        return girard.randomized(terms, probes.edf, probes.power, known=self.known)

    def augmented(self, terms: Terms, probes: ProbeTerms, variance: float) -> Terms:
        """`terms` with each probe's augmented trace, its own noise level, and the error of `terms` itself."""
        edf, power = (
            corrections.probe_error(values, mean, probes.averaged, data_pilot=probes.data_pilot)
            for values, mean in ((probes.edf, terms.edf), (probes.power, self.problem.probe_power))
        )
        factors = self.level_factors[:, None] if self.known else 1.0
        trace = factors * girard.augmented_trace(edf, probes.cross, factors * variance)
        if not self.known:
            normals = self.problem.streams.generator(Stream.LEVELS, 1).standard_normal(
                len(self.level_factors)
            )
            terms = replace(terms, rss=corrections.gcv_bias(terms, variance, self.level_factors, normals))
        if probes.sampling is not None:
            terms = replace(terms, rss=terms.rss + probes.sampling)
        return girard.randomized(terms, trace, power, known=self.known)

    def for_criterion(self, terms: Terms, probes: ProbeTerms, variance: float) -> Terms:
        """`terms` as the user's criterion sees them: with the first probe's trace if it asks for one."""
        needs, trace = self.problem.needs, probes.edf
        if not self.problem.one_probe:
            return terms
        if "augmented probe" in needs:
            trace = girard.augmented_trace(trace, probes.cross, variance)
        return replace(
            terms, edf=girard.randomized(terms, trace, probes.power, known="level" in needs).edf[0]
        )
