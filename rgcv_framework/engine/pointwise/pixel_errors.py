"""Where an image's fit is wrong: its risk, shared out among the pixels.

Maps are in units of the noise's level, so that single precision holds them whatever the data's units.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import ndimage

from ...contracts.arrays import Array
from ..accuracy import Accuracy
from ..problem import Problem
from ..streams import Stream

#: Widths, in pixels, of the blurs under which bias shows in the residual.
SCALES = (1.0, 2.0, 4.0)
#: A blurred residual counts as bias beyond this many of its standard deviations.
CHANCE = 1.5
#: Linear smoothers pass this many probe values; others one probe, which costs as much as the fit.
PROBE_VALUES, MOST_PROBES = 2**20, 16


def blur(problem: Problem, values: Array, width: float) -> Array:
    return np.asarray(ndimage.gaussian_filter(values, width, axes=problem.design.axes, truncate=3.0))


def pixel_variances(problem: Problem, fit: Array) -> Array:
    """Each pixel's noise variance at the fit's brightness, over their mean; zero where it is missing."""
    design = problem.design
    variances = np.broadcast_to(design.noise.variance_at(fit) / design.noise.sigma**2, design.shape)
    if design.weights is not None:
        variances = np.divide(variances, design.weights, out=np.zeros(design.shape), where=design.weights > 0)
    return np.asarray(variances, dtype=np.float32)


def filtered_variances(
    problem: Problem, variances: Array, width: float, filtered: Callable[[Array], Array]
) -> Array:
    """The variance that noise keeps under a filter which, like a blur of this width, weighs the nearest pixels most."""
    design = problem.design
    side = round(2 ** (18 / len(design.axes)))
    shape = tuple(side if axis in design.axes else length for axis, length in enumerate(design.shape))
    rng = problem.streams.generator(Stream.CHECK, 1)
    # A short axis is mirrored at its ends, which keeps more of the noise.
    drawn = design.noise.texture(shape, rng)[tuple(slice(n if n < 8 * width else None) for n in design.shape)]
    gains = np.mean(filtered(drawn) ** 2, axis=design.axes, keepdims=True)
    return np.asarray(blur(problem, variances, width / np.sqrt(2)) * gains.astype(np.float32))


def squared_errors(accuracy: Accuracy, total: float) -> Array:
    """The noise that the fit keeps at each pixel, and its bias there; `total` is their expected mean."""
    problem = accuracy.problem
    design, h = problem.design, problem.h(accuracy.log_h)
    fit = accuracy.study.fit(h)
    variances, unit = pixel_variances(problem, fit), np.sqrt(accuracy.outcome.variance) or 1.0
    kept = np.zeros(design.shape, np.float32)
    count = int(np.clip(PROBE_VALUES // design.size, 1, MOST_PROBES)) if not problem.costly else 1
    for index in range(count):
        probe = design.noise.texture(design.shape, problem.streams.generator(Stream.CHECK, 2 + index))
        noise = np.multiply(probe * np.sqrt(variances), unit, dtype=float)
        kept += (problem.responses(noise[None], fit, h)[0] / unit) ** 2 / count
    kept = blur(problem, kept, SCALES[1])

    residual = np.where(variances > 0, (problem.y - fit) / unit, 0).astype(np.float32)
    fit = ((fit - fit.mean()) / unit).astype(np.float32)
    bias = np.zeros(design.shape, np.float32)
    for width in SCALES:
        noise = filtered_variances(problem, variances, width, partial(blur, problem, width=width))
        np.maximum(bias, np.abs(blur(problem, residual, width)) - CHANCE * np.sqrt(noise), out=bias)
    # Blurring halves a bias that is as narrow as the blur.
    shown = np.square(2 * bias)
    # The bias beside a blurred edge changes sign, so it cancels in a blur and shows only in the residual's power.
    excess = blur(problem, residual**2, SCALES[0]) - variances
    chance = np.sqrt(
        2
        * variances
        * filtered_variances(problem, variances, SCALES[0], partial(blur, problem, width=SCALES[0]))
    )
    np.maximum(shown, excess * (excess > 2 * CHANCE * chance), out=shown)
    # Detail that is about as strong as the noise is neither kept nor removed whole, and hides in the residual.
    detail = blur(problem, np.square(fit - blur(problem, fit, SCALES[0])), SCALES[0])
    detail = np.maximum(detail, np.square(fit - blur(problem, fit, SCALES[1])) / 2)
    # An edge may lie a part of a pixel off.
    detail += sum(np.square(np.gradient(fit, axis=axis) / 2) for axis in design.axes)
    hidden = detail * variances / (detail + variances + np.finfo(np.float32).tiny)

    def scaled(errors: Array) -> Array:
        return np.asarray(
            errors / (float(np.mean(problem.weigh(errors), dtype=float)) or 1.0) * float(total / unit**2)
        )

    # Faint texture that was lost leaves no trace, so even a flat part keeps half of its share.
    errors = np.maximum(scaled(kept + hidden), scaled(variances) / 2) + shown
    return np.asarray(np.multiply(errors, unit**2, dtype=float))
