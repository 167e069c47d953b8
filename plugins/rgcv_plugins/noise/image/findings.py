"""What the noise models of an image tell the user."""

from collections.abc import Sequence

import numpy as np

from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.verdict import Finding, Verdict

from ..texture import Texture
from .level import Level
from .survey import Survey

#: Excess kurtosis of the fine detail: Laplace noise has 1.8, and dim photon counts reach 2.
HEAVY_TAILS = 4.0
#: A level is unknown if the lowest tenth and the highest quarter of its variance are this far apart, in logs.
UNKNOWN_LEVEL = np.log(4)

RELIABLE, UNCERTAIN, UNRELIABLE = Verdict
_GIVE_SIGMA = "If you know the noise level, for example from two frames of the same scene, give it as sigma."
_USE_AUTO = (
    'Leave out sigma, the criterion and the noise model, so that the default noise="auto" allows for it.'
)

WHITE = Finding(
    RELIABLE,
    "The noise looks white: equally strong in dark and bright parts, and independent from pixel to pixel.",
)
LAWS = {
    "linear": Finding(
        RELIABLE,
        "The noise grows with brightness, as it does when photons are counted, so each pixel was given its own "
        "noise level (the Poisson-Gaussian model). The level reported is the average.",
    ),
    "free": Finding(
        UNCERTAIN,
        "The noise changes with brightness, but not in the way that photon noise does, so its level was measured "
        "at each brightness. If the contrast or gamma was adjusted, the original data will give a surer result.",
    ),
    "speckle": Finding(
        UNCERTAIN,
        "The noise is in proportion to the brightness, as speckle is, so each pixel was given its own noise level. "
        "Such noise is lopsided, which the interval does not fully allow for.",
    ),
    "rician": Finding(
        UNRELIABLE,
        "This looks like a magnitude image, as from MRI, whose Rician noise lifts the dark parts: a true 0 reads "
        "1.25 times the noise's level. Smoothing keeps that bias, and the stated error leaves it out. Denoise the "
        "real and imaginary parts instead; or denoise the square, subtract the background's mean, and take the root.",
    ),
}
NOT_A_LINE = Finding(
    UNRELIABLE,
    "The noise in the image's flat parts does not follow this gain and offset. Check their units, or leave "
    'them out and use the default noise="auto".',
)
BENT = Finding(
    UNCERTAIN,
    "The noise does not grow in a straight line with brightness, as this model assumes. The default "
    'noise="auto" would follow it more closely.',
)
CHANNELS_DIFFER = Finding(
    RELIABLE, "The noise is stronger in some channels than in others, so each was given its own level."
)
CLIPPED = Finding(
    RELIABLE,
    "Parts of the image are clipped or constant and so have less noise. They were allowed for, and the level "
    "reported is the average over the whole image.",
)
BY_PLACE = Finding(
    UNCERTAIN,
    "The noise is stronger in some parts of the image, whatever their brightness, as after a correction of uneven "
    "lighting. Its level was measured along the rows and the columns; the level reported is the average.",
)
SPECTRUM_IS_ESTIMATED = Finding(
    UNCERTAIN,
    "Coarse noise and faint real structure look alike in a single image, so check that faint structures you care "
    'about are still there. If the fine pattern in the flat parts is real, noise="white" keeps it.',
)
MAY_BE_CORRELATED = Finding(
    UNCERTAIN,
    "A fine pattern fills the image. It was kept as part of the picture, since removing it would leave little else. "
    'If it is noise that neighbouring pixels share, pass noise="correlated".',
)
NOT_CORRELATED = Finding(
    UNCERTAIN,
    "A fine pattern fills the image. It was kept as part of the picture, since it is too regular or too lopsided "
    'for noise. If it is noise all the same, pass noise="correlated".',
)
NOTHING_FITS = Finding(
    UNRELIABLE,
    "What looked like noise has two levels, as a dithered or printed picture does, so nothing was removed. If it is "
    'noise all the same, pass noise="white".',
)
NOISE_FREE = Finding(
    UNCERTAIN,
    "No noise was found: the image is made of exactly even areas, like a drawing or a mask, so there is "
    "next to nothing to remove.",
)
IGNORED_CORRELATION = Finding(
    UNRELIABLE,
    "The noise is shared between neighbours or between channels, but was treated as independent, "
    f"which usually leaves too much of it. {_USE_AUTO}",
)
IGNORED_SLIGHT_CORRELATION = Finding(
    UNCERTAIN, f"The noise is slightly shared between neighbours, but was treated as independent. {_USE_AUTO}"
)
IGNORED_UNEVENNESS = Finding(
    UNCERTAIN,
    "The noise is not equally strong everywhere: it changes with brightness or place, between channels, or where "
    f"the image is clipped or constant. One level was used for all of it. {_USE_AUTO}",
)


def about_levels(levels: Sequence[Level]) -> list[Finding]:
    """Doubts about a level that was read from the image."""
    error = np.average(
        [np.ptp(np.quantile(level.law.log_errors, [0.1, 0.75])) for level in levels],
        weights=[level.sigma for level in levels],
    )
    if error > UNKNOWN_LEVEL:
        text = (
            "The whole image is fine texture, under which no floor of noise shows, so its level is a guess."
        )
        return [Finding(UNRELIABLE, f"{text} {_GIVE_SIGMA}")]
    if error and not any(level.has_flat_blocks for level in levels):
        text = "Even the flattest parts of the image hold fine texture, a little of which may have passed for noise."
        return [Finding(UNCERTAIN, f"{text} {_GIVE_SIGMA}")]
    return []


def about_tails(survey: Survey, outliers: tuple[Array, ...], power: float) -> list[Finding]:
    """`power` is that of the outliers, averaged over the image, in units of the noise's variance."""
    if count := len(outliers[0]):
        text = (
            f"{count} hot or dead {'pixels stand' if count > 1 else 'pixel stands'} alone. Smoothing removes "
            "such hot pixels poorly, and the stated error leaves them out. To have them filled in, pass "
            "remove_hot_pixels=True, or --remove-hot-pixels."
        )
        return [Finding(UNRELIABLE if power > 0.5 else UNCERTAIN if power > 0.01 else RELIABLE, text)]
    text = (
        "Some pixels are far noisier than the rest, like hot pixels or salt-and-pepper noise. They are counted "
        "in the noise level, but smoothing removes them poorly: a median filter first will do better."
    )
    return [Finding(UNCERTAIN, text)] if survey.kurtosis > HEAVY_TAILS else []


def wrong_sigma(verdict: Verdict, given: float, seen: float) -> Finding:
    effect = "too much" if given > seen else "too little"
    return Finding(
        verdict,
        f"The given sigma is {given:.3g}, but the flat parts of the image show noise of about {seen:.3g}, so "
        f"the result may be smoothed {effect}. Check that sigma is in the image's own units, or leave it out.",
    )


def correlated(pattern: Texture) -> Finding:
    shared = []
    if any(kernel.size > 1 for kernel in pattern.kernels):
        shared.append(
            f"neighbouring pixels (correlation {max(pattern.neighbour_correlations(), key=abs):.2f})"
        )
    between = pattern.channel_correlation() - np.eye(len(pattern.mixing))
    if np.abs(between).max() > 0.01:
        shared.append(f"channels (correlation {max(between.flat, key=abs):.2f})")
    if not shared:
        return Finding(RELIABLE, "No correlation was found in the noise, so none was modelled.")
    return Finding(
        RELIABLE,
        f"The noise is shared between {' and between '.join(shared)}, as happens after scanning, a camera's "
        "processing, resampling or compression. That was allowed for.",
    )
