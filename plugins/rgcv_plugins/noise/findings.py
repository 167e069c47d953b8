"""What the noise models tell the user."""

import numpy as np

from rgcv_framework.contracts.verdict import Finding, Verdict

from .survey import Survey
from .texture import Texture

#: Excess kurtosis of the fine detail: Laplace noise has 1.8, and dim photon counts reach 2.
HEAVY_TAILS = {"constant": 2.5, "linear": 4.0, "curved": 4.0}
#: Texture's part in the log of a reading, from which the level is doubtful, and from which it is unknown.
SOME_TEXTURE, ALL_TEXTURE = 0.04, 0.12
#: Less is doubtful too if no block is flat: if even the flattest have this excess, in logs, at low frequencies.
TRACE_OF_TEXTURE, NO_FLAT_BLOCKS = 0.018, 0.55
#: Middle frequencies this far above the highest, in logs, show no floor of white noise at all.
NO_FLOOR = 3.0

_GIVE_SIGMA = "If you know the noise level, for example from two frames of the same scene, give it as sigma."
_USE_AUTO = (
    'Leave out sigma, the criterion and the noise model, so that the default noise="auto" allows for it.'
)

WHITE = Finding(
    Verdict.RELIABLE,
    "The noise looks white: equally strong in dark and bright parts, and independent from pixel to pixel.",
)
POISSON_GAUSSIAN = Finding(
    Verdict.RELIABLE,
    "The noise grows with brightness, as it does when photons are counted, so each pixel was given its own "
    "noise level (the Poisson-Gaussian model). The level reported is the average.",
)
SIGNAL_DEPENDENT = Finding(
    Verdict.UNCERTAIN,
    "The noise changes with brightness, but not in the way that photon noise does, so its level was measured "
    "at each brightness. If the contrast or gamma was adjusted, the original data will give a surer result.",
)
SCANNED = Finding(
    Verdict.RELIABLE,
    "The noise is also slightly shared along the scan lines, which was allowed for.",
)
NOT_A_LINE = Finding(
    Verdict.UNRELIABLE,
    "The noise in the image's flat parts does not follow this gain and offset. Check their units, or leave "
    'them out and use the default noise="auto".',
)
BENT = Finding(
    Verdict.UNCERTAIN,
    "The noise does not grow in a straight line with brightness, as this model assumes. The default "
    'noise="auto" would follow it more closely.',
)
CHANNELS_DIFFER = Finding(
    Verdict.RELIABLE,
    "The noise is white but stronger in some channels than in others, so each was given its own level.",
)
CLIPPED = Finding(
    Verdict.RELIABLE,
    "The noise is white, but parts of the image are clipped or constant and so have less of it. They were "
    "allowed for, and the level reported is the average over the whole image.",
)
SPECTRUM_IS_ESTIMATED = Finding(
    Verdict.UNCERTAIN,
    "Coarse noise and faint real structure look alike in a single image, so the strength of the noise is "
    "only roughly known. Check that faint structures you care about are still there.",
)
SPECTRUM_HOLDS_TEXTURE = Finding(
    Verdict.UNRELIABLE,
    "Even the flattest parts of the image seem to hold texture, which cannot be told from correlated noise and "
    "may have been smoothed away. Compare the result with the input; a wider view that includes an even area, "
    "or the noise's covariance measured on a blank frame, would settle it.",
)
NOISE_FREE = Finding(
    Verdict.UNCERTAIN,
    "No noise was found: the image is made of exactly even areas, like a drawing or a mask, so there is "
    "next to nothing to remove.",
)
TAILS = Finding(
    Verdict.UNCERTAIN,
    "Some pixels are far noisier than the rest, like hot pixels or salt-and-pepper noise. They are counted "
    "in the noise level, but smoothing removes them poorly: a median filter first will do better.",
)
LOUDER = Finding(
    Verdict.UNRELIABLE,
    "Parts of the image are much noisier than its quiet parts, whatever their brightness, as with hot pixels "
    "or uneven correction. The noise level was raised to the average; denoising such parts separately is safer.",
)
IGNORED_CORRELATION = Finding(
    Verdict.UNRELIABLE,
    "The noise is shared between neighbours or between channels, but was treated as independent, "
    f"which usually leaves too much of it. {_USE_AUTO}",
)
IGNORED_SCAN = Finding(
    Verdict.UNCERTAIN,
    f"The noise is slightly shared along the image's lines, but was treated as independent. {_USE_AUTO}",
)
IGNORED_CHANGE = Finding(
    Verdict.UNCERTAIN,
    f"The noise is not equally strong all along the curve, but one level was used for all of it. {_USE_AUTO}",
)
IGNORED_UNEVENNESS = Finding(
    Verdict.UNCERTAIN,
    "The noise is not equally strong everywhere: it changes with brightness, between channels or where the "
    f"image is clipped or constant. One level was used for all of it. {_USE_AUTO}",
)


