"""Every probe's terms across the span of the replicates, from as few products as will do."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline

from ...contracts.arrays import Array, H
from ...contracts.criterion import Terms
from ..terms import ProbeTerms, take
from .profile import Profile

# A probe's departure from the mean trace bends little over this change in log h or log edf.
PROBE_SPACING = 0.15
PER_NODE = ("edf", "cross", "mean_edf", "sampling")


class Window:
    """The probes' terms at a run of the profile's nodes. Widening it reuses the products already taken."""

    def __init__(self, profile: Profile, pilot: H) -> None:
        self.profile, self.pilot = profile, pilot
        self._measured: dict[float, tuple[ProbeTerms, int]] = {}

    def cover(self, span: slice) -> tuple[Array, Terms, ProbeTerms]:
        """The nodes in the span, with the best estimate of the terms there, and the probes' terms."""
        evaluator = self.profile.evaluator
        most = evaluator.effort.probe_nodes
        nodes, terms = self.profile.nodes[span], take(self.profile.terms, span)
        if most is None:
            probes = evaluator.probe_terms([evaluator.problem.h(node) for node in nodes], self.pilot)
        else:
            distance = travel(nodes, terms.edf)
            picked = self._pick(nodes, distance, most, terms.edf)
            probes = self._measure(nodes[picked])
            if self.profile.smooth:
                probes = spread(probes, distance, picked, terms)
            else:
                nodes, terms = nodes[picked], take(terms, picked)
        return nodes, terms if probes.mean_edf is None else replace(terms, edf=probes.mean_edf), probes

    def _pick(self, nodes: Array, distance: Array, most: int, edf: Array) -> Array:
        """Indices spaced evenly in distance: among the nodes measured before, and beyond them."""
        known = np.flatnonzero(np.isin(nodes, list(self._measured)))
        extent = max(np.ptp(np.log(np.maximum(edf, 1.0))), np.ptp(nodes) / 4)
        count = int(np.clip(2 + extent / PROBE_SPACING, 3, most)) if self.profile.smooth else most
        if not self.profile.evaluator.exact and len(nodes) <= most:
            count = max(count, 5 if self.profile.evaluator.effort.window <= most else 3)
        targets = np.linspace(distance[0], distance[-1], count)
        if known.size:
            # Only the rare replicates lie out there, so each new node may stand for a longer stretch.
            margin = 1.5 * (targets[1] - targets[0])
            beyond = (targets < distance[known[0]] - margin) | (targets > distance[known[-1]] + margin)
            targets = np.concatenate([targets[beyond], targets[[0, -1]]])
        return np.union1d(known, np.abs(distance - targets[:, None]).argmin(axis=1))

    def _measure(self, nodes: Array) -> ProbeTerms:
        evaluator = self.profile.evaluator
        if new := [node for node in nodes.tolist() if node not in self._measured]:
            probes = evaluator.probe_terms([evaluator.problem.h(node) for node in new], self.pilot)
            self._measured.update({node: (probes, column) for column, node in enumerate(new)})
        sources = [self._measured[node] for node in nodes.tolist()]
        first = sources[0][0]
        stacked: dict[str, Any] = {
            name: np.stack([getattr(probes, name)[..., column] for probes, column in sources], axis=-1)
            for name in PER_NODE
            if getattr(first, name) is not None
        }
        return replace(first, **stacked)


def travel(nodes: Array, edf: Array) -> Array:
    """A coordinate that moves when the smoother does, so that few nodes are spent on a plateau."""
    steps = np.abs(np.diff(np.log(np.maximum(edf, 0.0) + 1.0)))
    steps = steps / max(steps.sum(), 1e-300) + 0.3 * np.diff(nodes) / np.ptp(nodes)
    return np.concatenate([[0.0], np.cumsum(steps)])


def spread(probes: ProbeTerms, distance: Array, picked: Array, terms: Terms) -> ProbeTerms:
    """Interpolate from the picked nodes to all."""
    if len(picked) == len(distance):
        return probes
    weights = CubicSpline(distance[picked], np.eye(len(picked)))(distance).T
    # Towards interpolation, all that a probe adds vanishes with n - edf, by which GCV divides.
    slack = np.clip(1 - terms.edf / terms.n, 1e-9, 1.0)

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
