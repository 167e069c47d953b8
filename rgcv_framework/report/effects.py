"""The partial effects of an additive model."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from ..engine.study import Study
from ..tasks.additive_selection import AdditiveSelection
from ..tasks.models.columns import level_text
from ..tasks.models.effects import Effect
from . import style
from .displays import Display
from .style import END_NAMES, FIT, HIGH, LOW, caption, date_ticks, label, panels

_MOST_TERMS = 24
_MOST_NAMED_LEVELS, _MOST_NAMED_LINES = 25, 8
#: Fewer than for one curve, since there are many panels.
_MOST_DOTS = 3000
_SIDE = 50


def _height(terms: list[int]) -> float:
    return 0.4 + 2.8 * -(-len(terms) // 3)


class AdditiveDisplay(Display):
    """Effects on the link's scale; but a lone curve from `smooth` on y's, with its data."""

    def __init__(self, selection: AdditiveSelection) -> None:
        self.model, self.view = selection, selection.view
        super().__init__(selection)
        self.terms = list(range(len(self.view.parts)))[:_MOST_TERMS]
        self.curved = [term for term in self.terms if self.view.parts[term].parameters]
        self.is_curve = self.view.frame.points and len(self.view.columns) == 1
        self.height = 4.0 if self.view.frame.points else _height(self.terms)

    def _study(self) -> Study:
        return self.model.study.of_working()

    @property
    def ends_height(self) -> float:
        return _height(self.curved)

    @property
    def parameter_names(self) -> list[str]:
        return self.model.parameter_names

    def _names(self, term: int) -> list[str]:
        return [self.view.x_names[column] for column in self.view.shown(term)]

    def _is_labelled(self, term: int) -> bool:
        return any(self.view.column(column).levels is not None for column in self.view.shown(term))

    def _line_column(self, term: int) -> int | None:
        """In a product of labels and one column of numbers, the place of that."""
        numbers = [at for at, c in enumerate(self.view.shown(term)) if self.view.column(c).levels is None]
        return numbers[0] if len(numbers) == 1 and self._is_labelled(term) else None

    def _panels(self, figure: FigureBase, terms: list[int]) -> list[Axes]:
        all_axes = panels(figure, len(terms), 2 if len(terms) == 4 else 3)
        link, y_name = self.model.model.response.link, label(self.view.y_name)
        scale = y_name if link == "identity" else f"{link} {y_name}"
        for axes, term in zip(all_axes, terms, strict=True):
            part, names = self.view.parts[term], self._names(term)
            if len(names) > 1 and not self._is_labelled(term):
                axes.set(xlabel=label(names[0]), ylabel=label(names[1]))
                continue
            by = self.view.column(part.columns[-1])
            what = f"slope in {label(by.name)}" if part.held and by.levels is None else f"effect on {scale}"
            axes.set(xlabel=label(part.name if part.held or len(names) > 1 else names[0]), ylabel=what)
            self._scale_axis(axes, term)
        return all_axes

    def _scale_axis(self, axes: Axes, term: int) -> None:
        """Logarithmic if the column was fitted so, and crowds near zero."""
        column = self.view.column(self.view.shown(term)[0])
        if column.scale and not column.axis.origin and abs(column.scale.origin) < 10 * column.scale.unit:
            axes.set_xscale("symlog", linthresh=10 ** np.ceil(np.log10(column.scale.unit)))

    def draw_fit(self, figure: FigureBase) -> None:
        if self.is_curve:
            self._draw_on_y(*panels(figure, 1))
            return
        all_axes, terms = self._panels(figure, self.terms), list(self.model.terms.values())
        for axes, index in zip(all_axes, self.terms, strict=True):
            term, surface = terms[index], len(self._names(index)) > 1 and not self._is_labelled(index)
            caption(axes, f"{label(term.name, 24)}: " * surface + f"{term.status}, edf {term.edf:.1f}")
            draw = self._draw_levels if self._is_labelled(index) else self._draw_curve
            draw = draw if self._line_column(index) is None else self._draw_lines
            (self._draw_surface if surface else draw)(axes, index)
        alike = [axes for axes in all_axes if axes.get_ylabel().startswith("effect on")]
        for axes in alike:
            axes.set_ylim(
                min(each.get_ylim()[0] for each in alike), max(each.get_ylim()[1] for each in alike)
            )

    def _effect(self, model: AdditiveSelection, term: int, x: Any = None) -> Effect:
        return model.effect(self.view.parts[term].name, x)

    def _draw_on_y(self, axes: Axes) -> None:
        model, grid = self.model, self._effect(self.model, 0).x
        # At an offset of 0, as predictions are.
        y, law, offset = model.data, model.model.response, model.study.offset
        if law.link == "identity":
            y = y - offset
        elif model.response != "binomial":
            y = y * law.mean(-offset) / law.mean(np.zeros(1))
        style.dots(axes, self.view.column(0).decode(np.asarray(model.design.x).ravel()), y, label="data")
        style.band(axes, grid, *model.predict_band(grid))
        style.line(axes, grid, model.predict(grid))
        axes.set(xlabel=self.x_name(0), ylabel=label(self.view.y_name))
        date_ticks(axes, grid)
        self._scale_axis(axes, 0)
        style.legend(axes)

    def _draw_levels(self, axes: Axes, term: int) -> None:
        effect = self._effect(self.model, term)
        many = len(effect.value) > _MOST_NAMED_LEVELS
        order = np.argsort(effect.value) if many else np.arange(len(effect.value))
        places, errors = np.arange(len(order)), (effect.high - effect.value)[order]
        look = {"ms": 2.5, "elinewidth": 0.6} if many else {"capsize": 3}
        axes.errorbar(places, effect.value[order], errors, fmt="o", color=FIT, **look)
        axes.set_xlim(-0.5, len(places) - 0.5)
        if many:
            axes.set_xlabel(f"{axes.get_xlabel()}, by rank")
            return
        cells = zip(*effect.x.values(), strict=True) if isinstance(effect.x, dict) else zip(effect.x)
        levels = [label(":".join(map(level_text, cell)), 16) for cell in cells]
        crowded = sum(map(len, levels)) > 28
        axes.set_xticks(places, levels, rotation=40 * crowded, ha="right" if crowded else "center")

    def _draw_lines(self, axes: Axes, term: int) -> None:
        effect, name = self._effect(self.model, term), self._names(term)[self._line_column(term) or 0]
        x = np.asarray(effect.x[name])
        cells = zip(*(values for other, values in effect.x.items() if other != name), strict=True)
        rows: dict[str, list[int]] = {}
        for row, cell in enumerate(cells):
            rows.setdefault(":".join(map(level_text, cell)), []).append(row)
        few = len(rows) <= _MOST_NAMED_LINES
        for level, own in rows.items():
            look: dict[str, Any] = (
                {"lw": 1.8, "label": label(level, 16)} if few else {"lw": 0.6, "color": FIT}
            )
            (line,) = axes.plot(x[own], effect.value[own], **look)
            if few:
                axes.fill_between(
                    x[own], effect.low[own], effect.high[own], color=line.get_color(), alpha=0.15, lw=0
                )
        date_ticks(axes, x)
        if few:
            style.legend(axes)

    def _draw_curve(self, axes: Axes, term: int) -> None:
        effect = self._effect(self.model, term)
        if self.model.response == "gaussian" and not axes.get_ylabel().startswith("slope"):
            x, residuals = map(np.asarray, self.model.partial_residuals(self.view.parts[term].name))
            shown = style.some(len(x), _MOST_DOTS)
            style.dots(axes, x[shown], residuals[shown])
        style.band(axes, effect.x, effect.low, effect.high)
        style.line(axes, effect.x, effect.value)
        date_ticks(axes, effect.x)

    def _surface(self, model: AdditiveSelection, term: int) -> tuple[list[Any], Effect, list[Any]]:
        """The grid's two sides, the effect on it with any third column at its median, and the data's positions."""
        shown, x = self.view.shown(term), np.asarray(model.design.x)[model.rows_of(term)]
        grid = np.meshgrid(*(np.linspace(x[:, c].min(), x[:, c].max(), _SIDE) for c in shown[:2]))
        grid = (*grid, *(np.full(grid[0].shape, np.median(x[:, c])) for c in shown[2:]))
        points = [self.view.column(c).decode(side.ravel()) for c, side in zip(shown, grid, strict=True)]
        effect = self._effect(model, term, dict(zip(self._names(term), points, strict=True)))
        seen = [self.view.column(c).decode(x[style.some(len(x), _MOST_DOTS), c]) for c in shown[:2]]
        return [points[0][:_SIDE], points[1][::_SIDE]], effect, seen

    def _draw_surface(self, axes: Axes, term: int) -> None:
        sides, effect, seen = self._surface(self.model, term)
        heights, errors = effect.value.reshape(_SIDE, -1), (effect.high - effect.value).reshape(_SIDE, -1)
        # Far from the data, where the band is widest, the surface is left blank.
        heights = np.where(errors <= 4 * np.quantile(errors, 0.25), heights, np.nan)
        filled = axes.contourf(*sides, heights, 12, cmap="viridis")
        filled.set_rasterized(True)
        axes.plot(*seen, ".", ms=1.5, color="black", alpha=0.4, rasterized=True)
        axes.figure.colorbar(filled, ax=axes, shrink=0.85)
        date_ticks(axes, sides[0])

    def draw_ends(self, figure: FigureBase) -> None:
        all_axes = self._panels(figure, self.curved)
        for end, end_name, colour in zip(self.ends, END_NAMES, (LOW, HIGH), strict=True):
            model = replace(self.model, log_h=end.log_h)
            for axes, term in zip(all_axes, self.curved, strict=True):
                look: dict[str, Any] = {"color": colour, "lw": 1.6, "label": end_name.lower()}
                if self._is_labelled(term):
                    axes.plot(np.sort(self._effect(model, term).value), **look)
                elif len(self._names(term)) > 1:
                    sides, effect, _ = self._surface(model, term)
                    axes.contour(*sides, effect.value.reshape(_SIDE, -1), 6, colors=colour, linewidths=1)
                    axes.plot([], [], **look)
                else:
                    effect = self._effect(model, term)
                    axes.plot(effect.x, effect.value, **look)
                    date_ticks(axes, effect.x)
        style.legend(all_axes[0])
