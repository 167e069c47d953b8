"""Checks for plugin authors. Each raises `AssertionError` with a message that says what to mend."""

from .criteria import check_criterion
from .families import check_family
from .noise_models import check_noise_model
from .terms import check_term

__all__ = ["check_criterion", "check_family", "check_noise_model", "check_term"]
