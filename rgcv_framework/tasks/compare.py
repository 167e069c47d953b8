"""Ranking fits of the same data."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from ..contracts.errors import InputError
from ..engine.differences import risk_differences
from ..engine.models.study import ModelStudy
from ..engine.selection import Selection


class Rank(NamedTuple):
    """One fit's place.

    Attributes:
        name: Its key, or else its family's name.
        risk: Its estimated mean squared error, with the same noise model for all.
        difference: That risk less the best one's.
        se: The standard error of the difference; under twice this, the data do not tell the two apart.
    """

    name: str
    selection: Selection
    risk: float
    difference: float
    se: float


class Ranking(list[Rank]):
    """The fits, best first."""

    def __repr__(self) -> str:
        width = max(len(rank.name) for rank in self)
        lines = [f"{'':{width}}  {'risk':>10}  {'difference':>10}  {'se':>10}"]
        lines += [
            f"{rank.name:{width}}  {rank.risk:10.4g}  {rank.difference:10.3g}  {rank.se:10.2g}"
            for rank in self
        ]
        return "\n".join(lines)


def compare(selections: Iterable[Selection] | Mapping[str, Selection]) -> Ranking:
    """Rank fits of the same data by estimated risk, with the standard error of each difference from the best.

    Args:
        selections: A list, or a mapping from names.
    """
    given = selections.values() if isinstance(selections, Mapping) else selections
    fits = list(given) if isinstance(given, Iterable) else []
    if not fits or not all(isinstance(fit, Selection) for fit in fits):
        raise InputError("compare takes a list of the Selections that rgcv's tasks return")
    models = [fit.study.working for fit in fits if isinstance(fit.study, ModelStudy)]
    if len(fits) > 1 and any(working.errors or not working.is_linear for working in models):
        raise InputError(
            "compare ranks by squared error under one noise model, which models with a response other than "
            "'gaussian', or with correlated errors, do not share; use the tests in their summary()"
        )
    first, *others = problems = [fit.study.problem.plain for fit in fits]
    for other in others:
        if not (
            np.array_equal(first.y, other.y) and np.array_equal(first.weigh(first.y), other.weigh(other.y))
        ):
            raise InputError("only fits of the same data, with the same weights and focus, can be compared")
    names = (
        list(map(str, selections)) if isinstance(selections, Mapping) else [p.family.name for p in problems]
    )
    risks, errors = risk_differences(fits)
    order = np.argsort(risks, kind="stable")
    best = order[0]
    return Ranking(
        Rank(names[i], fits[i], float(risks[i]), float(risks[i] - risks[best]), float(errors[i, best]))
        for i in order
    )
