"""A table of predictors as users hold it, and as floats."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np

from ...contracts.arrays import Array, Mask
from ...contracts.errors import InputError
from .. import inputs
from ..axes import Axis, is_pandas
from .log_scale import LogScale


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length. `labels` and `index` are None if the table had none."""

    columns: list[Any]
    labels: list[Any] | None = None
    index: Any = None

    @classmethod
    def of(cls, table: Any) -> Self:
        if is_pandas(table, "Series"):
            return cls([table], None if table.name is None else [table.name], table.index)
        if is_pandas(table, "DataFrame"):
            found = cls([column for _, column in table.items()], list(table.columns), table.index)
        elif isinstance(table, Mapping) or hasattr(table, "columns"):
            labels = list(table if isinstance(table, Mapping) else table.columns)
            found = cls([_array(table[label]) for label in labels], labels)
        elif (array := _array(table)).dtype.names:
            found = cls([array[name] for name in array.dtype.names], list(array.dtype.names))
        elif array.ndim in (1, 2):
            found = cls([array] if array.ndim == 1 else list(array.T))
        else:
            raise InputError(
                f"X must have one row for each sample and one column for each term, not {array.shape}"
            )
        shapes = {np.shape(column) for column in found.columns}
        if len(shapes) != 1 or len(shapes.pop()) != 1:
            raise InputError("X must have at least one column, and all of one length")
        return found

    @property
    def names(self) -> list[str]:
        names = [f"x{place}" for place in range(len(self.columns))] if self.labels is None else self.labels
        return list(map(str, names))

    def place(self, key: Any) -> int:
        return place(self.names, key)


def place(names: Sequence[str], key: Any, noun: str = "column") -> int:
    """The position of a column, from its name or from that position."""
    if names.count(str(key)) > 1:
        raise InputError(f"several columns are named {str(key)!r}")
    if str(key) in names:
        return names.index(str(key))
    if isinstance(key, Integral) and -len(names) <= int(key) < len(names):
        return int(key) % len(names)
    raise InputError(f"there is no {noun} {key!r}; the {noun}s are {', '.join(map(repr, names))}")


def _array(values: Any) -> Any:
    if is_pandas(values, "Series", "Index", "Categorical"):
        return values
    try:
        array = np.asanyarray(values)
    except ValueError as error:
        raise InputError(f"X must be a table: {error}") from error
    # NumPy turns the numbers in a list that also holds text into text.
    return np.array(values, dtype=object) if array.dtype.kind == "U" and array is not values else array


def holds_categories(column: Any, name: str) -> bool:
    """Whether these are text, truth values or pandas categories, rather than numbers or times."""
    if str(column.dtype) == "category" or column.dtype.kind in "bUST":
        return True
    if column.dtype.kind != "O":
        return False
    from pandas.api.types import infer_dtype

    known = _series(column).dropna()
    texts = known[[isinstance(value, str | bytes) for value in known]]
    if 0 < len(texts) < len(known):
        raise InputError(
            f"the column {name!r} mixes text, such as {texts.iloc[0]!r}, with other values; "
            "mark missing ones with NaN, or name it in categorical=[...] or C()"
        )
    return len(texts) > 0 or bool(infer_dtype(known) == "boolean")


