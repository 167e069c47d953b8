"""The contract of a family, and each capability against plain products."""

import functools
import itertools
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from ..contracts.arrays import Array, H
from ..contracts.capabilities import OPTIONAL_METHODS, Capabilities
from ..contracts.design import Design
from ..contracts.errors import InputError
from ..contracts.family import Smoother, Traits
from ..contracts.noise import WhiteNoise
from ..tasks.inputs import bounds_array
from .common import SIGMA, Example, blamed, configured, examples, require, require_close

# Loose enough for single precision and iterative solvers, far too tight for a wrong formula.
TOLERANCE = 1e-3
# A path may be solved loosely.
PATH_TOLERANCE = 2e-2


def check_family(family: Any, y: Any = None, **layout: Any) -> None:
    """Check a family's contract, and every capability that it declares against plain products.

    It is tried on small grids, curves, images and scattered points. It may refuse any of them by raising
    `InputError` from `bind`, but not all. If it cannot run on one and does not refuse it, that is a warning.

    Args:
        family: A registered name, a class or an instance. A class whose options have no defaults may offer
            a class method `example()` that returns an instance for one of those small data sets.
        y: Data of your own to try it on instead; keep them to a few hundred values.
        **layout: With y, its `x`, `weights` or `channel_axis`.
    """
    family = configured(
        family.example() if isinstance(family, type) and hasattr(family, "example") else family, "family"
    )
    refusals, crashes = [], []
    cases = examples() if y is None else [Example("your data", np.array(y, dtype=float), layout)]
    for example in cases:
        shape = example.y.shape
        design = Design(shape=shape, noise=WhiteNoise(shape=shape, sigma=SIGMA), **example.layout)
        with blamed(f"the family {family.name!r} on {example.name}"):
            smoother = None
            try:
                smoother = family.bind(design)
                inspection = Inspection(family, smoother, design, example.y)
            except (TypeError, ValueError, IndexError, AttributeError) as error:
                if not isinstance(error, InputError):
                    crashes.append(f"{example.name} ({type(error).__name__}: {error})")
                elif smoother is None:
                    refusals.append(str(error))
                else:
                    raise
                continue
            inspection.run()
    if len(refusals) + len(crashes) == len(cases):
        cause = f"fails on {crashes[0]}" if crashes else f"refused every example ({refusals[0]})"
        raise AssertionError(f"the family {family.name!r} {cause}" + "; pass data of your own" * (y is None))
    if crashes:
        warnings.warn(
            f"the family {family.name!r} fails on {'; on '.join(crashes)}. "
            "If it is not meant for such data, raise rgcv.InputError from `bind`.",
            stacklevel=2,
        )


