"""Compiled loops of `local`. A target's run starts at the source `starts[row]`, and at `ends[row]` in flat arrays."""

import numpy as np

from rgcv_framework.contracts.arrays import Array

from ..compiling import compiler

#: A power of x that the lower ones explain but for this share is rounding, and is left out of the fit.
SINGULAR = 1e-20
#: The negative lobes of a kernel may cancel at most this share of its positive weight.
MOST_CANCELLED = 0.5

compiled = compiler(fastmath={"reassoc", "contract"})


@compiled
def fill_offsets(
    sources: Array, targets: Array, scale: float, starts: Array, ends: Array, offsets: Array
) -> None:
    for row in range(len(targets)):
        run, near, target = offsets[ends[row] : ends[row + 1]], sources[starts[row] :], targets[row]
        for i in range(len(run)):
            run[i] = (near[i] - target) * scale


@compiled
def scattered(entries: Array, starts: Array, ends: Array, columns: int) -> Array:
    matrix = np.zeros((len(starts), columns))
    for row in range(len(starts)):
        run, line = entries[ends[row] : ends[row + 1]], matrix[row, starts[row] :]
        for i in range(len(run)):
            line[i] = run[i]
    return matrix


@compiled
def limit_lobes(heights: Array, masses: Array, starts: Array, ends: Array) -> None:
    for row in range(len(starts)):
        run, mass = heights[ends[row] : ends[row + 1]], masses[starts[row] :]
        allowed = cancelled = 0.0
        for i in range(len(run)):
            allowed += MOST_CANCELLED * max(run[i], 0.0) * mass[i]
            cancelled -= min(run[i], 0.0) * mass[i]
        kept = _ratio(min(allowed, cancelled), cancelled)
        for i in range(len(run)):
            run[i] *= kept if run[i] < 0 else 1.0


@compiled
def fit_polynomials(
    offsets: Array,
    heights: Array,
    masses: Array,
    starts: Array,
    ends: Array,
    degree: int,
    own: Array,
    inflation: Array,
) -> None:
    """Turn the offsets into entries. Orthogonal polynomials stay accurate where the moment equations are not."""
    for row in range(len(starts)):
        u, height = offsets[ends[row] : ends[row + 1]], heights[ends[row] : ends[row + 1]]
        mass = masses[starts[row] :]
        total = first = crowd = 0.0
        for i in range(len(u)):
            weight = height[i] * mass[i]
            total += weight
            first += weight * u[i]
            crowd += weight * mass[i]
        # The polynomials are 1, `u - mean` and `(u - tilt) * (u - mean) - level`.
        constant = _ratio(1.0, total)
        mean, norm, third = first * constant, 0.0, 0.0
        scale = slope = bend = tilt = level = 0.0
        supported = total > 0
        if degree > 0:
            for i in range(len(u)):
                square = height[i] * mass[i] * (u[i] - mean) ** 2
                norm += square
                third += square * u[i]
            scale = _ratio(1.0, norm) if norm > SINGULAR * (norm + first * mean) else 0.0
            slope, tilt, level = -mean * scale, third * scale, norm * constant
            supported &= scale > 0 or abs(mean) <= 1e-6
        # Past a polynomial that was left out, the higher one is rounding too.
        if degree > 1 and scale > 0:
            norm = before = 0.0
            for i in range(len(u)):
                before += height[i] * mass[i] * (u[i] * (u[i] - mean)) ** 2
                norm += height[i] * mass[i] * ((u[i] - tilt) * (u[i] - mean) - level) ** 2
            scale = _ratio(1.0, norm) if norm > SINGULAR * before else 0.0
            bend = (tilt * mean - level) * scale
            supported &= scale > 0 or abs(tilt * mean - level) <= 1e-6
        variance = 0.0
        for i in range(len(u)):
            line = u[i] - mean
            u[i] = height[i] * (constant + slope * line + bend * ((u[i] - tilt) * line - level))
            variance += u[i] * u[i] * mass[i]
        own[row] = constant - slope * mean + bend * (tilt * mean - level)
        inflation[row] = variance * crowd * constant if supported else np.inf


@compiled
def _ratio(top: float, bottom: float) -> float:
    """The quotient, or 0 where there is nothing to divide by."""
    return top / bottom if bottom > 1e-200 else 0.0
