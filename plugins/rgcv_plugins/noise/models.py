"""The registered noise models."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.design import Layout
from rgcv_framework.contracts.noise import Noise, WhiteNoise

from .rough import rough_scale


@dataclass(frozen=True)
class White:
    name: ClassVar[str] = "white"
    sigma: float | None = None

    def fit(self, y: Array, layout: Layout) -> Noise:
        if self.sigma is not None:
            return WhiteNoise(shape=y.shape, sigma=float(self.sigma))
        rough = rough_scale(y, layout)
        if not layout.is_image or min(y.shape[axis] for axis in layout.axes[-2:]) < 32:
            return WhiteNoise(shape=y.shape, sigma=rough, known=False)
        detail = np.diff(np.diff(y, 2, layout.axes[-1]), 2, layout.axes[-2]) / 6
        return WhiteNoise(shape=y.shape, sigma=float(np.median(np.abs(detail)) / 0.6745) or rough)


@dataclass(frozen=True)
class Auto:
    name: ClassVar[str] = "auto"

    def fit(self, y: Array, layout: Layout) -> Noise:
        return White().fit(y, layout)
