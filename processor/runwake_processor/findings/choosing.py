"""Which findings answer a question. A filter on runs never hides one that concerns no run."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from runwake_processor.findings.model import KINDS, Finding
from runwake_processor.query.reader import Reader
from runwake_processor.query.runs import RunFilter, matching
from runwake_schemas import FindingKind

KindsByRun = dict[str, list[FindingKind]]


async def of_matching_runs(
    reader: Reader, findings: list[Finding], wanted: RunFilter
) -> list[Finding]:
    """Those whose run, or whose run's top run, passes the filter."""
    if not wanted.narrows_its_place:
        return findings
    uids = {uid for each in findings for uid in (each.run_uid, each.top_run_uid) if uid}
    keys = await matching(reader, uids, wanted)
    return [
        each
        for each in findings
        if each.run_uid is None
        or (each.run_uid, each.cluster) in keys
        or (each.top_run_uid, each.cluster) in keys
    ]


def kinds_by_run(findings: Iterable[Finding], uids: Collection[str]) -> KindsByRun:
    """A top run has its descendants' too. A run without findings is left out."""
    kinds: defaultdict[str, set[FindingKind]] = defaultdict(set)
    for each in findings:
        for uid in (each.run_uid, each.top_run_uid):
            if uid and uid in uids:
                kinds[uid].add(each.kind)
    return {uid: sorted(its, key=KINDS.index) for uid, its in kinds.items()}
