"""From the engine's study to the user's result."""

from dataclasses import dataclass
from typing import Any

from ..contracts.arrays import Array
from ..engine.selection import Selection
from ..engine.study import Study
from ..engine.view import View
from .axes import is_pandas


@dataclass(frozen=True, kw_only=True, eq=False)
class SeriesView(View):
    """Restores pandas labels.

    Attributes:
        index: The labels of y's rows, if it was a pandas Series, and `label` its name.
    """

    index: Any
    label: Any

    def row_labels(self, rows: Array) -> list[Any]:
        return super().row_labels(rows) if self.index is None else list(self.index[rows])

    def output(self, values: Array) -> Any:
        if self.index is None:
            return values
        import pandas

        return pandas.Series(values, index=self.index, name=self.label)


@dataclass(frozen=True, kw_only=True, eq=False)
class FrameView(View):
    """Restores the labels of a grid that came as a DataFrame."""

    index: Any
    columns: Any

    def output(self, values: Array) -> Any:
        import pandas

        return pandas.DataFrame(values, index=self.index, columns=self.columns)


def grid_view(y: Any, task: str) -> View:
    if is_pandas(y, "Series"):
        return SeriesView(
            task=task, y_name="y" if y.name is None else str(y.name), index=y.index, label=y.name
        )
    if is_pandas(y, "DataFrame"):
        return FrameView(task=task, index=y.index, columns=y.columns)
    return View(task=task)


def present(study: Study, view: View) -> Selection:
    """The Selection of a study's own choice. Its fit is taken now, while a user's smoother is as it was."""
    selection = Selection(study, study.outcome.choice, view)
    study.fit(selection.h)
    return selection
