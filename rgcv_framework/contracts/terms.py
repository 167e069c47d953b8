"""The terms of a formula, such as `s(age)`: what a plugin is told of one, and what it adds to the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

from .arrays import Array
from .design import Design, Layout

#: "groups" are labels of which a new table may hold others; those get the code -1. "any" goes by the column's type.
ColumnKind = Literal["any", "numbers", "labels", "groups"]


class Variable(NamedTuple):
    """A column of the design's x.

    Attributes:
        values: Those of the rows that count.
        levels: For labels, what the codes 0, 1, ... stand for.
    """

    name: str
    column: int
    values: Array
    levels: Sequence[Any] | None = None


class Argument(Protocol):
    """A column, or arithmetic on columns, as a formula gives it to a term."""

    def variable(self, read_as: ColumnKind = "any") -> Variable:
        """Put it into the design."""


class Functions(Protocol):
    def at(self, x: Array) -> Any:
        """A dense or sparse matrix with a row for each row of x, which holds the part's own columns."""


class Expansion(NamedTuple):
    """A part's function is `functions.at(x) @ modes @ b`, and its penalty `b**2 @ penalties @ h`.

    Attributes:
        penalties: `(modes, parameters)`, and not negative.
        constant: The multiples of the functions that add up to 1, if the part is to have a mean of zero.
        exact: Whether no larger expansion exists.
    """

    functions: Functions
    modes: Array
    penalties: Array
    constant: Array | None = None
    exact: bool = True


@dataclass(frozen=True, kw_only=True, eq=False)
class Part:
    """One function in an additive model's sum. Subclass it, and give it an `expand`.

    Attributes:
        columns: Those of the design's x that it reads.
        parameters: A name for each of its smoothing parameters.
        held: The values at which its last columns are held when it is shown, as the level of a `by` is.
        spans: The names of other parts that it makes redundant.
        limit: What it has become at the largest h.
        max_edf: The most degrees of freedom that it may have.
        extends: Whether it goes on as a straight line where there are no data, and so grows unsure there.
    """

    name: str
    kind: Literal["smooth", "linear", "categorical", "random"]
    family: str
    columns: tuple[int, ...]
    parameters: tuple[str, ...] = ()
    held: tuple[float, ...] = ()
    spans: tuple[str, ...] = ()
    limit: str = "a straight line"
    max_edf: float | None = None
    extends: bool = False

    def expand(self, design: Design, detail: Array, most: int) -> Expansion:
        """For a design that has only this part's columns.

        Args:
            detail: For each parameter, a factor on the number of modes. It is 1 until the roughest are all in use.
            most: How many modes there is room for.
        """
        raise NotImplementedError


class Whitening(Protocol):
    """Makes correlated errors independent, and leaves each row's variance as it was.

    Attributes:
        matrix: Sparse, `(n, n)`.
        log_det: The log of the determinant of the errors' correlation matrix.
        doubt: As in `WorkingNoise`.
    """

    matrix: Any
    log_det: float
    doubt: float

    def undo(self, v: Array) -> Array: ...


@dataclass(frozen=True, kw_only=True, eq=False)
class Correlation:
    """A term that says how the errors of rows are related, up to one parameter between -1 and 1."""

    name: str
    columns: tuple[int, ...]

    def whitening(self, layout: Layout, correlation: float) -> Whitening:
        """For a layout whose x has all the columns."""
        raise NotImplementedError


class TermKind(Protocol):
    """A function that a formula may call. Keywords are its options; one that names a column is an `Argument`."""

    name: ClassVar[str]

    def parts(self, arguments: Sequence[Argument]) -> Sequence[Part | Correlation]: ...
