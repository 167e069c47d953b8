"""Noise that is shared between channels, or between the slices of a stack."""

from dataclasses import replace

import numpy as np

from rgcv_framework.contracts.arrays import Array

from ..texture import kernel_from_covariance
from .patches import TINY, flattest, preferring
from .spectrum import RADIUS, cosine_coefficients
from .tiles import Places, Tiles, plane_axes, sample

#: A correlation needs far fewer tiles than a level.
MOST_TILES = 768
#: Slices share their noise above this correlation.
SHARED_BY_SLICES = 0.2
#: Correlation that lasts this many slices is taken for the picture's.
FARTHEST_SLICE = 5
_FINEST = RADIUS >= 13


def _flat_coefficients(channels: list[Tiles]) -> Array:
    """(channels, tiles, 256) cosine coefficients of tiles that are flat in all channels."""
    kept = np.array([tiles.kept.mean(axis=1) for tiles in channels])
    rows = np.flatnonzero(kept.any(axis=0))
    rows = preferring(rows, kept[:, rows].min(axis=0) > 0.7)
    rows = rows[:: len(rows) // MOST_TILES + 1]
    coefficients = np.array([cosine_coefficients(tiles.detail[rows]) for tiles in channels])
    busy = np.square(coefficients[..., RADIUS < 9]).sum(axis=-1)
    score = np.sum(busy / (np.median(busy, axis=1, keepdims=True) + TINY), axis=0)
    return coefficients[:, flattest(score, channels[0].overlap)]


def _covariance(coefficients: Array, band: Array) -> Array:
    samples = coefficients[..., band].reshape(len(coefficients), -1)
    covariance: Array = samples @ samples.T / samples.shape[1] + TINY * np.eye(len(samples))
    return covariance


def between_channels(channels: list[Tiles]) -> tuple[Array, float]:
    """The correlation matrix of the finest detail in flat tiles, and its standard error."""
    coefficients = _flat_coefficients(channels)
    covariance = _covariance(coefficients, _FINEST)
    sd = np.sqrt(np.diag(covariance))
    count = coefficients.shape[1] * np.count_nonzero(_FINEST) / channels[0].overlap
    return covariance / np.outer(sd, sd), float(1 / np.sqrt(count))


def independent_parts(channels: list[Tiles]) -> tuple[list[Tiles], Array]:
    """Split the channels into parts with uncorrelated noise, and give the matrix that mixes them back.

    A camera's colour noise is much coarser than its brightness noise. These parts are uncorrelated at both
    low and high frequencies, so each can have its own spectrum. The one with the most fine noise is first.
    All take the mean of the channels as their brightness.
    """
    coefficients = _flat_coefficients(channels)
    low = _covariance(coefficients, (RADIUS >= 2) & (RADIUS < 5))
    high = _covariance(coefficients, (RADIUS >= 6) & (RADIUS < 13))
    powers, directions = np.linalg.eigh(low + high)
    present = powers > 1e-9 * powers.max()
    whiten = directions[:, present] / np.sqrt(powers[present])
    fine, rotation = np.linalg.eigh(whiten.T @ high @ whiten)
    mixing = (directions[:, present] * np.sqrt(powers[present])) @ rotation
    order = np.argsort(-fine * np.square(mixing).sum(axis=0))
    scale = np.linalg.norm(mixing, axis=0)
    unmixing, mixing = (whiten @ rotation * scale).T[order], (mixing / scale)[:, order]

    units = np.array([tiles.unit for tiles in channels])
    kept = np.array([tiles.kept for tiles in channels])
    common = replace(
        channels[0],
        brightness=np.average([tiles.brightness for tiles in channels], axis=0, weights=units),
        kept=kept.any(axis=0).astype(float),
        kept_at_top=kept.any(axis=0).astype(float),
        borders=(kept.mean(axis=2) < 0.7).any(axis=0),
        limits=(-np.inf, np.inf),
        origin=float(np.mean([tiles.origin for tiles in channels])),
        unit=float(units.mean()),
    )
    details = np.tensordot(unmixing, [tiles.detail for tiles in channels], 1)
    return [replace(common, detail=detail) for detail in details], mixing * (units / units.mean())[:, None]


def between_slices(y: Array, places: Places, channel: int, flat_rows: Array) -> dict[int, Array]:
    """A one-dimensional filter for each axis across the tiles along which their finest detail repeats."""
    layout, kernels = places.layout, {}
    rows = np.unique(flat_rows)
    rows = rows[:: len(rows) // 96 + 1]
    for axis in set(layout.axes) - set(plane_axes(layout)):
        farthest = min(FARTHEST_SLICE, layout.shape[axis] - 1)
        if farthest < 2:
            continue
        start = places.subset(rows)
        first = np.minimum(start.corners[axis], layout.shape[axis] - 1 - farthest)
        shifted = (
            replace(start, corners={**start.corners, axis: first + lag}) for lag in range(farthest + 1)
        )
        details = np.array(
            [cosine_coefficients(sample(y, moved, channel).detail)[:, _FINEST].ravel() for moved in shifted]
        )
        details /= np.linalg.norm(details, axis=1, keepdims=True) + TINY
        lasting = details @ details[0]
        correlations = (lasting - lasting[-1]) / max(lasting[0] - lasting[-1], 0.1)
        if correlations[1] > SHARED_BY_SLICES + 3 * np.sqrt(places.overlap / details.shape[1]):
            kernels[axis] = kernel_from_covariance(np.r_[correlations[:0:-1], correlations])[0]
    return kernels
