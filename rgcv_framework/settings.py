"""Settings that carry over from one image to others, and the files that hold them or a fitted model."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from . import registry, saved
from .contracts.arrays import Array, H
from .contracts.errors import InputError
from .contracts.noise import Noise, WhiteNoise
from .engine.problem import Problem
from .engine.selection import Selection
from .files.disk import write_whole
from .tasks.colour_filter import ColourFilterView
from .tasks.denoise import denoise
from .tasks.inputs import real_array
from .tasks.options import make_problem

FORMAT, VERSION = "rgcv settings", 1


@dataclass(frozen=True, kw_only=True, eq=False)
class Settings:
    """A family, its h and a noise model, for other images of one kind.

    Attributes:
        family: None, like `h`, if only the noise was measured; `apply` then chooses h for each image.
        channels: "joint" or "separate"; "auto" if that was left open.
        mosaic: Whether the images are raw colour mosaics, whose planes are treated apart.
    """

    noise: Noise
    family: Any = None
    h: H = None
    channel_axis: int | None = None
    channels: str = "auto"
    mosaic: bool = False

    @classmethod
    def of(cls, problem: Problem, h: H, view: object) -> "Settings":
        design = problem.design
        if design.x is not None:
            raise InputError("settings carry over between images or other grids; for new x, use predict")
        return cls(
            noise=design.noise,
            family=problem.family,
            h=h,
            channel_axis=design.channel_axis,
            channels="joint" if design.joint_channels else "separate",
            mosaic=isinstance(view, ColourFilterView),
        )

    def options(self) -> dict[str, Any]:
        """The keywords that give `denoise` these settings."""
        chosen = {} if self.family is None else {"family": self.family, "h": self.h}
        return {"noise": self.noise, "channel_axis": self.channel_axis, "channels": self.channels, **chosen}

    def apply(self, other: Any) -> Array:
        """What these settings make of other data: the fit, or for a deconvolution the solution."""
        values = real_array(other, "the image")
        if values.ndim != len(self.noise.shape):
            raise InputError(
                f"the settings are for data with {len(self.noise.shape)} axes, not {values.ndim}"
            )
        if self.family is None:
            return np.asarray(denoise(values, **self.options()).fit)
        options = self.options()
        h, family = self.h, options.pop("family")
        problem = make_problem(
            ColourFilterView().arranged(values) if self.mosaic else values, family, **options
        )
        solve = problem.capabilities.solve
        result = solve(problem.filled(problem.y), h) if solve else problem.apply(problem.y, h)
        return ColourFilterView().output(result) if self.mosaic else np.asarray(result)

    def encoded(self) -> bytes:
        record = {
            "format": FORMAT,
            "version": VERSION,
            "family": None if self.family is None else saved.described(self.family, "family"),
            "h": self.h,
            "channel_axis": self.channel_axis,
            "channels": self.channels,
            "mosaic": self.mosaic,
            "noise": self.noise.state(),
        }
        return json.dumps(record, default=saved.listed, allow_nan=False).encode()

    def save(self, path: str | PathLike[str]) -> None:
        write_whole(Path(path), self.encoded())


def save(selection: Selection, path: str | PathLike[str]) -> None:
    is_grid = selection.design.x is None
    write_whole(Path(path), selection.settings().encoded() if is_grid else saved.encoded(selection))


def load(path: str | PathLike[str]) -> Any:
    """What `Selection.save` or the command wrote. Nothing in the file is run as code.

    Returns:
        For an image, `Settings`. For a curve, a surface or an additive model, an object with `predict`,
        `predict_band` and the names of the `columns` that they need.
    """
    if Path(path).stat().st_size > saved.MOST_BYTES:
        raise InputError(f"{path} is too large to be a file of rgcv's settings")
    with _record(Path(path).read_bytes(), str(path)) as record:
        return saved.restored(record) if record["format"] == saved.FORMAT else _settings(record)


def decoded(content: bytes, name: str) -> Settings:
    with _record(content, name) as record:
        if record["format"] == saved.FORMAT:
            raise InputError(f"{name} holds a model of a table; pass it to `rgcv predict`")
        return _settings(record)


@contextlib.contextmanager
def _record(content: bytes, name: str) -> Iterator[dict[str, Any]]:
    try:
        record = json.loads(content)
        if record["version"] > {FORMAT: VERSION, saved.FORMAT: saved.VERSION}[record["format"]]:
            raise InputError(f"{name} has format version {record['version']}, so it needs a newer rgcv")
        yield record
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{name} is not a whole file of rgcv's settings or of a model") from error


def _settings(record: dict[str, Any]) -> Settings:
    family, h = record["family"], record["h"]
    return Settings(
        noise=_restored(record["noise"]),
        family=None if family is None else registry.family(family["name"], **family["options"]),
        h=np.array(h, dtype=float) if isinstance(h, list) else h if isinstance(h, int | None) else float(h),
        channel_axis=record["channel_axis"],
        channels=record["channels"],
        mosaic=bool(record["mosaic"]),
    )


def _restored(state: dict[str, Any]) -> Noise:
    if state["model"] is None:
        return WhiteNoise(
            shape=tuple(state["shape"]), sigma=float(state["sigma"]), known=bool(state["known"])
        )
    model = registry.noise(state["model"])
    if not hasattr(model, "restore"):
        raise InputError(f"the noise model {model.name!r} cannot restore what it saved")
    noise: Noise = model.restore(state)
    return noise
