"""The command `rgcv`. Only click loads before a command runs, so that `--help` answers at once."""

from .commands import main

__all__ = ["main"]
