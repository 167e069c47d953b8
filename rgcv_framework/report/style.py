"""The look that all figures share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import FigureBase

from ..contracts.arrays import Array

FIT, DATA, LOW, HIGH, INK = "#1f6fb2", "#8b95a1", "#d9730d", "#18895f", "#27303a"
END_NAMES = ("Least smoothing", "Most smoothing")
_MOST_DOTS = 20_000


def label(name: object, longest: int = 50) -> str:
    """A user's name for something, safe from matplotlib's mathtext and from SVG."""
    text = "".join(c if c.isprintable() else " " for c in str(name))
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return text.replace("$", r"\$")


def panels(figure: FigureBase, count: int, columns: int = 3, **options: Any) -> list[Axes]:
    """This many plain axes, in rows."""
    columns = min(count, columns)
    grid = figure.subplots(-(-count // columns), columns, squeeze=False, **options).ravel()
    for axes in grid:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9, color=DATA)
    for axes in grid[count:]:
        axes.remove()
    return list(grid[:count])


def caption(axes: Axes, title: str) -> None:
    axes.set_title(title, loc="left", fontsize=10.5, color=INK)


def legend(axes: Axes) -> None:
    axes.legend(fontsize=8.5, framealpha=0.75, edgecolor="none")


def band(axes: Axes, x: Any, low: Any, high: Any) -> None:
    axes.fill_between(x, low, high, color=FIT, alpha=0.2, lw=0, label="95% band", zorder=2.1)


def line(axes: Axes, x: Any, fit: Any) -> None:
    axes.plot(x, fit, color=FIT, lw=1.8, label="fit", zorder=2.2)


def some(count: int, most: int = _MOST_DOTS) -> Array:
    """At most `most` indices below `count`, in order. A fixed stride could lock on to a period."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def dots(axes: Axes, x: Any, y: Array, **options: Any) -> None:
    """A scatter plot whose cost does not grow with the data."""
    shown = some(len(y))
    many = len(shown) > 500
    size, alpha = (2, 0.35) if many else (4, 0.7)
    axes.plot(
        np.asarray(x)[shown],
        y[shown],
        "o",
        ms=size,
        mew=0,
        alpha=alpha,
        color=DATA,
        rasterized=many,
        **options,
    )


def date_ticks(axes: Axes, x: Any) -> None:
    if np.asarray(x).dtype.kind in "MO":
        locator = AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
