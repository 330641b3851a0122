"""`stale_cluster`, by the same rule that marks the API's answers as stale."""

from collections.abc import AsyncIterator

from runwake_processor.findings import remedies
from runwake_processor.findings.inquiry import Inquiry
from runwake_processor.findings.model import Finding, finding_id
from runwake_processor.query.observation import BLIND, is_silent, observe


async def stale_clusters(inquiry: Inquiry) -> AsyncIterator[Finding]:
    """One run's view leaves these out, as it has its own `observation`."""
    if inquiry.run_uids is not None:
        return
    for report in inquiry.reports.values():
        seen = observe(report, inquiry.now, inquiry.namespace)
        if report.unanswered:
            continue
        # A backlog of some seconds passes by itself, and must wake nobody.
        lasting = report.holdup == "kafka" or inquiry.observed(report, inquiry.namespace).stale
        if inquiry.cluster not in (None, report.name) or not (seen.stale and lasting):
            continue
        silent = is_silent(report, inquiry.now)
        unread = [watch for watch in report.watches if watch.status in BLIND]
        if report.holdup:
            remedy = remedies.HOLDUPS[report.holdup]
        elif silent:
            remedy = remedies.SILENT_WATCHER
        elif forbidden := {watch.resource for watch in unread if watch.status == "forbidden"}:
            remedy = remedies.FORBIDDEN_RESOURCES.format(resources=", ".join(sorted(forbidden)))
        else:
            remedy = remedies.UNREACHABLE_SERVER if unread else remedies.INCOMPLETE_RECORD
        yield Finding(
            id=finding_id("stale_cluster", report.name),
            kind="stale_cluster",
            cluster=report.name,
            since=seen.observed_at or report.reported_at,
            summary=f"The record of cluster {report.name} may be out of date: {seen.problem}.",
            remedy=remedy,
            evidence={
                "holdup": report.holdup,
                "silent": silent,
                "incomplete": not report.whole,
                "reported_at": report.reported_at,
                "unread": unread,
            },
        )
