"""Linear families for grids of any dimension."""

from rgcv_framework import hookimpl

from .kernel import Kernel
from .tikhonov import Tikhonov


@hookimpl
def rgcv_families() -> list[type]:
    return [Kernel, Tikhonov]
