"""The work on one image, from the bytes of its file to the bytes of the results. It touches no disk."""

import hashlib
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np

import rgcv_framework as rgcv

from ..contracts.arrays import Array
from ..contracts.errors import InputError
from ..contracts.verdict import Verdict
from ..files import images, sidecars
from ..files.ownership import record_in
from ..files.picture import Picture
from ..files.storing import Fit
from ..registry import DISTRIBUTION
from ..report.words import Summary
from .image_output import Output, Written
from .options import Settings

#: tifffile's letters for pages that the file does not explain. They count as slices.
_UNEXPLAINED = "QI"


class Product(NamedTuple):
    image: Written
    report: bytes | None
    summary: Summary
    notes: list[str]


@dataclass(frozen=True, kw_only=True, eq=False)
class Job:
    """One image to denoise, or to deconvolve if there is a `psf`.

    Attributes:
        sidecars: The files beside it that hold more of its metadata.
        fill: Whether missing pixels get the fit's values.
        command: The command line to show in the report; None if no report is wanted.
    """

    name: str
    data: bytes
    sidecars: dict[str, bytes]
    output: Output
    fill: bool
    settings: Settings
    axes: str | None
    max_pixels: int
    command: str | None
    psf: Array | tuple[float, ...] | None = None
    progress: bool = False

    def fingerprint(self) -> str:
        """Changes with anything that would change the result."""
        choices = replace(self.settings, workers=None), self.axes, self.output, self.fill, self.sidecars
        digest = hashlib.sha256(self.data)
        digest.update(ascii((choices, self.command is None, version(DISTRIBUTION))).encode())
        if self.psf is not None:
            digest.update(np.asarray(self.psf).tobytes())
        return digest.hexdigest()

    def finished(self, output: bytes) -> Summary | None:
        """The summary that an output file carries, if it is the whole result of this very job."""
        record = record_in(images.decode(output, self.max_pixels).history)
        return record["summary"] if record and record["fingerprint"] == self.fingerprint() else None

    def run(self) -> Product:
        source = images.decode(self.data, self.max_pixels, self.name)
        source = sidecars.applied(source, self.sidecars, self.max_pixels)
        values = source.values()
        self.output.check(source, np.nan_to_num(values) if self.fill else values)
        axes = _named_axes(self.axes, source.axes)
        fit, selection, summary, notes = self._fit(source, values, axes)
        if missing := np.count_nonzero(gaps := source.missing()):
            fate = "were filled in" if self.fill else "stay so; --fill would fill them in"
            notes.append(f"{missing:,} of its {gaps.size:,} values are missing, and {fate}.")
            if not self.fill:
                fit.values[gaps] = np.nan
        image = self.output.write(source, fit, {"fingerprint": self.fingerprint(), "summary": summary})
        report = None
        if self.command is not None:
            from ..report.page import render

            colour = source.colour if "S" in axes and values.shape[axes.index("S")] > 1 else "channels"
            shown = [*notes, *image.notes]
            report = render(selection, title=self.name, notes=shown, command=self.command, colour=colour)
        return Product(image, report, summary, notes)

    def _fit(
        self, source: Picture, values: Array, axes: str
    ) -> tuple[Fit, "rgcv.Selection", Summary, list[str]]:
        """The fit of every frame; the selection and the summary of the least certain; and notes on the input."""
        order, separate = _arrangement(axes, values.shape)
        has_channels = axes[order[-1]] in "SC"
        result = np.full(values.shape, np.nan)
        errors = np.zeros(
            [length if axis in order[:separate] else 1 for axis, length in enumerate(values.shape)]
        )
        summaries, worst = [], None
        for frame in np.ndindex(*(values.shape[axis] for axis in order[:separate])):
            if np.isnan(image := values.transpose(order)[frame]).all():
                continue
            selection = self._select(image, -1 if has_channels else None)
            result.transpose(order)[frame] = selection.fit if self.psf is None else selection.solution
            summaries.append(selection.to_dict())
            errors.transpose(order)[frame] = summaries[-1]["risk"] or 0.0
            if worst is None or _doubt(summaries[-1]) > _doubt(summaries[worst[0]]):
                worst = len(summaries) - 1, selection
        if worst is None:
            raise InputError("all of its pixels are missing")
        index, selection = worst
        summary, notes = summaries[index], list(source.notes)
        if len(summaries) > 1:
            summary = {**summary, "frames": summaries}
            notes.append(
                f"Its {len(summaries)} frames (axes {axes}) were each treated alone. The figures here are for "
                f"frame {index + 1}, the least certain. To smooth across frames too, call them Z in --axes."
            )
        elif axes[order[separate]] in _UNEXPLAINED:
            notes.append(
                f"The file does not say what its {values.shape[order[separate]]} pages are, so they were taken as "
                "slices. If they are channels or time points, say so with --axes CYX or --axes TYX."
            )
        is_colour = axes[order[-1]] == "S" and source.colour != "grey"
        return (
            Fit(result, errors, order[-1] if has_channels and not is_colour else None),
            selection,
            summary,
            notes,
        )

    def _select(self, image: Array, channel_axis: int | None) -> "rgcv.Selection":
        shared: dict[str, Any] = {"channel_axis": channel_axis, "progress": self.progress}
        if self.psf is None:
            return rgcv.denoise(image, **shared, **self.settings.keywords("patch"))
        shape = image.shape if channel_axis is None else image.shape[:-1]
        psf = _gaussian(self.psf, shape) if isinstance(self.psf, tuple) else self.psf
        # The task builds its own family around the point-spread function, and takes that family's options.
        own = self.settings.family_options
        if self.settings.family not in (None, "blur") or not own.keys() <= {"order", "boundary"}:
            raise InputError("deconvolve has one family, blur, whose options are order and boundary")
        keywords = replace(self.settings, family=None, family_options={}).keywords()
        return rgcv.deconvolve(image, psf, **shared, **own, **keywords)


