"""The built-in noise models."""

from rgcv_framework import hookimpl

from .models import Auto, Correlated, PoissonGaussian, White


@hookimpl
def rgcv_noise_models() -> list[type]:
    return [Auto, White, PoissonGaussian, Correlated]
