"""How the variance depends on brightness: each law's posterior, and its evidence against the others."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np
from scipy import linalg, special

from rgcv_framework.contracts.arrays import Array

from ..fitted import SHARES
from .floors import HINT, NODES, Floors
from .patches import TINY

Name = Literal["constant", "linear", "speckle", "rician", "free"]
#: The prior odds against one level. Photon counts without a black level are a line with one parameter less.
ODDS = {"linear": 0.3, "proportional": 0.1, "speckle": 0.02, "rician": 0.02, "free": 0.003}
#: The grid of the log of a level, below the highest that the readings allow.
STEP = 0.025
LEVELS = np.exp(np.arange(-2.5, 0.6, STEP))
#: A line's variance in the brightest band over that in the darkest.
RISES = np.exp(np.arange(0.1, 7.5, 0.1))
#: A free curve's log moves from band to band by normal steps of one of these sizes.
WALKS = (0.2, 0.5, 1.2)


class Line(NamedTuple):
    """variance = gain * brightness + offset. In a fit, None marks a value that is left free."""

    gain: float | None = None
    offset: float | None = None


class Law(NamedTuple):
    """A fitted law, in the units of `Tiles`.

    Attributes:
        evidence: The log of its prior odds times its marginal likelihood.
        variance: At any brightness, before clipping.
        log_errors: Equally likely values of the log of the picture's mean variance, less the fitted one.
        line: If it is one; the offset is the variance at the data's own zero.
    """

    name: Name
    evidence: float
    variance: Callable[[Array], Array]
    log_errors: Array
    line: Line = Line()


def best_law(floors: Floors, zero: float) -> Law:
    """`zero` is the brightness that is 0 in the data's units."""
    return _likeliest([*_simple_laws(floors, zero), free(floors, floors.brightness)], floors)


def simplest_law(floors: Floors, zero: float, level: Law) -> Law:
    """Under texture: this one level, unless more than hints speak for another simple law."""
    evidences = [law.evidence for law in _simple_laws(floors.without_hints(), zero)]
    laws = [level, *list(_simple_laws(floors, zero))[1:]]
    evidences[0] += HINT / 2
    return _likeliest(
        [law._replace(evidence=each) for law, each in zip(laws, evidences, strict=True)], floors
    )


def _likeliest(laws: list[Law], floors: Floors) -> Law:
    """Its errors take in the others, as far as they are likely."""
    chances = special.softmax([law.evidence for law in laws])
    best = int(chances.argmax())
    means = np.log([floors.share @ law.variance(floors.brightness) + TINY for law in laws])
    draws = np.ravel([law.log_errors for law in laws] + (means - means[best])[:, None])
    errors = np.quantile(draws, SHARES, weights=np.repeat(chances, len(SHARES)), method="inverted_cdf")
    return laws[best]._replace(log_errors=errors)


def _simple_laws(floors: Floors, zero: float) -> Iterator[Law]:
    yield constant(floors)
    light = floors.brightness - zero
    if len(light) < 2 or np.ptp(light) == 0:
        return
    yield line(floors, zero, Line())
    if light.min() > 0:
        yield line(floors, zero, Line(offset=0.0))
        levels = LEVELS * np.min(floors.finest / floors.kept_at_top / light**2)
        yield _scaled("speckle", floors, lambda level, at: level * np.maximum(at - zero, 0) ** 2, levels)
    if zero <= 0:
        levels = LEVELS * np.min(floors.finest) / (2 - np.pi / 2)
        yield _scaled("rician", floors, lambda level, at: level * _rice((at - zero) / np.sqrt(level)), levels)


def _posterior(floors: Floors, variances: Array, kept: Array) -> tuple[float, Array, Array]:
    """The evidence for equally likely candidates `(groups, k)`, their posterior weights, and the mean's errors."""
    logs = floors.log_likelihoods(variances * kept[:, None]).sum(axis=0)
    evidence = float(logs.max() + np.log(np.exp(logs - logs.max()).sum()))
    weights = np.exp(logs - evidence)
    weights[weights < 1e-4 * weights.max()] = 0
    held = np.flatnonzero(weights)
    means = np.log(floors.share @ np.maximum(variances[:, held], 1e-300))
    order = np.argsort(means)
    quantiles = np.interp(SHARES, np.cumsum(weights[held][order]) - weights[held][order] / 2, means[order])
    # The fit leaves out the long tail of false floors, which would drag it down.
    low, middle, high = np.quantile(quantiles, [0.25, 0.5, 0.75])
    weights[held] *= np.abs(means - middle) <= high - low + 2 * STEP
    return evidence, weights / weights.sum(), quantiles - np.average(means, weights=weights[held])


def constant(floors: Floors) -> Law:
    levels = LEVELS * np.min(floors.finest / floors.kept)
    evidence, weights, errors = _posterior(floors, np.tile(levels, (len(floors.kept), 1)), floors.kept)
    return _one_level(float(np.exp(weights @ np.log(levels))), evidence, errors)


