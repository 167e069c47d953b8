"""The options that several commands share."""

import ast
import functools
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeAlias

import click

from ..contracts.errors import InputError
from ..files.limits import MAX_PIXELS
from .console import explain
from .tuning import Tuning

PATH = click.Path(path_type=Path, readable=False)
POSITIVE = click.FloatRange(min=0, min_open=True)
_TYPES = ("auto", "same", "uint8", "uint16", "int16", "uint32", "int32", "float32", "float64")
_MARKS = {"point": ".", "comma": ","}
_WORDS = {"true": True, "false": False, "none": None}

Command: TypeAlias = Callable[..., Any]
Decorator: TypeAlias = Callable[[Command], Command]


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


def _check_delimiter(context: click.Context, parameter: click.Parameter, given: str | None) -> str | None:
    delimiter = "\t" if given in ("tab", r"\t") else given
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise click.BadParameter(f"it takes one character, or tab, not {given!r}.")
    return delimiter


def _pairs(flag: str, name: str, help: str) -> Decorator:
    return click.option(flag, name, multiple=True, metavar="KEY=VALUE", callback=_parse_pairs, help=help)


def _stacked(*decorators: Decorator) -> Decorator:
    return lambda command: functools.reduce(lambda wrapped, add: add(wrapped), reversed(decorators), command)


def _gather_tuning(command: Command) -> Command:
    @functools.wraps(command)
    def gathered(**arguments: Any) -> Any:
        tuning = Tuning(**{field.name: arguments.pop(field.name) for field in fields(Tuning)})
        try:
            return command(tuning=tuning, **arguments)
        except (InputError, OSError, MemoryError):
            raise
        except Exception as error:  # a plugin need not check its options, and may fail only on using them
            if given := tuning.family_options | tuning.criterion_options | tuning.noise_options:
                raise InputError(f"the options {given} may be wrong: {explain(error)}") from error
            raise

    return gathered


def image_arguments(ending: str) -> Decorator:
    """The images, and where their results go."""
    return _stacked(
        click.argument("images", nargs=-1, required=True, type=PATH, metavar="IMAGE..."),
        click.option(
            "-o",
            "--output",
            type=click.Path(readable=False),
            help=f"The file to write, or a folder for several. By default NAME_{ending}, or FOLDER/{ending}.",
        ),
    )


force_option = click.option(
    "--force",
    is_flag=True,
    help="Overwrite files that are not rgcv's results, are read-only, or are up to date.",
)

job_options = _stacked(
    click.option(
        "--report",
        type=PATH,
        metavar="FILE.html",
        callback=_check_report_name,
        help="Also write a report to open in a browser.",
    ),
    force_option,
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
        "--sigma", type=POSITIVE, metavar="S", help="The noise's known sd, in the file's own units."
    ),
    click.option(
        "--h",
        type=POSITIVE,
        multiple=True,
        metavar="H",
        help="Fit at this h. Repeat it for several parameters.",
    ),
    click.option("--edf", type=POSITIVE, metavar="D", help="Fit with these degrees of freedom."),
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
    _gather_tuning,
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
    click.option(
        "--decimal",
        type=click.Choice(list(_MARKS)),
        callback=lambda context, parameter, name: _MARKS.get(name),
        help="The decimal mark, if ambiguous.",
    ),
    click.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="How to read 01/02/03."),
    click.option(
        "--missing",
        multiple=True,
        metavar="CODE",
        help="A cell that stands for a missing value, in place of any that the file suggests. Repeatable.",
    ),
    click.option(
        "--delimiter",
        metavar="CHARACTER",
        callback=_check_delimiter,
        help="What separates cells, or tab; found by default.",
    ),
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
    click.option(
        "--save",
        type=PATH,
        metavar="FILE",
        help="Write the model too, for `rgcv predict`. A curve's or a surface's holds the data.",
    ),
)

prediction_options = _stacked(
    click.option(
        "-o", "--output", type=PATH, help="Where to write; by default NAME_predicted beside the table."
    ),
    click.option(
        "--observation", is_flag=True, help="Give the band for a new observation, as new_low and new_high."
    ),
    force_option,
    _band_and_table_options,
)