@dataclass(frozen=True, eq=False)
class Column:
    """Turns one predictor into floats, with NaN where it is missing.

    Attributes:
        levels: For a categorical column, the values that the codes 0, 1, ... stand for.
        fitted: Which levels occur in a row that counts. The others are treated as missing.
        open: Whether a new table may hold other levels, as of a random effect. They get the code -1.
        scale: What its numbers are put on, if not their own.
    """

    name: str
    axis: Axis = Axis()  # noqa: RUF009
    levels: Any = None
    fitted: Mask | None = None
    open: bool = False
    scale: LogScale | None = None

    @property
    def leaf(self) -> tuple[str, str]:
        """How an expression names it."""
        return "column" if self.levels is None else "labels", self.name

    @property
    def texts(self) -> list[str]:
        return [level_text(level) for level in self.levels]

    @classmethod
    def of(cls, name: str, values: Any, *, categorical: bool) -> Self:
        if not categorical:
            return cls(name, Axis.of(values))
        import pandas

        return cls(name, levels=pandas.Index(np.asarray(pandas.factorize(_series(values), sort=True)[1])))

    def encode(self, values: Any) -> Array:
        try:
            return self._numbers(values) if self.levels is None else self._codes(_series(values))
        except InputError as error:
            raise InputError(f"the column {self.name!r}: {error}") from error

    def _numbers(self, values: Any) -> Array:
        offsets = self.axis.offsets(_series(values) if values.dtype.kind == "O" else values)
        if np.any(np.abs(offsets) >= inputs.LARGEST):
            raise InputError(
                f"values must be finite and below {inputs.LARGEST:g}; mark missing ones with NaN"
            )
        return self.scale.applied(offsets) if self.scale else offsets

    def _codes(self, values: Any) -> Array:
        codes, given = self._places(values), values.notna().to_numpy()
        if (unknown := (codes < 0) & given).any() and not self.open:
            raise InputError(f"the level {values[unknown].tolist()[0]!r} did not occur in the data")
        known = codes >= 0 if self.fitted is None else (codes >= 0) & self.fitted[codes]
        return np.where(known, codes, np.where(given & self.open, -1, np.nan))

    def _places(self, values: Any) -> Array:
        """Each value's level, or -1. A file does not tell 1 from "01", so text matches what it would be read as."""
        codes = self.levels.astype(object).get_indexer(values.astype(object))
        if not (unknown := (codes < 0) & values.notna().to_numpy()).any():
            return np.asarray(codes)
        levels, spelled = self.levels.tolist(), {text: code for code, text in enumerate(self.texts)}
        alike: dict[Any, list[int]] = {}
        for code, level in enumerate(levels):
            alike.setdefault(_as_read(level), []).append(code)

        def code_of(value: Any) -> int:
            # Two texts that differ, such as "1.1" and "1.10", are two labels.
            found = alike.get(_as_read(value), [])
            found = [c for c in found if not (isinstance(value, str) and isinstance(levels[c], str))]
            if len(found) > 1:
                raise InputError(
                    f"{value!r} could be the level {levels[found[0]]!r} or {levels[found[1]]!r}; give it as text"
                )
            return found[0] if found else spelled.get(level_text(value), -1)

        places, distinct = values[unknown].astype(object).factorize()
        codes[unknown] = np.array([code_of(value) for value in distinct])[places]
        return np.asarray(codes)

    def new_levels(self, values: Any) -> Mask:
        """Where the values are levels that no fitted row had."""
        given = _series(values)
        if self.levels is None:
            return np.zeros(len(given), dtype=bool)
        assert self.fitted is not None
        return np.asarray(given.notna() & ~np.isin(self._places(given), np.flatnonzero(self.fitted)))

    def decode(self, values: Array) -> Any:
        values = self.scale.undone(values) if self.scale else values
        return (
            self.axis.restored(values) if self.levels is None else self.levels.to_numpy()[values.astype(int)]
        )


def level_text(level: Any) -> str:
    """A whole number is the same level as a float, which it becomes beside missing values."""
    return str(int(level) if isinstance(level, float | np.floating) and level.is_integer() else level)


def _as_read(level: Any) -> Any:
    """The number or truth value that a reader of tables would make of this text; otherwise the level itself."""
    if not isinstance(level, str):
        return level
    for reader in (int, float):
        with contextlib.suppress(ValueError):
            return reader(level)
    return {"true": True, "false": False}.get(level.lower(), level)


def _series(values: Any) -> Any:
    import pandas

    return pandas.Series(values)
