"""The photon noise of a blurred image, read at the frequencies that the blur has emptied.

Those show the noise on the sources themselves. Flat parts, from which other models read it, may hold no light.
"""

import numpy as np
from scipy import fft, ndimage, special

from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.design import Layout
from rgcv_framework.contracts.verdict import Finding, Verdict

from .counts import weighted_line
from .fitted import SHARES, FittedNoise
from .image.laws import Line
from .image.variance_map import Curve, VarianceMap

#: Frequencies that the blur passes by less than this hold only noise. At least this share of them must be such.
STOPPED, LEAST_STOPPED = 0.003, 0.15
#: The variance must grow by this factor from the background to the highlights, and by so many standard errors.
LEAST_GROWTH, MIN_Z = 2.0, 4.0
#: Whole numbers are plain counts unless their line is this many standard errors from that of counts.
COUNTS_Z = 4.0
#: Bands double in brightness. None counts as quieter than this share of the loudest, whose noise spills into it.
BANDS, QUIETEST = 8, 0.02
#: The transform wraps round, which spoils this many pixels at each edge.
RIM = 4
FEWEST_SAMPLES, MOST_SAMPLES = 2**8, 2**19
#: Of the average that gives each pixel's brightness.
WIDTH = 1.5


def read_photons(y: Array, layout: Layout, psf: Array) -> FittedNoise | None:
    """None unless the variance clearly grows with brightness in every channel. The psf has y's axes."""
    axis = layout.channel_axis
    channels, psfs = (each[None] if axis is None else np.moveaxis(each, axis, 0) for each in (y, psf))
    psfs = np.broadcast_to(psfs, (len(channels), *psfs.shape[1:]))
    lines = [line for pair in zip(channels, psfs, strict=True) if (line := _line(*pair))]
    if len(lines) < len(channels):
        return None
    curves = []
    for values, (gain, offset, _) in zip(channels, lines, strict=True):
        unit = float(values.std())
        curves.append(Curve(-offset / gain, unit, np.array([0.0, 1e9]), np.array([0.0, 1e9 * gain / unit])))
    mapping = VarianceMap(curves, axis, (channels.ndim - 3, channels.ndim - 2), WIDTH)
    (variances, sigma), (gains, offsets, errors) = mapping(y), np.transpose(lines)
    text = "The noise is that of photons. It was read from detail finer than the psf lets through."
    return FittedNoise(
        label="poisson-gaussian",
        shape=y.shape,
        sigma=sigma,
        variances=variances,
        variance_map=mapping,
        log_errors=errors.mean() * special.ndtri(SHARES),
        values={
            name: (each[0] if axis is None else each).tolist()
            for name, each in [("gain", gains), ("offset", offsets)]
        },
        findings=(Finding(Verdict.RELIABLE, text),),
        data=y,
    )


def _line(y: Array, psf: Array) -> tuple[float, float, float] | None:
    """Gain, offset, and the gain's relative error, from the planes of the last two axes."""
    lengths = y.shape[-2:]
    planes = y.reshape(-1, *lengths)[:: -(-y.size // MOST_SAMPLES)]
    # Folded onto the image's size, the psf has the same transfer function there.
    folded = np.zeros((psf[..., 0, 0].size, *lengths))
    rows, columns = (np.arange(size) % length for size, length in zip(psf.shape[-2:], lengths, strict=True))
    np.add.at(
        folded,
        (np.arange(len(folded))[:, None, None], rows[:, None], columns),
        psf.reshape(-1, *psf.shape[-2:]),
    )
    transfer = np.abs(fft.rfft2(folded)).sum(axis=0)
    gains = 1 / (1 + (transfer / transfer.max() / STOPPED) ** 2)
    taps, spectrum = fft.irfft2(gains, lengths) ** 2, fft.rfft2(planes)
    noise, brightness = (
        fft.irfft2(spectrum * each, lengths)[:, RIM:-RIM, RIM:-RIM].ravel()
        for each in (gains, fft.rfft2(taps / taps.sum()))
    )
    if gains.mean() < LEAST_STOPPED or noise.size < FEWEST_SAMPLES or not np.ptp(brightness):
        return None
    # Means over bands of brightness, since the noise in single pixels of the background would flatten the line.
    smooth = ndimage.gaussian_filter(planes, WIDTH, axes=(1, 2))[:, RIM:-RIM, RIM:-RIM].ravel()
    low, middle = np.quantile(smooth, [0.02, 0.5])
    step = max(2 * (middle - low), np.ptp(smooth) / 2**BANDS, np.finfo(float).tiny)
    bands = np.unique(np.floor(np.log2(1 + np.maximum(smooth - middle, 0) / step)), return_inverse=True)[1]
    counts = np.bincount(bands)
    levels, powers = (np.bincount(bands, each) / counts for each in (brightness, noise**2 / taps.sum()))
    if len(counts) < 2 or not powers.max() > 0:
        return None
    span = float(np.ptp(levels))
    scaled, least = (levels - levels[0]) / span, QUIETEST * powers.max()
    (slope, base), covariance = weighted_line(scaled, powers, counts * gains.mean(), least, Line())
    error = np.sqrt(covariance[0, 0])
    if slope < max((LEAST_GROWTH - 1) * base, MIN_Z * error):
        return None
    misfits = np.array([slope - span, base - levels[0]])
    if misfits @ np.linalg.solve(covariance, misfits) < COUNTS_Z**2 and not np.any(planes % 1):
        return 1.0, 0.0, 0.0
    return float(slope / span), float(base - slope * levels[0] / span), float(error / slope)
