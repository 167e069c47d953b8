"""Shared by the tests of the noise models."""

import numpy as np
from scipy import ndimage

import rgcv_framework as rgcv


def fit(y, model="auto", channel_axis=None, x=None, mask=None, weights=None, **options):
    y = np.array(y if mask is None else np.where(mask, y, 1e3), dtype=float)
    y.flags.writeable = False
    if mask is not None:
        weights = mask.astype(float)
    layout = rgcv.Layout(shape=y.shape, channel_axis=channel_axis, x=x, mask=mask, weights=weights)
    return rgcv.noise(model, **options).fit(y, layout)


def verdict(noise):
    """The best verdict that the findings leave possible."""
    return max(
        (finding.verdict for finding in noise.findings), key=list(rgcv.Verdict).index, default="reliable"
    )


def says(noise, words):
    return any(words in finding.text for finding in noise.findings)


def blurred_noise(rng, shape, width):
    field = ndimage.gaussian_filter(rng.normal(size=shape), width, mode="wrap")
    return field / field.std()


def correlation(field, lag, axis):
    return np.mean(field * np.roll(field, lag, axis)) / np.mean(field**2)
