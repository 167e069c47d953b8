"""The verdict, and the findings that lead to it."""

from enum import StrEnum
from typing import NamedTuple


class Verdict(StrEnum):
    """How far to trust a choice, from best to worst."""

    RELIABLE = "reliable"
    UNCERTAIN = "uncertain"
    UNRELIABLE = "unreliable"


class Finding(NamedTuple):
    """A plain sentence with advice, and the best verdict that it leaves possible."""

    verdict: Verdict
    text: str
