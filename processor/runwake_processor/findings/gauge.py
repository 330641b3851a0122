"""The gauge `runwake_findings`. It is worked out when scraped, so it costs nothing in between."""

import asyncio
from collections import Counter

from async_lru import alru_cache
from prometheus_client import Gauge

from runwake_processor.findings import KINDS, Inquiry, find
from runwake_processor.metrics import REGISTRY
from runwake_processor.query.errors import TooSlowError
from runwake_processor.query.reader import Record
from runwake_processor.store.database import Database, Pool
from runwake_runtime.errors import OutageError

SCRAPE_SECONDS = 3
REUSE_SECONDS = 1

FINDINGS = Gauge("runwake_findings", "What is wrong now.", ["kind"], registry=REGISTRY)


async def update_gauge(database: Database, pool: Pool) -> None:
    """Without the database the gauge has no samples: zero would say that all is well."""
    try:
        counts = await asyncio.wait_for(_count(database, pool), SCRAPE_SECONDS)
    except (OutageError, TooSlowError, TimeoutError):
        FINDINGS.clear()
        return
    for kind in KINDS:
        FINDINGS.labels(kind).set(counts[kind])


# Anyone may scrape, so scrapes that come together share one reading.
@alru_cache(maxsize=1, ttl=REUSE_SECONDS)
async def _count(database: Database, pool: Pool) -> Counter[str]:
    async with Record(database, pool).open() as reader:
        return Counter(finding.kind for finding in await find(await Inquiry.begin(reader)))
