"""Smoothers for curves."""

from rgcv_framework import hookimpl

from .local import Local
from .spline import Spline
from .window import Window


@hookimpl
def rgcv_families() -> list[type]:
    return [Spline, Local, Window]
