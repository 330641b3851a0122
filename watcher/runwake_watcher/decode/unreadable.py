"""Says why an object could not be read, and reports as a bug what no input should have caused."""

from runwake_runtime.bugs import report_bug
from runwake_watcher.decode.kubernetes_types import Metadata
from runwake_watcher.limits import LimitError
from runwake_watcher.masking import safe_text


class EngineError(Exception):
    """Has an error's type and traceback, but not its message, which may quote any value."""


def cause_of(error: Exception, metadata: Metadata) -> str:
    if isinstance(error, RecursionError):
        return "nested too deeply"
    if isinstance(error, ValueError | LimitError):
        return safe_text(str(error))
    kind = type(error).__name__
    shown = EngineError(kind).with_traceback(error.__traceback__)
    report_bug("engine", shown, name=f"{metadata.namespace}/{metadata.name}", uid=metadata.uid)
    return f"a bug in runwake ({kind}); the watcher's log has the traceback"
