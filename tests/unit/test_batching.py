import asyncio
from contextlib import aclosing
from types import SimpleNamespace

import pytest

from runwake_processor.store.decoding import Slice, decoded_ahead


def slices_at(offset):
    return {0: Slice([SimpleNamespace(offset=offset, value=b"no event")], offset + 1)}


async def test_the_next_batch_is_read_while_the_caller_waits_and_no_further():
    asked, second_asked = [], asyncio.Event()

    async def source():
        for offset in range(5):
            asked.append(offset)
            if offset == 1:
                second_asked.set()
            yield slices_at(offset)

    async with aclosing(decoded_ahead(source())) as batches:
        first = await anext(batches)
        await second_asked.wait()
        for _ in range(10):
            await asyncio.sleep(0)
        assert asked == [0, 1]
        rest = [batch async for batch in batches]
    assert [batch[0].next_offset for batch in (first, *rest)] == [1, 2, 3, 4, 5]


async def test_a_failure_of_the_source_comes_after_the_batch_before_it():
    async def source():
        yield slices_at(0)
        raise ConnectionError

    batches = decoded_ahead(source())
    assert (await anext(batches))[0].next_offset == 1
    with pytest.raises(ConnectionError):
        await anext(batches)


async def test_closing_stops_a_source_that_waits():
    waiting, closed = asyncio.Event(), []

    async def source():
        try:
            yield slices_at(0)
            waiting.set()
            await asyncio.Event().wait()
        finally:
            closed.append(True)

    async with aclosing(decoded_ahead(source())) as batches:
        await anext(batches)
        await waiting.wait()
    assert closed == [True]
