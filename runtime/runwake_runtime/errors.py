"""The one kind of error that is shown as a line, without a traceback."""


class UserError(Exception):
    """Something the user can put right. The message names the cause and the way out."""

    exit_code = 2
