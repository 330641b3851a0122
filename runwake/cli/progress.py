"""Long work: its progress bar, which shows on a terminal only, and its early ends."""

import os
import sys
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")

INTERRUPTED = 130


def run_with_progress(
    label: str, work: Callable[[Callable[[int, int], None]], Awaitable[T]]
) -> T | None:
    """`work` reports how much is done, of what total. Returns None if a signal ended it."""
    from rich.console import Console
    from rich.progress import Progress

    from runwake_runtime.lifecycle import run_until_signal
    from runwake_runtime.logs import configure_logs

    configure_logs("warning")
    results: list[T] = []
    bar = Progress(
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        disable=not sys.stderr.isatty(),
    )
    task = bar.add_task(label, total=None)

    async def main() -> None:
        results.append(await work(lambda done, of: bar.update(task, completed=done, total=of)))

    with bar:
        run_until_signal(main())
    return results[0] if results else None


def discard_output() -> None:
    """Call once stdout has failed, or Python's last flush would fail again, loudly."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
