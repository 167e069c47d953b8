"""Additive models."""

from rgcv_framework import hookimpl

from .family import Backfitting
from .terms import Ar, Linear, Re, S, Te, Ti


@hookimpl
def rgcv_families() -> list[type]:
    return [Backfitting]


@hookimpl
def rgcv_terms() -> list[type]:
    return [Linear, S, Te, Ti, Re, Ar]
