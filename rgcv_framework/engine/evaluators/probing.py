"""Every probe's terms along the search's paths, from as few products as will do."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline, PchipInterpolator

from ...contracts.arrays import Array
from ...contracts.criterion import Terms
from ..terms import Leg, Path, ProbeTerms
from .budget import Budget

# A probe's departure from the mean trace bends little over this change in log h or log edf.
PROBE_SPACING = 0.15
PER_NODE = ("edf", "cross", "mean_edf", "sampling")


class Probing:
    """Takes the probes to some of each path's nodes, and interpolates. Longer paths reuse what was measured.

    Args:
        measure: The probes' terms at rows of log h.
        smooth: False for a step function, whose other nodes are dropped instead.
        integers: Whether h is a linear smoother's integer. Its trace is then smooth, but each probe's is jagged.
    """

    def __init__(
        self, measure: Callable[[Array], ProbeTerms], budget: Budget, *, smooth: bool, integers: bool = False
    ) -> None:
        self.integers = integers
        self.measure, self.counts, self.smooth = measure, budget.probe_nodes, smooth
        self._measured: dict[bytes, tuple[ProbeTerms, int]] = {}

    def along(self, paths: Sequence[Path], spans: Sequence[slice]) -> list[Leg]:
        """Legs that cover at least these spans of the paths."""
        parts = [path.part(span) for path, span in zip(paths, spans, strict=True)] if self.counts else paths
        picks = [self._pick(part) for part in parts]
        wanted = np.vstack([part.points[picked] for part, picked in zip(parts, picks, strict=True)])
        points, columns = np.unique(wanted, axis=0, return_inverse=True)
        measured = self._remembered(points) if self.counts else self.measure(points)
        owned = np.split(columns.ravel(), np.cumsum([len(picked) for picked in picks])[:-1])
        legs = []
        for path, part, picked, own in zip(paths, parts, picks, owned, strict=True):
            probes = replace(
                measured, **{name: values[..., own] for name, values in _per_node(measured).items()}
            )
            if len(picked) < len(part.points):
                if self.integers and probes.mean_edf is not None:
                    part = _with_even_trace(part, picked, probes.mean_edf)
                if self.smooth:
                    probes = _spread(probes, _travel(part), picked, part.terms)
                else:
                    part = part.part(picked)
            if probes.mean_edf is None:
                legs.append(Leg(part, probes, path))
            else:
                part = replace(part, terms=replace(part.terms, edf=probes.mean_edf))
                legs.append(Leg(part, probes, part))
        return legs

    def _pick(self, path: Path) -> Array:
        """Indices spaced evenly in distance: those measured before, and beyond them."""
        size = len(path.points)
        if self.counts is None:
            return np.arange(size)
        (fewest, most), distance = self.counts, _travel(path)
        extent = max(np.ptp(np.log(np.maximum(path.terms.edf, 1.0))), np.ptp(path.nodes) / 4)
        count = int(np.clip(2 + extent / PROBE_SPACING, fewest if size <= most else 3, most))
        targets = _evenly(distance, count if self.smooth else most, path.own)
        known = np.flatnonzero([point.tobytes() in self._measured for point in path.points])
        if known.size:
            # Only the rare replicates lie out there, so each new node may stand for a longer stretch.
            margin = 1.5 * np.ptp(distance) / (len(targets) - 1)
            beyond = (targets < distance[known[0]] - margin) | (targets > distance[known[-1]] + margin)
            targets = np.concatenate([targets[beyond], targets[[0, -1]]])
        return np.union1d(known, np.abs(distance - targets[:, None]).argmin(axis=1))

    def _remembered(self, points: Array) -> ProbeTerms:
        if len(new := points[[point.tobytes() not in self._measured for point in points]]):
            probes = self.measure(new)
            self._measured.update({point.tobytes(): (probes, column) for column, point in enumerate(new)})
        sources = [self._measured[point.tobytes()] for point in points]
        stacked: dict[str, Any] = {
            name: np.stack([getattr(probes, name)[..., column] for probes, column in sources], axis=-1)
            for name in _per_node(sources[0][0])
        }
        return replace(sources[0][0], **stacked)


def _per_node(probes: ProbeTerms) -> dict[str, Any]:
    return {name: values for name in PER_NODE if (values := getattr(probes, name)) is not None}


def _travel(path: Path) -> Array:
    """A coordinate that moves when the smoother does, so that few nodes are spent on a plateau."""
    steps = np.abs(np.diff(np.log(np.maximum(path.terms.edf, 0.0) + 1.0)))
    steps = steps / max(steps.sum(), 1e-300) + 0.3 * np.diff(path.nodes) / np.ptp(path.nodes)
    return np.concatenate([[0.0], np.cumsum(steps)])


def _evenly(distance: Array, count: int, own: int | None) -> Array:
    """This many distances from end to end, even on each side of `own`, where paths meet and share a node."""
    if own is None or own in (0, len(distance) - 1):
        return np.linspace(0.0, distance[-1], count)
    before = int(np.clip(round(distance[own] / distance[-1] * (count - 1)), 1, count - 2))
    return np.append(
        np.linspace(0.0, distance[own], before, endpoint=False),
        np.linspace(distance[own], distance[-1], count - before),
    )


def _with_even_trace(path: Path, picked: Array, edf: Array) -> Path:
    """The trace between the picked nodes, as a power of h that bends, in place of the scan's own."""
    curve = PchipInterpolator(path.nodes[picked], np.log(np.maximum(edf, 0.1)))
    return replace(path, terms=replace(path.terms, edf=np.exp(curve(path.nodes))))


def _spread(probes: ProbeTerms, distance: Array, picked: Array, terms: Terms) -> ProbeTerms:
    """Interpolate from the picked nodes to all."""
    weights = CubicSpline(distance[picked], np.eye(len(picked)))(distance).T
    # Towards interpolation, all that a probe adds vanishes with n - edf, by which GCV divides.
    # An estimated trace may pass n by its own error, which must not be divided by next to nothing.
    error = 0.0 if probes.mean_edf is None else np.abs(probes.mean_edf - terms.edf[picked]).max() / terms.n
    slack = np.clip(1 - terms.edf / terms.n, min(max(error, 1e-9), 1.0), 1.0)

    def carry(values: Array) -> Array:
        return np.asarray((values / slack[picked]) @ weights * slack)

    expected = np.outer(probes.power / terms.n, terms.edf)
    mean_edf = None if probes.mean_edf is None else terms.edf + carry(probes.mean_edf - terms.edf[picked])
    return replace(
        probes,
        edf=expected + carry(probes.edf - expected[:, picked]),
        cross=carry(probes.cross),
        mean_edf=mean_edf,
        sampling=None if probes.sampling is None else probes.sampling @ weights,
    )
