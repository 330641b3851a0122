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
    """`setting` is the variable that gave it, which is all that a message may show."""

    setting: str
    value: str = field(default="", repr=False)
    file: Path | None = None

    @classmethod
    def find(cls, name: str, environment: Mapping[str, str] = os.environ) -> Self | None:
        """From the variable `name`, or from the file that `name`_FILE names."""
        value, file = environment.get(name), environment.get(f"{name}_FILE")
        if value and file:
            raise UserError(f"set {name} or {name}_FILE, not both")
        if not file:
            return cls(name, value.rstrip("\r\n")) if value else None
        secret = cls(f"{name}_FILE", file=Path(file))
        secret.read()
        return secret

    def read(self) -> str:
        """Fails as an outage, because a file can be missing for a moment while it is replaced."""
        if self.file is None:
            return self.value
        source = f"{self.setting} ({self.file})"
        try:
            with self.file.open("rb") as file:
                content = file.read(SECRET_BYTES + 1)
            if len(content) > SECRET_BYTES:
                raise OutageError(source, f"it is larger than {SECRET_BYTES // 1024} KiB")
            text = content.decode("utf-8-sig").strip()
        except OSError as error:
            raise OutageError(source, error.strerror or error) from error
        except UnicodeDecodeError:
            text = "\0"
        if "\0" in text:
            raise OutageError(source, "it is not UTF-8 text; save it as that")
        if not text:
            raise OutageError(source, "it is empty")
        if "\n" in text:
            raise OutageError(source, "it must hold one line, with only the secret")
        return text
