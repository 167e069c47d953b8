"""`Selection.plot()`."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.figure import Figure, FigureBase

from ..engine.selection import Selection
from ..tasks.additive_selection import AdditiveSelection
from . import diagnostics
from .effects import AdditiveScene
from .scenes import CurveScene, ImageScene, InverseScene, Scene, SurfaceScene

WIDTH = 10.0

Drawing = Callable[[FigureBase], None]


def scene_of(selection: Selection, colour: str | None = None) -> Scene:
    if isinstance(selection, AdditiveSelection):
        return AdditiveScene(selection)
    design, solution = selection.design, selection.solution
    if solution is not None and not (design.is_image and np.shape(solution) == design.shape):
        return InverseScene(selection)
    if design.is_image:
        return ImageScene(selection, colour)
    if design.x is not None and design.x.size > design.size:
        return SurfaceScene(selection)
    return CurveScene(selection)


def plot(selection: Selection) -> Figure:
    """The fit above the criterion and the replicates' choices."""
    import matplotlib.pyplot as plt

    # Through pyplot, so that `plt.show()` and notebooks know of it.
    return overview(plt.figure(layout="constrained"), scene_of(selection))


def overview(figure: Figure, scene: Scene) -> Figure:
    rows: list[tuple[Drawing, float]] = [(scene.draw_fit, scene.height)]
    if scene.selection.curves:
        rows.append((partial(diagnostics.draw_choice, scene=scene), diagnostics.choice_height(scene)))
    if height := diagnostics.pairs_height(scene):
        rows.append((partial(diagnostics.draw_pairs, scene=scene), height))
    heights = [height for _, height in rows]
    figure.set_size_inches(WIDTH, sum(heights))
    parts = figure.subfigures(len(rows), squeeze=False, height_ratios=heights).ravel()
    for part, (draw, _) in zip(parts, rows, strict=True):
        draw(part)
    return figure
