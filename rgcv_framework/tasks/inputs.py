"""Checks on the arrays that users pass."""

from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from ..contracts.arrays import Array, Mask
from ..contracts.errors import InputError

#: The most values held in memory at once; larger images go in as Dask arrays.
MOST_VALUES = 2**28
FEWEST_VALUES = 4
# Beyond these magnitudes, the fourth powers that the statistics need overflow or vanish.
LARGEST, SMALLEST = 1e60, 1e-60


class Observations(NamedTuple):
    y: Array
    weights: Array | None
    mask: Mask | None
    constant: bool


def real_array(values: Any, name: str) -> Array:
    """A new array of floats, with NaN for anything masked."""
    size = getattr(values, "size", 0)
    if isinstance(size, int) and size > MOST_VALUES:
        raise InputError(
            f"{name} has {size:,} values, over the limit of {MOST_VALUES:,}; pass a large image as a Dask array"
        )
    if type(values).__module__.startswith("dask"):
        values = values.compute()  # NumPy's own conversion would drop a mask
    try:
        if np.iscomplexobj(values):
            raise TypeError("it is complex")
        with np.errstate(over="raise"):
            if isinstance(values, np.ma.MaskedArray):
                return np.ascontiguousarray(np.ma.filled(values.astype(float), np.nan))
            return np.array(values, dtype=float, order="C")
    except (TypeError, ValueError, ArithmeticError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from error


def shape_of(values: Any, name: str) -> tuple[int, ...]:
    try:
        return tuple(np.shape(values))
    except ValueError as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from error


def positive(value: Any, name: str) -> float:
    number = value[()] if isinstance(value, np.ndarray) else value
    if not (isinstance(number, Real) and SMALLEST < float(number) < LARGEST):
        shown = f"an array of shape {value.shape}" if getattr(value, "ndim", 0) else repr(value)
        raise InputError(f"{name} must be a positive number, not {shown}")
    return float(number)


def loss_weights(values: Any, name: str, shape: tuple[int, ...]) -> Array:
    """Weights or a focus: shaped like y, finite and not negative."""
    array = real_array(values, name)
    if array.shape != shape:
        raise InputError(f"{name} has shape {array.shape}, but the data have shape {shape}")
    if not (np.isfinite(array).all() and array.min() >= 0):
        raise InputError(f"{name} must be finite and not negative")
    if not SMALLEST < array.max() < LARGEST:
        raise InputError(
            f"{name} must be positive somewhere, and between {SMALLEST:g} and {LARGEST:g} at its largest"
        )
    return array


def observations(y: Any, weights: Any) -> Observations:
    """Read-only data with the gaps marked, and filled by the mean."""
    values = real_array(y, "y")
    if values.size < FEWEST_VALUES:
        raise InputError(
            f"at least {FEWEST_VALUES} values are needed, but the data have shape {values.shape}"
        )
    precisions = None if weights is None else loss_weights(weights, "weights", values.shape)
    low, high = values.min(), values.max()
    mask = None
    if np.isnan(low) or (precisions is not None and precisions.min() == 0):
        mask = ~np.isnan(values) if precisions is None else ~np.isnan(values) & (precisions > 0)
        observed = values[mask]
        if observed.size < FEWEST_VALUES:
            raise InputError(
                f"at least {FEWEST_VALUES} values are needed, but all except {observed.size} are missing"
            )
        low, high = observed.min(), observed.max()
    if np.isinf(low) or np.isinf(high):
        raise InputError("the data hold infinite values; mark missing ones with NaN")
    if max(-low, high) > LARGEST or 0 < high - low < SMALLEST:
        raise InputError(
            f"the data must vary on a scale between {SMALLEST:g} and {LARGEST:g}; change their units"
        )
    if mask is not None:
        values[~mask] = low if low == high else observed.mean()
        precisions = mask.astype(float) if precisions is None else precisions * mask
    values.flags.writeable = False
    return Observations(values, precisions, mask, bool(low == high))


def positions(x: Any, shape: tuple[int, ...]) -> Array:
    array = real_array(x, "x")
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if len(shape) != 1 or array.ndim not in (1, 2) or len(array) != shape[0]:
        raise InputError(
            f"x must have shape (n,) or (n, d) and y shape (n,), but they have {array.shape} and {shape}"
        )
    if not np.abs(array).max() < LARGEST:
        raise InputError(f"x must be finite, and below {LARGEST:g} in size")
    return array


def bounds_array(bounds: Any, name: str = "bounds") -> Array:
    if isinstance(bounds, range):
        if len(bounds) < 2 or min(bounds[0], bounds[-1]) < 0:
            raise InputError(f"{name} must hold at least two integers, and no negative one, not {bounds!r}")
        return np.sort([float(bounds[0]), float(bounds[-1])])
    if isinstance(bounds, list | tuple) and any(isinstance(each, range) for each in bounds):
        raise InputError(f"{name} may be a range only for a single parameter, not {bounds!r}")
    array = real_array(bounds, name)
    if array.ndim not in (1, 2) or array.shape[-1] != 2:
        raise InputError(f"{name} must be (low, high), or one such pair for each parameter, not {bounds!r}")
    low, high = array.T
    if not (np.all(low > 0) and np.all(np.isfinite(high))):
        raise InputError(f"{name} must be positive and finite, not {array.tolist()}")
    if np.any(low >= high):
        raise InputError(f"{name} must be (low, high) with low below high, not {array.tolist()}")
    return array


def channel_axis(axis: Any, dimensions: int) -> int | None:
    if axis is None:
        return None
    if not (isinstance(axis, Integral) and -dimensions <= int(axis) < dimensions):
        raise InputError(f"channel_axis is {axis!r}, but the data have {dimensions} axes")
    return int(axis) % dimensions
