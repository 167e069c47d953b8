"""Drawings of the choice and of the noise, the same for every kind of data."""

import itertools

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import FigureBase

from ..contracts.arrays import Array
from ..engine.outcome import Curve
from ..engine.region import JointRegion
from . import style
from .displays import Display
from .style import DATA, FIT, INK, LOW, caption, label, panels

_MOST_PAIRED = 6
_MOST_REPLICATES_SHOWN = 500
_LAGS = 10
_SPREAD_BINS = 12
_MOST_RESIDUALS = 200_000


def choice_height(display: Display) -> float:
    count = len(display.selection.curves)
    return 3.1 if count == 1 else 2.7 * -(-count // 4)


def draw_choice(figure: FigureBase, display: Display) -> None:
    """The criterion along each parameter, and the replicates' choices."""
    selection = display.selection
    curves, names = selection.curves, display.parameter_names
    all_axes = panels(figure, len(curves) + (len(curves) == 1 and bool(display.ends)), columns=4)
    for index, curve in enumerate(curves):
        axes = all_axes[index]
        _draw_criterion(axes, curve, [np.ravel(each.h)[index] for each in (selection, *display.ends)])
        axes.set_xlabel("h" if len(curves) == 1 else f"h for {label(names[index])}")
        _mark_choice(axes, display, index)
    all_axes[0].set_ylabel(label(selection.study.problem.criterion.name))
    caption(all_axes[0], "The criterion")
    if len(all_axes) > len(curves):
        _draw_replicates(all_axes[1], display)


def _draw_criterion(axes: Axes, curve: Curve, marked: list[float]) -> None:
    """The valley, with the `marked` values of h in it. The walls beyond would only flatten it."""
    finite = np.isfinite(curve.score)
    h, score = curve.h[finite], curve.score[finite]
    axes.plot(h, score, color=INK, lw=1.4, marker="o" if len(h) < 15 else "", ms=3)
    if h.dtype.kind == "i":
        _integer_axis(axes, h.min(), h.max())
    else:
        axes.set_xscale("log")
    if len(h) < 2 or not np.ptp(score):
        return
    least, at_marks = score.min(), np.interp(np.log(marked), np.log(h), score).max()
    depth = min(np.ptp(score), max(4 * (at_marks - least), 0.15 * abs(least), 1e-3 * np.ptp(score)))
    valley = np.flatnonzero(score <= least + depth)
    ends = [h[max(valley[0] - 1, 0)], h[min(valley[-1] + 1, len(h) - 1)], *marked]
    axes.set(xlim=(min(ends) / 1.05, max(ends) * 1.05), ylim=(least - 0.08 * depth, least + 1.05 * depth))
    if h.dtype.kind == "i":
        _integer_axis(axes, min(ends), max(ends))
    else:
        _log_ticks(axes.xaxis, min(ends), max(ends))


def _integer_axis(axes: Axes, low: float, high: float) -> None:
    axes.set_xlim(low - 0.5, high + 0.5)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True))


def _mark_choice(axes: Axes, display: Display, index: int) -> None:
    axes.axvline(np.atleast_1d(display.selection.h)[index], color=FIT, lw=1.6, label="choice")
    if display.ends:
        low, high = sorted(np.ravel(end.h)[index] for end in display.ends)
        axes.axvspan(low, high, color=FIT, alpha=0.13, lw=0, label="95% interval", zorder=0)


def _log_ticks(axis: Axis, low: float, high: float) -> None:
    axis.set_minor_locator(ticker.NullLocator())
    if high < 100 * low:
        axis.set_major_locator(ticker.MaxNLocator(4) if high < 5 * low else ticker.LogLocator(subs=(1, 3)))
        axis.set_major_formatter(ticker.StrMethodFormatter("{x:.4g}"))
    else:
        axis.set_major_locator(ticker.LogLocator(numticks=5))


def _draw_replicates(axes: Axes, display: Display) -> None:
    randomized, augmented = (np.ravel(kind) for kind in display.selection.choices)
    everything = np.concatenate([randomized, augmented, np.ravel(display.selection.h)])
    low, high = everything.min() / 1.001, everything.max() * 1.001
    if integers := display.selection.study.problem.scale.integers:
        bins = list(np.arange(everything.min() - integers.step / 2, high + integers.step, integers.step))
    else:
        bins = list(np.geomspace(low, high, 31))
    axes.hist(augmented, bins, color=DATA, label="augmented")
    axes.hist(randomized, bins, color=LOW, histtype="step", label="randomized")
    axes.set(xscale="linear" if integers else "log", xlabel="h", ylabel="replicates")
    if integers:
        _integer_axis(axes, bins[0], bins[-1])
    else:
        _log_ticks(axes.xaxis, low, high)
    _mark_choice(axes, display, 0)
    caption(axes, "The replicates' choices")
    style.legend(axes)


def pairs_height(display: Display) -> float:
    """Zero where there is no pairs plot."""
    count = min(len(display.selection.log_h), _MOST_PAIRED)
    return (
        0
        if count < 2 or not display.ends or not display.selection.curves
        else min(1.6 + 2.2 * (count - 1), 9)
    )


