"""Families, the smoothers that they bind, and the traits that a smoother may declare.

A complete family:

    class Blend:
        name = "blend"

        def bind(self, design):
            return self

        bounds = (0.01, 100.0)

        def apply(self, v, h):
            return (v + h * v.mean()) / (1 + h)

No method may modify its arguments.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, ClassVar, Protocol, runtime_checkable

import numpy as np

from .arrays import Array, Bounds, H
from .design import Design


@runtime_checkable
class Smoother(Protocol):
    """A family bound to one design."""

    @property
    def bounds(self) -> Bounds:
        """The default range of h: `(low, high)`, one pair per parameter, or a `range` if h is an integer."""

    def apply(self, v: Array, h: H) -> Array:
        """A_h v, shaped like v."""


@runtime_checkable
class Family(Protocol):
    """Takes its options as keywords; raises `InputError` from `bind` for a design that it cannot serve."""

    name: ClassVar[str]

    def bind(self, design: Design) -> Smoother: ...


@dataclass(frozen=True)
class Traits:
    """Optional attributes of a smoother, with the values assumed in their absence.

    An attribute of such a name that holds another kind of value is the smoother's own business, and is ignored.

    Attributes:
        linear: Whether `apply` is linear in v. None lets the engine find out.
        handles_missing: It ignores and fills samples outside `design.mask`. Otherwise the engine fills
            them from their neighbours before each product.
        thread_safe: The engine may call it from several threads without being asked to.
        costly: A product is dear, as with an iterative solve, so large data get few probes and few nodes.
        smooth_in_h: False if A_h is a step function of h, so that nothing may be interpolated.
        falling: For one parameter, a smaller h smooths more. The engine finds that out if it tries the smoother.
        limit: What the fit has become at the upper default bound, such as "a straight line".
            A choice there is then an answer, not a failed search.
        floors: For each parameter, the same for the lower default bound, or None.
        parameter_names: What the verdict calls each parameter.
        any_shape: On a grid it may be tried on parts of the data, though it has no `reach`.
        least_crop: For a nonlinear inverse problem on an image, h may be chosen on a crop with sides of this
            length or more.
        erases_texture: An inverse problem's solutions are smoother than the truth at every h, so that the choice
            should not rest on simulations from them alone.
        first_h: With `has_failed`: products grow dear far from this h, so the search walks outwards from it.
        period: On a grid, the least shift, in samples, that only shifts the fit; chunks start at multiples of it.
        perturbation: For a nonlinear smoother, the size of the finite difference, relative to the noise.
            With `linear = False` it vouches that the smoother is continuous, which is otherwise tested.
        tail_bias: For a nonlinear smoother, the typical share by which its criterion understates the noise,
            for each unit of the noise's kurtosis. The default suits thresholds and total variation.
    """

    linear: bool | None = None
    handles_missing: bool = False
    thread_safe: bool = False
    costly: bool = False
    smooth_in_h: bool = True
    falling: bool = False
    limit: str | None = None
    floors: Sequence[str | None] = ()
    parameter_names: Sequence[str] = ()
    any_shape: bool = False
    least_crop: int | None = None
    erases_texture: bool = False
    first_h: float | None = None
    period: int = 1
    perturbation: float = 0.01
    tail_bias: float = 0.25

    @classmethod
    def of(cls, smoother: object) -> "Traits":
        found: dict[str, Any] = {f.name: getattr(smoother, f.name, None) for f in fields(cls)}
        return cls(**{name: value for name, value in found.items() if _is_trait(name, value)})


def _is_trait(name: str, value: Any) -> bool:
    match name:
        case "limit":
            return isinstance(value, str)
        case "floors" | "parameter_names":
            return isinstance(value, list | tuple) and all(isinstance(item, str | None) for item in value)
        case "period" | "least_crop":
            return isinstance(value, Integral) and int(value) > 0
        case "first_h" | "perturbation":
            return isinstance(value, Real) and 0 < float(value) < np.inf
        case "tail_bias":
            return isinstance(value, Real)
    return isinstance(value, Integral | np.bool_) and value in (0, 1)


class Spectral(Protocol):
    """A_h = Q diag(a(h)) Q'W for a fixed basis Q, of any rank, with Q'WQ = I (W holds the weights).

    Coefficients of (nearly) equal gain may be pooled in groups.
    """

    @property
    def group_sizes(self) -> Array:
        """The number of coefficients in each group."""

    def analyze(self, v: Array) -> Array:
        """The coefficients Q'W v, in any shape."""

    def synthesize(self, coefficients: Array, h: H) -> Array:
        """Q diag(a(h)) times the coefficients."""

    def gains(self, h: H) -> Array:
        """a(h) for each group; exactly 1 where nothing is ever penalised."""

    def pool(self, first: Array, second: Array) -> Array:
        """The sum of `first * second`, two sets of coefficients, over each group."""
