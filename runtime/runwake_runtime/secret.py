"""A credential from a variable or a file. A file is read at every use, so it may be rotated."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from runwake_runtime.errors import OutageError, UserError

SECRET_BYTES = 2**16


@dataclass(frozen=True)
class Secret:
    """`setting` is the variable that gave it, which is all that a message may show.

    Not even `file` is shown, since the secret itself is easily given in its place.
    """

    setting: str
    value: str = field(default="", repr=False)
    file: Path | None = field(default=None, repr=False)

    @classmethod
    def find(cls, name: str, environment: Mapping[str, str] = os.environ) -> Self | None:
        """From the variable `name`, or from the file that `name`_FILE names."""
        value, file = environment.get(name), environment.get(f"{name}_FILE")
        if value and file:
            raise UserError(f"set {name} or {name}_FILE, not both")
        if not file:
            return cls(name, value.removeprefix("\ufeff").rstrip("\r\n")) if value else None
        secret = cls(f"{name}_FILE", file=Path(file))
        secret.read()
        return secret

    def read(self) -> str:
        """Fails as an outage, because a file can be missing for a moment while it is replaced."""
        if self.file is None:
            return self.value
        try:
            return read_secret_file(self.file)
        except ValueError as error:
            raise OutageError(f"the file that {self.setting} names", error) from error


def read_secret_file(path: Path) -> str:
    """Raises ValueError with the cause, which names neither the file nor what it holds."""
    try:
        with path.open("rb") as file:
            content = file.read(SECRET_BYTES + 1)
    except OSError as error:
        raise ValueError(error.strerror) from None
    if len(content) > SECRET_BYTES:
        raise ValueError(f"it is larger than {SECRET_BYTES // 1024} KiB")
    text = content.decode("utf-8-sig", errors="replace").strip()
    if "\0" in text or "\ufffd" in text:
        raise ValueError("it is not UTF-8 text, perhaps UTF-16; save it as UTF-8")
    if not text:
        raise ValueError("it is empty; it must hold one line, with only the secret")
    if "\n" in text or "\r" in text:
        raise ValueError("it must hold one line, with only the secret")
    return text
