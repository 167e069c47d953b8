"""rgcv as scikit-learn regressors, and those as families. Install the extra `rgcv-framework[sklearn]` to use them."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from .contracts.arrays import Array
from .engine.selection import Selection
from .tasks.additive import additive
from .tasks.axes import as_pandas, is_pandas
from .tasks.estimators import EstimatorFamily
from .tasks.inputs import FEWEST_VALUES
from .tasks.models.columns import Table
from .tasks.options import Options
from .tasks.smooth import smooth


def family(estimator: Any, parameter: str) -> EstimatorFamily:
    """A family whose h is one parameter of a scikit-learn regressor, for `rgcv.select(y, family, x=X)`.

    Args:
        estimator: It is cloned for every fit. A `random_state` that is None follows the option `rng`.
        parameter: Its name as `set_params` takes it, such as "max_depth" or "ridge__alpha". It may smooth more
            as it rises or as it falls.
    """
    return EstimatorFamily(estimator, parameter)


class _Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    def _table(self, X: Any, *, reset: bool) -> Any:
        """A data frame stays one, for the sake of its labels, text and dates."""
        if is_pandas(X := as_pandas(X), "DataFrame") and X.size:
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return validate_data(self, X, reset=reset, ensure_min_samples=FEWEST_VALUES if reset else 1)

    def _target(self, y: Any) -> Any:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        return y if is_pandas(y, "Series") else column_or_1d(y, warn=True)

    def _options(self) -> Options:
        seed = self.random_state
        return Options(
            criterion=self.criterion,
            sigma=self.sigma,
            bounds=self.bounds,
            replicates=self.replicates,
            rng=int(seed.randint(2**31)) if isinstance(seed, np.random.RandomState) else seed,
        )

    def _keep(self, selection: Selection) -> Self:
        self.selection_, self.h_, self.edf_ = selection, selection.h, selection.edf
        return self


class CurveRegressor(_Regressor):
    """`rgcv.smooth` of y against one column of X.

    Args:
        family: A curve family that can predict at new points.
        column: The column, by name or position; the others are ignored.
        random_state: The option `rng`. The other parameters are the options of the same names.

    Attributes:
        selection_: The Selection, with its interval and verdict. `h_` and `edf_` are its own.
    """

    def __init__(
        self,
        family: Any = "spline",
        *,
        column: Any = 0,
        criterion: Any = "auto",
        noise: Any = "auto",
        sigma: float | None = None,
        bounds: Any = None,
        replicates: int = 200,
        random_state: Any = 0,
    ) -> None:
        self.family, self.column, self.criterion, self.noise = family, column, criterion, noise
        self.sigma, self.bounds, self.replicates, self.random_state = sigma, bounds, replicates, random_state

    def fit(self, X: Any, y: Any, weights: Any = None) -> Self:
        """`weights` are precisions, not the counts of repeated rows that `sample_weight` stands for."""
        table = Table.of(self._table(X, reset=True))
        self.column_ = table.place(self.column)
        options = self._options() | Options(noise=self.noise)
        return self._keep(
            smooth(table.columns[self.column_], self._target(y), self.family, weights, **options)
        )

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        return np.asarray(
            self.selection_.predict(Table.of(self._table(X, reset=False)).columns[self.column_])
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # It sees one column, so it cannot score well on data that depend on another.
        tags.regressor_tags.poor_score = True
        return tags


class AdditiveRegressor(_Regressor):
    """`rgcv.additive` of y against all columns of X.

    Args:
        family: As for `additive`, like `linear` and `categorical`.
        random_state: The option `rng`. The other parameters are the options of the same names.

    Attributes:
        selection_: The AdditiveSelection, with its terms, effects and verdict. `h_` and `edf_` are its own.
    """

    def __init__(
        self,
        family: Any = "spline",
        *,
        linear: Any = (),
        categorical: Any = (),
        criterion: Any = "auto",
        sigma: float | None = None,
        bounds: Any = None,
        replicates: int = 200,
        random_state: Any = 0,
    ) -> None:
        self.family, self.linear, self.categorical, self.criterion = family, linear, categorical, criterion
        self.sigma, self.bounds, self.replicates, self.random_state = sigma, bounds, replicates, random_state

    def fit(self, X: Any, y: Any, weights: Any = None) -> Self:
        """`weights` are precisions, not the counts of repeated rows that `sample_weight` stands for."""
        table, kinds = self._table(X, reset=True), {"linear": self.linear, "categorical": self.categorical}
        return self._keep(additive(table, self._target(y), self.family, weights, **kinds, **self._options()))

    def predict(self, X: Any) -> Array:
        """A level that the fit did not see, as a rare one in cross-validation, has the average effect: none."""
        check_is_fitted(self)
        selection: Any = self.selection_
        given, excess = Table.of(self._table(X, reset=False)).columns, 0.0
        for place, column in enumerate(selection.view.columns):
            if (new := column.new_levels(given[place])).any():
                stand_in = selection.effect(place)
                given[place] = np.where(new, stand_in.x[0], np.asarray(given[place], dtype=object))
                excess = excess + new * stand_in.value[0]
        return np.asarray(selection.predict(dict(zip(selection.view.x_names, given, strict=True))) - excess)
