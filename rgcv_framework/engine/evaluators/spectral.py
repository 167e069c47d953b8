"""Terms of a smoother that a fixed basis diagonalises."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from ...contracts.arrays import Array, H
from ...contracts.criterion import Terms
from ...contracts.family import Spectral
from .. import girard
from ..problem import Problem
from ..streams import Stream
from ..terms import ProbeTerms
from .base import Evaluator

# Beyond this many groups the rest add up to a normal law, which takes one draw per node.
EXACT_GROUPS = 512
# Beyond this size a diagonal at every node costs more than the probes, whose mean serves nearly as well.
MOST_DIAGONAL_VALUES = 2**16
DERIVATIVE_STEP = 0.01


class SpectralEvaluator(Evaluator):
    """White noise and no focus: only sums over groups of equal gain matter, so no probe is ever drawn whole."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.smoother = cast(Spectral, problem.smoother)
        self.coefficients = self.smoother.analyze(problem.y)
        self.sizes = np.asarray(self.smoother.group_sizes, dtype=float)
        self.powers = self.smoother.pool(self.coefficients, self.coefficients)
        #: The dimension and the power of y outside the basis, where every gain is zero.
        self.outside_size = max(problem.observed - self.sizes.sum(), 0.0)
        self.outside_power = self._outside_power() if self.outside_size else 0.0

    @staticmethod
    def suits(problem: Problem) -> bool:
        return problem.focus is None and problem.design.noise.is_white

    def _outside_power(self) -> float:
        # From residuals, because |y|^2 less the coefficients' power would cancel when y has a large offset.
        h = self.problem.h(self.problem.log_bounds[:, 0])
        residuals = self.problem.y - self.fit(h)
        total = self.problem.inner(residuals, residuals)
        return max(float(total - (1 - self.smoother.gains(h)) ** 2 @ self.powers), 0.0)

    def fit(self, h: H) -> Array:
        return self.problem.checked(
            self.smoother.synthesize(self.coefficients, h), self.problem.design.shape, h
        )

    def edf(self, h: H) -> float:
        return float(self.smoother.gains(h) @ self.sizes)

    def terms(self, h: H) -> Terms:
        gains = self.smoother.gains(h)
        terms = self._terms(h, gains)
        if "leave-one-out" in self.problem.needs:
            terms = self._with_leave_one_out(terms, h, self.problem.y - self.fit(h))
        if "likelihood" in self.problem.needs:
            free = self._unpenalised
            if gains.min() < 0 or gains.max() > 1:
                raise self._lacks("gains between 0 and 1")
            terms = replace(
                terms,
                penalised_rss=(1 - gains) @ self.powers + self.outside_power,
                log_det=np.log(np.maximum(1 - gains[~free], 1e-300)) @ self.sizes[~free],
                null_dimension=int(self.sizes[free].sum()),
            )
        return terms

    def _terms(self, h: H, gains: Array) -> Terms:
        return self._plain_terms((1 - gains) ** 2 @ self.powers + self.outside_power, gains @ self.sizes)

    @functools.cached_property
    def _unpenalised(self) -> Array:
        return np.asarray(self.smoother.gains(self.problem.h(self.problem.log_bounds[:, 1])) == 1)

    def variance_ratio(self, h: H) -> float:
        if self._takes_data_pilot(self.terms(h).edf):
            return 0.0
        above, gains, below = (self.smoother.gains(h * (1 + side * DERIVATIVE_STEP)) for side in (1, 0, -1))
        return girard.spectral_variance_ratio(gains, above - below, self.sizes)

    def probe_terms(self, hs: Sequence[H], pilot: H) -> ProbeTerms:
        rng = self.problem.streams.generator(Stream.GROUPS)
        pilot_gains = self.smoother.gains(pilot)
        data_pilot = self._takes_data_pilot(self.edf(pilot))
        amplitudes = (1.0 if data_pilot else np.abs(pilot_gains)) * np.sqrt(self.powers)
        # A last row of ones gives each probe's whole power, jointly with its traces.
        gains = np.stack([*(self.smoother.gains(h) for h in hs), np.ones_like(pilot_gains)])
        exact = np.ones(self.sizes.size, dtype=bool)
        exact[np.argsort(-np.abs(pilot_gains), kind="stable")[EXACT_GROUPS:]] = False

        # In each group, one normal coordinate lies along the pilot; the others only add power.
        along = rng.standard_normal((exact.sum(), self.rows))
        powers = along**2 + 2 * rng.standard_gamma((self.sizes[exact, None] - 1) / 2, along.shape)
        edf = gains[:, exact] @ powers
        cross = ((gains[:, exact] - 1) * amplitudes[exact]) @ along
        edf[-1] += 2 * rng.standard_gamma(self.outside_size / 2, self.rows)
        if not exact.all():
            gains, sizes = gains[:, ~exact], self.sizes[~exact]
            edf += (gains @ sizes)[:, None] + _normal_sums(gains * np.sqrt(2 * sizes), self.rows, rng)
            cross += _normal_sums((gains - 1) * amplitudes[~exact], self.rows, rng)
        return ProbeTerms(edf=edf[:-1].T, cross=cross[:-1].T, power=edf[-1], data_pilot=data_pilot)


