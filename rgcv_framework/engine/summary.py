"""Results as plain data."""

import math
from typing import Any

import numpy as np

from ..registry import options_of
from .problem import Problem

# Larger arrays among the options, such as a point-spread function, are given by their shape.
MOST_LISTED_VALUES = 100


def described(problem: Problem, set_aside: int) -> dict[str, Any]:
    """What was fitted, and with which options."""
    noise, scale = problem.given_design.noise, problem.scale
    return {
        "family": problem.family.name,
        "family_options": options_of(problem.family),
        "criterion": "steady" if problem.steady else problem.criterion.name,
        "criterion_options": options_of(problem.criterion),
        "noise": noise.name,
        "noise_parameters": noise.parameters(),
        "shape": problem.design.shape,
        "missing": problem.design.size - problem.observed - set_aside,
        "bounds": problem.h_bounds,
        "replicates": problem.replicates,
        "tolerance": problem.tolerance,
        "seed": problem.streams.seed,
        **({} if scale.integers is None else {"step": scale.integers.step}),
        **({"smoother": "smaller"} if scale.falling else {}),
    }


def plain(value: Any) -> Any:
    """The value as strict JSON can hold it."""
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist()) if value.size <= MOST_LISTED_VALUES else f"array of shape {value.shape}"
    if isinstance(value, dict):
        return {str(name): plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    return str(getattr(value, "name", None) or getattr(value, "__name__", type(value).__name__))
