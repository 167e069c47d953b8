"""Compiled loops of the classic denoisers.

Grids are flat, so a move along any axis is a shift by that axis's stride. Loops run from zero over
slices, the form that LLVM vectorises.
"""

import numpy as np

from rgcv_framework.contracts.arrays import Array

from .lanes import inner, kernel

ZERO, ONE = np.float32(0), np.float32(1)
#: exp(-x) is taken as (1 - x / 2^k)^(2^k), which is within 0.0003 of it and needs only k squarings.
SQUARINGS = 10
#: A floor on the base keeps that power clear of subnormal numbers, which are slow.
LOWEST_BASE = np.float32(1 - 50 / 2**SQUARINGS)
#: Keeps a strength or weight of zero from dividing by zero.
TINY = 1e-12


@inner
def _add_scaled(total: Array, values: Array, factor: np.float32) -> None:
    for i in range(min(total.size, values.size)):
        total[i] += factor * values[i]


@inner
def _add_product(total: Array, first: Array, second: Array) -> None:
    for i in range(first.size):
        total[i] += first[i] * second[i]


@kernel
def add_filtered(total: Array, rows: Array, taps: Array, spacing: int) -> None:
    """Add each row's circular correlation with taps that lie `spacing` apart."""
    length = rows.shape[1]
    for row in range(len(rows)):
        for k in range(len(taps)):
            shift = k * spacing % length
            _add_scaled(total[row], rows[row, shift:], taps[k])
            _add_scaled(total[row, length - shift :], rows[row], taps[k])


@inner
def _add_divergence(fit: Array, noisy: Array, field: Array, strides: Array) -> None:
    for i in range(fit.size):
        fit[i] = noisy[i]
    for axis in range(len(strides)):
        _add_scaled(fit, field[axis], ONE)
        _add_scaled(fit[strides[axis] :], field[axis], -ONE)


@kernel
def total_variation(noisy: Array, grid: Array, strides: Array, weight: float, iterations: int) -> Array:
    """Beck and Teboulle's (2009) fast gradient projection on the dual field."""
    size, dimensions = noisy.size, len(grid)
    field = np.zeros((dimensions, size), np.float32)
    ahead = np.zeros((dimensions, size), np.float32)
    fit, scale = np.zeros(size, np.float32), np.zeros(size, np.float32)
    step, radius = np.float32(1 / (4 * dimensions)), np.float32(max(weight, TINY))
    for iteration in range(iterations):
        _add_divergence(fit, noisy, ahead, strides)
        scale[:] = 0
        for axis in range(dimensions):
            stride, component = strides[axis], ahead[axis]
            following = fit[stride:]
            for i in range(following.size):
                component[i] += step * (following[i] - fit[i])
            period = stride * grid[axis]
            for end in range(period, size + 1, period):  # Nothing flows across the edge.
                component[end - stride : end] = 0
            _add_product(scale, component, component)
        for i in range(size):
            scale[i] = radius / max(np.sqrt(scale[i]), radius)
        momentum = np.float32(iteration / (iteration + 3))
        for axis in range(dimensions):
            component, previous = ahead[axis], field[axis]
            for i in range(size):
                projected = component[i] * scale[i]
                component[i] = projected + momentum * (projected - previous[i])
                previous[i] = projected
    _add_divergence(fit, noisy, field, strides)
    return fit


@kernel
def nonlocal_means(planes: Array, shifts: Array, strides: Array, radius: int, strength: float) -> Array:
    """Non-local means of padded planes with unit noise. Each shift also serves its opposite."""
    channels, size = planes.shape
    side = 2 * radius + 1
    per_sample = np.float32(1 / (channels * side ** len(strides)))
    decay = np.float32(1 / (max(strength, TINY) ** 2 * 2**SQUARINGS))
    centre = radius * strides.sum()
    total, mass = planes.copy(), np.ones(size, np.float32)
    distance, spare = np.zeros(size, np.float32), np.zeros(size, np.float32)
    for shift in shifts:
        distance[:] = 0
        for channel in range(channels):
            here, there = planes[channel], planes[channel, shift:]
            for i in range(there.size):
                difference = here[i] - there[i]
                distance[i] += difference * difference
        for stride in strides:
            spare[:] = 0
            for k in range(side):
                _add_scaled(spare, distance[k * stride :], ONE)
            distance, spare = spare, distance
        weights = distance[: size - shift - 2 * centre]
        for i in range(weights.size):
            weight = max(ONE - decay * max(weights[i] * per_sample - np.float32(2), ZERO), LOWEST_BASE)
            for _ in range(SQUARINGS):
                weight *= weight
            weights[i] = weight
        for near, far in ((centre, centre + shift), (centre + shift, centre)):
            _add_scaled(mass[near:], weights, ONE)
            for channel in range(channels):
                _add_product(total[channel, near:], weights, planes[channel, far:])
    for channel in range(channels):
        for i in range(size):
            total[channel, i] /= mass[i]
    return total
