"""How many values of h an evaluator can afford."""

from dataclasses import dataclass

import numpy as np

from ...contracts.arrays import Array

MOST_STEPS = 2000
# In log h. Across wider intervals, interpolation visibly moves a minimum.
COARSEST_STEP = 0.9


@dataclass(frozen=True, kw_only=True)
class Budget:
    """A node is a value of log h at which the terms are computed.

    Attributes:
        scan: Nodes across the whole range.
        span: Nodes across the span of the replicates.
        finest_step: The least spacing of nodes; closer ones would show only rounding.
        probe_nodes: The fewest and the most nodes of a path that every probe visits; None if all come free.
        speculative: Whether nodes may be spent that are unlikely to matter: on restarts, and ahead on a path.
        sweeps: Whether points that differ in one parameter are far cheaper than others, and than derivatives.
    """

    scan: int
    span: int
    finest_step: float
    probe_nodes: tuple[int, int] | None = None
    speculative: bool = False
    sweeps: bool = False

    def scan_nodes(self, low: float, high: float) -> Array:
        return np.linspace(low, high, int(np.clip((high - low) / self.finest_step, 5, self.scan)))

    def thinned(self, steps: Array) -> Array:
        """As many of a step function's nodes as can be afforded, the early ones densest."""
        most = MOST_STEPS if self.speculative else 2 * self.scan
        return (
            steps if len(steps) <= most else steps[np.geomspace(1, len(steps), most).round().astype(int) - 1]
        )

    def step_across(self, width: float) -> float:
        """The spacing of nodes where the replicates spread this wide."""
        return max(self.finest_step, min(width / self.span, COARSEST_STEP))


CHEAP = Budget(scan=73, span=24, finest_step=0.004, speculative=True)
MODERATE = Budget(scan=21, span=12, finest_step=0.04, probe_nodes=(3, 7))
STEPWISE = Budget(scan=41, span=32, finest_step=0.01, probe_nodes=(5, 40))
LEAN = Budget(scan=13, span=10, finest_step=0.04, probe_nodes=(3, 7))
FRUGAL = Budget(scan=9, span=7, finest_step=0.04, probe_nodes=(3, 5))
FISSION = Budget(scan=9, span=10, finest_step=0.05)
COSTLY = Budget(scan=7, span=5, finest_step=0.25, probe_nodes=(5, 7))