class Inspection:
    """One smoother at the middle of its range."""

    def __init__(self, family: Any, smoother: Any, design: Design, y: Array) -> None:
        require(
            isinstance(smoother, Smoother),
            "`bind` must return an object with `bounds` and `apply`",
        )
        self.family, self.smoother, self.design, self.y = family, smoother, design, y
        self.traits = Traits.of(smoother)
        self.low, self.high = bounds_array(smoother.bounds).T
        self.h: H = np.sqrt(self.low * self.high)
        if isinstance(own := smoother.bounds, range):
            self.low, self.h, self.high = min(own), own[len(own) // 2], max(own)
        self.weights = np.ones(y.shape) if design.weights is None else design.weights
        self.other = SIGMA * np.random.default_rng(2).standard_normal(y.shape)
        self.fit = self.apply(y)

    def apply(self, v: Array, h: H = None) -> Array:
        given = v.copy()
        result = np.array(self.smoother.apply(given, self.h if h is None else h))
        require(np.array_equal(given, v), "`apply` modified its input")
        require(
            result.shape == v.shape, f"`apply` returned shape {result.shape} for input of shape {v.shape}"
        )
        require(np.isfinite(result).all(), "`apply` returned NaN or infinity")
        return result

    @functools.cached_property
    def matrix(self) -> Array:
        self._check_linear()
        return np.column_stack(
            [self.apply(unit.reshape(self.y.shape)).ravel() for unit in np.eye(self.y.size)]
        )

    def run(self) -> None:
        require_close(
            self.apply(self.y), self.fit, "`apply` gave another result when called again", TOLERANCE
        )
        rough, smooth = (
            np.sum(self.weights * (self.y - self.apply(self.y, h)) ** 2) for h in (self.low, self.high)
        )
        require(
            (smooth < rough) if self.traits.falling else (rough < smooth),
            "a larger h must smooth more, or less if `falling` is set; the fits at the bounds say otherwise",
        )
        if self.traits.linear:
            self._check_linear()
        elif hasattr(self.smoother, "perturbation"):
            self._check_continuous()
        if self.traits.handles_missing:
            self._check_missing()
        checks = {
            "spectral": self._check_spectral,
            "apply_block": self._check_block,
            "path": self._check_path,
            "path_block": self._check_path_block,
            "trace": self._check_trace,
            "diagonal": self._check_diagonal,
            "log_det": self._check_log_det,
            "leave_one_out": self._check_leave_one_out,
            "best_leave_one_out": self._check_sweep,
            "predict": self._check_predict,
            "reach": self._check_reach,
            "steps": self._check_steps,
            "per_axis": self._check_per_axis,
        }
        offered = Capabilities.of(self.smoother)
        for name, check in checks.items():
            if getattr(offered, name):
                check()
        for name in OPTIONAL_METHODS:
            if not getattr(offered, name) and callable(getattr(self.smoother, name, None)):
                warnings.warn(
                    f"`{name}` of the family {self.family.name!r} does not take the arguments of the capability of "
                    "that name, so it is not used. If it is a helper, start its name with an underscore.",
                    stacklevel=3,
                )

    def _check_linear(self) -> None:
        combined = self.apply(2 * self.y - 3 * self.other)
        require_close(combined, 2 * self.fit - 3 * self.apply(self.other), "`apply` is not linear", TOLERANCE)

    def _check_continuous(self) -> None:
        step = self.traits.perturbation
        response = np.linalg.norm(self.apply(self.y + step * self.other) - self.fit) / step
        require(
            response < 3 * np.linalg.norm(self.other), "`apply` jumps when v changes slightly, or is random"
        )

    def _check_missing(self) -> None:
        mask = np.arange(self.y.size).reshape(self.y.shape) % 9 != 4
        try:
            gapped = self.family.bind(replace(self.design, mask=mask, weights=self.weights * mask))
        except InputError:
            return
        if Traits.of(gapped).handles_missing:
            fits = [gapped.apply(self.y + shift * ~mask, self.h) for shift in (0.0, 10.0)]
            require_close(
                fits[0], fits[1], "it declares `handles_missing`, but masked values change the fit", TOLERANCE
            )

    def _check_spectral(self) -> None:
        smoother = self.smoother
        coefficients, gains = smoother.analyze(self.y), smoother.gains(self.h)
        require_close(
            smoother.synthesize(coefficients, self.h),
            self.fit,
            "`synthesize` differs from `apply`",
            TOLERANCE,
        )
        require_close(
            gains @ smoother.group_sizes,
            np.trace(self.matrix),
            "the gains do not add up to the trace",
            TOLERANCE,
        )
        powers = smoother.pool(coefficients, coefficients)
        for exponent, partner in ((1, self.y), (2, self.fit)):
            expected = np.sum(self.weights * partner * self.fit)
            require_close(
                gains**exponent @ powers,
                expected,
                "the basis is not orthonormal under the weights",
                TOLERANCE,
            )

    def _check_block(self) -> None:
        block = self.smoother.apply_block(np.stack([self.y, self.other]), self.h)
        require_close(
            block,
            np.stack([self.fit, self.apply(self.other)]),
            "`apply_block` differs from `apply`",
            TOLERANCE,
        )

    def _check_path(self) -> None:
        path = self.smoother.path(self.y)
        for h in (self.h, self.h * 1.5, self.h):
            require_close(path(h), self.apply(self.y, h), "`path` differs from `apply`", PATH_TOLERANCE)

    def _check_path_block(self) -> None:
        found = self.smoother.path_block(np.stack([self.y, self.other]))(self.h)
        expected = np.stack([self.fit, self.apply(self.other)])
        require_close(found, expected, "`path_block` differs from `apply`", PATH_TOLERANCE)

    def _check_trace(self) -> None:
        require_close(
            self.smoother.trace(self.h), np.trace(self.matrix), "`trace` differs from products", TOLERANCE
        )

    def _check_diagonal(self) -> None:
        expected = np.diag(self.matrix).reshape(self.y.shape)
        require_close(self.smoother.diagonal(self.h), expected, "`diagonal` differs from products", TOLERANCE)

    def _check_log_det(self) -> None:
        log_det, null_dimension = self.smoother.log_det(self.h)
        values = np.sort(np.linalg.eigvals(np.eye(self.y.size) - self.matrix).real)
        require(
            np.all(np.abs(values[:null_dimension]) < TOLERANCE), "`log_det` counts too many zero eigenvalues"
        )
        expected = np.log(np.maximum(values[null_dimension:], 1e-300)).sum()
        require_close(log_det, expected, "`log_det` differs from products", 10 * TOLERANCE, 1 + abs(expected))

    def _check_leave_one_out(self) -> None:
        changed = self.y.copy()
        changed.flat[3] += 10.0
        before, after = (self.smoother.leave_one_out(v, self.h).flat[3] for v in (self.y, changed))
        require_close(after, before, "`leave_one_out` uses the sample that it leaves out", TOLERANCE, SIGMA)

    def _check_sweep(self) -> None:
        def score(h: float) -> float:
            return float(np.sum(self.weights * (self.y - self.smoother.leave_one_out(self.y, h)) ** 2))

        best = self.smoother.best_leave_one_out(self.y, self.weights, self.low, self.high)
        least = min(map(score, np.geomspace(self.low, self.high, 200)))
        require(score(best) <= least * (1 + TOLERANCE), "`best_leave_one_out` is beaten by a plain grid")

    def _check_predict(self) -> None:
        if self.design.x is not None:
            predicted = self.smoother.predict(self.y, self.h, self.design.x[::-1])
            require_close(
                predicted, self.fit[::-1], "`predict` at the data's x differs from `apply`", TOLERANCE
            )

    def _check_reach(self) -> None:
        h = self.low * (self.high / self.low) ** 0.25
        nudged = self.y.copy()
        nudged.flat[0] += SIGMA
        change = np.abs(self.apply(nudged, h) - self.apply(self.y, h))
        distances = np.indices(self.y.shape)[list(self.design.axes)].max(axis=0)
        beyond = change[distances > self.smoother.reach(h)]
        require(beyond.max(initial=0.0) < 0.01 * SIGMA, "a change is felt further away than `reach` says")

    def _check_steps(self) -> None:
        starts = self.smoother.steps(self.low, self.high)
        for start, stop in itertools.pairwise(starts[1:7]):
            early, late = (self.apply(self.y, start + share * (stop - start)) for share in (0.1, 0.9))
            require_close(late, early, "the fit changes within one of the `steps`", TOLERANCE)

    def _check_per_axis(self) -> None:
        anisotropic = self.smoother.per_axis()
        equal = np.broadcast_to(self.h, len(anisotropic.bounds))
        require_close(
            anisotropic.apply(self.y, equal),
            self.fit,
            "`per_axis` with equal h differs from `apply`",
            TOLERANCE,
        )
