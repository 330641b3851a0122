"""All the findings of a place, worked out once for everybody who asks: API, gauge and feed.

A small record is read afresh for each question. In a large one that takes too long, so the last
survey answers while the next is made. There is never more than one in the making.
"""

import asyncio
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass
from datetime import datetime

from cachetools import TTLCache
from msgspec.json import encode

from runwake_processor.findings import Finding, Inquiry, find
from runwake_processor.findings.inquiry import QUERIES
from runwake_processor.query.observation import ClusterReport
from runwake_processor.query.reader import Record

LARGE_RECORD_ROWS = 5000
OLDEST_SECONDS = 30
LEAST_REST_SECONDS, REST_PER_SECOND_OF_WORK = 3, 5
KEPT_SURVEYS, KEPT_SECONDS = 256, 90


@dataclass(frozen=True)
class Survey:
    """`findings` are in their order, and as of `now`. `began` is on the monotonic clock."""

    findings: list[Finding]
    reports: dict[str, ClusterReport]
    now: datetime
    began: float
    seconds: float
    is_large: bool


async def survey(
    record: Record,
    cluster: str | None = None,
    namespace: str | None = None,
    *,
    patient: bool = False,
) -> Survey:
    """A `patient` caller waits for the next survey if one is due."""
    # Callers share only if they may see exactly the same.
    surveyor = _surveyor(record.database, encode(record.visibility), cluster, namespace)
    asked_at = time.monotonic()
    if (last := surveyor.last) and last.is_large:
        age = asked_at - last.began
        if is_due := age > max(LEAST_REST_SECONDS, REST_PER_SECOND_OF_WORK * last.seconds):
            surveyor.next(record, cluster, namespace)
        if age < OLDEST_SECONDS and not (patient and is_due):
            return last
    while True:
        # Shielded, as a caller who gives up must not cancel it for the others.
        made = await asyncio.shield(asyncio.wrap_future(surveyor.next(record, cluster, namespace)))
        if made.is_large or made.began >= asked_at:
            return made


class _Surveyor:
    """The API's thread and the feed's both come here, hence the lock and the kind of future."""

    def __init__(self) -> None:
        self.last: Survey | None = None
        self._making: Future[Survey] | None = None
        self._lock = threading.Lock()

    def next(self, record: Record, cluster: str | None, namespace: str | None) -> Future[Survey]:
        with self._lock:
            if self._making is None or self._making.done():
                work = self._make(record, cluster, namespace)
                self._making = asyncio.run_coroutine_threadsafe(work, asyncio.get_running_loop())
            return self._making

    async def _make(self, record: Record, cluster: str | None, namespace: str | None) -> Survey:
        began = time.monotonic()
        async with record.open() as reader:
            inquiry = await Inquiry.begin(reader, cluster, namespace)
            found = await find(inquiry)
            [(is_large,)] = await reader.rows(QUERIES["is_large"], rows=LARGE_RECORD_ROWS)
        seconds = time.monotonic() - began
        self.last = Survey(found, inquiry.reports, inquiry.now, began, seconds, is_large)
        return self.last


_SURVEYORS: TTLCache[object, _Surveyor] = TTLCache(KEPT_SURVEYS, KEPT_SECONDS)
_LOCK = threading.Lock()


def _surveyor(*key: object) -> _Surveyor:
    with _LOCK:
        # Storing it again keeps one that is in use from expiring.
        surveyor = _SURVEYORS[key] = _SURVEYORS.get(key) or _Surveyor()
        return surveyor
