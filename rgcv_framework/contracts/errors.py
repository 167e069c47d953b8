"""The one exception that users need to know."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """The data or an option cannot be used; the message names the cause."""


def suggestion(name: object, known: Iterable[str]) -> str:
    """For a message about an unknown name: the closest known one in brackets, if any is close."""
    return "".join(
        f" (did you mean {each!r}?)" for each in difflib.get_close_matches(str(name), list(known), 1)
    )
