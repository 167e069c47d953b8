"""Terms of Tikhonov regularisation in standard form, by Gauss quadrature (Golub and von Matt 1997)."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np
from scipy import linalg

from ...contracts.arrays import Array, H
from ...contracts.criterion import Terms
from ...contracts.operators import StandardForm
from ...contracts.verdict import Finding, Verdict
from .. import girard
from ..problem import Problem
from ..streams import Stream
from ..terms import ProbeTerms
from .base import Evaluator
from .budget import MODERATE

SCAN_PROBES, FEWEST_PROBES = 2, 8
# Bounds on the error that stopping leaves in a term, in noise variances; the replicates' terms spread by 1 or more.
DATA_ERROR, PROBE_ERROR, SCAN_ERROR = 0.03, 0.03, 0.3
# A probe's term may also err by this share of how far the criterion there is above its least value.
RISE_SHARE, MOST_RISE = 0.1, 20.0
MOST_STEPS = 5000
# A walk goes on regardless while the run has this many steps, and never to more than this many times the best h's.
FREE_STEPS, STEPS_FACTOR = 30, 5
ROUNDING = 1e-13
# The probes' runs are kept, in case a smaller h is wanted, while they hold at most this many values.
KEPT_VALUES = 2**24
# Runs go in blocks of at most this many values.
BLOCK_VALUES = 2**19
# From this many degrees of freedom the probes' terms are normal, and a few runs measure their covariance.
NORMAL_EDF = 500
NORMAL_PROBES = (4, 32)
# A run that failed within this distance in log h may have moved the choice or its interval.
FAILURE_REACH = 2.5


class Runs:
    """Golub-Kahan bidiagonalisations of W^(1/2) K from several vectors, extended when a smaller h needs it.

    Only the latest vectors are kept. In the basis that they would form, K K' is tridiagonal.
    """

    def __init__(self, problem: Problem, starts: Array, pilot_fit: Array | None = None) -> None:
        self.operator = cast(StandardForm, problem.smoother)
        weights = problem.design.weights
        self.roots = 1.0 if weights is None else np.sqrt(weights).ravel()
        self.pilot_fit = None if pilot_fit is None else self.roots * pilot_fit.ravel()
        self.observed = problem.observed
        self.left, self.lengths = _normalised(self.roots * starts.reshape(len(starts), -1))
        self.right: Array | float = 0.0
        self.alphas: list[Array] = []
        self.betas: list[Array] = [np.zeros(len(starts))]
        #: The pilot's inner product with each basis vector.
        self.pilot_products: list[Array] = []
        self._step()

    def _step(self) -> None:
        if self.pilot_fit is not None:
            self.pilot_products.append(self.left @ self.pilot_fit)
        pulled = self.operator.adjoint(self.roots * self.left)
        self.right, alpha = _normalised(pulled - self.betas[-1][:, None] * self.right)
        self.left, beta = _normalised(
            self.roots * self.operator.forward(self.right) - alpha[:, None] * self.left
        )
        self.alphas.append(alpha)
        self.betas.append(beta)

    def reach(self, h: float, error: float) -> bool:
        """Extend the runs until their terms at h are this accurate, and say whether they are."""
        while True:
            # Gauss's rule and Radau's err on opposite sides, for the trace as for the residuals.
            gauss, radau = self.residuals(h, self.start()), self._radau_residuals(h)
            rss = np.sum(gauss**2, axis=1)
            errors_left = np.maximum(
                np.sum(radau**2, axis=1) - rss, self.lengths * (radau[:, 0] - gauss[:, 0])
            )
            if np.all(errors_left <= error * rss / self.observed + ROUNDING * self.lengths * gauss[:, 0]):
                return True
            if len(self.alphas) >= MOST_STEPS:
                return False
            for _ in range(1 + len(self.alphas) // 16):
                self._step()

    def start(self) -> Array:
        """The coordinates of the starting vectors, `(runs, steps)`."""
        return np.outer(self.lengths, np.arange(len(self.alphas)) == 0)

    def residuals(self, h: float, coordinates: Array) -> Array:
        """I - A_h in each run's basis."""
        return _resolve(np.transpose(self.alphas), np.transpose(self.betas[:-1]), h, coordinates)

    def _radau_residuals(self, h: float) -> Array:
        alphas = np.transpose([*self.alphas, np.zeros_like(self.lengths)])
        return _resolve(alphas, np.transpose(self.betas), h, np.pad(self.start(), ((0, 0), (0, 1))))

    def fitted(self, h: float, coordinates: Array) -> Array:
        return np.asarray(coordinates - self.residuals(h, coordinates))

    def traces(self, h: float) -> Array:
        return np.asarray(self.lengths * self.fitted(h, self.start())[:, 0])


