"""From a picture to a task for each of its frames, and back to one fit."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

import rgcv_framework as rgcv

from ..contracts.arrays import Array
from ..contracts.errors import InputError
from ..contracts.verdict import Verdict
from ..files.images.picture import Picture
from ..files.images.storing import Fit
from ..report.words import Summary
from ..settings import decoded
from ..tasks.deconvolve import FAMILIES
from ..tasks.options import is_named
from .blurs import Blur, Saved
from .frames import Frames
from .tuning import Tuning

#: The options of deconvolve's families.
_OWN = ("order", "boundary", "background")


class Fitted(NamedTuple):
    """`selection` and `summary` are those of the least certain frame, and the `notes` concern the input."""

    fit: Fit
    maps: list[Array]
    selection: "rgcv.Selection"
    summary: Summary
    notes: list[str]
    frames: Frames


@dataclass(frozen=True, kw_only=True)
class ImageTask:
    """How to denoise, or to deconvolve if there is a `blur`.

    Attributes:
        use: The content of a settings file.
        each_frame: Whether the frames of a time-lapse each get their own noise model and h.
    """

    tuning: Tuning
    axes: str | None
    blur: Blur | None = None
    use: bytes | None = None
    channels: str = "auto"
    remove_hot_pixels: bool = False
    each_frame: bool = False

    def with_workers(self, workers: int | None) -> Self:
        return replace(self, tuning=replace(self.tuning, workers=workers))

    def fitted(self, source: Picture, values: Array, with_maps: bool, progress: bool) -> Fitted:
        stored = None if self.use is None else decoded(self.use, "the settings file")
        frames = Frames.of(
            source.axes, self.axes, values.shape, None if stored is None else stored.channel_axis
        )
        result, *maps = (np.full(values.shape, np.nan) for _ in range(3 if with_maps else 1))
        outer = frames.order[: frames.outer]
        errors = np.zeros([length if axis in outer else 1 for axis, length in enumerate(values.shape)])
        together = frames.is_time_lapse and self.blur is None and not self.each_frame
        summaries, worst = [], None
        for series in frames.series(together):
            pictures = {place: frames.arranged(values)[place] for place in series}
            pictures = {place: picture for place, picture in pictures.items() if not np.isnan(picture).all()}
            keywords = self._keywords(source, frames, stored)
            keywords["progress"] = progress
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
        fit = Fit(result, errors, None if is_colour else frames.channels)
        return Fitted(fit, maps, selection, summary, notes, frames)

    def _keywords(self, source: Picture, frames: Frames, stored: "rgcv.Settings | None") -> dict[str, Any]:
        keywords: dict[str, Any] = {"channel_axis": frames.channel_axis}
        kind = frames.channel_axis, len(frames.order) - frames.outer
        if stored is not None and (stored.channel_axis, len(stored.noise.shape)) != kind:
            raise InputError(
                f"the settings are for images of another kind, with the shape {stored.noise.shape}"
            )
        if self.blur is not None:
            return keywords | self._deconvolving(source, frames, stored)
        keywords |= self.tuning.keywords("patch") | {"remove_hot_pixels": self.remove_hot_pixels}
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
        keywords = deconvolve_keywords(self.tuning)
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


def deconvolve_keywords(tuning: Tuning) -> dict[str, Any]:
    """The task builds its own family around the point-spread function, and takes that family's options."""
    if tuning.family not in (None, "auto", *FAMILIES, *FAMILIES.values()):
        raise InputError(f"the families of deconvolve are {', '.join(FAMILIES)}, not {tuning.family!r}")
    if unknown := tuning.family_options.keys() - set(_OWN):
        raise InputError(f"the options of deconvolve are {', '.join(_OWN)}, not {min(unknown)!r}")
    named = {"family": tuning.family} if tuning.family else {}
    return named | tuning.family_options | replace(tuning, family=None, family_options={}).keywords()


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


def _doubt(summary: Summary) -> tuple[int, float]:
    return list(Verdict).index(summary["verdict"]), summary["excess"] or 0.0
