"""Independent random streams, so that no answer depends on the order in which work is done."""

from dataclasses import dataclass
from enum import IntEnum
from numbers import Integral

import numpy as np

from ..contracts.arrays import Array
from ..contracts.errors import InputError

# People simulate their noise with default_rng(0) or its children, and a probe must never equal it.
SPAWN_KEY = 0x72676376


class Stream(IntEnum):
    PROBE = 0
    PARTNER = 1
    GROUPS = 2
    LEVELS = 3
    MULTIPLIERS = 4
    SAMPLE = 5
    CHECK = 6
    ROWS = 7
    TRUTHS = 8
    SOLUTION = 20


@dataclass(frozen=True)
class Streams:
    seed: int

    @classmethod
    def from_option(cls, rng: object) -> "Streams":
        if rng is None or isinstance(rng, np.random.Generator | np.random.SeedSequence):
            return cls(int(np.random.default_rng(rng).integers(2**63)))
        if isinstance(rng, Integral) and int(rng) >= 0:
            return cls(int(rng))
        raise InputError(f"rng must be a non-negative integer or a numpy Generator, not {rng!r}")

    def generator(self, stream: Stream, index: int = 0) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(SPAWN_KEY, stream, index)))


def even_shares(rng: np.random.Generator, count: int) -> Array:
    """The middles of `count` equal slices of (0, 1), shuffled. They give steadier quantiles than random draws."""
    return np.asarray((rng.permutation(count) + 0.5) / count)
