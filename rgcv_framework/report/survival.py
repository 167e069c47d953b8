"""How much of a spot's peak survives the fit, at each brightness."""

import numpy as np
from matplotlib.figure import FigureBase
from scipy import ndimage

from ..contracts.arrays import Array
from ..engine.selection import Selection
from .style import FIT, panels

#: Peaks in noise standard deviations, and the spots' own standard deviation in pixels.
PEAKS = np.array([1.0, 2.0, 3.0, 5.0, 8.0, 15.0, 30.0])
SPOT_WIDTH = 1.3
#: Spots lie this far apart, in a part of the image with at most this side.
SPACING, SIDE = 14, 320


def surviving(selection: Selection) -> Array:
    """For each of `PEAKS`, the share that is left of spots which are added to the data. NaN where none fit in."""
    design = selection.design
    plane = sorted(design.axes, key=lambda axis: design.shape[axis])[-2:]
    sides = [
        length if axis not in design.axes else min(length, SIDE if axis in plane else 8)
        for axis, length in enumerate(design.shape)
    ]
    part = tuple(slice((n - side) // 2, (n + side) // 2) for n, side in zip(design.shape, sides, strict=True))
    centres = np.zeros(sides)
    places = [
        slice(SPACING // 2, None, SPACING)
        if axis in plane
        else slice(side // 2, side // 2 + 1)
        if axis in design.axes
        else slice(None)
        for axis, side in enumerate(sides)
    ]
    kinds = np.arange(centres[*places].size).reshape(centres[*places].shape) % len(PEAKS)
    # Spots of one height in a row would help each other, as a denoiser groups like patches.
    kinds = np.random.default_rng(0).permutation(kinds.ravel()).reshape(kinds.shape)
    levels = np.sqrt(np.broadcast_to(selection.noise.variance(), design.shape)[part][*places])
    centres[*places] = PEAKS[kinds] * levels * (np.sqrt(2 * np.pi) * SPOT_WIDTH) ** len(design.axes)
    spots = ndimage.gaussian_filter(centres, SPOT_WIDTH, axes=design.axes)
    data, settings = selection.data[part], selection.settings()
    kept = (settings.apply(data + spots) - settings.apply(data))[*places]
    sums = (np.bincount(kinds.ravel(), values.ravel(), len(PEAKS)) for values in (kept, spots[*places]))
    with np.errstate(invalid="ignore"):
        return np.asarray(np.divide(*sums))


def draw_survival(figure: FigureBase, shares: Array) -> None:
    (axes,) = panels(figure, 1)
    axes.semilogx(PEAKS, 100 * shares, "o-", color=FIT)
    axes.set_xticks(PEAKS, [f"{peak:g}" for peak in PEAKS])
    axes.minorticks_off()
    axes.set(
        ylim=(0, 105),
        xlabel="The spot's peak, in standard deviations of the noise",
        ylabel="% of the peak left",
    )
    axes.grid(alpha=0.3)
