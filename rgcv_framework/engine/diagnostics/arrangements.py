"""Residuals laid out on regular grids, on which neighbours are neighbours."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ...contracts.arrays import Array
from ..problem import Problem
from ..streams import Stream

#: Of larger data, evenly spread parts with about this many samples are checked.
MOST_SAMPLES = 2**16
#: The samples in the largest block whose spectrum is taken.
BLOCK_SAMPLES = 2**12
#: Correlated noise is drawn until it fills this many of those blocks.
REFERENCE_BLOCKS = 32


@dataclass(frozen=True, eq=False)
class Arrangement:
    """Residuals in units of the assumed noise, shaped `(parts, rows, columns)`; a series has one column.

    Attributes:
        reference: Draws of the noise at variance 1, in parts of the same shape; None if it is independent.
        step: The distance between neighbours, in x's units or in samples; NaN if it is uneven.
        column: The column of x that gives the order, if x has several.
    """

    values: Array
    reference: Array | None
    step: float = 1.0
    column: int | None = None


def standardised(problem: Problem, fit: Array, variance: float, take: Callable[[Array], Array]) -> Array:
    """The residuals that `take` picks, over their noise. Quiet samples count as little as they do in the loss."""
    design = problem.design
    residuals = take(problem.y) - take(fit)
    if problem.loss_weights is not None:
        residuals *= np.sqrt(take(problem.loss_weights))
    if np.ndim(variances := design.noise.variance()):
        residuals /= np.sqrt(
            np.maximum(take(np.broadcast_to(variances, design.shape)) / design.noise.sigma**2, 1)
        )
    return np.asarray(residuals / math.sqrt(variance))


def arrangements(problem: Problem, fit: Array, variance: float) -> Iterator[Arrangement]:
    x = problem.design.x
    if x is None:
        yield from _on_grid(problem, fit, variance) if problem.design.ordered else ()
    elif x.size == len(x):
        yield from _along_curve(problem, fit, variance, x.ravel())
    else:
        rows = sampled_rows(problem)
        residuals = standardised(problem, fit, variance, lambda v: v[rows])
        for column, values in enumerate(x[rows].T):
            yield Arrangement(
                residuals[np.argsort(values, kind="stable")][None, :, None], None, np.nan, column
            )


def sampled_rows(problem: Problem) -> Array:
    """Some of the observed rows, in random order: rows are often sorted by y, which would pass for a pattern."""
    design = problem.design
    rng = problem.streams.generator(Stream.CHECK, 1)
    if design.size > MOST_SAMPLES:
        rows = rng.choice(design.size, BLOCK_SAMPLES, replace=False)
    else:
        order = np.arange(design.size) if design.is_grid else np.argsort(problem.ranks)
        rows = order[rng.permutation(design.size)[:BLOCK_SAMPLES]]
    return rows if design.mask is None else rows[design.mask.ravel()[rows]]


def _on_grid(problem: Problem, fit: Array, variance: float) -> Iterator[Arrangement]:
    """Windows in the plane of the two longest axes."""
    design = problem.design
    axes = sorted(sorted(design.axes, key=lambda axis: design.shape[axis])[-2:])
    if not axes:
        return
    sides = [1] * len(design.shape)
    longest = BLOCK_SAMPLES if len(axes) == 1 else math.isqrt(BLOCK_SAMPLES)
    for axis in axes:
        sides[axis] = min(design.shape[axis], longest)
    counts = [math.ceil(length / side) for length, side in zip(design.shape, sides, strict=True)]
    picks = np.arange(math.prod(counts))
    if len(picks) * math.prod(sides) > MOST_SAMPLES:
        # The golden ratio spreads them along every axis at once.
        picks = (
            np.arange(MOST_SAMPLES // math.prod(sides)) * (math.sqrt(5) - 1) / 2 % 1 * len(picks)
        ).astype(int)
    corners = np.minimum(
        np.transpose(np.unravel_index(picks, counts)) * sides, np.subtract(design.shape, sides)
    )
    part = (sides[axes[0]], -1)

    def take(v: Array) -> Array:
        return np.stack([v[tuple(map(slice, corner, corner + sides))].reshape(part) for corner in corners])

    reference = None
    if not design.noise.independent:
        rng, shape = problem.streams.generator(Stream.CHECK, 1), list(sides)
        if design.channel_axis is not None:
            shape[design.channel_axis] = design.shape[design.channel_axis]
        shape[axes[0]] *= math.ceil(REFERENCE_BLOCKS * math.prod(sides) / math.prod(shape))
        draws = np.moveaxis(design.noise.texture(tuple(shape), rng), axes, range(-len(axes), 0))
        reference = draws.reshape(-1, part[0], math.prod(sides) // part[0])
    yield Arrangement(standardised(problem, fit, variance, take), reference)


def _along_curve(problem: Problem, fit: Array, variance: float, x: Array) -> Iterator[Arrangement]:
    """In order of x; and if x is uneven, also on an even grid, where a period stays one."""
    if len(x) > MOST_SAMPLES:
        edges = np.quantile(x[:: len(x) // BLOCK_SAMPLES], np.linspace(0, 1, 2 * len(x) // BLOCK_SAMPLES))
        stretches = np.linspace(0, len(edges) - 2, MOST_SAMPLES // BLOCK_SAMPLES // 2).astype(int)
        rows = np.concatenate(
            [np.flatnonzero((x >= edges[k]) & (x <= edges[k + 1]))[:MOST_SAMPLES] for k in stretches]
        )
    else:
        rows = np.argsort(problem.ranks)
    rows = rows[problem.streams.generator(Stream.CHECK, 1).permutation(len(rows))]
    rows = rows[np.argsort(x[rows], kind="stable")]
    series = standardised(problem, fit, variance, lambda v: v[rows])[None]
    noise = problem.design.noise
    if not noise.independent:
        count = math.ceil(REFERENCE_BLOCKS * min(len(rows), BLOCK_SAMPLES) / len(rows))
        if len(x) > MOST_SAMPLES:
            draws = noise.texture((count * len(rows),), problem.streams.generator(Stream.CHECK, 2))
        else:
            streams = (problem.streams.generator(Stream.CHECK, 2 + index) for index in range(count))
            draws = np.array([noise.texture(problem.y.shape, rng)[rows] for rng in streams])
        series = np.vstack([series, draws.reshape(count, -1)])

    def arranged(series: Array, step: float) -> Arrangement:
        return Arrangement(series[:1, :, None], series[1:, :, None] if len(series) > 1 else None, step)

    steps = np.diff(x[rows])
    step = float(np.median(steps))
    even = step > 0 and np.mean(np.abs(steps - step) < 0.2 * step) > 0.99
    yield arranged(series, step if even else np.nan)
    if not even and len(x) <= MOST_SAMPLES and steps.any():
        step = max(float(np.median(steps[steps > 0])), float(steps.sum()) / (2 * len(rows)))
        cells = np.rint((x[rows] - x[rows[0]]) / step).astype(np.intp)
        counts = np.bincount(cells)
        # Empty cells hold no noise, so the others are raised until the whole has a variance of 1.
        roots = np.sqrt(np.maximum(counts, 1) * np.mean(counts > 0))
        yield arranged(np.array([np.bincount(cells, row) / roots for row in series]), step)
