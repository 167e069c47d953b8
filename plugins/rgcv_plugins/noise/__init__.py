"""The built-in noise models."""

from rgcv_framework import hookimpl

from .models import Auto, White


@hookimpl
def rgcv_noise_models() -> list[type]:
    return [Auto, White]
