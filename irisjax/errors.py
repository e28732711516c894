"""The error that users are meant to read."""


class InputError(ValueError):
    """A file or option cannot be used. The message is one line that names it and the cause."""
