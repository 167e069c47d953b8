"""The contract of a formula's term."""

from typing import Any

import numpy as np

from ..contracts.errors import InputError
from ..contracts.layout import Layout
from ..tasks.additive import additive
from .common import SIGMA, blamed, configured, require, require_close

#: Lists of columns, of which a term must take at least one.
ARGUMENTS = ("a", "a, b", "group", "group, a")


def check_term(term: Any) -> None:
    """Check that a registered term can be fitted, and that it predicts its own fit.

    Args:
        term: Its name, its class or an instance.
    """
    name, rng = configured(term, "term").name, Layout(shape=()).generator()
    table = {"a": rng.uniform(size=80), "b": rng.uniform(size=80), "c": rng.uniform(size=80)}
    table["group"] = np.array(list("pqrst"))[np.arange(80) % 5]
    y, refusals = np.sin(4 * table["a"]) + table["c"] + SIGMA * rng.standard_normal(80), []
    for arguments in ARGUMENTS:
        call = arguments.replace(", ", ":") if name == "linear" else f"{name}({arguments})"
        with blamed(f"the term {call}"):
            try:
                model = additive(table, y, formula=f"~ c + {call}", replicates=0, workers=1)
            except InputError as error:
                refusals.append(str(error))
                continue
            few = {column: values[:7] for column, values in table.items()}
            require_close(
                model.predict(few), model.fit[:7], "`functions.at` must treat each row by itself", 1e-6
            )
            require(np.isfinite(model.band()).all(), "the band must be finite")
    require(
        len(refusals) < len(ARGUMENTS), f"the term {name!r} refuses every example: {'; '.join(refusals[:1])}"
    )
