"""Gross outliers: a few values far beyond the noise, which are neither its tail nor a peak of the signal."""

import numpy as np
from scipy import ndimage, special

from ...contracts.arrays import Array, Mask, chunks

#: In robust standard deviations.
GROSS_Z = 8.0
MOST_SHARE, FEWEST_ROWS = 0.05, 16
#: A running median of this many samples ignores runs of up to half as many.
WINDOW = 21
#: An outlier is reached and left in one step of this share of its height, which no resolved peak is.
ABRUPT = 0.85
#: At an end there is no way back, so the step must also be this many times the next, as no singularity's is.
END_LEAP = 30.0
#: A step across a gap this many times the usual may be a mere slope.
WIDE_GAP = 8.0
#: Residuals below this share of y's spread may be a basis's shortfall, not noise.
FAINTEST = 1e-3
MEDIAN_NORMAL = special.ndtri(0.75)


def robust_scores(residuals: Array, y: Array) -> Array:
    """Their sizes in robust standard deviations; zero if most of y is one value."""
    sizes, spread = np.abs(residuals - np.median(residuals)), np.median(np.abs(y - np.median(y)))
    scale = max(np.median(sizes), FAINTEST * spread) / MEDIAN_NORMAL
    return np.asarray(sizes / scale if spread > 0 else 0 * sizes)


def apart_from_tail(scores: Array) -> Mask:
    """Those beyond the lowest threshold that few others come near. A heavy tail thins out instead."""
    threshold = GROSS_Z
    while (beyond := scores > threshold).any():
        near = np.sum(scores > threshold / 2) - beyond.sum()
        if 2 * near <= beyond.sum() <= max(MOST_SHARE * len(scores), 1):
            break
        threshold *= 2
    return beyond


def along_curve(x: Array, y: Array, roots: Array) -> Mask:
    """For samples in order of x, with these roots of their weights. A fit would follow them, and a median does not."""
    found = np.zeros(len(y), dtype=bool)
    if len(y) < FEWEST_ROWS:
        return found
    steps = np.diff(y)
    for part in chunks(len(steps)):
        variances = 1 / roots[part.start : part.stop + 1] ** 2
        steps[part] = np.abs(steps[part]) / (np.sqrt(variances[1:] + variances[:-1]) * MEDIAN_NORMAL)
    typical = np.median(steps[:: len(y) // 10_000 + 1])
    if not 1e-9 * steps.max() < typical < steps.max() * np.sqrt(2) * MEDIAN_NORMAL / GROSS_Z:
        return found
    width = min(WINDOW, len(y) // 4 | 1)
    levels = np.maximum(ndimage.median_filter(np.append(steps, steps[-1]), 2 * width + 1), typical)
    medians = ndimage.median_filter(y, width, mode="mirror")
    heights = np.abs(y - medians)
    scores = heights * roots / levels
    runs, _ = ndimage.label(scores > GROSS_Z / 2)
    # A signal that jumps several times may as well jump there and back.
    jumps = np.abs(np.diff(medians)) * roots[1:] / levels[1:]
    gross = apart_from_tail(scores) & (scores > 2 * np.partition(jumps, -3)[-3])
    spans = ndimage.find_objects(runs)
    for (run,) in (spans[number - 1] for number in np.unique(runs[gross])):
        edges = [(run.start, -1), (run.stop - 1, 1)]
        inner = [(at, side) for at, side in edges if 0 <= at + side < len(y)]
        around = np.diff(x[max(run.start - width, 0) : run.stop + width])
        found[run] = all(
            abs(y[at] - y[at + side]) > ABRUPT * heights[run].max()
            and abs(x[at] - x[at + side]) <= WIDE_GAP * np.quantile(around, 0.75)
            and (len(inner) == 2 or heights[at] > END_LEAP * _usual_step(x, y, at, side))
            for at, side in inner
        )
    return np.asarray(found & gross)


def _usual_step(x: Array, y: Array, at: int, side: int) -> float:
    """The next step; or if that one is short, what the slope beyond would make of the gap at this end."""
    near, after, far = np.clip(at + side * np.array([1, 2, 4]), 0, len(y) - 1)
    share = min(abs(x[at] - x[near]) / (abs(x[near] - x[far]) or np.inf), 1.0)
    return float(max(abs(y[near] - y[after]), share * abs(y[near] - y[far])))
