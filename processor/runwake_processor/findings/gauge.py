"""The findings' gauges. They are worked out when scraped, so they cost nothing in between."""

import asyncio
from collections import Counter

from async_lru import alru_cache
from prometheus_client import Gauge

from runwake_processor.findings import KINDS, Finding
from runwake_processor.findings.survey import survey
from runwake_processor.metrics import REGISTRY
from runwake_processor.query.errors import TooCostlyError
from runwake_processor.query.reader import Record
from runwake_processor.store.database import Database, Pool
from runwake_runtime.errors import OutageError
from runwake_schemas import OUTCOMES

SCRAPE_SECONDS = 3
REUSE_SECONDS = 1

FINDINGS = Gauge("runwake_findings", "What is wrong now.", ["kind"], registry=REGISTRY)
# Prometheus gives every sample a `namespace` of its own, and often a `cluster`.
ACTIVE = Gauge(
    "runwake_active_findings",
    "Findings that still do harm, by place.",
    ["kind", "run_cluster", "run_namespace"],
    registry=REGISTRY,
)


async def update_gauge(database: Database, pool: Pool) -> None:
    """Without the database the gauge has no samples: zero would say that all is well."""
    try:
        found = await asyncio.wait_for(_find(database, pool), SCRAPE_SECONDS)
    except (OutageError, TooCostlyError, TimeoutError):
        FINDINGS.clear()
        ACTIVE.clear()
        return
    counts = Counter(finding.kind for finding in found)
    for kind in KINDS:
        FINDINGS.labels(kind).set(counts[kind])
    ACTIVE.clear()
    for finding in filter(_is_active, found):
        ACTIVE.labels(finding.kind, finding.cluster, finding.namespace or "").inc()


def _is_active(finding: Finding) -> bool:
    """A repeat that is over stays a finding for a day, but leaves nothing to do."""
    return finding.kind != "repeated_work" or finding.evidence["pod_state"] not in OUTCOMES


# Anyone may scrape, so scrapes that come together share one reading.
@alru_cache(maxsize=1, ttl=REUSE_SECONDS)
async def _find(database: Database, pool: Pool) -> list[Finding]:
    return (await survey(Record(database, pool))).findings
