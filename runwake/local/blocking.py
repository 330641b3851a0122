"""Plain code can wait for a coroutine, inside a running event loop too, and still take Ctrl-C."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import Future
from threading import Thread
from typing import Any, TypeVar

T = TypeVar("T")


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(asyncio.run(coroutine))
        except BaseException as error:
            outcome.set_exception(error)

    # A daemon, unlike an executor's thread, does not hold up the exit after Ctrl-C.
    Thread(target=run, daemon=True).start()
    return outcome.result()
