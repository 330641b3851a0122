"""A service's life: it fails at once on a wrong address, outlasts outages, and stops cleanly."""

import asyncio
import contextlib
import ctypes
import gc
import signal
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

import tenacity
import uvloop

from runwake_runtime.bugs import report_bug
from runwake_runtime.errors import OutageError, UserError
from runwake_runtime.health import Readiness
from runwake_runtime.logs import log

T = TypeVar("T")

START_PATIENCE_SECONDS = 8
LONGEST_BACKOFF_SECONDS = 5
KEPT_BUFFER_BYTES = 16 * 2**20
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def run_until_signal(main: Coroutine[Any, Any, None]) -> None:
    """Run on uvloop. SIGTERM and SIGINT cancel `main`, whose clean-up then runs."""

    async def supervise() -> None:
        task = asyncio.create_task(main)
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        with contextlib.suppress(asyncio.CancelledError):
            await task

    _tune_allocation()
    uvloop.run(supervise())


def _tune_allocation() -> None:
    # What has been imported by now lives for ever, so no collection needs to look at it.
    gc.freeze()
    # glibc would give each read buffer back to the kernel, and fault it in again for the next.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_MMAP_THRESHOLD, KEPT_BUFFER_BYTES)
        mallopt(M_TRIM_THRESHOLD, 2 * KEPT_BUFFER_BYTES)


async def first_to_end(*parts: Coroutine[Any, Any, Any]) -> None:
    """Run the parts until one returns or fails, then cancel the rest and wait for them."""
    tasks = [asyncio.create_task(part) for part in parts]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()


async def at_start(step: Callable[[], Awaitable[T]]) -> T:
    """Give a server that starts beside us a few seconds; after that, its address is wrong."""
    retrying = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception_type(OutageError),
        wait=tenacity.wait_fixed(1),
        stop=tenacity.stop_after_delay(START_PATIENCE_SECONDS),
        reraise=True,
    )
    async for attempt in retrying:
        with attempt:
            result = await step()
    return result


async def outlast_outages(
    part: str, work: Callable[[], Awaitable[None]], readiness: Readiness
) -> None:
    """Start `work` anew after each outage. It clears its complaint once it is working.

    A bug is reported as one, and then tried again too, so that the other parts go on serving.
    Only a UserError, such as a wrong setting, ends the service.
    """

    def is_worth_retrying(error: BaseException) -> bool:
        if isinstance(error, UserError):
            return isinstance(error, OutageError)
        return isinstance(error, Exception)

    def report(state: tenacity.RetryCallState) -> None:
        error = state.outcome.exception() if state.outcome else None
        if isinstance(error, OutageError):
            readiness.complain(part, "waiting out an outage")
            log.warning("waiting out an outage", part=part, cause=str(error))
        elif error:
            readiness.fail(part)
            report_bug(part, error)

    readiness.complain(part, "starting")
    async for attempt in tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception(is_worth_retrying),
        wait=tenacity.wait_random_exponential(multiplier=0.25, max=LONGEST_BACKOFF_SECONDS),
        before_sleep=report,
    ):
        with attempt:
            await work()
