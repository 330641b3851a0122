"""Programs and data are only ever read from directories that no stranger can write to."""

import os
import secrets
import stat
from pathlib import Path

from runwake_runtime.errors import UserError


def own_directory(path: Path, mode: int = 0o700) -> Path:
    """Create `path` if need be, and return it absolute. Refuse one that others could fill."""
    path = path.expanduser().resolve()
    try:
        path.mkdir(mode, parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot use {path} as a directory: {error.strerror}") from error
    status = path.stat()
    if status.st_uid != os.geteuid():
        raise UserError(f"{path} belongs to another user: choose a directory of your own")
    if status.st_mode & stat.S_IWOTH:
        raise UserError(f"every user can write to {path}: choose a directory of your own")
    return path


def write_private(path: Path, text: str) -> None:
    """Replace `path` in one step with a file that only its owner can read."""
    draft = path.with_name(f"{path.name}.draft")
    draft.touch(0o600)
    draft.write_text(text)
    draft.replace(path)


def kept_secret(path: Path) -> str:
    """A random secret, the same for as long as `path` exists."""
    if not path.exists():
        write_private(path, secrets.token_hex(16))
    return path.read_text()


def user_directory(variable: str, default: str) -> Path:
    """runwake's place under an XDG base directory."""
    return Path(os.environ.get(variable) or Path.home() / default) / "runwake"
