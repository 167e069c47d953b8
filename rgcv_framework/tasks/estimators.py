"""A scikit-learn regressor as a family. Only `rgcv_framework.sklearn` loads this."""

import inspect
import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from ..contracts.arrays import Array, Bounds, H
from ..contracts.design import Design
from ..contracts.errors import InputError

#: Over their default range these run from no regularisation to a constant.
PENALTIES = ("alpha", "ccp_alpha", "min_impurity_decrease")
GROUP_SIZES = ("n_neighbors", "min_samples_leaf", "min_samples_split")
MOST_ROUNDS = 500


@dataclass(frozen=True, eq=False)
class EstimatorFamily:
    estimator: Any
    parameter: str

    def __post_init__(self) -> None:
        if inspect.isclass(self.estimator) or not hasattr(self.estimator, "get_params"):
            raise InputError(f"the estimator must be a scikit-learn regressor, not {self.estimator!r}")
        if hasattr(self.estimator, "__sklearn_tags__") and not is_regressor(self.estimator):
            raise InputError(f"{type(self.estimator).__name__} is no regressor")
        if self.parameter not in (names := self.estimator.get_params()):
            raise InputError(
                f"{type(self.estimator).__name__} has no parameter {self.parameter!r}; it has {', '.join(names)}"
            )

    @property
    def name(self) -> str:
        return f"{type(self.estimator).__name__}.{self.parameter}"

    def bind(self, design: Design) -> "EstimatorSmoother":
        if design.x is None:
            raise InputError(f"{self.name} needs the predictors: pass x=X")
        return EstimatorSmoother(self, design, design.x.reshape(design.size, -1))


class EstimatorSmoother:
    handles_missing = True

    def __init__(self, family: EstimatorFamily, design: Design, x: Array) -> None:
        self._parameter, self._x = family.parameter, x
        self._rows = np.ones(design.size, bool) if design.mask is None else design.mask
        given = family.estimator.get_params()
        unseeded = [key for key in given if key.split("__")[-1] == "random_state" and given[key] is None]
        seeds = design.generator(1).integers(2**31, size=len(unseeded)).tolist()
        self._estimator = clone(family.estimator).set_params(**dict(zip(unseeded, seeds, strict=True)))
        weights = None if design.weights is None else design.weights[self._rows]
        self._fit_options = (
            {} if weights is None or not np.ptp(weights) else _weighing(self._estimator, weights)
        )
        self._latest: tuple[Array, H, Any] | None = None

        path, _, name = family.parameter.rpartition("__")
        spreads = x[self._rows].std(axis=0)
        # An earlier step may have standardised the columns.
        spreads = np.append(spreads[spreads > 0], [1.0] * bool(path or not spreads.any()))
        self.bounds = _bounds(given.get(path, family.estimator), name, design, spreads)
        if name in PENALTIES + GROUP_SIZES:
            self.limit, self.floors = "a constant", ["the least regularised there is"]

    def _fitted(self, v: Array, h: H) -> Any:
        """The latest is kept, since predictions at several sets of points all need it."""
        latest = self._latest
        if latest is None or latest[1] != h or not np.array_equal(latest[0], v):
            model = clone(self._estimator).set_params(**{self._parameter: h})
            model.fit(self._x[self._rows], v[self._rows], **self._fit_options)
            self._latest = latest = v.copy(), h, model
        return latest[2]

    def apply(self, v: Array, h: H) -> Array:
        return self.predict(v, h, self._x, 0)

    def predict(self, v: Array, h: H, x: Array, derivative: int) -> Array:
        if derivative:
            raise InputError("a scikit-learn regressor gives no derivatives")
        return np.ravel(self._fitted(v, h).predict(x.reshape(len(x), -1)))


def _weighing(estimator: Any, weights: Array) -> dict[str, Array]:
    """The argument that hands the weights to `fit`, if it takes any."""
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return {f"{step}__{key}": value for key, value in _weighing(last, weights).items()}
    return {"sample_weight": weights} if has_fit_parameter(estimator, "sample_weight") else {}


def _bounds(owner: Any, name: str, design: Design, spreads: Array) -> Bounds:
    """By what the parameter means; one that is not known ranges widely about its default."""
    n, sigma = design.size if design.mask is None else int(design.mask.sum()), design.noise.sigma
    # A level that is not known is about the data's own spread, and may be far above the noise's.
    least = sigma if design.noise.known else sigma / 10
    match name:
        case "alpha" if hasattr(owner, "l1_ratio") and hasattr(owner, "selection"):
            return 0.01 * least * spreads.min() / math.sqrt(n), 10 * sigma * spreads.max()
        case "alpha":
            return 1e-4 * spreads.min() ** 2, 1e3 * n * spreads.max() ** 2
        case "ccp_alpha" | "min_impurity_decrease":
            return 0.1 * least**2 / n, 2 * sigma**2
        case "n_neighbors" | "min_samples_leaf":
            return range(1, n + 1)
        case "min_samples_split" | "max_leaf_nodes":
            return range(2, n + 2)
        case "max_depth":
            return range(1, 3 * n.bit_length())
        case "n_estimators" | "max_iter":
            return range(1, MOST_ROUNDS + 1)
        case "n_components":
            return range(1, max(design.x.size // design.size if design.x is not None else 1, 2) + 1)
        case "learning_rate":
            return 1e-3, 1.0
    declared = inspect.signature(type(owner)).parameters.get(name)
    default = declared.default if declared else None
    if isinstance(default, Integral):
        return range(1, 4 * max(int(default), 2) + 1)
    middle = float(default) if isinstance(default, Real) and float(default) > 0 else 1.0
    return 1e-3 * middle, 1e3 * middle
