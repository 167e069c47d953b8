"""Smoothers for curves."""

from rgcv_framework import hookimpl

from .spline import Spline


@hookimpl
def rgcv_families() -> list[type]:
    return [Spline]
