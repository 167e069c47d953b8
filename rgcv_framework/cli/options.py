"""The options that several commands share, and their meaning for the tasks."""

import ast
import functools
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, TypeAlias

import click

from ..contracts.errors import InputError
from ..files.limits import MAX_PIXELS
from .console import explain

PATH = click.Path(path_type=Path, readable=False)
_POSITIVE = click.FloatRange(min=0, min_open=True)
_TYPES = ("auto", "same", "uint8", "uint16", "int16", "uint32", "int32", "float32", "float64")
_WORDS = {"true": True, "false": False, "none": None}

Command: TypeAlias = Callable[..., Any]
Decorator: TypeAlias = Callable[[Command], Command]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything on the command line that bears on the selection, as plain values."""

    family: str | None
    family_options: dict[str, Any]
    criterion: str | None
    criterion_options: dict[str, Any]
    noise: str | None
    noise_options: dict[str, Any]
    sigma: float | None
    h: tuple[float, ...]
    edf: float | None
    bounds: tuple[tuple[float, float], ...]
    step: int | None
    replicates: int | None
    tolerance: float | None
    seed: int
    workers: int | None

    def keywords(self, default_family: str | None = None) -> dict[str, Any]:
        """The arguments for a task. What the user left out stays at the task's default."""
        given = {
            "family": _plugin("family", self.family, self.family_options, default_family),
            "criterion": _plugin("criterion", self.criterion, self.criterion_options),
            "noise": _plugin("noise", self.noise, self.noise_options),
            "sigma": self.sigma,
            "h": self.h[0] if len(self.h) == 1 else self.h or None,
            "edf": self.edf,
            "bounds": self._bounds(),
            "replicates": self.replicates,
            "tolerance": self.tolerance,
            "rng": self.seed,
            "workers": self.workers,
        }
        return {key: value for key, value in given.items() if value is not None}

    def _bounds(self) -> Any:
        if self.step is None:
            return self.bounds[0] if len(self.bounds) == 1 else self.bounds or None
        if len(self.bounds) != 1 or not all(end.is_integer() for end in self.bounds[0]):
            raise InputError("--step needs one --bounds LOW HIGH, in whole numbers")
        low, high = map(int, self.bounds[0])
        return range(low, high + 1, self.step)


def _plugin(kind: str, name: str | None, options: dict[str, Any], default: str | None = None) -> Any:
    from .. import registry

    if not options and name in (None, "auto"):
        return name
    if not (name := name or default):
        raise InputError(f"options for the {kind} need its name too: add --{kind} NAME")
    try:
        built = getattr(registry, kind)(name, **options)
    except InputError:
        raise
    except (TypeError, ValueError, LookupError) as error:
        raise InputError(f"the {kind} {name!r} cannot use the options {options}: {error}") from error
    return built if options else name


def _parse_pairs(
    context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, Any]:
    parsed = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not (key and equals):
            raise click.BadParameter(f"{pair!r} is not of the form KEY=VALUE.")
        try:
            value = ast.literal_eval(text)
        except (ValueError, SyntaxError, TypeError):
            value = _WORDS.get(text.lower(), text)
        parsed[key.replace("-", "_")] = value
    return parsed


def _check_report_name(context: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
    # Whoever takes --report for a flag, as in `--report *.tif`, would lose the first file.
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter(
            f"it takes the name of the page to write, ending in .html, not {str(path)!r}."
        )
    return path


def _check_axes(context: click.Context, parameter: click.Parameter, given: str | None) -> str | None:
    if given is None:
        return None
    letters = given.upper()
    if len(set(letters)) != len(letters) or not {*"YX"} <= {*letters} <= {*"TZCYXS"}:
        raise click.BadParameter(
            f"it takes different letters of TZCYXS, with Y and X among them, not {given!r}."
        )
    return letters


def _pairs(flag: str, name: str, help: str) -> Decorator:
    return click.option(flag, name, multiple=True, metavar="KEY=VALUE", callback=_parse_pairs, help=help)


def _stacked(*decorators: Decorator) -> Decorator:
    return lambda command: functools.reduce(lambda wrapped, add: add(wrapped), reversed(decorators), command)


def _gather_settings(command: Command) -> Command:
    @functools.wraps(command)
    def gathered(**arguments: Any) -> Any:
        settings = Settings(**{field.name: arguments.pop(field.name) for field in fields(Settings)})
        try:
            return command(settings=settings, **arguments)
        except (InputError, OSError, MemoryError):
            raise
        except Exception as error:  # a plugin need not check its options, and may fail only on using them
            if given := settings.family_options | settings.criterion_options | settings.noise_options:
                raise InputError(f"the options {given} may be wrong: {explain(error)}") from error
            raise

    return gathered


job_options = _stacked(
    click.option(
        "--report",
        type=PATH,
        metavar="FILE.html",
        callback=_check_report_name,
        help="Also write a report to open in a browser.",
    ),
    click.option(
        "--force",
        is_flag=True,
        help="Overwrite files that are not rgcv's results or are read-only, and redo images that are up to date.",
    ),
    click.option("--json", "as_json", is_flag=True, help="Print the result as JSON on standard output."),
    click.option("--family", metavar="NAME", help="The smoother; `rgcv plugins` lists them."),
    _pairs("--option", "family_options", "An option of the family, such as kernel=biweight. Repeatable."),
    click.option("--criterion", metavar="NAME", help="The rule that chooses h, such as gcv, cl or reml."),
    _pairs("--criterion-option", "criterion_options", "An option of the criterion, such as inflation=1.4."),
    click.option(
        "--noise", metavar="NAME", help="The noise model, such as white. By default the data decide."
    ),
    _pairs("--noise-option", "noise_options", "An option of the noise model, such as gain=2."),
    click.option(
        "--sigma", type=_POSITIVE, metavar="S", help="The noise's known sd, in the file's own units."
    ),
    click.option(
        "--h",
        type=_POSITIVE,
        multiple=True,
        metavar="H",
        help="Fit at this h. Repeat it for several parameters.",
    ),
    click.option("--edf", type=_POSITIVE, metavar="D", help="Fit with these degrees of freedom."),
    click.option(
        "--bounds",
        type=(float, float),
        multiple=True,
        metavar="LOW HIGH",
        help="The range of h to search. Repeat it to give each parameter its own.",
    ),
    click.option(
        "--step",
        type=click.IntRange(min=1),
        metavar="N",
        help="Let h take only the integers from LOW to HIGH in steps of N.",
    ),
    click.option(
        "--replicates", type=int, metavar="B", help="Replicates for the interval: 200, or 0 for none."
    ),
    click.option("--tolerance", type=float, metavar="T", help='The excess error that "reliable" allows.'),
    click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="The random seed."),
    click.option("--workers", type=click.IntRange(min=1), metavar="N", help="Threads; by default all cores."),
    _gather_settings,
)

