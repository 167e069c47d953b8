"""The functions of x of which terms are made. They hold no data, so a model can be saved with them."""

import functools
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np

from rgcv_framework.contracts.arrays import Array

from ..curves.bspline import SplineBasis
from ..solvers.rows import Rows, scattered
from ..surfaces.sites import kernel, planes


@dataclass(frozen=True, eq=False)
class Storable:
    """x is `(m, c)`, with the columns that these functions read."""

    kind: ClassVar[str]

    def at(self, x: Array) -> Any:
        """`Rows`, or a dense or sparse matrix."""
        raise NotImplementedError

    def unresolved(self, x: Array) -> Array:
        """The prior's variance, at h = 1, that these functions leave out."""
        return np.zeros(len(x))

    def state(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {"kind": self.kind} | {
            name: value.state() if isinstance(value, Storable) else value for name, value in values.items()
        }


@dataclass(frozen=True, eq=False)
class Line(Storable):
    kind = "line"
    origin: float = 0.0
    span: float = 1.0

    def at(self, x: Array) -> Rows:
        return Rows(np.zeros(len(x), dtype=np.int32), (x - self.origin) / self.span, 1)


@dataclass(frozen=True, eq=False)
class Levels(Storable):
    """An indicator for each of these sorted codes."""

    kind = "levels"
    codes: Array

    def at(self, x: Array) -> Rows:
        first = np.minimum(np.searchsorted(self.codes, x[:, 0]), len(self.codes) - 1).astype(np.int32)
        return Rows(first, (self.codes[first, None] == x).astype(float), len(self.codes))

    def unresolved(self, x: Array) -> Array:
        return 1 - self.at(x).local[:, 0]


@dataclass(frozen=True, eq=False)
class Splines(Storable):
    """Cubic B-splines in `(x - centre) / span`, which is 1 from the first knot to the last."""

    kind = "splines"
    knots: Array
    centre: float
    span: float
    periodic: bool = False

    @functools.cached_property
    def _basis(self) -> SplineBasis:
        return SplineBasis(self.knots)

    def _scaled(self, x: Array) -> Array:
        scaled = (x[:, 0] - self.centre) / self.span
        return np.asarray(self.knots[0] + (scaled - self.knots[0]) % 1 if self.periodic else scaled)

    def at(self, x: Array) -> Rows:
        return Rows(*self._basis.local(self._scaled(x)), self._basis.size)

    def unresolved(self, x: Array) -> Array:
        return self.span**3 * self._basis.unresolved(self._scaled(x))


@dataclass(frozen=True, eq=False)
class Kernels(Storable):
    """The planes, and a thin plate's kernel at each knot, in `(x - centre) / spans`."""

    kind = "kernels"
    knots: Array
    centre: Array
    spans: Array

    def at(self, x: Array) -> Array:
        points = (x - self.centre) / self.spans
        return np.hstack([planes(points), kernel(points, self.knots)])


@dataclass(frozen=True, eq=False)
class Product(Storable):
    """Each of the `first` functions times each of the `last`, which read the last column."""

    kind = "product"
    first: Storable
    last: Storable

    def at(self, x: Array) -> Any:
        first, last = self.first.at(x[:, :-1]), self.last.at(x[:, -1:])
        if isinstance(first, np.ndarray):
            return first * last.local
        if isinstance(first, Rows):
            if last.size == 1:
                return first._replace(local=first.local * last.local)
            first = first.matrix()
        width = len(first.data) // max(len(x), 1)
        columns = first.indices.reshape(-1, width, 1) * last.size + last.columns()[:, None]
        values = first.data.reshape(-1, width, 1) * last.local[:, None]
        return scattered(columns, values.reshape(len(x), -1), first.shape[1] * last.size)

    def unresolved(self, x: Array) -> Array:
        return np.asarray(
            self.first.unresolved(x[:, :-1]) * np.sum(self.last.at(x[:, -1:]).local ** 2, axis=1)
        )


KINDS = {kind.kind: kind for kind in (Line, Levels, Splines, Kernels, Product)}


def restored(state: dict[str, Any]) -> Storable:
    """The inverse of `Storable.state`."""

    def value(item: Any) -> Any:
        return restored(item) if isinstance(item, dict) else np.array(item, float) if np.ndim(item) else item

    return KINDS[state["kind"]](**{name: value(item) for name, item in state.items() if name != "kind"})
