"""Tests wait for a condition, never for a fixed time, and a timeout says what was last seen.

A check holds when it returns something true, which the wait then returns. Anything false (None
too), a failed assertion, a connection error or an HTTP error means "not yet".
"""

import asyncio
import inspect
import time

TIMEOUT = 60.0
NOT_YET = (AssertionError, OSError)


def eventually(check, *, timeout=TIMEOUT):
    deadline = time.monotonic() + timeout
    while True:
        try:
            return _require(check, check())
        except NOT_YET as error:
            _give_up_if_late(deadline, timeout, error)
        time.sleep(_pause(deadline, timeout))


async def eventually_async(check, *, timeout=TIMEOUT):
    """The same, for a plain or async check, letting the event loop run meanwhile."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            seen = check()
            return _require(check, await seen if inspect.isawaitable(seen) else seen)
        except NOT_YET as error:
            _give_up_if_late(deadline, timeout, error)
        await asyncio.sleep(_pause(deadline, timeout))


def _pause(deadline, timeout):
    """Grows with the wait, as constant polling takes the CPU from what is being waited for."""
    waited = timeout - (deadline - time.monotonic())
    return min(0.05 + waited / 10, 0.5)


def _require(check, seen):
    if inspect.isawaitable(seen):
        raise TypeError("an async check needs eventually_async")
    if not seen:
        raise AssertionError(f"{getattr(check, '__name__', check)} gave {seen!r}")
    return seen


def _give_up_if_late(deadline, timeout, error):
    if time.monotonic() > deadline:
        raise AssertionError(f"still not so after {timeout:g} s: {error}") from error
