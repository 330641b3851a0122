"""The errors that are shown as a line, without a traceback."""


class UserError(Exception):
    """Something the user can put right. The message names the cause and the way out."""

    exit_code = 2


class OutageError(UserError):
    """A server can't be used now. A service that has worked before waits this out."""

    def __init__(self, server: str, cause: BaseException | str) -> None:
        super().__init__(f"can't use {server}: {one_line(cause)}")


def one_line(cause: BaseException | str) -> str:
    if isinstance(cause, TimeoutError):
        return "no answer in time"
    return " ".join(str(cause).split()) or type(cause).__name__
