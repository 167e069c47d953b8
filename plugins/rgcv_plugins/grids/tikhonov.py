"""Tikhonov (Whittaker) smoothing on a grid."""

from dataclasses import dataclass
from numbers import Integral
from typing import ClassVar

from rgcv_framework import Design, InputError
from rgcv_framework.contracts.family import Smoother

from .basis import GridBasis
from .tikhonov_filter import TikhonovFilter


@dataclass(frozen=True)
class Tikhonov:
    """`(I + h L^order)^-1` on a grid, where L is the negative Laplacian.

    With gaps or weights it is `(W + h L^order)^-1 W`, which fills the gaps.

    Args:
        order: 1 penalises slope, 2 curvature.
        boundary: "reflect" or "periodic".
        per_axis: Choose one h for each axis; the penalty is then `(sum h_j^(1/order) L_j)^order`.
    """

    name: ClassVar[str] = "tikhonov"
    order: int = 2
    boundary: str = "reflect"
    per_axis: bool = False

    def bind(self, design: Design) -> Smoother:
        if not (isinstance(self.order, Integral) and 1 <= self.order <= 6):
            raise InputError(f"order must be a whole number from 1 to 6, not {self.order!r}")
        complete = TikhonovFilter(GridBasis(design, self.boundary), self.order)
        if design.weights is None:
            return complete.per_axis() if self.per_axis else complete
        from .tikhonov_weighted import with_weights

        return with_weights(complete, design, design.weights, self.per_axis)
