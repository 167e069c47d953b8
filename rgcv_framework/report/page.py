"""The HTML report and the notebook view. Pictures are embedded, and the templates escape all text."""

import base64
import io
import json
import platform
import warnings
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure
from PIL import Image

from ..contracts.arrays import Array
from ..engine.selection import Selection
from ..files.disk import write_whole
from ..registry import DISTRIBUTION, RUN_TIME, registry
from . import diagnostics, words
from .displays import ImageDisplay
from .figure import WIDTH, Drawing, display_of, overview
from .style import END_NAMES
from .survival import draw_survival, surviving

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
#: Text is left to the browser, which has fonts for every script.
_SVG: Any = {"svg.fonttype": "none", "svg.hashsalt": "rgcv", "text.usetex": False}
_LIBRARIES = ("numpy", "scipy", "numba", "scikit-image", "PyWavelets")
_SETTINGS = (
    *("task", "family", "family_options", "criterion", "criterion_options", "noise", "noise_parameters"),
    *("bounds", "step", "replicates", "tolerance", "seed", "shape", "missing"),
)


def write_report(selection: Selection, path: str | PathLike[str], *, title: str | None = None) -> None:
    """Write one self-contained HTML file."""
    write_whole(Path(path), render(selection, title=title))


def render(
    selection: Selection,
    *,
    title: str | None = None,
    notes: Sequence[str] = (),
    command: str | None = None,
    colour: str | None = None,
) -> bytes:
    """The report. `notes` tell how a file was read, and `colour` what its channels are."""
    display, summary = display_of(selection, colour), selection.to_dict()
    shown: dict[str, Any] = dict.fromkeys(("image", "fit", "ends", "choice", "pairs"))
    if isinstance(display, ImageDisplay):
        shown["image"] = {
            **{name: _png(getattr(display, name)) for name in ("before", "after", "residual")},
            "ends": list(zip(END_NAMES, map(_png, display.end_images), strict=False))
            if display.is_solution
            else [],
            "trust": None if display.is_solution else _trust(display),
            "description": display.plane.description,
            "is_solution": display.is_solution,
            "ratio": display.after.shape[1] / display.after.shape[0],
        }
    else:
        shown["fit"] = _drawn(display.draw_fit, display.height)
        shown["ends"] = _drawn(display.draw_ends, display.ends_height) if display.ends else None
    if selection.curves:
        shown["choice"] = _drawn(
            partial(diagnostics.draw_choice, display=display), diagnostics.choice_height(display)
        )
    if height := diagnostics.pairs_height(display):
        shown["pairs"] = _drawn(partial(diagnostics.draw_pairs, display=display), height)
    return _page(
        "report.html",
        title=title or f"Result of rgcv.{summary['task']}",
        **_verdict(summary),
        **shown,
        noise=_drawn(partial(diagnostics.draw_noise, display=display), 2.9),
        independent=selection.noise.independent,
        notes=notes,
        command=command,
        settings=_settings(summary),
        versions=_versions(summary),
    )


def _trust(display: ImageDisplay) -> dict[str, Any]:
    error, largest = display.error_image()
    shown = {"error": _png(error), "largest": f"{largest:.3g}", "support": _png(display.support_image())}
    # Only a local smoother treats a part of the image as it does the whole.
    if display.selection.study.problem.capabilities.reach:
        shown["survival"] = _drawn(partial(draw_survival, shares=surviving(display.plain)), 2.6)
    return shown


def render_index(title: str, rows: Sequence[tuple[Sequence[str], str | None, str]]) -> bytes:
    """A page for several images: rows of `words.overview`, each with its report's address and a remark."""
    return _page("index.html", title=title, columns=words.OVERVIEW_COLUMNS, rows=rows)


def notebook_html(selection: Selection) -> str:
    figure = _svg(overview(Figure(layout="constrained"), display_of(selection)))
    return _TEMPLATES.get_template("notebook.html").render(**_verdict(selection.to_dict()), figure=figure)


def _page(template: str, **values: Any) -> bytes:
    # A file's name may hold bytes that are no text.
    return _TEMPLATES.get_template(template).render(**values).encode(errors="replace")


def _verdict(summary: words.Summary) -> dict[str, Any]:
    return {"summary": summary, "headline": words.headline(summary), "facts": words.facts(summary)}


def _settings(summary: words.Summary) -> dict[str, str]:
    values = {name.replace("_", " "): summary[name] for name in _SETTINGS if name in summary}
    return {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in values.items()
        if value != {}
    }


def _versions(summary: words.Summary) -> dict[str, str]:
    used = {(kind, summary[kind.split()[0]]) for kind in ("family", "criterion", "noise model")}
    plugins = [e.package for e in registry().entries if (e.kind, e.name) in used and e.package != RUN_TIME]
    packages = {name: version(name) for name in (DISTRIBUTION, *plugins, *_LIBRARIES)}
    return {**packages, "Python": platform.python_version()}


def _drawn(draw: Drawing, height: float) -> str:
    figure = Figure((WIDTH, height), layout="constrained")
    draw(figure)
    return _svg(figure)


def _svg(figure: Figure) -> str:
    buffer = io.BytesIO()
    with matplotlib.rc_context(_SVG), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(
            buffer, format="svg", dpi=130, metadata=dict.fromkeys(("Date", "Creator", "Type", "Format"))
        )
    return _address("image/svg+xml", buffer)


def _png(pixels: Array) -> str:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG", compress_level=3)
    return _address("image/png", buffer)


def _address(kind: str, content: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
