"""The one exception that users need to know."""


class InputError(ValueError):
    """The data or an option cannot be used; the message names the cause."""
