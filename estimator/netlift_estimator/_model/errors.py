"""The one error that users are meant to see."""


class InputError(Exception):
    """Bad input or set-up. The message names the file or option, the place and the cure."""


class Damaged(InputError):
    """Stored data is damaged. Once that is set aside, the same work can succeed."""
