"""Sorting the rows by one column, which several steps of one call need."""

import weakref
from dataclasses import dataclass

import numpy as np

from .arrays import Array, chunks


@dataclass(frozen=True, eq=False)
class Sorting:
    """`order` is the stable `argsort(x)`, and `values` the sorted x. None of them may be changed."""

    x: Array
    order: Array
    values: Array


_held: "weakref.WeakValueDictionary[int, Sorting]" = weakref.WeakValueDictionary()


def sorting(x: Array) -> Sorting:
    """For as long as the caller holds the result, an equal x is not sorted again."""
    if found := _find(x):
        return found
    found = _held[len(x)] = Sorting(x, *_in_order(x))
    found.order.flags.writeable = found.values.flags.writeable = False
    return found


def sorted_values(x: Array) -> Array:
    """`np.sort(x)`, which may be shared and so must not be changed."""
    return found.values if (found := _find(x)) else np.sort(x)


def _find(x: Array) -> Sorting | None:
    found = _held.get(len(x))
    return found if found and np.array_equal(found.x[:8], x[:8]) and np.array_equal(found.x, x) else None


def _in_order(x: Array) -> tuple[Array, Array]:
    """Sorting integers that carry their row is several times faster than `argsort`."""
    row_bits, low = len(x).bit_length(), x.min()
    span, order = x.max() - low or 1.0, np.arange(len(x))
    for part in chunks(len(x)):
        order[part] |= ((x[part] - low) / span * 2.0 ** (62 - row_bits)).astype(np.int64) << row_bits
    order.sort()
    shared = np.zeros(len(x) + 1, dtype=bool)
    for part in chunks(len(x) - 1):
        shared[1:-1][part] = (order[1:][part] ^ order[:-1][part]) >> row_bits == 0
    order &= 2**row_bits - 1
    values = x.take(order)
    if np.any(values[1:] < values[:-1]):
        # Only values that share an integer can be out of order, and they are usually few.
        places = np.flatnonzero(shared[1:] | shared[:-1])
        mended = places[np.argsort(values[places], kind="stable")]
        order[places], values[places] = order[mended], values[mended]
    return order, values