def _normal_sums(loadings: Array, count: int, rng: np.random.Generator) -> Array:
    """`count` draws of `loadings @ z` for standard normal z."""
    # Standardising keeps the rounding in large rows out of small ones.
    gram = loadings @ loadings.T
    scales = np.sqrt(np.maximum(np.diag(gram), 1e-300))
    values, vectors = np.linalg.eigh(gram / scales / scales[:, None])
    root = (vectors * np.sqrt(np.where(values > 1e-14 * values[-1], values, 0.0))) @ vectors.T
    return np.asarray(scales[:, None] * root @ rng.standard_normal((len(root), count)))


class ProbedSpectralEvaluator(SpectralEvaluator):
    """Any noise and focus: each probe is drawn and analysed once, and then serves every h."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.exact_edf = problem.design.size <= MOST_DIAGONAL_VALUES and self._has_exact_edf()
        count = self.rows if self.exact_edf else self.trace_probes
        concurrent = problem.traits.thread_safe and problem.design.size >= 2**14
        pooled = problem.workers.map(self._pooled_probe, range(count), "probing", concurrent=concurrent)
        self.probe_powers, self.probe_products, self.whole_powers = map(np.array, zip(*pooled, strict=True))
        self.mean_powers = self.probe_powers.mean(axis=0) * problem.probe_power / self.whole_powers.mean()

    def _pooled_probe(self, index: int) -> tuple[Array, Array, float]:
        problem, smoother = self.problem, self.smoother
        probe = problem.probe(index) / problem.design.noise.sigma
        plain = smoother.analyze(probe)
        focused = plain if problem.focus is None else smoother.analyze(problem.focus * probe)
        return (
            smoother.pool(focused, plain),
            smoother.pool(focused, self.coefficients),
            problem.inner(probe, probe),
        )

    def _terms(self, h: H, gains: Array) -> Terms:
        if self.problem.focus is None:
            rss = super()._terms(h, gains).rss
        else:
            residuals = self.problem.y - self.fit(h)
            rss = self.problem.inner(residuals, residuals)
        return self._plain_terms(rss, self._exact_edf(h) if self.exact_edf else gains @ self.mean_powers)

    def probe_terms(self, hs: Sequence[H], pilot: H) -> ProbeTerms:
        gains = np.column_stack([self.smoother.gains(h) for h in hs])
        rows = slice(self.rows)
        data_pilot = self._takes_data_pilot(self.terms(pilot).edf)
        pilot_gains = 1.0 if data_pilot else self.smoother.gains(pilot)[:, None]
        return ProbeTerms(
            edf=self.probe_powers[rows] @ gains,
            cross=self.probe_products[rows] @ ((gains - 1) * pilot_gains),
            data_pilot=data_pilot,
            power=self.whole_powers[rows],
            averaged=np.inf if self.exact_edf else len(self.whole_powers),
        )
