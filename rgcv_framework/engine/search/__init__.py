"""Choosing h, and replicating the choice."""

from .bracket import bracket
from .search import Search

__all__ = ["Search", "bracket"]
