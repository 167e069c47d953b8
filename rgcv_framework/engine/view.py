"""How a task shows the engine's arrays to its caller."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..contracts.arrays import Array
from ..contracts.errors import InputError
from ..contracts.verdict import Finding


@dataclass(frozen=True, kw_only=True, eq=False)
class View:
    """Tasks subclass this to restore labels and dropped rows, or to accept dates.

    Attributes:
        task: The name of the task's function.
        x_names: What to call x's columns in plots and reports.
        y_name: What to call y.
        loss: What to call the loss.
        findings: What the task has to add to the reasons.
        set_aside: How many rows the task has left out, though they had a value.
    """

    task: str = "select"
    x_names: tuple[str, ...] = ()
    y_name: str = "y"
    loss: str = "squared error"
    findings: tuple[Finding, ...] = ()
    set_aside: int = 0

    def row_labels(self, rows: Array) -> list[Any]:
        """What the caller calls these of the engine's rows."""
        return list(rows.tolist())

    def output(self, values: Array) -> Any:
        """Values shaped like the engine's y, in the caller's form."""
        return values

    def arranged(self, values: Array) -> Array:
        """The inverse of `output`, for an image."""
        return values

    def positions(self, x: Any) -> Array:
        """The caller's new x, as the smoother takes it."""
        try:
            return np.asarray(x, dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(f"x must be numeric: {error}") from error

    def predictions(self, values: Array, x: Any) -> Any:
        """Values at the caller's new x, in the caller's form."""
        return values

    def display_x(self, x: Array) -> Any:
        """The inverse of `positions`, for the axis of a plot."""
        return x
