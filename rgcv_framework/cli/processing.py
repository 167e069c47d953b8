"""The work on one image, from the bytes of its file to the bytes of the results. It touches no disk."""

import hashlib
import json
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np

import rgcv_framework as rgcv

from ..contracts.arrays import Array
from ..contracts.errors import InputError
from ..contracts.verdict import Verdict
from ..files import images
from ..registry import DISTRIBUTION
from ..report.words import Summary
from .options import Settings

#: tifffile's letters for pages that the file does not explain. They count as slices.
_UNEXPLAINED = "QI"


class Product(NamedTuple):
    image: bytes
    report: bytes | None
    summary: Summary
    notes: list[str]


@dataclass(frozen=True, kw_only=True, eq=False)
class Job:
    """One image to denoise, or to deconvolve if there is a `psf`.

    Attributes:
        format: That of the result.
        command: The command line to show in the report; None if no report is wanted.
    """

    name: str
    data: bytes
    format: str
    settings: Settings
    axes: str | None
    max_pixels: int
    command: str | None
    psf: Array | tuple[float, ...] | None = None
    progress: bool = False

    def fingerprint(self) -> str:
        """Changes with anything that would change the result."""
        settings = replace(self.settings, workers=None)
        digest = hashlib.sha256(self.data)
        digest.update(ascii((settings, self.axes, self.command is None, version(DISTRIBUTION))).encode())
        if self.psf is not None:
            digest.update(np.asarray(self.psf).tobytes())
        return digest.hexdigest()

    def finished(self, output: bytes) -> Summary | None:
        """The summary that an output file carries, if it is the whole result of this very job."""
        try:
            record = json.loads(images.decode(output, self.max_pixels).history)
            return dict(record["summary"]) if record["fingerprint"] == self.fingerprint() else None
        except (ValueError, TypeError, KeyError):
            return None

    def run(self) -> Product:
        source = images.decode(self.data, self.max_pixels)
        picture = images.convert(source, self.format)
        notes = list(source.notes)
        if source.format != self.format:
            notes.append(
                f"Converted to {self.format}, keeping the pixel size and profile but no other metadata."
            )
        values = picture.values()
        axes = _named_axes(self.axes, picture.axes)
        order, separate = _arrangement(axes, values.shape)
        has_channels = axes[order[-1]] in "SC"
        frames = np.ndindex(*(values.shape[axis] for axis in order[:separate]))

        result, summaries, worst = np.empty(values.shape), [], None
        for frame in frames:
            selection = self._select(values.transpose(order)[frame], -1 if has_channels else None)
            result.transpose(order)[frame] = selection.fit if self.psf is None else selection.solution
            summaries.append(selection.to_dict())
            if worst is None or _doubt(summaries[-1]) > _doubt(summaries[worst[0]]):
                worst = len(summaries) - 1, selection
        assert worst is not None
        index, selection = worst
        summary = summaries[index]
        if len(summaries) > 1:
            summary = {**summary, "frames": summaries}
            notes.append(
                f"Its {len(summaries)} frames (axes {axes}) were each treated alone. The figures here are for "
                f"frame {index + 1}, the least certain. To smooth across frames too, call them Z in --axes."
            )
        elif axes[order[separate]] in _UNEXPLAINED and (pages := values.shape[order[separate]]) > 1:
            notes.append(
                f"The file does not say what its {pages} pages are, so they were taken as slices. "
                "If they are channels or time points, say so with --axes CYX or --axes TYX."
            )
        report = None
        if self.command is not None:
            from ..report.page import render

            colour = picture.colour if axes[order[-1]] == "S" else "channels"
            report = render(selection, title=self.name, notes=notes, command=self.command, colour=colour)
        history = json.dumps({"fingerprint": self.fingerprint(), "summary": summary})
        return Product(
            images.encode(replace(picture.with_values(result), history=history)), report, summary, notes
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
    given = given.upper()
    if len(given) != len(stated) or len(set(given)) != len(given) or not {*"YX"} <= {*given} <= {*"TZCYXS"}:
        raise InputError(
            f"--axes {given} does not suit its axes, {stated}: give {len(stated)} different letters of TZCYXS, "
            "with Y and X among them"
        )
    return given


def _arrangement(axes: str, shape: tuple[int, ...]) -> tuple[list[int], int]:
    """The axes in the order: those treated separately, depth, Y, X, channels; and how many are separate."""
    depth = [axes.rindex(letter) for letter in "Z" + _UNEXPLAINED if letter in axes][:1]
    channels = [axes.index(letter) for letter in "SC" if letter in axes and shape[axes.index(letter)] > 1][:1]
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
