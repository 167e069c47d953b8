"""A fitted noise as plain data for a settings file, whose format docs/measuring.md fixes."""

from typing import Any

import numpy as np

from rgcv_framework.contracts.verdict import Finding, Verdict

from .fitted import FittedNoise
from .image.variance_map import Curve, VarianceMap
from .texture import Texture


def restored(state: dict[str, Any]) -> FittedNoise:
    """The inverse of `FittedNoise.state`. It has no variances until it is transferred to data."""
    mapping, pattern = state["variance_map"], state["correlation"]
    if mapping is not None:
        curves = [
            Curve(
                float(curve["origin"]),
                float(curve["unit"]),
                np.array(curve["knots"], dtype=float),
                np.array(curve["variances"], dtype=float),
                {int(axis): np.array(factors, dtype=float) for axis, factors in curve["profiles"].items()},
            )
            for curve in mapping["curves"]
        ]
        mapping = VarianceMap(
            **mapping | {"curves": curves, "axes": tuple(mapping["axes"]), "shared": tuple(mapping["shared"])}
        )
    if pattern is not None:
        kernels = [np.array(kernel, dtype=float) for kernel in pattern["kernels"]]
        pattern = Texture(kernels, np.array(pattern["mixing"], dtype=float), pattern["channel_axis"])
    return FittedNoise(
        label=str(state["name"]),
        shape=tuple(state["shape"]),
        sigma=float(state["sigma"]),
        known=bool(state["known"]),
        kurtosis=float(state["kurtosis"]),
        log_errors=np.array(state["log_errors"], dtype=float),
        values=dict(state["parameters"]),
        findings=tuple(Finding(Verdict(verdict), str(text)) for verdict, text in state["findings"]),
        variance_map=mapping,
        correlation=pattern,
    )
