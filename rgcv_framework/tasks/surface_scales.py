"""Whether a surface's columns are in one unit."""

from typing import Any

import numpy as np

from .. import registry
from ..contracts.arrays import Array
from ..contracts.design import Layout
from ..contracts.errors import InputError
from ..contracts.noise import WhiteNoise
from ..contracts.verdict import Finding, Verdict
from ..engine.study import run
from . import inputs
from .options import make_problem

#: Scaling columns whose spreads differ by less than this changes little.
LEAST_RATIO = 1.5
#: The likelihoods are compared on at most this many rows.
MOST_ROWS = 400
#: In deviance: odds of e to 1 for the user's own units, which fade as the spreads grow apart.
OWN_UNITS = 2.0


def with_scales(family: Any, x: Array, y: Array, weights: Array | None) -> tuple[Any, tuple[Finding, ...]]:
    """A thin plate bends alike in every direction. So its columns are standardised, if that makes the data likelier."""
    if getattr(family, "name", family) != "thin-plate" or isinstance(family, type) or x.ndim == 1:
        return family, ()
    options = {} if isinstance(family, str) else registry.options_of(family)
    data = inputs.observations(y, weights)
    rows = Layout(shape=y.shape, x=inputs.positions(x, y.shape)).order(data.y)
    rows = rows if data.mask is None else rows[data.mask[rows]]
    spreads = x[rows].std(axis=0)
    if options.get("scales") is not None or not 0 < LEAST_RATIO * spreads.min() < spreads.max():
        return family, ()
    # With a product of 1, h keeps its size.
    scales = tuple((spreads / np.exp(np.log(spreads).mean())).tolist())
    rows = rows[:: -(-len(rows) // MOST_ROWS)]

    def deviance(points: Array) -> float:
        noise = WhiteNoise(shape=(), sigma=1.0, known=False)
        some = None if weights is None else weights[rows]
        problem = make_problem(
            y[rows], "thin-plate", points, some, criterion="reml", noise=noise, replicates=0
        )
        return len(rows) * float(np.log(max(run(problem).outcome.score, 1e-300)))

    try:
        gain = deviance(x[rows]) - deviance(x[rows] / scales)
    except InputError:
        # The fit itself will say what is wrong with these points.
        return family, ()
    if gain < OWN_UNITS - np.log(spreads.max() / spreads.min()):
        return family, ()
    text = (
        "The columns of x seem to be in different units, so each was scaled by its standard deviation. "
        "To keep them as they are, pass rgcv.family('thin-plate', scales=1)."
    )
    return registry.family("thin-plate", **options | {"scales": scales}), (Finding(Verdict.RELIABLE, text),)
