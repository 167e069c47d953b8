"""What the user sees: messages on standard error, and JSON alone on standard output."""

import _thread
import json
import shlex
import shutil
import sys
import textwrap
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import click

from ..contracts.errors import InputError
from ..report import words

BAD_INPUT, INTERRUPTED = 2, 130
_COLOURS = {"reliable": "green", "uncertain": "yellow", "unreliable": "red", "failed": "red"}
_LABEL_WIDTH = 12
_COMMAND_LINE = "rgcv.command_line"


class Program(click.Group):
    """Answers bad input, usage included, with one line and exit code 2."""

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        context.meta[_COMMAND_LINE] = shlex.join(["rgcv", *args])
        return super().parse_args(context, args)

    def main(self, *args: Any, **options: Any) -> NoReturn:
        try:
            with _interrupts_kept():
                code = super().main(*args, **{**options, "standalone_mode": False})
        except click.exceptions.NoArgsIsHelpError as error:
            error.show()
            code = BAD_INPUT
        except click.UsageError as error:
            command = error.ctx.command_path if error.ctx else "rgcv"
            code = complain(f"{error.format_message()} See `{command} --help`.")
        except (InputError, OSError, MemoryError) as error:
            code = complain(explain(error))
        except click.Abort:
            say("Interrupted. Finished files are complete; run the command again to do the rest.")
            code = INTERRUPTED
        sys.exit(code or 0)


@contextmanager
def _interrupts_kept() -> Iterator[None]:
    """Python drops a Ctrl-C that lands in the garbage collector's callbacks, so send it again."""
    previous = sys.unraisablehook

    def hook(lost: "sys.UnraisableHookArgs") -> None:
        if lost.exc_type is KeyboardInterrupt:
            threading.Timer(0.05, _thread.interrupt_main).start()  # raised in here, it would be lost too
        else:
            previous(lost)

    sys.unraisablehook = hook
    try:
        yield
    finally:
        sys.unraisablehook = previous


def command_line() -> str:
    return str(click.get_current_context().meta[_COMMAND_LINE])


def explain(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "there is not enough memory; try a part of the data"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) if isinstance(error, InputError | OSError) else f"{type(error).__name__}: {error}"


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put a file's name in front of the errors raised while working on it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def printable(text: str) -> str:
    """One line, in which a name from a file cannot drive the terminal."""
    return "".join(c if c.isprintable() else " " if c.isspace() else ascii(c)[1:-1] for c in text)


def say(text: str) -> None:
    click.echo(printable(text), err=True)


def complain(message: str) -> int:
    say(f"rgcv: error: {message}")
    return BAD_INPUT


def announce(
    summary: words.Summary,
    notes: Sequence[str],
    remarks: Sequence[str],
    written: Sequence[Path],
    as_json: bool,
) -> None:
    """Tell the result of one job. The `notes` concern its input, and the `remarks` its output."""
    _tell(
        [
            *(("Input" if index == 0 else "", note) for index, note in enumerate(notes)),
            *words.facts(summary),
            ("Verdict", f"{summary['verdict']}: {words.headline(summary)}"),
            *(("", reason) for reason in summary["reasons"]),
            *(("Output" if index == 0 else "", remark) for index, remark in enumerate(remarks)),
            *(("Wrote", str(path)) for path in written),
        ]
    )
    if as_json:
        print_json(summary)


def _tell(facts: Sequence[Sequence[str]]) -> None:
    """Print labelled sentences."""
    # Only a terminal gets line breaks, which would get in the way of grep.
    width = min(shutil.get_terminal_size().columns, 110) - _LABEL_WIDTH if sys.stderr.isatty() else 10**6
    for label, text in facts:
        lines = textwrap.wrap(printable(text), max(width, 20), break_long_words=False, break_on_hyphens=False)
        body = ("\n" + " " * _LABEL_WIDTH).join(lines)
        if label == "Verdict":
            verdict, colon, rest = body.partition(":")
            body = click.style(verdict, fg=_COLOURS.get(verdict), bold=True) + colon + rest
        click.echo(f"{label + ' ':<{_LABEL_WIDTH}}{body}", err=True)


def tabulate(rows: Sequence[Sequence[str]], *, err: bool = True) -> None:
    """Print aligned columns. The first row is the header."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for index, row in enumerate(rows):
        padded = [
            click.style(cell, fg=_COLOURS.get(cell), bold=index == 0 or None) + " " * (width - len(cell))
            for cell, width in zip(row, widths, strict=True)
        ]
        click.echo("  ".join(padded).rstrip(), err=err)


def print_json(result: Any) -> None:
    click.echo(json.dumps(result, indent=2, allow_nan=False))
