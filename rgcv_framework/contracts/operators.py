"""Capabilities of smoothers that solve an inverse problem iteratively."""

from typing import Protocol, runtime_checkable

from .arrays import Array


@runtime_checkable
class StandardForm(Protocol):
    """A_h v = K x, where x minimises `sum w (K x - v)^2 + h |x|^2`. One Krylov run then serves every h."""

    def forward(self, unknowns: Array) -> Array:
        """K times each row; the rows of the result are flattened like y."""

    def adjoint(self, values: Array) -> Array:
        """The transpose of K times each row."""


@runtime_checkable
class Walks(Protocol):
    """Products grow dear far from some h, so `regularize` walks outwards from there instead of scanning the range."""

    @property
    def first_h(self) -> float: ...

    def has_failed(self, h: float) -> bool:
        """Whether a solve at this h did not converge."""
