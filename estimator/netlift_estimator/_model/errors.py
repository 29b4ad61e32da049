"""The one error that users are meant to see."""


class InputError(Exception):
    """Bad input or set-up. The message names the file or option, the place and the cure."""
