"""Priors that know the unknown's shape: a smooth curve, or a few entries among zeros.

They foretell the modes that the noise hides from those that it does not. Where they do not fit, their evidence is nil.
"""

import functools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from scipy import linalg, sparse, special

from ...contracts.arrays import Array
from .evidence import GREATEST_RATIO, LEAST_RATIO, Hypothesis, ModalData

LOG_RATIOS = np.linspace(LEAST_RATIO, GREATEST_RATIO, 300)
#: Matérn's smoothness, from a random walk to a nearly analytic curve, and his range, as a share of the length.
SMOOTHNESSES, RANGES = (0.5, 1.5, 8.0), np.geomspace(0.04, 1.5, 5)
#: Sines on an interval this many times the unknown's length stand for the process (Solin and Särkkä, 2020).
MOST_AMPLITUDES, STRETCH = 256, 2
#: Noise leaves stray entries in a non-negative solution, so it is cut at each of these shares of its peak.
FAINT = (0.0, 0.05, 0.25)


def curves(data: ModalData) -> list[Hypothesis]:
    """The unknown's entries, in order, are a Matérn process."""
    basis = _sines(len(data.modes.unknowns))
    images, expand = data.modes.rows @ basis, functools.partial(_expanded, basis, 1.0)
    return [
        _gaussian(data, expand, images, _matern(basis, smoothness, reach))
        for smoothness in SMOOTHNESSES
        for reach in RANGES
    ]


def supports(data: ModalData, solutions: Iterable[Array]) -> Iterator[Hypothesis]:
    """The unknown is zero where one of these is zero or faint, and elsewhere white or smooth.

    Each support pays for naming where its runs start and how long they are.
    """
    rows, size = data.modes.rows, len(data.modes.unknowns)
    sines = _sines(size)
    for support in np.unique([x > share * x.max() for x in solutions for share in FAINT], axis=0):
        if not 0 < (count := int(support.sum())) < size:
            continue
        runs = int(np.sum(np.diff(support.astype(int), prepend=0) > 0))
        cost = _log_choices(size - count + 1, runs) + _log_choices(count - 1, runs - 1) + math.log(count)
        arches, reach = _arches(support), count / runs / size / 2
        images, smooth = rows * arches @ sines, functools.partial(_expanded, sines, arches)
        found = [_gaussian(data, smooth, images, _matern(sines, each, reach)) for each in SMOOTHNESSES[1:]]
        if count <= MOST_AMPLITUDES:
            entries = functools.partial(_expanded, sparse.eye_array(size, format="csc")[:, support], 1.0)
            found.append(_gaussian(data, entries, rows[:, support], np.ones(count)))
        yield from (each._replace(log_evidence=each.log_evidence - cost) for each in found)


def _expanded(basis: Any, envelope: Array | float, amplitudes: Array) -> Array:
    return np.asarray(amplitudes @ basis.T * envelope)


def _arches(support: Array) -> Array:
    """A parabola of height 1 over each run."""
    places = np.arange(len(support))
    behind, ahead = (
        places - np.maximum.accumulate(np.where(each, -1, places)) for each in (support, support[::-1])
    )
    return np.asarray(4 * behind * ahead[::-1] / np.maximum(behind + ahead[::-1], 1) ** 2)


def _sines(size: int) -> Array:
    places = ((np.arange(size) + 0.5) / size + (STRETCH - 1) / 2) / STRETCH
    return np.cos(np.pi * places[:, None] * np.arange(min(STRETCH * size, MOST_AMPLITUDES)))


def _matern(sines: Array, smoothness: float, reach: float) -> Array:
    """The standard deviation of each sine's amplitude."""
    phases = np.pi / STRETCH * reach * np.arange(sines.shape[1])
    return np.asarray((1 + phases**2 / (2 * smoothness)) ** -(smoothness / 2 + 0.25))


def _log_choices(among: int, count: int) -> float:
    return math.lgamma(among + 1) - math.lgamma(count + 1) - math.lgamma(among - count + 1)


def _gaussian(data: ModalData, expand: Callable[[Array], Array], images: Array, sds: Array) -> Hypothesis:
    """The unknown is `expand` of independent amplitudes, plus any unpenalised part. `images` has each one's modes."""
    penalised, rng = data.penalised, data.rng
    left, sizes, right = linalg.svd(images[penalised] * sds, full_matrices=False, check_finite=False)
    coefficients = data.coefficients[penalised] @ left
    rest = data.rest + np.sum((data.coefficients[penalised] - left @ coefficients) ** 2)
    powers = np.exp(LOG_RATIOS)[:, None] / max(sizes[0] ** 2, np.finfo(float).tiny ** 0.5)
    loudness = 1 + powers * sizes**2
    scatters = (1 / loudness) @ coefficients**2 + rest
    likelihoods = data.log_likelihood(np.log(loudness).sum(axis=1), scatters)

    def draw(count: int) -> Array:
        at = rng.choice(len(LOG_RATIOS), count, p=special.softmax(likelihoods))
        variances = data.variances(scatters[at])
        # Matheron's rule: a draw from the prior, corrected by what it and fresh noise leave of the data.
        amplitudes = np.sqrt(powers[at] * variances) * rng.standard_normal((count, len(sds)))
        misfits = data.drawn(coefficients, np.ones(1), variances) - amplitudes @ right.T * sizes
        amplitudes = sds * (amplitudes + (misfits * powers[at] * sizes / loudness[at]) @ right)
        free = data.drawn(data.coefficients[~penalised], np.ones(1), variances)
        free -= amplitudes @ images[~penalised].T
        return np.asarray(expand(amplitudes) + free @ data.modes.unknowns[:, ~penalised].T)

    return Hypothesis(float(special.logsumexp(likelihoods)) - math.log(len(LOG_RATIOS)), draw)