def _resolve(alphas: Array, betas: Array, h: float, coordinates: Array) -> Array:
    """(I + B B' / h)^-1 for each run's lower bidiagonal B. Each first beta is zero, so all form one banded system."""
    couplings = np.roll(alphas.ravel(), 1) * betas.ravel() / h
    bands = np.stack([couplings, 1 + (alphas**2 + betas**2).ravel() / h, np.roll(couplings, -1)])
    return np.reshape(
        linalg.solve_banded((1, 1), bands, coordinates.ravel(), check_finite=False), alphas.shape
    )


def _normalised(rows: Array) -> tuple[Array, Array]:
    lengths = np.sqrt(np.einsum("pi,pi->p", rows, rows))
    return rows / np.where(lengths > 0, lengths, 1.0)[:, None], lengths


class KrylovEvaluator(Evaluator):
    """One run for the data and one for each probe serve every h. Two probes guide the search."""

    budget = replace(MODERATE, probe_nodes=(5, 16))
    _provisional = True

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._refuse_optional_terms()
        self.data = Runs(problem, problem.y[None])
        self.scan = self._probe_runs(range(SCAN_PROBES))
        #: The largest h that some run could not serve.
        self.unresolved = 0.0
        self._steps_at: dict[float, int] = {}
        self._kept: dict[tuple[int, float], Runs] = {}

    @staticmethod
    def suits(problem: Problem) -> bool:
        return problem.capabilities.standard_form is not None and problem.focus is None

    def _probe_runs(self, indices: range, pilot_fit: Array | None = None) -> Runs:
        return Runs(self.problem, self._unit_probes(indices), pilot_fit)

    def _reach(self, runs: Runs, errors: dict[float, float]) -> None:
        for h in sorted(errors, reverse=True):
            if h > self.unresolved and not runs.reach(h, errors[h]):
                self.unresolved = h

    def has_failed(self, h: float) -> bool:
        return h <= self.unresolved or super().has_failed(h)

    def affords_stride(self, h: float, best: float, strides: float, *, downwards: bool, worse: bool) -> bool:
        """A larger h costs nothing, and a smaller one lengthens the runs."""
        steps = self._steps_at[h] = len(self.data.alphas)
        dear = worse or steps > STEPS_FACTOR * self._steps_at.get(best, steps)
        return not (downwards and steps > FREE_STEPS and dear)

    def terms(self, h: H) -> Terms:
        self._reach(self.data, {h: DATA_ERROR})
        self._reach(self.scan, {h: SCAN_ERROR})
        rss = float(np.sum(self.data.residuals(h, self.data.start()) ** 2))
        return self._plain_terms(rss, float(self._mean_edf(self.scan.traces(h), self.scan.lengths**2)))

    def _mean_edf(self, traces: Array, powers: Array) -> Array:
        return np.asarray(self.problem.probe_power * traces.sum(axis=0) / powers.sum())

    def probe_terms(self, hs: Sequence[H], pilot: H) -> ProbeTerms:
        problem, centre = self.problem, self.terms(pilot)
        errors = {h: PROBE_ERROR + RISE_SHARE * self._rise(self.terms(h), centre) for h in hs}
        if problem.design.noise.is_white and centre.edf >= NORMAL_EDF:
            self._reach(self._normal_runs, errors)
            return self._normal_terms(hs, pilot, self._takes_data_pilot(centre.edf))
        indices = range(max(self.rows, FEWEST_PROBES))
        width = max(problem.design.size, np.size(self.data.right))
        size = max(BLOCK_VALUES // width, 1)
        data_pilot = self._takes_data_pilot(centre.edf)
        pilot_fit = functools.cache(lambda: problem.y if data_pilot else problem.path(problem.y[None])(pilot))

        def block_terms(start: int) -> tuple[Array, Array, Array]:
            runs = self._kept.get((start, pilot)) or self._probe_runs(
                indices[start : start + size], pilot_fit()
            )
            if len(indices) * width <= KEPT_VALUES:
                self._kept[start, pilot] = runs
            self._reach(runs, errors)
            return self._run_terms(runs, hs)

        parts = problem.workers.map(block_terms, indices[::size], "probing", concurrent=False)
        edf, cross, power = (np.concatenate(part) for part in zip(*parts, strict=True))
        rows = slice(self.rows)
        return ProbeTerms(
            edf[rows], cross[rows], power[rows], self._mean_edf(edf, power), len(power), data_pilot
        )

    def _rise(self, terms: Terms, centre: Terms) -> float:
        """How far C_L is above its value at the centre, in units of sigma^2 / n."""
        known = self.problem.design.noise.known
        variance = centre.variance if known else centre.rss / max(centre.n - centre.edf, 1e-6)
        rise = (terms.rss - centre.rss) / max(variance, 1e-300) + 2 * (terms.edf - centre.edf)
        return float(np.clip(rise, 0.0, MOST_RISE))

    @staticmethod
    def _run_terms(runs: Runs, hs: Sequence[H]) -> tuple[Array, Array, Array]:
        pilot_products = np.transpose(runs.pilot_products)
        cross = [-np.sum(pilot_products * runs.residuals(h, runs.start()), axis=1) for h in hs]
        return np.column_stack([runs.traces(h) for h in hs]), np.column_stack(cross), runs.lengths**2

    @functools.cached_property
    def _normal_runs(self) -> Runs:
        return self._probe_runs(
            range(np.clip(min(BLOCK_VALUES // self.problem.design.size, self.rows // 2), *NORMAL_PROBES))
        )

    def _normal_terms(self, hs: Sequence[H], pilot: H, data_pilot: bool) -> ProbeTerms:
        """Traces at h and g have covariance 2 tr(A_h A_g), and cross terms `<(A_h - I) p, (A_g - I) p>`."""
        runs, data = self._normal_runs, self.data
        count = len(runs.lengths)
        mean_edf = self._mean_edf(np.column_stack([runs.traces(h) for h in hs]), runs.lengths**2)
        responses = [*(runs.fitted(h, runs.start()) for h in hs), runs.start()]
        deviations = math.sqrt(2 / count) * self._draws(responses, 0)
        pilot_fit = data.start() if data_pilot else data.fitted(pilot, data.start())
        return ProbeTerms(
            edf=mean_edf + deviations[:, :-1],
            cross=self._draws([data.residuals(h, pilot_fit) for h in hs], 1),
            power=self.problem.probe_power + deviations[:, -1],
            mean_edf=mean_edf,
            averaged=count,
            data_pilot=data_pilot,
        )

    def _draws(self, coordinates: list[Array], stream_index: int) -> Array:
        """Inner products with white noise, drawn step by step so that longer runs keep the earlier draws."""
        loadings = np.column_stack([values.T.ravel() for values in coordinates])
        rng = self.problem.streams.generator(Stream.MULTIPLIERS, stream_index)
        parts = np.array_split(loadings, 1 + len(loadings) * self.rows // BLOCK_VALUES)
        return np.asarray(sum(rng.standard_normal((len(part), self.rows)).T @ part for part in parts))

    def variance_ratio(self, h: H) -> float:
        if self._takes_data_pilot(self.terms(h).edf):
            return 0.0
        derivatives = self.scan.fitted(h, self.scan.residuals(h, self.scan.start()))
        return girard.variance_ratio(np.sum(self.scan.fitted(h, derivatives) ** 2), np.sum(derivatives**2))

    def findings(self, h: H) -> list[Finding]:
        if not self.unresolved:
            return []
        text = (
            f"The Krylov runs did not converge in {MOST_STEPS} steps for h up to {self.unresolved:.3g}, so the "
            "criterion is inexact there. Scale the unknowns so that K's columns are alike in size, "
            "or raise the lower bound."
        )
        close = h < self.unresolved * math.exp(FAILURE_REACH)
        return [Finding(Verdict.UNRELIABLE if close else Verdict.UNCERTAIN, text)]
