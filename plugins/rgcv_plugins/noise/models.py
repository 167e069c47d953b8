"""The registered noise models."""

from dataclasses import dataclass
from typing import ClassVar

from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.design import Layout
from rgcv_framework.contracts.noise import Noise, WhiteNoise

from . import findings
from .correlated import fit_correlated
from .independent import best_independent, one_level
from .rough import rough_scale
from .survey import Survey


@dataclass(frozen=True)
class White:
    name: ClassVar[str] = "white"
    sigma: float | None = None

    def fit(self, y: Array, layout: Layout) -> Noise:
        if self.sigma is not None:
            return WhiteNoise(shape=y.shape, sigma=float(self.sigma))
        survey = Survey.of(y, layout)
        if survey is None or not survey.noisy:
            return WhiteNoise(shape=y.shape, sigma=rough_scale(y, layout), known=False)
        return one_level(survey, [])


@dataclass(frozen=True)
class Auto:
    name: ClassVar[str] = "auto"

    def fit(self, y: Array, layout: Layout) -> Noise:
        survey = Survey.of(y, layout)
        if survey is None or not survey.noisy:
            return WhiteNoise(shape=y.shape, sigma=rough_scale(y, layout), known=False)
        return fit_correlated(survey) if survey.is_correlated else best_independent(survey)
