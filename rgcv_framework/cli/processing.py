"""The work on one image, from the bytes of its file to the bytes of the results. It touches no disk."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np

import rgcv_framework as rgcv

from ..contracts.arrays import Array
from ..contracts.errors import InputError
from ..contracts.verdict import Verdict
from ..files import images
from ..files.images import sidecars
from ..files.images.picture import UNSCALED, Picture
from ..files.images.storing import Fit
from ..files.ownership import record_in
from ..registry import DISTRIBUTION
from ..report.words import Summary
from ..settings import decoded
from ..tasks.deconvolve import FAMILIES
from ..tasks.options import is_named
from .blurs import Blur, Saved
from .frames import Frames
from .image_output import Output, Written
from .options import Settings

#: The options of deconvolve's families.
_OWN = ("order", "boundary", "background")


class Product(NamedTuple):
    image: Written
    report: bytes | None
    summary: Summary
    notes: list[str]
    maps: tuple[bytes, ...] = ()
    saved: bytes | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Job:
    """One image to denoise, or to deconvolve if there is a `blur`.

    Attributes:
        sidecars: The files beside it that hold more of its metadata.
        fill: Whether missing pixels get the fit's values.
        command: The command line to show in the report; None if no report is wanted.
        use: The content of a settings file.
        maps: The suffix of the files for the error and the support; None if they are not wanted.
        each_frame: Whether the frames of a time-lapse each get their own noise model and h.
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
    blur: Blur | None = None
    use: bytes | None = None
    save: bool = False
    maps: str | None = None
    channels: str = "auto"
    remove_hot_pixels: bool = False
    each_frame: bool = False
    progress: bool = False

    def fingerprint(self) -> str:
        """Changes with anything that would change the result."""
        choices = replace(self.settings, workers=None), self.axes, self.output, self.fill, self.sidecars
        digest = hashlib.sha256(self.data)
        digest.update(ascii((choices, self.command is None, version(DISTRIBUTION))).encode())
        digest.update(
            ascii((self.use, self.maps, self.channels, self.remove_hot_pixels, self.each_frame)).encode()
        )
        if self.blur is not None:
            digest.update(ascii(self.blur).encode())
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
        stored = None if self.use is None else decoded(self.use, "the settings file")
        frames = Frames.of(
            source.axes, self.axes, values.shape, None if stored is None else stored.channel_axis
        )
        fit, maps, selection, summary, notes = self._fit(source, values, frames, stored)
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

    def _fit(
        self, source: Picture, values: Array, frames: Frames, stored: "rgcv.Settings | None"
    ) -> tuple[Fit, list[Array], "rgcv.Selection", Summary, list[str]]:
        """The fit and the maps of every frame; the selection and summary of the least certain; notes on the input."""
        result, *maps = (np.full(values.shape, np.nan) for _ in range(3 if self.maps else 1))
        outer = frames.order[: frames.outer]
        errors = np.zeros([length if axis in outer else 1 for axis, length in enumerate(values.shape)])
        together = frames.is_time_lapse and self.blur is None and not self.each_frame
        summaries, worst = [], None
        for series in frames.series(together):
            pictures = {place: frames.arranged(values)[place] for place in series}
            pictures = {place: picture for place, picture in pictures.items() if not np.isnan(picture).all()}
            keywords = self._keywords(source, frames, stored)
            if len(pictures) > 1:
                keywords = _shared(list(pictures.values()), keywords)
            for place, picture in pictures.items():
                selection = (rgcv.deconvolve if self.blur else rgcv.denoise)(picture, **keywords)
                frames.arranged(result)[place] = selection.fit if self.blur is None else selection.solution
                if maps:
                    frames.arranged(maps[0])[place] = selection.local_error()
                    frames.arranged(maps[1])[place] = selection.support()
                summaries.append(selection.to_dict())
                frames.arranged(errors)[place] = summaries[-1]["risk"] or 0.0
                if worst is None or _doubt(summaries[-1]) > _doubt(summaries[worst[0]]):
                    worst = len(summaries) - 1, selection
        if worst is None:
            raise InputError("all of its pixels are missing")
        index, selection = worst
        summary, notes = summaries[index], [*source.notes, *frames.notes()]
        if len(summaries) > 1:
            summary = {**summary, "frames": summaries}
            how = (
                "share one noise model, and the h of the middle one"
                if together
                else "were each treated alone"
            )
            notes.append(
                f"Its {len(summaries)} frames (axes {frames.axes}) {how}. The figures here are for "
                f"frame {index + 1}, the least certain. To smooth across frames too, call them Z in --axes."
            )
        is_colour = frames.channel_letter == "S" and source.colour != "grey"
        return Fit(result, errors, None if is_colour else frames.channels), maps, selection, summary, notes

    def _keywords(self, source: Picture, frames: Frames, stored: "rgcv.Settings | None") -> dict[str, Any]:
        keywords: dict[str, Any] = {"channel_axis": frames.channel_axis, "progress": self.progress}
        kind = frames.channel_axis, len(frames.order) - frames.outer
        if stored is not None and (stored.channel_axis, len(stored.noise.shape)) != kind:
            raise InputError(
                f"the settings are for images of another kind, with the shape {stored.noise.shape}"
            )
        if self.blur is not None:
            return keywords | self._deconvolving(source, frames, stored)
        keywords |= self.settings.keywords("patch") | {"remove_hot_pixels": self.remove_hot_pixels}
        # A file keeps a photograph's colours as samples of a pixel, and a microscope's channels apart.
        keywords["channels"] = (
            "separate" if self.channels == "auto" and frames.channel_letter == "C" else self.channels
        )
        if stored is None:
            return keywords
        if hasattr(stored.family, "psf"):
            raise InputError("these settings undo a blur; use them with `rgcv deconvolve`")
        saved = {name: value for name, value in stored.options().items() if not is_named(value, "auto")}
        return _joined(keywords, saved) | ({} if self.channels == "auto" else {"channels": self.channels})

    def _deconvolving(
        self, source: Picture, frames: Frames, stored: "rgcv.Settings | None"
    ) -> dict[str, Any]:
        assert self.blur
        keywords = deconvolve_keywords(self.settings)
        saved = {} if stored is None else {"noise": stored.noise}
        if stored is not None and stored.family is not None:
            if not (isinstance(self.blur, Saved) and hasattr(stored.family, "psf")):
                raise InputError(
                    "--use takes the settings of `rgcv deconvolve`, with their psf, or of `rgcv calibrate`"
                )
            own = {
                name: getattr(stored.family, name) for name in ("psf", *_OWN) if hasattr(stored.family, name)
            }
            saved |= {"family": stored.family.name, "h": stored.h, **own}
        elif isinstance(self.blur, Saved):
            raise InputError("these settings hold no psf; say what the blur is, as with --psf FILE")
        else:
            keywords["psf"] = self.blur.psf(source, frames)
        return _joined(keywords, saved) if saved else keywords