def draw_pairs(figure: FigureBase, display: Display) -> None:
    """The augmented choices two parameters at a time, with the shadow of the joint region."""
    selection, names = display.selection, display.parameter_names
    choices = selection.choices.aug[:_MOST_REPLICATES_SHOWN]
    region = JointRegion(selection.study.problem, selection.study.outcome)
    side = min(len(names), _MOST_PAIRED) - 1
    grid = np.reshape(np.array(panels(figure, side * side, side, sharex="col", sharey="row")), (side, side))
    for row, column in itertools.product(range(side), repeat=2):
        axes, pair = grid[row, column], [column, row + 1]
        if column > row:
            axes.set_visible(False)
            continue
        points, outline = choices[:, pair], np.exp(region.outline(*pair))
        axes.plot(*points.T, "o", color=DATA, ms=3, mew=0, label="replicates")
        axes.fill(*outline.T, color=FIT, alpha=0.13, lw=0, label="95% joint region")
        axes.plot(*selection.h[pair], "P", color=FIT, mec="white", ms=10, label="choice")
        axes.set(xscale="log", yscale="log")
        axes.set(xlabel=f"h for {label(names[column])}", ylabel=f"h for {label(names[row + 1])}")
        _log_ticks(axes.xaxis, *axes.get_xlim())
        _log_ticks(axes.yaxis, *axes.get_ylim())
        axes.label_outer()
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="upper right", edgecolor="none", fontsize=9)


def draw_noise(figure: FigureBase, display: Display) -> None:
    """The residuals, in units of the fitted noise, against what that noise would give."""
    selection = display.selection
    design, noise = selection.design, selection.noise
    shown = style.some(design.size, _MOST_RESIDUALS)
    where = np.unravel_index(shown, design.shape)
    data = display.plain.data
    weights = np.broadcast_to(1.0 if design.weights is None else design.weights, design.shape)
    variance = np.broadcast_to(noise.variance(), design.shape)
    scale = (selection.sigma or noise.sigma) / noise.sigma

    def standardised(index: tuple[Array, ...]) -> Array:
        spread = scale * np.sqrt(np.maximum(variance[index], 1e-12 * noise.sigma**2))
        return np.asarray((data[index] - display.fit[index]) * np.sqrt(weights[index]) / spread)

    residuals, fit = standardised(where), display.fit[where]
    seen = np.isfinite(residuals)
    histogram, spread, third = panels(figure, 3)
    _draw_histogram(histogram, residuals[seen])
    _draw_spread(spread, fit[seen], residuals[seen], kept=selection.edf / selection.study.problem.observed)
    if design.x is not None and design.x.size > design.size:
        style.dots(third, fit[seen], residuals[seen])
        third.axhline(0, color=FIT, lw=1.4)
        third.set(xlabel="fit", ylabel="residual / noise")
        caption(third, "Is a pattern left?")
        return
    axis = design.axes[-1] if design.axes else 0
    length = design.shape[axis]
    order = np.arange(length) if design.x is None else np.argsort(design.x.ravel(), kind="stable")
    lags = np.arange(1, min(_LAGS, length - 1) + 1)

    def along(steps: int) -> tuple[Array, ...]:
        return (*where[:axis], order[(where[axis] + steps) % length], *where[axis + 1 :])

    series = [np.nan_to_num(standardised(along(lag))) for lag in (0, *lags)]
    _draw_correlations(third, lags, [np.mean(series[0] * later) for later in series], seen.sum())


def _draw_histogram(axes: Axes, residuals: Array) -> None:
    bins = int(np.clip(np.sqrt(len(residuals)) * 1.5, 10, 40))
    axes.hist(
        np.clip(residuals / (residuals.std() or 1), -5, 5), bins, range=(-5, 5), density=True, color=DATA
    )
    z = np.linspace(-5, 5, 200)
    axes.plot(z, np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi), color=FIT, lw=1.4)
    axes.set(xlabel="standardised residual", yticks=[])
    caption(axes, "Are there outliers?")


def _draw_spread(axes: Axes, fit: Array, residuals: Array, kept: float) -> None:
    """A fit that keeps a share `kept` of the noise leaves a spread between `1 - kept` and 1."""
    groups = np.array_split(np.argsort(fit), int(np.clip(len(fit) // 20, 1, _SPREAD_BINS)))
    spreads = np.array([np.sqrt(np.mean(residuals[group] ** 2)) for group in groups])
    errors = 2 * spreads / np.sqrt([2 * len(group) for group in groups])
    axes.errorbar([fit[group].mean() for group in groups], spreads, errors, fmt="o", color=DATA, ms=5)
    axes.axhspan(max(1 - kept, 0), 1, color=FIT, alpha=0.15, lw=0)
    axes.axhline(1, color=FIT, lw=1.4)
    axes.set(xlabel="fit", ylabel="spread / noise", ylim=(0, max(2, 1.1 * (spreads + errors).max())))
    caption(axes, "Is the level right everywhere?")


def _draw_correlations(axes: Axes, lags: Array, covariances: list[float], count: int) -> None:
    correlations = np.array(covariances[1:]) / (covariances[0] or 1)
    axes.bar(lags, correlations, 0.6, color=DATA)
    axes.axhspan(-2 / np.sqrt(count), 2 / np.sqrt(count), color=FIT, alpha=0.15, lw=0)
    axes.axhline(0, color=FIT, lw=1.4)
    limit = max(0.5, 1.1 * np.abs(correlations).max(initial=0))
    axes.set(xlabel="samples apart", ylabel="correlation", ylim=(-limit, limit))
    caption(axes, "Are neighbours alike?")
