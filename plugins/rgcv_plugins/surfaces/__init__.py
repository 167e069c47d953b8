"""Families for scattered points in two or three dimensions."""

from rgcv_framework import hookimpl

from .thin_plate import ThinPlate


@hookimpl
def rgcv_families() -> list[type]:
    return [ThinPlate]
