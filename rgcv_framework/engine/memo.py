"""Products that are kept while a run lasts, since a search under another reading of the noise repeats many."""

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np

from ..contracts.arrays import Array, H, key_of

MOST_VALUES = 2**24


class Memo:
    """Of one smoother. Once it is full, further products are only counted."""

    def __init__(self, smoother: object) -> None:
        self.smoother = smoother
        #: How many products the smoother has had to compute.
        self.calls = 0
        self._room = MOST_VALUES
        self._kept: dict[bytes, Array] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {"smoother": None, "calls": 0, "_room": 0, "_kept": {}}

    def product(self, apply: Callable[[Array, H], Array], v: Array, h: H) -> Array:
        key = hashlib.sha256(np.ascontiguousarray(v).data).digest() + key_of(h)
        if key in self._kept:
            return self._kept[key].copy()
        self.calls += 1
        result = apply(v, h)
        if v.size <= self._room:
            self._kept[key], self._room = result.copy(), self._room - v.size
        return result

    def close(self) -> None:
        self.smoother, self._kept = None, {}
