"""Gives each portion of some work a process of its own, since the fold fills a core."""

import asyncio
import gc
import multiprocessing
import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from runwake_processor.replay.sources import OnProgress
from runwake_runtime.errors import UserError
from runwake_runtime.lifecycle import run_until_signal
from runwake_runtime.logs import configure_logs

J = TypeVar("J")
R = TypeVar("R")
OnDone = Callable[[int], None]
"""Takes the offsets that a portion has done so far."""
Work = Callable[[J, OnDone], Awaitable[R]]

# With fewer for each portion, starting its process takes longer than it saves.
OFFSETS_FOR_A_PROCESS = 30_000


async def run_portions(
    work: Work[J, R],
    portions: Sequence[tuple[J, int]],
    workers: int | None,
    on_progress: OnProgress,
) -> list[R]:
    """Each portion comes with its number of offsets. The first error ends them all."""
    total, done = sum(size for _, size in portions), [0] * len(portions)
    count = min(workers or _cores(), len(portions))
    apart = count > 1 and (workers is not None or total > OFFSETS_FOR_A_PROCESS * len(portions))
    turns = asyncio.Semaphore(count if apart else 1)

    async def run(number: int, portion: J) -> R:
        def on_done(offsets: int) -> None:
            done[number] = offsets
            on_progress(sum(done), total)

        async with turns:
            return await (
                _in_a_process(work, portion, on_done) if apart else work(portion, on_done)
            )

    largest_first = sorted(portions, key=lambda portion: -portion[1])
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [
                group.create_task(run(n, portion)) for n, (portion, _) in enumerate(largest_first)
            ]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]


def _cores() -> int:
    allowed = getattr(os, "sched_getaffinity", None)
    return len(allowed(0)) if allowed else os.cpu_count() or 1


async def _in_a_process(work: Work[J, R], portion: J, on_done: OnDone) -> R:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_serve, args=(work, portion, theirs, gc.get_threshold()))
    with theirs:
        process.start()
    try:
        while True:
            match await asyncio.to_thread(ours.recv):
                case "done", offsets:
                    on_done(offsets)
                case "error", message:
                    raise UserError(message)
                case _, result:
                    return result  # type: ignore[no-any-return]
    except EOFError:
        raise UserError("a worker ended early; if it lacked memory, lower --workers") from None
    finally:
        # What it had not committed is undone when its connection drops.
        process.kill()
        process.join()


def _serve(
    work: Work[Any, Any], portion: Any, parent: Connection, collect_at: tuple[int, ...]
) -> None:
    async def main() -> None:
        try:
            parent.send(("result", await work(portion, lambda done: parent.send(("done", done)))))
        except UserError as error:
            parent.send(("error", str(error)))

    gc.set_threshold(*collect_at)
    configure_logs("warning")
    # Once the parent is gone, the next report fails, and that ends the work.
    with suppress(BrokenPipeError):
        run_until_signal(main())
