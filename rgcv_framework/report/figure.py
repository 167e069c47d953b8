"""`Selection.plot()`."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.figure import Figure, FigureBase

from ..engine.selection import Selection
from ..tasks.additive_selection import AdditiveSelection
from . import diagnostics
from .displays import CurveDisplay, Display, ImageDisplay, InverseDisplay, SurfaceDisplay
from .effects import AdditiveDisplay

WIDTH = 10.0

Drawing = Callable[[FigureBase], None]


def display_of(selection: Selection, colour: str | None = None) -> Display:
    if isinstance(selection, AdditiveSelection):
        return AdditiveDisplay(selection)
    design, solution = selection.design, selection.solution
    if solution is not None and not (design.is_image and np.shape(solution) == design.shape):
        return InverseDisplay(selection)
    if design.is_image:
        return ImageDisplay(selection, colour)
    if design.x is not None and design.x.size > design.size:
        return SurfaceDisplay(selection)
    return CurveDisplay(selection)


def plot(selection: Selection) -> Figure:
    """The fit above the criterion and the replicates' choices."""
    import matplotlib.pyplot as plt

    # Through pyplot, so that `plt.show()` and notebooks know of it.
    return overview(plt.figure(layout="constrained"), display_of(selection))


def overview(figure: Figure, display: Display) -> Figure:
    rows: list[tuple[Drawing, float]] = [(display.draw_fit, display.height)]
    if display.selection.curves:
        rows.append((partial(diagnostics.draw_choice, display=display), diagnostics.choice_height(display)))
    if height := diagnostics.pairs_height(display):
        rows.append((partial(diagnostics.draw_pairs, display=display), height))
    heights = [height for _, height in rows]
    figure.set_size_inches(WIDTH, sum(heights))
    parts = figure.subfigures(len(rows), squeeze=False, height_ratios=heights).ravel()
    for part, (draw, _) in zip(parts, rows, strict=True):
        draw(part)
    return figure
