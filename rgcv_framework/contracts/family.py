"""Families, the smoothers that they bind, and the capabilities that a smoother may add.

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

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import ClassVar, Protocol, runtime_checkable

from .arrays import Array, Bounds, H
from .design import Design
from .verdict import Finding


@runtime_checkable
class Smoother(Protocol):
    """A family bound to one design."""

    @property
    def bounds(self) -> Bounds:
        """The default range of h: `(low, high)`, or one pair per parameter."""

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

    Attributes:
        linear: Whether `apply` is linear in v. None lets the engine find out.
        handles_missing: It ignores and fills samples outside `design.mask`. Otherwise the engine fills
            them from their neighbours before each product.
        thread_safe: The engine may call it from several threads without being asked to.
        costly: A product is dear, as with an iterative solve, so large data get few probes and few nodes.
        smooth_in_h: False if A_h is a step function of h, so that nothing may be interpolated.
        limit: What the fit has become at the upper default bound, such as "a straight line".
            A choice there is then an answer, not a failed search.
        floors: For each parameter, the same for the lower default bound, or None.
        parameter_names: What the verdict calls each parameter.
        period: On a grid, the least shift, in samples, that only shifts the fit; chunks start at multiples of it.
        perturbation: For a nonlinear smoother, the size of the finite difference, relative to the noise.
        tail_bias: For a nonlinear smoother, the typical share by which its criterion understates the noise,
            for each unit of the noise's kurtosis. The default suits thresholds and total variation.
    """

    linear: bool | None = None
    handles_missing: bool = False
    thread_safe: bool = False
    costly: bool = False
    smooth_in_h: bool = True
    limit: str | None = None
    floors: Sequence[str | None] = ()
    parameter_names: Sequence[str] = ()
    period: int = 1
    perturbation: float = 0.01
    tail_bias: float = 0.25

    @classmethod
    def of(cls, smoother: object) -> "Traits":
        return cls(**{f.name: getattr(smoother, f.name) for f in fields(cls) if hasattr(smoother, f.name)})


@runtime_checkable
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


@runtime_checkable
class Blocked(Protocol):
    def apply_block(self, block: Array, h: H) -> Array:
        """`apply` for each `block[i]`, at less than the cost of a loop."""


@runtime_checkable
class Pathwise(Protocol):
    def path(self, v: Array) -> Callable[[H], Array]:
        """Do the work that does not depend on h once, and return `h -> apply(v, h)`.

        The path serves the search only, so an iterative solver may be looser along it than in `apply`.
        """


@runtime_checkable
class HasTrace(Protocol):
    def trace(self, h: H) -> float:
        """tr A_h."""


@runtime_checkable
class HasDiagonal(Protocol):
    def diagonal(self, h: H) -> Array:
        """The diagonal of A_h, shaped like y."""


@runtime_checkable
class HasLikelihood(Protocol):
    def log_det(self, h: H) -> tuple[float, int]:
        """For I - A_h: the log of the product of its non-zero eigenvalues, and how many are zero."""


@runtime_checkable
class LeavesOneOut(Protocol):
    """For a smoother whose leave-one-out fits do not follow from its diagonal."""

    def leave_one_out(self, v: Array, h: H) -> Array:
        """Each sample's fit from all the others."""


@runtime_checkable
class SweepsLeaveOneOut(Protocol):
    """For a step function of h, whose global minimum no grid would find."""

    def best_leave_one_out(self, v: Array, loss_weights: Array, low: float, high: float) -> float:
        """The h in [low, high] that minimises `sum(loss_weights * (v - leave_one_out(v, h)) ** 2)`."""


@runtime_checkable
class Predicts(Protocol):
    def predict(self, v: Array, h: H, x: Array, derivative: int = 0) -> Array:
        """The fit to v, or a derivative of it, at new points x."""


@runtime_checkable
class Solves(Protocol):
    def solve(self, v: Array, h: H) -> Array:
        """The recovered unknown of an inverse problem, whose image is `apply(v, h)`."""


@runtime_checkable
class Local(Protocol):
    """For grids: the family may be bound to parts of the data, with the same meaning of h."""

    def reach(self, h: H) -> int:
        """How many samples away a value still matters to the fit."""


@runtime_checkable
class HasSteps(Protocol):
    def steps(self, low: float, high: float) -> Array:
        """For a step function of h: the start of every step that meets [low, high], in order."""


@runtime_checkable
class Anisotropic(Protocol):
    def per_axis(self) -> Smoother:
        """The same smoother with one h for each axis; used when `bounds` has several pairs."""


@runtime_checkable
class Grows(Protocol):
    def grow(self, v: Array, h: H) -> Smoother | None:
        """A smoother with a larger basis if this one's limits the fit to v near h, else None."""


@runtime_checkable
class Reports(Protocol):
    def findings(self, h: H) -> list[Finding]:
        """What the user should know about the fit at h, such as a solver that did not converge."""