def _doubt(summary: Summary) -> tuple[int, float]:
    return list(Verdict).index(summary["verdict"]), summary["excess"] or 0.0


def _named_axes(given: str | None, stated: str) -> str:
    if given is None:
        return stated
    if len(given) != len(stated):
        raise InputError(f"--axes {given} does not suit its axes, {stated}: give {len(stated)} letters")
    return given


def _arrangement(axes: str, shape: tuple[int, ...]) -> tuple[list[int], int]:
    """The axes in the order: those treated separately, depth, Y, X, channels; and how many are separate."""
    long = "".join(letter if length > 1 else " " for letter, length in zip(axes, shape, strict=True))
    depth = [long.rindex(letter) for letter in "Z" + _UNEXPLAINED if letter in long][:1]
    channels = [long.index(letter) for letter in "SC" if letter in long][:1]
    together = [*depth, axes.index("Y"), axes.index("X"), *channels]
    separate = [axis for axis in range(len(axes)) if axis not in together]
    return separate + together, len(separate)


def _gaussian(sigmas: tuple[float, ...], shape: tuple[int, ...]) -> Array:
    """A sampled Gaussian point-spread function, out to four standard deviations."""
    if len(sigmas) not in (1, len(shape)):
        raise InputError(f"--psf-sigma has {len(sigmas)} values, but the image has {len(shape)} axes")
    psf = np.ones(())
    for sigma, length in zip(np.broadcast_to(sigmas, len(shape)), shape, strict=True):
        if sigma > length:
            raise InputError(f"--psf-sigma {sigma:g} is wider than the image, which has an axis of {length}")
        radius = min(int(4 * sigma + 0.5), (length - 1) // 2)
        psf = np.multiply.outer(psf, np.exp(-0.5 * (np.arange(-radius, radius + 1) / (sigma or 1)) ** 2))
    return np.asarray(psf / psf.sum())
