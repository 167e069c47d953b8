"""How each kind of result is drawn: the fit, and the fits at both ends of the interval."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from scipy.spatial import KDTree

from ..contracts.arrays import Array
from ..engine.selection import Selection
from ..engine.study import Study
from . import style
from .planes import Plane, as_pixels
from .style import END_NAMES, FIT, HIGH, LOW, caption, date_ticks, label, panels

_LINE_POINTS = 2000
_GRID_POINTS = 80
_UNSUPPORTED = np.array([0.1, 0.2, 0.55])


class Display:
    """What all kinds share.

    Attributes:
        plain: The selection, answering in the engine's own arrays.
        height: Inches for a drawing 10 inches wide.
    """

    height = 4.0

    def __init__(self, selection: Selection) -> None:
        self.selection = selection
        self.plain = Selection(self._study(), selection.log_h)
        self.fit: Array = self.plain.fit

    def _study(self) -> Study:
        return self.selection.study

    @cached_property
    def ends(self) -> list[Selection]:
        """The selections at the two ends of the interval, within the range; none without replicates."""
        problem = self.selection.study.problem
        if problem.replicates < 2 or not len(problem.bounds):
            return []
        ends = self.plain._log_interval(0.95)
        return [replace(self.plain, log_h=np.clip(end, *problem.log_bounds.T)) for end in ends]

    @property
    def parameter_names(self) -> list[str]:
        count = len(self.selection.log_h)
        unnamed = [f"parameter {index + 1}" for index in range(count)]
        return list(self.selection.study.problem.traits.parameter_names or unnamed)

    @property
    def ends_height(self) -> float:
        return self.height

    def x_name(self, column: int) -> str:
        names = self.selection.view.x_names
        return label(names[column]) if column < len(names) else f"x{column + 1 if column else ''}"

    def draw_fit(self, figure: FigureBase) -> None:
        raise NotImplementedError

    def draw_ends(self, figure: FigureBase) -> None:
        raise NotImplementedError


def fit_of(selection: Selection) -> Array:
    """The fit, without displacing the chosen one that the study keeps."""
    return selection.study.evaluator.fit(selection.h)


class CurveDisplay(Display):
    """Values along x, or along their index. Of several channels, the first."""

    @cached_property
    def _samples(self) -> Array:
        """The flat indices of the samples shown, in order of position."""
        design = self.selection.design
        if design.x is not None and design.x.size == design.size:
            return np.argsort(design.x.ravel(), kind="stable")
        indices = np.arange(design.size).reshape(design.shape)
        return (indices if design.channel_axis is None else indices.take(0, design.channel_axis)).ravel()

    @cached_property
    def _x(self) -> Array:
        x = self.selection.design.x
        return np.arange(len(self._samples)) if x is None else x.ravel()[self._samples]

    @cached_property
    def _thinned(self) -> Array:
        return np.unique(np.linspace(0, len(self._x) - 1, _LINE_POINTS).astype(int))

    def _line(self, selection: Selection, fit: Array) -> tuple[Any, Array]:
        x = self.selection.design.x
        if x is not None and x.ndim == 1 and selection.study.problem.capabilities.predict:
            grid = np.union1d(np.linspace(self._x[0], self._x[-1], _LINE_POINTS // 4), self._x[self._thinned])
            return self._shown(grid), selection.predict(grid)
        return self._shown(self._x[self._thinned]), fit.ravel()[self._samples[self._thinned]]

    def _shown(self, x: Array) -> Any:
        return x if self.selection.design.x is None else self.selection.view.display_x(x)

    def _draw_data(self, axes: Axes) -> None:
        kept = style.some(len(self._x))
        x = self._shown(self._x[kept])
        style.dots(axes, x, self.selection.data.ravel()[self._samples[kept]], label="data")
        date_ticks(axes, x)
        axes.set_xlabel("sample" if self.selection.design.x is None else self.x_name(0))
        axes.set_ylabel(label(self.selection.view.y_name))

    def draw_on(self, axes: Axes) -> None:
        self._draw_data(axes)
        low, high = (end.ravel()[self._samples[self._thinned]] for end in self.plain.band())
        x = self._shown(self._x[self._thinned])
        style.band(axes, x, low, high)
        style.line(axes, *self._line(self.plain, self.fit))
        style.legend(axes)

    def draw_fit(self, figure: FigureBase) -> None:
        self.draw_on(*panels(figure, 1))

    def draw_ends(self, figure: FigureBase) -> None:
        (axes,) = panels(figure, 1)
        self._draw_data(axes)
        for end, name, colour in zip(self.ends, END_NAMES, (LOW, HIGH), strict=True):
            axes.plot(*self._line(end, fit_of(end)), color=colour, lw=1.6, label=name.lower())
        style.legend(axes)


class SurfaceDisplay(Display):
    """Contours over the first two coordinates, with any others at their medians."""

    height = 4.4

    @cached_property
    def _x(self) -> Array:
        return np.asarray(self.selection.design.x)

    @cached_property
    def _grid(self) -> Array:
        grid = np.tile(np.median(self._x, axis=0), (_GRID_POINTS, _GRID_POINTS, 1))
        sides = np.linspace(self._x.min(axis=0), self._x.max(axis=0), _GRID_POINTS)
        grid[..., 0], grid[..., 1] = np.meshgrid(sides[:, 0], sides[:, 1])
        return grid

    def _heights(self, selection: Selection, fit: Array) -> Array:
        if selection.study.problem.capabilities.predict:
            return np.asarray(selection.predict(self._grid))
        scales = np.where(np.ptp(self._x, axis=0) > 0, np.ptp(self._x, axis=0), 1)
        return np.asarray(fit[KDTree(self._x / scales).query(self._grid / scales)[1]])

    def _contours(self, axes: Axes, heights: Array, levels: Any, title: str) -> Any:
        east, north = self._grid[..., 0], self._grid[..., 1]
        filled = axes.contourf(east, north, heights, levels, cmap="viridis", extend="both")
        filled.set_rasterized(True)
        self._frame(axes, title + "".join(self._held(k) for k in range(2, self._x.shape[1])))
        return filled

    def _held(self, column: int) -> str:
        return f", {self.x_name(column)} = {self._grid[0, 0, column]:.3g}"

    def _frame(self, axes: Axes, title: str) -> None:
        axes.set(xlabel=self.x_name(0), ylabel=self.x_name(1))
        width, height = np.ptp(self._x[:, :2], axis=0)
        if height / 2 < width < 2 * height:
            axes.set_aspect("equal")
        caption(axes, title)

    def draw_fit(self, figure: FigureBase) -> None:
        left, right = panels(figure, 2)
        filled = self._contours(right, self._heights(self.plain, self.fit), 14, "Fit")
        shown = style.some(len(self._x))
        size = np.clip(12_000 / len(shown), 1.5, 45)
        values = self.selection.data[shown]
        east, north = self._x[shown, :2].T
        left.scatter(east, north, size, c=values, norm=filled.norm, lw=0, rasterized=len(shown) > 500)
        self._frame(left, "Data")
        figure.colorbar(filled, ax=right, label=label(self.selection.view.y_name), shrink=0.85)

    def draw_ends(self, figure: FigureBase) -> None:
        levels: Any = 14
        both = panels(figure, 2)
        for axes, end, name in zip(both, self.ends, END_NAMES, strict=True):
            filled = self._contours(axes, self._heights(end, fit_of(end)), levels, name)
            levels = filled.levels
        figure.colorbar(filled, ax=both[1], label=label(self.selection.view.y_name), shrink=0.85)


class ImageDisplay(Display):
    """An image or stack, or the solution that was recovered from it."""

    height = 3.7

    def __init__(self, selection: Selection, colour: str | None = None) -> None:
        super().__init__(selection)
        self.is_solution = selection.solution is not None
        result = self.fit if selection.solution is None else selection.solution
        self.plane = Plane.choose(result, selection.design.channel_axis, colour)
        data = self.plane.cut(selection.data)
        self.before, self.after = self.plane.shown(data), self.plane.shown(self.plane.cut(result))
        variance = self.plane.cut(np.broadcast_to(selection.noise.variance(), self.fit.shape))
        spread = np.sqrt(np.maximum(variance, 0.01 * variance.mean()))
        self.residual = self.plane.shown_difference((data - self.plane.cut(self.fit)) / spread)

    @cached_property
    def end_images(self) -> list[Array]:
        return [self.plane.shown(self.plane.cut(np.asarray(end.solution))) for end in self.ends]

    def error_image(self) -> tuple[Array, float]:
        """The local error from black at 0, and the value that is white."""
        errors = np.sqrt(np.mean(self.plane.cut(self.plain.local_error()) ** 2, axis=-1))
        largest = float(np.quantile(errors, 0.999)) or 1.0
        return as_pixels(errors[..., None] / largest), largest

    def support_image(self) -> Array:
        """The fit, dimmed and tinted wherever the data do not vouch for a feature."""
        shown = np.atleast_3d(self.after) / 255
        marked = self.plane.cut(self.plain.support()).any(axis=-1, keepdims=True)
        return as_pixels(
            np.where(marked, 0.15 + 0.85 * shown, (0.2 + shown.mean(axis=-1, keepdims=True)) * _UNSUPPORTED)
        )

    def draw_fit(self, figure: FigureBase) -> None:
        pictures = {"Before": self.before, "After": self.after, "Residual": self.residual}
        for axes, (name, pixels) in zip(panels(figure, 3), pictures.items(), strict=True):
            draw_pixels(axes, pixels, name)
        if self.plane.description:
            figure.supxlabel(self.plane.description, fontsize=9)


def draw_pixels(axes: Axes, pixels: Array, title: str) -> None:
    axes.imshow(pixels, cmap="gray", vmin=0, vmax=255)
    axes.set_axis_off()
    caption(axes, title)


class InverseDisplay(CurveDisplay):
    """The data with their fit, beside a solution that has another shape or is no image."""

    def draw_fit(self, figure: FigureBase) -> None:
        left, right = panels(figure, 2)
        if self.selection.design.is_image:
            plane = Plane.choose(self.fit, self.selection.design.channel_axis)
            draw_pixels(left, plane.shown(plane.cut(self.selection.data)), "Data")
        else:
            self.draw_on(left)
            caption(left, "Data")
        self._draw_solution(right, self.selection, "Solution", FIT)

    def draw_ends(self, figure: FigureBase) -> None:
        both = panels(figure, 2, sharey=True)
        for axes, end, name, colour in zip(both, self.ends, END_NAMES, (LOW, HIGH), strict=True):
            self._draw_solution(axes, end, name, colour)

    def _draw_solution(self, axes: Axes, selection: Selection, title: str, colour: str) -> None:
        solution = np.squeeze(np.asarray(selection.solution))
        if solution.ndim >= 2:
            plane = Plane.choose(np.squeeze(np.asarray(self.selection.solution)), None)
            draw_pixels(axes, plane.shown(plane.cut(solution)), title)
        else:
            shown = style.some(solution.size, _LINE_POINTS)
            axes.plot(shown, solution.ravel()[shown], color=colour)
            axes.set_xlabel("unknown")
            caption(axes, title)
