"""Libraries that come with an extra."""

import importlib
from typing import Any

from ..contracts.errors import InputError


def library(module: str, purpose: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f'{purpose} needs {module.partition(".")[0]}: install this package with its extra, ".[{extra}]"'
        ) from error
