"""The terms along one parameter, on nodes that grow denser where they matter."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...contracts.arrays import Array, Mask
from ...contracts.criterion import Terms
from ..evaluators.base import Evaluator
from ..terms import VARYING_TERMS, stack_terms
from .interpolation import values_at

MOST_STEPS = 2000
# In log h. Across wider intervals, interpolation visibly moves a minimum.
COARSEST_STEP = 0.9


class Profile:
    """Nodes in log h, in order, and the terms at them."""

    def __init__(self, evaluator: Evaluator) -> None:
        problem, effort = evaluator.problem, evaluator.effort
        self.evaluator = evaluator
        self.smooth = problem.traits.smooth_in_h
        self._rows: dict[float, Terms] = {}
        stepped = problem.capabilities.steps
        self.fixed = stepped is not None
        (low, high), (log_low, log_high) = problem.bounds[0], problem.log_bounds[0]
        if stepped:
            starts = np.clip(stepped(low, high), low, high)
            middles = np.log((starts + np.append(starts[1:], high)) / 2)
            middles[[0, -1]] = log_low, log_high
            most = MOST_STEPS if effort.probe_nodes is None else 2 * effort.scan
            ranks = (
                np.geomspace(1, len(middles), most).round()
                if len(middles) > most
                else np.arange(len(middles)) + 1
            )
            self.add(middles[ranks.astype(int) - 1])
        else:
            count = int(np.clip((log_high - log_low) / effort.finest_step, 5, effort.scan))
            self.add(np.linspace(log_low, log_high, count))

    def add(self, nodes: Array) -> None:
        new = [node for node in np.unique(nodes).tolist() if node not in self._rows]
        rows = self.evaluator.terms_at([self.evaluator.problem.h(node) for node in new])
        self._rows.update(zip(new, rows, strict=True))
        self.nodes = np.array(sorted(self._rows))
        self.terms = stack_terms([self._rows[node] for node in self.nodes.tolist()])

    def refine(self, wanted: Callable[[Terms], Mask], enough: int | None = None) -> None:
        """Halve the intervals around the wanted nodes until they are fine, or `enough` nodes are wanted."""
        while not self.fixed:
            inside = wanted(self.terms)
            widths = np.diff(self.nodes)
            touched = inside[1:] | inside[:-1]
            finest = self.evaluator.effort.finest_step
            if enough is not None:
                finest = max(finest, min(widths[touched].sum() / enough, COARSEST_STEP))
            # Widths often equal that step exactly, and rounding must not decide.
            coarse = touched & (widths > finest * (1 + 1e-6))
            if not coarse.any():
                return
            self.add(self.nodes[:-1][coarse] + widths[coarse] / 2)


def near_minimum(scores: Array, margin: float) -> Mask:
    """The nodes within `margin` of the least score, counting how far a dip may fall between nodes."""
    hopes = scores.copy()
    if np.isfinite(scores).any():
        dips = local_minima(scores)
        with np.errstate(invalid="ignore"):
            rises = np.maximum(scores[dips - 1], scores[dips + 1]) - scores[dips]
        hopes[dips] -= np.where(np.isfinite(rises), rises / 4, 0.0)
    inside: Mask = np.isfinite(hopes) & (hopes <= scores.min() + margin)
    if margin == 0:
        # On a plateau, one node stands for all.
        inside[:-1] &= scores[:-1] != scores[1:]
    return inside


def local_minima(scores: Array) -> Array:
    """The indices of the interior nodes that lie below their neighbours."""
    return 1 + np.flatnonzero((scores[1:-1] < scores[:-2]) & (scores[1:-1] <= scores[2:]))


class TermsTable:
    """Interpolates terms between nodes."""

    def __init__(self, nodes: Array, terms: Terms, smooth: bool) -> None:
        self.nodes, self.terms, self.smooth = nodes, terms, smooth

    def __call__(self, log_h: Array) -> Terms:
        columns = {name: getattr(self.terms, name) for name in VARYING_TERMS}
        point = np.atleast_1d(log_h)
        values = {
            name: values_at(self.nodes, column, point, self.smooth)[0]
            for name, column in columns.items()
            if column is not None
        }
        return replace(self.terms, **values)
