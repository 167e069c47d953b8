"""The one way in which loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiler(*, cache: bool = True, **options: Any) -> Callable[[Function], Function]:
    """A decorator that compiles on first use and releases the GIL. The options are those of `numba.njit`."""
    options = {"nogil": True, "error_model": "numpy", **options}

    def compiled(function: Function) -> Function:
        try:
            return cast(Function, njit(cache=cache, **options)(function))
        except RuntimeError:  # Numba found no folder that it may write to.
            return cast(Function, njit(**options)(function))

    return compiled
