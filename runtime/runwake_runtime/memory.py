"""When each service collects garbage. Python's own rule, by a count of objects, suits neither."""

import asyncio
import ctypes
import gc
from typing import NoReturn

import psutil

CHECK_SECONDS = 0.5
# Collecting takes far longer than trimming.
TRIMMED_GROWTH, COLLECTED_GROWTH = 1.02, 1.05
YOUNG_SECONDS, YOUNG_PER_FULL, MOST_YOUNG_OBJECTS = 30, 20, 1_000_000


async def keep_memory_tidy() -> NoReturn:
    """Gives back the memory of connections that have ended.

    They are cycles that lived long, which the collector seldom looks at, and their buffers leave
    holes in the heap. With thousands of watches, that would be most of the watcher's memory.
    """
    # Only glibc has it.
    trim = getattr(ctypes.CDLL(None), "malloc_trim", lambda _: None)
    memory = psutil.Process().memory_info
    trimmed = lowest = memory().rss
    while True:
        await asyncio.sleep(CHECK_SECONDS)
        if memory().rss > TRIMMED_GROWTH * trimmed:
            trim(0)
            if memory().rss > COLLECTED_GROWTH * lowest:
                gc.collect()
                trim(0)
                lowest = memory().rss
            trimmed = memory().rss
            lowest = min(lowest, trimmed)


async def collect_by_the_clock() -> NoReturn:
    """By count, every large batch would set off a search of its objects, none of them garbage."""
    gc.set_threshold(MOST_YOUNG_OBJECTS)
    while True:
        for _ in range(YOUNG_PER_FULL):
            await asyncio.sleep(YOUNG_SECONDS)
            gc.collect(1)
        gc.collect()
