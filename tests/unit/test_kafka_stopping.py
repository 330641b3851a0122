import asyncio
from types import SimpleNamespace

from runwake_runtime.kafka import client as kafka


async def test_a_connection_that_is_slow_to_close_does_not_cancel_the_caller(monkeypatch):
    monkeypatch.setattr(kafka, "STOP_SECONDS", 0.01)
    closed = asyncio.get_running_loop().create_future()

    async def close():
        """As in aiokafka, every call waits for the connection's one future."""
        await asyncio.gather(closed)

    client = SimpleNamespace(client=SimpleNamespace(close=close))
    releasing = asyncio.create_task(kafka._release(client, close))
    await asyncio.wait([releasing])

    assert closed.cancelled()
    assert not releasing.cancelled()
    assert releasing.exception() is None
