"""The work on one image, from the bytes of its file to the bytes of the results. It touches no disk."""

import hashlib
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np

from ..contracts.arrays import Array
from ..files import images
from ..files.images import sidecars
from ..files.images.picture import UNSCALED, Picture
from ..files.images.storing import Fit
from ..files.ownership import record_in
from ..registry import DISTRIBUTION
from ..report.words import Summary
from .image_fits import ImageTask
from .image_output import Output, Written


class Product(NamedTuple):
    image: Written
    report: bytes | None
    summary: Summary
    notes: list[str]
    maps: tuple[bytes, ...] = ()
    saved: bytes | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Job:
    """One image, and what is to be made of it.

    Attributes:
        sidecars: The files beside it that hold more of its metadata.
        fill: Whether missing pixels get the fit's values.
        command: The command line to show in the report; None if no report is wanted.
        maps: The suffix of the files for the error and the support; None if they are not wanted.
    """

    name: str
    data: bytes
    sidecars: dict[str, bytes]
    output: Output
    fill: bool
    task: ImageTask
    max_pixels: int
    command: str | None
    save: bool = False
    maps: str | None = None
    progress: bool = False

    def fingerprint(self) -> str:
        """Changes with anything that would change the result."""
        asked = (
            self.task.with_workers(None),
            self.output,
            self.fill,
            self.sidecars,
            self.maps,
            self.command is None,
        )
        digest = hashlib.sha256(self.data)
        digest.update(ascii((asked, version(DISTRIBUTION))).encode())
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
        fit, maps, selection, summary, notes, frames = self.task.fitted(
            source, values, self.maps is not None, self.progress
        )
        if missing := np.count_nonzero(gaps := source.missing()):
            fate = "were filled in" if self.fill else "stay so; --fill would fill them in"
            notes.append(f"{missing:,} of its {gaps.size:,} values are missing, and {fate}.")
            if not self.fill:
                fit.values[gaps] = np.nan
        record = {"fingerprint": self.fingerprint(), "summary": summary}
        image = self.output.write(source, fit, record)
        written = tuple(_map_file(source, fit, each, self.maps or "", record) for each in maps)
        report = None
        if self.command is not None:
            from ..report.page import render

            colour = source.colour if frames.channel_letter == "S" else "channels"
            shown = [*notes, *image.notes]
            report = render(selection, title=self.name, notes=shown, command=self.command, colour=colour)
        return Product(
            image, report, summary, notes, written, selection.settings().encoded() if self.save else None
        )


def _map_file(source: Picture, fit: Fit, values: Array, suffix: str, record: dict[str, Any]) -> bytes:
    """With the source's geometry and gaps, and the values as they are."""
    plain = replace(source.in_floats(), inverted=False, scaling=UNSCALED)
    shown = replace(fit, values=np.where(np.isnan(fit.values), np.nan, values))
    return Output(suffix, "float32", may_be_tiff=False).write(plain, shown, record).data
