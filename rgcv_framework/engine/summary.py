"""A Selection as plain data."""

from __future__ import annotations

import dataclasses
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from .checks import PROMISE

if TYPE_CHECKING:
    from .selection import Selection

# Larger arrays among the options, such as a point-spread function, are given by their shape.
MOST_LISTED_VALUES = 100


def summarise(selection: Selection) -> dict[str, Any]:
    problem = selection.study.problem
    summary: dict[str, Any] = {
        "task": selection.view.task,
        "verdict": str(selection.verdict),
        "reasons": selection.reasons,
        "h": selection.h,
        **dict.fromkeys(("interval", "sd", "log_cov", "regret", "excess")),
        "edf": selection.edf,
        "sigma": selection.sigma,
        "score": selection.score,
        "risk": selection.risk,
        "family": problem.family.name,
        "family_options": _options(problem.family),
        "criterion": problem.criterion.name,
        "criterion_options": _options(problem.criterion),
        "noise": selection.noise.name,
        "noise_parameters": selection.noise.parameters(),
        "shape": problem.design.shape,
        "missing": problem.design.size - problem.observed,
        "bounds": problem.bounds if problem.is_vector else problem.bounds[0],
        "replicates": problem.replicates,
        "tolerance": problem.tolerance,
        "seed": problem.streams.seed,
    }
    if problem.replicates > 1:
        summary.update(
            interval=selection.interval(),
            sd=selection.sd,
            log_cov=selection.log_cov.tolist(),
            regret=selection.regret,
            excess=selection.excess(PROMISE),
        )
    return {name: plain(value) for name, value in summary.items()}


def _options(plugin: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(plugin):
        return {field.name: getattr(plugin, field.name) for field in dataclasses.fields(plugin) if field.repr}
    return {
        name: value for name, value in getattr(plugin, "__dict__", {}).items() if not name.startswith("_")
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
