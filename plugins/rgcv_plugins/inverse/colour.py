"""The spectrum of correlated noise, by which a deconvolution weighs each frequency of the data."""

import math

import numpy as np
from scipy import fft, signal

from rgcv_framework import Design
from rgcv_framework.contracts.arrays import Array

#: The autocovariance is measured on a draw of about this many samples, out to this share of its side.
SAMPLES, REACH = 2**16, 1 / 8
#: White noise that is added, as a share of the power. A camera's noise has more fine detail at edges than in the flat
#: parts that it is read from, and the blur's inverse would magnify whatever is missed there.
WHITE_SHARE = 0.3


def noise_lags(design: Design) -> Array | None:
    """The noise's correlation at each lag, laid out as a centred psf; None if samples are independent.

    Parzen's window keeps its transform positive.
    """
    if design.noise.independent:
        return None
    axes = design.axes
    side = 2 ** math.ceil(math.log2(SAMPLES) / len(axes))
    shape = tuple(side if axis in axes else length for axis, length in enumerate(design.shape))
    texture = design.noise.texture(shape, design.generator(1))
    lags: Array = fft.irfftn(np.abs(fft.rfftn(texture, axes=axes)) ** 2, [side] * len(axes), axes)
    if design.channel_axis is not None:
        lags = lags.mean(axis=design.channel_axis, keepdims=True)
    lags /= lags.flat[0]
    lags.flat[0] += WHITE_SHARE
    offsets = np.arange(-int(REACH * side), int(REACH * side) + 1)
    for axis in axes:
        lags = lags.take(offsets, axis)
        np.moveaxis(lags, axis, -1)[...] *= signal.windows.parzen(len(offsets))
    return lags
