"""Families that solve an inverse problem: any linear operator, and blur."""

from rgcv_framework import hookimpl

from .blur import Blur
from .operator import Operator
from .patch_prior import PatchPrior
from .richardson_lucy import RichardsonLucy


@hookimpl
def rgcv_families() -> list[type]:
    return [Operator, Blur, RichardsonLucy, PatchPrior]
