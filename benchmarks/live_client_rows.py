"""How soon a new run shows on the page and in `runs list --watch`, at rest and in a rush."""

import asyncio
import random
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from itertools import count

import orjson
from aiokafka import AIOKafkaProducer

from benchmarks.bench import Bench
from benchmarks.clients import appearance_of
from benchmarks.eventlog import create_log
from benchmarks.histories import one_pod_jobs
from benchmarks.results import Figure
from runwake.local.blocking import run_blocking
from runwake.local.services import child_environment, runwake_command
from runwake_runtime.kafka.client import Kafka, KafkaRecord
from tests.support.browser import chromium
from tests.support.stack import fresh_database

JOBS_A_SECOND, JOBS_AT_ONCE = 300, 15
SAMPLES_A_ROUND = 4
PATIENCE_SECONDS = 10


def new_runs(bench: Bench) -> list[Figure]:
    rate, samples = bench.scaled(JOBS_A_SECOND), SAMPLES_A_ROUND * bench.rounds

    def trial(rate: int) -> list[tuple[float, float]]:
        with bench.topics() as kafka, fresh_database(bench.stack) as url:
            create_log(kafka)
            with bench.processor(kafka, url) as processor:
                return run_blocking(_delays(kafka, processor.url, rate, samples))

    busy, quiet = (zip(*trial(each), strict=True) for each in (rate, 0))
    return [
        Figure(
            title=f"From a run's event to {place}, among {rate:,} jobs a second",
            unit="ms",
            samples=list(among_others),
            peer="alone",
            peer_samples=list(alone),
        )
        for place, among_others, alone in zip(
            ("the page's list", "`runs list --watch`"), busy, quiet, strict=True
        )
    ]


async def _delays(kafka: Kafka, api_url: str, rate: int, samples: int) -> list[tuple[float, float]]:
    numbers, jobs, pauses = count(), one_pod_jobs(1), random.Random(0)

    def next_jobs(some: int):
        return replace(jobs, copies=[next(numbers) for _ in range(some)])

    async def rush() -> None:
        began = time.monotonic()
        for sent in count(JOBS_AT_ONCE, JOBS_AT_ONCE) if rate else ():
            await send(next_jobs(JOBS_AT_ONCE).records())
            await asyncio.sleep(began + sent / rate - time.monotonic())

    async def printed(uid: str) -> None:
        while orjson.loads(await watch.stdout.readline())["uid"] != uid:
            pass

    async def delays() -> tuple[float, float]:
        # The others are older, so this one comes first in the list.
        job, now = next_jobs(1), datetime.now(UTC)
        [uid], began = job.ends(), time.perf_counter()

        async def until(shown) -> float:
            await asyncio.wait_for(shown, PATIENCE_SECONDS)
            return 1000 * (time.perf_counter() - began)

        await send([next(job.dated_records(now, now))])
        row = appearance_of(page, f'tr[data-key$="/{uid}"]')
        return await asyncio.gather(until(row), until(printed(uid)))

    watch = await asyncio.create_subprocess_exec(
        *runwake_command("runs", "list", "--watch", "--output=json", f"--api-url={api_url}"),
        env=child_environment({}),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        # Its lines are read only while one is awaited, and must not hold it up in between.
        limit=2**28,
    )
    try:
        async with kafka.producer(None) as producer, chromium() as browser:
            send, page = partial(_send, producer, kafka.events_topic), await browser.new_page()
            await page.goto(api_url)
            await delays()  # Both are following once they have shown one.
            load, found = asyncio.create_task(rush()), []
            for _ in range(samples):
                await asyncio.sleep(pauses.uniform(0.2, 1))
                found.append(await delays())
            load.cancel()
            with suppress(asyncio.CancelledError):
                await load  # A rush that failed would have flattered the figures.
            return found
    finally:
        watch.kill()
        await watch.wait()


async def _send(producer: AIOKafkaProducer, topic: str, records: Iterable[KafkaRecord]) -> None:
    await asyncio.gather(*[await producer.send(topic, value, key) for key, value in records])
