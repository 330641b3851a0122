"""What is wrong now. Findings are worked out when read, so each clears when its cause does."""

import asyncio
from collections.abc import Collection

from runwake_processor.findings import (
    claims,
    clusters,
    nodes,
    overdue,
    pods,
    repeats,
    runs,
    schedules,
)
from runwake_processor.findings.inquiry import Inquiry
from runwake_processor.findings.model import KINDS, Finding

__all__ = ["KINDS", "Finding", "Inquiry", "find"]

# A bad day has tens of thousands, and other requests must not wait for them all.
FINDINGS_PER_TURN = 200

RULES = [
    (clusters.stale_clusters, {"stale_cluster"}),
    (claims.absent_claims, {"stale_cache", "missing_volume"}),
    (pods.blocked_pods, {"stuck"}),
    (pods.delayed_pods, {"stuck"}),
    (pods.lingering_pods, {"stuck"}),
    (runs.refused_runs, {"stuck"}),
    (runs.podless_runs, {"stuck"}),
    (runs.lingering_runs, {"stuck"}),
    (nodes.bad_nodes, {"bad_node"}),
    (schedules.missed_schedules, {"missed_schedule"}),
    (overdue.overdue_runs, {"overdue"}),
    (repeats.repeated_work, {"repeated_work"}),
    (pods.leaked_pods, {"leaked_pod"}),
]


async def find(inquiry: Inquiry, kinds: Collection[str] = KINDS) -> list[Finding]:
    """In the order of KINDS, which puts causes before their effects, and then oldest first."""
    found = []
    for rule, raises in RULES:
        if not raises.isdisjoint(kinds):
            async for finding in rule(inquiry):
                found.append(finding)
                if not len(found) % FINDINGS_PER_TURN:
                    await asyncio.sleep(0)
    return sorted((each for each in found if each.kind in kinds), key=Finding.order)
