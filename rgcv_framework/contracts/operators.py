"""The structure of smoothers that solve an inverse problem iteratively."""

from typing import NamedTuple, Protocol

import numpy as np

from .arrays import Array
from .layout import Layout

#: What an operator passes is measured on random unknowns with about this many values in all, and within these counts.
IMAGE_VALUES, IMAGES = 2**15, (4, 128)


class StandardForm(Protocol):
    """A_h v = K x, where x minimises `sum w (K x - v)^2 + h |x|^2`. One Krylov run then serves every h."""

    def forward(self, unknowns: Array) -> Array:
        """K times each row; the rows of the result are flattened like y."""

    def adjoint(self, values: Array) -> Array:
        """The transpose of K times each row."""


class Images(NamedTuple):
    """What an operator makes of random unknowns, one in each row: of `white` ones, and of random `walks`.

    Attributes:
        is_smooth: Whether the penalty is one on roughness, which costs a walk less than a white unknown.
    """

    white: Array
    walks: Array
    is_smooth: bool


def random_unknowns(layout: Layout, size: int) -> Array:
    """White ones and their running sums, `(2, count, size)`."""
    count = int(np.clip(IMAGE_VALUES // max(size, layout.size), *IMAGES))
    white = layout.generator().standard_normal((count, size))
    return np.array([white, white.cumsum(axis=1)])
