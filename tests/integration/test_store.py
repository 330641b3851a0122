"""The same log gives the same rows in PostgreSQL, however it is cut up, repeated or damaged."""

import asyncio
import gc
import json
from collections import namedtuple
from contextlib import asynccontextmanager
from random import Random

import pytest

from runwake_processor.explainer import explain_some
from runwake_processor.store import loader
from runwake_processor.store.database import Database
from runwake_processor.store.decoding import Slice, decode_batch
from runwake_processor.store.migrations import migrate
from runwake_processor.store.positions import OvertakenError
from runwake_processor.store.session import open_session
from runwake_processor.store.writer import Writer
from tests.support.damage import damaged
from tests.support.offline import EXPECTED, interleaved, recording, records_of, with_duplicates
from tests.support.waiting import eventually_async

Record = namedtuple("Record", "offset value")
STATE = ("runs", "tasks", "pods", "schedules", "volumes")


@pytest.fixture(scope="module")
def log():
    return [value for name in list(EXPECTED)[::2] for value in records_of(recording(name))]


@asynccontextmanager
async def writer_in(database):
    await migrate(database)
    async with open_session(database) as session:
        writer = Writer(session, feed=True)
        await writer.locate("events", {0: 0})
        yield writer


async def batch_of(values, start, end):
    records = [Record(offset, value) for offset, value in enumerate(values[start:end], start)]
    return await decode_batch({0: Slice(records, start + len(records))})


async def store(database, values, random=None):
    """In one batch or, given `random`, in batches of any size with restarts between them."""
    async with writer_in(database) as writer:
        while (start := writer.positions[0].next_offset) < len(values):
            size = random.choice([1, 2, 7, 150]) if random else len(values)
            await writer.write(await batch_of(values, start, start + size))
            if random and random.random() < 0.5:
                await writer.locate("events", {0: 0})


async def contents(database, tables):
    async with open_session(database) as session:
        return {
            table: sorted(
                text
                for (text,) in await session.rows(
                    f"SELECT (to_jsonb(t) - 'facts')::text FROM $schema.{table} t"
                )
            )
            for table in tables
        }


@pytest.mark.parametrize("seed", range(3))
async def test_duplicates_batches_and_restarts_change_neither_state_nor_history(
    database_url, log, seed
):
    whole, pieces, random = Database(database_url), Database(database_url, "pieces"), Random(seed)
    await store(whole, log)
    await store(pieces, with_duplicates(log, random), random)
    expected = await contents(whole, (*STATE, "history"))
    assert len(expected["runs"]) >= len(EXPECTED) // 2
    assert await contents(pieces, (*STATE, "history")) == expected


async def test_nor_does_a_cache_that_is_too_small(database_url, log, monkeypatch):
    roomy, cramped, random = Database(database_url), Database(database_url, "cramped"), Random(0)
    shuffled = interleaved(log, lambda value: json.loads(value)["subject"], random)
    await store(roomy, shuffled)
    monkeypatch.setattr(loader, "LIVE_WEIGHT", 20)
    monkeypatch.setattr(loader, "ENDED_WEIGHT", 5)
    async with writer_in(cramped) as writer:
        for start in range(0, len(shuffled), 40):
            await writer.write(await batch_of(shuffled, start, start + 40))
    tables = (*STATE, "history")
    assert await contents(cramped, tables) == await contents(roomy, tables)


@pytest.mark.parametrize("seed", range(3))
async def test_nor_does_any_interleaving_of_objects_change_the_state(database_url, log, seed):
    whole, mixed, random = Database(database_url), Database(database_url, "mixed"), Random(seed)
    await store(whole, log)
    shuffled = interleaved(log, lambda value: json.loads(value)["subject"], random)
    await store(mixed, with_duplicates(shuffled, random), random)
    assert await contents(mixed, STATE) == await contents(whole, STATE)


