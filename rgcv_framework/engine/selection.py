"""The result of every task."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from ..contracts.arrays import Array, H
from ..contracts.design import Design
from ..contracts.errors import InputError
from ..contracts.noise import Noise
from ..contracts.verdict import Finding, Verdict
from . import girard
from .accuracy import Accuracy, check_band, check_level, quantile
from .diagnostics.findings import PROMISE, findings
from .freedom import edf_at, h_values, log_h_with, positive_values, taken_h
from .outcome import Choices, Curve
from .pointwise import features
from .pointwise.prediction import Predictor
from .reference import Reference
from .region import JointRegion
from .search import whole_cells
from .study import Study
from .summary import described, plain
from .view import View

if TYPE_CHECKING:
    from os import PathLike

    from matplotlib.figure import Figure

    from ..settings import Settings


class Interval(NamedTuple):
    low: Any
    high: Any


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """A choice of h, the fit it gives, and how far to trust it; all in the caller's units, shape and row order."""

    study: Study
    log_h: Array
    view: View = field(default_factory=View)

    @functools.cached_property
    def _accuracy(self) -> Accuracy:
        return Accuracy(self.study, self.log_h)

    def _shaped(self, values: Array) -> Any:
        """Drop the last axis, of parameters, where h is a float."""
        if self.study.problem.is_vector:
            return values
        return values[0].item() if values.ndim == 1 else values[..., 0]

    @property
    def data(self) -> Array:
        """The y that the engine saw, with NaN where it was missing or set aside."""
        problem = self.study.problem
        return problem.y if problem.design.mask is None else np.where(problem.design.mask, problem.y, np.nan)

    @property
    def design(self) -> Design:
        """The shape, x, weights, mask and channel axis that go with `data`."""
        return self.study.problem.given_design

    @property
    def h(self) -> H:
        """The choice: a float, an int if the bounds are a range, or an array with one entry for each parameter."""
        return self.study.problem.h(self.log_h)

    @functools.cached_property
    def edf(self) -> float:
        """The fit's effective degrees of freedom, tr A_h."""
        return edf_at(self.study.evaluator, self.study.outcome, self.log_h)

    @property
    def sigma(self) -> float:
        """The root-mean-square noise level, at unit weight."""
        return float(np.sqrt(self.study.outcome.variance)) * (
            self.noise.sigma / self.study.problem.design.noise.sigma
        )

    @property
    def noise(self) -> Noise:
        """The fitted noise model."""
        return self.design.noise

    @property
    def score(self) -> float:
        """The criterion's value at h."""
        outcome = self.study.outcome
        if np.array_equal(self.log_h, outcome.choice):
            return outcome.score
        return float(Reference(self.study.problem).criterion_score(self._accuracy.terms, outcome.variance))

    @property
    def curves(self) -> tuple[Curve, ...]:
        """The criterion along each parameter, as `(h, score, edf)`."""
        scale = self.study.problem.scale
        rising = slice(None, None, -1 if scale.falling else 1)
        return tuple(
            Curve(scale.h(h)[rising], score[rising], edf[rising])
            for h, score, edf in self.study.outcome.curves
        )

    @functools.cached_property
    def fit(self) -> Any:
        """A_h y, with missing values filled in."""
        return self.view.output(self.study.fit(self.h))

    def at(self, h: H | None = None, *, edf: Any = None) -> Any:
        """The fit at another h, or with other degrees of freedom. An h of 0 or inf stands for that end of the range."""
        return self.view.output(self.study.evaluator.fit(self._other_h(h, edf)))

    def _other_h(self, h: H | None, edf: Any) -> H:
        if (h is None) == (edf is None):
            raise InputError("give either h or edf")
        if h is not None:
            return self._shaped(taken_h(self.study.problem, h))
        study = self.study
        return study.problem.h(log_h_with(study.evaluator, study.outcome, positive_values(edf, "edf")))

    @functools.cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self._accuracy)

    def predict(self, x: Any, derivative: int = 0) -> Any:
        """The fit, or a derivative of it, at new points. With several columns, the first is the gradient."""
        return self._predict_for(None, x, derivative)

    def _predict_for(self, v: Array | None, x: Any, derivative: int) -> Any:
        """What `predict` would give if the data were v."""
        values = functools.partial(self._predictor.values, derivative=derivative, v=v)
        return self._predictor.at_given(x, self.view, derivative, values)

    def predict_band(
        self, x: Any, level: float = 0.95, derivative: int = 0, observation: bool = False
    ) -> Interval:
        """`(low, high)` around `predict`: for the mean or its derivative, or for a new observation of weight 1."""
        check_band(level, derivative, observation)

        def half_widths(points: Array) -> Array:
            errors = self._predictor.squared_errors(points, derivative)
            errors += self._predictor.noise_variances(points) if observation else 0.0
            return girard.half_width(errors, level, self._accuracy.residual_freedom)

        fit, half = (
            self.predict(x, derivative),
            self._predictor.at_given(x, self.view, derivative, half_widths),
        )
        return Interval(fit - half, fit + half)

    @functools.cached_property
    def solution(self) -> Array | None:
        """The recovered unknown of an inverse problem; None for other tasks."""
        problem = self.study.problem
        solve = problem.capabilities.solve
        return solve(problem.filled(problem.y), self.h) if solve else None

    @property
    def choices(self) -> Choices:
        """The replicates' choices of h: `rand` and `aug`, each `(B,)` or `(B, k)`."""
        scale = self.study.problem.scale
        return Choices(*(self._shaped(scale.h(np.exp(kind))) for kind in self.study.outcome.replicates))

    def _log_interval(self, level: float) -> tuple[Array, Array]:
        """From the least smoothing to the most."""
        low, high = self._accuracy.log_interval(level)
        study = self.study
        return (
            whole_cells(study.evaluator, study.outcome, low, high) if study.problem.on_nodes else (low, high)
        )

    def interval(self, level: float = 0.95) -> Interval:
        """`(low, high)` for the h that minimises this data set's loss. An open end is 0 or inf."""
        scale = self.study.problem.scale
        low, high = (np.exp(end) for end in self._log_interval(level)[:: -1 if scale.falling else 1])
        if scale.is_plain:
            return Interval(self._shaped(low), self._shaped(high))
        return Interval(
            scale.h(low)[0].item() if 0 < low[0] < np.inf else 0,
            scale.h(high)[0].item() if 0 < high[0] < np.inf else np.inf,
        )

    @property
    def sd(self) -> Any:
        """The standard error of h, from that of log h."""
        h = self.study.problem.h(self.study.outcome.pilot)
        return self._shaped(np.ravel(h) * np.sqrt(np.diag(self.log_cov)))

    @property
    def log_cov(self) -> Array:
        """The `(k, k)` covariance of the error in log h."""
        return self._accuracy.covariance()

    @property
    def correlations(self) -> Array:
        """The `(k, k)` correlations of the errors in log h."""
        covariance = self.log_cov
        scales = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
        return np.where(np.eye(len(scales), dtype=bool), 1.0, covariance / scales / scales[:, None])

    def contains(self, h: H, level: float = 0.95) -> bool:
        """Whether h lies in the joint region for the best h; for one parameter, in the interval."""
        values, (low, high) = h_values(self.study.problem, h), self.interval(level)
        if len(values) == 1:
            return bool(low <= values[0] <= high)
        with np.errstate(divide="ignore"):
            log_h = np.log(values)
        return JointRegion(self.study.problem, self.study.outcome).contains(log_h, level)

    @property
    def risk(self) -> float:
        """The estimated mean squared error of the fit."""
        plain = self.study.plain
        return max(plain.scale * self._accuracy.risk, plain.variance + plain.bias)

    @property
    def regret(self) -> float:
        """The part of the risk that is owed to not knowing the best h."""
        return self.study.plain.scale * self._accuracy.regret

    def excess(self, level: float = 0.98) -> float:
        """A bound on the loss over the best h's, relative to that loss, which holds with this probability."""
        return self._accuracy.excess(level)

    def parsimonious(self, alpha: float = 0.16) -> Self:
        """A smoother fit that is nearly as good: the upper alpha point of the randomized choices."""
        return replace(self, log_h=np.maximum(self._randomized_point(alpha, upper=True), self.log_h))

    def detailed(self, alpha: float = 0.16) -> Self:
        """A more detailed fit that is nearly as good: the lower alpha point of the randomized choices."""
        return replace(self, log_h=np.minimum(self._randomized_point(alpha, upper=False), self.log_h))

    def _randomized_point(self, alpha: float, *, upper: bool) -> Array:
        check_level(alpha, "alpha")
        self._accuracy.require_replicates()
        outcome, (low, high) = self.study.outcome, self.study.problem.log_bounds.T
        point = quantile(outcome.replicates.rand, 1 - alpha if upper else alpha)
        # The replicates scatter about GCV's choice, and the steady one lies beyond.
        return np.asarray(np.clip(point + outcome.pilot - outcome.centre, low, high))

    @functools.cached_property
    def _squared_errors(self) -> Array:
        return self._predictor.at_samples()

    def local_error(self) -> Any:
        """The fit's root-mean-square error at each sample."""
        return self.view.output(np.sqrt(self._squared_errors))

    def band(self, level: float = 0.95) -> Interval:
        """`(low, high)` around the fit, which follows `local_error` and covers this share of the truth on average."""
        check_level(level)
        half = girard.half_width(self._squared_errors, level, self._accuracy.residual_freedom)
        fit = self.study.fit(self.h)
        return Interval(self.view.output(fit - half), self.view.output(fit + half))

    def _require_image(self, what: str) -> None:
        if not self.study.problem.design.is_image:
            raise InputError(f"{what} is for images and stacks")

    def support(self, level: float = 0.95) -> Any:
        """True at the features that noise alone would not have drawn; about 1 - level of those marks are false."""
        self._require_image("support")
        return self.view.output(features.support(self._accuracy, level))

    def measure(self, labels: Any, level: float = 0.95) -> features.Measurements:
        """`(label, mean, low, high)`: for each region, its mean and an interval that covers the true mean.

        `labels` has the image's shape, less any channel axis, and is 0 outside the regions.
        """
        self._require_image("measure")
        return features.measure(self._accuracy, self.view.arranged(np.asarray(labels)), level)

    def apply(self, other: Any) -> Array:
        """What the same family, h and noise model make of another image of this kind; no h is chosen."""
        return self.settings().apply(other)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a file for `rgcv.load`: of an image, the settings; of a curve, surface or additive model, the fit."""
        from ..settings import save

        save(self, path)

    def settings(self) -> Settings:
        """The family, h and noise model, without the data."""
        from ..settings import Settings

        return Settings.of(self.study.problem, self.h, self.view)

    @functools.cached_property
    def findings(self) -> list[Finding]:
        """The reasons, each with the best verdict that it allows; the worst first."""
        return findings(self._accuracy, self.view)

    @property
    def verdict(self) -> Verdict:
        """`"reliable"`, `"uncertain"` or `"unreliable"`."""
        return self.findings[0].verdict

    @property
    def reasons(self) -> list[str]:
        """Plain sentences that explain the verdict, with advice."""
        return [finding.text for finding in self.findings]

    def to_dict(self) -> dict[str, Any]:
        """A summary that is ready for strict JSON; infinity and anything not estimated are None."""
        problem = self.study.problem
        summary: dict[str, Any] = {
            "task": self.view.task,
            "verdict": str(self.verdict),
            "reasons": self.reasons,
            "h": self.h,
            **dict.fromkeys(("interval", "sd", "log_cov", "regret", "excess")),
            "edf": self.edf,
            "sigma": self.sigma,
            "score": self.score,
            "risk": self.risk,
            **described(problem, self.view.set_aside),
        }
        if self.study.outcome.solution:
            summary["concerns"] = "solution"
        if problem.replicates > 1:
            summary.update(
                interval=self.interval(),
                sd=self.sd,
                log_cov=self.log_cov.tolist(),
                regret=self.regret,
                excess=self.excess(PROMISE),
            )
        return {name: plain(value) for name, value in summary.items()}

    def plot(self) -> Figure:
        """A matplotlib figure of the fit and of the criterion."""
        from ..report import plot

        return plot(self)

    def report(self, path: str | PathLike[str]) -> None:
        """Write one self-contained HTML file."""
        from ..report import write_report

        write_report(self, path)

    def _repr_html_(self) -> str:
        from ..report import notebook_html

        return notebook_html(self)

    def __repr__(self) -> str:
        def show(values: Any) -> str:
            if isinstance(values, int):
                return str(values)
            return np.array2string(np.asarray(values), separator=", ", formatter={"float": "{:.4g}".format})

        parts = [f"family={self.study.problem.family.name!r}", f"h={show(self.h)}"]
        if self.study.problem.replicates > 1:
            parts.append("interval=({}, {})".format(*map(show, self.interval())))
        parts += [f"edf={self.edf:.4g}", f"sigma={self.sigma:.4g}", f"verdict={str(self.verdict)!r}"]
        return f"{type(self).__name__}({', '.join(parts)})"
