"""Settings that carry over from one image to others, and the file that holds them."""

import inspect
import json
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from . import registry
from .contracts.arrays import Array, H
from .contracts.errors import InputError
from .contracts.noise import Noise, WhiteNoise
from .engine.problem import Problem
from .files.disk import write_whole
from .tasks.colour_filter import MosaicView
from .tasks.denoise import denoise
from .tasks.inputs import real_array
from .tasks.options import make_problem

FORMAT, VERSION = "rgcv settings", 1
MOST_BYTES = 1 << 28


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
            mosaic=isinstance(view, MosaicView),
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
        problem = make_problem(MosaicView().arranged(values) if self.mosaic else values, family, **options)
        solve = problem.capabilities.solve
        result = solve(problem.filled(problem.y), h) if solve else problem.apply(problem.y, h)
        return MosaicView().output(result) if self.mosaic else np.asarray(result)

    def encoded(self) -> bytes:
        record = {
            "format": FORMAT,
            "version": VERSION,
            "family": None if self.family is None else _described(self.family),
            "h": self.h,
            "channel_axis": self.channel_axis,
            "channels": self.channels,
            "mosaic": self.mosaic,
            "noise": self.noise.state(),
        }
        return json.dumps(record, default=_listed, allow_nan=False).encode()

    def save(self, path: str | PathLike[str]) -> None:
        write_whole(Path(path), self.encoded())


def load(path: str | PathLike[str]) -> Settings:
    """The settings that `Selection.save` or the command wrote. Nothing in the file is run as code."""
    if Path(path).stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is too large to be a file of rgcv's settings")
    return decoded(Path(path).read_bytes(), str(path))


def decoded(content: bytes, name: str) -> Settings:
    try:
        record = json.loads(content)
        if record["format"] != FORMAT:
            raise KeyError("format")
        if record["version"] > VERSION:
            raise InputError(f"{name} has format version {record['version']}, so it needs a newer rgcv")
        family, h = record["family"], record["h"]
        return Settings(
            noise=_restored(record["noise"]),
            family=None if family is None else registry.family(family["name"], **family["options"]),
            h=np.array(h, dtype=float) if isinstance(h, list) else h if h is None else float(h),
            channel_axis=record["channel_axis"],
            channels=record["channels"],
            mosaic=bool(record["mosaic"]),
        )
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{name} is not a whole file of rgcv's settings") from error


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


def _described(family: Any) -> dict[str, Any]:
    """Its registered name, and the options that make it again."""
    names = list(inspect.signature(type(family)).parameters)
    registered = any(
        entry.kind == "family" and entry.name == family.name for entry in registry.registry().entries
    )
    if not (registered and all(hasattr(family, name) for name in names)):
        raise InputError(
            f"{family.name!r} cannot be saved: only a registered family can, which keeps each option under its own name"
        )
    return {"name": family.name, "options": {name: getattr(family, name) for name in names}}


def _listed(value: object) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise InputError(f"an option of type {type(value).__name__} cannot be saved")
