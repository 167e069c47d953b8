"""The partial effects of an additive model."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from ..tasks.additive_selection import AdditiveSelection
from . import style
from .displays import Display, date_ticks
from .style import END_NAMES, FIT, HIGH, LOW, caption, label, panels

_MOST_TERMS = 24
_MOST_NAMED_LEVELS = 25
#: Fewer than for one curve, since there are many panels.
_MOST_DOTS = 3000


def _height(names: list[str]) -> float:
    return 0.4 + 2.8 * -(-len(names) // 3)


class AdditiveDisplay(Display):
    def __init__(self, selection: AdditiveSelection) -> None:
        super().__init__(selection)
        self.model = selection
        self.names = list(selection.terms)[:_MOST_TERMS]
        self.curved = selection.parameter_names[:_MOST_TERMS]
        self.height = _height(self.names)

    @property
    def ends_height(self) -> float:
        return _height(self.curved)

    @property
    def parameter_names(self) -> list[str]:
        return self.model.parameter_names

    def _panels(self, figure: FigureBase, names: list[str], *, sharey: bool) -> list[Axes]:
        columns = 2 if len(names) == 4 else 3
        all_axes = panels(figure, len(names), columns, sharey=sharey)
        for axes, name in zip(all_axes, names, strict=True):
            axes.set_xlabel(label(name))
        for axes in all_axes[::columns]:
            axes.set_ylabel(f"effect on {label(self.model.view.y_name)}")
        return all_axes

    def draw_fit(self, figure: FigureBase) -> None:
        for axes, name in zip(self._panels(figure, self.names, sharey=True), self.names, strict=True):
            term, effect = self.model.terms[name], self.model.effect(name)
            caption(axes, f"{term.status}, edf {term.edf:.1f}")
            if term.kind == "categorical":
                places = np.arange(len(effect.value))
                errors = [effect.value - effect.low, effect.high - effect.value]
                axes.errorbar(places, effect.value, errors, fmt="o", color=FIT, capsize=3)
                axes.set_xlim(-0.5, len(places) - 0.5)
                if len(places) <= _MOST_NAMED_LEVELS:
                    levels = [label(level, 16) for level in effect.x]
                    crowded = sum(map(len, levels)) > 28
                    axes.set_xticks(
                        places, levels, rotation=40 * crowded, ha="right" if crowded else "center"
                    )
                continue
            x, residuals = map(np.asarray, self.model.partial_residuals(name))
            shown = style.some(len(x), _MOST_DOTS)
            style.dots(axes, x[shown], residuals[shown])
            axes.fill_between(effect.x, effect.low, effect.high, color=FIT, alpha=0.2, lw=0, zorder=2.1)
            axes.plot(effect.x, effect.value, color=FIT, lw=1.8, zorder=2.2)
            date_ticks(axes, effect.x)

    def draw_ends(self, figure: FigureBase) -> None:
        all_axes = self._panels(figure, self.curved, sharey=False)
        for end, end_name, colour in zip(self.ends, END_NAMES, (LOW, HIGH), strict=True):
            model = replace(self.model, log_h=end.log_h)
            for axes, name in zip(all_axes, self.curved, strict=True):
                effect = model.effect(name)
                axes.plot(effect.x, effect.value, color=colour, lw=1.6, label=end_name.lower())
                date_ticks(axes, effect.x)
        style.legend(all_axes[0])
