"""The functions that a formula may call."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

import rgcv_framework as rgcv
from rgcv_framework import InputError
from rgcv_framework.contracts.terms import Argument, ColumnKind, Part, Variable

from ..curves.spline import Spline
from .functions import Levels, Line
from .parts import Categories, Curve, Interaction, RandomEffect, Straight, Surface, Tensor
from .serial import Autoregressive


def _plain(variable: Variable) -> Part:
    if variable.levels is None:
        return Straight(name=variable.name, kind="linear", family="linear", columns=(variable.column,))
    return Categories(
        name=variable.name, kind="categorical", family="categorical", columns=(variable.column,)
    )


def _by(given: Any, read_as: ColumnKind = "any") -> Variable:
    if not hasattr(given, "variable"):
        raise InputError(f"by takes the name of a column, without quotes, not {given!r}")
    variable: Variable = given.variable(read_as)
    return variable


def _count(arguments: Sequence[Argument], least: int, most: int) -> None:
    if not least <= len(arguments) <= most:
        raise InputError(f"it takes from {least} to {most} columns, not {len(arguments)}")


@dataclass(frozen=True)
class Linear:
    """A bare column, or a product such as `dose:site`.

    Args:
        contrasts: For each column, whether its first level is left to the terms without that column.
    """

    name: ClassVar[str] = "linear"
    contrasts: Sequence[bool] | None = None

    def parts(self, arguments: Sequence[Argument]) -> list[Part]:
        _count(arguments, 1, 8)
        variables = [argument.variable() for argument in arguments]
        if len(variables) == 1:
            return [_plain(variables[0])]
        codes = tuple(
            None if variable.levels is None else np.unique(variable.values)[int(contrast) :]
            for variable, contrast in zip(variables, self.contrasts or [False] * len(variables), strict=True)
        )
        kind: Any = "linear" if all(each is None for each in codes) else "categorical"
        name, columns = ":".join(each.name for each in variables), tuple(each.column for each in variables)
        return [Interaction(name=name, kind=kind, family=kind, columns=columns, codes=codes)]


class _Smooth:
    name: ClassVar[str]

    def __init__(self, by: Any = None, max_edf: float | None = None, k: int | None = None) -> None:
        if max_edf is not None and not (isinstance(max_edf, Real) and max_edf > 0):
            raise InputError(f"max_edf must be a positive number, not {max_edf!r}")
        if k is not None and not (isinstance(k, Integral) and 3 <= k <= 1000):
            raise InputError(f"k must be a whole number from 3 to 1000, not {k!r}")
        self.by, self.max_edf, self.k = by, max_edf, k

    def parts(self, arguments: Sequence[Argument]) -> list[Part]:
        variables = [argument.variable("numbers") for argument in arguments]
        name = f"{self.name}({', '.join(variable.name for variable in variables)})"
        columns = tuple(variable.column for variable in variables)
        shared: dict[str, Any] = {"kind": "smooth", "max_edf": self.max_edf, "k": self.k}
        if self.by is None:
            return [self._part(variables, name=name, columns=columns, **shared)]
        by = _by(self.by)
        shared["columns"] = (*columns, by.column)
        if by.levels is None:
            shared |= {"name": f"{name}:{by.name}", "by": Line(), "held": (1.0,), "spans": (by.name,)}
            return [self._part(variables, **shared)]
        # Each level's function has a mean of zero, so the levels need means of their own.
        return [_plain(by), *self._by_level(variables, by, name, shared)]

    def _by_level(self, variables: list[Variable], by: Variable, name: str, shared: Any) -> Iterator[Part]:
        assert by.levels is not None
        codes = np.unique(by.values).tolist()
        # A level with too few values for a curve keeps just its mean.
        enough = [
            c
            for c in codes
            if all(len(np.unique(each.values[by.values == c])) > len(variables) + 1 for each in variables)
        ]
        for code in enough or codes:
            own = {"name": f"{name}:{by.name}={by.levels[int(code)]}", "by": Levels(np.array([code]))}
            yield self._part(variables, held=(code,), **own, **shared)

    def _part(self, variables: list[Variable], **fields: Any) -> Part:
        raise NotImplementedError


class S(_Smooth):
    """A curve of one column, or a thin-plate spline of two or three.

    Args:
        by: One function for each level of this column; or, for numbers, a function that multiplies them.
        max_edf: A cap on the degrees of freedom.
        k: A fixed size for the basis, which otherwise grows as the data ask.
        family: The curve family. The other keywords, such as `period`, are its options.
    """

    name = "s"

    def __init__(
        self,
        by: Any = None,
        max_edf: float | None = None,
        k: int | None = None,
        family: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(by, max_edf, k)
        self.family, self.options = family, options

    def parts(self, arguments: Sequence[Argument]) -> list[Part]:
        _count(arguments, 1, 3)
        return super().parts(arguments)

    def _part(self, variables: list[Variable], **fields: Any) -> Part:
        fields["parameters"] = (fields["name"],)
        if "bs" in self.options:
            raise InputError(
                "there is no option bs; use period= for a cyclic spline, and re() for a random effect"
            )
        if len(variables) > 1:
            if self.family not in (None, "thin-plate"):
                raise InputError("a function of several columns is a thin-plate spline, or te()")
            plate: Any = rgcv.family("thin-plate", **self.options)
            fields["k"] = self.k or plate.knots
            return Surface(family="thin-plate", limit="a plane", scales=plate.scales, **fields)
        curve: Any = rgcv.family(self.family or "spline", **self.options)
        if type(curve) is not Spline and not (self.by is self.max_edf is self.k is None):
            raise InputError("by, max_edf and k are for splines only")
        periodic = getattr(curve, "period", None) is not None
        if self.by is None and not periodic:
            fields |= {"spans": (variables[0].name,), "extends": True}
        return Curve(
            family=curve.name, curve=curve, limit="flat" if periodic else "a straight line", **fields
        )


class Te(_Smooth):
    """A tensor product of splines in two or three columns, with one h for each. The options are those of `s`."""

    name = "te"
    pure = False

    def parts(self, arguments: Sequence[Argument]) -> list[Part]:
        _count(arguments, 2, 3)
        return super().parts(arguments)

    def _part(self, variables: list[Variable], **fields: Any) -> Part:
        if self.by is None and not self.pure:
            fields["spans"] = tuple(variable.name for variable in variables)
        parameters = tuple(f"{fields['name']} along {variable.name}" for variable in variables)
        return Tensor(family="tensor", parameters=parameters, pure=self.pure, **fields)


class Ti(Te):
    """The interaction alone: `te` without the columns' own effects."""

    name = "ti"
    pure = True


