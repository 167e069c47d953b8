"""Nonlinear image denoisers: `wavelet`, `tv`, `nlmeans` and `patch`."""

from typing import Any

from rgcv_framework import hookimpl

from .classic import NonLocalMeans, TotalVariation, Wavelet
from .patch import Patch


@hookimpl
def rgcv_families() -> list[type[Any]]:
    return [Patch, Wavelet, TotalVariation, NonLocalMeans]
