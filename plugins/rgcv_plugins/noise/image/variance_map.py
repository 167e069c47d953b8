"""Each sample's variance, from the brightness around it."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage

from rgcv_framework.contracts.arrays import Array, Mask

#: Where there is no noise, the variance is this part of the channel's mean, so that it can be divided by.
FLOOR = 1e-4
#: Interpolation works in float64, on this many samples at a time.
CHUNK = 1 << 18


@dataclass(frozen=True, eq=False)
class Curve:
    """Variance against brightness, both in the units of `Tiles`; constant if there is one knot.

    `profiles` holds factors of mean 1 along some axes of y. They apply to data of the same lengths.
    """

    origin: float
    unit: float
    knots: Array
    variances: Array
    profiles: dict[int, Array] = field(default_factory=dict)

    def at(self, brightness: Array) -> Array:
        variances: Array = np.interp(brightness, self.knots, self.variances)
        return variances

    def times(self, factor: float) -> "Curve":
        return replace(self, variances=self.variances * factor)

    @classmethod
    def constant(cls, sd: float) -> "Curve":
        return cls(0.0, sd, np.zeros(1), np.ones(1))


@dataclass(frozen=True, eq=False)
class VarianceMap:
    """How to get from data to variances.

    Attributes:
        curves: One for each channel.
        channel_axis: As in `Layout`.
        axes: Those along which brightness is averaged, counted without the channel axis.
        width: The standard deviation of that average, in samples.
        shared: Channels whose mean brightness all curves follow; if there are none, each follows its own.
        has_constant_regions: Whether to look for constant regions, which have no noise.
    """

    curves: list[Curve]
    channel_axis: int | None
    axes: tuple[int, ...]
    width: float
    shared: tuple[int, ...] = ()
    has_constant_regions: bool = False

    def __call__(self, y: Array, mask: Mask | None = None, *, sharp: bool = False) -> tuple[Array, float]:
        """The variances, in a form that broadcasts to y, and the root of their mean where y is observed.

        If y is `sharp` it has no noise, and each sample's own value is its brightness.
        """
        if sharp:
            # Smoothing leaves no region exactly constant, and makes others so.
            return replace(self, width=0.0, has_constant_regions=False)(y, mask)
        channels = self._channels_first(y)
        masks = [None] * len(channels) if mask is None else list(self._channels_first(mask))
        uniform = not self.has_constant_regions and all(
            len(curve.knots) == 1 and not curve.profiles for curve in self.curves
        )
        unit = max(curve.unit for curve in self.curves)
        in_range = all(1e-9 < curve.unit < 1e12 for curve in self.curves)
        shape = (len(channels), *[1] * (channels.ndim - 1)) if uniform else channels.shape
        result = np.empty(shape, dtype=np.float32 if in_range else float)
        common = None
        if self.shared and not uniform:
            common = self._shared_brightness(channels, mask)
        means, counts = [], [1 if seen is None else int(np.count_nonzero(seen)) for seen in masks]
        for curve, values, seen, out in zip(self.curves, channels, masks, result, strict=True):
            if len(curve.knots) == 1:
                out[...] = curve.variances[0]
            else:
                _look_up(curve, self._brightness(values, seen, curve) if common is None else common, out)
            for axis, factors in curve.profiles.items():
                if y.shape[axis] == len(factors):
                    np.moveaxis(out, without_channel_axis(axis, self.channel_axis), -1)[...] *= factors
            floor = FLOOR * out.mean(dtype=float) or np.finfo(np.float32).tiny ** 0.5
            if self.has_constant_regions:
                out[constant_regions(values, self.axes)] = 0
            np.maximum(out, floor, out=out)
            counted = out if uniform or seen is None or not seen.any() else out[seen]
            means.append(counted.mean(dtype=float) * (curve.unit / unit) ** 2)
            out *= curve.unit * curve.unit
        variances = result[0] if self.channel_axis is None else np.moveaxis(result, 0, self.channel_axis)
        return variances, unit * float(np.sqrt(np.average(means, weights=counts)))

    def _channels_first(self, array: Array) -> Array:
        return array[None] if self.channel_axis is None else np.moveaxis(array, self.channel_axis, 0)

    def _shared_brightness(self, channels: Array, mask: Mask | None) -> Array:
        mean = channels[self.shared[0]].astype(float)
        for index in self.shared[1:]:
            mean += channels[index]
        mean /= len(self.shared)
        seen = None if mask is None else np.logical_and.reduce(self._channels_first(mask)[list(self.shared)])
        return self._brightness(mean, seen, self.curves[self.shared[0]])

    def _brightness(self, values: Array, seen: Mask | None, curve: Curve) -> Array:
        """The weighted mean of the neighbours, without the sample itself and so without its noise."""
        scaled = np.empty(values.shape, dtype=np.float32)
        np.divide(values - curve.origin, curve.unit, out=scaled, casting="same_kind")
        if not self.width:
            return scaled
        radius = int(np.ceil(2.5 * self.width))
        taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / self.width) ** 2)
        taps /= taps.sum()
        own = float(taps[radius] ** len(self.axes))

        def around(array: Array) -> Array:
            total = array.copy()
            for axis in self.axes:
                ndimage.correlate1d(total, taps, axis, total, mode="mirror")
            array *= own
            total -= array
            return total

        if seen is None:
            brightness = around(scaled)
            brightness /= 1 - own
            return brightness
        # A trace of the overall mean stands in where no neighbour is observed.
        prior = 1e-4 * float(scaled.sum(where=seen, dtype=float) / max(1, np.count_nonzero(seen)))
        scaled[~seen] = 0
        return (around(scaled) + prior) / (around(seen.astype(np.float32)) + 1e-4)


def without_channel_axis(axis: int, channel_axis: int | None) -> int:
    return axis - (channel_axis is not None and channel_axis < axis)


def _look_up(curve: Curve, brightness: Array, out: Array) -> None:
    source, target = brightness.reshape(-1), out.reshape(-1)
    for start in range(0, len(source), CHUNK):
        target[start : start + CHUNK] = curve.at(source[start : start + CHUNK])


def constant_regions(values: Array, axes: tuple[int, ...]) -> Mask:
    """The pixels that lie in a constant square of side 8, in the plane of two axes."""
    plane = np.moveaxis(values, axes, (0, 1))
    if min(plane.shape[:2]) < 8:
        return np.zeros(values.shape, dtype=bool)
    corner = plane[:-1, :-1]
    same = (corner == plane[1:, :-1]) & (corner == plane[:-1, 1:]) & (corner == plane[1:, 1:])
    for step in (1, 2, 3):
        same = same[step:] & same[:-step]
        same = same[:, step:] & same[:, :-step]
    region = np.pad(same, [(0, 7), (0, 7)] + [(0, 0)] * (plane.ndim - 2))
    for step in (1, 2, 4):
        region[step:] |= region[:-step]
        region[:, step:] |= region[:, :-step]
    return np.moveaxis(region, (0, 1), axes)