def about_readings(survey: Survey) -> list[Finding]:
    """Doubts about a level that was read from the image."""
    levels = [channel.level for channel in survey.channels]
    found = about_tails(survey)
    if any(level.louder > 1 for level in levels):
        found.append(LOUDER)
    texture = np.average(
        [level.texture for level in levels], weights=[level.sigma / levels[0].sigma for level in levels]
    )
    no_flat_blocks = min(channel.overall.coarse_leak for channel in survey.channels) > NO_FLAT_BLOCKS
    doubtful = texture > (TRACE_OF_TEXTURE if no_flat_blocks else SOME_TEXTURE)
    doubtful |= min(channel.overall.leak for channel in survey.channels) > NO_FLOOR
    if texture > ALL_TEXTURE:
        text = "The whole image is fine texture, with no flat part in which to tell noise from detail."
        found.append(
            Finding(Verdict.UNRELIABLE, f"{text} The noise level may be far too high. {_GIVE_SIGMA}")
        )
    elif doubtful and all(level.law == "constant" for level in levels):
        text = "Even the flattest parts of the image hold fine texture, which may have been taken for noise."
        found.append(Finding(Verdict.UNCERTAIN, f"{text} {_GIVE_SIGMA}"))
    return found


def about_ignored_correlation(survey: Survey) -> list[Finding]:
    if survey.is_correlated:
        return [IGNORED_CORRELATION]
    return [IGNORED_SCAN] if survey.is_scanned else []


def about_tails(survey: Survey) -> list[Finding]:
    # Texture has heavy tails too, but spikes are white.
    white = (channel for channel in survey.channels if not channel.is_coloured)
    heavy = any(channel.kurtosis > HEAVY_TAILS[channel.level.law] for channel in white)
    return [TAILS] if heavy else []


def wrong_sigma(verdict: Verdict, given: float, seen: float) -> Finding:
    effect = "too much" if given > seen else "too little"
    return Finding(
        verdict,
        f"The given sigma is {given:.3g}, but the flat parts of the image show noise of about {seen:.3g}, so "
        f"the result may be smoothed {effect}. Check that sigma is in the image's own units, or leave it out.",
    )


def correlated(pattern: Texture, varies: bool) -> Finding:
    shared = []
    if any(kernel.size > 1 for kernel in pattern.kernels):
        shared.append(
            f"neighbouring pixels (correlation {max(pattern.neighbour_correlations(), key=abs):.2f})"
        )
    between = pattern.channel_correlation() - np.eye(len(pattern.mixing))
    if np.abs(between).max() > 0.01:
        shared.append(f"channels (correlation {max(between.flat, key=abs):.2f})")
    if not shared:
        return Finding(Verdict.RELIABLE, "No correlation was found in the noise, so none was modelled.")
    return Finding(
        Verdict.RELIABLE,
        f"The noise is shared between {' and between '.join(shared)}, as happens after a camera's processing, "
        f"resampling or compression{', and its level changes across the image' if varies else ''}. It was "
        "modelled as correlated noise; treating it as white would leave much of it in.",
    )
