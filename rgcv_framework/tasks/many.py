"""Many curves on one x."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..contracts.arrays import Array
from ..contracts.errors import InputError
from ..contracts.verdict import Verdict
from ..engine.batch import NODES, SpectralBatch, scan
from ..engine.freedom import log_h_with, positive_values
from ..engine.search.interpolation import minimisers
from ..engine.selection import Interval, Selection
from . import inputs
from .axes import is_pandas
from .options import Options, is_named
from .screening import takes_rows_as_given

#: Curves are chosen for in blocks of this many values, which stay near the cache.
BLOCK_VALUES = 2**18

#: From one curve's y and changes to the options, to its Selection.
Single = Callable[[Any, Options], Selection]


@dataclass(frozen=True, eq=False)
class _Table:
    """The caller's y, with a row of `curves` for each curve."""

    curves: Array
    by_column: bool
    frame: Any

    @classmethod
    def of(cls, y: Any, count: int) -> "_Table":
        values = inputs.real_array(y, "y")
        if count not in values.shape or not values.size:
            raise InputError(
                f"x has {count} rows, so y must have shape ({count}, curves), not {values.shape}"
            )
        by_column = len(values) == count
        return cls(values.T if by_column else values, by_column, y if is_pandas(y, "DataFrame") else None)

    def curve(self, index: int) -> Any:
        if self.frame is None:
            return self.curves[index]
        return self.frame.iloc[:, index] if self.by_column else self.frame.iloc[index]

    def arranged(self, rows: Any) -> Array:
        """One row for each curve, in y's layout."""
        return np.moveaxis(np.asarray(rows), 0, -1) if self.by_column else np.asarray(rows)

    def labelled(self, rows: Any) -> Any:
        values = self.arranged(rows)
        if self.frame is None:
            return values
        return type(self.frame)(values, index=self.frame.index, columns=self.frame.columns)


