"""Additive models."""

from rgcv_framework import hookimpl

from .family import Backfitting


@hookimpl
def rgcv_families() -> list[type]:
    return [Backfitting]
