"""Families."""

from rgcv_framework import hookimpl


@hookimpl
def rgcv_families() -> list[type]:
    return []