@pytest.mark.parametrize("seed", range(4))
async def test_damaged_records_neither_crash_nor_stall_the_writer(database_url, log, seed):
    random, database = Random(seed), Database(database_url)

    def spoil(value):
        cut = random.randrange(len(value))
        odd = [None, b"", b"[" * 100_000, value[:cut], value[:cut] + b"\xff\0" + value[cut:]]
        if random.random() < 0.1:
            return random.choice(odd)
        return json.dumps(damaged(json.loads(value), random)).encode()

    healthy = records_of(recording("argo/dag-succeeds"), cluster="healthy")
    await store(database, [spoil(v) if random.random() < 0.5 else v for v in log] + healthy, random)
    async with open_session(database) as session:
        states = await session.rows("SELECT state FROM runs WHERE cluster = 'healthy'")
        assert [state for (state,) in states] == ["succeeded"]
        assert await session.value("SELECT count(*) FROM dead_letters") > 100
        for table in (*STATE, "history"):
            assert await session.rows(f"SELECT * FROM {table}")


async def test_a_writer_that_was_overtaken_writes_nothing(database_url, log):
    database = Database(database_url)
    async with writer_in(database) as former, writer_in(database) as current:
        await current.write(await batch_of(log, 0, 100))
        before = await contents(database, (*STATE, "history", "offsets"))
        with pytest.raises(OvertakenError):
            await former.write(await batch_of(log, 0, 200))
    assert await contents(database, (*STATE, "history", "offsets")) == before


async def test_a_writer_that_freezes_inside_its_transaction_does_not_block_the_next(
    database_url, log
):
    database, frozen = Database(database_url), asyncio.Event()

    async def freeze(_):
        frozen.set()
        await asyncio.Event().wait()

    async with writer_in(database) as former, writer_in(database) as current:
        former._save = freeze
        writing = asyncio.create_task(former.write(await batch_of(log, 0, 100)))
        await frozen.wait()

        async def took_over():
            await current.locate("events", {0: 0})
            return former.session.connection.is_closed()

        await eventually_async(took_over)
        assert (await current.write(await batch_of(log, 0, 50))).events == 50
        writing.cancel()
        await asyncio.gather(writing, return_exceptions=True)


async def test_unknown_subjects_and_fields_are_ignored(database_url, log):
    event = json.loads(log[0])
    newer = event | {"novel": 1, "data": event["data"] | {"novel": 1}}
    values = [json.dumps(each).encode() for each in (event | {"type": "io.runwake.v1.x"}, newer)]
    async with writer_in(Database(database_url)) as writer:
        tally = await writer.write(await batch_of(values, 0, 2))
    assert (tally.unknown, tally.events, tally.unreadable) == (1, 1, 0)


async def test_no_table_is_read_whole_after_statistics_from_a_single_run(database_url, log):
    database, first = Database(database_url), records_of(recording("argo/pod-gc"))
    scans = "SELECT sum(seq_scan) FROM pg_stat_xact_user_tables WHERE relname = ANY($1)"
    await store(database, first)
    async with open_session(database) as session:
        await session.execute("ANALYZE")
        writer = Writer(session, feed=True)
        await writer.locate("events", {0: 0})
        async with session.transaction():
            await writer.write(await batch_of(first + log, len(first), len(first + log)))
            assert await session.connection.fetchval(scans, ["runs", "tasks", "pods"]) == 0
            assert await session.value("SHOW enable_seqscan") == "on"


async def test_folding_and_explaining_leave_no_garbage_for_the_collector(database_url, log):
    """The processor collects by the clock, so a cycle for each run would pile up in between."""
    async with writer_in(Database(database_url)) as writer:
        gc.collect()
        gc.set_debug(gc.DEBUG_SAVEALL)
        try:
            await writer.write(await batch_of(log, 0, len(log)))
            assert await explain_some(writer.session)
            await writer.locate("events", {0: 0})
            gc.collect()
            kinds = {type(each) for each in gc.garbage}
        finally:
            gc.set_debug(0)
            gc.garbage.clear()
    assert [kind for kind in kinds if kind.__module__.startswith("runwake")] == []
