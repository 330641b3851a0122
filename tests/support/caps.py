"""Turns runaway work into a failure, before it can take the machine with it."""

import resource
import signal
from contextlib import contextmanager

import psutil


class OverrunError(BaseException):
    """Not an Exception, which the code under test would catch and pass over."""


@contextmanager
def capped(megabytes=700, cpu_seconds=20):
    """Past this much more memory, an allocation raises MemoryError. Only Linux enforces that."""

    def overrun(*_):
        raise OverrunError(f"still working after {cpu_seconds} s of CPU time")

    before = resource.getrlimit(resource.RLIMIT_AS)
    handler = signal.signal(signal.SIGVTALRM, overrun)
    room = psutil.Process().memory_info().vms + megabytes * 2**20
    resource.setrlimit(resource.RLIMIT_AS, (room, before[1]))
    signal.setitimer(signal.ITIMER_VIRTUAL, cpu_seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, handler)
        resource.setrlimit(resource.RLIMIT_AS, before)