reading_options = _stacked(
    click.option(
        "--axes",
        metavar="LETTERS",
        callback=_check_axes,
        help="What the file's axes are, such as TZCYX (time, slices, channels), if it does not say or is wrong.",
    ),
    click.option(
        "--max-pixels",
        type=click.IntRange(min=1),
        default=MAX_PIXELS,
        metavar="N",
        help=f"Refuse images with more pixels; by default {MAX_PIXELS:,}.",
    ),
)

image_options = _stacked(
    click.option(
        "--dtype",
        type=click.Choice(_TYPES),
        default="auto",
        metavar="TYPE",
        help=f"The result's type: {', '.join(_TYPES[1:])}. By default the input's if that holds the fit, else float32.",
    ),
    click.option("--fill", is_flag=True, help="Fill in missing pixels, which by default stay missing."),
    reading_options,
)

reuse_options = _stacked(
    click.option(
        "--save", type=PATH, metavar="FILE", help="Also write the family, h and noise model, for --use."
    ),
    click.option(
        "--use",
        type=PATH,
        metavar="FILE",
        help="Take the settings from a file of --save or `rgcv calibrate`.",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Spread the images over this Dask cluster."),
)

denoise_options = _stacked(
    reuse_options,
    click.option(
        "--maps", is_flag=True, help="Also write the error at each pixel, and the features to trust."
    ),
    click.option(
        "--channels",
        type=click.Choice(["auto", "separate", "joint"]),
        default="auto",
        help="By default only a photograph's colours are denoised jointly.",
    ),
    click.option(
        "--remove-hot-pixels", is_flag=True, help="Fill in lone hot and dead pixels from their neighbours."
    ),
    click.option(
        "--each-frame", is_flag=True, help="Give each frame of a time-lapse its own noise model and h."
    ),
)

_band_and_table_options = _stacked(
    click.option(
        "--level",
        type=click.FloatRange(0, 1, min_open=True, max_open=True),
        default=0.95,
        metavar="P",
        help="The band's level; by default 0.95.",
    ),
    click.option("--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark, if ambiguous."),
    click.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="How to read 01/02/03."),
    click.option(
        "--missing",
        multiple=True,
        metavar="CODE",
        help="A cell that stands for a missing value, in place of any that the file suggests. Repeatable.",
    ),
    click.option("--delimiter", metavar="CHARACTER", help="What separates cells, or tab; found by default."),
    click.option(
        "--encoding", metavar="NAME", help="For text that is not Unicode or Western, such as cp1251."
    ),
    click.option(
        "--header", type=click.IntRange(min=0), metavar="LINE", help="The line of the names, or 0 for none."
    ),
    click.option("--sheet", metavar="NAME", help="The workbook's sheet; by default that with most numbers."),
)

table_options = _stacked(
    click.option("-o", "--output", type=PATH, help="Where to write; by default NAME_fit beside the table."),
    click.option(
        "-w", "--weights", metavar="COLUMN", help="A column of weights, each 1 / variance; or of trials."
    ),
    _band_and_table_options,
)

model_options = _stacked(
    click.option(
        "--response",
        default="gaussian",
        metavar="NAME",
        help="gaussian, the default; or poisson, binomial, gamma, negative-binomial or robust.",
    ),
    click.option("--save", type=PATH, metavar="FILE", help="Write the model too, for `rgcv predict`."),
)

prediction_options = _stacked(
    click.option(
        "-o", "--output", type=PATH, help="Where to write; by default NAME_predicted beside the table."
    ),
    click.option(
        "--observation", is_flag=True, help="Give the band for a new observation, as new_low and new_high."
    ),
    click.option("--force", is_flag=True, help="Overwrite a file that is not one of rgcv's."),
    _band_and_table_options,
)
