"""The structure of smoothers that solve an inverse problem iteratively."""

from typing import Protocol

from .arrays import Array


class StandardForm(Protocol):
    """A_h v = K x, where x minimises `sum w (K x - v)^2 + h |x|^2`. One Krylov run then serves every h."""

    def forward(self, unknowns: Array) -> Array:
        """K times each row; the rows of the result are flattened like y."""

    def adjoint(self, values: Array) -> Array:
        """The transpose of K times each row."""
