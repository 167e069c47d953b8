"""Results as plain data."""

import math
from typing import Any

import numpy as np

# Larger arrays among the options, such as a point-spread function, are given by their shape.
MOST_LISTED_VALUES = 100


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