def deconvolve_keywords(settings: Settings) -> dict[str, Any]:
    """The task builds its own family around the point-spread function, and takes that family's options."""
    if settings.family not in (None, "auto", *FAMILIES, *FAMILIES.values()):
        raise InputError(f"the families of deconvolve are {', '.join(FAMILIES)}, not {settings.family!r}")
    if unknown := settings.family_options.keys() - set(_OWN):
        raise InputError(f"the options of deconvolve are {', '.join(_OWN)}, not {min(unknown)!r}")
    named = {"family": settings.family} if settings.family else {}
    return named | settings.family_options | replace(settings, family=None, family_options={}).keywords()


def _joined(keywords: dict[str, Any], saved: dict[str, Any]) -> dict[str, Any]:
    if clash := {"family", "h", "noise", "sigma", *_OWN} & keywords.keys() & {*saved, "sigma"}:
        flag = "option" if min(clash) in _OWN else min(clash)
        raise InputError(f"--use sets what --{flag} would; give one of them")
    return keywords | saved


def _shared(pictures: list[Array], keywords: dict[str, Any]) -> dict[str, Any]:
    """The keywords with one noise model, from the frames' own repeats, and the h of the middle frame."""
    middle = len(pictures) // 2
    if is_named(keywords.get("noise"), "auto") and not {"sigma", "criterion"} & keywords.keys():
        axis, near = keywords["channel_axis"], pictures[max(middle - 4, 0) : middle + 4]
        # Frames that are too small or all alike are left to the middle one's reading.
        with suppress(InputError):
            keywords = keywords | {
                "noise": rgcv.calibrate(np.stack(near), None if axis is None else axis + 1)
            }
    chosen = rgcv.denoise(pictures[middle], **keywords).settings()
    noise = {} if "sigma" in keywords else {"noise": chosen.noise}
    return keywords | noise | {"h": chosen.h, "edf": None, "channels": chosen.channels}


def _map_file(source: Picture, fit: Fit, values: Array, suffix: str, record: dict[str, Any]) -> bytes:
    """With the source's geometry and gaps, and the values as they are."""
    plain = replace(source.in_floats(), inverted=False, scaling=UNSCALED)
    shown = replace(fit, values=np.where(np.isnan(fit.values), np.nan, values))
    return Output(suffix, "float32", may_be_tiff=False).write(plain, shown, record).data


def _doubt(summary: Summary) -> tuple[int, float]:
    return list(Verdict).index(summary["verdict"]), summary["excess"] or 0.0
