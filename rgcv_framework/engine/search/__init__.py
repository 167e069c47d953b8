"""Choosing h, and replicating the choice."""

from .bracket import bracket
from .cells import whole_cells
from .search import Search

__all__ = ["Search", "bracket", "whole_cells"]