def pooled(readings: list[Floors]) -> Law:
    """One level, from readings of one group each. If it is a guess, the guess is low enough to do no harm."""
    logs = NODES + min(np.log(each.finest / each.kept)[0] for each in readings)
    total = np.sum([each.log_likelihoods(np.outer(each.kept, np.exp(logs)))[0] for each in readings], axis=0)
    weights = np.exp(total - total.max()) * np.gradient(NODES)
    quantiles = np.interp(SHARES * weights.sum(), np.cumsum(weights) - weights / 2, logs)
    # A level of up to twice the true one leaves a fit no worse than the data.
    chosen = min(np.median(quantiles), np.quantile(quantiles, 0.1) + np.log(2))
    return _one_level(float(np.exp(chosen)), 0.0, quantiles - chosen)


def _one_level(level: float, evidence: float, errors: Array) -> Law:
    return Law("constant", evidence, lambda at: np.full(np.shape(at), level), errors, Line(0.0, level))


def _scaled(name: Name, floors: Floors, law: Callable[[Array, Array], Array], levels: Array) -> Law:
    evidence, weights, errors = _posterior(
        floors, law(levels, floors.brightness[:, None]), floors.kept_at_top
    )
    level = np.exp(weights @ np.log(levels))
    return Law(name, evidence + np.log(ODDS[name]), lambda at: law(level, at), errors)


def line(floors: Floors, zero: float, given: Line) -> Law:
    """Clipping at the dark end is left to the line, since zero counts look the same and are no clipping."""
    light, highest = floors.brightness - zero, floors.finest / floors.kept_at_top
    odds = ODDS["proportional"]
    if given.gain is not None and given.offset is not None:
        gains, offsets = np.array([given.gain]), np.array([given.offset])
    elif given.gain is not None:
        offsets = np.exp(np.arange(-5, 1, STEP / 4)) * highest[0] - given.gain * light[0]
        gains = np.full(len(offsets), given.gain)
    elif given.offset is not None:
        gains = LEVELS * np.median(highest / np.maximum(light, 1e-9))
        offsets = np.full(len(gains), given.offset)
    else:
        slopes = (RISES - 1) / (np.ptp(light) or np.inf)
        darkest = np.outer(np.min(highest / (1 + np.outer(slopes, light - light.min())), axis=1), LEVELS[::2])
        gains = (darkest * slopes[:, None]).ravel()
        offsets, odds = darkest.ravel() - gains * light.min(), 2 * ODDS["linear"] / len(RISES)
    evidence, weights, errors = _posterior(floors, np.outer(light, gains) + offsets, floors.kept_at_top)
    gain, offset = float(weights @ gains), float(weights @ offsets)
    # A line that was given holds wherever it is positive, whatever the readings say.
    least = 0.2 * floors.finest.min() * (None in given)

    def variance(at: Array) -> Array:
        return np.asarray(np.maximum(gain * (at - zero) + offset, least))

    return Law("linear", evidence + np.log(odds), variance, errors, Line(gain, offset))


def free(floors: Floors, positions: Array) -> Law:
    """A random walk of the log variance along the groups, by the forward-backward algorithm."""
    highest = np.log(floors.finest / floors.kept_at_top)
    logs = np.arange(highest.min() - 2.5, min(highest.max(), highest.min() + 10) + 0.6, 2 * STEP)
    likelihoods = np.exp(floors.log_likelihoods(np.outer(floors.kept_at_top, np.exp(logs)))) + 1e-100

    def filtered(rows: Array, walk: float) -> tuple[float, Array]:
        moves = linalg.toeplitz(np.exp(-(((logs - logs[0]) / walk) ** 2) / 2)) * (
            2 * STEP / walk / np.sqrt(2 * np.pi)
        )
        # A step here spans two of the other laws' levels.
        evidence, priors = 0.0, [np.full(len(logs), 2.0)]
        for row in rows:
            joint = priors[-1] * row
            evidence += np.log(joint.sum())
            priors.append(moves @ joint / joint.sum() + 1e-12)
        return evidence, np.array(priors[:-1])

    (evidence, ahead), walk = max(
        ((filtered(likelihoods, walk), walk) for walk in WALKS), key=lambda fit: fit[0][0]
    )
    posteriors = np.cumsum(ahead * likelihoods * filtered(likelihoods[::-1], walk)[1][::-1], axis=1)
    low, middle, high = np.transpose(
        [np.interp([0.16, 0.5, 0.84], row / row[-1], logs + STEP) for row in posteriors]
    )
    parts = floors.share * np.exp(middle)
    error = np.linalg.norm(parts * (high - low) / 2) / parts.sum()
    order = np.argsort(positions)

    def variance(at: Array) -> Array:
        return np.asarray(np.exp(np.interp(at, positions[order], middle[order])))

    return Law("free", evidence + np.log(ODDS["free"]), variance, error * special.ndtri(SHARES))


_AMPLITUDES = np.linspace(0, 30, 301)
_RICE_MEANS = np.sqrt(np.pi / 2) * special.hyp1f1(-0.5, 1, -(_AMPLITUDES**2) / 2)


def _rice(mean: Array) -> Array:
    """The variance of the magnitude of a complex normal value with this mean, at a noise level of 1."""
    rayleigh = np.clip(mean / _RICE_MEANS[0], 0, 1) ** 2
    return np.asarray(rayleigh * np.interp(mean, _RICE_MEANS, 2 + _AMPLITUDES**2 - _RICE_MEANS**2))