class Selections:
    """The fits of many curves on one x. `result[i]` is the i-th curve's whole Selection, made when it is asked for.

    `h`, `edf`, `sigma`, `fit` and `predict` cost next to nothing. `verdicts`, `interval` and the bands need every
    Selection, and so take as long as a loop.

    Attributes:
        h: One for each curve, like `edf` and `sigma`.
    """

    def __init__(self, single: Single, y: Any, count: int, options: Options, *, shared: bool) -> None:
        self._single, self._table = single, _Table.of(y, count)
        self._made: dict[int, Selection] = {}
        curves, imposed = self._table.curves, options.get("h") is not None or options.get("edf") is not None
        self._changes: Options = {}
        #: Which curves the batch fits. The others have gaps or other noise than white, and are fitted one by one.
        self._plain = np.zeros(len(curves), dtype=bool)
        self._log_h, scores = np.zeros(len(curves)), np.zeros((len(curves), NODES))
        self._template, self._batch = self._prepare(options)
        nodes = scan(self._template.study.problem)
        if self._batch:
            whole = np.flatnonzero(np.isfinite(curves).all(axis=1) & (np.ptp(curves, axis=1) > 0))
            for rows in np.array_split(whole, whole.size * count // BLOCK_VALUES + 1) if len(whole) else ():
                self._log_h[rows], scores[rows], plain = self._batch.choose(curves[rows])
                self._plain[rows] = plain | is_named(options.get("noise") or "auto", "white")
        if shared and not imposed:
            for index in np.flatnonzero(~self._plain).tolist():
                scores[index] = _log_scores(single(self._table.curve(index), {"replicates": 0}), nodes)
            self._changes = {"h": self._template.study.problem.h(minimisers(nodes, scores.sum(axis=0)[None]))}
        if (h := (options | self._changes).get("h")) is not None:
            self._log_h[:] = np.log(self._template.study.problem.scale.amount(h))
        elif imposed and self._batch:
            study = self._template.study
            self._log_h[:] = log_h_with(
                study.evaluator, study.outcome, positive_values(options["edf"], "edf")
            )
        self.h: Array = np.exp(self._log_h) if h is None else np.full(len(curves), h, dtype=float)
        self.h[~self._plain] = [each.h for each in self._others()]
        if self._template.study.problem.scale.integers is not None:
            self.h = self.h.astype(int)

    def _prepare(self, options: Options) -> tuple[Selection, SpectralBatch | None]:
        """The fit of a stand-in that looks like noise and has no gap, whose smoother may serve them all."""
        curves = self._table.curves
        stand_in = np.sin(np.arange(curves.shape[1]) ** 2.0)
        white = is_named(options.get("noise"), "auto", "white")
        changes: Options = {"noise": "white", "h": None, "edf": None, "replicates": 0}
        template = self._single(stand_in, changes)
        problem = template.study.problem
        if problem.is_vector:
            raise InputError("many curves need a family with one h")
        quick = (
            white
            and not takes_rows_as_given(options | {"noise": None})
            and problem.design.size == curves.shape[1]
        )
        quick = quick and problem.design.is_curve and problem.scale.is_plain and SpectralBatch.suits(problem)
        return template, SpectralBatch(problem) if quick else None

    def __len__(self) -> int:
        return len(self._plain)

    def __getitem__(self, index: int) -> Selection:
        index = range(len(self))[index]
        if index not in self._made:
            changes = self._changes | ({"noise": "white"} if self._plain[index] else {})
            try:
                self._made[index] = self._single(self._table.curve(index), changes)
            except InputError as error:
                raise InputError(f"curve {index}: {error}") from error
        return self._made[index]

    def __iter__(self) -> Iterator[Selection]:
        return (self[index] for index in range(len(self)))

    def _others(self) -> list[Selection]:
        return [self[index] for index in np.flatnonzero(~self._plain).tolist()]

    def _gathered(
        self, of_batch: Callable[[SpectralBatch], Array], of_one: Callable[[Selection], Any]
    ) -> Array:
        """One row for each curve."""
        others = np.array([of_one(each) for each in self._others()], dtype=float)
        if self._batch is None or not self._plain.any():
            return others
        plain = of_batch(self._batch)
        rows = np.empty((len(self), *plain.shape[1:]))
        rows[self._plain], rows[~self._plain] = plain, others.reshape(-1, *plain.shape[1:])
        return rows

    def _shrunk(self, batch: SpectralBatch) -> Array:
        return np.asarray(
            batch.coefficients(self._table.curves[self._plain]) * batch.gains(self._log_h[self._plain])
        )

    @functools.cached_property
    def _fits(self) -> Array:
        return self._gathered(lambda batch: self._shrunk(batch) @ batch.modes, lambda each: each.fit)

    @functools.cached_property
    def fit(self) -> Any:
        """Shaped like y."""
        return self._table.labelled(self._fits)

    @functools.cached_property
    def edf(self) -> Array:
        return self._gathered(
            lambda batch: batch.gains(self._log_h[self._plain]).sum(axis=1), lambda each: each.edf
        )

    @functools.cached_property
    def sigma(self) -> Array:
        def of_batch(batch: SpectralBatch) -> Array:
            squares = batch.problem.weigh((self._table.curves - self._fits)[self._plain] ** 2).sum(axis=1)
            return np.asarray(np.sqrt(squares / (batch.problem.n - self.edf[self._plain])))

        return self._gathered(of_batch, lambda each: each.sigma)

    def predict(self, x: Any, derivative: int = 0) -> Array:
        """Every curve's fit, or a derivative of it, at new points; the curves lie along the same axis as in y."""

        def of_batch(batch: SpectralBatch) -> Array:
            low = batch.problem.log_bounds[:, 0]
            roughest = replace(self._template, log_h=low)
            modes = [roughest._predict_for(mode, x, derivative) for mode in batch.modes]
            return np.tensordot(self._shrunk(batch) / batch.gains(low), modes, 1)

        return self._table.arranged(self._gathered(of_batch, lambda each: each.predict(x, derivative)))

    @property
    def verdicts(self) -> list[Verdict]:
        return [each.verdict for each in self]

    def interval(self, level: float = 0.95) -> Interval:
        """`(low, high)` for each curve's best h."""
        return Interval(*np.transpose([each.interval(level) for each in self]))

    def band(self, level: float = 0.95) -> Interval:
        """`(low, high)`, each shaped like y."""
        return Interval(*map(self._table.labelled, zip(*(each.band(level) for each in self), strict=True)))

    def predict_band(
        self, x: Any, level: float = 0.95, derivative: int = 0, observation: bool = False
    ) -> Interval:
        """`(low, high)` around `predict`."""
        bands = (each.predict_band(x, level, derivative, observation) for each in self)
        return Interval(*map(self._table.arranged, zip(*bands, strict=True)))

    def __repr__(self) -> str:
        return f"Selections(curves={len(self)}, edf={self.edf.min():.3g} to {self.edf.max():.3g})"


def _log_scores(selection: Selection, nodes: Array) -> Array:
    """A curve's criterion on the scale of log GCV, on which curves of any loudness count alike."""
    if selection.study.noise_free:
        return np.zeros(len(nodes))
    (curve,) = selection.study.outcome.curves
    finite = np.isfinite(curve.score)
    return np.asarray(np.interp(nodes, np.log(curve.h[finite]), np.log(curve.score[finite])))