@dataclass(frozen=True)
class Re:
    """A random intercept for each group; with a second column, or `by`, a random slope in that."""

    name: ClassVar[str] = "re"
    by: Any = None

    def parts(self, arguments: Sequence[Argument]) -> list[Part]:
        arguments = [*arguments, *([] if self.by is None else [self.by])]
        _count(arguments, 1, 2)
        variables = [arguments[0].variable("groups"), *(_by(slope, "numbers") for slope in arguments[1:])]
        name = f"re({', '.join(variable.name for variable in variables)})"
        part = RandomEffect(
            name=name,
            kind="random",
            family="random",
            columns=tuple(variable.column for variable in variables),
            parameters=(name,),
            held=(1.0,) * len(variables[1:]),
            limit="zero",
        )
        return [part]


@dataclass(frozen=True)
class Ar:
    """Errors that follow a first-order autoregression along a column; with `by`, within each of its groups."""

    name: ClassVar[str] = "ar"
    by: Any = None

    def parts(self, arguments: Sequence[Argument]) -> list[Autoregressive]:
        if len(arguments) != 1:
            raise InputError("it takes the column of times, and perhaps by= the groups")
        variables = [arguments[0].variable("numbers"), *([] if self.by is None else [_by(self.by, "groups")])]
        return [Autoregressive(name=variables[0].name, columns=tuple(each.column for each in variables))]
