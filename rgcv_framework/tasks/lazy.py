"""Denoising a Dask array that need not fit in memory."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from dask.base import compute

from ..contracts.arrays import Array, H
from ..contracts.design import Layout
from ..contracts.errors import InputError
from ..contracts.family import Family
from ..engine import girard
from ..engine.accuracy import check_level
from ..engine.freedom import positive_values
from ..engine.mosaic import Mosaic, first_margin, shows_seams
from ..engine.problem import Problem
from ..engine.selection import Interval, Selection
from ..engine.streams import Stream, Streams
from ..engine.study import Study, run
from ..engine.view import View
from . import inputs
from .options import Options, make_problem

# Chunks are split to about this many values, since a denoiser holds some ten copies of each.
CHUNK_VALUES = 2**22
# The share of the noise's level below which a function's response to a distant sample counts as none.
FAINT_RESPONSE = 1e-3
# How many tiles are read again to look for seams.
CHECKED_TILES = 7


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LazySelection(Selection):
    """`fit`, `at` and `band` are Dask arrays. `data`, plots and reports show the sampled tiles."""

    image: Any

    @functools.cached_property
    def fit(self) -> Any:
        return self.at(self.h)

    @functools.cached_property
    def edf(self) -> float:
        return float(self._accuracy.terms.t * self.image.size)

    def at(self, h: H | None = None, *, edf: Any = None) -> Any:
        problem = self.study.problem
        h = self._other_h(
            h, None if edf is None else positive_values(edf, "edf") * problem.n / self.image.size
        )
        design, period = problem.design, problem.traits.period
        overlap = period * math.ceil(_reach(problem, h) / period)
        image = self.image.rechunk(_chunks(self.image, design.axes, overlap, period))
        depths = {axis: overlap * (blocks > 1) for axis, blocks in enumerate(image.numblocks)}
        smooth = _block_smoother(problem, h)
        wrapping = _wrapping_axes(problem, h)
        edges = {axis: "periodic" if axis in wrapping else "none" for axis in depths}
        return image.map_overlap(smooth, depth=depths, boundary=edges, meta=np.empty((0,) * image.ndim))

    def local_error(self) -> Any:
        return 0 * self.fit + math.sqrt(self._accuracy.band_error)

    def band(self, level: float = 0.95) -> Interval:
        check_level(level)
        half = float(
            girard.half_width(np.array(self._accuracy.band_error), level, self._accuracy.residual_freedom)
        )
        return Interval(self.fit - half, self.fit + half)

    def _require_image(self, what: str) -> None:
        raise InputError(
            f"{what} needs the image in memory; compute a part of the Dask array, and denoise that"
        )

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"shape": list(self.image.shape)}


def denoise_lazily(image: Any, family: Any, channel_axis: int | None, options: Options) -> LazySelection:
    if options.get("focus") is not None:
        raise InputError(
            "a Dask array cannot take a focus; select on the part that matters, or compute it first"
        )
    if math.isnan(image.size):
        raise InputError("the Dask array's chunks have unknown sizes; call compute_chunk_sizes() first")
    options = options | {"rng": Streams.from_option(options.get("rng", 0)).seed}
    layout = Layout(shape=image.shape, channel_axis=inputs.channel_axis(channel_axis, image.ndim))
    # Wider tiles than in memory, since the noise is fitted on them too.
    margin = 2 * first_margin(layout) if len(layout.axes) == 2 else first_margin(layout)
    while True:
        study = _study(image, family, layout, margin, options)
        h = study.problem.h(study.outcome.choice)
        reach = _reach(study.problem, h)
        if not _has_seams(image, study, h, reach):
            return LazySelection(study, study.outcome.choice, View(task="denoise"), image=image)
        margin = max(math.ceil(reach / 2), 2 * margin)


def _study(image: Any, family: Any, layout: Layout, margin: int, options: Options) -> Study:
    mosaic = Mosaic.plan(layout, margin, Streams(options["rng"]).generator(Stream.SAMPLE))
    if mosaic is None:
        return run(make_problem(image, family, channel_axis=layout.channel_axis, **options))
    tiles = compute(*(image[region] for region in mosaic.regions))
    y = mosaic.assemble([inputs.real_array(tile, "the image") for tile in tiles])
    problem = make_problem(y, family, channel_axis=layout.channel_axis, **options).on_mosaic(mosaic)
    edf = None if problem.given_edf is None else problem.given_edf * problem.n / layout.size
    return run(replace(problem, given_edf=edf))


def _has_seams(image: Any, study: Study, h: H, reach: int) -> bool:
    """Whether the mosaic's fit differs from the image's own, which a few tiles with their surroundings show."""
    problem, mosaic = study.problem, study.problem.mosaic
    if mosaic is None or study.noise_free or problem.traits.linear is False or reach <= max(mosaic.margins):
        return False
    checked = range(0, len(mosaic.regions), len(mosaic.regions) // CHECKED_TILES)
    pairs = [mosaic.surroundings(index, reach) for index in checked]
    blocks = compute(*(image[around] for around, _ in pairs))
    tiles = np.full((len(mosaic.regions), *blocks[0][pairs[0][1]].shape), np.nan)
    tiles[checked] = [
        _block_smoother(problem, h)(block)[own] for block, (_, own) in zip(blocks, pairs, strict=True)
    ]
    mismatch = np.nan_to_num(mosaic.assemble(list(tiles)) - study.fit(h))
    total = problem.inner(mismatch, mismatch) * len(tiles) / len(checked)
    return shows_seams(total, study.outcome.terms(study.outcome.choice))


def _reach(problem: Problem, h: H) -> int:
    """The overlap that chunks need: as the family declares it, or as far as a change of one sample is felt."""
    if reach := problem.capabilities.reach:
        return int(reach(h))
    design = problem.design
    if not problem.traits.any_shape and design.mask is None:
        raise InputError(
            f"the family {problem.family.name!r} does not declare its reach, so it cannot work on chunks"
        )
    centre = tuple(length // 2 for length in design.shape)
    change = _response(problem, h, centre)
    felt = np.nonzero(change >= FAINT_RESPONSE * change.max())
    return 2 * max(int(np.abs(felt[axis] - centre[axis]).max()) for axis in design.axes) + first_margin(
        design
    )


def _wrapping_axes(problem: Problem, h: H) -> set[int]:
    """The axes along which a change at one edge is felt more at the far edge than halfway there."""
    axes = problem.design.axes
    edges = np.ones(problem.design.shape, dtype=bool)
    edges[tuple(slice(1, None) if axis in axes else slice(None) for axis in range(edges.ndim))] = False
    change = _response(problem, h, edges)
    felt = {axis: np.median(np.moveaxis(change, axis, 0).reshape(change.shape[axis], -1), 1) for axis in axes}
    return {axis for axis, at in felt.items() if at[-1] - at[len(at) // 2] > FAINT_RESPONSE * at[0]}


def _response(problem: Problem, h: H, where: Any) -> Array:
    nudged = problem.y.copy()
    nudged[where] += problem.design.noise.sigma
    return np.asarray(np.abs(problem.apply(nudged, h) - problem.apply(problem.y, h)))


def _chunks(image: Any, axes: tuple[int, ...], overlap: int, period: int) -> tuple[tuple[int, ...], ...]:
    """The image's chunks, as nearly as memory, the overlap and the smoother's period allow."""
    sizes = [size if axis in axes else image.shape[axis] for axis, size in enumerate(image.chunksize)]
    least = max(2 * overlap, period)
    for axis in axes:
        sizes[axis] = max(sizes[axis], least)
    while math.prod(sizes) > CHUNK_VALUES and sizes[longest := max(axes, key=sizes.__getitem__)] >= 2 * least:
        sizes[longest] //= 2
    chunks = []
    for axis, (length, size) in enumerate(zip(image.shape, sizes, strict=True)):
        size = size // period * period if axis in axes and size < length else length
        # A last chunk thinner than the overlap joins the one before it.
        starts = range(0, max(length - max(overlap, 1) + 1, 1), size)
        chunks.append(tuple(np.diff([*starts, length]).tolist()))
    return tuple(chunks)


def _block_smoother(problem: Problem, h: H) -> Callable[[Array], Array]:
    design = problem.design
    options = Options(
        noise=design.noise,
        channels="joint" if design.joint_channels else "separate",
        bounds=None if problem.given_bounds is None else problem.scale.integers or problem.h_bounds,
        rng=design.seed,
        workers=1,
    )
    return functools.partial(_smooth_block, problem.family, design.channel_axis, options, h)


def _smooth_block(family: Family, channel_axis: int | None, options: Options, h: H, block: Array) -> Array:
    block = inputs.real_array(block, "the image")
    if np.count_nonzero(~np.isnan(block)) < inputs.FEWEST_VALUES:
        return block
    problem = make_problem(block, family, channel_axis=channel_axis, **options)
    return problem.apply(problem.y, h)
