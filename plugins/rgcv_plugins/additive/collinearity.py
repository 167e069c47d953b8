"""Terms that can stand in for each other."""

import numpy as np

from rgcv_framework import Finding, Verdict

from .parts import Curve, Interaction
from .system import ALIASED, System

#: This many of a spline's smoothest modes capture a curved relation between columns, and little chance.
SMOOTH_MODES = 5
#: From this inflation of its variance on (an R squared of 0.95), a term counts as nearly collinear.
INFLATION = 20.0


def collinearity(system: System) -> list[Finding]:
    """A finding if smooth functions of the other columns nearly reproduce a column."""
    columns, penalised = system.columns, system.penalised
    bends = min(SMOOTH_MODES, columns.spare // (4 * max(len(columns.smooth), 1)))
    used = ~penalised
    for term, part in zip(columns.parts, system.parts, strict=True):
        if isinstance(term, Curve):
            used[part][: 1 + bends] = True
        elif isinstance(term, Interaction):
            # It is collinear with its own factors whenever their origin lies far from the data.
            used[part] = False
    inverse = np.zeros_like(system.gram)
    inverse[np.ix_(used, used)] = np.linalg.inv(
        system.gram[np.ix_(used, used)] + ALIASED * np.eye(used.sum())
    )
    names = []
    for name, part in zip(columns.names, system.parts, strict=True):
        own = np.arange(len(used))[part][(used & ~penalised)[part]]
        # Among many coefficients, chance alone inflates the worst direction by this much.
        chance = 1 / (1 - np.sqrt((used.sum() - own.size) / columns.count)) ** (1 + (own.size > 1))
        if np.linalg.eigvalsh(inverse[np.ix_(own, own)]).max(initial=0.0) > INFLATION * chance:
            names.append(repr(name))
    if not names:
        return []
    noun = "term" if "(" in names[0] else "column"
    subject = f"{noun}s {', '.join(names)} are" if len(names) > 1 else f"{noun} {names[0]} is"
    text = (
        f"The {subject} nearly collinear with the other terms. The data determine the sum of the effects, "
        "but hardly its split, nor each term's h. Drop one of the columns that carry the same information."
    )
    return [Finding(Verdict.UNCERTAIN, text)]
